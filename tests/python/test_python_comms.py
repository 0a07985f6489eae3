"""Comms, widgets, and the ways in which libraries find out that they are in a notebook."""

import os
from pathlib import Path

import pytest

ECHO = """
from ipykernel.comm import Comm
def on_open(comm, opening):
    @comm.on_msg
    def on_msg(msg):
        exec(msg['content']['data'].get('run', ''), globals())
        comm.send(msg['content']['data'], {'m': 1}, [b[::-1] for b in msg['buffers']])
    comm.on_close(lambda msg: print('closed'))
get_ipython().kernel.comm_manager.register_target('echo', on_open)
"""


def tell(kernel, msg_type, comm_id, data=None, buffers=None, **content):
    """Sends a comm message, and returns what was published for it."""
    content.update(comm_id=comm_id, data=data or {})
    return kernel.wait_idle(kernel.send(msg_type, content, buffers=buffers))[1:-1]


@pytest.fixture(scope="module", params=["ipython", "standalone"])
def echo(request, lasting):
    kernel = lasting(request.param)
    kernel.run(ECHO).ok()
    assert tell(kernel, "comm_open", "e", target_name="echo") == []
    return kernel


def test_buffers_and_odd_data_go_both_ways(echo):
    data, large = {"n": 2**70, "s": "\0é"}, bytes(range(256)) * 4000
    (answer,) = tell(echo, "comm_msg", "e", data, [b"ab\n", b"", large])
    assert answer["content"] == {"comm_id": "e", "data": data}
    assert answer["metadata"]["m"] == 1
    assert [bytes(buffer) for buffer in answer["buffers"]] == [b"\nba", b"", large[::-1]]


def test_comms_are_listed_and_closed(echo):
    tell(echo, "comm_open", "other", target_name="echo")
    listed = echo.request("comm_info_request", {"target_name": "echo"}).reply["comms"]
    assert listed == {"e": {"target_name": "echo"}, "other": {"target_name": "echo"}}
    assert echo.request("comm_info_request", {"target_name": "none"}).reply["comms"] == {}
    assert tell(echo, "comm_close", "other")[0]["content"]["text"].startswith("closed")
    assert list(echo.request("comm_info_request").reply["comms"]) == ["e"]


def test_an_unknown_target_is_closed_and_an_unknown_comm_ignored(echo):
    (closing,) = tell(echo, "comm_open", "lost", target_name="nobody")
    assert (closing["msg_type"], closing["content"]["comm_id"]) == ("comm_close", "lost")
    assert tell(echo, "comm_msg", "lost") == []


def test_a_callback_may_fail_or_be_interrupted(echo):
    failure = tell(echo, "comm_msg", "e", {"run": "1 / 0"})
    assert "ZeroDivisionError" in "".join(message["content"]["text"] for message in failure)
    slow = {"comm_id": "e", "data": {"run": "import time; print('go'); time.sleep(60)"}}
    request = echo.send("comm_msg", slow)
    echo.wait_for_text("go", request)
    echo.interrupt()
    echo.wait_idle(request, timeout=10)
    assert len(tell(echo, "comm_msg", "e")) == 1


def test_a_cell_can_await_a_comm_message(echo):
    request = echo.submit("import asyncio\nanswer = asyncio.Future()\nprint('go')\nawait answer")
    echo.wait_for_text("go", request)
    tell(echo, "comm_msg", "e", {"run": "answer.set_result(9)"})
    assert echo.finish(request).value == "9"


@pytest.fixture(scope="module")
def notebook(start, shared_workspace, tmp_path_factory):
    """Without ipykernel. The differential tests run these libraries with it."""
    import IPython

    site = tmp_path_factory.mktemp("site")
    for entry in Path(IPython.__file__).parents[1].iterdir():
        if not entry.name.startswith(("ipykernel", "zmq", "pyzmq", "jupyter_client")):
            (site / entry.name).symlink_to(entry)
    return start("bare", shared_workspace, env={"PYTHONPATH": str(site)})


@pytest.mark.parametrize("with_ipykernel", [True, False])
def test_the_marks_of_a_notebook_are_there(request, with_ipykernel):
    notebook = request.getfixturevalue("kernel" if with_ipykernel else "notebook")
    notebook.run(
        "import sys, importlib.util, ipykernel\n"
        "from ipykernel.kernelapp import IPKernelApp\n"
        "shell = get_ipython()\n"
        "assert str(type(shell)) == \"<class 'ipykernel.zmqshell.ZMQInteractiveShell'>\"\n"
        "assert isinstance(shell, sys.modules['ipykernel.zmqshell'].ZMQInteractiveShell)\n"
        "assert 'IPKernelApp' in shell.config and ipykernel.version_info >= (6, 18)\n"
        "assert importlib.util.find_spec('ipykernel') and 'zmq' not in sys.modules\n"
        "assert IPKernelApp.instance().kernel is shell.kernel\n"
        "assert 'shell_port' in open(ipykernel.get_connection_file()).read()\n"
        "assert 'get_parent' in shell.kernel.get_parent()['content']['code']"
    ).ok()
    assert notebook.info["implementation"] == "cellgate"


def test_pandas_and_matplotlib_show_richly(notebook):
    result = notebook.run(
        "import pandas, matplotlib.pyplot as plt\nplt.plot([1, 2])\n"
        "assert pandas.get_option('display.max_columns') == 20\npandas.DataFrame({'a': [1]})"
    )
    assert "<table" in result.ok().contents("execute_result")[0]["data"]["text/html"]
    assert "image/png" in result.displays[0]
    assert "image/png" in notebook.run("%matplotlib inline\nplt.plot([3]);").displays[0]


def test_completion_from_a_thread_updates_a_display_after_idle(shared_workspace, notebook):
    os.mkfifo(shared_workspace / "idle")
    request = notebook.submit(
        "%config Completer.use_jedi = False\n"
        "import threading\nhandle = display({'a/b': ''}, raw=True, display_id=True)\n"
        "complete = get_ipython().kernel.do_complete\n"
        "work = lambda: handle.update({'a/b': complete('zi', 2)}, raw=True)\n"
        "threading.Thread(target=lambda: (open('idle').read(), work())).start()",
        store_history=False,
    )
    notebook.finish(request).ok()
    (shared_workspace / "idle").write_text("")
    update = notebook.wait_for("update_display_data", request)
    assert "zip" in update["content"]["data"]["a/b"]["matches"]


def test_hooks_can_take_displays_and_text(notebook):
    result = notebook.run(
        "import sys\ntaken = []\nsources = get_ipython().display_pub, sys.stderr\n"
        "for source in sources: source.register_hook(taken.append)\n"
        "display(1); sys.stderr.write('x')\n"
        "for source in sources: source.unregister_hook(taken.append)\n"
        "[message['msg_type'] for message in taken]"
    )
    assert (len(result.outputs), result.value) == (1, "['display_data', 'stream']")


def test_the_rest_of_an_installed_ipykernel_can_be_imported(kernel):
    """On a kernel of its own, since this loads debugpy, which takes breakpoint() for itself."""
    code = "from jupyter_client.kernelspec import get_kernel_spec\nget_kernel_spec('python3').argv"
    assert "ipykernel_launcher" in kernel.run(code).ok().value


def model_id(result, name):
    states = result.contents("comm_open")
    return next(c["comm_id"] for c in states if c["data"]["state"]["_model_name"] == name)


@pytest.mark.current
def test_moving_a_slider_reruns_interact_inside_its_output(notebook):
    result = notebook.run("import ipywidgets\nipywidgets.interact(lambda n: print(n * 2), n=1);")
    change = {"method": "update", "state": {"value": 3}, "buffer_paths": []}
    messages = tell(notebook, "comm_msg", model_id(result.ok(), "IntSliderModel"), change)
    contents = [message["content"] for message in messages]
    steps = [c.get("text") or c.get("data", {}).get("state", {}).get("msg_id") for c in contents]
    request = messages[0]["parent_header"]["msg_id"]
    assert [step for step in steps if step is not None] == [request, "6\n", ""]


@pytest.mark.current
def test_an_output_widget_works_inside_capture(notebook):
    notebook.run("%%capture\nimport ipywidgets\nwith ipywidgets.Output(): entered = 1").ok()
    assert notebook.run("entered").value == "1"


@pytest.mark.current
def test_widgets_carry_bytes_and_update_from_threads(notebook):
    result = notebook.run("import ipywidgets, threading\nimage = ipywidgets.Image(value=b'ab')")
    change = {"method": "update", "state": {}, "buffer_paths": [["value"]]}
    tell(notebook, "comm_msg", model_id(result.ok(), "ImageModel"), change, [b"cd"])
    assert notebook.run("bytes(image.value)").value == "b'cd'"
    request = notebook.submit("threading.Timer(0.05, setattr, [image, 'value', b'ef']).start()")
    assert bytes(notebook.wait_for("comm_msg", request)["buffers"][0]) == b"ef"


@pytest.mark.current
@pytest.mark.parametrize(
    ("code", "mime_type"),
    [
        (
            "import tqdm.auto\nlist(tqdm.auto.trange(2));",
            "application/vnd.jupyter.widget-view+json",
        ),
        ("import rich\nrich.print('[b]x')", "text/html"),
    ],
)
def test_libraries_choose_their_notebook_form(notebook, code, mime_type):
    assert mime_type in notebook.run(code).ok().displays[0]
