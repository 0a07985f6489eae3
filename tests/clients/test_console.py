"""jupyter console, typed at through a pseudo-terminal."""

import pexpect
import pytest

from support import TIMEOUT


@pytest.fixture
def console(workspace):
    workspace.cli("install", "--language", "python")
    terminal = pexpect.spawn(
        workspace.python,
        ["-m", "jupyter_console", "--kernel", "cellgate-python"],
        cwd=workspace.path,
        env=workspace.environment({"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}),
        encoding="utf-8",
        timeout=TIMEOUT,
    )
    yield terminal
    terminal.close(force=True)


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
