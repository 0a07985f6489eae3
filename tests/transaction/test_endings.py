"""Each port that can fail in a real kernel leaves one state, one reply and one idle."""

import json
import sqlite3
import sys

import pytest

from support.client import parent_id

ANSWERS_WITH_THE_CELL = """if True:
    import json, sys
    print(json.dumps({"type": "ready"}), flush=True)
    for line in sys.stdin:
        if "id" not in (request := json.loads(line)):
            break
        done = {"type": "done", "id": request["id"], **json.loads(request["code"])}
        print(json.dumps(done), flush=True)
"""
AGENT = {"origin": "agent"}


def only_ending(kernel, code, **fields):
    request = kernel.submit(code, **fields)
    result = kernel.finish(request)
    kernel.request("kernel_info_request")
    own = [m for m in kernel.messages if parent_id(m) == request]
    statuses = [m["content"]["execution_state"] for m in own if m["msg_type"] == "status"]
    assert statuses == ["busy", "idle"]
    assert [m["msg_type"] for m in own].count("execute_reply") == 1
    assert result.status == "error"
    assert result.error["ename"] == result.reply["ename"]
    return result


@pytest.mark.parametrize(
    ("settings", "code", "labels", "state", "executed"),
    [
        ({}, "1 / 0", {}, "failed", True),
        ({}, "import os; os._exit(1)", {}, "worker_died", True),
        ({"network": "deny"}, "1", {"network": "required"}, "network_refused", False),
        ({"safety_hook": "false"}, "1", AGENT, "safety_refused", False),
        ({"runner": "false"}, "1", {}, "prepare_failed", False),
        ({"runner": "/no/such/runner"}, "1", {}, "prepare_failed", False),
        (
            {"runner": "cat", "remote": True, "sandbox": "enforce"},
            "1",
            {},
            "runtime_unavailable",
            False,
        ),
        (
            {"runner": f"{sys.executable} answer.py"},
            '{"files_read": [""]}',
            {},
            "capture_failed",
            True,
        ),
    ],
)
def test_a_failing_step(workspace, settings, code, labels, state, executed):
    workspace.write("answer.py", ANSWERS_WITH_THE_CELL)
    record = only_ending(workspace.start(**settings), code, cellgate=labels).record
    assert (record["state"], record["executed"], record["error"]["kind"]) == (
        state,
        executed,
        state,
    )
    assert workspace.json("log") == [{**record, "code": code}]
    workspace.cli("check")


def test_a_refused_admission(workspace):
    result = only_ending(workspace.start(require="no-such-package"), "1")
    assert result.record is None
    assert workspace.json("log", "--all", status=None) == []


@pytest.mark.parametrize("executed", [False, True])
def test_a_failing_commit(workspace, executed):
    kernel = workspace.start(on_record_failure="refuse")
    kernel.run("import sqlite3").ok()
    path = str(workspace / ".cellgate/ledger.db")
    lock = sqlite3.connect(path, isolation_level=None, timeout=60)
    if not executed:
        lock.execute("begin immediate")
    code = (
        f"lock = sqlite3.connect({json.dumps(path)}, timeout=60); lock.execute('begin immediate')"
    )
    record = only_ending(kernel, code).record
    lock.close()
    assert (record["state"], record["executed"]) == ("record_failed", executed)
    assert ("None of its code ran" in record["error"]["message"]) != executed
    assert kernel.shutdown() == 0
    assert [cell["state"] for cell in workspace.json("log")] == ["completed", "record_failed"]


def test_detail_goes_to_the_private_log_under_the_request_id(workspace):
    result = workspace.start(runner="sh -c 'echo MARKER >&2; exit 3'").run("1")
    request_id = result.record["error"]["request_id"]
    assert request_id in result.reply["evalue"]
    assert "MARKER" not in json.dumps(result.record)
    log = workspace.home / ".local/state/cellgate/diagnostic.log"
    assert any(request_id in line and "MARKER" in line for line in log.read_text().splitlines())
    assert log.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("members", "state"),
    [
        ({"exit_code": 0}, "completed"),
        ({"exit_code": "1"}, "worker_died"),
        ({"exit_code": 0, "cancelled": "true"}, "worker_died"),
    ],
)
def test_nothing_is_read_into_a_runners_done_frame(workspace, members, state):
    workspace.write("answer.py", ANSWERS_WITH_THE_CELL)
    record = workspace.start(runner=f"{sys.executable} answer.py").run(json.dumps(members)).record
    assert (record["state"], record["executed"]) == (state, True)
    assert record["milestones"]["started"] is None
    workspace.cli("check")
