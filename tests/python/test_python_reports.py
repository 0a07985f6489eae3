"""Bugs that people have reported against other Python kernels, each named by its symptom."""

import json
import os
import socket
import time

import pytest

from support import TIMEOUT


@pytest.fixture
def runner(any_engine):
    any_engine.run("import asyncio, ctypes, math, os, subprocess, sys, threading, time").ok()
    return any_engine


def test_c_output_is_not_lost_or_misordered(runner):
    code = "print(1); ctypes.CDLL(None).printf(b'2\\n'); print(3); ctypes.CDLL(None).printf(b'4');"
    assert runner.run(code).stdout == "1\n2\n3\n4"


def test_verbose_c_code_that_holds_the_gil_does_not_hang(any_kernel):
    code = "import ctypes; ctypes.PyDLL(None).write(1, b'x' * 200000, 200000)"
    assert any_kernel.run(code).stdout == "x" * 200000


def test_stdout_has_a_descriptor(runner):
    assert runner.run("subprocess.run(['echo', 'x'], stdout=sys.stdout)").ok().stdout == "x\n"


@pytest.mark.current
def test_prints_of_workers_do_not_vanish(kernel):
    code = "import joblib\njoblib.Parallel(2)(joblib.delayed(print)(i) for i in 'ab');"
    result = kernel.run(code)
    assert sorted(result.stdout.replace("\n", "")) == ["a", "b"]


def test_thread_output_goes_to_the_latest_cell_unless_a_parent_was_set(runner):
    first = runner.submit(
        "go, parent = threading.Event(), sys.stdout.parent_header\n"
        "def work():\n"
        "    go.wait(); print('latest'); sys.stdout.set_parent(parent); print('pinned')\n"
        "thread = threading.Thread(target=work); thread.start()"
    )
    runner.finish(first).ok()
    assert runner.run("go.set(); thread.join()").stdout == "latest\n"
    runner.wait_for_text("pinned", first)


def test_a_forked_child_does_not_keep_running_the_kernel(runner):
    result = runner.run("os.wait()[1] if os.fork() else print('c')")
    assert (result.stdout, result.value) == ("c\n", "0")


def test_c_code_that_ignores_interrupts_is_explained_and_can_be_killed(workspace):
    kernel = workspace.start(interrupt_grace=0.2, kill_grace=0.2)
    request = kernel.submit("import itertools\nprint('go'); sum(itertools.repeat(1, 10**12))")
    kernel.wait_for_text("go", request)
    kernel.interrupt()
    kernel.wait_for_text("again", request)
    assert kernel.request("kernel_info_request", channel="control").status == "ok"
    kernel.interrupt()
    assert kernel.finish(request).state == "cancelled"


@pytest.mark.parametrize("wait", ["await asyncio.sleep(30)", "time.sleep(99)"])
def test_a_wait_neither_ignores_an_interrupt_nor_dies_of_it(runner, wait):
    request = runner.submit(f"print('go'); {wait}")
    runner.wait_for_text("go", request)
    runner.signal()
    assert runner.finish(request, timeout=20).reply["ename"] == "KeyboardInterrupt"
    assert runner.run("math.floor(1.5)").value == "1"


def test_no_loop_is_already_running(runner):
    request = runner.submit(
        "asyncio.run(asyncio.sleep(0))\nasyncio.get_event_loop().call_later(0.01, print, 'later');"
    )
    runner.finish(request).ok()
    runner.wait_for_text("later", request)


def test_surrogates_do_not_break_messaging(runner):
    assert runner.run("print('a\\ud800b')").ok().stdout == "a\ufffdb\n"


def test_non_finite_floats_are_valid_json(runner):
    result = runner.run("display({'application/json': {'a': math.nan}}, raw=True)")
    assert json.dumps(result.displays, allow_nan=False) == '[{"application/json": {"a": "nan"}}]'


def test_invalid_utf8_is_replaced_and_split_characters_are_joined(any_kernel):
    code = (
        "import os, time\nos.write(1, b'\\xff\\0\\xc3'); time.sleep(0.05); os.write(1, b'\\xa9');"
    )
    assert any_kernel.run(code).stdout == "\ufffd\0é"


def test_a_flood_of_flushes_drops_neither_output_nor_idle(runner):
    result = runner.run("for i in range(10**5): print(i, flush=True)")
    assert result.stdout == "".join(f"{i}\n" for i in range(10**5))
    assert len(result.outputs) < 1000


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_children_do_not_survive_a_restart(kernel):
    child = int(kernel.run("import subprocess; subprocess.Popen(['sleep', '999']).pid").value)
    assert is_running(child)
    kernel.restart()
    deadline = time.monotonic() + TIMEOUT
    while is_running(child) and time.monotonic() < deadline:
        os.sched_yield()
    assert not is_running(child)


def test_a_lost_race_for_a_port_fails_at_once_and_names_it(workspace):
    with socket.create_server(("127.0.0.1", 0)) as rival:
        port = rival.getsockname()[1]
        names = ("shell", "iopub", "stdin", "control", "hb")
        connection = {f"{name}_port": port for name in names}
        connection.update(ip="127.0.0.1", transport="tcp", key="k", signature_scheme="hmac-sha256")
        workspace.write("connection.json", json.dumps(connection))
        assert str(port) in workspace.cli("kernel", "-f", "connection.json", status=1).stderr


@pytest.mark.parametrize("flavour", ["ipython", "python39"])
def test_a_death_has_a_reason(start, workspace, flavour):
    kernel = start(flavour, workspace)
    result = kernel.run("\nimport ctypes\nprint('last words')\nctypes.string_at(0)")
    assert (result.state, result.stdout) == ("worker_died", "last words\n")
    assert "SIGSEGV" in result.reply["evalue"]
    assert result.record["error"]["line"] == 4


@pytest.mark.parametrize("flavour", ["ipython", "python39", "standalone"])
def test_a_local_file_does_not_break_start_up(start, workspace, flavour):
    for name in ("random", "json", "traitlets", "jedi", "parso", "IPython", "inspect"):
        workspace.write(f"{name}.py", "raise SystemExit('shadowed')")
    workspace.write("mine.py", "value = 3")
    kernel = start(flavour, workspace)
    assert kernel.run("import mine, random; random.randrange(mine.value, 4)").value == "3"
    if flavour != "standalone":
        reply = kernel.request("complete_request", {"code": "mine.va", "cursor_pos": 7}).reply
        assert [match.rpartition(".")[2] for match in reply["matches"]] == ["value"]
