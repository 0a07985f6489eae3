"""Starts the cellgate program, which lies in this package with all that it needs."""

from __future__ import annotations

# The public module would import enum, and every kernel's start waits for this one.
import _signal
import os
import sys


def run(arguments: list[str]) -> None:
    program = os.path.join(os.path.dirname(__file__), "bin", "cellgate")
    # Python ignores these, and the program would inherit that.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    os.execv(program, [program, *arguments])


def command() -> None:
    run(sys.argv[1:])


def with_this_python() -> None:
    """For the kernelspecs and `python -m cellgate`. A later --python still wins."""
    arguments = sys.argv[1:]
    if arguments and arguments[0] in ("kernel", "install", "uninstall", "doctor"):
        arguments[1:1] = ["--python", sys.executable]
    run(arguments)
