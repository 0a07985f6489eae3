"""Data that reaches a result through a cache, a getter or a module that was loaded again."""

import pytest
from stories import Story, check, edit, play, stale

N = {"n": "1"}
READ = "return open('n').read()"
CACHED = f"import functools\n@functools.lru_cache\ndef load(): {READ}"
MEMO = """
def memo(f):
    seen = {}
    def wrapper():
        if not seen: seen[0] = f()
        return seen[0]
    return wrapper
"""
IN_DICT = "def load():\n if not C: C['n'] = open('n').read()\n return C['n']"
ON_DISK = "import joblib\n@joblib.Memory({!r}, verbose=0).cache\ndef load(): " + READ


def cached(definition, call="load()", files=None):
    steps = [N | (files or {}), definition, call, f"save({call})"]
    return Story(steps, {"n": "22"}, "n changed")


def cached_in_module(text, call="helpers.load()"):
    return cached("import helpers", call, {"helpers.py": text})


def edited(*steps, name="helpers.py"):
    return Story(list(steps), {name: "b = 333"}, f"{name} changed")


FIRST = {"helpers.py": "def f(): return 1"}
SECOND = {"helpers.py": "def f(): return 22"}
AUTORELOAD = "%load_ext autoreload\n%autoreload 2"
RELOAD = "import importlib, sys, helpers\nsys.path.append('lib')\nimportlib.reload(helpers)"
PYTHON = {
    "lru_cache": cached(CACHED),
    "a cached method": cached(
        f"import functools\nclass A:\n @functools.cache\n def load(self): {READ}\na = A()",
        "a.load()",
    ),
    "a cached property": cached(
        f"import functools\nclass A:\n @functools.cached_property\n def n(self): {READ}\na = A()",
        "a.n",
    ),
    "a closure": cached(f"{MEMO}\n@memo\ndef load(): {READ}"),
    "a dict": cached(f"C = {{}}\n{IN_DICT}"),
    "a module's lru_cache": cached_in_module(CACHED),
    "a module's dict": cached_in_module(f"C = {{}}\n{IN_DICT}"),
    "a module's large dict": cached_in_module(
        "C = dict.fromkeys(range(5000))\n"
        "def load():\n C[4000] = C[4000] or open('n').read()\n return C[4000]"
    ),
    "linecache": cached("import linecache", "linecache.getline('n', 1)"),
    "a module's closure": cached_in_module(f"{MEMO}\n@memo\ndef load(): {READ}"),
    "a module's default": cached_in_module(IN_DICT.replace("load()", "load(C={})")),
    "a module's global": cached_in_module(
        "n = None\ndef load():\n global n\n n = n or open('n').read()\n return n"
    ),
    "a module's class": cached_in_module(
        "class A:\n n = None\ndef load():\n A.n = A.n or open('n').read()\n return A.n"
    ),
    "what a module read as it loaded": cached_in_module("n = open('n').read()", "helpers.n"),
    "a cache that was cleared": Story(
        [{"n": "0"}, CACHED, "load()", N, "load.cache_clear()", "load()", "save(load())"],
        {"n": "22"},
        "n changed",
    ),
    "a dict that was cleared": Story(
        [{"n": "0"}, f"C = {{}}\n{IN_DICT}", "load()", N, "C.clear()", "save(load())"],
        {"n": "22"},
        "n changed",
    ),
    "a getter": Story(
        [
            {"n": "3"},
            "import decimal",
            "decimal.getcontext().prec = int(open('n').read())",
            "save(decimal.Decimal(1) / 7)",
        ],
        {"n": "4"},
        "n changed",
    ),
    "reload": edited(
        FIRST,
        "import helpers",
        "helpers.f()",
        SECOND,
        "import importlib; importlib.reload(helpers)",
        "save(helpers.f())",
    ),
    "a cell of settings that reloads": edited(
        FIRST, RELOAD, "helpers.f()", SECOND, RELOAD, "save(helpers.f())"
    ),
    "dropped from sys.modules": edited(
        FIRST,
        "import sys, helpers",
        SECOND,
        "del sys.modules['helpers']\nimport helpers",
        "save(helpers.f())",
    ),
    "autoreload": edited(
        FIRST, f"{AUTORELOAD}\nfrom helpers import f", "k = 1", "f()", SECOND, "save(f() + k)"
    ),
    "autoreload of a star import": edited(
        FIRST, AUTORELOAD, "from helpers import *", SECOND, "1", "save(f())"
    ),
    "autoreload of two modules in turn": edited(
        FIRST | {"other.py": "import os\ndef g(): return 1"},
        f"{AUTORELOAD}\nimport helpers, other",
        {"other.py": "import os\ndef g(): return 22"},
        "helpers.f() + other.g()",
        SECOND,
        "save(helpers.f() + other.g())",
    ),
    "a module of a package": edited(
        {"kit/__init__.py": "", "kit/a.py": "b = 1", "kit/c.py": "d = 1"},
        "import importlib\nfrom kit import a, c",
        {"kit/a.py": "b = 22"},
        "importlib.reload(a)",
        "save(a.b + c.d)",
        name="kit/a.py",
    ),
    "%run": edited(FIRST, "%run helpers.py", SECOND, "%run helpers.py", "save(f())"),
    "a script that writes": edited(
        {"helpers.py": "open('out', 'w').write('1')"},
        "%run helpers.py",
        {"helpers.py": "open('out', 'w').write('22')"},
        "%run helpers.py",
    ),
}

R_READ = "function() readLines('n', warn = FALSE)"
SOURCE = "options(digits = 5); folder <- '.'; source(file.path(folder, 'helpers.R'))"
R = {
    "memoise": cached(f"get_n <- memoise::memoise({R_READ})", "get_n()"),
    "an environment": cached(
        "C <- new.env()\nget_n <- function() { if (is.null(C$n)) C$n <- scan('n'); C$n }", "get_n()"
    ),
    "memoise, forgotten": Story(
        [
            {"n": "0"},
            f"get_n <- memoise::memoise({R_READ})",
            "get_n()",
            N,
            "memoise::forget(get_n)",
            "save(get_n())",
        ],
        {"n": "22"},
        "n changed",
    ),
    "an option that a package sets": Story(
        [{"n": "3"}, "invisible(rlang::push_options(digits = scan('n')))", "save(format(1 / 7))"],
        {"n": "4"},
        "n changed",
    ),
    "source": edited(
        {"helpers.R": "k <- 1\nf <- function() k"},
        SOURCE,
        "f()",
        {"helpers.R": "k <- 22\nf <- function() k"},
        SOURCE,
        "save(f())",
        name="helpers.R",
    ),
}


@pytest.mark.parametrize("story", PYTHON)
def test_python(workspace, story):
    check(workspace, PYTHON[story])


@pytest.mark.r
@pytest.mark.parametrize("story", R)
def test_r(workspace, story):
    check(workspace, R[story], "r")


@pytest.mark.current
def test_joblib(workspace):
    check(workspace, cached(ON_DISK.format("cache")))


@pytest.mark.current
def test_a_cache_that_the_record_leaves_out_is_owned_up_to(workspace):
    play(workspace, [N, ON_DISK.format(".cache"), "load()", "save(load())"])
    assert "joblib's cache in .cache" in stale(workspace, "--strict")["out"]
    edit(workspace, {"n": "22"})
    assert stale(workspace) == {"out": "n changed"}


def test_a_miss_takes_nothing_from_a_cache(workspace):
    loader = "import functools\n@functools.cache\ndef load(name): return open(name).read()"
    play(workspace, [{"a": "1", "b": "2"}, loader, "load('a')", "save(load('b'))", {"a": "11"}])
    assert stale(workspace) == {}


def test_only_what_an_old_version_made_is_stale(workspace):
    play(
        workspace,
        [
            {
                "helpers.py": "K = 1\nSAME = [1]\ndef f(): return 1",
                "other.py": "from helpers import K",
            },
            "import importlib, helpers, other\nfrom helpers import K, SAME, f\nk = 5",
            "save(helpers.f(), 'before'); early = helpers.f()",
            {"helpers.py": "K = 2\nSAME = [1]\ndef f(): return 22"},
            "save(helpers.f(), 'not reloaded')",
            "importlib.reload(helpers)",
            "save(early, 'old value')",
            "save(K, 'old constant')",
            "save(f(), 'old function')",
            "save(other.K, 'through another module')",
            "save(k, 'unrelated')",
            "save(SAME, 'same constant')",
            "save(helpers.f(), 'after')",
        ],
    )
    assert list(stale(workspace)) == [
        "before",
        "not reloaded",
        "old value",
        "old constant",
        "old function",
        "through another module",
    ]


def test_autoreload_makes_no_cell_depend_on_a_module_that_it_does_not_use(workspace):
    steps = [FIRST, f"{AUTORELOAD}\nimport os, helpers", "os.system('echo > out')", "save(1, 'b')"]
    play(workspace, [*steps, SECOND, "save(1, 'c')", {"helpers.py": None}])
    assert stale(workspace) == {}


def test_autoreload_that_is_off_loads_nothing(workspace):
    play(workspace, [FIRST, "%load_ext autoreload\nimport helpers", SECOND, "save(helpers.f())"])
    assert stale(workspace) == {"out": "helpers.py changed"}


def test_a_setting_that_a_module_makes_is_in_the_slice(workspace):
    text = "import decimal\ndef _inner(): decimal.getcontext().prec = {}\ndef prepare(): _inner()"
    story = edited(
        {"helpers.py": text.format(3)},
        RELOAD,
        "helpers.prepare()",
        {"helpers.py": text.format(12)},
        RELOAD,
        "helpers.prepare()",
        "import decimal; save(decimal.Decimal(1) / 7)",
    )
    check(workspace, story)
