"""why, impact and status."""

import hashlib
import json
import os
import sys
from xml.etree import ElementTree

import nbformat
import pytest

pytestmark = pytest.mark.debian

NEEDED = ["imports", "load", "sort", "save", "sum", "report"]


def paths(objects):
    return [item["path"] for item in objects]


def test_why_joins_files_through_variables(workspace, pipeline):
    [answer] = workspace.json("why", "total.txt")
    assert answer["path"] == "total.txt"
    assert [cell["cell_id"] for cell in answer["cells"]] == [pipeline[n]["cell_id"] for n in NEEDED]
    assert [cell["code"] for cell in answer["cells"]] == [pipeline[n]["code"] for n in NEEDED]
    [source] = answer["inputs"]
    assert (source["path"], source["sha256"]) == ("raw.txt", hashlib.sha256(b"3 1 2").hexdigest())
    assert [source["version"]] == [v["version"] for v in workspace.json("versions", "raw.txt")]
    assert paths(answer["intermediates"]) == ["clean.txt"]
    assert not answer["uncertain"]

    tree = workspace.cli("why", "total.txt").stdout
    assert (
        "numbers from cell [{execution_count}] “numbers.sort()” ({cell_id})".format(
            **pipeline["sort"]
        )
        in tree
    )
    assert tree.count("from pathlib import Path") == 1
    assert "read raw.txt" in tree and "other.txt" not in tree

    [of_cell] = workspace.json("why", pipeline["sort"]["cell_id"])
    assert (of_cell["path"], paths(of_cell["inputs"])) == (None, ["raw.txt"])


def test_questions_without_an_answer(workspace, pipeline):
    assert "is an input" in workspace.cli("why", "raw.txt", status=1).stderr
    for command in ("why", "impact", "reproduce"):
        assert "nothing.txt" in workspace.cli(command, "nothing.txt", status=1).stderr
        workspace.cli(command, status=2)
    assert "no version" in workspace.cli("why", "total.txt", "--version", "x", status=1).stderr
    workspace.cli("why", "total.txt", "--script", "--notebook", status=2)


def test_a_cell_is_named_as_for_show(workspace, pipeline):
    cell = pipeline["sum"]
    for name in (cell["cell_id"][:10], f"{cell['session_id'][:8]}:{cell['index']}", cell["index"]):
        assert workspace.json("why", name)[0]["cell_id"] == cell["cell_id"]
    assert "only a file" in workspace.cli("why", "last", "--version", 1, status=1).stderr


def test_the_script_and_the_notebook_hold_just_those_cells(workspace, pipeline):
    workspace.cli("why", "total.txt", "--notebook", "slice.ipynb")
    notebook = nbformat.read(workspace / "slice.ipynb", 4)
    nbformat.validate(notebook)
    assert [cell.source for cell in notebook.cells] == [pipeline[n]["code"] for n in NEEDED]

    script = workspace.cli("why", "total.txt", "--script").stdout
    workspace.write("alone/raw.txt", "3 1 2")
    workspace.execute(sys.executable, "-c", script, cwd="alone")
    assert sorted(os.listdir(workspace / "alone")) == ["clean.txt", "raw.txt", "total.txt"]
    assert (workspace / "alone/total.txt").read_text() == "6"


def test_a_script_has_its_future_imports_first(workspace, kernel):
    kernel.run("text = 'a'").ok()
    kernel.run("from __future__ import annotations\ndef same(x: Later): return x").ok()
    kernel.run("print(same(text))").ok()
    workspace.cli("why", "last", "--script", "-o", "slice.py")
    assert workspace.execute(workspace.python, "slice.py").stdout == "a\n"


def test_why_crosses_sessions_and_follows_a_restore(workspace, kernel, pipeline):
    second = workspace.start()
    second.run("open('clean.txt', 'w').write('oops')").ok()
    workspace.cli("restore", "clean.txt")
    second.run("open('copy.txt', 'w').write(open('clean.txt').read())").ok()
    [answer] = workspace.json("why", "copy.txt")
    assert paths(answer["inputs"]) == ["raw.txt"]
    assert len(answer["environments"]) == 2
    assert not any("oops" in cell["code"] for cell in answer["cells"])


def test_a_cell_that_is_needed_for_its_import_passes_on_no_input(workspace, kernel):
    workspace.write("a.json", "1")
    kernel.run("import json\na = json.load(open('a.json'))").ok()
    kernel.run("open('b.json', 'w').write(json.dumps(2))").ok()
    [answer] = workspace.json("why", "b.json")
    assert (answer["inputs"], paths(answer["also_read"])) == ([], ["a.json"])
    workspace.write("a.json", "22")
    assert workspace.json("status") == workspace.json("impact", "a.json") == []
    workspace.cli("reproduce", "b.json")


def test_a_module_of_the_workspace_is_an_input(workspace, kernel):
    workspace.write("helpers.py", "FACTOR = 2")
    kernel.run("import helpers").ok()
    kernel.restart()
    kernel.run("import helpers").ok()
    kernel.run("from helpers import FACTOR").ok()
    kernel.run("open('out.txt', 'w').write(str(FACTOR))").ok()
    assert paths(workspace.json("why", "out.txt")[0]["inputs"]) == ["helpers.py"]
    workspace.cli("reproduce", "out.txt")


def test_a_forgotten_cell_keeps_its_place_and_loses_its_names(workspace, kernel):
    kernel.run("hidden_name = 1")
    forgotten = kernel.run("hidden_name = other_hidden_name = 2").record["cell_id"]
    kernel.run("open('out.txt', 'w').write(str(hidden_name))").ok()
    kernel.shutdown()
    workspace.cli("forget", forgotten)
    [answer] = workspace.json("why", "out.txt")
    assert forgotten in answer["cells"][-1]["needs"] and answer["uncertain"]
    assert "forgotten" in workspace.cli("reproduce", "out.txt", status=1).stderr
    assert b"other_hidden_name" not in (workspace / ".cellgate/ledger.db").read_bytes()
    workspace.cli("check")


@pytest.mark.parametrize(
    "names", [None, [], {"used": "a"}, {"defined": [1]}, {"used": ["a" * 999]}]
)
def test_without_sound_names_every_earlier_cell_counts(workspace, names):
    runner = workspace.write(
        "runner.py",
        f"""
import json, sys
def say(**frame): print(json.dumps(frame), flush=True)
say(type="ready")
for frame in map(json.loads, sys.stdin):
    if "code" not in frame: break
    say(type="started", id=frame["id"], count=1)
    say(type="done", id=frame["id"], exit_code=0, cancelled=False, error=None, names={names!r})
""",
    )
    kernel = workspace.start(runner=f"{sys.executable} {runner}")
    cells = [kernel.run(code).ok().record["cell_id"] for code in "abc"]
    [answer] = workspace.json("why", cells[-1])
    assert [cell["cell_id"] for cell in answer["cells"]] == cells and answer["uncertain"]


def test_a_callback_makes_later_cells_uncertain(workspace, kernel):
    kernel.run("level = 1\nsource = 5")
    kernel.run("spare = 0")
    before = kernel.run("print(level)").record["cell_id"]
    kernel.run(
        "def clicked(message):\n    global level\n    level = source\n"
        "from ipykernel.comm import Comm\n"
        "Comm('button', comm_id='1').on_msg(clicked)"
    ).ok()
    kernel.wait_idle(kernel.send("comm_msg", {"comm_id": "1", "data": {}}))
    after = kernel.run("print(level)")
    assert after.stdout == "5\n"
    assert not workspace.json("why", before)[0]["uncertain"]
    [answer] = workspace.json("why", after.record["cell_id"])
    assert "a widget's callback ran before it" in answer["cells"][-1]["doubts"]
    assert [cell["index"] for cell in answer["cells"]] == [1, 2, 4, 5]


def test_a_long_chain_stays_a_narrow_tree(workspace, kernel):
    kernel.run("n = 0")
    for _ in range(100):
        kernel.run("n += 1")
    lines = workspace.cli("why", "last").stdout.splitlines()
    assert sum("n from" in line for line in lines) == 100
    assert max(len(line) for line in lines if "from" in line) < 140


@pytest.mark.needs("dot")
def test_inline_it_is_a_graph_in_which_text_stays_text(workspace, kernel):
    name = '<b>&amp;"\\N.txt'
    kernel.run(f"# <script>alert(1)</script>\nopen({name!r}, 'w').write('x')").ok()
    [display] = kernel.run(f"%cellgate why '{name}'").ok().contents("display_data")
    html = display["data"]["text/html"]
    svg = ElementTree.fromstring(html[html.index("<svg") : html.index("</svg>") + 6])
    texts = [element.text for element in svg.iter("{http://www.w3.org/2000/svg}text")]
    assert name in texts and "<script>alert(1)</script>" in texts
    assert "<script" not in html and "<b>" not in html
    assert "written by" in display["data"]["text/plain"]


def test_inline_it_is_a_tree_without_graphviz(workspace):
    kernel = workspace.start(env={"PATH": "/nonexistent"})
    kernel.run("open('a.txt', 'w').write('x')").ok()
    [display] = kernel.run("%cellgate why a.txt").ok().contents("display_data")
    assert "<svg" not in display["data"]["text/html"]
    assert "written by" in display["data"]["text/html"]


def test_impact_lists_all_that_was_made_from_a_file(workspace, kernel, pipeline):
    made = workspace.json("impact", "raw.txt")
    assert [(m["path"], m["from"]) for m in made] == [
        ("clean.txt", "raw.txt"),
        ("total.txt", "clean.txt"),
    ]
    assert workspace.json("impact", "total.txt") == []
    assert "The record shows no file made from" in workspace.cli("impact", "total.txt").stdout
    assert paths(workspace.json("impact", ".")) == ["aside.txt", "clean.txt", "total.txt"]

    kernel.run("import matplotlib.pyplot as plt; plt.plot([total]);").ok()
    figure = workspace.json("impact", "raw.txt", "--figures")[-1]["path"]
    assert (workspace / figure).read_bytes().startswith(b"\x89PNG")
    assert paths(workspace.json("why", figure)[0]["inputs"]) == ["raw.txt"]


def test_status_follows_a_change_until_all_is_made_again(workspace, kernel, pipeline):
    def run(*names):
        for name in names:
            kernel.run(pipeline[name]["code"]).ok()

    workspace.write("raw.txt", "3 1 2")
    os.utime(workspace / "other.txt", (1, 1))
    assert workspace.cli("status", "--json", "--check").stdout == ""

    workspace.write("raw.txt", "3 1 7")
    stale = workspace.json("status")
    assert {line["path"]: line["why"] for line in stale} == {
        "clean.txt": "raw.txt changed",
        "total.txt": "raw.txt changed",
    }
    assert "total.txt" in workspace.cli("status", "--check", status=1).stdout
    assert "Stale: raw.txt changed" in workspace.cli("why", "total.txt").stdout

    run("load", "sort", "save")
    assert [(s["path"], s["why"]) for s in workspace.json("status")] == [
        ("total.txt", "clean.txt changed, raw.txt changed")
    ]
    run("sum", "report")
    assert workspace.json("status") == []

    workspace.write("raw.txt", "7 3 1")
    run("load", "sort", "save")
    assert workspace.json("status") == [], "clean.txt came out the same"

    (workspace / "clean.txt").unlink()
    assert workspace.json("status") == []
    (workspace / "raw.txt").unlink()
    assert [line["why"] for line in workspace.json("status")] == ["raw.txt is missing"]


def test_a_cells_own_changes_to_its_inputs_are_not_staleness(workspace, kernel):
    for name in ("a", "b", "c"):
        workspace.write(name, json.dumps(name))
    kernel.run("import os\ntext = open('a').read()").ok()
    kernel.run("open('a', 'w').write(text * 2)").ok()
    kernel.run("open('b', 'a').write('more')").ok()
    kernel.run("os.rename('c', 'd')").ok()
    assert workspace.json("status") == []
    for name in ("a", "b", "d"):
        workspace.cli("reproduce", name)


def test_many_files_are_summed_up_by_folder(workspace, kernel):
    count = 400
    for n in range(count):
        workspace.write(f"in/{n % 4}/{n}", str(n))
    kernel.run(
        "from pathlib import Path\nPath('out').mkdir()\n"
        "for p in Path('in').glob('*/*'): Path('out', p.name).write_text(p.read_text())"
    ).ok()
    (workspace / "in").rename(workspace / "moved")
    for question in (["status"], ["why", "out/1"], ["impact", "in"]):
        words = workspace.cli(*question).stdout
        assert len(words.splitlines()) < 40 and "00 files)" in words and "--all" in words
    assert workspace.cli("why", "out/1", "--all").stdout.count("read in/") == count
    assert len(workspace.cli("impact", "in", "--all").stdout.splitlines()) == count + 1
    assert workspace.cli("status", "--all").stdout.count("\nout/") == count

    lines = workspace.json("status")
    assert len(lines) == count and lines[0]["same_as"] is None
    assert (len(lines[0]["inputs"]), len(lines[-1]["inputs"])) == (count, 3)
    assert lines[-1]["same_as"] == lines[0]["path"]
    assert len(workspace.json("status", "--all")[-1]["inputs"]) == count
