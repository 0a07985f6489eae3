"""Seeded random projects, edited from outside. A fresh run of all cells tells the truth.

`PROJECT_SEEDS=100:900` runs those seeds, and not the first few.
"""

import os
import random
import sys
from typing import NamedTuple

import pytest
from stories import SAVE, Link, edit, stale

pytestmark = pytest.mark.debian

VARIABLES = ["a", "b", "c"]
FILES = ["n", "m", "in/1.csv", "in/2.csv", "june/n", "july/n", "tree/x/1"]
OPTIONAL = ["flag", "local.cfg", "in/3.csv", "in/notes.txt", "tree/2", "tree/x/2", "june/extra"]
NOISE = ["Untitled.ipynb", "in/.ipynb_checkpoints/1-checkpoint.csv", "tree/x/a.ipynb", "unused/1"]


class Grammar(NamedTuple):
    """In a template x and y are variables, and `file` is a source or an earlier output."""

    interpreter: list
    modules: dict  # their texts, of which `n` is edited
    start: list
    reload: str
    values: list
    steps: list
    assign: str


PYTHON_HELPERS = """
import functools, settings
from settings import BASE
K = {n}
SEEN = {{}}
def times(v): return [v, {n}, settings.BASE]
def based(): return BASE
def read(name):
    if name not in SEEN: SEEN[name] = open(name).read()
    return SEEN[name]
@functools.lru_cache
def cached(name): return open(name).read(), {n}
"""
PYTHON = Grammar(
    interpreter=[sys.executable, "-S", "-B"],
    modules={"helpers.py": PYTHON_HELPERS, "settings.py": "BASE = {n}\n"},
    start=[
        "import decimal, functools, glob, importlib, os, pathlib, sys\n"
        "sys.path.insert(0, '')\nimport helpers, settings\nfrom helpers import K, times",
        "@functools.cache\ndef load(name): return open(name).read()",
        "def memo(f):\n seen = {}\n"
        " return lambda k: seen[k] if k in seen else seen.setdefault(k, f(k))\n"
        "recall = memo(lambda name: open(name).read())",
        "def config():\n try: return open('local.cfg').read()\n except OSError: return 'none'",
        "a = b = c = 0",
    ],
    reload="importlib.reload(settings); importlib.reload(helpers)\nfrom helpers import K, times",
    values=[
        "{y}",
        "[{y}, {n}]",
        "open('{file}').read()",
        "open('now/n').read()",
        "[open(f).read() for f in sorted(glob.glob('in/*.csv'))]",
        "len(glob.glob('in/*.csv'))",
        "sorted(os.listdir('now'))",
        "sorted(str(p) for p in pathlib.Path('tree').rglob('[0-9]'))",
        "os.path.exists('{optional}')",
        "pathlib.Path('now/extra').is_file()",
        "os.path.getsize('{source}')",
        "os.readlink('now')",
        "config()",
        "load('{file}')",
        "recall('{file}')",
        "helpers.read('{file}')",
        "helpers.cached('{file}')",
        "helpers.times({y})",
        "helpers.based()",
        "times(K)",
        "settings.BASE",
        "decimal.Decimal(1) / 7",
    ],
    steps=[
        "load.cache_clear()",
        "helpers.cached.cache_clear()",
        "helpers.SEEN.clear()",
        "decimal.getcontext().prec = 1 + len(open('{source}').read())",
        "importlib.reload(helpers)",
        "importlib.reload(settings)",
    ],
    assign="{} = {}",
)
R = Grammar(
    interpreter=["Rscript"],
    modules={
        "helpers.R": "source('settings.R')\nk <- {n}\ntimes <- function(v) c(v, {n}, base)\n",
        "settings.R": "base <- {n}\n",
    },
    start=[
        "options(warn = -1); source('helpers.R')",
        "load <- memoise::memoise(function(name) readLines(name))",
        "recall <- local({ seen <- list(); function(name) {\n"
        "  if (is.null(seen[[name]])) seen[[name]] <<- readLines(name); seen[[name]] } })",
        "a <- b <- c <- 0",
    ],
    reload="source('helpers.R')",
    values=[
        "{y}",
        "c({y}, {n})",
        "readLines('{file}')",
        "readLines('now/n')",
        "sapply(Sys.glob('in/*.csv'), readLines)",
        "list.files('tree', '^[0-9]', recursive = TRUE)",
        "file.exists('{optional}')",
        "file.size('{source}')",
        "load('{file}')",
        "recall('{file}')",
        "times({y})",
        "k",
        "format(1 / 7)",
    ],
    steps=[
        "memoise::forget(load)",
        "options(digits = nchar(readLines('{source}')))",
        "source('helpers.R')",
    ],
    assign="{} <- {}",
)


class Project:
    def __init__(self, workspace, language, grammar, seed):
        self.workspace, self.grammar, self.chance = workspace, grammar, random.Random(seed)
        self.sources = {}
        self.cells, self.outputs, self.log = [], [], []
        self.edit({name: self.text() for name in FILES} | {"now": Link("june")})
        self.edit({name: self.text() for name in self.chance.sample(OPTIONAL, 3)})
        self.edit({name: self.module(name) for name in grammar.modules})
        self.kernel = workspace.start(language=language)
        for code in [SAVE[language], *grammar.start]:
            self.run(code)

    def text(self):
        return str(self.chance.randrange(1, 10 ** self.chance.randint(1, 4)))

    def module(self, name):
        return self.grammar.modules[name].format(n=self.text())

    def edit(self, edits):
        self.log.append(edits)
        self.sources |= edits
        edit(self.workspace, edits)

    def run(self, code):
        self.log.append(code)
        self.cells.append(code)
        self.kernel.run(code).ok()

    def fill(self, templates):
        choice = self.chance.choice
        return choice(templates).format(
            y=choice(VARIABLES),
            n=self.text(),
            file=choice(FILES[:3] + self.outputs[-2:]),
            source=choice(FILES),
            optional=choice(OPTIONAL),
        )

    def line(self):
        kind = self.chance.choices(["assign", "look", "step", "save"], [4, 2, 1, 4])[0]
        value = self.fill(self.grammar.steps if kind == "step" else self.grammar.values)
        if kind == "assign":
            return self.grammar.assign.format(self.chance.choice(VARIABLES), value)
        if kind == "save":
            self.outputs.append(self.chance.choice(["", "", "in/"]) + f"out{len(self.outputs)}.txt")
            return f"save({value}, '{self.outputs[-1]}')"
        return value

    def work(self, cells):
        for _ in range(cells):
            self.run("\n".join(self.line() for _ in range(self.chance.choice([1, 1, 1, 2]))))

    def change(self):
        """Returns the edit that takes it back."""
        name = self.chance.choice([*FILES, *OPTIONAL, *self.grammar.modules, "now", "now"])
        old = self.sources.get(name)
        if name == "now":
            new = Link("july" if old.target == "june" else "june")
        elif name in self.grammar.modules:
            new = self.module(name)
        else:
            new = None if name in OPTIONAL and old and self.chance.random() < 0.7 else self.text()
        self.edit({name: new})
        return {name: old}

    def truth(self):
        folder = self.workspace.outside / f"run{len(self.log)}"
        for name, contents in self.sources.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(contents, Link):
                (folder / name).symlink_to(contents.target)
            elif contents is not None:
                (folder / name).write_text(contents)
        (self.workspace.outside / "cells").write_text("\n".join(self.cells))
        self.workspace.execute(*self.grammar.interpreter, "../cells", cwd=folder)
        return {name: (folder / name).read_text() for name in self.outputs}

    def story(self):
        return "\n".join(map(repr, self.log))

    def check_that_none_is_missed(self):
        found = stale(self.workspace)
        for name, text in self.truth().items():
            is_true = (self.workspace / name).read_text() == text
            assert is_true or name in found, f"{name} is called fresh after\n{self.story()}"

    def check_that_none_is_stale(self):
        assert stale(self.workspace) == {}, self.story()


def check_project(workspace, language, grammar, seed):
    project = Project(workspace, language, grammar, seed)
    chance = project.chance
    if chance.random() < 0.5:
        # Nothing is kept from the first version, so the edit must leave no trace.
        name = chance.choice(list(grammar.modules))
        project.edit({name: project.module(name)})
        project.run(grammar.reload)
    project.work(14)
    project.edit(dict.fromkeys(NOISE, "noise") | {name: project.sources[name] for name in FILES})
    project.check_that_none_is_stale()

    for _ in range(3):
        back = project.change()
        project.check_that_none_is_missed()
        project.edit(back)
    project.check_that_none_is_stale()

    for _ in range(2):
        project.change()
        if chance.random() < 0.5:
            project.run(grammar.reload)
        project.work(5)
        project.check_that_none_is_missed()
    for name in project.outputs[-1:]:
        done = workspace.cli("reproduce", name, status=None)
        assert done.returncode == 0, f"{done.stdout}{project.story()}"


def seeds(few):
    given = os.environ.get("PROJECT_SEEDS")
    return range(*map(int, given.split(":"))) if given else range(few)


@pytest.mark.parametrize("seed", seeds(8))
def test_python(workspace, seed):
    check_project(workspace, "python", PYTHON, seed)


@pytest.mark.r
@pytest.mark.parametrize("seed", seeds(2))
def test_r(workspace, seed):
    check_project(workspace, "r", R, seed)
