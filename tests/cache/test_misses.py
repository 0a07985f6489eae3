"""Cells that must run again. Each has a way to get a wrong hit, and a reason that `show` gives."""

import os

import pytest

from support.caching import SLOW, hits, reason, run_all

pytestmark = pytest.mark.debian

# The first cell before and after an edit, the slow cell, what is then printed, and the reason.
EDITS = {
    "variable": ("k = 1", "k = 2", "y = k", "2", "k differs"),
    "function": ("def f(): return 1", "def f(): return 2", "y = f()", "2", "f differs"),
    "read by a function": (
        "k = 1\nf = lambda: k",
        "k = 2\nf = lambda: k",
        "y = f()",
        "2",
        "differs",
    ),
    "built-in": ("pass", "max = min", "y = max(1, 2)", "1", "max differs"),
    "missing": ("pass", "y = 2", "try: y\nexcept NameError: y = 1", "2", "y differs"),
    "same value": ("y = 1", "y = 2", "if len('a'): y = 1", "1", "y differs"),
    "alias": ("x = [1]; y = [1]", "x = y = [1]", "x.append(2)", "[1, 2]", "differs"),
    "dunder": ("__k__ = 1", "__k__ = 2", "y = __k__", "2", "__k__ differs"),
    "seed": (
        "import random; random.seed(1)",
        "import random; random.seed(2)",
        "y = random.randrange(100)",
        "7",
        "<random generator> differs",
    ),
    "environment": (
        "import os; os.environ['K'] = '1'",
        "import os; os.environ['K'] = '2'",
        "y = os.getenv('K')",
        "2",
        "differs",
    ),
    "option": (
        "import decimal; decimal.getcontext().prec = 2",
        "import decimal; decimal.getcontext().prec = 3",
        "y = decimal.Decimal(1) / 3",
        "0.333",
        "the state of the process differs",
    ),
    "logger": (
        "import logging; log = logging.getLogger('mine'); log.setLevel(10)",
        "import logging; log = logging.getLogger('mine'); log.setLevel(20)",
        "y = log.isEnabledFor(10)",
        "False",
        "<logging> differs",
    ),
}


@pytest.mark.parametrize("case", EDITS)
def test_an_edit_to_an_earlier_cell(workspace, case):
    before, after, slow, printed, why = EDITS[case]
    run_all(workspace, [before, SLOW + slow])
    results = run_all(workspace, [after, SLOW + slow, "print(y)"])
    assert results[2].stdout == printed + "\n"
    assert why in reason(workspace, results[1])


ALWAYS = {
    "no-cache": "# cellgate: no-cache",
    "clock": "y = time.time()",
    "started a process": "os.system('true')",
    "g cannot be saved": "g = (n for n in [1])",
    "any variable": "y = _",
    "a file in place": "with open('log', 'a') as log: log.write('x')",
    "made is new": "with open('made', 'a') as made: made.write('x')",
    "outside the workspace": "with open(os.environ['FAR'], 'w') as far: far.write('x')",
    "asked for input": "y = ask()",
    "did not complete": "1 / 0",
    "no variable": "os.chdir('..')",
    "could not be followed": "exec('y = 1')",
}


def test_cells_that_always_run(workspace):
    workspace.write("log", "")
    for _ in range(2):
        kernel = workspace.start(cache=True, env={"FAR": str(workspace.outside / "far")})
        kernel.run("import os, time\nask = getattr(__import__('builtins'), 'input')\n7").ok()
        results = [
            kernel.run(SLOW + code, inputs=["typed"] * ("ask" in code)) for code in ALWAYS.values()
        ]
        kernel.shutdown()
        workspace.write("log", "")
    assert hits(results) == []
    for why, result in zip(ALWAYS, results):
        assert why in reason(workspace, result)


def test_files_listings_lookups_links_and_modules(workspace):
    for name in ("read.txt", "folder/a", "size.txt", "one", "two", "kept.txt"):
        workspace.write(name, name)
    workspace.write("helper.py", "def f(): return 1")
    (workspace.home / "far").mkdir()
    os.symlink("one", workspace / "link")
    slow = {
        "print(open('read.txt').read())": "read.txt has changed",
        "print(os.listdir('folder'))": "folder holds other names",
        "print(os.path.exists('flag'))": "flag is new",
        "print(os.path.getsize('size.txt'))": "size.txt is not as it was",
        "print(open('link').read())": "link points elsewhere",
        "print(helper.f())": "helper",
        "print(os.listdir(os.environ['HOME'] + '/far'))": "far holds other names",
        "print(os.path.exists(os.environ['HOME'] + '/flag'))": "flag is new",
        "print(open('kept.txt').read())": None,
    }
    cells = ["import os, helper", *(SLOW + code for code in slow)]
    run_all(workspace, cells)
    assert hits(run_all(workspace, cells))[-9:] == list(range(1, 10))
    for name in ("read.txt", "folder/b", "flag", "size.txt"):
        workspace.write(name, "changed, and longer")
    (workspace.home / "far/new").touch()
    (workspace.home / "flag").touch()
    workspace.write("kept.txt", "kept.txt")
    workspace.write("helper.py", "def f(): return 22")
    (workspace / "link").unlink()
    os.symlink("two", workspace / "link")
    results = run_all(workspace, cells)
    assert hits(results) == [9]
    for why, result in zip(list(slow.values())[:-1], results[1:]):
        assert why in reason(workspace, result)


@pytest.mark.parametrize("path", ["fit.png", "models/new/fit.txt"])
def test_a_cell_that_makes_what_it_does_not_find(workspace, path):
    cell = (
        f"if os.path.exists({path!r}): print('kept')\n"
        f"else: os.makedirs('models/new', exist_ok=True); open({path!r}, 'w').write('x')"
    )
    runs = [run_all(workspace, ["import os", SLOW + cell]) for _ in range(3)]
    assert [(hits(run), run[1].stdout.strip()) for run in runs] == [
        ([], ""),
        ([], "kept"),
        ([1], "kept"),
    ]
    workspace.cli("status", "--check")


def test_the_environment_counts_however_it_is_read(workspace):
    read = "getenv = ctypes.CDLL(None).getenv\ngetenv.restype = ctypes.c_char_p\n"
    cells = ["import ctypes", SLOW + read + "print(getenv(b'MODE'))\ndel getenv"]
    run_all(workspace, cells, env={"MODE": "a", "SHLVL": "1"})
    assert hits(run_all(workspace, cells, env={"MODE": "a", "SHLVL": "2"})) == [1]
    results = run_all(workspace, cells, env={"MODE": "b"})
    assert results[1].stdout == "b'b'\n"
    assert "variable MODE differs" in reason(workspace, results[1])


def test_a_package_of_another_version(workspace):
    site = workspace.outside / "site-packages"
    (site / "kit-1.0.dist-info").mkdir(parents=True)
    cells, env = ["k = 1", SLOW + "y = k"], {"PYTHONPATH": str(site)}
    run_all(workspace, cells, env=env)
    assert hits(run_all(workspace, cells, env=env)) == [1]
    (site / "kit-1.0.dist-info").rename(site / "kit-2.0.dist-info")
    assert "package kit differs" in reason(workspace, run_all(workspace, cells, env=env)[1])


def test_nothing_is_cached_without_the_setting_or_for_an_agent(workspace):
    cells = [SLOW + "y = 1"]
    run_all(workspace, cells)
    assert hits(run_all(workspace, cells, cache=False)) == []
    assert hits(run_all(workspace, cells, origin="agent")) == []
    assert hits(run_all(workspace, cells)) == [0]
