"""Framing, signing and the sockets."""

import json
import os
import signal
import uuid

import pytest
import zmq
from jupyter_client.session import Session

from support import TIMEOUT
from support.processes import process_state


def signed(kernel, header, content=b"{}", metadata=b"{}", parent=b"{}"):
    parts = [header, parent, metadata, content]
    return [b"<IDS|MSG>", kernel.session.sign(parts), *parts]


def header(msg_type):
    fields = {"msg_id": uuid.uuid4().hex, "msg_type": msg_type, "version": "5.3"}
    return fields["msg_id"], json.dumps(fields).encode()


def cell(kernel, code, session=None):
    session = session or kernel.session
    return session.serialize(session.msg("execute_request", {"code": code}))


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_both_transports(workspace, transport):
    assert workspace.start(transport=transport).run("6 * 7").value == "42"


@pytest.mark.parametrize(
    ("scheme", "key"),
    [("hmac-sha512", b"k"), ("hmac-sha3_256", b"k"), ("hmac-md5", b"k"), ("hmac-sha256", b"")],
)
def test_other_schemes_and_the_empty_key(workspace, scheme, key):
    session = Session(key=key, signature_scheme=scheme)
    assert workspace.start(manager_options={"session": session}).run("6 * 7").value == "42"


def test_bad_messages_are_never_run(kernel):
    kernel.run("runs = []")
    good = cell(kernel, "runs.append('once')")
    code = json.dumps({"code": "runs.append('bad')"}).encode()
    for parts in [
        good,
        good,
        cell(kernel, "runs.append('forged')", Session(key=b"another")),
        [good[0], b"", *cell(kernel, "runs.append('unsigned')")[2:]],
        cell(kernel, "runs.append('short')")[:-1],
        cell(kernel, "runs.append('no delimiter')")[1:],
        signed(kernel, b"not json", code),
        signed(kernel, b'{"msg_type": "execute_request"}', code),
        signed(kernel, header("execute_request")[1], code, parent=b"not json"),
        [b""],
    ]:
        kernel.sockets["shell"].send_multipart(parts)
    assert kernel.run("runs").value == "['once']"
    assert "signature is wrong" in kernel.log
    assert "received before" in kernel.log


@pytest.mark.parametrize(
    ("msg_type", "content", "says"),
    [
        ("execute_request", b"{", "JSON objects"),
        ("execute_request", b"[]", "JSON objects"),
        ("execute_request", b'{"a":' + b"[" * 100000 + b"]" * 100000 + b"}", "2,048 deep"),
        ("execute_request", b'{"code": 5}', "must be a string"),
        ("execute_request", b'{"code": "' + b" " * (65 << 20) + b'"}', "64 MB"),
        ("kernel_info_request", b"not json", "JSON objects"),
        ("teleport_request", b"{}", "does not know"),
    ],
    ids=["cut", "array", "deep", "type", "large", "unread", "unknown"],
)
def test_a_malformed_request_gets_an_error(shared_kernel, msg_type, content, says):
    request, text = header(msg_type)
    shared_kernel.sockets["shell"].send_multipart(signed(shared_kernel, text, content))
    result = shared_kernel.finish(request)
    assert (result.status, result.record) == ("error", None)
    assert says in result.reply["evalue"]
    shared_kernel.run("pass").ok()


def test_metadata_that_jansson_refuses_does_not_stop_a_cell(shared_kernel):
    request, text = header("execute_request")
    metadata = b'{"a": NaN, "b": 1180591620717411303424, "c": "\\ud800", "cellId": "x"}'
    shared_kernel.sockets["shell"].send_multipart(
        signed(shared_kernel, text, b'{"code": "1 + 1"}', metadata)
    )
    result = shared_kernel.finish(request)
    assert (result.value, result.record["frontend_cell_id"]) == ("2", "x")


@pytest.mark.parametrize(
    ("msg_type", "content"),
    [("execute_request", b'{"code": "1"}'), ("kernel_info_request", b"null")],
)
def test_null_stands_for_an_empty_object(shared_kernel, msg_type, content):
    request, text = header(msg_type)
    parts = signed(shared_kernel, text, content, metadata=b"null", parent=b"null")
    shared_kernel.sockets["shell"].send_multipart(parts)
    shared_kernel.finish(request).ok()


def test_every_subscriber_is_welcomed_and_gets_each_message_once(kernel):
    other = kernel.connect()
    for client in (kernel, other):
        assert client.wait_for("iopub_welcome")["content"] == {"subscription": ""}
    request = other.submit("print('hello')")
    assert other.finish(request).stdout == "hello\n"
    seen = [m["msg_type"] for m in kernel.wait_idle(request)]
    assert seen == ["status", "execute_input", "stream", "status"]
    assert not [m for m in kernel.messages if m["msg_type"] == "execute_reply"]


def test_subscribers_that_leave_before_their_welcome_disturb_nobody(workspace):
    kernel = workspace.start(transport="tcp")
    os.mkfifo(workspace / "sent")
    visitors = [kernel.manager.connect_iopub() for _ in range(50)]
    for visitor in visitors:
        assert visitor.poll(TIMEOUT * 1000)
    runner = int(kernel.run("import os, signal; os.getpid()").value)
    request = kernel.submit(
        "print('go'); os.kill(os.getpid(), signal.SIGSTOP)\n"
        "for i in range(2000): display(i)\n"
        "open('sent', 'w').close()"
    )
    kernel.wait_for_text("go", request)

    # The gateway wakes to a backlog of output, and meets each request only after its sender left.
    kernel.process.send_signal(signal.SIGSTOP)
    while process_state(runner) != "T":
        os.sched_yield()
    os.kill(runner, signal.SIGCONT)
    (workspace / "sent").read_text()
    for visitor in visitors:
        visitor.subscribe(b"kernel.")
        visitor.close(linger=1000)
    kernel.process.send_signal(signal.SIGCONT)

    assert len(kernel.finish(request).displays) == 2000
    assert kernel.connect().run("print('still here')").stdout == "still here\n"


def test_a_subscriber_to_one_topic(kernel):
    socket = kernel.manager.connect_iopub()
    socket.unsubscribe(b"")
    socket.subscribe(b"kernel.")
    socket.rcvtimeo = TIMEOUT * 1000
    try:
        while json.loads(socket.recv_multipart()[-1]) != {"subscription": "kernel."}:
            pass
        kernel.run("pass")
        topics = [socket.recv_multipart()[0].rsplit(b".")[-1] for _ in range(3)]
    finally:
        socket.close(linger=0)
    assert topics == [b"status", b"execute_input", b"status"]


def test_control_and_heartbeat_answer_while_the_runner_holds_the_gil(workspace):
    kernel = workspace.start(interrupt_grace=0)
    request = kernel.submit("print('go'); sum(range(10**12))", cellgate={"origin": "agent"})
    kernel.wait_for_text("go", request)
    heartbeat = kernel.manager.connect_hb()
    heartbeat.send(b"ping")
    assert heartbeat.poll(TIMEOUT * 1000)
    assert heartbeat.recv() == b"ping"
    heartbeat.close(linger=0)
    info = kernel.request("kernel_info_request", channel="control")
    assert info.reply["implementation"] == "cellgate"
    kernel.interrupt()
    assert kernel.finish(request).state == "cancelled"


def test_shell_requests_are_taken_on_control_too(shared_kernel):
    result = shared_kernel.request("execute_request", {"code": "2 + 3"}, channel="control")
    assert (result.value, result.message["channel"]) == ("5", "control")


def test_connect_request_names_the_ports(shared_kernel):
    reply = shared_kernel.request("connect_request").reply
    assert reply["hb_port"] == shared_kernel.manager.hb_port


def test_curve_encrypts_every_socket(workspace):
    kernel = workspace.start(transport="tcp")
    kernel.shutdown()
    public, secret = zmq.curve_keypair()
    path = kernel.manager.connection_file
    with open(path) as file:
        connection = json.load(file)
    connection.update(curve_publickey=public.decode(), curve_secretkey=secret.decode())
    workspace.write("curve.json", json.dumps(connection))
    argv = [workspace.program, "kernel", "-f", "curve.json", "--python", workspace.python]
    encrypted = workspace.start(argv=argv, ready=False)

    with zmq.Context() as context:
        context.linger = 0
        context.rcvtimeo = TIMEOUT * 1000

        def connect(kind, name, encrypt=True):
            socket = context.socket(kind)
            if encrypt:
                socket.curve_publickey, socket.curve_secretkey = zmq.curve_keypair()
                socket.curve_serverkey = public
            monitor = socket.get_monitor_socket(
                zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
            )
            socket.connect(f"tcp://127.0.0.1:{connection[name + '_port']}")
            event = int.from_bytes(monitor.recv_multipart()[0][:2], "little")
            socket.disable_monitor()
            monitor.close()
            return socket, event == zmq.EVENT_HANDSHAKE_SUCCEEDED

        kinds = {"stdin": zmq.DEALER, "iopub": zmq.SUB, "hb": zmq.REQ, "shell": zmq.DEALER}
        for name, kind in {**kinds, "control": zmq.DEALER}.items():
            plain, accepted = connect(kind, name, encrypt=False)
            plain.close()
            assert not accepted, name
            socket, accepted = connect(kind, name)
            with socket:
                assert accepted, name
                if name in ("shell", "control"):
                    asked = "execute_request" if name == "shell" else "shutdown_request"
                    kernel.session.send(socket, asked, {"code": "1"})
                    assert json.loads(socket.recv_multipart()[-1])["status"] == "ok"
    assert encrypted.process.wait(TIMEOUT) == 0
