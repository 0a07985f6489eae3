"""Real libraries and programs show exactly the files that they use."""

import pytest

from support.filing import compile_c, run, sees, touched

current = pytest.mark.current

LIBRARIES = [
    pytest.param("os", "open(P, 'w').write('x')", "open(P).read()", "a.txt", id="open"),
    pytest.param(
        "pandas as pd", "pd.DataFrame({'a': [1]}).to_csv(P)", "pd.read_csv(P)", "b.csv", id="pandas"
    ),
    pytest.param("numpy as np", "np.save(P, np.ones(3))", "np.load(P)", "c.npy", id="numpy"),
    pytest.param(
        "polars as pl",
        "pl.DataFrame({'a': [1]}).write_parquet(P)",
        "pl.scan_parquet(P).collect()",
        "d.parquet",
        id="polars",
        marks=current,
    ),
    pytest.param(
        "duckdb",
        """duckdb.sql(f"copy (select 1 a) to '{P}'")""",
        """duckdb.sql(f"select * from '{P}'").fetchall()""",
        "e.parquet",
        id="duckdb",
        marks=current,
    ),
    pytest.param(
        "pyarrow as pa, pyarrow.parquet as pq",
        "pq.write_table(pa.table({'a': [1]}), P)",
        "pq.read_table(P)",
        "f.parquet",
        id="arrow",
        marks=current,
    ),
    pytest.param(
        "h5py",
        "with h5py.File(P, 'w') as f: f['a'] = [1]",
        "with h5py.File(P) as f: f['a'][:]",
        "g.h5",
        id="hdf5",
    ),
    pytest.param(
        "sqlite3",
        "c = sqlite3.connect(P); c.execute('create table t(a)'); c.commit(); c.close()",
        "c = sqlite3.connect(P); c.execute('select * from t').fetchall(); c.close()",
        "h.db",
        id="sqlite",
    ),
    pytest.param(
        "os", "os.system(f'echo x > {P}')", "os.system(f'cat {P}')", "i.txt", id="shell-and-cat"
    ),
    pytest.param(
        "subprocess",
        """subprocess.run(['Rscript', '-e', f'write.csv(cars, "{P}")'], check=True)""",
        """subprocess.run(['Rscript', '-e', f'x <- read.csv("{P}")'], check=True)""",
        "j.csv",
        id="Rscript",
        marks=pytest.mark.r,
    ),
    pytest.param(
        "matplotlib.pyplot as plt",
        "plt.plot([1]); plt.savefig(P); plt.close()",
        "plt.imread(P).shape",
        "k.png",
        id="matplotlib",
    ),
]


@pytest.mark.parametrize(("module", "write", "read", "name"), LIBRARIES)
def test_library(shared_kernel, module, write, read, name):
    imported = sees(shared_kernel, f"import {module}\nP = {name!r}").record
    assert not imported["started_process"] and not imported["sent_on_socket"]
    sees(shared_kernel, write, written=[name])
    sees(shared_kernel, read, read=[name])


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_pool(shared_workspace, shared_kernel, method):
    names = [f"{method}/{i}.txt" for i in range(4)]
    for name in names:
        shared_workspace.write(name, name)
    code = f"""
        import multiprocessing, pathlib
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            pool.map(pathlib.Path.read_text, map(pathlib.Path, {names}))
    """
    result = run(shared_kernel, code)
    assert sorted(result.record["files_read"]) == names
    assert touched(result)[1:] == ([], [])
    assert result.record["evidence"] == "complete" and result.record["started_process"]


def test_static_binary_is_partial_and_its_writes_are_found(shared_workspace, shared_kernel):
    source = """int main(void) {
        fputs("new", fopen("static/made.txt", "w"));
        fputs("new", fopen("static/known.txt", "w"));
        fputs("new", fopen("static/unknown.txt", "w"));
        return unlink("static/doomed.txt");
    }"""
    program = compile_c(shared_workspace.outside / "static", source, "-static")
    for name in ("known", "unknown", "doomed", "bystander"):
        shared_workspace.write(f"static/{name}.txt", f"old {name}")
    run(shared_kernel, "import subprocess; open('static/known.txt').read()")

    result = run(shared_kernel, f"subprocess.run([{program!r}], check=True)")
    _, written, deleted = touched(result)
    assert sorted(written) == ["static/known.txt", "static/made.txt", "static/unknown.txt"]
    assert deleted == ["static/doomed.txt"]
    assert result.record["evidence"] == "partial"
    assert "static is statically linked" in result.record["evidence_reason"]
    assert "old bytes of static/unknown.txt were not kept" in result.stderr
    assert "static/known.txt" not in result.stderr
    assert "statically linked" in shared_workspace.cli("show", result.record["cell_id"]).stdout

    shared_workspace.cli("restore", "static/known.txt")
    assert (shared_workspace / "static/known.txt").read_text() == "old known"
    sees(shared_kernel, "pass")


@pytest.mark.r
def test_python_and_r_share_one_chain_of_versions(workspace):
    kernel = workspace.start(language="r")
    sees(kernel, "x <- 1")
    first = sees(kernel, "%%py\nopen('a.csv', 'w').write('a,b\\n1,2\\n')", written=["a.csv"])
    for reader in ("read.csv", "data.table::fread", "readr::read_csv"):
        sees(kernel, f"x <- {reader}('a.csv')", read=["a.csv"])
    second = sees(kernel, "write.csv(x, 'a.csv')", written=["a.csv"])
    makers = [version["cell_id"] for version in workspace.json("versions", "a.csv")]
    assert makers == [first.record["cell_id"], second.record["cell_id"]]

    sees(kernel, "log <- file('log.txt', 'w')", written=["log.txt"])
    sees(kernel, "writeLines('later', log); close(log)", written=["log.txt"])
    assert len(sees(kernel, "plot(1:3)").record["figures"]) == 1
