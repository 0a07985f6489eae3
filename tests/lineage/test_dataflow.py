"""Which earlier cells the last one needs. A leading + marks those that it does."""

import re

import pytest

PLAIN = {
    "a later definition replaces an earlier": ["x = 1", "+x = 2", "y = 3", "print(x)"],
    "a name that the cell assigns first is not used": ["x = 1", "x = 2\nprint(x)"],
    "a loop's variable is its own": ["for i in range(3): pass", "for i in range(3): print(i)"],
    "a comprehension's variable is its own": ["v = 1", "+n = 2", "[v for v in range(n)]"],
    "a branch that is not taken defines nothing": ["+x = 1", "if False: x = 2", "print(x)"],
    "a branch that is taken does": ["x = 1", "+if True: x = 2", "print(x)"],
    "a new value at an old address": [
        "+from datetime import date\nday = date(2000, 1, 1)",
        "+for n in range(1, 9): day = None; day = date(2001, 1, n)",
        "print(day)",
    ],
    "a failed cell defines what it reached": ["x = y = 0", "+x = 1\n1 / 0\ny = 2", "print(x)"],
    "a failed cell defines no more": ["+y = 0", "x = 1\n1 / 0\ny = 2", "print(y)"],
    "a failed assignment changes nothing": ["+d = {}", "d['a'] = d['typo']", "print(d)"],
    "a syntax error changes nothing": ["+x = 1", "x = = 2", "print(x)"],
    "augmented assignment": ["+x = 1", "+x += 1", "print(x)"],
    "item assignment": ["+d = {}", "+d['a'] = 1", "d.get('a')", "print(d)"],
    "item deletion": ["+d = {1: 1}", "+del d[1]", "print(d)"],
    "attribute assignment": ["+class A: pass", "+a = A()", "+a.size = 1", "print(a.size)"],
    "a class attribute": ["+class A: n = 0", "+a = A()", "+A.n = 1", "print(a.n)"],
    "a mutating method": ["+v = [2]", "+v.append(1)", "v.count(1)", "sorted(v)", "print(v)"],
    "an alias": ["+a = []", "+b = a", "+b.append(1)", "print(a)"],
    "a copy is no alias": ["+a = []", "b = list(a)", "b.append(1)", "print(a)"],
    "a holder": ["+a = []", "+d = {'k': a}", "+a.append(1)", "print(d)"],
    "an alias that is let go": ["+a = []", "+b = a", "+b.append(1)\nb = None", "print(a)"],
    "a loop over aliases": ["+a = []", "+b = []", "+for v in (a, b): v.append(1)", "print(a)"],
    "a large list": ["+v = [0] * 100_000", "+v[70_000] = 1", "len(v)", "print(sum(v))"],
    "an item of a large list": [
        "+big = [[] for _ in range(5000)]",
        "+item = big[4000]",
        "+item.append(1)",
        "print(big[4000])",
    ],
    "an iterator is used up": ["+it = iter(range(9))", "+next(it)", "print(next(it))"],
    "a generator reads late": ["+k = 1", "+g = (k for _ in 'ab')", "+k = 2", "print(next(g))"],
    "an open buffer": ["+import io", "+f = io.StringIO()", "+print(1, file=f)", "f.getvalue()"],
    "a cursor": [
        "+import sqlite3\ndb = sqlite3.connect(':memory:')",
        "+cursor = db.cursor()",
        "+cursor.execute('create table t (a)')",
        "db.execute('select * from t').fetchall()",
    ],
    "a function reads at call time": ["k = 1", "+def f(): return k", "+k = 2", "f()"],
    "defining a function reads nothing": ["k = 1", "def f(): return k"],
    "through two functions": ["+def g(): return k", "+def f(): return g()", "+k = 2", "f()"],
    "a function in a table": ["+k = 1", "+t = {'f': lambda: k}", "+k = 2", "t['f']()"],
    "a method": ["+class A:\n def m(self): return m", "+a = A()", "+m = 1", "a.m()"],
    "a function assigns a global": ["+def f():\n global g\n g = 1", "+f()", "print(g)"],
    "a function changes a global": ["+v = []", "+def f(): v.append(1)", "+f()", "print(v)"],
    "a function changes its argument": ["+v = []", "+def f(a): a.append(1)", "+f(v)", "print(v)"],
    "or a large one": ["+v = [0] * 9999", "+def f(a): a[5000] = 1", "+f(v)", "print(sum(v))"],
    "or leaves it alone": ["+v = [0] * 9999", "def f(a): return a[0]", "f(v)", "print(sum(v))"],
    "a closure": [
        "+def make():\n n = 0\n def step():\n  nonlocal n\n  n += 1\n return step",
        "+step = make()",
        "+step()",
        "step()",
    ],
    "a cached function": [
        "+import functools",
        "+@functools.lru_cache\ndef f(a): return a * scale",
        "+scale = 2",
        "f(1)",
    ],
    "a module's function leaves it alone": ["+import json", "json.dumps(1)", "json.dumps(2)"],
    "even one with a mutator's name": ["+import os", "open('f', 'w'); os.remove('f')", "os.sep"],
    "a path is a value": ["+from pathlib import Path\np = Path('a')", "str(p.parent)", "p / 'b'"],
    "a seed": ["+import random", "+random.seed(1)", "+random.random()", "x = 1", "random.random()"],
    "a new seed": ["+import random", "random.seed(1)", "+random.seed(2)", "random.random()"],
    "a generator object": ["+import random\nr = random.Random(1)", "+r.random()", "r.random()"],
    "an item that a function picks from a large list": [
        "+rows = [{} for _ in range(2000)]",
        "+def find(i): return rows[i]",
        "+row = find(900)",
        "summary = {'n': len(rows)}",
        "+row['a'] = 1",
        "summary['n'] = 0",
        "print(rows[900])",
    ],
    "or picks and changes in one cell": [
        "+rows = [{} for _ in range(2000)]\ndef find(i): return rows[i]",
        "+for i in (800, 900): row = find(i); row['a'] = 1",
        "print(rows[800])",
    ],
    "but not once that list is gone, whose address may be used again": [
        "+rows = [{} for _ in range(2000)]\nrow = rows[900]\nother = rows[901]",
        "rows = None",
        "other['a'] = 1",
        "print(row)",
    ],
    "a part of a large list of words": [
        "+words = list(map(str, range(2000)))",
        "few = sorted(words)[:5]",
        "few.append('a')",
        "len(words)",
    ],
    "a shallow copy of a large list": [
        "+rows = [{} for _ in range(2000)]",
        "+same = rows.copy()",
        "+same[900]['a'] = 1",
        "print(rows[900])",
    ],
    "a helper's helper changes a large value": [
        "+v = [0] * 9999",
        "+def inner(a): a[5000] = 1\ndef outer(a): inner(a)\ndef safe(a): a = a[:]; inner(a)",
        "+outer(v)",
        "safe(v)",
        "print(sum(v))",
    ],
    "a method in a loop": [
        "+class A:\n def __init__(self): self.v = [0] * 9999\n def step(self): self.v[50] = 1",
        "+a, b = A(), A()",
        "+[each.step() for each in (a, b)]",
        "print(a.v[50])",
    ],
    "a method that changes its object spares its argument": [
        "class A:\n def learn(self, v): self.n = len(v)",
        "+v = [0] * 9999",
        "A().learn(v)",
        "print(sum(v))",
    ],
    "an inherited method of a large object": [
        "+class A:\n" + "".join(f" def m{i}(self): return late{i}\n" for i in range(20)),
        "+class B(A): pass\nb = B()\nb.table = dict.fromkeys(range(195))",
        "+late19 = 1",
        "b.m19()",
    ],
    "a method of an enumeration": [
        "+import enum\nclass E(enum.Enum):\n A = 1\n def f(self): return k",
        "+k = 1",
        "E.A.f()",
    ],
    "a dispatched function": [
        "+import functools\n@functools.singledispatch\ndef f(a): pass",
        "+@f.register(int)\ndef for_int(a): return chosen",
        "+chosen = 1",
        "f(1)",
    ],
    "saving an opaque object leaves it alone": [
        "+import pickle, random",
        "+model = random.Random(1)",
        "saved = pickle.dumps(model)",
        "model.random()",
    ],
    "but not the file": [
        "+import io, pickle",
        "+f = io.BytesIO()",
        "+pickle.dump(1, f)",
        "f.getvalue()",
    ],
    "a pickle names a class": [
        "+import pickle",
        "+class A: pass",
        "a = pickle.loads(b'c__main__\\nA\\n)\\x81.')",
    ],
    "an item that a function hands out": [
        "+rows = [{} for _ in range(2000)]\ndef find(i): return rows[i]",
        "+find(900)['a'] = 1",
        "print(rows[900])",
    ],
    "a cached value is changed in place": [
        "+import functools\n@functools.cache\ndef table(): return []",
        "+held = table()",
        "+held.append(1)",
        "print(table())",
    ],
    "a setter": ["+import calendar", "+calendar.setfirstweekday(2)", "calendar.month(2020, 1)"],
    "deleting needs the name": ["+x = 1", "del x"],
}

MAGICS = {
    "%time": ["+a = 1", "+%time b = a", "print(b)"],
    "%%time": ["+a = 1", "+%%time\nb = a", "print(b)"],
    "%timeit assigns nothing": ["+b = 1", "%timeit -n1 -r1 b = 2", "print(b)"],
    "%%capture": ["+a = 1", "+%%capture out\nprint(a)", "print(out.stdout)"],
    "a shell line": ["+a = 1", "+b = 2", "c = 3", "+lines = !echo $a {b + 1}", "print(lines)"],
    "a harmless magic": ["+a = 1", "%who", "print(a)"],
    "a mistyped magic": ["+a = 1", "%tmie a", "print(a)"],
}

SETUP = "+import numpy as np, pandas as pd, matplotlib.pyplot as plt"
FRAME = "+df = pd.DataFrame({'a': range(SIZE), 'b': 1.0})"
LIBRARIES = {
    "inplace": [FRAME, "+df.rename(columns=str.upper, inplace=True)", "df.head()", "print(df)"],
    "a new column": [FRAME, "df.describe()", "+df['c'] = df.a", "df.add(1)", "print(df)"],
    "loc": [FRAME, "+df.loc[1, 'b'] = 2", "df.groupby('b').a.sum()", "print(df)"],
    "a selection is a copy": [FRAME, "s = df[df.a > 1].copy()", "s['c'] = 1", "print(df)"],
    "a function that copies": [
        FRAME,
        "def f(d):\n d = d.copy()\n d['c'] = 1\n return d",
        "e = f(df)",
        "print(df)",
    ],
    "a loop that copies": [FRAME, "for d in [df]: d = d.copy(); d['c'] = 1", "print(df)"],
    "a function that does not": [FRAME, "+def f(d): d['c'] = 1", "+f(df)", "print(df)"],
    "a query names a variable": [FRAME, "+limit = 1", "df.query('a > @limit')"],
    "a query with gaps": [FRAME, "+limit = 1", "df.query(f'{df.columns[0]} > @limit')"],
    "a query from before": [FRAME, "+q = 'a > @limit'", "+limit = 1", "df.query(q)"],
    "groups": [FRAME, "+g = df.groupby('b')", "+df['a'] = 2", "g.a.sum()"],
    "a function changes a part": [
        "+weights = {'w': np.zeros(SIZE)}",
        "+def step(p):\n w = p['w']\n w[1] -= 1",
        "+step(weights)",
        "print(weights)",
    ],
    "no sign in the text": ["+a = np.ones(SIZE)", "+np.multiply(a, 2, a)", "print(a)"],
    "at": ["+a = np.ones(SIZE)", "+np.add.at(a, [1], 2)", "print(a)"],
    "a view": ["+a = np.zeros(SIZE)", "+v = a[:2]", "+v[0] = 1", "a.mean()", "print(a)"],
    "resize": ["+a = np.zeros(SIZE)", "+a.resize(2, refcheck=False)", "print(a)"],
    "out": ["+a = np.zeros(SIZE)", "+np.add(a, 1, out=a)", "np.sort(a)", "print(a)"],
    "fit": [
        "+class Model:\n def fit(self, a): self.m = a.mean()\n def guess(self): return self.m",
        "+model = Model()",
        "+model.fit(np.ones(SIZE))",
        "model.guess()",
        "model.guess()",
    ],
}
STATE = {
    "an option": ["+pd.set_option('display.width', 70)", "np.ones(2)", "pd.Series([1])"],
    "a seed that pandas draws on": [
        "+np.random.seed(1)",
        "+s = pd.Series(range(9))",
        "+s.sample(2)",
        "np.random.rand()",
    ],
    "axes": ["+fig, ax = plt.subplots()", "+ax.plot([1]);", "plt.plot([2]);", "fig.canvas"],
    "rcParams": ["+plt.rcParams['lines.linewidth'] = 3", "plt.plot([1]);"],
    "inline figures end with their cell": ["plt.plot([1]);", "plt.title('t');"],
    "the implicit figure": [
        "+%matplotlib agg",
        "plt.figure(); plt.plot([0]);",
        "+plt.figure();",
        "+pd.Series([1]).plot();",
        "+plt.title('t');",
        "plt.savefig('implicit.png')",
    ],
    "a named figure is the implicit one": [
        "+%matplotlib agg",
        "+fig = plt.figure()",
        "+plt.plot([1]);",
        "fig.savefig('named.png')",
    ],
}
SWEEPING = {
    "exec": ["+a = 1", "+exec('b = a')", "c = 2", "print(b)"],
    "a star import": ["a = 1", "+from math import *", "print(tau)"],
    "the folder": ["+import os", "+os.chdir('.')", "a = 1", "print(2)"],
    "the environment": ["+import os", "+os.environ['A'] = 'b'", "print(2)"],
    "a context": ["+import decimal", "+c = decimal.getcontext()", "+c.prec = 3", "print(2)"],
    "an earlier result": ["+a = 1", "a + 1", "+a + 2", "print(a)", "_ + 1"],
    "one by its number": ["+1 + 1", "+2 + 2", "3 + 3", "print(Out[1], _2)"],
}
HELPERS = """
import random, settings
seen = []
def remember(x): seen.append(x)
def scale(): return settings.FACTORS['k']
def clean(v): _zero(v)
def _zero(v): v[5000] = 0
def total(v): return sum(v)
def set_seed(n): random.seed(n)
def timed(f): return lambda: f()
"""
LARGE = "+v = [1] * 9999"
MODULES = {
    "its variables": ["helpers.scale()", "+helpers.remember(1)", "print(helpers.seen)"],
    "those of one that it imports": [
        "+from settings import FACTORS\nalias = FACTORS",
        "+alias['k'] = 2",
        "helpers.scale()",
    ],
    "an argument": [LARGE, "helpers.total(v)", "+helpers.clean(v)", "print(sum(v))"],
    "a decorator": ["+@helpers.timed\ndef f(): return k", "+k = 1", "f()"],
    "a seed": ["+import random", "+helpers.set_seed(1)", "random.random()"],
}


def check(workspace, kernel, cells):
    records = [kernel.run(cell.removeprefix("+")).record for cell in cells]
    failed = [cell for cell, record in zip(cells, records) if record["state"] != "completed"]
    assert all(re.search("1 / 0|typo|= =|%tmie", cell) for cell in failed)
    [answer] = workspace.json("why", records[-1]["cell_id"])
    needed = [cell[1:] for cell in cells if cell.startswith("+")]
    assert [cell["code"] for cell in answer["cells"]] == [*needed, cells[-1]]
    return answer


@pytest.fixture(scope="module")
def plain_kernel(shared_workspace, python39):
    return shared_workspace.start(python=python39)


@pytest.mark.parametrize("case", [*PLAIN, *MAGICS])
def test_a_cell_needs(shared_workspace, shared_kernel, case):
    answer = check(shared_workspace, shared_kernel, {**PLAIN, **MAGICS}[case])
    assert not any("variable" in doubt for cell in answer["cells"] for doubt in cell["doubts"])


@pytest.mark.current
def test_the_oldest_python_without_ipython_agrees(shared_workspace, plain_kernel):
    for cells in PLAIN.values():
        check(shared_workspace, plain_kernel, cells)


@pytest.mark.parametrize("size", ["4", "100_000"])
@pytest.mark.parametrize("case", LIBRARIES)
def test_tables_and_arrays_small_and_large(shared_workspace, shared_kernel, case, size):
    cells = [cell.replace("SIZE", size) for cell in LIBRARIES[case]]
    check(shared_workspace, shared_kernel, [SETUP, *cells])


def check_in_turn(workspace, kernel, setup, cases):
    """In one kernel, so a case is compared from its own first cell on."""
    for case, cells in cases.items():
        records = [kernel.run(cell.removeprefix("+")).ok().record for cell in [setup, *cells]]
        [answer] = workspace.json("why", records[-1]["cell_id"])
        found = [cell["code"] for cell in answer["cells"] if cell["index"] > records[0]["index"]]
        assert found == [cell[1:] for cell in cells if cell[0] == "+"] + cells[-1:], case


def test_state_that_libraries_hold(workspace, kernel):
    check_in_turn(workspace, kernel, SETUP, STATE)


def test_what_the_users_modules_hold_and_change(workspace, kernel):
    workspace.write("settings.py", "FACTORS = {'k': 1}")
    workspace.write("helpers.py", HELPERS)
    check_in_turn(workspace, kernel, "import helpers", MODULES)


@pytest.mark.current
def test_sql_and_methods_that_one_library_gives_another(workspace, kernel):
    cases = {
        "tables": [
            "+one = pd.DataFrame({'a': [1]})",
            "+two = pd.DataFrame({'b': [1]})",
            "text = 'select * from one as t, two'\nduckdb.sql(text).df()",
        ],
        "the default connection": [
            "+duckdb.sql('create table kept as select 1')",
            "duckdb.sql('from kept').df()",
            "duckdb.sql('from kept').df()",
        ],
        "tqdm": ["+from tqdm import tqdm\ntqdm.pandas()", "pd.Series([1]).progress_apply(str)"],
    }
    check_in_turn(workspace, kernel, "import duckdb, pandas as pd", cases)


@pytest.mark.parametrize("case", SWEEPING)
def test_what_reaches_every_later_cell(workspace, kernel, case):
    answer = check(workspace, kernel, SWEEPING[case])
    assert answer["uncertain"] == (case not in ("the folder", "the environment", "a context"))


def test_no_code_of_the_user_runs_and_no_value_is_kept_alive(kernel):
    kernel.run(
        """
calls = []
def spy(name):
    return lambda *arguments: calls.append(name)
hooks = "getattr len iter eq hash repr bool dir sizeof".split()
Meta = type("Meta", (type,), {f"__{h}__": spy(h) for h in ["getattr", "eq", "hash"]})
members = {f"__{h}__": spy(h) for h in [*hooks, "getattribute", "del"]}
members |= {"__class__": property(spy("class")), "__dict__": property(spy("dict"))}
things = [Meta("Spy", (base,), members)() for base in (object, list, dict, set, tuple, int)]
first = things[0]
"""
    ).ok()
    kernel.run("alias = things; first; things.append(1); print(calls)").ok()
    assert kernel.run("calls").value == "[]"
    assert kernel.run("del things, alias, first; calls").value == str(["del"] * 6)


def test_reading_a_function_repeats_no_warning(kernel):
    kernel.run("import warnings; warnings.simplefilter('always')").ok()
    kernel.run("def f(): return '\\d'").ok()
    assert kernel.run("f()").ok().stderr == ""


def test_a_frontends_own_cells_do_not_come_between(workspace, kernel):
    kernel.run("import json\na = 1")
    kernel.run("import json\nfound = list(globals())", silent=True)
    last = kernel.run("json.dumps(a)").record
    [answer] = workspace.json("why", last["cell_id"])
    assert [cell["index"] for cell in answer["cells"]] == [1, 3]


def test_variables_do_not_outlive_their_runner(workspace, kernel):
    kernel.run("a = 1")
    kernel.run("import os; os._exit(1)")
    last = kernel.run("print(globals().get('a'))").record
    [answer] = workspace.json("why", last["cell_id"])
    assert [cell["index"] for cell in answer["cells"]] == [3]
