"""Drives kernels through a real Jupyter server on loopback, over its websockets."""

import contextlib
import http.client
import json
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import websocket

from client import PATIENCE, free_ports


class Server:
    def __init__(self, site):
        self.port = free_ports(1)[0]
        token = uuid.uuid4().hex
        self.headers = {"Authorization": f"token {token}"}
        argv = [sys.executable, "-m", "jupyter_server", "--no-browser", "--allow-root"]
        argv += ["--ip=127.0.0.1", f"--port={self.port}", "--ServerApp.port_retries=0"]
        self.process = subprocess.Popen(
            [*argv, "--log-level=ERROR", "--LabApp.log_level=ERROR"],
            cwd=site.folder,
            env={**site.env, "JUPYTER_TOKEN": token},
        )

    def close(self):
        self.process.terminate()
        self.process.wait(PATIENCE)

    def call(self, method, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        with contextlib.closing(connection):
            connection.request(method, f"/api/{path}", json.dumps(body), self.headers)
            return json.loads(connection.getresponse().read())

    def wait_until_up(self):
        for _ in range(PATIENCE * 10):
            with contextlib.suppress(ConnectionRefusedError):
                return self.call("GET", "status")
            time.sleep(0.1)
        raise RuntimeError("the Jupyter server did not start")

    def open_kernel(self):
        kernel = self.call("POST", "kernels", {"name": "cellgate-python"})["id"]
        address = f"ws://127.0.0.1:{self.port}/api/kernels/{kernel}/channels"
        return websocket.create_connection(
            address, header=self.headers, timeout=PATIENCE, http_no_proxy=["127.0.0.1"]
        )


def run_cell(channel, code):
    """Returns the cell's record and what it printed."""
    request = uuid.uuid4().hex
    header = {"msg_id": request, "msg_type": "execute_request", "version": "5.3"}
    message = {"header": {**header, "session": "soak", "username": "soak"}, "channel": "shell"}
    content = {"code": code, "silent": False}
    channel.send(json.dumps({**message, "parent_header": {}, "metadata": {}, "content": content}))
    record, idle, printed = None, False, ""
    while record is None or not idle:
        message = json.loads(channel.recv())
        if message["parent_header"].get("msg_id") != request:
            continue
        if message["msg_type"] == "execute_reply":
            record = message["metadata"].get("cellgate", {})
        elif message["msg_type"] == "stream":
            printed += message["content"]["text"]
        idle = idle or message["content"].get("execution_state") == "idle"
    return record, printed


def serve_many_kernels(site, kernels, cells_each):
    """All kernels work at once, each on a file of its own. Returns what went wrong."""
    site.command("install", "--language", "python", "--python", sys.executable)
    all_started = threading.Barrier(kernels, timeout=PATIENCE * 2)

    def work(number):
        faults = []
        with contextlib.closing(server.open_kernel()) as channel:
            all_started.wait()
            for i in range(cells_each):
                name = f"kernel{number}.txt"
                code = f"with open({name!r}, 'w') as f: f.write('{number} {i}')\nprint({i})"
                record, printed = run_cell(channel, code)
                seen = (record.get("state"), record.get("files_written"), printed)
                if seen != ("completed", [name], f"{i}\n"):
                    faults.append(seen)
        return faults

    with contextlib.closing(Server(site)) as server, ThreadPoolExecutor(kernels) as pool:
        server.wait_until_up()
        return [fault for faults in pool.map(work, range(kernels)) for fault in faults]
