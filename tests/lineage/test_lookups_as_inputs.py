"""Listings, tests, links and libraries make a result stale, and come back in a reproduction."""

import os
import sqlite3
from contextlib import closing

import pytest
from stories import Link, Story, check, edit, play, stale

CSVS = {f"in/{name}.csv": name for name in "abcdefg"}
GLOB = "from glob import glob\nsave([open(f).read() for f in glob('in/*.csv')])"
MONTHS = {"june/n": "6", "july/n": "7", "now": Link("june")}
OS = "import os, pathlib, subprocess"

PYTHON = {
    "a glob": Story([CSVS, GLOB], {"in/new.csv": "n"}, "in/new.csv is new"),
    "names alone": Story(
        [CSVS, OS, "save(os.listdir('in'))"], {"in/b.csv": None}, "in/b.csv is missing"
    ),
    "a folder that was not there": Story([GLOB], {"in/a.csv": "a"}, "in/ is new"),
    "a walk": Story(
        [CSVS | {"in/deep/x": ""}, OS, "save(list(pathlib.Path('in').rglob('*')))"],
        {"in/deep/y": ""},
        "in/deep/y is new",
    ),
    "the top folder": Story([{"a": ""}, OS, "save(os.listdir())"], {"b": ""}, "b is new"),
    "a child's listing": Story(
        [CSVS, OS, "save(subprocess.check_output('cat in/*', shell=True))"],
        {"in/z": "z"},
        "in/z is new",
    ),
    "a flag": Story(
        [{"flag": ""}, OS, "save(os.path.exists('flag'))"], {"flag": None}, "flag is missing"
    ),
    "no flag": Story([OS, "save(os.path.exists('flag'))"], {"flag": ""}, "flag is new"),
    "a failed open": Story(
        ["try: text = open('local.cfg').read()\nexcept OSError: text = ''", "save(text)"],
        {"local.cfg": "x"},
        "local.cfg is new",
    ),
    "a size": Story([{"n": "1"}, OS, "save(os.path.getsize('n'))"], {"n": "22"}, "n changed"),
    "a time": Story(
        [{"n.py": "1"}, OS, "save(os.path.getmtime('n.py'))"], {"n.py": "1"}, "n.py changed"
    ),
    "a link": Story(
        [MONTHS, "save(open('now/n').read())"], {"now": Link("july")}, "now points elsewhere"
    ),
    "a link to a link": Story(
        [MONTHS | {"n": Link("now/n")}, "save(open('n').read())"],
        {"now": Link("july")},
        "now points elsewhere",
    ),
}
R = {
    "a listing": Story(
        [CSVS, "save(length(list.files('in', '[.]csv$')))"], {"in/z.csv": ""}, "in/z.csv is new"
    ),
    "a flag": Story([{"flag": ""}, "save(file.exists('flag'))"], {"flag": None}, "flag is missing"),
    "a link": Story([MONTHS, "save(scan('now/n'))"], {"now": Link("july")}, "now points elsewhere"),
}


@pytest.mark.parametrize("story", PYTHON)
def test_python(workspace, story):
    check(workspace, PYTHON[story])


@pytest.mark.r
@pytest.mark.parametrize("story", R)
def test_r(workspace, story):
    check(workspace, R[story], "r")


@pytest.mark.needs("cc")
def test_a_library_of_the_workspace(workspace):
    def build(number):
        source = f"int f(void) {{ return {number}; }}"
        workspace.execute("cc", "-shared", "-fPIC", "-xc", "-", "-o", "libf.so", input=source)

    build(1)
    play(workspace, ["import ctypes", "save(ctypes.CDLL('./libf.so').f())"])
    assert stale(workspace) == {}
    build(2)
    assert stale(workspace) == {"out": "libf.so changed"}
    workspace.cli("reproduce", "out")


def test_what_is_no_data_makes_nothing_stale(workspace):
    listing = "from glob import glob\ntexts = [open(f).read() for f in sorted(glob('*.csv'))]"
    steps = [
        {"a.csv": "a", "flag": "1", "helpers.py": "", "old.ipynb": "{}"},
        "import os; os.makedirs('results', exist_ok=True); assert os.path.exists('flag')",
        listing,
        "save(texts, 'first.csv')",
        "save(os.path.exists('flag') and texts, 'second.csv')",
        "save(1, 'unrelated.txt')",
        "import helpers",
        "if not os.path.exists('results/kept'): save(texts, 'results/kept')",
        "save(open('results/kept').read())",
        {
            "Untitled.ipynb": "{}",
            "old.ipynb": None,
            ".ipynb_checkpoints/a-checkpoint.csv": "a",
            "a.csv~": "",
            "flag": "other contents",
        },
    ]
    kernel = play(workspace, steps)
    assert (workspace / "__pycache__").exists()
    assert "Nothing is stale" in workspace.cli("status", "--check", "--strict").stdout
    workspace.cli("reproduce", "out")

    kernel.run("save('b', 'b.csv')").ok()
    assert stale(workspace)["out"] == "b.csv is new"


def test_each_cell_of_a_reproduction_finds_what_it_found_then(workspace):
    steps = [
        {"in/gone": "1", "grown": "1"},
        OS,
        "first = os.listdir('in'), os.path.exists('in/late'), open('in/gone').read()",
        "first += (open('grown').read(),)",
        {"in/gone": None, "in/late": "2", "grown": "22"},
        "first += (os.path.getsize('grown'),)",
        "save((first, os.listdir('in'), open('in/late').read()))",
    ]
    play(workspace, steps)
    workspace.cli("reproduce", "out")


def test_why_and_the_report_show_them(workspace):
    code = "save((os.listdir('in'), os.path.exists('flag'), open('now/n').read()))"
    play(workspace, [CSVS | MONTHS, OS, code])
    [answer] = workspace.json("why", "out")
    assert [i["path"] for i in answer["inputs"]] == ["june/n"]
    assert answer["folders_listed"] == ["in"]
    assert answer["paths_tested"] == [{"path": "flag", "found": "nothing"}]
    assert answer["links_followed"] == [{"path": "now", "target": "june"}]
    tree = workspace.cli("why", "out").stdout
    workspace.cli("report", "-o", workspace.outside / "report.html")
    for label in ("in/", "flag (found nothing)", "now → june"):
        assert f" {label}\n" in tree
        assert f'"label":"{label}"' in (workspace.outside / "report.html").read_text()

    edit(workspace, {"flag": ""})
    [line] = workspace.json("status")
    assert (line["inputs"], line["change"]) == ([], "changed")
    assert line["lookups"] == [{"path": "flag", "kind": "test", "change": "new"}]


def test_the_order_of_names_comes_back_on_another_filesystem(workspace):
    play(workspace, [CSVS, GLOB])
    assert os.stat("/dev/shm").st_dev != workspace.path.stat().st_dev
    workspace.cli("reproduce", "out", env={"TMPDIR": "/dev/shm"})


def test_a_reader_of_a_database_is_told_that_the_change_may_be_unrelated(workspace):
    def execute(statement):
        with closing(sqlite3.connect(workspace / "d.db")) as database:
            database.execute(statement)

    execute("CREATE TABLE t (a)")
    play(
        workspace, ["import sqlite3", "save([*sqlite3.connect('d.db').execute('SELECT * FROM t')])"]
    )
    assert stale(workspace) == {}
    execute("CREATE TABLE other (a)")
    assert stale(workspace) == {
        "out": "d.db changed (a database, so an unrelated change may be the cause)"
    }
