"""Subshells as a client meets them: requests, output, input, interrupts and limits."""

import pytest

from support.overlaps import amid

SPIN = "print('spinning')\nwhile True: pass"


def control(kernel, verb, **content):
    return kernel.request(f"{verb}_subshell_request", content, channel="control").reply


def test_they_are_made_listed_and_deleted(kernel):
    assert "kernel subshells" in kernel.info["supported_features"]
    first, second = kernel.new_subshell(), kernel.new_subshell()
    assert control(kernel, "list") == {"status": "ok", "subshell_id": [first, second]}
    said = kernel.run("%subshell", subshell=second).ok().stdout
    assert f"subshell id: {second}" in said and f"subshell list: {[first, second]}" in said
    assert "subshell id: None" in kernel.run("%subshell").stdout

    kernel.run("import threading; thread = threading.current_thread()", subshell=second).ok()
    with amid(kernel, after="'finished'", subshell=second) as cell:
        assert control(kernel, "delete", subshell_id=second) == {"status": "ok"}
        assert control(kernel, "list")["subshell_id"] == [first]
    assert cell.result.value == "'finished'"
    kernel.run("thread.join()").ok()
    assert control(kernel, "delete", subshell_id=second)["ename"] == "UnknownSubshellError"
    refused = kernel.run("1", subshell=second)
    assert (refused.reply["ename"], refused.record) == ("UnknownSubshellError", None)


@pytest.mark.r
def test_an_r_kernel_has_none(workspace):
    kernel = workspace.start(language="r")
    assert "kernel subshells" not in kernel.info["supported_features"]
    assert "Only a Python kernel" in control(kernel, "create")["evalue"]


@pytest.mark.parametrize("is_plain", [False, True])
def test_a_console_answers_while_a_cell_computes(workspace, bare_python, is_plain):
    kernel = workspace.start(python=bare_python if is_plain else None)
    side = kernel.new_subshell()
    loop = "while not stop: __import__('time').sleep(0.01)"
    main = kernel.submit(f"stop = False\nprint('before')\n{loop}\nprint('after')\n7")
    kernel.wait_for_text("before", main)
    queued = kernel.submit("'next'")
    asked = {"code": "sto", "cursor_pos": 3}
    assert "stop" in kernel.request("complete_request", asked, subshell=side).reply["matches"]
    assert "running" in kernel.run("%cellgate log --json", subshell=side).ok().stdout
    failed = kernel.run("1 / 0", subshell=side)
    assert failed.error["ename"] == "ZeroDivisionError"
    beside = kernel.run("print('beside'); stop = True; 8", subshell=side).ok()
    first = kernel.finish(main).ok()
    assert (first.stdout, first.value) == ("before\nafter\n", "7")
    assert (beside.stdout, beside.value) == ("beside\n", "8")
    for result, count in ((first, 1), (beside, 4)):
        assert result.reply["execution_count"] == count
        assert result.contents("execute_result")[0]["execution_count"] == count
    assert kernel.finish(queued).value == "'next'"
    for result, text in ((first, "after"), (beside, "beside")):
        shown = workspace.cli("show", result.record["cell_id"]).stdout
        assert f"\n{text}\n" in shown.replace(" ", "")
    assert "is sound" in workspace.cli("check").stdout


def test_each_client_answers_its_own_prompt(kernel):
    other = kernel.connect()
    side = other.new_subshell()
    first = kernel.submit("input('a')")
    question = kernel.wait_for("input_request", first)
    assert other.run("input('b')", inputs=["second"], subshell=side).value == "'second'"
    kernel.answer(question, "first")
    assert kernel.finish(first).value == "'first'"


def test_a_cell_alone_in_one_has_its_children_awaits_and_host(kernel):
    side = kernel.new_subshell()
    assert kernel.run("import os; _ = os.system('echo raw')", subshell=side).stdout == "raw\n"
    start = "import asyncio; task = asyncio.create_task(asyncio.sleep(0, 5))"
    kernel.run(start, subshell=side).ok()
    assert kernel.run("await task", subshell=side).value == "5"
    submitted = kernel.run("host.submit_output(1, ['one'])", subshell=side).ok()
    assert submitted.record["submission"]["output"] == 1
    assert submitted.record["cpu_seconds"] is not None
    kernel.run("exit()", subshell=side)
    assert kernel.run("task.result()").value == "5"


@pytest.mark.parametrize(
    "code",
    [
        SPIN,
        "import asyncio; print('spinning'); await asyncio.sleep(600)",
        "import subprocess; subprocess.run('echo spinning; exec sleep 600', shell=True); input()",
    ],
)
def test_an_interrupt_is_the_main_shells_unless_that_is_idle(shared_kernel, code):
    kernel, side = shared_kernel, shared_kernel.new_subshell()
    beside = kernel.submit(code, subshell=side)
    kernel.wait_for_text("spinning", beside)
    if "subprocess" not in code:
        main = kernel.submit(SPIN)
        kernel.wait_for_text("spinning", main)
        kernel.interrupt()
        assert kernel.finish(main).state == "interrupted"
        assert "running" in kernel.run("%cellgate log --json").stdout
    kernel.interrupt()
    assert kernel.finish(beside).state == "interrupted"
    assert kernel.run("1", subshell=side).value == "1"


def test_a_limit_stops_only_its_own_cell_while_that_is_possible(workspace):
    kernel = workspace.start(interrupt_grace=2)
    side = kernel.new_subshell()
    with amid(kernel, "x = 1", "x") as cell:
        stopped = kernel.run(SPIN, subshell=side, cellgate={"timeout": 0.2})
        assert (stopped.state, stopped.record["reset"]) == ("timed_out", None)
    assert cell.result.value == "1"

    main = kernel.submit("input()")
    kernel.wait_for("input_request", main)
    stuck = kernel.run("import time; time.sleep(600)", subshell=side, cellgate={"timeout": 1})
    assert (stuck.state, stuck.record["reset"]) == ("timed_out", "done")
    bystander = kernel.finish(main)
    assert bystander.state == "cancelled" and "another shell" in bystander.error["evalue"]
    assert kernel.run("2", subshell=side).value == "2"


def test_the_memory_limit_holds_there(workspace):
    kernel = workspace.start(memory_limit="300M")
    code = "import time; kept = []\nwhile True: kept.append(b'x' * (8 << 20)); time.sleep(0.01)"
    assert kernel.run(code, subshell=kernel.new_subshell()).state == "memory_exceeded"


def test_a_crash_ends_both_cells_and_a_shutdown_too(workspace, kernel):
    side = kernel.new_subshell()
    main = kernel.submit("input()")
    kernel.wait_for("input_request", main)
    crashed = kernel.run("import ctypes; ctypes.string_at(0)", subshell=side)
    assert "SIGSEGV" in crashed.error["evalue"]
    assert crashed.state == kernel.finish(main).state == "worker_died"
    for subshell in (side, None):
        kernel.wait_for_text("spinning", kernel.submit(SPIN, subshell=subshell))
    kernel.shutdown()
    assert [cell["state"] for cell in workspace.json("log")][2:] == ["interrupted"] * 2


@pytest.mark.needs("bwrap")
def test_an_agents_cell_is_screened_and_confined_there(workspace):
    kernel = workspace.start(agent=True)
    side = kernel.new_subshell()
    with amid(kernel):
        refused = kernel.run("import os; os.setuid(0)", subshell=side)
        assert refused.state == "safety_refused"
        written = kernel.run("open('a', 'w').close()", subshell=side).ok()
    assert written.record["files_written"] == ["a"]
