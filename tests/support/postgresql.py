"""A real PostgreSQL on loopback, with its files in a temporary folder."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

from .needs import require


@contextlib.contextmanager
def postgresql_server():
    """Yields its `port` and the `folder` of its socket. The user postgres needs no password."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    require(programs, "PostgreSQL")
    # It refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="cellgate-pg-", dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)
        common = {"user": user, "cwd": folder, "text": True}
        initialise = [programs / "initdb", "--no-sync", "-A", "trust", "-U", "postgres", "data"]
        subprocess.run(initialise, check=True, capture_output=True, **common)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        serve = [programs / "postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(port)]
        with subprocess.Popen([*serve, "-k", folder], stderr=subprocess.PIPE, **common) as server:
            try:
                assert any("ready to accept" in line for line in server.stderr)
                yield SimpleNamespace(port=port, folder=folder)
            finally:
                server.send_signal(signal.SIGINT)
                server.communicate()
