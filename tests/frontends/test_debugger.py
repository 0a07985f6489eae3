"""Jupyter's debug protocol, request by request."""

import os
from pathlib import Path

import pytest
from debug_client import DebugClient, by_name

AREA = """\
def area(width, height):
    product = width * height
    return product
"""
USE_AREA = """\
side = 3
result = area(side, 4)
print(result)
"""


@pytest.fixture
def debug(shared_kernel):
    """Each test attaches anew to one kernel, as a user does who turns the debugger off and on."""
    client = DebugClient(shared_kernel)
    client.start()
    yield client
    client.stop()


def run_to_breakpoint(debug, code, *lines, **options):
    debug.break_in(code, *lines, **options)
    request = debug.kernel.submit(code)
    debug.stopped()
    return request


def test_stops_steps_and_shows_only_the_users_frames(debug):
    debug.kernel.run(AREA).ok()
    request = run_to_breakpoint(debug, USE_AREA, 1)
    assert [frame["line"] for frame in debug.stack] == [1]
    assert debug.step("next")[1] == 2
    assert debug.step("stepIn") == ("area", 2)
    assert [frame["line"] for frame in debug.stack] == [2, 2]
    assert debug.ask("source", source=debug.stack[0]["source"])["content"] == AREA
    assert debug.step("next") == ("area", 3)
    assert debug.step("stepOut")[1] == 2
    assert debug.step("next")[1] == 3
    debug.resume()
    assert debug.kernel.finish(request).ok().stdout == "12\n"


@pytest.mark.parametrize("command", ["next", "stepIn", "stepOut"])
def test_a_step_past_the_last_line_ends_there(debug, command):
    request = run_to_breakpoint(debug, "last = 1\nprint(last)", 2)
    debug.ask(command, threadId=debug.thread)
    assert debug.kernel.finish(request).ok().stdout == "1\n"
    assert debug.kernel.run("last + 1").value == "2"


def test_variables_at_a_breakpoint_can_be_read_changed_and_kept(debug):
    code = (
        "class Badge:\n"
        "    def _repr_html_(self): return '<b>gold</b>'\n"
        "def award(points):\n"
        "    badge, ranks = Badge(), {'first': [1, 2]}\n"
        "    return points\n"
        "award(7)"
    )
    request = run_to_breakpoint(debug, code, 5)
    frame = debug.stack[0]["id"]
    local = debug.scope("Locals")
    assert (local["points"]["value"], local["points"]["type"]) == ("7", "int")
    assert debug.children(local["ranks"])["'first'"]["value"] == "[1, 2]"
    assert not {"In", "Out", "_i1", "_oh", "host"} & debug.scope("Globals").keys()
    rich = debug.ask("richInspectVariables", variableName="badge", frameId=frame)
    assert rich["data"]["text/html"] == "<b>gold</b>"
    names = {"srcVariableName": "ranks", "dstVariableName": "kept"}
    copy = debug.ask("copyToGlobals", **names, srcFrameId=frame)
    assert (copy["value"], copy["type"]) == ("{'first': [1, 2]}", "dict")
    members = debug.ask("variables", variablesReference=copy["variablesReference"])["variables"]
    assert [member["value"] for member in members] == ["[1, 2]"]
    assert debug.evaluate("points * 2") == "14"
    debug.evaluate("points = 9")
    debug.resume()
    assert debug.kernel.finish(request).value == "9"
    assert debug.kernel.run("kept").value == "{'first': [1, 2]}"
    latest = debug.kernel.run("get_ipython().kernel.get_parent('control')['msg_type']")
    assert latest.value == "'debug_request'"


def test_what_was_changed_at_a_breakpoint_is_not_taken_for_the_cells_work(debug, shared_workspace):
    request = run_to_breakpoint(debug, "price = 1\ntotal = price", 2)
    debug.evaluate("price = 5")
    debug.resume()
    debug.kernel.finish(request).ok()
    debug.kernel.run("with open('total.txt', 'w') as file:\n    print(total, file=file)").ok()
    assert (shared_workspace / "total.txt").read_text() == "5\n"
    assert "uncertain" in shared_workspace.cli("why", "total.txt").stdout


def test_variables_between_cells(debug):
    debug.kernel.run(
        "from IPython.display import Image, Markdown\n"
        "_id, note, table = 5, Markdown('*hi*'), {'rows': list(range(2000))}\n"
        "picture = Image(b'\\x89PNG\\r\\n\\x1a\\n', format='png')\n"
        "class Shy:\n"
        "    def __repr__(self): raise ValueError\n"
        "shy = Shy()"
    ).ok()
    variables = by_name(debug.ask("inspectVariables"))
    assert variables["_id"]["value"] == "5"
    assert "ValueError" in variables["shy"]["value"]
    assert not {"In", "Out", "get_ipython", "_i", "_", "__name__", "host"} & variables.keys()
    assert debug.children(variables["note"])["data"]["value"] == "'*hi*'"
    rows = debug.children(variables["table"])["'rows'"]
    assert len(debug.children(rows)) == 501
    page = debug.ask("variables", variablesReference=rows["variablesReference"], start=900, count=1)
    assert [(v["evaluateName"], v["value"]) for v in page["variables"]] == [
        ("table['rows'][900]", "900")
    ]
    assert debug.ask("richInspectVariables", variableName="note")["data"]["text/markdown"] == "*hi*"
    picture = debug.ask("richInspectVariables", variableName="picture")["data"]["image/png"]
    assert picture.strip() == "iVBORw0KGgo="


def test_a_reloaded_page_finds_the_session_as_it_was(debug):
    code = "for turn in range(5):\n    seen = turn"
    request = run_to_breakpoint(debug, code, 2, condition="turn == 3")
    assert debug.evaluate("turn") == "3"
    info = debug.ask("debugInfo")
    assert (info["isStarted"], info["stoppedThreads"]) == (True, [debug.thread])
    assert info["breakpoints"] == [
        {
            "source": debug.stack[0]["source"]["path"],
            "breakpoints": [{"line": 2, "condition": "turn == 3"}],
        }
    ]
    debug.resume()
    debug.kernel.finish(request).ok()
    assert debug.ask("debugInfo")["stoppedThreads"] == []


def test_a_cells_file_has_the_name_that_a_client_computes(debug):
    info = debug.ask("debugInfo")
    path = debug.ask("dumpCell", code="print('é')\n")["sourcePath"]
    assert (info["hashMethod"], info["hashSeed"]) == ("Murmur2", 0xC70F6907)
    assert path == f"{info['tmpFilePrefix']}3675408669{info['tmpFileSuffix']}"
    assert Path(path).read_text() == "print('é')\n"
    assert Path(path).parent.stat().st_mode & 0o077 == 0


def test_blank_lines_and_magics_do_not_move_a_breakpoint(debug):
    request = run_to_breakpoint(debug, "\n\nwhere = %pwd\nmark = 'a'\nmark = 'b'", 5)
    assert (debug.stack[0]["line"], debug.evaluate("mark")) == (5, "'a'")
    debug.resume()
    debug.kernel.finish(request).ok()


def test_steps_enter_an_installed_package_but_not_the_standard_library(debug):
    debug.kernel.run("import json, packaging.version").ok()
    request = run_to_breakpoint(debug, "text = json.dumps(1.5)\npackaging.version.parse(text)", 1)
    assert debug.step("stepIn")[1] == 2
    assert debug.step("stepIn")[0] == "parse"
    debug.resume()
    debug.kernel.finish(request).ok()


def test_stops_in_an_imported_module(debug, shared_workspace):
    module = shared_workspace.write("scaling.py", "def double(x):\n    return 2 * x\n")
    debug.kernel.run("import scaling").ok()
    paths = {entry["name"]: entry["path"] for entry in debug.ask("modules")["modules"]}
    assert paths["scaling"] == str(module)
    assert debug.ask("source", source={"path": str(module)})["content"] == module.read_text()
    debug.ask("setBreakpoints", source={"path": str(module)}, breakpoints=[{"line": 2}])
    request = debug.kernel.submit("scaling.double(21)")
    assert debug.stopped()[0]["name"] == "double"
    debug.resume()
    assert debug.kernel.finish(request).value == "42"


@pytest.mark.parametrize(
    "code",
    [
        "import threading\ndef work():\n    found = 1\n"
        "worker = threading.Thread(target=work); worker.start(); worker.join()",
        "import asyncio\nawait asyncio.sleep(0)\nfound = 1",
    ],
    ids=["thread", "await"],
)
def test_stops_in_threads_and_coroutines(debug, code):
    request = run_to_breakpoint(debug, code, 3)
    assert debug.stack[0]["line"] == 3
    debug.resume()
    debug.kernel.finish(request).ok()


def test_stops_at_a_raised_exception_and_at_a_breakpoint_call(debug):
    request = debug.kernel.submit("def halt():\n    breakpoint()\n    return 1\nhalt()")
    assert debug.stopped()[0]["name"] == "halt"
    debug.resume()
    debug.kernel.finish(request).ok()

    debug.ask("setExceptionBreakpoints", filters=["raised"])
    request = debug.kernel.submit("ratio = 0\n1 / ratio")
    assert debug.stopped()[0]["line"] == 2
    assert "ZeroDivisionError" in debug.ask("exceptionInfo", threadId=debug.thread)["exceptionId"]
    debug.resume()
    assert debug.kernel.finish(request).state == "failed"


def test_pauses_a_running_cell(debug):
    request = debug.kernel.submit("going = True\nprint('go')\nwhile going:\n    pass")
    debug.kernel.wait_for_text("go", request)
    debug.ask("pause", threadId=1)
    debug.stopped()
    debug.evaluate("going = False")
    debug.resume()
    debug.kernel.finish(request).ok()


def test_an_interrupt_at_a_breakpoint_leaves_the_debugger_working(debug):
    code = "before = 1\nafter = 2"
    request = run_to_breakpoint(debug, code, 2)
    debug.kernel.interrupt()
    assert debug.kernel.finish(request).state == "interrupted"
    request = debug.kernel.submit(code)
    assert debug.stopped()[0]["line"] == 2
    debug.resume()
    debug.kernel.finish(request).ok()


# debugpy replaces a file's breakpoints by removing all and adding each. This lets a cell go on
# between the two, and waits for it.
RUN_IN_THE_GAP = """\
import os, threading, time
from _pydevd_bundle.pydevd_api import PyDevdAPI
passed = threading.Event()
remove = PyDevdAPI.remove_all_breakpoints
def remove_and_wait(*arguments):
    remove(*arguments)
    open("go", "w").close()
    passed.wait(60)
PyDevdAPI.remove_all_breakpoints = remove_and_wait
"""


def test_a_breakpoint_holds_while_the_client_sends_it_again(workspace, kernel):
    """JupyterLab does so a second after a cell begins."""
    code = "print('on')\nwhile not os.path.exists('go'): time.sleep(0.01)\nhere = 1\npassed.set()"
    debug = DebugClient(kernel)
    debug.start()
    debug.break_in(code, 3)
    kernel.run(RUN_IN_THE_GAP).ok()
    request = kernel.submit(code)
    kernel.wait_for_text("on", request)
    debug.break_in(code, 3)
    workspace.write("go", "")
    assert debug.stopped()[0]["line"] == 3
    debug.resume()
    kernel.finish(request).ok()


def test_a_forked_worker_passes_a_breakpoint(debug):
    code = (
        "import multiprocessing\n"
        "def square(x):\n"
        "    return x * x\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "    print(pool.map(square, [3]))"
    )
    debug.break_in(code, 3)
    assert debug.kernel.run(code).stdout == "[9]\n"


def test_disconnecting_resumes_the_cell_and_keeps_the_kernel(debug):
    code = "kept = 1\nkept += 1"
    request = run_to_breakpoint(debug, code, 2)
    debug.ask("disconnect", terminateDebuggee=True)
    debug.kernel.finish(request).ok()
    info = debug.ask("debugInfo")
    assert (info["isStarted"], info["breakpoints"], info["stoppedThreads"]) == (False, [], [])
    assert debug.kernel.run("import sys; kept, sys.gettrace()").value == "(2, None)"
    debug.kernel.run(code).ok()


@pytest.mark.parametrize(
    ("command", "arguments", "cause"),
    [
        ("stepBack", {}, "no stepBack request"),
        ("terminate", {}, "no terminate request"),
        ("dumpCell", {}, "code"),
        ("source", {"source": {"path": "missing.py"}}, "no source for missing.py"),
        ("richInspectVariables", {"variableName": "print(1)"}, "name of a variable"),
        ("richInspectVariables", {"variableName": "missing"}, "no variable named missing"),
        ("variables", {"variablesReference": 2**31 - 1}, "list the variables again"),
    ],
)
def test_a_bad_request_fails_with_its_cause(debug, command, arguments, cause):
    response = debug.attempt(command, **arguments)
    assert not response["success"]
    assert cause in response["message"]


def test_debugging_opens_no_port_and_leaves_no_trace_in_the_record(debug):
    code = "import os\nos.getpid()"
    request = run_to_breakpoint(debug, code, 2)
    debug.ask("dumpCell", code="another = 'cell'")
    debug.resume()
    result = debug.kernel.finish(request)
    assert (result.record["files_read"], result.record["files_written"]) == ([], [])

    held = {os.readlink(link) for link in Path(f"/proc/{result.value}/fd").iterdir()}
    table = Path(f"/proc/{result.value}/net/tcp").read_text().splitlines()[1:]
    assert not held & {f"socket:[{row.split()[9]}]" for row in table}


def test_time_at_a_breakpoint_is_not_the_cells(workspace):
    debug = DebugClient(workspace.start(cell_timeout=1))
    debug.start()
    request = run_to_breakpoint(debug, "import time\nprint('resumed')\ntime.sleep(60)", 2)
    debug.evaluate("time.sleep(1.5)")
    debug.resume()
    result = debug.kernel.finish(request)
    assert (result.stdout, result.state) == ("resumed\n", "timed_out")

    folder = Path(debug.ask("debugInfo")["tmpFilePrefix"])
    debug.kernel.shutdown()
    assert not folder.exists()


def test_the_debugger_starts_again_after_the_runner_died(kernel):
    debug = DebugClient(kernel)
    debug.start()
    assert kernel.run("import os; os.abort()").state == "worker_died"
    kernel.run("1").ok()
    assert not debug.ask("debugInfo")["isStarted"]
    debug.start()
    request = run_to_breakpoint(debug, "again = 1", 1)
    debug.resume()
    kernel.finish(request).ok()


def test_it_is_offered_only_with_debugpy_and_never_to_an_agent(
    shared_kernel, workspace, bare_python
):
    assert "debugger" in shared_kernel.info["supported_features"]
    for kernel in workspace.start(python=bare_python), workspace.start(origin="agent"):
        assert "debugger" not in kernel.info.get("supported_features", [])
        assert not DebugClient(kernel).attempt("initialize")["success"]
