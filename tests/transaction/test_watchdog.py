"""Limits and interrupts: first gently, then by a reset."""

import re
import sys

import pytest

from support.processes import wait_until_gone

SLEEP = "print('go'); import time; time.sleep(999)"
STUCK = "print('go'); sum(range(10**12))"
HOG = "import time; x = b'x' * (400 << 20); time.sleep(999)"
DEAF_RUNNER = """trap 'echo go >&2' INT
echo '{"type": "ready"}'; read -r cell; echo '{"type": "started", "id": "1"}'
while true; do sleep 0.1; done
"""
AGENT = {"origin": "agent"}


@pytest.fixture(scope="module")
def patient(shared_workspace):
    return shared_workspace.start(cell_timeout=600, memory_limit="300M", interrupt_grace=30)


@pytest.fixture(scope="module")
def hasty(shared_workspace):
    return shared_workspace.start(memory_limit="300M", interrupt_grace=0.2)


def running(kernel, code, **fields):
    request = kernel.submit(code, **fields)
    kernel.wait_for_text("go", request)
    return request


def gated_python(workspace, script):
    """An interpreter that runs some shell first."""
    path = workspace.write(
        workspace.outside / "python", f'#!/bin/sh\n{script}\nexec {sys.executable} "$@"\n'
    )
    path.chmod(0o755)
    return path


def test_a_timeout_first_interrupts(patient):
    result = patient.run("kept = 1; " + SLEEP, cellgate={"timeout": 0.3})
    assert (result.state, result.record["reset"]) == ("timed_out", None)
    assert result.record["error"]["code"] == "cell_timeout"
    assert "0.3 s" in result.reply["evalue"]
    assert patient.run("kept").value == "1"


def shown_errors(result):
    tracebacks = ("\n".join(error["traceback"]) for error in result.contents("error"))
    return [re.sub("\x1b.*?m", "", traceback) for traceback in tracebacks]


@pytest.mark.parametrize(
    ("code", "place"),
    [
        ("import time\ndef wait(): time.sleep(999)\nwait()", "-> 2 def wait(): time.sleep(999)"),
        pytest.param("%%r\nSys.sleep(999)", "-> 2 Sys.sleep(999)", marks=pytest.mark.r),
    ],
    ids=["python", "r"],
)
def test_a_timeout_is_one_error_that_shows_where_the_cell_was(patient, code, place):
    patient.run(code.split("\n")[0] + "\n1").ok()
    result = patient.run(code, cellgate={"timeout": 0.5})
    (shown,) = shown_errors(result)
    assert place in shown and "CellTimeout: The cell ran past" in shown and "Interrupt" not in shown
    assert result.reply["traceback"] == result.error["traceback"]


def test_errors_that_follow_a_timeout_are_all_shown(patient):
    code = "import time\ntry: time.sleep(999)\nexcept KeyboardInterrupt:\n  "
    limit = {"timeout": 0.5}
    (shown,) = shown_errors(patient.run(code + "raise OSError('own')", cellgate=limit))
    assert "OSError: own\nCellTimeout" in shown
    result = patient.run(code + "get_ipython().showtraceback()", cellgate=limit)
    assert [error["ename"] for error in result.contents("error")] == [
        "KeyboardInterrupt",
        "CellTimeout",
    ]


def test_swallowing_the_interrupt_still_counts_as_timed_out(patient):
    code = "import time\ntry: time.sleep(999)\nexcept KeyboardInterrupt: pass"
    assert patient.run(code, cellgate={"timeout": 0.3}).state == "timed_out"


def test_a_request_cannot_lengthen_the_timeout(workspace):
    result = workspace.start(cell_timeout=0.3).run(SLEEP, cellgate={"timeout": 999})
    assert result.state == "timed_out"
    assert "cell_timeout" in result.reply["evalue"]


@pytest.mark.parametrize("code", ["raise TimeoutError('timed out')", "import sys; sys.exit(3)"])
def test_the_users_own_errors_are_failed(patient, code):
    assert patient.run(code).state == "failed"


def test_the_clock_stops_for_input_and_then_goes_on(patient, hasty):
    request = patient.submit("print(input()); " + SLEEP, cellgate={"timeout": 1})
    question = patient.wait_for("input_request", request)
    # Another kernel's timeout shows that more time than the limit has gone by.
    assert hasty.run(SLEEP, cellgate={"timeout": 1.2}).state == "timed_out"
    patient.answer(question, "typed")
    result = patient.finish(request)
    assert (result.state, result.stdout) == ("timed_out", "typed\ngo\n")


def test_a_timeout_that_is_ignored_resets(hasty):
    deaf = ["sh", "-c", "trap '' INT; sleep 999"]
    child = hasty.run(f"import subprocess; kept = subprocess.Popen({deaf}); kept.pid")
    result = hasty.run(STUCK, cellgate={"timeout": 0.3})
    assert (result.state, result.record["reset"], result.stdout) == ("timed_out", "done", "go\n")
    assert "variables are gone" in result.reply["evalue"]
    wait_until_gone(int(child.value))
    assert hasty.run("kept").reply["ename"] == "NameError"


def test_memory_first_interrupts_and_a_later_cell_can_free_it(patient):
    grow = "import time\nhog = []\nwhile True: hog.append(b'x' * (10 << 20)); time.sleep(0.01)"
    result = patient.run(grow)
    assert (result.state, result.record["reset"]) == ("memory_exceeded", None)
    assert "memory_limit is 300 MB" in result.reply["evalue"]
    assert patient.run("time.sleep(0.2); del hog").ok().stderr == ""


def test_memory_counts_children_and_resets_when_ignored(hasty):
    child = "import signal; signal.signal(2, signal.SIG_IGN); " + HOG
    result = hasty.run(
        f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {child!r}]); {STUCK}"
    )
    assert (result.state, result.record["reset"]) == ("memory_exceeded", "done")


def test_a_later_cell_can_free_what_a_child_holds(patient):
    start = f"hog = subprocess.Popen([sys.executable, '-c', {HOG!r}], start_new_session=True)"
    assert patient.run(f"import subprocess, sys; {start}; {SLEEP}").state == "memory_exceeded"
    patient.run("hog.kill(); hog.wait(); time.sleep(0.2)").ok()


def test_pages_that_forked_children_share_count_once(patient):
    code = """if True:
        import multiprocessing, time
        shared = b'x' * (120 << 20)
        with multiprocessing.get_context('fork').Pool(4) as pool:
            pool.map(time.sleep, [0.3] * 4)
        del shared"""
    patient.run(code).ok()


def test_an_agents_interrupt_climbs_to_a_reset(hasty):
    request = running(hasty, STUCK, cellgate=AGENT)
    hasty.interrupt()
    result = hasty.finish(request)
    assert (result.state, result.record["reset"]) == ("cancelled", "done")
    assert result.record["error"]["code"] == "cell_cancelled"


def test_a_persons_interrupt_resets_only_when_repeated_after_the_warning(hasty):
    deaf = "import signal; old = signal.signal(2, signal.SIG_IGN); print('go'); "
    request = running(
        hasty, deaf + "import os, time\nwhile not os.path.exists('end'): time.sleep(0.01)"
    )
    hasty.interrupt()
    hasty.wait_for_text("Interrupting again will force a reset", request)
    hasty.workspace.write("end", "")
    assert hasty.finish(request).state == "completed"

    request = running(hasty, STUCK)
    hasty.interrupt()
    hasty.wait_for_text("Interrupting again will force a reset", request)
    hasty.interrupt()
    result = hasty.finish(request)
    assert (result.state, result.record["reset"]) == ("cancelled", "done")


@pytest.mark.parametrize("state", ["timed_out", "cancelled"])
def test_a_replacement_that_will_not_start_is_tried_again_by_the_next_cell(workspace, state):
    python = gated_python(workspace, "test -e broken && echo 'no luck' >&2 && exit 9")
    kernel = workspace.start(python=python, interrupt_grace=0.1)
    kernel.run("open('broken', 'w').close()").ok()
    request = running(kernel, STUCK, cellgate={**AGENT, "timeout": 0.5 * (state == "timed_out")})
    if state == "cancelled":
        kernel.interrupt()
    result = kernel.finish(request)
    assert (result.state, result.record["reset"]) == (state, "unavailable")
    assert "next cell will try again" in result.reply["evalue"]
    assert "no luck" in kernel.run("1").reply["evalue"]
    (workspace / "broken").unlink()
    kernel.run("1").ok()


@pytest.mark.parametrize("stop", ["interrupt", "shutdown"])
def test_a_stop_during_preparation_runs_none_of_the_code(workspace, stop):
    python = gated_python(workspace, "until test -e open; do sleep 0.02; done")
    kernel = workspace.start(python=python)
    request = kernel.submit("open('ran', 'w')")
    kernel.wait_for("status", request)
    getattr(kernel, stop)()
    result = kernel.finish(request)
    assert (result.state, result.record["executed"]) == ("interrupted", False)
    workspace.write("open", "")
    if stop == "interrupt":
        kernel.run("pass").ok()
    assert not (workspace / "ran").exists()


def test_a_hard_stop_at_shutdown_does_not_claim_that_variables_are_intact(workspace):
    workspace.write("deaf.sh", DEAF_RUNNER)
    kernel = workspace.start(runner="sh deaf.sh", interrupt_grace=999)
    request = running(kernel, "anything", cellgate={"timeout": 0.01})
    kernel.shutdown()
    record = kernel.finish(request).record
    assert (record["state"], record["reset"]) == ("timed_out", "done")
    assert "variables are gone" in record["error"]["message"]
