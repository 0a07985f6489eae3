"""
What VS Code's Jupyter extension does to a kernel, in the same order and with the same flags.
The sequences follow the extension's source of July 2026; the extension itself does not run here.
"""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import textwrap
import time
import uuid

import pytest
from debug_client import DebugClient
from jupyter_client import KernelManager

from support import TIMEOUT, Client, Workspace
from support.lingering import descendants, wait_for_state
from support.processes import wait_until_gone

NOTEBOOK = "vscode-notebook-cell:/project/My Notebook.ipynb"

WIDGETS_VERSION = """\
try:
    import ipywidgets as _VSCODE_widgets
    print("widgets " + _VSCODE_widgets.__version__)
    del _VSCODE_widgets
except ImportError:
    print("widgets absent")
"""
START_UP = """\
def _VSCODE_add_module():
    import sys, types, IPython.display
    sys.modules["vscode"] = types.ModuleType("vscode")
_VSCODE_add_module()
del _VSCODE_add_module
__vsc_ipynb_file__ = "My Notebook.ipynb"
%config Completer.use_jedi = False
import matplotlib
%matplotlib inline
"""
IN_A_THREAD = """\
def _VSCODE_background():
    import threading, traceback
    from IPython.display import display
    handle = display({{"application/vnd.test.pending": ""}}, raw=True, display_id=True)
    def work():
{body}
    def report():
        try:
            handle.update({{"application/vnd.test.result": work()}}, raw=True)
        except Exception:
            handle.update({{"application/vnd.test.error": traceback.format_exc()}}, raw=True)
    threading.Thread(target=report, daemon=True).start()
_VSCODE_background()
del _VSCODE_background
"""
NAME_CELLS = """\
def _VSCODE_name_cells(shell):
    import os, types
    plain = shell.run_cell.__func__
    def named(self, *arguments, **options):
        if options["store_history"]:
            os.environ["IPYKERNEL_CELL_NAME"] = f"<window-{self.execution_count}>"
        try:
            return plain(self, *arguments, **options)
        finally:
            os.environ.pop("IPYKERNEL_CELL_NAME", None)
    shell.run_cell = types.MethodType(named, shell)
_VSCODE_name_cells(get_ipython())
"""


class Editor(Client):
    """Starts the installed spec's command itself, in the editor's own process group."""

    def __init__(self, workspace, *options):
        workspace.cli("install", "--user", "--python", workspace.python, *options)
        spec_file = workspace.home / ".local/share/jupyter/kernels/cellgate-python/kernel.json"
        self.spec = json.loads(spec_file.read_text())
        self.workspace = workspace
        # Each has its own, since a manager removes its file whenever it is collected.
        connection_file = str(workspace.runtime / f"kernel v3{uuid.uuid4().hex}.json")
        manager = KernelManager(connection_file=connection_file, ip="127.0.0.1")
        manager.write_connection_file()
        # A stand-in for the extension host, which a signal to the kernel's group would hit.
        self.host = subprocess.Popen(["sleep", "infinity"], process_group=0)
        self.process = subprocess.Popen(
            [word.replace("{connection_file}", connection_file) for word in self.spec["argv"]],
            cwd=workspace.path,
            env=workspace.environment(self.spec.get("env")),
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=self.host.pid,
        )
        for port in manager.shell_port, manager.iopub_port:
            self._wait_for_port(port)
        super().__init__(manager, self._trouble_with_kernel)
        self.handshake()
        self.request("kernel_info_request", channel="control")
        self.widgets = self.hidden(WIDGETS_VERSION)
        self.start_up = self.hidden(START_UP)

    def _trouble_with_kernel(self):
        return None if self.process.poll() is None else f"exit status {self.process.returncode}"

    def _wait_for_port(self, port):
        while True:
            assert not self._trouble_with_kernel(), self.process.stderr.read()
            with (
                contextlib.suppress(ConnectionError),
                socket.create_connection(("127.0.0.1", port)),
            ):
                return
            time.sleep(0.01)

    def hidden(self, code):
        return self.run(code, store_history=False, stop_on_error=False).ok()

    def submit_cell(self, code, notebook=NOTEBOOK):
        return self.submit(code, stop_on_error=False, metadata={"cellId": f"{notebook}#W0"})

    def cell(self, code, notebook=NOTEBOOK):
        return self.finish(self.submit_cell(code, notebook))

    def in_a_thread(self, body):
        started = self.hidden(IN_A_THREAD.format(body=textwrap.indent(body, " " * 8)))
        transient = started.contents("display_data")[0]["transient"]
        update = self.wait_for(
            "update_display_data", where=lambda m: m["content"]["transient"] == transient
        )
        data = update["content"]["data"]
        assert "application/vnd.test.result" in data, data
        return data["application/vnd.test.result"]

    def signal_all(self, number):
        for pid in [*descendants(self.process.pid), self.process.pid]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        try:
            if self.process.poll() is None:
                self.signal_all(signal.SIGTERM)
            self.process.communicate(timeout=TIMEOUT)
            assert self.host.poll() is None, "the kernel signalled the editor"
        finally:
            for process in self.process, self.host:
                process.kill()
                process.wait()
            self.disconnect()


@pytest.fixture(scope="module")
def editor():
    with Workspace() as workspace, Editor(workspace) as made:
        yield made


def test_the_spec_is_one_that_the_editor_lists_and_activates(editor):
    spec = editor.spec
    assert spec["display_name"] not in ("Python 3", "Python 3 (ipykernel)")
    assert os.path.isabs(spec["argv"][0])
    assert spec["argv"][spec["argv"].index("-f") + 1] == "{connection_file}"
    assert spec["metadata"]["interpreter"]["path"] == editor.workspace.python


def test_start_up_prints_only_what_was_asked_for(editor):
    assert re.fullmatch(r"widgets \S+\n", editor.widgets.outputs[0]["content"]["text"])
    assert editor.start_up.outputs == []
    first = editor.hidden("import sys; print(sys.executable)").outputs[0]
    assert first["content"]["text"] == editor.workspace.python + "\n"
    assert editor.cell("import vscode; __vsc_ipynb_file__").value == "'My Notebook.ipynb'"


def test_completion_and_help_come_from_a_thread(editor):
    editor.cell("def harmonic_mean(values):\n    'Inverse of the mean of inverses.'").ok()
    completion = editor.in_a_thread("return get_ipython().kernel.do_complete('1 + harm', 8)")
    assert completion["matches"] == ["harmonic_mean"]
    assert (completion["status"], completion["cursor_start"]) == ("ok", 4)
    assert completion["metadata"]["_jupyter_types_experimental"][0]["text"] == "harmonic_mean"
    found = editor.in_a_thread("return get_ipython().kernel.do_inspect('harmonic_mean', 13, 0)")
    assert "Inverse of the mean" in found["data"]["text/plain"]


def test_the_variable_view_lists_the_users_names_alone(editor):
    editor.cell("%reset -f").ok()
    editor.cell("depth, labels = 3, ['a']").ok()
    listing = "names = %who_ls\nreturn {name: repr(globals()[name]) for name in names}"
    assert editor.in_a_thread(listing) == {"depth": "3", "labels": "['a']"}
    printed = editor.hidden("_VSCODE_names = %who_ls\nprint(_VSCODE_names)\ndel _VSCODE_names")
    assert printed.stdout == "['depth', 'labels']\n"


def test_run_by_line(editor):
    version = editor.hidden("import ipykernel; print(ipykernel.__version__)").stdout
    assert int(re.fullmatch(r"(\d+)\.\d+\.\d+\n", version)[1]) >= 6

    debug = DebugClient(editor)
    debug.start(justMyCode=True, request="attach", name="My Notebook.ipynb")
    code = "import json\ntext = json.dumps(1)\nprint(text)"
    path = debug.break_in(code, 1)
    debug.ask("setExceptionBreakpoints", filters=["uncaught"])
    request = editor.submit_cell(code)
    debug.ask("configurationDone")
    assert debug.stopped()[0]["source"]["path"] == path
    assert [debug.step("stepIn")[1] for _ in range(2)] == [2, 3]
    assert debug.evaluate("text") == "'1'"
    debug.ask("stepIn", threadId=debug.thread)
    assert editor.finish(request).stdout == "1\n"
    editor.hidden(f"import os; os.remove({path!r})")
    debug.stop()


def test_sigint_to_every_descendant_interrupts_once(editor):
    request = editor.submit_cell(
        "import time\n"
        "try:\n"
        "    print('waiting', flush=True); time.sleep(60)\n"
        "except KeyboardInterrupt:\n"
        "    time.sleep(0.3); outcome = 'cleaned up'"
    )
    editor.wait_for_text("waiting", request)
    editor.signal_all(signal.SIGINT)
    editor.finish(request)
    editor.signal_all(signal.SIGINT)
    assert editor.cell("outcome").value == "'cleaned up'"


def test_an_error_does_not_abort_the_queue(editor):
    requests = [editor.submit_cell(code) for code in ("1 / 0", "'next'")]
    assert [editor.finish(request).status for request in requests] == ["error", "ok"]


def test_a_session_from_launch_to_sigterm(workspace):
    cells = [
        "import sys; sys._getframe().f_code.co_filename",
        "import subprocess; job = subprocess.Popen(['sleep', '999']); print('busy'); job.wait()",
    ]
    with Editor(workspace) as editor:
        editor.hidden(NAME_CELLS)  # as the Interactive Window does
        first = editor.cell(cells[0])
        assert (first.value, first.reply["execution_count"]) == ("'<window-1>'", 1)
        editor.in_a_thread("return get_ipython().kernel.do_complete('sy', 2)")
        editor.wait_for_text("busy", editor.submit_cell(cells[1]))
        family = list(descendants(editor.process.pid))

    assert editor.process.returncode in (0, -signal.SIGTERM)
    assert len(family) >= 2
    wait_until_gone(*family)
    log = workspace.json("log")
    assert [cell["code"] for cell in log] == cells
    assert log[1]["state"] in ("worker_died", "cancelled", "interrupted", "completed")
    assert [cell["origin"] for cell in workspace.json("log", "--all")].count("system") == 4
    workspace.cli("check")


def test_under_linger_a_stop_loses_nothing_and_the_notebook_finds_its_kernel(workspace):
    remote = "vscode-notebook-cell://ssh-remote%2Bnode7/project/My%20Notebook.ipynb"
    with Editor(workspace, "--set", "linger=600") as first:
        session = first.cell("rows = iter('abc'); next(rows)", remote).record["session_id"]
        code = (
            "print('go')\nimport os, time\nwhile not os.path.exists('a'): time.sleep(0.01)\n7 * 6"
        )
        first.wait_for_text("go", first.submit_cell(code, remote))
    assert wait_for_state(workspace, session, "working")["notebook"] == "/project/My Notebook.ipynb"

    with Editor(workspace) as neighbour:
        assert neighbour.cell("1", "vscode-notebook-cell:/project/other.ipynb").stderr == ""
    with Editor(workspace, "--set", "linger=600") as second:
        assert session[:8] in second.cell("1", remote).stderr
        attach = second.submit_cell("%cellgate attach", remote)
        second.wait_for_text("Attached", attach)
        workspace.write("a", "")
        assert second.finish(attach).ok().value == "42"
        assert second.cell("next(rows)", remote).value == "'b'"
        sleeping = second.submit_cell("print('go'); time.sleep(999)", remote)
        second.wait_for_text("go", sleeping)
        second.signal_all(signal.SIGINT)
        assert second.finish(sleeping).state == "interrupted"
    wait_for_state(workspace, session, "waiting")
