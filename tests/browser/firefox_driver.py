"""Debian's Firefox, over WebDriver BiDi. Playwright drives only a patched Firefox of its own."""

import contextlib
import itertools
import json
import re
import subprocess
import threading

from support import TIMEOUT

OFFLINE = 'user_pref("network.dns.disabled", true);\n'
UNTIL = """new Promise(resolve => {
    const look = () => (%s) ? resolve(true) : setTimeout(look, 50);
    look();
})"""


class Firefox:
    def __init__(self, socket):
        self._socket = socket
        self._numbers = itertools.count()
        self.call("session.new", capabilities={})

    def call(self, method, **params):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (answer := json.loads(self._socket.recv())).get("id") != number:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, address):
        tab = self.call("browsingContext.create", type="tab")["context"]
        self.call("browsingContext.navigate", context=tab, url=address, wait="complete")
        return tab

    def close(self, tab):
        self.call("browsingContext.close", context=tab)

    def wait_for_text(self, tab, selector, text):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        condition = f"{found}.some(node => node.textContent.includes({json.dumps(text)}))"
        answer = self.call(
            "script.evaluate",
            expression=UNTIL % condition,
            target={"context": tab},
            awaitPromise=True,
        )
        assert answer["type"] == "success", answer

    def click(self, tab, selector):
        locator = {"type": "css", "value": selector}
        node = self.call("browsingContext.locateNodes", context=tab, locator=locator)["nodes"][0]
        origin = {"type": "element", "element": {"sharedId": node["sharedId"]}}
        steps = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}]
        steps += [{"type": step, "button": 0} for step in ("pointerDown", "pointerUp")]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self.call("input.performActions", context=tab, actions=[mouse])


@contextlib.contextmanager
def firefox(workspace):
    import websocket

    profile = workspace.write("../outside/firefox/user.js", OFFLINE).parent
    command = ["firefox-esr", "--headless", "--profile", profile, "--remote-debugging-port=0"]
    with subprocess.Popen(command, env=workspace.env, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, map(re.compile(r"ws://\S+").search, process.stderr)))
            threading.Thread(target=list, args=[process.stderr], daemon=True).start()
            socket = websocket.create_connection(
                f"{address[0]}/session", timeout=TIMEOUT, suppress_origin=True
            )
            with contextlib.closing(socket):
                yield Firefox(socket)
        finally:
            process.terminate()
            process.wait(TIMEOUT)
