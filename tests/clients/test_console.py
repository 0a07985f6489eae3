"""jupyter console, typed at through a pseudo-terminal."""

import signal

import pexpect
import pytest

from support import TIMEOUT
from support.lingering import wait_for_state


def open_console(workspace):
    return pexpect.spawn(
        workspace.python,
        ["-m", "jupyter_console", "--kernel", "cellgate-python"],
        cwd=workspace.path,
        env=workspace.environment({"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}),
        encoding="utf-8",
        timeout=TIMEOUT,
    )


@pytest.fixture
def console(workspace):
    workspace.cli("install", "--language", "python")
    with open_console(workspace) as terminal:
        yield terminal


def enter(console, count, keys):
    """Types at the prompt with this number, once it is drawn."""
    console.expect(rf"In \[(\x1b\[[0-9;]*m)*{count}(\x1b\[[0-9;]*m)*\]")
    console.send(keys)


def test_a_session_in_the_console(workspace, console):
    console.expect("cellgate")
    enter(console, 1, "long_variable_name = 6 * 7\r")

    # An unfinished block gets a continuation line, which takes is_complete.
    enter(console, 2, "for i in range(2):\r")
    console.expect(r"\.\.\.:")
    console.send("print(i + 700)\r")
    console.expect(r"\.\.\.:")
    console.send("\r")
    console.expect("701")

    enter(console, 3, "100 * long_var\t")
    console.expect("iable_name")
    console.send("\r")
    console.expect("4200")

    enter(console, 4, "input('na' + 'me? ').upper()\r")
    console.expect(r"name\? ")
    console.send("ada\r")
    console.expect("ADA")

    enter(console, 5, "exit\r")
    console.expect(pexpect.EOF)
    assert console.wait() == 0
    assert [cell["state"] for cell in workspace.json("log")] == ["completed"] * 5


# Debian's console loses its event loop after Ctrl-C, on ipykernel too.
@pytest.mark.current
def test_control_c_in_the_console(console):
    enter(console, 1, "import time; kept = 21; print('sle' + 'eping'); time.sleep(600)\r")
    console.expect("sleeping")
    console.sendintr()
    console.expect("KeyboardInterrupt")
    enter(console, 2, "kept * 200\r")
    console.expect("4200")


def test_a_killed_console_is_taken_up_by_the_next(workspace):
    workspace.cli("install", "--language", "python", "--set", "linger=600")
    with open_console(workspace) as first:
        enter(first, 1, "rows = iter([4100, 4200]); next(rows)\r")
        enter(first, 2, "input('na' + 'me? ').upper()\r")
        first.expect(r"name\? ")
        first.kill(signal.SIGKILL)
    session = workspace.json("log")[0]["session_id"]
    wait_for_state(workspace, session, "working")
    with open_console(workspace) as second:
        enter(second, 1, "%cellgate attach\r")
        second.expect(r"name\? ")
        second.send("ada\r")
        second.expect("ADA")
        enter(second, 3, "next(rows)\r")
        second.expect("4200")
        enter(second, 4, "exit\r")
        second.expect(pexpect.EOF)
    wait_for_state(workspace, session, None)
