"""What notebooks and libraries do to their interpreter, and get away with on ipykernel."""

import time

import pytest

IMPORTS = "import asyncio, builtins, gc, io, os, pickle, subprocess, sys\n"


@pytest.mark.parametrize(
    "claim",
    [
        "sys.stdout.fileno() != sys.__stdout__.fileno()",
        "any(holder is globals() for holder in gc.get_referrers(pickle))",
        "asyncio.create_task(asyncio.sleep(0)) in asyncio.all_tasks() - {asyncio.current_task()}",
        "all(pickle.loads(pickle.dumps(f)) is f for f in (asyncio.run, asyncio.get_running_loop))",
        "pickle.loads(pickle.dumps([host, sys.stderr])) == [host, sys.stderr]",
        "eval('get_ipython', {})() is get_ipython() and not hasattr(builtins, 'exit')",
        "__import__('xml').dom.minidom.parseString('<a/>').hasChildNodes()",
        "get_ipython().find_line_magic('ed') is not None",
    ],
)
def test_what_holds_on_ipykernel(ipython, claim):
    assert ipython.run(IMPORTS + claim).ok().value == "True"


def test_a_saved_session_loads_in_any_python(ipython):
    result = ipython.run(
        IMPORTS + "load = 'import pickle, sys; print(pickle.load(sys.stdin.buffer))'\n"
        "subprocess.run([sys.executable, '-c', load], input=pickle.dumps({'host': host}))"
    )
    assert result.stdout == "{'host': None}\n"


def test_a_file_made_from_stdout_can_be_dropped(ipython):
    result = ipython.run(
        IMPORTS + "with os.fdopen(sys.stdout.fileno(), 'w') as file: print('a', file=file)\n"
        "with open('data', 'w'):\n"
        "    os.system('echo b'); subprocess.run(['echo', 'c'], stdout=sys.stdout)"
    )
    assert result.ok().stdout == "a\nb\nc\n"
    assert (ipython.workspace / "data").read_text() == ""


FORWARD_C_OUTPUT = """
import ctypes, os, select, sys, threading, time
libc, (reading, writing), saved = ctypes.CDLL(None), os.pipe(), os.dup(1)
os.dup2(writing, 1); os.close(writing)
def forward():
    while select.select([], [1], [], 0)[1]: time.sleep(0.001)
    time.sleep(0.02)
    while data := os.read(reading, 1024): sys.stdout.write(data.decode())
thread = threading.Thread(target=forward); thread.start()
for _ in range(2000): libc.printf(b"%049d\\n", 0)
os.dup2(saved, 1); thread.join()
"""


def test_a_thread_can_forward_c_output_from_a_full_pipe(any_kernel):
    assert any_kernel.run(FORWARD_C_OUTPUT).stdout == ("0" * 49 + "\n") * 2000


def test_a_stream_writes_through_its_class_and_to_its_echo(ipython):
    result = ipython.run(
        IMPORTS + "sys.stderr.echo = log = io.StringIO()\n"
        "print('a', file=sys.stderr); type(sys.stderr).write(sys.stderr, 'b')\n"
        "sys.stderr.echo = None\nlog.getvalue()"
    )
    assert (result.stderr, result.value) == ("a\nb", repr("a\nb"))


def test_a_replaced_input_lasts_for_its_cell(ipython):
    assert ipython.run(IMPORTS + "builtins.input = str\ninput('own')").value == "'own'"
    assert ipython.run("input()", inputs=["typed"]).value == "'typed'"


def test_a_mocked_process_id_is_not_taken_for_a_fork(ipython):
    ipython.run(IMPORTS + "real, os.getpid = os.getpid, int").ok()
    ipython.run("os.getpid = real").ok()


def test_a_loop_left_suspended_does_not_end_the_runner(ipython):
    code = "other = asyncio.new_event_loop(); asyncio._set_running_loop(other)"
    ipython.run(IMPORTS + code).ok()
    ipython.run("asyncio._set_running_loop(None); other.close()").ok()


def test_a_request_that_meets_a_callback_leaving_the_loop_is_served(ipython):
    ipython.run(
        IMPORTS + "import time\nsoon = asyncio.get_event_loop().call_soon\n"
        "soon(lambda: (time.sleep(0.1), soon(sys.exit)));"
    ).ok()
    assert ipython.run("1").value == "1"


def test_a_toolkit_without_a_window_is_not_polled(ipython):
    ipython.run(
        "from IPython.terminal import pt_inputhooks\n"
        "calls = []\npt_inputhooks.register('idle', calls.append)\n%gui idle"
    ).ok()
    time.sleep(0.1)
    # It is tried after each request: the cell, and perhaps the saving of its variables.
    assert ipython.run("%gui\nlen(calls)").value in ("1", "2")


def test_a_local_module_is_found_while_the_runner_imports_its_own(ipython):
    ipython.workspace.write("nearby.py", "")
    ipython.run(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "from cellgate_runner.base.importhooks import own_imports\n"
        "with own_imports(): ThreadPoolExecutor().submit(__import__, 'nearby').result()"
    ).ok()


def test_a_package_of_the_user_gains_no_submodules(kernel):
    kernel.workspace.write("packaging/__init__.py", "")
    assert kernel.run("import packaging; hasattr(packaging, 'version')").value == "False"


def test_an_older_python_is_named(workspace):
    (workspace.outside / "sitecustomize.py").write_text("import sys; sys.hexversion = 0x030812F0")
    result = workspace.start(env={"PYTHONPATH": str(workspace.outside)}).run("1")
    assert "needs Python 3.9 or later" in result.reply["evalue"]


def test_names_that_a_stand_in_lacks_come_from_the_real_ipykernel(ipython):
    ipython.run(
        "import ipykernel.inprocess.ipkernel, ipykernel.zmqshell\n"
        "from ipykernel import write_connection_file\n"
        "from ipykernel.zmqshell import KernelMagics\n"
        "assert isinstance(get_ipython(), ipykernel.zmqshell.ZMQInteractiveShell)\n"
        "assert not hasattr(ipykernel.zmqshell, 'absent')"
    ).ok()
