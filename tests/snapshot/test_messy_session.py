"""A day's work, with its re-runs and dead ends, comes back whole after each kind of death."""

import ast
import contextlib
import os
import re
import signal
import time
from pathlib import Path

import psutil
import pytest
from saving import SEGFAULT, holds, missing, recover, run_all

from support import Workspace, needs

HELPERS = """
import numpy as np
THRESHOLD = 0.5
class Scaler:
    def fit(self, values):
        self.mean = float(np.mean(values))
        return self
def tidy(frame):
    return frame.dropna().reset_index(drop=True)
"""
EDIT = "edit the helper module"
SESSION = f"""
import os, json, random, sqlite3, subprocess, time, collections, re
¶ import numpy as np, pandas as pd, matplotlib.pyplot as plt
¶ %load_ext autoreload
%autoreload 2
¶ import helpers
from helpers import tidy, Scaler
¶ pd.set_option('display.max_columns', 5); os.makedirs('out', exist_ok=True); began = time.time()
¶ for day in range(3):
    made = pd.DataFrame(np.random.rand(4000, 3), columns=['a', 'b', 'c']).mask(lambda d: d > 0.99)
    made.to_csv(f'day{{day}}.csv', index=False)
¶ from glob import glob
paths = sorted(glob('day*.csv'))
¶ df = pd.concat(map(pd.read_csv, paths))
¶ df.head()
¶ df = tidy(df)
¶ df['d'] = df.a * df.b
¶ df['e'] = df.d / df.missing
¶ df['e'] = df.d / df.c; df.drop(columns='c', inplace=True)
¶ df.describe()
¶ sample = df.sample(500)
¶ sample = df.sample(300)
¶ raw = df
¶ df = df[df.e < 50].copy()
¶ df.to_parquet('out/features.pq'); feat = pd.read_parquet('out/features.pq')
¶ from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import cross_val_score, train_test_split
¶ X, y = feat[['a', 'b']].to_numpy(), feat.d.to_numpy()
¶ X_train, X_test, y_train, y_test = train_test_split(X, y)
¶ model = RandomForestRegressor(3, max_depth=4).fit(X_train, y_train)
¶ scores = cross_val_score(model, X, y, cv=2, n_jobs=2)
¶ model.set_params(n_estimators=5).fit(X_train, y_train);
¶ scaler = Scaler().fit(y); helpers.THRESHOLD = 0.7
¶ {EDIT}
¶ spread = helpers.spread(y)
¶ def error(m, k=1):
    return float(np.abs(m.predict(X_test) - y_test).mean()) * k * penalty
penalty = 2
¶ results = collections.defaultdict(list); results['forest'].append(error(model))
¶ penalty = 3; results['forest'].append(error(model))
¶ class Run:
    count = 0
    def __init__(self, model):
        Run.count += 1; self.model, self.tag = model, random.random()
¶ runs = [Run(model), Run(None)]; best = runs[0]
¶ fig, (left, right) = plt.subplots(1, 2); left.hist(y); fig.savefig('out/hist.png')
¶ right.plot(X[:9, 0]); fig.savefig('out/hist.png')
¶ con = sqlite3.connect('runs.db'); con.execute('create table runs (score)');
¶ con.executemany('insert into runs values (?)', [(s,) for s in scores]); con.commit()
¶ with open('out/log.txt', 'a') as log:
    log.write('trained\\n')
¶ listing = !ls out
¶ revision = subprocess.run('echo $$', shell=True, capture_output=True, text=True).stdout
¶ top = X[:5]; order = np.argsort(y); pattern = re.compile('a+')
¶ from concurrent.futures import ThreadPoolExecutor
pool = ThreadPoolExecutor(2)
¶ squares = list(pool.map(lambda v: v * v, range(5)))
¶ batches = (X[at : at + 2] for at in range(0, 8, 2))
¶ junk = np.zeros(10**6)
¶ del junk
¶ %%time
config = json.loads('{{"depth": 4}}'); config['runs'] = runs
¶ df['d'] = df.a * df.b
¶ picked = random.sample(range(99), 5); 1 / 0
¶ groups = df.groupby(df.a > helpers.THRESHOLD).e.mean()
¶ drawn = []
"""
CELLS = [cell.strip() for cell in SESSION.split("¶")]
FAILING = ("df.missing", "1 / 0")
LOOK = """print(
    pd.get_option('display.max_columns'), began, paths, made.sum().tolist(),
    [pd.util.hash_pandas_object(each).sum() for each in (df, raw, sample, feat, groups)],
    X_train.sum(), y_test.sum(), model.predict(top).tolist(), scores.tolist(), scaler.mean, spread,
    isinstance(scaler, helpers.Scaler), dict(results), error(model), Run.count, best.tag,
    best is runs[0] and best.model is model and config['runs'] is runs and type(best) is Run,
    left.figure is fig, len(left.patches), right.lines[0].get_ydata().tolist(), log.closed, listing,
    con.execute('select * from runs').fetchall(), revision, np.shares_memory(top, X), order[:9],
    pattern, squares, pool.submit(int).result(), picked,
    helpers.THRESHOLD, hash(random.getstate()[1]), np.random.get_state()[1].sum(),
)"""


@contextlib.contextmanager
def memory_group():
    """A control group inside our own, and the name of the file that limits it."""
    own = Path("/proc/self/cgroup").read_text()
    old = re.search(r":memory:(.*)", own)
    parent = f"memory{old[1]}" if old else re.search(r"(?m)^0::(.*)", own)[1]
    group = Path(f"/sys/fs/cgroup/{parent}/cellgate-{os.getpid()}")
    limit = group / ("memory.limit_in_bytes" if old else "memory.max")
    with contextlib.suppress(OSError):
        group.mkdir()
    needs.require(limit.exists(), "a control group with a memory limit")
    try:
        yield group, limit
    finally:
        while left := (group / "cgroup.procs").read_text().split():
            for pid in left:
                with contextlib.suppress(ProcessLookupError):
                    (group.parent / "cgroup.procs").write_text(pid)
        group.rmdir()


class Day:
    def __init__(self, workspace):
        self.workspace = workspace
        workspace.write("helpers.py", HELPERS)
        self.start()
        for cell in CELLS:
            if cell == EDIT:
                workspace.write(
                    "helpers.py", HELPERS + "def spread(v):\n    return float(v.std())\n"
                )
                os.utime(workspace / "helpers.py", (time.time() + 2,) * 2)
            else:
                result = self.kernel.run(cell)
                assert (result.status == "error") == any(f in cell for f in FAILING), result
        self.names = set(ast.literal_eval(self.kernel.run("%who_ls").ok().value))

    def start(self):
        self.kernel = self.workspace.start(
            env={"JPY_SESSION_NAME": "day.ipynb"}, interrupt_grace=0.2
        )

    def files(self):
        paths = [*self.workspace.path.glob("out/*"), *self.workspace.path.glob("*.csv")]
        return {path: path.stat().st_mtime_ns for path in [*paths, self.workspace / "runs.db"]}

    def survives(self, die):
        """The last cell before the death makes a value that no replay would give."""
        seen = self.kernel.run(f"drawn.append(os.urandom(4)); print(drawn)\n{LOOK}").ok().stdout
        files = self.files()
        die(self.kernel)
        report = recover(self.kernel)
        assert (missing(report), set(report["names"])) == ({}, self.names)
        assert self.kernel.run(f"print(drawn)\n{LOOK}").ok().stdout == seen
        assert self.files() == files


@pytest.fixture(scope="module")
def day():
    assert len(CELLS) >= 50
    with Workspace(python=needs.conda_python("science")) as workspace:
        yield Day(workspace)


def test_a_segfault(day):
    def die(kernel):
        assert "SIGSEGV" in kernel.run(SEGFAULT).error["evalue"]

    day.survives(die)


def test_a_hard_stop(day):
    def die(kernel):
        result = kernel.run("sum(range(10**13))", cellgate={"timeout": 0.2})
        assert result.record["reset"] is not None

    day.survives(die)


def test_a_restart(day):
    day.survives(lambda kernel: kernel.restart())


def test_a_kill_of_the_whole_kernel(day):
    def die(kernel):
        os.killpg(kernel.process.pid, signal.SIGKILL)
        kernel.process.wait()
        day.start()

    day.survives(die)


def test_a_real_out_of_memory_kill(day):
    def die(kernel):
        with memory_group() as (group, limit):
            limit.write_text(str(1 << 30))
            for process in [
                psutil.Process(kernel.process.pid),
                *psutil.Process(kernel.process.pid).children(),
            ]:
                with contextlib.suppress(ProcessLookupError):
                    (group / "cgroup.procs").write_text(str(process.pid))
            run_all(kernel, "%cellgate variables")
            result = kernel.run("hog = []\nwhile True: hog.append(b'x' * 10**8)")
        assert "out-of-memory killer" in result.error["evalue"]

    day.survives(die)


def test_the_generator_was_replayed_on_the_values_of_its_time(day):
    holds(day.kernel, "np.array_equal(np.concatenate(list(batches)), X[:8])")
