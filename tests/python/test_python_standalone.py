"""`cellgate runner python`, spoken to directly in base frames."""

import json
import os
import signal
import subprocess

import pytest

from support import TIMEOUT


class Runner:
    def __init__(self, python, script):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([python, script], start_new_session=True, **pipes)

    def send(self, **frame):
        self.process.stdin.write(json.dumps(frame).encode() + b"\n")
        self.process.stdin.flush()

    def read_to(self, kind):
        frames = [json.loads(self.process.stdout.readline())]
        while frames[-1]["type"] != kind:
            frames.append(json.loads(self.process.stdout.readline()))
        return [frame for frame in frames if frame["type"] != "environment"]


@pytest.fixture
def far(workspace, python39):
    workspace.write("runner.py", workspace.cli("runner", "python").stdout)
    runner = Runner(python39, workspace / "runner.py")
    with runner.process:
        assert len(runner.read_to("ready")) == 1
        yield runner
        runner.process.kill()


def test_a_base_cell_is_answered_in_base_frames(far):
    far.send(id="a", code="import os\nos.write(2, b'raw')")
    started, stream, display, done = far.read_to("done")
    assert (started["id"], started["count"]) == ("a", 1)
    assert stream == {"type": "stream", "id": "a", "stream": "stderr", "data": "raw"}
    assert display == {"type": "display", "id": "a", "data": "3"}
    assert (done["exit_code"], done["cancelled"], done["error"]) == (0, False, None)

    far.send(id="b", code="raise SystemExit(3)")
    started, done = far.read_to("done")
    assert (started["count"], done["exit_code"], done["error"]["name"]) == (2, 3, "SystemExit")
    assert "SystemExit: 3" in done["error"]["traceback"]
    far.send(type="exit")
    assert far.process.wait(TIMEOUT) == 0


@pytest.mark.parametrize("how", ["frame", "signal"])
def test_an_interrupt_just_after_started_is_not_lost(far, how):
    far.send(id="a", code="while True: pass")
    far.read_to("started")
    if how == "frame":
        far.send(type="interrupt")
    else:
        os.killpg(far.process.pid, signal.SIGINT)
    assert far.read_to("done")[-1]["cancelled"] is True


def test_it_finishes_its_input_before_it_leaves(far):
    far.send(id="a", code="import time; time.sleep(0.05); 1")
    far.process.stdin.close()
    assert far.read_to("done")[1]["data"] == "1"
    assert far.process.wait(TIMEOUT) == 0


def test_it_dies_with_its_link_even_while_it_holds_the_gil(far):
    far.send(id="a", code="import itertools; sum(itertools.repeat(1, 10**12))")
    far.read_to("started")
    far.process.stdout.close()
    assert far.process.wait(TIMEOUT) == -signal.SIGKILL


def test_only_python_has_one(workspace):
    assert "cellgate runner python" in workspace.cli("runner", "r", status=2).stderr
