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


def with_parts(call, *parts):
    return f"{call}parts={list(map(len, parts))}); write({b''.join(parts)})"


@pytest.mark.parametrize("parts", [(b"[x", b"{y"), (b"[]\0", b'{"a": }'), (b"{}", b"[]")])
def test_a_payload_that_is_not_json_does_not_spoil_the_reply(scripted, parts):
    reply = scripted.run(with_parts("done(", *parts)).ok().reply
    assert (reply["payload"], reply["user_expressions"]) == ([], {})


PUBLISH = "send(type='publish', id=id, msg_type='display_data', "


@pytest.mark.parametrize(
    "parts",
    [
        (b'{"data": ',),
        (b"[]",),
        (b"{}\0",),
        (b"{}", b"{x"),
        (b'{"a":' * 3000 + b"1" + b"}" * 3000,),
    ],
    ids=["cut short", "no object", "NUL", "metadata", "too deep"],
)
def test_a_display_that_is_not_json_is_dropped_with_a_notice(scripted, parts):
    result = scripted.run(with_parts(PUBLISH, *parts) + "; done()").ok()
    assert (result.displays, result.record["totals"]["outputs"]) == ([], 0)
    assert "display_data message was dropped" in result.stderr


def test_large_integers_and_lone_surrogates_pass_through_unchanged(scripted):
    content = b'{"data": {"application/json": [%d, "\\ud800"]}, "metadata": {}}' % 2**70
    result = scripted.run(with_parts(PUBLISH, content) + "; done()").ok()
    assert result.displays == [{"application/json": [2**70, "\ud800"]}]
