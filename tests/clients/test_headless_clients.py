"""nbconvert and papermill, as a user runs them."""

import base64

import pytest

from support.notebooks import code_outputs, nbconvert, read_notebook, write_notebook


@pytest.fixture(autouse=True)
def installed(workspace):
    workspace.cli("install", "--language", "python")


def test_nbconvert_runs_pandas_and_matplotlib(workspace):
    sources = [
        "import pandas as pd\nframe = pd.DataFrame({'n': [1, 2, 3]})\nframe",
        "frame.plot();",
        "print('from Python')\n!echo from the shell",
        "import asyncio\nawait asyncio.sleep(0)\nint(frame.n.sum())",
    ]
    path = write_notebook(workspace, "a b.ipynb", *sources)
    nbconvert(workspace, path)
    table, plot, printed, total = code_outputs(path)
    assert "<table" in table[0].data["text/html"]
    assert base64.b64decode(plot[-1].data["image/png"]).startswith(b"\x89PNG")
    assert "".join(out.text for out in printed).splitlines() == ["from Python", "from the shell"]
    assert (total[0].execution_count, total[0].data["text/plain"]) == (4, "6")
    assert read_notebook(path).metadata.language_info.name == "python"
    log = workspace.json("log")
    assert [(cell["code"], cell["state"]) for cell in log] == [(s, "completed") for s in sources]


def test_nbconvert_stops_at_an_error(workspace):
    path = write_notebook(workspace, "n.ipynb", ("{}[0]", ["raises-exception"]), "1 / 0", "never")
    assert "ZeroDivisionError" in nbconvert(workspace, path, status=1).stderr
    assert [cell["state"] for cell in workspace.json("log")] == ["failed", "failed"]


def test_nbconvert_goes_on_after_a_crash_and_a_timeout(workspace):
    path = write_notebook(
        workspace,
        "n.ipynb",
        "import ctypes; print('last words'); ctypes.string_at(0)",
        "import time; time.sleep(600)",
        "print('still here')",
    )
    workspace.cli("install", "--language", "python", "--set", "cell_timeout=2")
    nbconvert(workspace, path, "--allow-errors")
    crashed, _, after = code_outputs(path)
    assert crashed[0].text == "last words\n"
    assert "SIGSEGV" in str(crashed[-1])
    assert after[0].text == "still here\n"
    states = [cell["state"] for cell in workspace.json("log")]
    assert states == ["worker_died", "timed_out", "completed"]


def test_a_saved_notebook_keeps_all_of_a_long_output(workspace):
    # Under the name python3, nbclient appends arguments that are meant for IPython.
    workspace.cli("install", "--name", "python3")
    path = write_notebook(
        workspace, "n.ipynb", "for i in range(300_000): print(i)", kernel="python3"
    )
    nbconvert(workspace, path, "--KernelSpecManager.ensure_native_kernel=False")
    printed = "".join(output.text for output in code_outputs(path)[0])
    assert printed.split() == [str(i) for i in range(300_000)]
    assert len(workspace.json("log")) == 1


@pytest.mark.current
def test_papermill_injects_parameters_and_sees_failure(workspace):
    write_notebook(workspace, "in.ipynb", ("n = 1", ["parameters"]), "print(12 // n)")
    papermill = [workspace.python, "-m", "papermill", "in.ipynb", "out.ipynb", "-p", "n"]
    workspace.execute(*papermill, "4")
    assert code_outputs(workspace / "out.ipynb")[-1][0].text == "3\n"
    assert "ZeroDivisionError" in workspace.execute(*papermill, "0", status=1).stderr
    assert len({cell["session_id"] for cell in workspace.json("log")}) == 2
