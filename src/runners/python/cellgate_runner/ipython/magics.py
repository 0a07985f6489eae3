"""The magics that differ in a kernel, which has a frontend in place of a terminal."""

from __future__ import annotations

import os
import sys
import threading

from IPython.core import page
from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_magic, magics_class

from ..base.subshell import here
from ..compat import standins


@magics_class
class KernelMagics(Magics):
    @line_magic
    def cellgate(self, line: str) -> None:
        """Runs a cellgate command in a cell of its own. `%cellgate` alone lists them."""
        raise UsageError(
            f"put `%cellgate {line}` in a cell of its own: cellgate answers it, not Python"
        )

    @line_magic
    def edit(self, line: str = "") -> None:
        """Asks the frontend to edit a file, or the source of an object."""
        from IPython.core.magics.code import CodeMagics, MacroToEdit

        options, target = self.parse_options(line, "prn:")
        try:
            name, number, _ = CodeMagics._find_edit_target(self.shell, target, options, ["", ""])
        except MacroToEdit:
            raise UsageError("a macro cannot be edited from a kernel") from None
        payload = {"source": "edit_magic", "filename": os.path.abspath(name), "line_number": number}
        self.shell.payload_manager.write_payload(payload)

    @line_magic
    def clear(self, line: str) -> None:
        """Clears a console."""
        self.shell.system("clear")

    @line_magic
    def less(self, line: str) -> None:
        """Shows a file in the pager."""
        if not line:
            raise UsageError("Missing filename.")
        with open(line, encoding="utf-8", errors="replace") as file:
            text = file.read()
        page.page(self.shell.pycolorize(text) if line.endswith(".py") else text)

    @line_magic
    def more(self, line: str) -> None:
        """Shows a file in the pager."""
        self.less(line)

    @line_magic
    def man(self, line: str) -> None:
        """Shows a manual page in the pager."""
        page.page(self.shell.getoutput(f"man {line} | col -b", split=False))

    @line_magic
    def connect_info(self, line: str) -> None:
        """Prints what another client needs to connect to this kernel."""
        print(standins.get_connection_info())
        print(f"Connect with: jupyter console --existing {standins.get_connection_file()}")

    @line_magic
    def subshell(self, line: str) -> None:
        """Prints which subshell runs this cell, and which others there are."""
        facts = {
            "subshell id": here.subshell and here.subshell.name,
            "thread id": threading.get_ident(),
            "main thread id": threading.main_thread().ident,
            "pid": os.getpid(),
            "thread count": threading.active_count(),
            "subshell list": self.shell.kernel.link.call({"type": "call", "method": "subshells"}),
        }
        for name, value in facts.items():
            print(f"{name}: {value}")

    @line_magic
    def qtconsole(self, line: str) -> None:
        """Opens a Qt console on this kernel."""
        import shlex
        import subprocess

        command = [sys.executable, "-m", "qtconsole", "--existing", standins.get_connection_file()]
        subprocess.Popen([*command, *shlex.split(line)], start_new_session=True)

    @line_magic
    def autosave(self, line: str) -> None:
        """Sets the classic notebook's autosave interval, in seconds; 0 turns it off."""
        if not line.strip().isdecimal():
            raise UsageError(f"%autosave requires an integer, got {line!r}")
        seconds = int(line)
        script = f"IPython.notebook.set_autosave_interval({seconds * 1000})"
        self.shell.display_pub.publish({"application/javascript": script})
        print(f"Autosaving every {seconds} seconds" if seconds else "Autosave disabled")
