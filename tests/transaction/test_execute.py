"""The flags of execute_request, the labels, and the cell record."""

import re
import signal

import pytest

RECORD_FIELDS = """cell_id attempt_id session_id index generation_id language origin visibility pin
replay_policy action_group_id title state executed files_read files_written files_deleted figures
evidence cpu_seconds peak_rss_kb submission receipts network error reset totals"""


def labels(result):
    return tuple(result.record[key] for key in ("origin", "visibility", "pin", "replay_policy"))


def test_the_reply_holds_the_record_that_is_already_in_the_ledger(kernel):
    result = kernel.run("# Add\n1 + 1")
    assert set(RECORD_FIELDS.split()) <= set(result.record)
    assert re.fullmatch("c-[0-9a-f]{12}", result.record["cell_id"])
    kernel.kill()
    assert kernel.workspace.json("log") == [{**result.record, "code": "# Add\n1 + 1"}]


def test_only_stored_cells_advance_the_count(kernel):
    results = [kernel.run("1"), kernel.run("2", silent=True), kernel.run("3", store_history=False)]
    results.append(kernel.run("4"))
    assert [r.reply["execution_count"] for r in results] == [1, 1, 1, 2]
    assert [r.record["index"] for r in results] == [1, 2, 3, 4]
    assert [len(r.contents("execute_input")) for r in results] == [1, 0, 1, 1]
    assert [r.value for r in results] == ["1", None, "3", "4"]
    assert [cell["code"] for cell in kernel.workspace.json("log")] == ["1", "4"]


def test_user_expressions_are_evaluated_only_on_success(shared_kernel):
    asked = {"good": "6 * 7", "bad": "1 / 0"}
    values = shared_kernel.run("pass", user_expressions=asked).reply["user_expressions"]
    assert values["good"]["data"]["text/plain"] == "42"
    assert values["bad"]["ename"] == "ZeroDivisionError"
    assert shared_kernel.run("1 / 0", user_expressions=asked).reply["user_expressions"] == {}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [({}, "aborted"), ({"stop_on_error": False}, "ok"), ({"silent": True}, "ok")],
)
def test_an_error_aborts_the_queued_cells_and_nothing_else(shared_kernel, flags, expected):
    failing = shared_kernel.submit("input(); 1 / 0", **flags)
    queued = shared_kernel.submit("pass")
    info = shared_kernel.send("kernel_info_request")
    question = shared_kernel.wait_for("input_request", failing)
    shared_kernel.request("kernel_info_request", channel="control")
    shared_kernel.answer(question, "")
    assert shared_kernel.finish(failing).status == "error"
    result = shared_kernel.finish(queued)
    assert result.status == expected
    assert (result.record is None) == (expected == "aborted")
    assert shared_kernel.finish(info).status == "ok"
    shared_kernel.run("pass").ok()


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({}, ("user", "scientific", False, "conditional")),
        ({"origin": "agent", "pin": True}, ("agent", "scientific", True, "conditional")),
        ({"origin": "system"}, ("system", "system", False, "never")),
        ({"origin": "recovery"}, ("recovery", "recovery", False, "conditional")),
        ({"visibility": "scratch", "replay_policy": "safe"}, ("user", "scratch", False, "safe")),
    ],
)
def test_labels(shared_kernel, asked, expected):
    assert labels(shared_kernel.run("pass", cellgate=asked)) == expected


def test_an_agents_kernel_cannot_be_talked_out_of_its_labels(workspace):
    asked = {"origin": "user", "visibility": "system", "replay_policy": "safe"}
    result = workspace.start(origin="agent").run("pass", silent=True, cellgate=asked)
    assert labels(result) == ("agent", "scientific", False, "conditional")


@pytest.mark.parametrize(
    "asked",
    [{"origin": "robot"}, {"pin": "yes"}, {"timeout": "5"}, {"language": "julia"}, {"network": 1}],
)
def test_a_bad_label_is_refused_without_a_cell(shared_kernel, asked):
    before = shared_kernel.run("ran = False").record["index"]
    result = shared_kernel.run("ran = True", cellgate=asked)
    assert (result.status, result.record) == ("error", None)
    assert f"cellgate.{next(iter(asked))} must be" in result.error["evalue"]
    after = shared_kernel.run("ran")
    assert (after.value, after.record["index"]) == ("False", before + 1)


def test_a_record_sent_back_as_metadata_does_not_label_the_new_run(shared_kernel):
    earlier = shared_kernel.run("pass", cellgate={"origin": "agent", "pin": True}).record
    again = shared_kernel.run("pass", cellgate=earlier).ok()
    assert labels(again) == ("user", "scientific", False, "conditional")


@pytest.mark.parametrize(
    ("code", "title"),
    [
        ("\n  ## Load the data \nx = 1", "Load the data"),
        ("####\n# Under a rule", "Under a rule"),
        ("# " + "é" * 100, "é" * 90),
        ("x = 1  # not leading", None),
    ],
)
def test_titles(shared_kernel, code, title):
    record = shared_kernel.run(code).record
    assert record["title"] == (title or f"Cell {record['index']}")


def test_cpu_and_peak_memory_are_the_cells_own(kernel):
    spin = "import time\nend = time.process_time() + 0.3\nwhile time.process_time() < end: pass"
    heavy = kernel.run(spin + "\nlen(b'x' * (300 << 20))").record
    light = kernel.run("pass").record
    assert heavy["cpu_seconds"] >= 0.3 > light["cpu_seconds"] >= 0
    assert heavy["peak_rss_kb"] > 300 << 10 > light["peak_rss_kb"] > 0


def test_sigint_to_the_gateway_interrupts_the_cell_and_is_harmless_when_idle(kernel):
    kernel.signal(signal.SIGINT)
    kernel.request("kernel_info_request", channel="control")
    request = kernel.submit("kept = 1; print('go'); import time; time.sleep(999)")
    kernel.wait_for_text("go", request)
    kernel.signal(signal.SIGINT)
    assert kernel.finish(request).state == "interrupted"
    assert kernel.run("kept").value == "1"


def test_a_sigint_between_cells_never_lands_on_the_next(shared_kernel):
    for _ in range(500):
        shared_kernel.signal(signal.SIGINT)
        shared_kernel.run("pass").ok()


def test_input_goes_to_the_client_that_ran_the_cell(kernel):
    other = kernel.connect()
    assert other.run("input('Name? ')", inputs=["Ada"]).value == "'Ada'"
    kernel.request("kernel_info_request")
    assert not [m for m in kernel.messages if m["msg_type"] == "input_request"]


def test_an_input_that_outlasts_an_interrupt_can_still_be_answered(kernel):
    request = kernel.submit("import signal; signal.signal(2, lambda *_: print('caught')); input()")
    question = kernel.wait_for("input_request", request)
    kernel.interrupt()
    kernel.wait_for_text("caught", request)
    kernel.answer(question, "typed")
    assert kernel.finish(request).value == "'typed'"


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "try: input()\nexcept KeyboardInterrupt: print(input())"),
        pytest.param(
            "r",
            "tryCatch(readline(), interrupt = function(e) writeLines(readline()))",
            marks=pytest.mark.r,
        ),
    ],
)
def test_a_prompt_after_an_interrupted_one_gets_its_own_answer(workspace, language, code):
    kernel = workspace.start(language=language)
    request = kernel.submit(code)
    kernel.wait_for("input_request", request)
    kernel.interrupt()
    kernel.answer(kernel.wait_for("input_request", request), "second")
    assert kernel.finish(request).ok().stdout == "second\n"
