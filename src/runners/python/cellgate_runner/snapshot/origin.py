"""The process as it was before the first cell, so that only what cells changed is saved."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from typing import Any


class Origin:
    folder = "/"

    def note(self, shell: Any) -> None:
        with contextlib.suppress(OSError):
            self.folder = os.getcwd()
        self.path = list(sys.path)
        self.environment = dict(os.environ)
        self.filters = list(warnings.filters)
        self.modules = set(sys.modules)
        self.extensions = set(shell.extension_manager.loaded) if shell else set()


origin = Origin()
