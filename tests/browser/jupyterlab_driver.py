"""A JupyterLab server on loopback, and a notebook in it as a person works it."""

import contextlib
import json
import re
import secrets
import subprocess
import sys
import threading
from http.client import HTTPConnection

from support import TIMEOUT

OFFLINE = [
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LabApp.news_url=None",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "completer-extension/manager": {"providerTimeout": TIMEOUT * 1000},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


@contextlib.contextmanager
def serve(workspace, application="jupyterlab"):
    """Yields the address of the first page, with its token. The other application is `notebook`."""
    folder = workspace.home / ".jupyter/lab/user-settings/@jupyterlab"
    for name, values in SETTINGS.items():
        path = folder / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    token = secrets.token_hex()
    command = [sys.executable, "-m", application, "--no-browser", "--allow-root", *OFFLINE]
    command += ["--ip=127.0.0.1", "--port=0", "--ServerApp.log_level=INFO"]
    environment = workspace.environment({"JUPYTER_TOKEN": token})
    address = None
    with subprocess.Popen(
        command, cwd=workspace.path, env=environment, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            lines = (print(line, end="") or line for line in server.stderr)
            address = next(filter(None, map(re.compile(r"http://127.0.0.1:\d+").search, lines)))
            threading.Thread(target=list, args=[lines], daemon=True).start()
            yield f"{address[0]}/{'lab' if application == 'jupyterlab' else 'tree'}?token={token}"
        finally:
            stop(server, address, token)


def stop(server, address, token):
    """Not by SIGTERM: its handler logs, and dies unfinished if it strikes during another line."""
    try:
        if address and server.poll() is None:
            with contextlib.closing(HTTPConnection(address[0].removeprefix("http://"))) as link:
                link.request("POST", "/api/shutdown", headers={"Authorization": f"token {token}"})
                server.wait(TIMEOUT)
    finally:
        server.kill()


class Notebook:
    def __init__(self, page, expect):
        self.page = page
        self._expect = expect
        self.panel = page.locator(".jp-NotebookPanel:not(.lm-mod-hidden)")
        self._cells = self.panel.locator(".jp-CodeCell")

    def create(self, kernel_name):
        cards = self.page.locator('.jp-LauncherCard[data-category="Notebook"]:visible')
        cards.filter(has_text=kernel_name).click()
        self.wait_until_idle()

    def wait_until_idle(self):
        self._expect(self.page.locator("#jp-main-statusbar")).to_contain_text("| Idle")

    def write(self, code):
        """Types into the empty cell at the end, and returns that cell."""
        self._expect(self._cells.last.locator(".cm-content")).to_have_text("")
        cell = self._cells.nth(self._cells.count() - 1)
        cell.locator(".cm-content").click()
        self.page.keyboard.insert_text(code)
        return cell

    def start(self, cell):
        """Runs the last cell, which opens a new one below it."""
        count = self._cells.count()
        cell.locator(".cm-content").press("Shift+Enter")
        self._expect(self._cells).to_have_count(count + 1)
        return cell.locator(".jp-Cell-outputArea")

    def run(self, code):
        """Starts a new cell and returns its output area."""
        return self.start(self.write(code))

    def press(self, command):
        self.panel.locator(f'.jp-NotebookPanel-toolbar [data-command="{command}"]').click()
