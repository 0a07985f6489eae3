"""What an outside runner says at the wrong time, or badly, stays out of the running cell."""

import shlex
import sys

import pytest

from support import SOURCE

COMMAND = shlex.join([sys.executable, str(SOURCE / "tests/runners/scripted_runner.py")])


@pytest.fixture(scope="module")
def scripted(shared_workspace):
    return shared_workspace.start(runner=COMMAND)


@pytest.mark.parametrize("stray_id", ["''", "str(int(id) - 1)"])
def test_background_output_is_not_the_running_cells(scripted, stray_id):
    earlier = scripted.submit("done()")
    scripted.finish(earlier).ok()
    result = scripted.run(f"send(type='stream', id={stray_id}, data='stray'); done()").ok()
    assert result.stdout == ""
    scripted.wait_for_text("stray", earlier)
    assert scripted.workspace.cli("show", result.record["cell_id"], "--raw").stdout == ""


def test_a_payload_that_is_not_json_does_not_spoil_the_reply(scripted):
    reply = scripted.run("done(parts=[2, 2]); write(b'[x{y')").ok().reply
    assert (reply["payload"], reply["user_expressions"]) == ([], {})
