"""What the text of one of the user's modules tells about it."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator

from .arguments import Handling, handling_of
from .effects import Effects
from .expressions import path_of
from .magics import parse_again, words
from .scan import scan_cell, scan_function

_SOURCE_CHARACTERS = 1 << 20
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# What these return follows from the text alone.
_SPELLERS = words(
    """NewType OrderedDict Path TypeVar abspath auto compile defaultdict dict dirname field
    frozenset getLogger join list namedtuple object property range resolve set split tuple"""
)


def _text_of(path: str) -> str:
    """The cell has just read this file itself."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as source:
            return source.read(_SOURCE_CHARACTERS)
    except OSError:
        return ""


def _parse(text: str) -> list[ast.stmt]:
    try:
        return parse_again(text).body
    except (SyntaxError, ValueError):
        return []


@functools.lru_cache(maxsize=16)
def _definitions(text: str) -> dict[str, list[ast.FunctionDef | ast.AsyncFunctionDef]]:
    found: dict[str, list[ast.FunctionDef | ast.AsyncFunctionDef]] = {}
    for node in ast.walk(ast.Module(_parse(text), [])):
        if isinstance(node, _FUNCTIONS):
            found.setdefault(node.name, []).append(node)
    return found


def _is_main_guard(node: ast.AST) -> bool:
    tested = getattr(getattr(node, "test", None), "left", None)
    return getattr(tested, "id", "") == "__name__"


def _run_on_loading(statements: list[ast.stmt]) -> Iterator[ast.AST]:
    """Decorators are taken to do nothing but wrap."""
    waiting: list[ast.AST] = [*statements]
    for node in waiting:
        yield node
        if isinstance(node, (*_FUNCTIONS, ast.Lambda)):
            waiting.append(node.args)
        else:
            waiting += node.body if isinstance(node, ast.ClassDef) else ast.iter_child_nodes(node)


class Outline:
    """Of the text as it was loaded. Unless `is_parsed`, only its imports are looked at now."""

    def __init__(self, path: str, *, is_parsed: bool) -> None:
        self.text = _text_of(path)
        lines = re.findall(r"(?m)^[ \t]*(?:from|import) .*", self.text)
        self.imports = set(re.findall(r"\w+", " ".join(lines)))  # the words of those statements
        self.function_names = set(re.findall(r"def (\w+)", self.text))
        self.computes = not is_parsed  # loading it may read data
        self.taken: list[tuple[str, str, str]] = []  # `from a.m import name as alias`: m and those
        self._functions: dict[str, list[tuple[Handling, Effects]]] = {}
        statements = [s for s in _parse(self.text if is_parsed else "") if not _is_main_guard(s)]
        self.effects = scan_cell(ast.Module(statements, []))  # of loading it
        for node in _run_on_loading(statements):
            if isinstance(node, ast.Call):
                root, attributes = path_of(node.func)
                self.computes |= (root, *attributes)[-1] not in _SPELLERS
            elif isinstance(node, ast.ImportFrom):
                source = (node.module or "").rpartition(".")[2]
                self.taken += [(source, n.name, n.asname or n.name) for n in node.names]

    def functions(self, name: str) -> list[tuple[Handling, Effects]]:
        """Its functions and methods of that name."""
        if name not in self._functions:
            self._functions[name] = [
                (handling_of(node, body), body)
                for node in _definitions(self.text).get(name, ())
                for body in [scan_function(node)]
            ]
        return self._functions[name]
