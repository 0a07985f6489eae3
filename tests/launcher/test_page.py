"""The first section of docs/clusters.md, followed as written. Its comments say what befalls it."""

import json
import re

from support import SOURCE
from support.cluster import wait_until
from support.lingering import vanish
from support.pages import agrees, plain_text, steps

WALK = (SOURCE / "docs/clusters.md").read_text().split("\n## ")[1]


class Reader:
    """Someone on the login node, whose notebook has the kernelspec that they installed."""

    def __init__(self, cluster):
        self.cluster, self.kernel = cluster, None

    def sh(self, code, event):
        shown = self.cluster.login.execute("bash", "-ec", f"exec 2>&1\n{code}").stdout
        if event == "the job ends":
            wait_until(lambda: not self.cluster.login.processes("cellgate far"), "srun to end")
        return shown

    def submit(self, code):
        if self.kernel is None:
            workspace = self.cluster.workspace
            spec = workspace.home / ".local/share/jupyter/kernels/gpu/kernel.json"
            self.kernel = self.cluster.start(
                argv=json.loads(spec.read_text())["argv"],
                env={"JPY_SESSION_NAME": workspace / "fit.ipynb"},
            )
        return self.kernel.submit(code)

    def python(self, code, event):
        if event == "the queue is full":
            with self.cluster.queue_held():
                request = self.submit(code)
                self.kernel.wait_for_text("waiting for resources", request)
        else:
            request = self.submit(code)
        if event != "the connection is lost":
            return "".join(map(plain_text, self.kernel.finish(request).outputs))
        first = self.kernel.wait_for("stream", request)
        vanish(self.kernel)
        self.kernel = None
        return plain_text(first)


def test_the_page_shows_what_happens(cluster):
    reader = Reader(cluster)
    events = {code: event for event, code in re.findall(r"<!-- (.*) -->\n```\w+\n(.*)", WALK)}
    assert len(events) == 3
    for language, code, expected in steps(WALK):
        shown = getattr(reader, language)(code, events.get(code.splitlines()[0]))
        print(shown)
        assert agrees(expected, shown, {}), f"{code}\n\nshowed:\n{shown}\nand not:\n{expected}"
    assert (cluster.workspace / "model.txt").read_text() == "5.0\n"
    reader.kernel.shutdown()
    cluster.wait_until_idle()
