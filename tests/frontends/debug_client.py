"""The client's half of Jupyter's debug protocol."""

import itertools


class DebugClient:
    def __init__(self, kernel):
        self.kernel = kernel
        self._numbers = itertools.count(1)

    def attempt(self, command, **arguments):
        """The whole response, successful or not."""
        number = next(self._numbers)
        request = {"seq": number, "type": "request", "command": command, "arguments": arguments}
        response = self.kernel.request("debug_request", request, channel="control").reply
        answered = "setExpression" if command == "copyToGlobals" else command
        assert (response["request_seq"], response["command"]) == (number, answered)
        return response

    def ask(self, command, **arguments):
        response = self.attempt(command, **arguments)
        assert response["success"], response
        return response.get("body")

    def start(self, **attach_options):
        capabilities = self.ask(
            "initialize",
            clientID="test",
            adapterID="cellgate",
            pathFormat="path",
            linesStartAt1=True,
            columnsStartAt1=True,
            supportsVariableType=True,
        )
        self.ask("attach", **attach_options)
        self.event("initialized")
        return capabilities

    def stop(self):
        self.ask("disconnect", restart=False, terminateDebuggee=False)

    def event(self, name):
        message = self.kernel.wait_for("debug_event", where=lambda m: m["content"]["event"] == name)
        return message["content"].get("body")

    def break_in(self, code, *lines, **options):
        """Sets a cell's breakpoints and returns its file."""
        path = self.ask("dumpCell", code=code)["sourcePath"]
        points = [{"line": line, **options} for line in lines]
        placed = self.ask("setBreakpoints", source={"path": path}, breakpoints=points)
        assert all(point["verified"] for point in placed["breakpoints"]), placed
        return path

    def stopped(self):
        """Waits for the next stop and returns its stack, innermost frame first."""
        self.thread = self.event("stopped")["threadId"]
        self.stack = self.ask("stackTrace", threadId=self.thread)["stackFrames"]
        return self.stack

    def step(self, command):
        self.ask(command, threadId=self.thread)
        top = self.stopped()[0]
        return top["name"], top["line"]

    def resume(self):
        self.ask("continue", threadId=self.thread)

    def evaluate(self, expression):
        frame = self.stack[0]["id"]
        return self.ask("evaluate", expression=expression, frameId=frame, context="repl")["result"]

    def children(self, parent):
        reference = parent["variablesReference"]
        return by_name(self.ask("variables", variablesReference=reference))

    def scope(self, name):
        scopes = self.ask("scopes", frameId=self.stack[0]["id"])["scopes"]
        return self.children(next(scope for scope in scopes if scope["name"] == name))


def by_name(body):
    return {variable["name"]: variable for variable in body["variables"]}
