"""Spares plain Python the search for IPython's own syntax, which takes longer than compiling it.

Each shortcut gives what IPython would, and is off once someone has added a step of their own.
"""

from __future__ import annotations

import re
from typing import Any

from IPython.core import prefilter
from IPython.core.autocall import IPyAutocall
from IPython.core.inputtransformer2 import TransformerManager
from IPython.core.macro import Macro

_may_hold_escape = re.compile(r"[%!?]|^[\s\\]*[,;/]").search
# An indent to remove, a pasted prompt, a line of blanks, or a line break other than a newline.
_may_need_cleanup = re.compile(
    r"\A\s|>>>|\.\.\.|In \[|^[ \t]+$|[\r\v\f\x1c-\x1e\x85\u2028\u2029]", re.MULTILINE
).search
_assignment = re.compile(r"([A-Za-z_]\w*) *=.*\n?").fullmatch


class Transformers(TransformerManager):
    def __init__(self) -> None:
        super().__init__()
        self._standard = [list(steps) for steps in self._steps()]

    def _steps(self) -> list[list[Any]]:
        return [self.cleanup_transforms, self.line_transforms, self.token_transformers]

    def transform_cell(self, cell: str) -> str:
        if (
            self._steps() != self._standard
            or _may_need_cleanup(cell)
            or any(map(_may_hold_escape, cell.split("\n")))
        ):
            return super().transform_cell(cell)
        return cell if cell.endswith("\n") else cell + "\n"


class PrefilterManager(prefilter.PrefilterManager):
    def __init__(self, shell: Any, **options: Any) -> None:
        super().__init__(shell=shell, **options)
        self._shell = shell
        self._standard = list(self._checkers)

    def prefilter_lines(self, lines: str, continue_prompt: bool = False) -> str:
        assignment = _assignment(lines)
        if (
            assignment is None
            or continue_prompt
            or self._transformers
            or self._checkers != self._standard
            or isinstance(self._shell.user_ns.get(assignment[1]), (Macro, IPyAutocall))
        ):
            return super().prefilter_lines(lines, continue_prompt)
        return lines.rstrip("\n")
