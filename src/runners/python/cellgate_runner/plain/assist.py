"""Completion, help and is_complete without IPython."""

from __future__ import annotations

import ast
import builtins
import contextlib
import keyword
import re
import warnings
from typing import Any

_MISSING = object()


def _dotted_name_before(code: str, position: int) -> str:
    # Matched backwards, which takes no longer in a long cell.
    return re.split(r"[^\w.]", code[:position][::-1], maxsplit=1)[0][::-1]


def _look_up(namespace: dict[str, Any], dotted: str) -> Any:
    first, *attributes = dotted.split(".")
    value = namespace.get(first, vars(builtins).get(first, _MISSING))
    try:
        for attribute in attributes if value is not _MISSING else ():
            value = getattr(value, attribute)
    except Exception:
        return _MISSING
    return value


def complete(namespace: dict[str, Any], code: str, position: int) -> dict[str, Any]:
    owner, dot, prefix = _dotted_name_before(code, position).rpartition(".")
    line = code[:position].rpartition("\n")[2]
    if dot:
        value = _look_up(namespace, owner)
        names = [] if value is _MISSING else dir(value)
    elif re.fullmatch(r"\s*(import|from)\s+\w*", line):
        import pkgutil
        import sys

        names = [*sys.builtin_module_names, *(module.name for module in pkgutil.iter_modules())]
    else:
        names = [*namespace, *vars(builtins), *keyword.kwlist]
    matches = {
        name
        for name in names
        if isinstance(name, str) and name.startswith(prefix) and (prefix or name[:1] != "_")
    }
    return {
        "status": "ok",
        "matches": sorted(matches),
        "cursor_start": position - len(prefix),
        "cursor_end": position,
        "metadata": {},
    }


def _open_call(code: str, position: int) -> int:
    """Where the parenthesis is that the cursor stands inside; 0 when there is none."""
    depth = 0
    for at in range(min(position, len(code)) - 1, 0, -1):
        depth += (code[at] == ")") - (code[at] == "(")
        if depth < 0:
            return at
    return 0


def describe(namespace: dict[str, Any], code: str, position: int, detail: int) -> dict[str, Any]:
    import inspect

    word_end = position + len(re.split(r"\W", code[position:], maxsplit=1)[0])
    for end in (word_end, _open_call(code, position)):
        name = _dotted_name_before(code, end)
        value = _look_up(namespace, name)
        if value is not _MISSING:
            break
    else:
        return {}
    sections = {
        "Signature": lambda: f"{name}{inspect.signature(value)}",
        "Type": lambda: type(value).__name__,
        "Value": lambda: None if callable(value) else repr(value)[:200],
        "Docstring": lambda: inspect.getdoc(value),
        "Source": lambda: inspect.getsource(value) if detail else None,
    }
    lines = []
    for title, read in sections.items():
        with contextlib.suppress(Exception):
            if text := read():
                lines.append(f"{title}:\n{text}" if "\n" in text else f"{title}: {text}")
    return {"text/plain": "\n".join(lines)}


def is_complete(code: str) -> tuple[str, int]:
    import codeop

    last = code.rpartition("\n")[2]
    indent = len(last) - len(last.lstrip())
    compiler = codeop.CommandCompiler()
    compiler.compiler.flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compiled = compiler(code, symbol="exec")
    except (SyntaxError, ValueError, OverflowError, MemoryError):
        return "invalid", 0
    if compiled is None:
        return "incomplete", indent + 4 * last.rstrip().endswith(":")
    # As at Python's prompt, a block goes on until an empty line.
    return ("incomplete", indent) if indent and last.strip() else ("complete", 0)
