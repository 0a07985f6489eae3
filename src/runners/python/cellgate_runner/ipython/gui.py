"""%gui: IPython's terminal hooks, and the set-up that ipykernel does and they do not."""

from __future__ import annotations

import importlib
import os
from typing import Any

from IPython.core.error import UsageError
from IPython.lib.guisupport import get_app_qt4
from IPython.terminal import pt_inputhooks

GTK_VERSIONS = {"gtk3": "3.0", "gtk4": "4.0"}
# Without one of these Qt aborts the process, whereas its hook only warns.
QT_SCREENS = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


def start_toolkit(gui: str, kernel: Any) -> Any:
    """Returns its input hook. Widgets can be made at once, since `kernel.app` is there."""
    if gui in GTK_VERSIONS:
        for library in ("Gdk", "Gtk"):
            importlib.import_module("gi").require_version(library, GTK_VERSIONS[gui])
    try:
        hook = pt_inputhooks.get_inputhook_name_and_func(gui)[1]
    except pt_inputhooks.UnknownBackend as error:
        raise UsageError(str(error)) from None
    if gui.startswith("qt") and any(map(os.environ.get, QT_SCREENS)):
        kernel.app = get_app_qt4([" "])
    elif gui == "wx":
        wx = importlib.import_module("wx")
        kernel.app = wx.GetApp() or wx.App(redirect=False)
    return hook
