"""Starting, restarting and ending the gateway."""

import json
import signal
import socket
import subprocess
import sys
import time

import pytest
from jupyter_client import BlockingKernelClient

from support import TIMEOUT
from support.processes import wait_until_gone

PORTS = ("shell_port", "iopub_port", "stdin_port", "control_port", "hb_port")
CHILD = "import os, subprocess\nos.getpid(), subprocess.Popen(['sleep', '999']).pid"


def connection(workspace, **changes):
    fields = {"transport": "ipc", "ip": str(workspace.runtime / "ipc"), "key": "k"}
    fields.update({name: number for number, name in enumerate(PORTS, 1)}, **changes)
    return {name: value for name, value in fields.items() if value is not None}


def refusal(workspace, text, *arguments, status=1, **options):
    workspace.write("c.json", text if isinstance(text, (str, bytes)) else json.dumps(text))
    printed = workspace.cli("kernel", "-f", "c.json", *arguments, status=status, **options).stderr
    assert printed.count("\n") == 1, printed
    assert not (workspace / ".cellgate").exists()
    return printed


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"shell_port": None}, "c.json: shell_port is missing"),
        ({"hb_port": 70000}, "hb_port must be a number from 1 to 65535"),
        ({"hb_port": "five"}, "hb_port must be a number"),
        ({"transport": "udp"}, "transport must be tcp or ipc"),
        ({"key": None}, "key is missing"),
        ({"key": 5}, "key must be a string"),
        ({"signature_scheme": "hmac-rot13"}, '"hmac-rot13"'),
        ({"curve_publickey": "x" * 40}, "curve_secretkey is missing"),
    ],
)
def test_a_bad_field_is_named(workspace, changes, says):
    assert says in refusal(workspace, connection(workspace, **changes))


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "empty"),
        ('{\n"ip": ', "line 2"),
        ("[]", "one JSON object"),
        ("{}".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_broken_file_is_named(workspace, text, says):
    printed = refusal(workspace, text)
    assert "c.json" in printed
    assert says in printed


@pytest.mark.parametrize("transport", [None, "tcp", "ipc"])
def test_ports_are_picked_and_the_file_is_written(workspace, transport):
    path = workspace.runtime / "new" / "kernel.json"
    if transport:
        place = {"ip": "127.0.0.1"} if transport == "tcp" else {}
        fields = connection(workspace, transport=transport, **place, **dict.fromkeys(PORTS, 0))
        workspace.write(path, json.dumps({**fields, "kernel_name": "kept"}))
    process = workspace.start(argv=[workspace.program, "kernel", "-f", path], ready=False).process
    while not (path.exists() and json.loads(path.read_text())["hb_port"]):
        assert process.poll() is None
        time.sleep(0.01)
    written = json.loads(path.read_text())
    assert len({written[name] for name in PORTS}) == 5 and written["key"]
    assert written.get("kernel_name") == (transport and "kept")
    assert path.stat().st_mode & 0o777 == 0o600

    client = BlockingKernelClient(connection_file=str(path))
    client.load_connection_file()
    client.start_channels()
    try:
        assert client.execute("1", reply=True, timeout=TIMEOUT)["content"]["status"] == "ok"
        client.shutdown()
        assert process.wait(TIMEOUT) == 0
    finally:
        client.stop_channels()
        process.kill()
    assert path.exists() == bool(transport)


@pytest.mark.parametrize("option", ["-n", "-Sn"])
def test_the_runner_starts_with_few_descriptors(workspace, option):
    limited = ["sh", "-c", f'ulimit {option} 64; exec "$@"', "-"]
    kernel = workspace.start(argv=[*limited, *workspace.kernel_argv()])
    code = "import os, sys; sys.stdout.fileno(); os.sysconf('SC_OPEN_MAX')"
    assert kernel.run(code).ok().value == "64"
    if option == "-Sn":
        kernel.run("%cellgate undo").ok()


def test_a_file_that_cannot_be_had_is_named(workspace):
    for path in "/dev/null/nowhere.json", "/proc/nowhere.json":
        assert path in workspace.cli("kernel", "-f", path, status=1).stderr
    assert "-f FILE" in workspace.cli("kernel", status=2).stderr


def test_a_port_in_use_is_named(workspace):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        fields = connection(workspace, transport="tcp", ip="127.0.0.1", shell_port=port)
        assert f"127.0.0.1:{port} (shell_port): Address already in use" in refusal(
            workspace, fields
        )


def test_a_missing_interpreter_is_named(workspace):
    assert "/no/such/python" in refusal(
        workspace, connection(workspace), "--python", "/no/such/python"
    )


def test_a_bad_setting_is_named_wherever_it_comes_from(workspace):
    fields = connection(workspace)
    assert "cell_timeout" in refusal(workspace, fields, "--set", "cell_timeout=soon", status=2)
    typo = {"CELLGATE_CELL_TIMOUT": "1"}
    assert "CELLGATE_CELL_TIMOUT" in refusal(workspace, fields, env=typo, status=2)
    workspace.write(workspace.home / ".config/cellgate/config.json", '{"sandbox": "maybe"}')
    assert "config.json: setting sandbox" in refusal(workspace, fields, status=2)


@pytest.mark.parametrize(
    ("saved", "says"),
    [(b'{"interrupt_grace": Infinity}', "Infinity"), (b'{"ledger": "caf\xe9"}', "as UTF-8")],
)
def test_no_setting_is_changed_to_make_it_fit(workspace, saved, says):
    workspace.write(workspace.home / ".config/cellgate/config.json", saved)
    assert says in workspace.cli("kernel", "-f", "unread.json", status=2).stderr


def test_set_beats_the_environment_which_beats_the_file(workspace):
    workspace.write(workspace.home / ".config/cellgate/config.json", '{"origin": "recovery"}')
    workspace.write(".cellgate/config.json", '{"origin": "agent"}')
    variable = {"CELLGATE_ORIGIN": "system"}
    kernels = [
        workspace.start(),
        workspace.start(env=variable),
        workspace.start(env=variable, origin="user"),
    ]
    assert [k.run("1").record["origin"] for k in kernels] == ["recovery", "system", "user"]


def test_a_connection_file_as_an_editor_saves_it(workspace):
    kernel = workspace.start()
    kernel.shutdown()
    with open(kernel.manager.connection_file) as file:
        fields = {k: str(v) for k, v in json.load(file).items()}
    text = "\ufeff" + json.dumps({**fields, "jupyter_session": "x"}, indent=1).replace("\n", "\r\n")
    workspace.write("saved file.json", text)
    second = workspace.start(argv=[workspace.program, "kernel", "--f=saved file.json"], ready=False)
    kernel.process = second.process
    assert kernel.handshake()["implementation"] == "cellgate"
    assert kernel.shutdown() == 0


def test_arguments_meant_for_ipykernel_pass(workspace):
    extra = ["--HistoryManager.hist_file=:memory:", "--matplotlib", "inline", "--debug", "a.py"]
    assert workspace.start(arguments=extra).run("1").value == "1"


def test_a_restart_loses_variables_and_keeps_history(kernel):
    first = kernel.run("kept = 1")
    request = kernel.send("shutdown_request", {"restart": True}, channel="control")
    assert kernel.finish(request).reply == {"status": "ok", "restart": True}
    kernel.process.wait(TIMEOUT)
    kernel.restart()
    second = kernel.run("kept")
    assert (second.reply["ename"], second.reply["execution_count"]) == ("NameError", 1)
    assert second.record["session_id"] != first.record["session_id"]
    asked = {"hist_access_type": "tail", "n": 10, "raw": True, "output": False}
    history = kernel.request("history_request", asked).reply["history"]
    assert [entry[2] for entry in history] == ["kept = 1", "kept"]


@pytest.mark.parametrize("ending", ["request", signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_no_runner_or_child_outlives_the_gateway(kernel, ending):
    pids = eval(kernel.run(CHILD).value)
    request = kernel.submit("print('go'); sum(range(10**12))")
    kernel.wait_for_text("go", request)
    if ending == "request":
        kernel.shutdown()
    else:
        kernel.process.send_signal(ending)
    assert kernel.process.wait(TIMEOUT) == (-ending if ending == signal.SIGKILL else 0)
    wait_until_gone(*pids)
    state = kernel.workspace.json("log")[-1]["state"]
    assert state == ("abandoned" if ending == signal.SIGKILL else "cancelled")


def test_shutdown_lets_the_runner_flush_its_files_and_answers_the_queue(kernel):
    kernel.run("import atexit; f = open('late', 'w'); f.write('a'); atexit.register(f.close)").ok()
    running = kernel.submit("print('go'); import time; time.sleep(999)", stop_on_error=False)
    queued = kernel.submit("open('never', 'w')")
    kernel.wait_for_text("go", running)
    assert kernel.shutdown() == 0
    assert (kernel.finish(running).state, kernel.finish(queued).status) == (
        "interrupted",
        "aborted",
    )
    assert (kernel.workspace / "late").read_text() == "a"


def test_the_gateway_ends_with_the_client_that_launched_it(workspace):
    launcher = """if True:
        import os, subprocess, sys
        env = {**os.environ, "JPY_PARENT_PID": str(os.getpid())}
        print(subprocess.Popen(sys.argv[1:], env=env, stdout=subprocess.DEVNULL).pid, flush=True)
        input()
    """
    kernel = workspace.start()
    kernel.shutdown()
    argv = [workspace.program, "kernel", "-f", kernel.manager.connection_file]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", launcher, *argv], cwd=workspace.path, env=workspace.env, **pipes
    ) as parent:
        gateway = int(parent.stdout.readline())
        ended, kernel.process = kernel.process, parent
        kernel.handshake()
        parent.kill()
    kernel.process = ended
    wait_until_gone(gateway)
