"""What comes back from the cache, and what a hit leaves for the cells after it."""

import pytest

from support import needs
from support.caching import SLOW, SLOW_R, hits, reason, run_all, shown
from support.notebooks import code_outputs, nbconvert, write_notebook


def test_variables_files_and_output_come_back_and_the_record_says_so(workspace):
    workspace.write("in.txt", "1 2 3")
    cells = [
        "import os, sys\nfrom IPython.display import display",
        SLOW + "rows = open('in.txt').read().split()\nsame = rows\nprint('read')\nlen(rows)",
        SLOW + "os.makedirs('out', exist_ok=True)\nopen('out/n.txt', 'w').write(rows[0])\n"
        "print('warned', file=sys.stderr)\ndisplay({'text/html': '<b>x</b>'}, raw=True)",
        "print(same is rows, rows, _, Out[2], In[2][-9:], open('out/n.txt').read())",
    ]
    first = run_all(workspace, cells)
    (workspace / "out/n.txt").unlink()
    (workspace / "out").rmdir()
    second = run_all(workspace, cells)
    assert (hits(first), hits(second)) == ([], [1, 2]), reason(workspace, second[1])
    assert shown(second) == shown(first)
    assert second[3].stdout == "True ['1', '2', '3'] 3 3 len(rows) 1\n"

    original, copy = first[1].record["cell_id"], second[1].record["cell_id"]
    [record] = workspace.json("show", copy)
    assert (record["cached_from"], record["executed"]) == (original, False)
    assert record["outputs"] == workspace.json("show", original)[0]["outputs"]
    assert f"({original}), whose code" in workspace.cli("show", copy).stdout
    assert "no earlier run" in workspace.cli("show", original).stdout
    assert [each["path"] for each in workspace.json("why", "out/n.txt")[0]["inputs"]] == ["in.txt"]
    workspace.cli("check")
    workspace.cli("status", "--check")

    moved = run_all(workspace, ["pass", *cells[:2], "Out[3]"])
    assert hits(moved) == [2]
    assert moved[2].contents("execute_result")[0]["execution_count"] == 3
    assert moved[3].value == "3"


def test_functions_classes_tables_and_figures_hit_on_the_second_run(workspace):
    cells = [
        "import numpy as np, pandas as pd, matplotlib.pyplot as plt\nnp.random.seed(1)",
        "class Fit:\n    def __init__(self, v): self.v = v\ndef fit(t): return Fit(t.x.sum())",
        SLOW + "df = pd.DataFrame({'x': np.random.rand(50000), 'k': ['a', 'b'] * 25000})\ndf",
        SLOW + "df['y'] = df.x * 2\nmodel = fit(df)",
        "part = df[df.k == 'a'].y.head(9).to_numpy()\nplt.plot(part);",
        SLOW + "fig, ax = plt.subplots()\nax.plot(part, color='r')\nfig.savefig('p.png')",
        SLOW + "print(model.v, df.y.sum(), np.random.rand())",
        "print(isinstance(model, Fit), np.random.rand(), ax.figure is fig, list(df))",
    ]
    first, second = run_all(workspace, cells), run_all(workspace, cells)
    assert {2, 3, 5, 6} <= set(hits(second)), [reason(workspace, each) for each in second]
    assert shown(second) == shown(first)
    assert second[5].record["figures"]


def test_what_a_quick_cell_makes_of_a_loaded_value_is_the_same_value(workspace):
    cells = [
        "import numpy as np, pandas as pd",
        SLOW + "df = pd.DataFrame({'name': ['xx', 'yy'] * 9, 'size': np.arange(18.0)})",
        "part = {'name': df[df['size'] > 1], 'size': df.describe(), 'ones': np.ones(2)}",
        SLOW + "print(len(part))",
    ]
    run_all(workspace, cells)
    second = run_all(workspace, cells)
    assert {1, 3} <= set(hits(second)), reason(workspace, second[3])


@pytest.mark.r
def test_r_cells_are_cached_too(workspace):
    cells = [
        "set.seed(1); k <- 2; f <- function(n) runif(n); print(1); 1",
        SLOW_R + "x <- f(k); writeLines(format(x), 'x.txt'); x * 2",
        "cat(.Last.value, x, runif(1), readLines('x.txt'))",
    ]
    first = run_all(workspace, cells, language="r")
    (workspace / "x.txt").unlink()
    second = run_all(workspace, cells, language="r")
    assert hits(second) == [1], reason(workspace, second[1])
    assert shown(second) == shown(first)


def test_an_unseeded_result_is_the_earlier_one(workspace):
    cells = ["import random", SLOW + "x = random.random()", SLOW + "print(x, random.random())"]
    first, second = run_all(workspace, cells), run_all(workspace, cells)
    assert hits(second) == [1, 2]
    assert shown(second) == shown(first)


def test_a_function_of_the_shared_generator_stays_one(workspace):
    cells = [
        "import random\nfrom random import randrange\nrandom.seed(1)",
        SLOW + "draws = [randrange]\nx = randrange(100)",
        "random.seed(2)\nprint(x, randrange(100), draws[0](100))",
    ]
    first, second = run_all(workspace, cells), run_all(workspace, cells)
    assert hits(second) == [1], reason(workspace, second[1])
    assert shown(second) == shown(first)


def test_a_hit_can_be_undone_and_recovered(workspace):
    cells = ["x = [1]", SLOW + "x.append(2)\nopen('f', 'w').write('new')"]
    run_all(workspace, cells)
    workspace.write("f", "old")
    kernel = workspace.start(cache=True)
    assert hits([kernel.run(code) for code in cells]) == [1]
    kernel.run("%cellgate undo").ok()
    assert (kernel.run("x").value, (workspace / "f").read_text()) == ("[1]", "old")
    assert hits([kernel.run(cells[1])]) == [0]
    assert kernel.run("import os; os._exit(1)").state == "worker_died"
    kernel.run("%cellgate recover").ok()
    assert kernel.run("x").value == "[1, 2]"


def test_a_value_that_fails_to_load_makes_the_cell_run(workspace):
    cells = [
        "class Odd:\n    def __reduce__(self): return int, ('no number',)\nn = [0]",
        SLOW + "n.append(1)\nodd = Odd()",
        "print(n, type(odd).__name__)",
    ]
    run_all(workspace, cells)
    second = run_all(workspace, cells)
    assert (hits(second), second[2].stdout) == ([], "[0, 1] Odd\n")
    assert "odd cannot be loaded" in reason(workspace, second[1])


def test_a_forgotten_run_serves_no_more(workspace):
    cells = ["k = 1", SLOW + "x = k"]
    workspace.cli("forget", run_all(workspace, cells)[1].record["cell_id"])
    assert hits(run_all(workspace, cells)) == []


def cached_cells(workspace):
    return [
        line["index"]
        for line in workspace.json("log", "--session", "latest")
        if line["cached_from"]
    ]


def test_nbconvert_writes_the_same_notebook(workspace):
    workspace.cli("install")
    path = write_notebook(workspace, "n.ipynb", "k = 2", SLOW + "x = k * 2\nx", SLOW + "print(x)")
    nbconvert(workspace, "n.ipynb", env={"CELLGATE_CACHE": "true"})
    first = code_outputs(path)
    nbconvert(workspace, "n.ipynb", env={"CELLGATE_CACHE": "true"})
    assert cached_cells(workspace) == [2, 3]
    assert code_outputs(path) == first


@pytest.mark.current
def test_papermill_runs_only_what_a_parameter_reaches(workspace):
    workspace.cli("install")
    write_notebook(
        workspace,
        "n.ipynb",
        ("alpha = 1\nbeta = 1", ["parameters"]),
        SLOW + "a = alpha * 10",
        SLOW + "b = beta * 10",
        SLOW + "print(a)",
        SLOW + "print(a + b)",
    )
    for beta in (2, 3):
        command = ["-m", "papermill", "n.ipynb", "out.ipynb", "-p", "alpha", 5, "-p", "beta", beta]
        workspace.execute(workspace.python, *command, env={"CELLGATE_CACHE": "true"})
    assert cached_cells(workspace) == [3, 5]
    assert [each[0].text for each in code_outputs(workspace / "out.ipynb")[-2:]] == ["50\n", "80\n"]


@pytest.mark.current
def test_quarto_renders_the_same_page(workspace):
    quarto = needs.conda_prefix("quarto")
    workspace.cli("install", "--user")
    cells = ["k = 2", SLOW + "x = k * 21", SLOW + "print('found', x)", "print('title {}')"]
    text = "---\njupyter: cellgate-python\n---\n" + "".join(
        f"\n```{{python}}\n{c}\n```\n" for c in cells
    )
    render = ["quarto", "render", "r.qmd", "--to", "gfm", "--no-execute-daemon"]
    env = {"CELLGATE_CACHE": "true", "QUARTO_PYTHON": workspace.python}
    pages = []
    for title in ("one", "two"):
        workspace.write("r.qmd", text.replace("title {}", f"title {title}"))
        workspace.execute("micromamba", "run", "-p", quarto, *render, env=env)
        pages.append((workspace / "r.md").read_text())
    assert "found 42" in pages[0] and pages[1] == pages[0].replace("title one", "title two")
    log = workspace.json("log", "--session", "latest")
    assert sum(bool(line["cached_from"]) for line in log) >= 2, workspace.cli("show", "[3]").stdout
