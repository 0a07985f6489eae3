"""IPython's own features, which must all work as they do on ipykernel."""

import contextlib
import json
import os
import re
import sqlite3
from pathlib import Path

import pytest


def plain(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("!echo shell", "shell"),
        ("lines = !echo caught\nprint(lines)", "['caught']"),
        ("for n in [1]:\n    %time print('inner')", "Wall time"),
        ("%%bash\necho script", "script"),
        ("%%capture held\nprint('x'); display(1)\n", ""),
        ("import asyncio\n%autoawait", "asyncio"),
        ("if True:\n    /print 1 2", "1 2"),
        (",print a b", "a b"),
        (">>> print('pasted')", "pasted"),
        ("%pip --version", "restart the kernel"),
        (
            "%config Completer.use_jedi = False\nprint(get_ipython().Completer.use_jedi)\n"
            "%config Completer.use_jedi = True",
            "False",
        ),
        ("def listed():\n    names = %who_ls\n    return names\nprint(listed())", "'listed'"),
        ("import urllib, xmlrpc; print(urllib.request.quote(' '), xmlrpc.client)", "%20 <module"),
        ("def down(n): return n and down(n - 1)\nprint(down(2000))", "0"),
        ("%connect_info", "shell_port"),
        ("import IPython; print(IPython.embed.__module__)", "IPython.terminal.embed"),
    ],
)
def test_special_syntax(ipython, code, printed):
    result = ipython.run(code).ok()
    assert printed in result.stdout if printed else result.outputs == []


COMPARE_WITH_IPYTHON = r"""
import random
from IPython.core import inputtransformer2, prefilter
shell, draw = get_ipython(), random.Random(3)
ours = shell.input_transformer_manager.transform_cell, shell.prefilter_manager.prefilter_lines
theirs = (
    inputtransformer2.TransformerManager().transform_cell,
    prefilter.PrefilterManager(shell=shell).prefilter_lines,
)
words = ["x", "ls", "exit", "=", " = ", "==", "1", " ", "\t", "\n", "\n", "\r", "\f", "%", "!", "?",
         ",", ";", "/", "\\", "(", ")", "'", "#", ":", ">>> ", "... ", "In [1]: ", "é"]
def attempt(transform, cell):
    try:
        return transform(cell)
    except Exception as error:
        return type(error)
for _ in range(4000):
    cell = "".join(draw.choices(words, k=draw.randint(0, 6)))
    for mine, reference in zip(ours, theirs):
        assert attempt(mine, cell) == attempt(reference, cell), repr(cell)
"""


def test_the_shortcuts_for_plain_python_agree_with_ipython(ipython):
    ipython.run("exec(input())", inputs=[COMPARE_WITH_IPYTHON]).ok()


def test_help_and_next_input_are_payloads(ipython):
    (page,) = ipython.run("len?").reply["payload"]
    assert page["source"] == "page"
    assert "number of items" in page["data"]["text/plain"]
    (payload,) = ipython.run("get_ipython().set_next_input('x', True)").reply["payload"]
    assert payload == {"source": "set_next_input", "text": "x", "replace": True}


def test_cellgate_magic_among_code_says_where_it_belongs(ipython):
    result = ipython.run("x = 1\n%cellgate log")
    assert result.status == "error"
    assert "a cell of its own" in result.stderr


def test_in_and_out_follow_the_count_when_it_skips(kernel):
    kernel.run("%cellgate log")
    kernel.run("")
    kernel.run("get_ipython().run_cell('nested = 1', store_history=True);")
    kernel.run("import os; os._exit(1)")
    count = kernel.run("40 + 2").reply["execution_count"]
    kernel.run("'unstored'", store_history=False)
    assert kernel.run(f"In[{count}], _i{count}").value == "('40 + 2', '40 + 2')"
    count = kernel.run("6 * 7").reply["execution_count"]
    assert kernel.run(f"Out[{count}], _{count}").value == "(42, 42)"


def test_history_reaches_the_next_session(kernel):
    kernel.run("remembered = 1").ok()
    assert kernel.run("%history 1").stdout == "remembered = 1\n"
    kernel.run("last = 2").ok()
    kernel.restart()
    assert "last = 2" in kernel.run("%history ~1/1-9").stdout


@pytest.mark.parametrize("is_open", [False, True])
def test_history_goes_on_after_a_failed_write(workspace, is_open):
    file = workspace.outside / "history.sqlite"
    workspace.write(
        workspace.home / ".ipython/profile_default/ipython_config.py",
        f"c.HistoryManager.hist_file = {str(file)!r}\n"
        "c.HistoryManager.connection_options = {'timeout': 0.01}",
    )
    kernel = workspace.start()
    save = "get_ipython().history_manager.save()"
    kernel.run(save).ok()
    if not is_open:
        kernel.restart()
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        kernel.run(f"during = 1; {save}").ok()
        other.execute("COMMIT")
        kernel.run(f"after = 2; {save}").ok()
        query = "SELECT source_raw FROM history WHERE session > 0 ORDER BY session, line"
        saved = other.execute(query)
        assert [code[:6] for (code,) in saved][-2:] == ["during", "after "]


def test_history_that_is_not_raw_has_its_magics_translated(ipython):
    ipython.run("%pwd").ok()
    translated = "get_ipython().run_line_magic('pwd', '')"
    for raw, code in (True, "%pwd"), (False, translated):
        asked = {"hist_access_type": "tail", "n": 1, "raw": raw}
        [entry] = ipython.request("history_request", {**asked, "output": False}).reply["history"]
        [whole] = ipython.request("history_request", {**asked, "output": True}).reply["history"]
        assert entry[2] == whole[2][0] == code and "project" in whole[2][1]


def test_the_application_knows_its_connection(ipython):
    ipython.run("from ipykernel.kernelapp import IPKernelApp; app = IPKernelApp.instance()").ok()
    info = ipython.manager.get_connection_info()
    assert eval(ipython.run("app.get_connection_info()").value) == info
    for name in info.keys() - {"key", "signature_scheme"}:
        assert ipython.run(f"app.{name}").value == repr(info[name])
    folder = os.path.dirname(ipython.manager.connection_file)
    assert ipython.run("app.connection_dir").value == repr(folder)
    assert ipython.run("app.session is app.kernel.session").value == "True"
    assert ipython.run("len(app.kernel.ident)").value == "36"
    assert ipython.run("app.kernel.get_parent('control')").value == "{}"


def test_a_cell_run_from_a_cell_does_not_take_the_next_ones_place_in_history(ipython):
    ipython.run("get_ipython().run_cell('inner = 1', store_history=True);").ok()
    ipython.run("outer = 2").ok()
    assert ipython.run("%history -l 1").stdout == "outer = 2\n"


def test_reset_keeps_host_and_who_does_not_list_it(kernel):
    kernel.run("doomed = 1\n%reset -f").ok()
    assert kernel.run("%who_ls").value == "[]"
    assert kernel.run("host.submit_output(1, ['kept'])").record["submission"]["output"] == 1


def test_events_fire_once_in_order_with_the_cell_id(ipython):
    ipython.run(
        "seen, events = [], get_ipython().events\n"
        "hooks = [('pre_execute', lambda: seen.append('pre')),\n"
        "         ('pre_run_cell', lambda info: seen.append(info.cell_id)),\n"
        "         ('post_execute', lambda: seen.append('post'))]\n"
        "for hook in hooks: events.register(*hook)"
    ).ok()
    ipython.run("import asyncio; await asyncio.sleep(0)", metadata={"cellId": "one"}).ok()
    result = ipython.run("for hook in hooks: events.unregister(*hook)\nseen")
    assert result.value == "['post', 'pre', 'one', 'post', 'pre', None]"


def test_transformers_of_the_user_are_applied(kernel):
    kernel.run(
        "shell = get_ipython()\n"
        "shell.input_transformers_cleanup.append(lambda ls: [l.replace('ONE', '1') for l in ls])\n"
        "shell.input_transformers_post.append(lambda ls: [l.replace('TWO', '2') for l in ls])\n"
        "shell.ast_node_interactivity = 'all'"
    ).ok()
    results = kernel.run("ONE\nTWO").contents("execute_result")
    assert [result["data"]["text/plain"] for result in results] == ["1", "2"]


def test_the_profile_is_read_and_its_output_stays_out_of_the_first_cell(workspace):
    profile = workspace.outside / "profile_default"
    (profile / "startup").mkdir(parents=True)
    (profile / "startup" / "00.py").write_text("print('chatter'); from_file = 1")
    (profile / "ipython_config.py").write_text(
        "c.InteractiveShellApp.extensions = ['autoreload']\nc.HistoryManager.enabled = False"
    )
    (profile / "ipython_kernel_config.py").write_text(
        "c.IPKernelApp.exec_lines = ['from_line = 2']"
    )
    env = {"IPYTHONDIR": str(workspace.outside), "JPY_SESSION_NAME": "book.ipynb"}
    kernel = workspace.start(env=env)
    result = kernel.run("%autoreload 2\nfrom_file, from_line, __session__")
    assert (result.stdout, result.value) == ("", "(1, 2, 'book.ipynb')")
    kernel.shutdown()
    assert not (profile / "history.sqlite").exists()


def test_ipythons_options_in_the_kernels_command_are_applied(workspace):
    workspace.write(workspace.home / ".ipython/profile_lab/startup/00.py", "from_profile = 1")
    options = ["--profile", "lab", "--InteractiveShell.ast_node_interactivity=all"]
    result = workspace.start(arguments=options).run("from_profile\n2")
    assert [c["data"]["text/plain"] for c in result.contents("execute_result")] == ["1", "2"]
    assert workspace.start(arguments=["--matplotlib=nonsense", "--ip"]).run("3").value == "3"


def test_autoreload_and_run(kernel):
    kernel.workspace.write("lib.py", "def answer(): return 1")
    kernel.workspace.write("script.py", "import sys; argument = sys.argv[1]")
    kernel.run("%load_ext autoreload\n%autoreload 2\nimport lib\n%run script.py given").ok()
    kernel.run("import os; os.utime('lib.py', (1e9, 1e9))").ok()
    kernel.workspace.write("lib.py", "def answer(): return 22")
    kernel.run("os.utime('lib.py', (4e9, 4e9))").ok()
    assert kernel.run("lib.answer(), argument").value == "(22, 'given')"


def test_debug_and_breakpoint_talk_through_input(ipython):
    ipython.run("def fail(local): raise ValueError\nfail(314)")
    assert "315" in ipython.run("%debug", inputs=["p local + 1", "q"]).ok().stdout
    result = ipython.run(
        "def stop(v):\n    breakpoint()\n    return v\nstop(6)", inputs=["v * 7", "c"]
    )
    assert "42" in plain(result.stdout)
    assert result.value == "6"


def test_a_traceback_shows_the_source_of_an_earlier_cell(ipython):
    ipython.run("def earlier():\n    return {}['missing key']").ok()
    assert "return {}[" in plain("".join(ipython.run("earlier()").error["traceback"]))


def test_cell_files_are_named_as_ipykernel_names_them(ipython):
    from ipykernel.compiler import get_tmp_hash_seed, murmur2_x86

    for padding in ("", "a", "ab", "abc"):
        code = f"print((lambda: 0).__code__.co_filename) #{padding}"
        name = Path(ipython.run(code).stdout.strip()).name
        assert name == f"{murmur2_x86(code, get_tmp_hash_seed())}.py"


def test_a_first_cell_loads_nothing_that_it_does_not_need(kernel):
    heavy = ["jedi", "prompt_toolkit", "zmq", "tornado", "jupyter_client", "debugpy"]
    assert kernel.run(f"import sys\n[m for m in {heavy} if m in sys.modules]").value == "[]"


@pytest.mark.current
def test_notebook_export_has_what_cells_printed(kernel):
    kernel.run("import sys\nprint('out'); print('err', file=sys.stderr)\n5").ok()
    # jsonschema does without this one, which takes seconds to import.
    kernel.run("sys.modules['rfc3987_syntax'] = None\n%notebook copy.ipynb").ok()
    outputs = json.loads((kernel.workspace / "copy.ipynb").read_text())["cells"][0]["outputs"]
    assert ["".join(o.get("text", "")) for o in outputs] == ["out\n", "err\n", ""]


def test_a_gui_loop_runs_between_cells(ipython):
    request = ipython.submit(
        "import select\nfrom IPython.terminal import pt_inputhooks\n"
        "def toolkit(context):\n"
        "    print('pumping'); select.select([context.fileno()], [], [])\n"
        "pt_inputhooks.register('toy', toolkit)\n%gui toy"
    )
    ipython.wait_for_text("pumping", request)
    assert ipython.run("get_ipython().active_eventloop").value == "'toy'"
    ipython.run("%gui").ok()


NO_SCREEN = {"DISPLAY": None, "WAYLAND_DISPLAY": None, "QT_QPA_PLATFORM": None}


@pytest.mark.debian
def test_qt_is_ready_in_the_cell_that_asks_for_it(workspace):
    kernel = workspace.start(env={**NO_SCREEN, "QT_QPA_PLATFORM": "offscreen"})
    request = kernel.submit(
        "%gui qt\nfrom PyQt5 import QtCore, QtWidgets\nlabel = QtWidgets.QLabel('kept')\n"
        "QtCore.QTimer.singleShot(0, lambda: print('called back'))"
    )
    kernel.finish(request).ok()
    kernel.wait_for_text("called back", request)
    assert kernel.run("label.text()").value == "'kept'"


@pytest.mark.debian
def test_qt_without_a_screen_costs_no_variables(workspace):
    kernel = workspace.start(env=NO_SCREEN)
    kernel.wait_for_text("DISPLAY", kernel.submit("kept = 1\n%gui qt"))
    assert kernel.run("kept").value == "1"


def test_a_read_only_install_compiles_the_runner_once(unprivileged_workspace):
    workspace = unprivileged_workspace
    kernel = workspace.start(env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert kernel.run("import sys; sys.dont_write_bytecode, sys.pycache_prefix").value == (
        "(True, None)"
    )
    places = [workspace.home, Path(workspace.program).parents[1]]
    assert [file for place in places for file in place.rglob("ipython/**/shell.*.pyc")]
