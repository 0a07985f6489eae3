"""`cellgate runner python` on the far side of a real sshd, which listens on loopback."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

pytestmark = pytest.mark.needs("sshd", "ssh", "ssh-keygen")

SLEEP = "import time; print('asleep', flush=True); time.sleep(600)"


class Server:
    """Serves each connection with its own `sshd -i`, so that a test can cut the link itself."""

    def __init__(self, folder):
        self.folder = folder
        for key in ("host", "user"):
            subprocess.run(
                ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True
            )
        (folder / "known").write_text("far " + (folder / "host.pub").read_text())
        (folder / "sshd_config").write_text(
            f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nStrictModes no\n"
            f"PasswordAuthentication no\nPermitUserRC no\nSetEnv HOME={folder}\n"
        )
        if os.geteuid() == 0:
            # Root's sshd wants its privilege separation folder, which the service would make.
            os.makedirs("/run/sshd", mode=0o755, exist_ok=True)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.links, self.daemons = [], []
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def serve(self):
        sshd = shutil.which("sshd", path=os.environ["PATH"] + ":/usr/sbin")
        argv = [sshd, "-i", "-f", self.folder / "sshd_config", "-E", self.folder / "log"]
        with suppress(OSError):
            while True:
                link, _ = self.listener.accept()
                self.links.append(link)
                self.daemons.append(subprocess.Popen(argv, stdin=link, stdout=link))

    def command(self, *far):
        options = ["BatchMode=yes", "IdentitiesOnly=yes", "HostKeyAlias=far"]
        options.append(f"UserKnownHostsFile={self.folder}/known")
        return shlex.join(
            [
                "ssh",
                "-F",
                "none",
                "-i",
                f"{self.folder}/user",
                "-p",
                str(self.listener.getsockname()[1]),
                *(f"-o{option}" for option in options),
                f"{getpass.getuser()}@127.0.0.1",
                shlex.join(far),
            ]
        )

    def cut(self):
        while self.links:
            with self.links.pop() as link, suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()
        self.cut()
        for daemon in self.daemons:
            daemon.wait(60)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    started = Server(tmp_path_factory.mktemp("far"))
    yield started
    started.close()


@pytest.fixture(scope="module")
def far(server, shared_workspace):
    script = server.folder / "runner.py"
    script.write_text(shared_workspace.cli("runner", "python").stdout)
    command = server.command(sys.executable, str(script))
    kernel = shared_workspace.start(runner=command, remote=True, interrupt_grace=1, kill_grace=1)
    yield kernel
    kernel.shutdown()


def test_cells_run_on_the_far_side(far, shared_workspace):
    far.run("import os; x = 20").ok()
    result = far.run("print(os.environ['SSH_CONNECTION'].split()[0]); x + 22").ok()
    assert (result.stdout, result.value) == ("127.0.0.1\n", "42")
    assert shared_workspace.json("log")[-1]["cell_id"] == result.record["cell_id"]


def test_no_evidence_is_claimed_for_the_far_side(far):
    record = far.run(f"open({str(far.workspace / 'far.csv')!r}, 'w').close()").ok().record
    assert (record["files_written"], record["evidence"]) == ([], "none")


def test_an_interrupt_crosses_the_link(far):
    request = far.submit("kept = 7\n" + SLEEP)
    far.wait_for_text("asleep", request)
    far.interrupt()
    assert far.finish(request).state == "interrupted"
    assert far.run("kept").value == "7"


def test_cutting_the_link_mid_cell_loses_the_runner_but_not_the_record(far, server):
    request = far.submit("lost = 1\n" + SLEEP)
    far.wait_for_text("asleep", request)
    server.cut()
    result = far.finish(request)
    assert (result.state, result.record["reset"]) == ("worker_died", "not_reset")
    assert "may still be running" in result.reply["evalue"]
    assert "asleep" in far.workspace.cli("show", result.record["cell_id"]).stdout

    again = far.run("'lost' in globals()").ok()
    assert again.value == "False"
    assert again.record["generation_id"] != result.record["generation_id"]
