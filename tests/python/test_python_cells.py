"""What holds with IPython and without, on the oldest Python, and in the standalone runner."""

import json

import pytest


def sequence(result):
    """Outputs as (kind, text), with neighbouring text of one stream joined."""
    runs = []
    for message in result.outputs:
        content = message["content"]
        kind = content.get("name", message["msg_type"])
        text = content["text"] if "text" in content else content["data"]["text/plain"]
        if runs and runs[-1][0] == kind and "text" in content:
            text = runs.pop()[1] + text
        runs.append((kind, text))
    return runs


def test_namespace_lasts_and_a_trailing_expression_shows(any_kernel):
    assert any_kernel.run("x = 20").ok().outputs == []
    result = any_kernel.run("y = 22\nx + y")
    assert result.value == "42"
    assert (
        result.contents("execute_result")[0]["execution_count"] == result.reply["execution_count"]
    )
    assert any_kernel.run("_ + 1").value == "43"
    assert any_kernel.run("x;  # quiet").ok().outputs == []
    assert any_kernel.run("x", silent=True).ok().outputs == []


def test_cells_run_in_a_real_main_module(any_engine):
    code = "import pickle\nclass Kept: pass\n__name__, type(pickle.loads(pickle.dumps(Kept())))"
    assert "('__main__', " in any_engine.run(code).ok().value
    assert any_engine.run("def f(a: int): pass\nf.__annotations__['a'] is int").value == "True"


def test_an_error_names_its_line_and_none_of_the_runner(any_engine):
    result = any_engine.run("\n\ndef divide():\n    return 1 / 0\ndivide()")
    assert (result.state, result.reply["ename"]) == ("failed", "ZeroDivisionError")
    assert result.record["error"]["line"] == 4
    assert len(result.contents("error")) == 1
    text = "\n".join(result.error["traceback"])
    assert "divide" in text
    assert "cellgate_runner" not in text


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("1 +", "SyntaxError"),
        ("import sys; sys.exit(3)", "SystemExit"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("raise GeneratorExit", "GeneratorExit"),
        ("raise ValueError('\\ud800\\0')", "ValueError"),
        (
            "class TypeError(Exception):\n    __str__ = None\nraise globals().pop('TypeError')",
            "TypeError",
        ),
        ("class Ugly:\n    def __repr__(self): raise KeyError\nUgly()", "KeyError"),
    ],
)
def test_any_exception_fails_the_cell_alone(any_engine, code, name):
    any_engine.run("kept = 1").ok()
    result = any_engine.run(code)
    assert (result.state, result.reply["ename"]) == ("failed", name)
    assert any_engine.run("kept").value == "1"


def test_writes_with_no_pause_between_them_keep_their_order(ipython):
    result = ipython.run(
        "import os, sys\nput, write = sys.stdout.write, os.write\n"
        "for _ in range(3000): put('a'); put('b'); write(1, b'c'); put('d')"
    )
    assert result.ok().stdout == "abcd" * 3000


def test_outputs_of_every_source_keep_their_order(any_kernel):
    result = any_kernel.run(
        "import os, sys\n"
        "print('a'); os.write(1, b'b\\n'); print('c', file=sys.stderr); os.system('echo d')\n"
        "display(1); sys.stdout.buffer.write(b'\\xc3'); sys.stdout.buffer.write(b'\\xa9\\n')\n"
        "print('f', file=sys.__stdout__)\n2"
    )
    assert sequence(result.ok()) == [
        ("stdout", "a\nb\n"),
        ("stderr", "c\n"),
        ("stdout", "d\n"),
        ("display_data", "1"),
        ("stdout", "é\nf\n"),
        ("execute_result", "2"),
    ]


def test_streams_behave_as_text_files(any_kernel):
    any_kernel.run("import sys, io").ok()
    assert any_kernel.run("sys.stdout.write('é€')").value == "2"
    assert any_kernel.run("sys.stdout.write(b'x')").reply["ename"] == "TypeError"
    assert any_kernel.run("sys.stdout.close(); print('open')").stdout == "open\n"
    code = "isinstance(sys.stdout, io.TextIOBase), sys.stdout.isatty(), sys.stdin.read()"
    assert any_kernel.run(code).value == "(True, False, '')"


def test_a_child_gets_none_of_the_private_descriptors(any_kernel):
    code = "import os\nos.system('for n in 3 4 5 6 7 8; do test -e /dev/fd/$n && echo $n; done');"
    assert any_kernel.run(code).ok().stdout == ""


def test_output_larger_than_the_ring_arrives_whole(any_kernel):
    result = any_kernel.run(
        "print('€' * 300_000); display({'text/plain': 'y' * 3_000_000}, raw=True)"
    )
    assert result.stdout == "€" * 300_000 + "\n"
    assert result.displays == [{"text/plain": "y" * 3_000_000}]


@pytest.mark.parametrize("piece", ['<a b="c">\\n\n\r\té', "\x1b[0m", "\x1f", "\ud800"])
def test_a_long_text_is_escaped_as_a_short_one_is(ipython, piece):
    code = f"display({{'a/b': 'x' * 70_001 + {piece!a}, 'c/d': [1]}}, raw=True, display_id='i');"
    (content,) = ipython.run(code).contents("display_data")
    data = {"a/b": "x" * 70_001 + piece.replace("\ud800", "\ufffd"), "c/d": [1]}
    assert content == {"data": data, "metadata": {}, "transient": {"display_id": "i"}}


def test_rich_forms_and_updates(any_engine):
    result = any_engine.run(
        "class Rich:\n"
        "    def __repr__(self): return 'rich'\n"
        "    def _repr_html_(self): return '<b>rich</b>'\n"
        "    def _repr_png_(self): return b'\\x89PNG\\r\\n\\x1a\\n', {'width': 3}\n"
        "handle = display(Rich(), display_id='spot')\n"
        "handle.update(7)"
    )
    shown, updated = (message["content"] for message in result.ok().outputs)
    assert shown["data"]["text/html"] == "<b>rich</b>"
    assert shown["data"]["image/png"].strip() == "iVBORw0KGgo="
    assert shown["metadata"] == {"image/png": {"width": 3}}
    assert shown["transient"] == updated["transient"] == {"display_id": "spot"}
    assert updated["data"] == {"text/plain": "7"}
    assert len(result.record["figures"]) == 1


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("[2**70, '\\0', '\\U0001f600']", [2**70, "\0", "\U0001f600"]),
        ("['\\ud800', '\\ud83d\\ude00']", ["\ufffd", "\U0001f600"]),
        ("[float('inf'), {(1, 2): {3}, None: b'hi'}]", ["inf", {"(1, 2)": [3], "null": "aGk="}]),
        ("(lambda loop: loop.append(loop) or loop)([])", ["..."]),
        ("[__import__('datetime').date(2020, 1, 2), 1j]", ["2020-01-02", "1j"]),
    ],
)
def test_odd_values_arrive_as_valid_json(any_engine, source, expected):
    result = any_engine.run(f"display({{'application/json': {source}}}, raw=True)")
    assert result.ok().displays == [{"application/json": expected}]


def test_user_expressions_are_evaluated_only_after_success(any_engine):
    expressions = {"good": "6 * 7", "bad": "1 / 0"}
    answers = any_engine.run("pass", user_expressions=expressions).reply["user_expressions"]
    assert answers["good"]["data"] == {"text/plain": "42"}
    assert answers["bad"]["ename"] == "ZeroDivisionError"
    assert not any_engine.run("1 / 0", user_expressions=expressions).reply.get("user_expressions")


def test_input_and_getpass_ask_the_frontend(any_kernel):
    request = any_kernel.submit("import getpass\ninput(5) + getpass.getpass('key: ')")
    for expected, text in (({"prompt": "5", "password": False}, "é"), ({"password": True}, "b")):
        question = any_kernel.wait_for("input_request", request)
        assert expected.items() <= question["content"].items()
        any_kernel.answer(question, text)
    assert any_kernel.finish(request).value == "'éb'"
    assert any_kernel.run("input()", inputs=["\x04"]).reply["ename"] == "EOFError"
    refused = any_kernel.run("input()", allow_stdin=False)
    assert refused.reply["ename"] == "StdinNotImplementedError"


def test_completion_inspection_and_completeness(any_engine):
    any_engine.run("def documented(first):\n    'Says hello.'").ok()
    code = "'😀'; docume"
    reply = any_engine.request("complete_request", {"code": code, "cursor_pos": len(code)}).reply
    assert (reply["matches"], reply["cursor_start"]) == (["documented"], 5)
    question = {"code": "documented(", "cursor_pos": 11, "detail_level": 0}
    reply = any_engine.request("inspect_request", question).reply
    assert "Says hello." in reply["data"]["text/plain"]
    question = {"code": "absent", "cursor_pos": 3, "detail_level": 0}
    assert any_engine.request("inspect_request", question).reply["found"] is False
    for code, expected in (
        ("x = 1", {"status": "complete"}),
        ("if x:", {"status": "incomplete", "indent": "    "}),
        ("import = 7", {"status": "invalid"}),
    ):
        assert any_engine.request("is_complete_request", {"code": code}).reply == expected


def test_a_submission_lands_in_the_record_and_the_last_valid_one_wins(any_kernel):
    result = any_kernel.run(
        "host.submit_output(1, ['first'])\n"
        "host.submit_output({'big': 2**70}, ['a', 'b'])\n"
        "try: host.submit_output(3, [])\n"
        "except ValueError: pass"
    )
    assert result.ok().record["submission"] == {"output": {"big": 2**70}, "bullets": ["a", "b"]}


@pytest.mark.parametrize(
    "arguments",
    ["1, 'text'", "1, [' ']", "1, ['a'] * 5", "1, [2]", "{1}, ['a']", "float('nan'), ['a']"]
    + ["'x' * 16_000_000, ['a']"],
)
def test_a_bad_submission_raises(ipython, arguments):
    result = ipython.run(f"host.submit_output({arguments})")
    assert result.reply["ename"] in ("TypeError", "ValueError")
    assert result.record["submission"] is None


def test_save_artifact_makes_a_receipt(ipython):
    result = ipython.run(
        "import pathlib\npath = pathlib.Path('fetched.csv')\npath.write_text('a')\n"
        "host.save_artifact(path, source='doi:10.1/x')"
    )
    (receipt,) = result.ok().record["receipts"]
    assert (receipt["path"], receipt["source"]) == ("fetched.csv", "doi:10.1/x")
    missing = ipython.run("host.save_artifact('absent.csv', source='x')")
    assert missing.reply["ename"] == "FileNotFoundError"


@pytest.mark.parametrize(
    "tampering",
    [
        "host = type('H', (), {'submit_output': print})",
        "type(host).submit_output = print",
    ],
)
def test_a_tampered_host_is_no_hiding_place(kernel, tampering):
    call = {"code": "host.submit_output(1, ['done'])", "cellgate": {"origin": "agent"}}
    assert kernel.run(**call).record["visibility"] == "system"
    kernel.run(tampering).ok()
    assert kernel.run(**call).record["visibility"] == "scientific"


@pytest.mark.parametrize("flavour", ["ipython", "python39"])
def test_exit_runs_exit_handlers_and_ends_the_runner(start, workspace, flavour):
    kernel = start(flavour, workspace)
    kept = kernel.run("exit(keep_kernel=True)").ok()
    assert kept.reply["payload"] == [{"source": "ask_exit", "keepkernel": True}]
    kernel.run("import atexit, os\natexit.register(os.mkdir, 'farewell')").ok()
    assert kernel.run("exit()").ok().reply["payload"][0]["keepkernel"] is False
    assert kernel.run("atexit").reply["ename"] == "NameError"
    assert (workspace / "farewell").is_dir()


def test_without_ipython_the_banner_says_what_it_adds(lasting):
    plain_kernel = lasting("python39")
    assert "Installing it adds magics" in plain_kernel.info["banner"]
    assert plain_kernel.run("import sys; 'ipykernel' in sys.modules").value == "False"


def test_without_ipython_a_future_import_lasts(start, workspace):
    kernel = start("python39", workspace)
    kernel.run("from __future__ import annotations").ok()
    assert kernel.run("def f(a: undefined): pass\nf.__annotations__").value == "{'a': 'undefined'}"


def test_a_broken_ipython_is_named_and_cells_still_run(workspace):
    (workspace.outside / "IPython.py").write_text("raise ImportError('half installed')")
    kernel = workspace.start(env={"PYTHONPATH": str(workspace.outside)})
    result = kernel.run("1 + 1")
    assert result.value == "2"
    assert "half installed" in result.stderr


def test_the_environment_is_recorded(ipython):
    cell = ipython.run("import IPython; print(IPython.__version__)")
    (shown,) = ipython.workspace.json("show", cell.record["cell_id"])
    assert f'"ipython": "{cell.stdout.strip()}"' in json.dumps(shown)


def test_a_process_started_by_a_loading_library_is_not_held_against_the_cell(workspace):
    site = workspace.outside / "site-packages"
    site.mkdir()
    for module in (site / "library.py", workspace / "own.py"):
        module.write_text("import os; os.system('true')")
    kernel = workspace.start(env={"PYTHONPATH": str(site)})
    assert kernel.run("import library").ok().record["started_process"] is False
    assert kernel.run("import own").ok().record["started_process"] is True
