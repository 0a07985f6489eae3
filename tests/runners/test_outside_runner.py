"""`runner=COMMAND`: the documented example gets the transaction, the watchdog and the ledger."""

import shlex
import shutil
import sys

import pytest

from support import SOURCE

EXAMPLE = SOURCE / "docs/examples/runner.py"
COMMAND = shlex.join([sys.executable, str(EXAMPLE)])
NEEDS_BWRAP = pytest.mark.needs("bwrap")
SLEEP = "import time; print('asleep'); time.sleep(600)"
DEAF = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\n" + SLEEP


@pytest.fixture(scope="module", params=["off", pytest.param("enforce", marks=NEEDS_BWRAP)])
def example(shared_workspace, request):
    return shared_workspace.start(runner=COMMAND, sandbox=request.param)


def test_cells_share_a_namespace_and_are_recorded(example, shared_workspace):
    example.run("word = 'héllo'").ok()
    result = example.run("print(word); len(word)").ok()
    assert (result.stdout, result.displays) == ("héllo\n", [{"text/plain": "5"}])
    recorded = shared_workspace.json("log")[-1]
    assert (recorded["cell_id"], recorded["state"]) == (result.record["cell_id"], "completed")


def test_an_error_fails_the_cell_only(example):
    result = example.run("1 / 0")
    assert (result.state, result.reply["ename"]) == ("failed", "ZeroDivisionError")
    assert "division by zero" in "\n".join(result.error["traceback"])
    assert example.run("2").record["generation_id"] == result.record["generation_id"]


def test_its_stderr_is_the_cells(example):
    result = example.run("import os; os.system('echo from a child')").ok()
    assert result.stderr == "from a child\n"


def test_an_interrupt_keeps_variables(example):
    request = example.submit("kept = 7\n" + SLEEP)
    example.wait_for_text("asleep", request)
    example.interrupt()
    assert example.finish(request).state == "interrupted"
    assert example.run("print(kept)").stdout == "7\n"


def test_a_time_limit_holds(example):
    assert example.run(SLEEP, cellgate={"timeout": 0.2}).state == "timed_out"


def test_the_gateway_answers_what_base_frames_cannot_ask(example):
    before = example.run("0").record["index"]
    asked = {"code": "pri", "cursor_pos": 3, "detail_level": 0}
    assert example.request("complete_request", asked).reply["matches"] == []
    assert example.request("inspect_request", asked).reply["found"] is False
    assert example.request("is_complete_request", asked).status == "unknown"
    assert example.request("comm_info_request").reply["comms"] == {}
    assert example.run("1").ok().record["index"] == before + 1


def test_a_local_runners_files_are_observed(example):
    result = example.run("import os; open('made.txt', 'w').write(str(os.urandom(8)))").ok()
    assert result.record["files_written"] == ["made.txt"]


def test_it_inherits_no_descriptor_but_the_first_three_and_that_for_snapshots(example):
    code = "import os; os.system('ls /proc/self/fd')"
    assert example.run(code).ok().stderr.split() == ["0", "1", "2", "3", "9"]  # 3 is ls's own


def test_the_command_is_split_into_words_without_a_shell(workspace):
    odd = shutil.copy(EXAMPLE, workspace.outside / "my runner.py")
    kernel = workspace.start(runner=f"{sys.executable} '{odd}' $HOME ; *")
    assert kernel.run("import sys; print(*sys.argv[1:])").stdout == "$HOME ; *\n"


@pytest.mark.parametrize(("remote", "reset"), [(False, "done"), (True, "not_reset")])
def test_a_hard_stop_says_whether_the_work_is_over(workspace, remote, reset):
    kernel = workspace.start(
        runner=COMMAND, remote=remote, cell_timeout=0.2, kill_grace=0.2, interrupt_grace=0.2
    )
    result = kernel.run(DEAF)
    assert (result.state, result.record["reset"]) == ("timed_out", reset)
    assert ("may still be running" in result.reply["evalue"]) == remote
    assert kernel.run("print(2)", cellgate={"timeout": 60}).stdout == "2\n"


def test_a_remote_runners_evidence_is_only_what_it_reports(workspace):
    kernel = workspace.start(runner=COMMAND, remote=True)
    record = kernel.run("open('made.txt', 'w').close()").ok().record
    assert (record["evidence"], record["files_written"]) == ("none", [])


@pytest.mark.r
@pytest.mark.parametrize("remote", [False, True])
def test_r_cells_stay_with_the_local_r_runner(workspace, remote):
    settings = {"runner": COMMAND, "remote": remote}
    kernel = workspace.start(**settings)
    code = "%%r\nwriteLines('from R', 'r.txt'); host$save_artifact('r.txt', source = 'here')"
    assert [receipt["path"] for receipt in kernel.run(code).ok().record["receipts"]] == ["r.txt"]
    kernel.run("%cellgate reproduce r.txt --unconfined").ok()


@pytest.mark.r
def test_an_r_notebook_is_not_reproduced_by_another_kernels_runner(workspace):
    workspace.start(language="r").run("writeLines('from R', 'r.txt')").ok()
    workspace.start(runner=COMMAND).run("%cellgate reproduce r.txt --unconfined").ok()
