"""An outside runner that offers snapshots as docs/runners.md says, with a group for each name."""

import json
import socket
import sys

variables, before, groups = {}, None, {}
sockets = socket.socket(fileno=9)


def send(**frame):
    print(json.dumps(frame), flush=True)


def take_socket():
    return socket.socket(fileno=socket.recv_fds(sockets, 1, 1)[1][0])


def save(stream):
    def tell(is_answered=False, **frame):
        stream.write(json.dumps(frame).encode() + b"\n")
        stream.flush()
        return is_answered and json.loads(stream.readline())

    tell(True, type="begin", format="json")
    for name, value in variables.items():
        data = json.dumps(value).encode()
        if tell(True, type="piece", size=len(data))["send"]:
            stream.write(data)
        tell(type="group", names=[{"name": name}], layout=[len(data)])
    tell(type="end")


def put_back(keep=(), drop=(), **_):
    global variables, before
    kept = {name: variables[name] for name in keep if name in variables}
    variables = {name: value for name, value in {**before, **kept}.items() if name not in drop}
    before = None


def load(stream):
    global before
    before = dict(variables) if before is None else before
    for frame in map(json.loads, stream):
        if frame["type"] == "load":
            groups[frame["group"]] = json.loads(stream.read(sum(frame["layout"])))
        elif frame["type"] == "bind":
            variables[frame["name"]] = groups[frame["group"]]
        else:
            put_back(**frame)
        stream.write(b"{}\n")
        stream.flush()


send(type="ready", capabilities=["snapshots"])
for request in map(json.loads, sys.stdin):
    if request.get("type") == "exit":
        break
    if request.get("type") == "abandon" and before is not None:
        put_back()
    elif request.get("type") == "save":
        with take_socket() as end, end.makefile("rwb") as stream:
            save(stream)
        send(type="saving")
    elif request.get("msg_type") == "load":
        send(type="started", id=request["id"])
        with take_socket() as end, end.makefile("rwb") as stream:
            load(stream)
        send(type="reply", id=request["id"])
    elif "code" in request:
        send(type="started", id=request["id"])
        exec(request["code"], {}, variables)
        send(type="display", id=request["id"], data=json.dumps(variables, sort_keys=True))
        send(type="done", id=request["id"], exit_code=0)
