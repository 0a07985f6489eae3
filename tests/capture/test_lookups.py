"""Inputs that are not a file's content: listings, tests, links and libraries."""

import os
import sqlite3
import struct

import pytest

from support.filing import compile_c, run

pytestmark = pytest.mark.r


def looked_up(result):
    """The folders that a cell listed, what it found at each path, and each link's target."""
    record = result.record
    assert record["evidence"] == "complete", record["evidence_reason"]
    return (
        record["folders_listed"],
        {test["path"]: test["found"] for test in record["paths_tested"]},
        {link["path"]: link["target"] for link in record["links_followed"]},
    )


def packed(workspace, folder):
    """What the latest cell with lookups learned in a folder, as the ledger holds it."""
    connection = sqlite3.connect(workspace / ".cellgate/ledger.db")
    sql = """SELECT packed FROM capture_lookups JOIN lookups USING (lookup_set)
        JOIN lookup_folders ON id = folder WHERE path = ? ORDER BY capture DESC"""
    try:
        return connection.execute(sql, [folder]).fetchone()[0]
    finally:
        connection.close()


def names_listed(workspace, folder):
    names = packed(workspace, folder)[4:].split(b"\0\0")[0]
    return [name[1:].decode() for name in names.split(b"\0")]


@pytest.fixture(scope="module")
def project(shared_workspace):
    for name in ("in/a.csv", "in/b.csv", "in/deep/c.csv", "june/n", "flag"):
        shared_workspace.write(name, name)
    shared_workspace.write("helpers.py", "")
    shared_workspace.write("package/__init__.py", "")
    shared_workspace.write("package/part.py", "")
    shared_workspace.write("script.py", "import helpers, package.part, json")
    os.symlink("june", shared_workspace / "now")
    os.symlink("now/n", shared_workspace / "latest")
    os.symlink("nowhere", shared_workspace / "dangling")
    return shared_workspace


@pytest.fixture
def look(project, shared_kernel):
    run(shared_kernel, "import glob, os, pathlib, shutil, subprocess, sys, tempfile")
    return lambda code: looked_up(run(shared_kernel, code))


@pytest.mark.parametrize(
    ("code", "listed"),
    [
        ("os.listdir('in')", ["in"]),
        ("glob.glob('in/*.csv')", ["in"]),
        ("list(pathlib.Path('in').rglob('*.csv'))", ["in", "in/deep"]),
        ("list(os.fwalk('in'))", ["in", "in/deep"]),
        ("os.listdir()", ["."]),
        ("os.system('echo in/*.csv')", ["in"]),
        ("os.system('find in')", ["in", "in/deep"]),
        ("subprocess.run([sys.executable, '-c', 'import os; os.listdir(os.getcwd())'])", ["."]),
        ("%%r\nlist.files('in', recursive = TRUE)", ["in", "in/deep"]),
        ("%%r\nSys.glob('in/*.csv')", ["in"]),
    ],
)
def test_listings(look, code, listed):
    assert sorted(look(code)[0]) == listed


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("os.path.exists('flag'), os.path.isdir('in')", {"flag": "file", "in": "folder"}),
        ("os.access('no/such/../thing', os.R_OK)", {"no/thing": "nothing"}),
        ("try: open('absent')\nexcept OSError: pass", {"absent": "nothing"}),
        ("try: os.remove('absent')\nexcept OSError: pass", {"absent": "nothing"}),
        ("try: os.mkdir('in')\nexcept OSError: pass", {"in": "folder"}),
        ("os.path.islink('now')", {"now": "link"}),
        ("os.system('cd in; test -e z')", {"in": "folder", "in/z": "nothing"}),
        ("subprocess.run('true', cwd='in'); os.path.exists('z')", {"in": "folder", "z": "nothing"}),
        ("%%r\nfile.exists(c('flag', 'absent'))", {"flag": "file", "absent": "nothing"}),
    ],
)
def test_tests(look, code, found):
    assert look(code) == ([], found, {})


def test_only_a_stat_shows_size_and_time(project, look):
    status = os.stat(project / "june/n")
    seen = struct.pack("<qq", status.st_size, status.st_mtime_ns)
    for code in ("os.path.getsize('june/n')", "%%r\nfile.mtime('june/n')"):
        look(code)
        assert seen in packed(project, "june")
    for code in ("os.path.isfile('june/n')", "pathlib.Path('june/n').exists()"):
        look(code)
        assert seen not in packed(project, "june")


@pytest.mark.parametrize(
    ("code", "links"),
    [
        ("open('now/n').read()", {"now": "june"}),
        ("open('latest').read()", {"latest": "now/n", "now": "june"}),
        ("open('now/n', 'r+').read()", {"now": "june"}),
        ("os.listdir('now')", {"now": "june"}),
        ("os.path.exists('dangling')", {"dangling": "nowhere"}),
        ("os.readlink('now')", {"now": "june"}),
        ("os.system('cd now; cat n')", {"now": "june"}),
        ("%%r\nreadLines('latest', warn = FALSE)", {"latest": "now/n", "now": "june"}),
    ],
)
def test_links(look, code, links):
    for _ in range(2):
        assert look(code)[2] == links


def test_data_outside_is_listed_and_its_links_are_followed(project, look):
    outside = project.outside
    (outside / "v1").mkdir()
    os.symlink("v1", outside / "current")
    os.symlink(outside / "current", project / "far")
    listed, tested, links = look("os.listdir('far'), os.path.exists('far/x')")
    assert (listed, tested) == ([f"{outside}/v1"], {f"{outside}/v1/x": "nothing"})
    assert links == {"far": f"{outside}/current", f"{outside}/current": "v1"}


@pytest.mark.parametrize(
    "code",
    [
        "import helpers, package.part",
        "try: import no_such_module\nexcept ImportError: pass",
        "import importlib.metadata as m; importlib = None; list(m.distributions())",
        "os.path.exists('.git'), os.path.exists('/absent'), os.listdir('/usr')",
        "with tempfile.TemporaryDirectory(dir='.') as d: os.listdir(d), os.path.exists(d + '/x')",
        "with tempfile.TemporaryDirectory() as d: os.listdir(d)",
        "%%r\nlist.files(tempdir())",
        "os.makedirs('made/here'); open('made/f', 'w').close(); os.stat('made/f')",
        "if not os.path.exists('cache'): open('cache', 'w').close()",
        "%%r\nlibrary(stats4); requireNamespace('absent', quietly = TRUE)",
    ],
)
def test_what_is_no_input(look, code):
    assert look(code) == ([], {}, {})


def test_r_searches_a_library_in_the_workspace(project, look):
    (project / "library").mkdir()
    code = "R_LIBS=library Rscript -e 'library(stats4); requireNamespace(\"absent\")'"
    listed, tested, _ = look(f"os.system({code!r})")
    assert listed == [] and [path for path in tested if path.startswith("library/")] == []


def test_a_child_python_searches_for_modules_too(look):
    listed, tested, _ = look("subprocess.run([sys.executable, 'script.py'], check=True)")
    assert listed == [] and set(tested) <= {"script.py"}


def test_so_does_the_oldest_python(workspace, python39):
    workspace.write("helpers.py", "")
    code = "import helpers, os; os.path.exists('absent')"
    assert looked_up(run(workspace.start(python=python39), code)) == ([], {"absent": "nothing"}, {})


def test_a_listing_keeps_the_order_and_lacks_what_the_cell_made(project, shared_kernel):
    for number in range(40):
        project.write(f"many/{number}", "")
    code = "import os; open('many/own', 'w').close(); print(*os.listdir('many'))"
    names = run(shared_kernel, f"{code}; os.remove('many/7')").stdout.split()
    assert names_listed(project, "many") == [name for name in names if name != "own"]


@pytest.mark.parametrize("code", ["os.listdir('long')", "next(names := os.scandir('long'))"])
def test_a_listing_is_whole_however_much_of_it_was_read(project, look, code):
    for number in range(100):
        project.write(f"long/{number:0200}", "")
    look(code)
    assert names_listed(project, "long") == os.listdir(project / "long")


def test_the_same_walk_again_adds_no_lookups(project, look):
    def rows():
        look("[os.stat(f'{d}/{n}') for d, _, names in os.walk('in') for n in names]")
        connection = sqlite3.connect(project / ".cellgate/ledger.db")
        tables = ("lookup_folders", "lookup_sets", "lookups")
        counts = [connection.execute(f"SELECT count(*) FROM {t}").fetchone() for t in tables]
        connection.close()
        return counts

    assert rows() == rows()


def test_the_log_has_what_the_reply_had(project, shared_kernel):
    record = run(shared_kernel, "import os; os.listdir('now'), os.path.exists('x')").record
    logged = next(line for line in project.json("log") if line["cell_id"] == record["cell_id"])
    for member in ("folders_listed", "paths_tested", "links_followed"):
        assert logged[member] == record[member] != []


def test_libraries_of_the_workspace(workspace, kernel):
    flags = ("-shared", "-fPIC")
    linked = (f"-L{workspace / '.'}", "-linner", "-Wl,-rpath,$ORIGIN")
    compile_c(workspace / "libinner.so", "int inner(void) { return 1; }", *flags)
    compile_c(workspace / "libf.so", "int f(void) { return inner(); }", *flags, *linked)
    compile_c(workspace / "program", "int main(void) { return inner(); }", *linked)

    def loads(code):
        record = run(kernel, code).record
        return record["files_read"], sorted(record["libraries_loaded"])

    call = "import ctypes; open('out', 'w').write(str(ctypes.CDLL('./libf.so').f()))"
    for _ in range(2):
        assert loads(call) == ([], ["libf.so", "libinner.so"])
    assert loads("import os; os.system('./program')") == (["program"], ["libinner.so"])
    assert loads("%%r\ndyn.load('libf.so')") == ([], ["libf.so", "libinner.so"])
    assert workspace.json("status") == []
    compile_c(workspace / "libinner.so", "int inner(void) { return 2; }", *flags)
    # The library that is loaded is still the old one.
    loads(call)
    assert [line["path"] for line in workspace.json("status")] == ["out"]
