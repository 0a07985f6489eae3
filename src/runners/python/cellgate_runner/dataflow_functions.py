"""What a function that a cell defined does when it is called."""

from __future__ import annotations

import ast
import dis
import linecache
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from .dataflow_effects import LIKELY, Claim, Effects
from .dataflow_magics import parse_again
from .dataflow_scan import scan_function

_CACHE_LIMIT = 2048
_NODES = {"<lambda>": ast.Lambda, "<genexpr>": ast.GeneratorExp}


class Summary(NamedTuple):
    reads: frozenset[str]  # globals
    writes: frozenset[str]
    on_globals: list[Claim]
    on_arguments: int  # the strongest claim on a parameter, or -1
    bodies: list[Effects]  # more than one when lambdas share a line


_summaries: dict[CodeType, Summary] = {}


def summarize(code: CodeType) -> Summary:
    summary = _summaries.get(code)
    if summary is None:
        if len(_summaries) >= _CACHE_LIMIT:
            _summaries.clear()
        summary = _summaries[code] = _summarize(code)
    return summary


def _summarize(code: CodeType) -> Summary:
    reads, writes = set(), set()
    for instruction in _instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            reads.add(instruction.argval)
        elif instruction.opname in ("STORE_GLOBAL", "DELETE_GLOBAL"):
            writes.add(instruction.argval)
    bodies = [scan_function(node) for node in _sources(code)]
    if not bodies:
        guesses = [Claim(name, LIKELY, False, False, 0) for name in reads]
        return Summary(frozenset(reads), frozenset(writes), guesses, LIKELY, [])
    claims = [claim for body in bodies for claim in body.claims]
    variable = sum(1 for flag in (0x04, 0x08) if code.co_flags & flag)  # *args and **kwargs
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + variable]
    on_arguments = [
        claim.strength
        for claim in claims
        if claim.name in parameters and not claim.rebound and not claim.spares_tables
    ]
    on_globals = [claim for claim in claims if claim.name in reads]
    # Queries name their variables in strings, which the instructions do not show.
    local = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
    reads.update(name for body in bodies for name in body.used if name not in local)
    return Summary(
        frozenset(reads), frozenset(writes), on_globals, max(on_arguments, default=-1), bodies
    )


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _sources(code: CodeType) -> list[ast.AST]:
    """From the text that the runner keeps for tracebacks. No file is read."""
    entry = linecache.cache.get(code.co_filename, ())
    if len(entry) != 4:
        return []
    try:
        tree = parse_again("".join(entry[2]))
    except (SyntaxError, ValueError):
        return []
    return [node for node in ast.walk(tree) if _is_source(node, code)]


def _is_source(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        first = min([node.lineno, *[decorator.lineno for decorator in node.decorator_list]])
        return node.name == code.co_name and first == code.co_firstlineno
    return type(node) is _NODES.get(code.co_name) and (
        getattr(node, "lineno", 0) == code.co_firstlineno
    )
