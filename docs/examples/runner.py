"""A whole runner: cellgate install --name example --set 'runner=python3 /path/to/runner.py'"""

import ast
import json
import os
import signal
import sys
import traceback

# Take the frames' descriptors away from user code. What it writes to 1 then goes to stderr.
requests, frames = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
namespace, cell = {"__name__": "__main__"}, ""


def send(**frame):
    held = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # Never tear a frame.
    print(json.dumps(frame), file=frames, flush=True)
    signal.pthread_sigmask(signal.SIG_SETMASK, held)


class Stdout:
    def write(self, text):
        send(type="stream", id=cell, stream="stdout", data=text)

    def flush(self):
        pass


def run(code):
    tree = ast.parse(code)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, "<cell>", "exec"), namespace)
    value = last and eval(compile(ast.Expression(last.value), "<cell>", "eval"), namespace)
    if value is not None:
        send(type="display", id=cell, data=repr(value))


sys.stdout = Stdout()
signal.signal(signal.SIGINT, signal.SIG_IGN)
send(type="ready")
for count, line in enumerate(requests, 1):
    request, error = json.loads(line), None
    if request.get("type") == "exit":
        break
    cell = request["id"]
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # Before `started`, not after.
        try:
            send(type="started", id=cell, count=count)
            run(request["code"])
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
    except BaseException as raised:
        name = type(raised).__name__
        error = {"name": name, "value": str(raised), "traceback": traceback.format_exc()}
    cancelled = bool(error) and error["name"] == "KeyboardInterrupt"
    send(type="done", id=cell, exit_code=int(bool(error)), cancelled=cancelled, error=error)
