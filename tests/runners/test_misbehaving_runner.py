"""A runner that breaks the protocol gets the right state, and the gateway carries on."""

import shlex
import sys
from pathlib import Path

import pytest

COMMAND = shlex.join([sys.executable, str(Path(__file__).with_name("scripted_runner.py"))])
HANG = "; time.sleep(600)"

BREACHES = {
    "a frame out of turn after text": "write(b'raw'); send(type='ready')" + HANG,
    "done for an id never issued": "done('never-issued')" + HANG,
    "done for a future id": "done(str(int(id) + 1))" + HANG,
    "output for an id never issued": (
        "send(type='stream', id='never-issued', stream='stdout', data='x')" + HANG
    ),
    "a second ready": "send(type='ready')" + HANG,
    "an endless frame": "write(b'{')\nwhile True: write(b'x' * 2**20)",
    "oversized parts": "send(type='publish', parts=[2**40])" + HANG,
    "negative parts": "send(type='publish', parts=[-1])" + HANG,
    "half a frame": 'write(b\'{"type": "do\'); os._exit(0)',
    "a closed stdout": "os.close(1)" + HANG,
    "an exit": "os._exit(3)",
}

BAD_FILES_READ = {
    "not a list": "'a.csv'",
    "not a string": "[7]",
    "an empty path": "['']",
    "a long path": "['x' * 1025]",
    "too many": "[str(n) for n in range(257)]",
}


@pytest.fixture(scope="module")
def scripted(shared_workspace):
    return shared_workspace.start(runner=COMMAND, remote=True)


@pytest.mark.parametrize("breach", BREACHES)
def test_a_breach_ends_the_runner(scripted, breach):
    broken = scripted.run(BREACHES[breach], timeout=20)
    assert (broken.status, broken.state) == ("error", "worker_died")
    assert broken.record["error"]["code"] == "kernel_execution_failed"
    assert scripted.run("done()").ok().record["generation_id"] != broken.record["generation_id"]


@pytest.mark.parametrize(
    "text",
    ["raw\n", "no newline", "\na\n\nb\n", '[1, 2]\n{"a": 1}\n', '{"a": "{', "é}{", '{"a":' * 5000],
    ids=lambda text: text[:12],
)
def test_text_that_is_no_frame_is_the_cells_stdout(scripted, text):
    before = scripted.run("done()").record["generation_id"]
    code = f"import subprocess; subprocess.run(['printf', '%s', {text!r}]); done(note='}}\\\"{{')"
    result = scripted.run(code).ok()
    assert (result.stdout, result.record["generation_id"]) == (text, before)


def test_text_is_shown_before_its_line_ends(scripted):
    request = scripted.submit("write(b'working...')" + HANG, cellgate={"timeout": 1})
    scripted.wait_for_text("working...", request)
    assert scripted.finish(request).state == "timed_out"


def test_blank_lines_between_frames_are_no_output(scripted):
    assert scripted.run("write(b'\\n \\r\\n'); done()").ok().stdout == ""


@pytest.mark.parametrize("fault", BAD_FILES_READ)
def test_invalid_files_read_fails_the_capture(scripted, fault):
    result = scripted.run(f"done(files_read={BAD_FILES_READ[fault]})")
    assert (result.status, result.state) == ("error", "capture_failed")
    assert scripted.run("done()").ok().record["generation_id"] == result.record["generation_id"]


def test_files_read_at_the_limits_is_evidence(scripted):
    paths = [f"data/{n}.csv" for n in range(255)] + ["é" * 1024]
    record = scripted.run(f"done(files_read={paths})").ok().record
    assert sorted(record["files_read"]) == sorted(paths)
    assert record["evidence"] != "none"
    assert scripted.run("done()").record["evidence"] == "none"


@pytest.mark.parametrize(
    ("members", "state"),
    [
        ("exit_code=2, error=None", "failed"),
        ("cancelled=True", "interrupted"),
        ("error=None, novelty=1", "completed"),
    ],
)
def test_the_state_follows_done(scripted, members, state):
    result = scripted.run(f"send(type='novelty'); done({members})")
    assert (result.state, result.status == "ok") == (state, state == "completed")


def test_a_base_runner_is_sent_base_frames_only(scripted):
    result = scripted.run("send(type='display', id=id, data=' '.join(sorted(request))); done()")
    assert result.displays == [{"text/plain": "code id"}]


def test_late_output_is_background_output(scripted):
    late = "send(type='stream', id=id, stream='stdout', data='late')"
    first = scripted.run(f"done(); {late}").ok()
    scripted.wait_for_text("late")
    assert scripted.run("done()").ok().record["generation_id"] == first.record["generation_id"]


def test_a_runner_that_never_says_ready_can_be_interrupted(workspace):
    kernel = workspace.start(runner="sleep 600")
    request = kernel.submit("1")
    kernel.wait_for("status", request)
    kernel.request("kernel_info_request", channel="control").ok()
    kernel.interrupt()
    result = kernel.finish(request, timeout=20)
    assert (result.state, result.record["executed"]) == ("interrupted", False)


@pytest.mark.parametrize("command", ["true", "yes", "cat /dev/zero", "no-such-runner"])
def test_a_runner_that_cannot_start_runs_nothing(workspace, command):
    kernel = workspace.start(runner=command)
    for _ in range(2):
        result = kernel.run("1", timeout=20)
        assert (result.state, result.record["executed"]) == ("prepare_failed", False)
