"""What ipykernel's application says of its connection, read from the file when it is asked for."""

from __future__ import annotations

import os
from typing import Any

from .kernel import IPythonKernel
from .standins import get_connection_info

PORTS = ("shell_port", "iopub_port", "stdin_port", "control_port", "hb_port")
DEFAULTS = {"transport": "tcp", "ip": "127.0.0.1", "signature_scheme": "hmac-sha256", "key": ""}


def _fact(name: str) -> Any:
    return property(lambda app: app.get_connection_info()[name])


class ConnectionFacts:
    kernel: IPythonKernel

    ip, transport = _fact("ip"), _fact("transport")
    shell_port, iopub_port, stdin_port, control_port, hb_port = map(_fact, PORTS)

    @property
    def connection_file(self) -> str:
        return self.kernel.connection_file

    abs_connection_file = connection_file

    @property
    def connection_dir(self) -> str:
        return os.path.dirname(self.connection_file)

    @property
    def session(self) -> Any:
        return self.kernel.session

    def get_connection_info(self, session: bool = False) -> dict[str, Any]:
        """In a sandbox or on another machine there is no file, and so no port and no key."""
        try:
            file = get_connection_info(self.connection_file, unpack=True)
        except (OSError, RuntimeError, ValueError):
            file = {}
        info: dict[str, Any] = {name: file.get(name, usual) for name, usual in DEFAULTS.items()}
        info.update({name: int(float(file.get(name, 0))) for name in PORTS})
        info["key"] = info["key"].encode()
        if session:
            del info["key"], info["signature_scheme"]
            info["session"] = self.session
        return info
