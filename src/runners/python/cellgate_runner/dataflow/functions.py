"""What a function that a cell defined does when it is called."""

from __future__ import annotations

import ast
import dis
import linecache
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from .arguments import UNREADABLE, Handling, handling_of
from .effects import LIKELY, Claim, Effects
from .magics import parse_again
from .scan import scan_function

_CACHE_LIMIT = 2048
_NODES = {"<lambda>": ast.Lambda, "<genexpr>": ast.GeneratorExp}


class Summary(NamedTuple):
    reads: frozenset[str]  # globals
    writes: frozenset[str]
    on_globals: list[Claim]
    handlings: list[Handling]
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
    sources = _sources(code)
    bodies = [scan_function(node) for node in sources]
    claims = [claim for body in bodies for claim in body.claims if claim.name in reads]
    handlings = [handling_of(node, body) for node, body in zip(sources, bodies)]
    if not bodies:
        claims = [Claim(name, LIKELY, False, False, 0) for name in reads]
        handlings = [UNREADABLE]
    return Summary(frozenset(reads), frozenset(writes), claims, handlings, bodies)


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
