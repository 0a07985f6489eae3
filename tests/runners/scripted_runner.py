"""A runner that does whatever each cell says: the cell is Python that writes the frames itself."""

import json
import os
import signal
import sys
import time


def write(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def send(**frame):
    write(json.dumps(frame).encode() + b"\n")


signal.signal(signal.SIGINT, signal.SIG_IGN)
send(type="ready")
for line in sys.stdin:
    request = json.loads(line)
    if request.get("type") == "exit":
        break

    def done(cell=request["id"], **members):
        send(**{"type": "done", "id": cell, "exit_code": 0, "cancelled": False, **members})

    send(type="started", id=request["id"], count=1)
    tools = {"os": os, "sys": sys, "time": time, "write": write, "send": send, "done": done}
    exec(request["code"], {**tools, "request": request, "id": request["id"]})
