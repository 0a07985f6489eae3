"""%cellgate recover, by replay alone."""

import json
import socket

import pytest

CRASH = "import os; os._exit(1)"


@pytest.fixture(autouse=True)
def without_snapshots(workspace):
    workspace.env["CELLGATE_SNAPSHOTS"] = "false"


def recover(kernel, arguments="", status="ok"):
    result = kernel.run(f"%cellgate recover --json {arguments}")
    assert result.status == status, result
    report = json.loads(result.stdout)
    return report | {"names": {name["name"]: name for name in report["names"]}}


def states(report):
    return {name: entry["state"] for name, entry in report["names"].items()}


def run_all(kernel, *cells):
    return [kernel.run(code).ok().record["cell_id"] for code in cells]


def defined(kernel, name):
    return kernel.run(name).status == "ok"


def test_variables_come_back_after_a_crash(workspace, kernel):
    workspace.write("raw.txt", "1 2")
    cells = run_all(
        kernel,
        "v = 'replaced'",
        "v = open('raw.txt').read().split()",
        "print('only a look', v)",
        "v.append('3')\nprint('noise')",
        "scratch = 1\nn = len(v) + scratch",
        "del scratch",
    )
    assert "%cellgate recover" in str(kernel.run(CRASH).error)
    assert not defined(kernel, "v"), "nothing replays by itself"

    plan = recover(kernel, "--dry-run")
    assert plan["cells"] == [cells[1], *cells[3:]] and not defined(kernel, "v")

    result = kernel.run("%cellgate recover").ok()
    assert result.stdout == "Replayed 4 cells.\n"
    assert "recovered" in result.contents("display_data")[0]["data"]["text/html"]
    assert kernel.run("v, n").value == "(['1', '2', '3'], 4)"
    assert not defined(kernel, "scratch")
    replays = [cell for cell in workspace.json("log", "--all") if cell["origin"] == "recovery"]
    assert [cell["replay_of"] for cell in replays] == plan["cells"]
    assert recover(kernel)["cells"] == []

    kernel.run(CRASH)
    assert recover(kernel)["cells"] == plan["cells"]
    kernel.run("open('out.txt', 'w').write(str(v))").ok()
    assert [i["path"] for i in workspace.json("why", "out.txt")[0]["inputs"]] == ["raw.txt"]


def test_nothing_to_recover_speaks_only_for_the_record(kernel):
    kernel.run("v = 1").ok()
    assert kernel.run("%cellgate recover").ok().stdout.startswith("The record shows no lost")


def test_what_may_not_replay_and_why(workspace, kernel):
    workspace.write("changes.txt", "1")
    workspace.write("touched.txt", "1")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        run_all(
            kernel,
            "import socket, subprocess, random, time, uuid, ctypes.util",
            "wrote = open('log.txt', 'a').write('once')",
            f"elsewhere = open('{workspace.outside}/log.txt', 'a').write('once')",
            f"unlisted = open('{workspace.home}/.myrc', 'a').write('once')",
            "child = subprocess.run(['true']).returncode",
            f"sent = socket.create_connection({listener.getsockname()}).send(b'x')",
            "changed = open('changes.txt').read()",
            "touched = open('touched.txt').read()",
            "dependent = wrote + 1",
            "drawn = random.random()",
            "later = drawn + time.time()",
            "random.seed(1)\nseeded = random.random()",
        )
        kernel.run("never = 1", cellgate={"replay_policy": "never"})
        kernel.run("safe = open('safe.txt', 'a').write('x')", cellgate={"replay_policy": "safe"})
        kernel.run("failed = 1\n1 / 0")
        kernel.run(CRASH)
        workspace.write("changes.txt", "2")
        workspace.write("touched.txt", "1")
        names = recover(kernel)["names"]
    for name, reason in {
        "wrote": "wrote log.txt",
        "elsewhere": "log.txt",
        "unlisted": "wrote a file",
        "child": "started a process",
        "sent": "sent on a socket",
        "changed": "read changes.txt, which changed",
        "dependent": "needs a cell that cannot replay",
        "never": "never",
        "failed": "did not complete",
    }.items():
        assert names[name]["state"] == "missing" and reason in names[name]["remark"], name
        assert not defined(kernel, name)
    remarks = {"drawn": "may differ: randomness", "later": "may differ: the clock, randomness"}
    for name in ("touched", "safe", "seeded", "drawn", "later", "socket"):
        assert (names[name]["state"], names[name]["remark"]) == ("recovered", remarks.get(name))
        assert defined(kernel, name)
    assert (workspace / "log.txt").read_text() == "once"
    assert (workspace / "safe.txt").read_text() == "xx"

    recover(kernel, "wrote", status="error")
    assert "no recorded cell" in recover(kernel, "typo", "error")["names"]["typo"]["remark"]
    kernel.run(CRASH)
    assert states(recover(kernel, "safe")) == {"safe": "recovered"}


def test_no_write_is_repeated_from_a_buffer_and_no_submission(workspace, kernel):
    workspace.write("log.txt", "")
    run_all(
        kernel,
        "import sys\nshown = sys.stdout",
        "log = open('log.txt', 'a')",
        "noted = log.write('once')",
        "log.close()",
        "answer = 1\nhost.submit_output(answer, ['done'])",
    )
    kernel.run(CRASH)
    names = recover(kernel)["names"]
    assert "left open" in names["noted"]["remark"] and "submitted" in names["answer"]["remark"]
    assert names["shown"]["state"] == "recovered"
    kernel.shutdown()
    assert (workspace / "log.txt").read_text() == "once"


def test_a_folder_that_is_there_already_does_not_stop_the_rest(kernel):
    run_all(kernel, "import os\nos.makedirs('a', exist_ok=True)", "b = os.mkdir('b')", "c = 3")
    kernel.run(CRASH)
    assert states(recover(kernel)) == {"os": "recovered", "b": "missing", "c": "recovered"}


def test_only_code_that_allows_for_a_folder_counts_as_doing_so(kernel):
    cells = {
        "os.mkdir('a'); a = 1  # must not exist": "missing",
        "os.makedirs('b', exist_ok=False); b = 'except'": "missing",
        "if os.path.exists('x'): pass\nos.mkdir ('c'); c = 1": "missing",
        "os.makedirs('d', exist_ok=True); os.mkdir('d/in'); d = 1": "missing",
        "try:\n    os.mkdir('e')\nexcept KeyError: pass\ne = 1": "missing",
        "if not os.path.isdir('f'):\n\n    for _ in 'x':\n        os.mkdir('f')\nf=1": "recovered",
        "try: os.mkdir('g')\nexcept FileExistsError: pass\ng = 1": "recovered",
        "if os.path.exists('h'):\n    pass\nelse:\n    os.mkdir('h')\nh = 1": "recovered",
        "os.makedirs('i', 0o777, True); i = 'mkdir('": "recovered",
    }
    run_all(kernel, "import os", *cells)
    kernel.run(CRASH)
    found = states(recover(kernel))
    assert [found[name] for name in "abcdefghi"] == list(cells.values())


def test_no_replay_removes_later_results_or_waits_for_a_person(workspace, kernel):
    run_all(
        kernel,
        "import os, shutil\ndef tidy(): shutil.rmtree('out', ignore_errors=True)",
        "tidy()\nos.makedirs('out', exist_ok=True)\nfresh = True",
        "open('out/result.txt', 'w').close()",
    )
    kernel.run("typed = input()", inputs=["a"]).ok()
    run_all(kernel, "after = 1")
    kernel.run(CRASH)
    names = recover(kernel)["names"]
    assert "may call rmtree()" in names["fresh"]["remark"]
    assert "may call input()" in names["typed"]["remark"]
    assert names["after"]["state"] == "recovered"
    assert (workspace / "out/result.txt").exists()


def test_a_cell_that_was_run_again_holds_up_no_other(kernel):
    setup = "import json\nk = 2\n!true"
    run_all(kernel, setup, "a = json.dumps(k)", "b = json.dumps(1)")
    kernel.run(CRASH)
    assert "run it yourself" in kernel.run("%cellgate recover").stdout
    run_all(kernel, setup)
    names = recover(kernel)["names"]
    assert names["a"]["remark"] == "may differ: a cell that you ran again"
    assert names["b"]["remark"] is None
    assert kernel.run("a, b").value == "('2', '1')"


def test_no_replay_clears_what_has_been_set_since(kernel):
    run_all(kernel, "%reset -f\nk = 1")
    kernel.run(CRASH)
    run_all(kernel, "new = 1")
    assert "would delete new" in recover(kernel)["names"]["k"]["remark"]
    assert defined(kernel, "new")


@pytest.mark.r
def test_an_r_notebook_that_starts_by_clearing(workspace):
    kernel = workspace.start(language="r")
    top = "rm(list = ls())\nk <- 2"
    run_all(kernel, "old <- 1")
    kernel.restart()
    run_all(kernel, top, "a <- k * 2", "gone <- unlink('later.txt')")
    kernel.restart()
    plan = recover(kernel, "old a --dry-run", "error")
    assert "deletes every variable" in plan["names"]["old"]["remark"]
    run_all(kernel, top, "new <- 1")
    assert states(recover(kernel)) == {"a": "recovered", "gone": "missing"}
    assert kernel.run("cat(a, k, new)").stdout == "4 2 1"


def test_without_evidence_only_safe_cells_replay(workspace):
    kernel = workspace.start(trace=False)
    kernel.run("a = 1")
    kernel.run("b = 2", cellgate={"replay_policy": "safe"})
    kernel.run(CRASH)
    assert states(recover(kernel)) == {"a": "missing", "b": "recovered"}


def test_names_choose_the_cells_and_an_earlier_value_is_owned_up_to(kernel):
    cells = run_all(kernel, "a = b = 1", "b = 2", "c = 3")
    kernel.run(CRASH)
    report = recover(kernel, "a")
    assert (report["cells"], states(report)) == (cells[:1], {"a": "recovered", "b": "outdated"})
    assert not defined(kernel, "c")
    assert states(recover(kernel, "a")) == {"a": "present"}
    recover(kernel)
    assert kernel.run("a, b, c").value == "(1, 2, 3)"


def test_what_has_been_set_since_is_kept(kernel):
    run_all(kernel, "a = b = 1", "c = d = 1")
    kernel.run(CRASH)
    run_all(kernel, "b = 'new'", "d = open('log.txt', 'a').write('new')")
    report = recover(kernel)
    assert "would overwrite d" in report["names"]["c"]["remark"]
    assert kernel.run("a, b, d").value == "(1, 'new', 3)"


def test_a_change_of_folder_is_replayed_once(workspace, kernel):
    workspace.write("sub/a.txt", "a")
    run_all(kernel, "import os\nos.chdir('sub')", "a = open('a.txt').read()", "b = os.listdir()")
    kernel.run(CRASH)
    recover(kernel, "a")
    recover(kernel, "b")
    assert kernel.run("a, b").value == "('a', ['a.txt'])"


def test_a_replay_that_fails_stops_the_rest(workspace, kernel):
    marker = workspace.outside / "marker"
    marker.touch()
    run_all(kernel, "a = 1", f"import os\nb = os.stat('{marker}').st_size", "c = 3")
    kernel.run(CRASH)
    marker.unlink()
    report = recover(kernel, status="error")
    assert "failed" in report["failure"]
    assert [states(report)[name] for name in "abc"] == ["recovered", "missing", "missing"]


def test_a_cell_that_listed_a_folder_does_not_replay_on_other_files(workspace, kernel):
    workspace.write("in/a.csv", "1")
    run_all(kernel, "import glob\nn = len(glob.glob('in/*.csv'))")
    workspace.write("in/b.csv", "2")
    kernel.restart()
    assert "in/b.csv" in recover(kernel)["names"]["n"]["remark"]


def test_a_restart_looks_back_to_the_same_notebook(workspace):
    mine = workspace.start(env={"JPY_SESSION_NAME": "mine.ipynb"})
    other = workspace.start(env={"JPY_SESSION_NAME": "other.ipynb"})
    mine.run("import matplotlib.pyplot as plt, pandas as pd\nwhose = 'mine'").ok()
    other.run("whose = 'other'")
    other.shutdown()
    mine.restart()
    mine.restart()
    mine.run("%cellgate recover").ok()
    assert mine.run("whose").value == "'mine'"

    shown = workspace.cli("recover").stdout
    assert "Would replay 1 cell" in shown and "only the plan" in shown


@pytest.mark.r
def test_r_comes_back_with_its_packages(workspace):
    kernel = workspace.start(language="r")
    run_all(kernel, "library(tools)", "x <- c(1, 2)", "x[3] <- 7", "%%py\np = 1")
    run_all(kernel, "w <- 1; writeLines('a', 'w.txt')")
    run_all(kernel, "log <- file('w.txt', 'a')", "n <- writeLines('b', log)", "close(log)")
    run_all(kernel, "zone <- suppressWarnings(Sys.timezone())")
    kernel.restart()
    back, gone = ["x", "p", "zone"], ["w", "log", "n"]
    assert states(recover(kernel)) == dict.fromkeys(back, "recovered") | dict.fromkeys(
        gone, "missing"
    )
    assert kernel.run("cat(sum(x), file_ext('a.b'))").stdout == "10 b"
    assert kernel.run("%%py\np").value == "1"
