"""Which names an expression stands for."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from .magics import words

# What these return holds the very objects that they were given.
_PASSING_FUNCTIONS = words(
    "dict enumerate filter getattr iter list max min next reversed sorted tuple zip"
)
_PASSING_METHODS = words("get items pop setdefault values")
_MEASURES = words("dtype ndim shape")


def path_of(node: ast.AST) -> tuple[str, tuple[str, ...]]:
    """The name that a.b[0].c starts with, or "", and its attributes."""
    attributes: list[str] = []
    while True:
        if isinstance(node, ast.Attribute):
            attributes.append(node.attr)
        elif not isinstance(node, ast.Subscript):
            return (node.id if isinstance(node, ast.Name) else ""), tuple(reversed(attributes))
        node = node.value


def call_behind(node: ast.AST) -> ast.Call | None:
    """The f() of f().a[0]."""
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        node = node.value
    return node if isinstance(node, ast.Call) else None


def callee_of(call: ast.Call) -> tuple[str, ...]:
    root, attributes = path_of(call.func)
    return (root, *attributes)


def is_getter(call: ast.Call) -> bool:
    """Whether it is named like a function that hands out something shared."""
    name = callee_of(call)[-1].lstrip("_")
    return name != "get" and name.startswith(("get", "current", "instance"))


def roots_of(node: ast.AST | None) -> list[tuple[str, bool]]:
    """The names whose objects the value may be or hold, and whether it is only a part of them."""
    if isinstance(node, ast.Name):
        return [(node.id, False)]
    if isinstance(node, ast.Attribute) and node.attr in _MEASURES:
        return []
    if isinstance(node, (ast.Attribute, ast.Subscript)):
        return [(name, True) for name, _ in roots_of(node.value)]
    return [root for part in _passed_on(node) for root in roots_of(part)]


def _passed_on(node: ast.AST | None) -> Iterable[ast.AST]:
    if isinstance(node, (ast.Tuple, ast.List, ast.Set)):
        return node.elts
    if isinstance(node, (ast.Dict, ast.BoolOp)):
        return node.values
    if isinstance(node, (ast.Starred, ast.NamedExpr)):
        return [node.value]
    if isinstance(node, ast.IfExp):
        return [node.body, node.orelse]
    if isinstance(node, (ast.ListComp, ast.GeneratorExp, ast.DictComp)):
        return [generator.iter for generator in node.generators]
    if isinstance(node, ast.Call):
        if isinstance(node.func, ast.Name) and node.func.id in _PASSING_FUNCTIONS:
            return node.args
        if isinstance(node.func, ast.Attribute) and node.func.attr in _PASSING_METHODS:
            return [node.func]
    return []


def texts_of(nodes: list[ast.expr]) -> list[str]:
    return [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
