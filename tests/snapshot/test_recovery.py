"""%cellgate recover, from snapshots."""

import contextlib
import os
import random
import re
import shlex
import signal
import sqlite3
import sys
from pathlib import Path

import psutil
import pytest
from saving import SEGFAULT, command, crash, holds, missing, recover, run_all, variables


def test_values_come_back_and_no_side_effect_is_repeated(workspace, kernel):
    run_all(
        kernel,
        "import random, subprocess",
        "feat = [random.random() for _ in range(3)]; open('log', 'a').write(repr(feat))",
        "model = sum(feat)",
        "pid = subprocess.run('echo $$ | tee -a pids', shell=True, capture_output=True).stdout",
    )
    assert "%cellgate recover" in crash(kernel).error["evalue"]
    report = recover(kernel)
    assert (missing(report), report["cells"]) == ({}, [])
    holds(
        kernel,
        "open('log').read() == repr(feat) and model == sum(feat)",
        "open('pids', 'rb').read() == pid",
    )
    assert recover(kernel)["names"] == {}
    assert workspace.cli("check").returncode == 0


def test_a_value_is_the_old_one_though_its_inputs_have_changed(workspace, kernel):
    workspace.write("in/a.csv", "1")
    run_all(kernel, "from glob import glob", "t = sum(int(open(f).read()) for f in glob('in/*'))")
    workspace.write("in/b.csv", "2")
    kernel.restart()
    recover(kernel)
    holds(kernel, "t == 1")


def test_a_chain_of_cells_with_side_effects_comes_back_in_one_go(workspace, kernel):
    save = "open('out', 'a').write"
    run_all(kernel, f"a = 1; {save}('a')", "x, y = a, 2", f"m = x; {save}('m')", "p = m * y")
    kernel.restart()
    assert missing(recover(kernel)) == {}
    holds(kernel, "(a, x, y, m, p) == (1, 1, 2, 1, 2)", "open('out').read() == 'am'")


def test_trivial_cells_are_replayed_on_top_of_the_snapshot(kernel):
    run_all(
        kernel, "import os\nrows = [os.urandom(4)]; twin = rows; open('first', 'wb').write(rows[0])"
    )
    variables(kernel)
    queued = [kernel.submit(code) for code in ("rows.append(2)", "n = len(rows)", SEGFAULT)]
    cells = [kernel.finish(each).record["cell_id"] for each in queued]
    assert recover(kernel)["cells"] == cells[:2]
    holds(kernel, "rows == [open('first', 'rb').read(), 2] and twin is rows and n == 2")


def test_an_earlier_value_of_a_name_that_is_defined_or_deleted(workspace, kernel):
    cells = run_all(
        kernel,
        "import random\ndf = random.sample(range(99), 9); k = str(df)",
        "df = df[:3]; other = 1",
    )
    assert "undo" in kernel.run("%cellgate recover df").ok().stdout
    recover(kernel, f"df --before {cells[1]}")
    holds(kernel, "str(df) == k and other == 1")
    [deletion] = run_all(kernel, "del df")
    assert f"--before {deletion}" in missing(recover(kernel, "df", "error"))["df"]
    recover(kernel, f"df --before {deletion}")
    holds(kernel, "str(df) == k")


def test_a_database_is_connected_again_with_no_second_insert(workspace, kernel):
    run_all(
        kernel,
        "import sqlite3\ncon = sqlite3.connect('d.db'); con.execute('create table t (n)');",
        "con.execute('insert into t values (1)'); con.commit()",
    )
    crash(kernel)
    assert recover(kernel)["names"]["con"]["remark"] == "connected anew"
    holds(kernel, "con.execute('select count(*) from t').fetchone() == (1,)")


@pytest.mark.current
def test_a_connection_that_cannot_be_saved_is_made_anew(workspace, kernel):
    run_all(
        kernel,
        "import duckdb\nduckdb.connect('d.db').execute('create table t (n int)').close()",
        "con = duckdb.connect('d.db')",
        "con.execute('insert into t values (1)');",
    )
    crash(kernel)
    assert "made anew" in recover(kernel)["names"]["con"]["remark"]
    holds(kernel, "con.execute('select count(*) from t').fetchone() == (1,)")


@pytest.mark.current
def test_a_widget_is_not_called_recovered(kernel):
    [cell] = run_all(kernel, "import ipywidgets\nslider = ipywidgets.IntSlider(); n = 1; slider")
    crash(kernel)
    report = recover(kernel)
    assert re.search(rf"run cell \[1\] .*{cell}\) again", missing(report)["slider"])
    assert report["cells"] == []
    holds(kernel, "n == 1 and 'slider' not in globals()")


def test_what_cannot_be_saved_is_replayed_or_named_and_holds_up_nothing(workspace, kernel):
    cells = run_all(
        kernel,
        "import random\nfrom concurrent.futures import ThreadPoolExecutor\nn = random.random()",
        "halves = (x / 2 for x in [n, n]); pool = ThreadPoolExecutor(1)",
        "first = next(halves); n = -n",
        "log = open('log', 'a'); lines = (x for x in 'ab'); log.write('once'); kept = 3\n"
        "log.flush()",
    )
    assert variables(kernel)["halves"]["reason"] == "it holds a generator"
    assert "safe, but for halves, " in crash(kernel).error["evalue"]
    gone = missing(recover(kernel))
    assert set(gone) == {"log", "lines"}
    assert "generator" in gone["lines"] and f"({cells[3]}) wrote log" in gone["lines"]
    holds(kernel, "list(halves) == [first] == [-n / 2]", "pool.submit(int).result() + kept == 3")
    assert (workspace / "log").read_text() == "once"


def test_a_reduce_that_misbehaves_harms_nothing(workspace, kernel):
    workspace.write("precious", "kept")
    run_all(
        kernel,
        """import ctypes, os, subprocess, time
class Bad:
    def __init__(self, deed): self.deed = deed
    def __reduce__(self):
        exec(self.deed)
        return int, ()
log = open('log', 'w')
hangs, crashes, exits = Bad('time.sleep(999)'), Bad('ctypes.string_at(0)'), Bad('os._exit(3)')
prints = Bad('print("NOISE".lower(), flush=True); os.write(2, b"NOISE".lower())')
writes, removes = Bad('open("precious", "w")'), Bad('os.remove("precious")')
leaks = Bad('os.write(log.fileno(), b"leak")')
starts, kills = Bad('subprocess.run("rm precious", shell=True)'), Bad(f'os.kill({os.getpid()}, 9)')
good = os.urandom(8)""",
    )
    listed = variables(kernel)
    unsaved = {name for name, entry in listed.items() if not entry["saved"]}
    assert unsaved == {
        "log",
        "hangs",
        "crashes",
        "exits",
        "writes",
        "removes",
        "leaks",
        "starts",
        "kills",
    }
    assert [listed[n]["reason"] for n in ("hangs", "crashes")] == [
        "saving it hangs",
        "saving it crashes",
    ]
    after = kernel.run("1").ok()
    assert "noise" not in after.stdout + after.stderr + workspace.cli("show", "1").stdout
    assert [(workspace / name).read_text() for name in ("precious", "log")] == ["kept", ""]


def test_saving_is_not_seen_by_the_cells(kernel):
    run_all(
        kernel,
        "import os, random, signal\nseen = []\n"
        "os.register_at_fork(before=lambda: seen.append('fork'))\n"
        "signal.signal(signal.SIGCHLD, lambda *_: seen.append('child'));",
        "x = random.random()",
    )
    assert variables(kernel)["x"]["saved"]
    result = kernel.run("os.wait()")
    assert result.error["ename"] == "ChildProcessError" and not result.record["started_process"]
    holds(kernel, "seen == []")


def test_trivial_cells_start_no_saver(kernel):
    queued = [kernel.submit(f"x = {n}") for n in range(50)]
    queued.append(
        kernel.submit("import os; os.system(f'cat /proc/{os.getppid()}/task/*/children')")
    )
    assert len([kernel.finish(each) for each in queued][-1].stdout.split()) == 1


def test_what_shares_objects_comes_back_shared(kernel):
    run_all(
        kernel,
        """import dataclasses, enum, functools, os
a = [os.urandom(2)]; b = a; holder = {'list': a}
scale = 2
def scaled(x): return x * scale
@functools.lru_cache(4)
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def counter():
    n = 0
    def up():
        nonlocal n; n += 1
    return up, lambda: n
up, read = counter(); up()
class Colour(enum.Enum): RED = 1
@dataclasses.dataclass
class Point:
    x: int
    made = []
class Sub(Point):
    def twice(self): return super().__repr__() * scale
p, q, red = Point(1), Sub(2), Colour.RED
with open('closed', 'w') as file: pass""",
    )
    crash(kernel)
    assert missing(recover(kernel)) == {}
    run_all(kernel, "scale = 3; up()")
    holds(
        kernel,
        "a is b is holder['list'] and scaled(1) == 3 and fib(9) == 34 and read() == 2",
        "type(p) is Point and type(q) is Sub and isinstance(q, Point) and red is Colour.RED",
        "p == Point(1) and q.twice().count('x=2') == 3 and q.made is Point.made",
        "file.closed and file.name == 'closed'",
        "'return x * scale' in __import__('inspect').getsource(scaled)",
    )


def test_without_cloudpickle_classes_are_replayed(workspace, bare_python):
    kernel = workspace.start(python=bare_python)
    cells = run_all(
        kernel, "class P:\n    pass", "import os\np = P(); p.x = os.urandom(4); f = lambda: p.x"
    )
    before = kernel.run("p.x").value
    crash(kernel, "os._exit(1)")
    assert recover(kernel, "p f")["cells"] == cells[:1]
    assert kernel.run("type(p) is P and f()").value == before


def test_the_folder_imports_options_and_random_states_come_back(workspace, kernel):
    workspace.write(
        "sub/lib/helpers.py", "LIMIT = 1\nNONE = object()\ndef f(x=NONE): return x is NONE"
    )
    run_all(
        kernel,
        "import os, sys, random, decimal, xml.dom.minidom, numpy as np, pandas as pd",
        "os.chdir('sub'); sys.path.append(os.path.abspath('lib')); os.environ['MODE'] = 'fast'",
        "import helpers\nhelpers.LIMIT = 5; decimal.getcontext().prec = 3",
        "pd.set_option('display.max_rows', 7); np.set_printoptions(precision=2); np.random.rand()",
        "states = random.getstate(), np.random.get_state()[1].tolist(); open('mark', 'w').close()",
    )
    kernel.restart()
    report = recover(kernel)
    assert (report["cells"], report["notices"]) == ([], [])
    holds(
        kernel,
        "os.path.exists('mark') and os.environ['MODE'] == 'fast' and xml.dom.minidom",
        "helpers.LIMIT == 5 and helpers.f() and str(decimal.Decimal(1) / 7) == '0.143'",
        "pd.get_option('display.max_rows') == 7 and np.get_printoptions()['precision'] == 2",
        "states == (random.getstate(), np.random.get_state()[1].tolist())",
    )


def test_what_has_been_set_since_stays_and_a_part_hides_no_rest(kernel):
    run_all(kernel, "import os\na, b, c = os.urandom(2), [1], 3; open('a', 'wb').write(a)")
    crash(kernel)
    run_all(kernel, "b = 'new'")
    assert set(recover(kernel, "a")["names"]) == {"a"}
    kernel.restart()
    recover(kernel)
    holds(kernel, "(a, b, c) == (open('a', 'rb').read(), 'new', 3)")


def test_a_save_that_is_under_way_survives_a_kill_of_the_kernel(workspace):
    kernel = workspace.start(env={"JPY_SESSION_NAME": "a.ipynb"})
    run_all(
        kernel,
        f"""import os
class Slow:
    def __reduce__(self):
        while not os.path.exists('{workspace.outside}/go'): pass
        return int, (7,)
slow = Slow(); drawn = os.urandom(4); open('drawn', 'wb').write(drawn)""",
        "0",
    )
    runner = int(kernel.run("os.getpid()").value)
    os.killpg(kernel.process.pid, signal.SIGKILL)
    with contextlib.suppress(psutil.NoSuchProcess):
        psutil.Process(runner).kill()
    kernel.process.wait()
    again = workspace.start(env={"JPY_SESSION_NAME": "a.ipynb"})
    asked = again.submit("%cellgate recover")
    (workspace.outside / "go").touch()
    again.finish(asked).ok()
    holds(again, "slow == 7 and drawn == open('drawn', 'rb').read()")


def test_the_first_cell_after_a_restart_tells_a_person_and_no_program(workspace, kernel):
    run_all(kernel, "a = b = 1")
    kernel.restart()
    first = kernel.run("c = 1", allow_stdin=True)
    assert first.stderr.count("\n") == 1 and "2 variables" in first.stderr
    assert "%cellgate recover" in first.stderr
    assert kernel.run("c = 2", allow_stdin=True).stderr == ""
    kernel.restart()
    assert kernel.run("c = 1", allow_stdin=False).stderr == ""


def test_two_kernels_never_take_each_others_variables(workspace):
    one, other = (workspace.start(env={"JPY_SESSION_NAME": "same.ipynb"}) for _ in range(2))
    run_all(one, "import os\nwhose = 'one', os.urandom(1)")
    run_all(other, "import os\nwhose = 'other', os.urandom(1); more = 1")
    crash(one)
    recover(one)
    holds(one, "whose[0] == 'one' and 'more' not in globals()")


@pytest.mark.parametrize("harm", ["bytes", "manifest", "format"])
def test_a_snapshot_that_cannot_be_loaded_falls_back_to_replay(workspace, kernel, harm):
    run_all(kernel, "import random\ntable = random.Random(1).randbytes(200_000)")
    variables(kernel)
    crash(kernel)
    change = {"manifest": "'{}'", "format": "json_set(manifest, '$.format', 'cpython 2.7')"}
    if harm == "bytes":
        mark = random.Random(1).randbytes(200_000)[1000:1032]
        [pack] = [
            p
            for p in workspace.path.glob(".cellgate/**/*")
            if p.is_file()
            and p.suffix != ".db"
            and "ledger.db" not in p.name
            and mark in p.read_bytes()
        ]
        pack.chmod(0o600)
        pack.write_bytes(pack.read_bytes().replace(mark, bytes(32)))
    else:
        with contextlib.closing(sqlite3.connect(workspace / ".cellgate/ledger.db")) as db, db:
            db.execute(
                f"UPDATE saved_groups SET manifest = {change[harm]}"
                " WHERE id IN (SELECT saved_group FROM saved_names WHERE name = 'table')"
            )
    remark = recover(kernel)["names"]["table"]["remark"]
    assert remark.startswith("replayed, since")
    assert ("cpython 2.7" if harm == "format" else "damaged") in remark
    holds(kernel, "table == random.Random(1).randbytes(200_000)")


def test_a_value_that_crashes_as_it_loads_costs_only_itself(kernel):
    run_all(
        kernel,
        "import os\nclass Bomb:\n    def __reduce__(self): return os.abort, ()\n"
        "bomb, kept = Bomb(), 1; open('w', 'w').close()",
    )
    crash(kernel)
    assert set(missing(recover(kernel))) == {"bomb"}
    holds(kernel, "kept == 1")


def test_a_value_past_the_limit_is_replayed(workspace):
    kernel = workspace.start(snapshot_limit="100K")
    run_all(kernel, "big = bytes(200_000)", "import os\nsmall = os.urandom(1)")
    assert "snapshot_limit" in variables(kernel)["big"]["reason"]
    crash(kernel)
    names = recover(kernel)["names"]
    assert [(names[n]["state"], names[n]["loaded"]) for n in ("big", "small")] == [
        ("recovered", False),
        ("recovered", True),
    ]


def stored_bytes(workspace):
    """Random bytes do not compress, so what lies among them is kept as it is."""
    return b"".join(p.read_bytes() for p in workspace.path.glob(".cellgate/**/*") if p.is_file())


def test_no_password_or_credential_is_saved(workspace, kernel):
    workspace.write(".env", "HOST=localhost\nAPI_KEY=zq81-kept-out-7\n")
    kernel.run("import getpass, os\npin = getpass.getpass()", inputs=["12"]).ok()
    kernel.run("word = getpass.getpass()", inputs=["hunter2-open-sesame"]).ok()
    run_all(
        kernel,
        "os.environ.update(line.split('=') for line in open('.env').read().split())",
        "url = f'db://me:{word}@x'; headers = [{'key': os.environ['API_KEY']}]",
        "where = 'localhost'",
    )
    listed = variables(kernel)
    assert {n for n, entry in listed.items() if not entry["saved"]} == {
        "pin",
        "word",
        "url",
        "headers",
    }
    assert b"open-sesame" not in stored_bytes(workspace) and b"kept-out" not in stored_bytes(
        workspace
    )


def test_nor_is_a_key_from_the_home_folder(workspace, kernel):
    (workspace.home / ".aws").mkdir()
    (workspace.home / ".aws/credentials").write_text("[default]\nsecret_key = zq81-kept-out-7\n")
    run_all(
        kernel,
        "import configparser, os\nkeys = configparser.ConfigParser()",
        "keys.read(os.path.expanduser('~/.aws/credentials')); n = 1",
        "key = keys['default']['secret_key']",
    )
    assert {n for n, entry in variables(kernel).items() if not entry["saved"]} == {"keys", "key"}
    assert b"kept-out" not in stored_bytes(workspace)


def test_forget_erases_what_a_cell_made_from_the_snapshots(workspace, kernel):
    run_all(kernel, "import os, random\nolder = os.urandom(9)")
    [cell] = run_all(kernel, "private = random.Random(5).randbytes(9000); os.urandom(1);")
    mark = random.Random(5).randbytes(9000)[:32]
    variables(kernel)
    assert mark in stored_bytes(workspace)
    workspace.cli("forget", cell)
    run_all(kernel, "later = os.urandom(1)")
    assert variables(kernel)["later"]["saved"]
    assert mark not in stored_bytes(workspace)
    crash(kernel)
    assert {"older", "later"} <= recover(kernel)["names"].keys() - missing(recover(kernel)).keys()


@pytest.mark.parametrize("setting", [{"snapshots": False}, {"record_outputs": False}])
def test_snapshots_can_be_turned_off(workspace, setting):
    kernel = workspace.start(**setting)
    run_all(kernel, "import os\nx = os.urandom(1)")
    assert not variables(kernel)["x"]["saved"]


def test_loading_needs_a_trusted_ledger(workspace, kernel):
    run_all(kernel, "import os\nx = os.urandom(1)")
    variables(kernel)
    kernel.shutdown()
    workspace.execute("sh", "-c", "cp -a .cellgate copy && rm -r .cellgate && mv copy .cellgate")
    kernel = workspace.start()
    assert "--trust" in kernel.run("%cellgate recover").stderr
    assert missing(recover(kernel, "--trust")) == {}


@pytest.mark.needs("bwrap")
def test_an_agent_recovers_in_the_sandbox_and_nowhere_else(workspace):
    agent = workspace.start(agent=True)
    run_all(agent, "import os\nx = os.urandom(4); open('x', 'wb').write(x)")
    crash(agent, "os.abort()")
    recover(agent)
    holds(agent, "x == open('x', 'rb').read()")
    command(agent, "variables")
    agent.shutdown()
    person = workspace.start()
    assert "only in the sandbox" in missing(recover(person))["x"]


def test_an_outside_runner_can_offer_snapshots(workspace):
    script = Path(__file__).with_name("saving_runner.py")
    kernel = workspace.start(runner=shlex.join([sys.executable, str(script)]))
    shown = kernel.run("pid = __import__('os').getpid(); open('once', 'x').close()").ok()
    crash(kernel, "__import__('os').abort()")
    assert missing(recover(kernel)) == {}
    assert kernel.run("pass").contents("display_data") == shown.contents("display_data")


@pytest.mark.debian
def test_a_plot_with_older_libraries_does_not_end_saving(kernel):
    """Matplotlib 3.6 closes its fonts in a copy of the process, and crashes if that fails."""
    run_all(
        kernel,
        "import pandas as pd, matplotlib.pyplot as plt",
        "df = pd.DataFrame({'x': [1.0, 2.0]}); axes = df.plot(); plt.savefig('x.png')",
    )
    crash(kernel)
    names = recover(kernel)["names"]
    assert names["df"]["loaded"] and names["axes"]["loaded"]
    holds(kernel, "df.x.sum() == 3", "len(axes.lines) == 1")


def test_a_module_that_was_edited_before_the_save_is_not_given_its_old_values(workspace):
    workspace.write("helpers.py", "k = 2")
    kernel = workspace.start()
    kernel.run("import helpers").ok()
    workspace.write("helpers.py", "k = 30")
    kernel.run("old = helpers.k").ok()
    kernel.run("%cellgate recover --dry-run").ok()  # which waits for a save
    kernel.restart()
    assert "helpers has been edited" in kernel.run("%cellgate recover").ok().stdout
    assert kernel.run("old, helpers.k").value == "(2, 30)"


def test_a_quick_cell_on_a_module_that_has_been_edited(workspace, kernel):
    workspace.write("helpers.py", "k = 1")
    run_all(kernel, "import helpers")
    workspace.write("helpers.py", "k = 22")
    run_all(kernel, "old = helpers.k")
    crash(kernel)
    assert missing(recover(kernel)) == {}
    holds(kernel, "old == 1", "helpers.k == 22")
