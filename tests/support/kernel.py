"""A kernel process under jupyter_client's KernelManager, with one client connected."""

import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import zmq
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

from .client import TIMEOUT, Client

CRASHES = {-signal.SIGABRT, -signal.SIGBUS, -signal.SIGFPE, -signal.SIGILL, -signal.SIGSEGV}


class Kernel(Client):
    """Made by Workspace.start. `info` is its kernel_info, and `process` its Popen."""

    def __init__(self, workspace, spec, *, cwd, env, implementation, transport, **manager_options):
        self.workspace = workspace
        self._implementation = implementation
        self._others = []
        self._folder = Path(tempfile.mkdtemp(prefix="k", dir=workspace.runtime))
        self._log = self._folder / "log"
        self._launch_options = {"cwd": str(cwd), "env": env, **workspace.credentials}
        (self._folder / "kernel.json").write_text(json.dumps(spec))

        self._context = zmq.Context()
        self._context.setsockopt(zmq.RECONNECT_IVL, 5)
        self.manager = KernelManager(
            kernel_name=self._folder.name,
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[str(workspace.runtime)]),
            context=self._context,
            connection_file=str(self._folder / "connection.json"),
            transport=transport,
            ip=str(self._folder / "ipc") if transport == "ipc" else "127.0.0.1",
            cache_ports=False,
            **manager_options,
        )
        self.manager.write_connection_file()
        workspace.hand_over(self._folder)
        self._launch()
        super().__init__(self.manager, self._last_words)

    def _launch(self):
        with self._log.open("ab") as log:
            self.manager.start_kernel(stdout=log, stderr=log, **self._launch_options)
        self.process = self.manager.provisioner.process
        self.pid = self.process.pid

    def wait_until_ready(self):
        self.info = self.handshake()
        assert self.info["implementation"] == self._implementation

    def _last_words(self):
        if self.process.poll() is None:
            return None
        return f"the kernel exited with {self.process.returncode}:\n{self.log}"

    @property
    def log(self):
        """What the kernel process itself has printed."""
        return self._log.read_text(errors="replace")

    def connect(self):
        """Another frontend on the same kernel."""
        client = Client(self.manager, self._last_words)
        self._others.append(client)
        client.handshake()
        return client

    def signal(self, number=signal.SIGINT):
        """Signals the gateway's process group, as a client in signal mode does."""
        os.killpg(self.pid, number)

    def kill(self):
        self.process.kill()
        self.process.wait(TIMEOUT)

    def shutdown(self, restart=False):
        """Asks the kernel to exit, waits for that, and returns its exit status."""
        self.send("shutdown_request", {"restart": restart}, channel="control")
        return self.process.wait(TIMEOUT)

    def restart(self):
        """Starts a new kernel on the same connection file, as Jupyter does."""
        if self.process.poll() is None:
            self.shutdown(restart=True)
        self._launch()
        self.wait_until_ready()

    def close(self):
        """Shuts down politely, so that leaks are checked, and fails if that does not work."""
        try:
            if self.process.poll() is None:
                assert self.shutdown() == 0, self._last_words()
            assert self.process.returncode not in CRASHES, self._last_words()
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"the kernel ignored shutdown_request:\n{self.log}") from None
        finally:
            for client in [self, *self._others]:
                client.disconnect()
            self._context.destroy(linger=0)
            if self.process.stdin:
                self.process.stdin.close()
