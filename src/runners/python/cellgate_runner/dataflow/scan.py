"""Reads a syntax tree, in the order in which it runs, into Effects."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any, Callable

from .effects import LIKELY, MAYBE, SURE, UNLIKELY, Call, Claim, Effects
from .expressions import call_behind, callee_of, is_getter, path_of, roots_of, texts_of
from .magics import read_magic, words

_MUTATORS = words(
    """append appendleft backward clear difference_update discard drop_in_place extend extendleft
    fill fit fit_predict fit_transform insert insert_column intersection_update itemset
    move_to_end partial_fit pop popitem popleft put remove replace_column resize reverse rotate
    setdefault setdiag setflags sort symmetric_difference_update update __delitem__ __setattr__
    __setitem__"""
)
# These change a set or a Counter, but on a table they only compute.
_CONTAINER_MUTATORS = words("add subtract")
_PURE_METHODS = words(
    """copy count decision_function describe format get head index inverse_transform items keys
    predict predict_log_proba predict_proba save savefig score show summary tail transform
    values"""
)
_PURE_PREFIXES = ("get_", "is_", "has_", "to_")
_MUTATE_ARGUMENT = words(
    """at copyto delattr fill_diagonal heapify heappop heappush heappushpop heapreplace insort
    insort_left insort_right place putmask setattr setitem shuffle"""
)
_PURE_FUNCTIONS = words(
    """abs bool callable dir display float format getattr hasattr hash help id int isinstance len
    print range repr round str type"""
)
# These save, copy, score or draw what they are given. A trained model must outlast them unchanged.
_READ_ARGUMENTS = words(
    """DataFrame Series argsort array asarray bar barh clone cross_val_predict cross_val_score
    cross_validate deepcopy dict dump dumps enumerate from_estimator heatmap hist imshow list max
    mean min permutation_importance plot plot_tree savetxt savez scatter sorted sum zip"""
)
_MAGIC_METHODS = words("run_line_magic run_cell_magic system getoutput")
_SWALLOWERS = words("suppress raises")


def scan_cell(tree: ast.Module) -> Effects:
    scanner = _Scanner()
    for statement in tree.body:
        scanner.visit(statement)
        scanner.statement += 1
    return scanner.effects


def scan_function(node: ast.AST) -> Effects:
    """Its local names are among the results; the caller knows which are global."""
    scanner = _Scanner()
    scanner.depth = 1
    scanner.enters_functions = True
    body = getattr(node, "body", node)
    scanner.visit_all(body if isinstance(body, list) else [body])
    return scanner.effects


def _spares_a_copy(keyword: ast.keyword) -> bool:
    value = getattr(keyword.value, "value", None)
    return value is False if keyword.arg == "copy" else (keyword.arg or "").startswith("overwrite_")


class _Scanner:
    __slots__ = ("aliases", "depth", "effects", "enters_functions", "known", "local", "statement")

    def __init__(self) -> None:
        self.effects = Effects()
        self.statement = 0
        self.depth = 0  # of code that may not run
        self.enters_functions = False
        self.known: set[str] = set()  # assigned on every way to this point
        self.local: set[str] | None = None  # the names of a lambda, comprehension or class
        self.aliases: dict[str, list[tuple[str, bool]]] = {}

    def visit(self, node: Any) -> None:
        visitor = _VISITORS.get(node.__class__)
        if visitor:
            visitor(self, node)
        else:
            self.visit_all(ast.iter_child_nodes(node))

    def visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in nodes:
            if node is not None:
                self.visit(node)

    def branch(self, nodes: Iterable[ast.AST | None]) -> set[str]:
        """Visits code that may not run. Returns what is assigned if it does."""
        before, aliases = self.known, dict(self.aliases)
        self.known = set(before)
        self.depth += 1
        self.visit_all(nodes)
        self.depth -= 1
        for name, origins in aliases.items():
            if self.aliases[name] is not origins:
                self.aliases[name] = list({*origins, *self.aliases[name]})
        after, self.known = self.known, before
        return after

    def join(self, branches: list[set[str]]) -> None:
        """One of the branches ran."""
        for name in set.intersection(*branches) - self.known:
            self.store(name)

    def scope(self, names: Iterable[str], nodes: Iterable[ast.AST | None]) -> None:
        outer, aliases = self.local, dict(self.aliases)
        self.local = {*(outer or ()), *names}
        self.branch(nodes)
        self.local, self.aliases = outer, aliases

    def is_local(self, name: str) -> bool:
        return self.local is not None and name in self.local

    def load(self, name: str) -> None:
        if self.local is None or name not in self.local:
            self.effects.loaded.setdefault(name, self.statement)
            if name not in self.known:
                self.effects.used.setdefault(name, self.statement)

    def store(self, name: str) -> None:
        if self.local is not None:
            self.local.add(name)
            return
        effects = self.effects
        effects.assigned.setdefault(name, self.statement)
        effects.imports.pop(name, None)
        effects.borrowed.pop(name, None)
        self.known.add(name)
        if not self.depth:
            effects.bound[name] = self.statement

    def resolve(self, node: ast.AST | None) -> list[tuple[str, bool]]:
        """The roots of a value, and those that they were assigned from."""
        roots = roots_of(node)
        return roots + [
            (origin, projected or was_projected)
            for name, projected in roots
            for origin, was_projected in self.aliases.get(name, ())
        ]

    def claim(
        self, node: ast.AST, strength: int, *, spares_tables: bool = False, **how: Any
    ) -> None:
        """`how` holds the optional members of a Claim."""
        claims, statement = self.effects.claims, self.statement
        for name, _ in roots_of(node):
            if not self.is_local(name):
                rebound = name in self.known
                claims.append(Claim(name, strength, rebound, spares_tables, statement, **how))
            for origin, projected in self.aliases.get(name, ()):
                weaker, rebound = min(strength, LIKELY), origin in self.known
                claim = Claim(origin, weaker, rebound, projected, statement, **how)
                claims.append(claim._replace(target=None))

    def alter(self, node: ast.AST, *, is_assigned: bool) -> None:
        """The text plainly changes this value, which a function may have handed out."""
        call, borrowed = call_behind(node), self.effects.borrowed.get(path_of(node)[0])
        if call and (is_assigned or is_getter(call)):
            self.effects.altered.append((callee_of(call), False))
        elif borrowed:
            self.effects.altered.append((borrowed, True))

    def tie(self, holder: ast.AST, held: list[tuple[str, bool]]) -> None:
        self.effects.ties += [(name, other) for name, _ in roots_of(holder) for other, _ in held]

    def assign(self, target: ast.AST, origins: list[tuple[str, bool]]) -> None:
        if isinstance(target, ast.Name):
            self.store(target.id)
            if origins or self.aliases:
                self.aliases[target.id] = list(set(origins))
        elif isinstance(target, (ast.Tuple, ast.List)):
            for element in target.elts:
                self.assign(element, origins)
            return
        else:
            self.visit(target)
        if origins:
            self.tie(target, origins)

    def on_constant(self, node: ast.Constant) -> None:
        if type(node.value) is str:
            self.effects.texts.append(node.value)

    def on_name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self.store(node.id)
            return
        self.load(node.id)
        if isinstance(node.ctx, ast.Del):
            self.store(node.id)

    def on_part(self, node: ast.Attribute | ast.Subscript) -> None:
        self.visit(node.value)
        if isinstance(node, ast.Subscript):
            self.visit(node.slice)
            if getattr(node.value, "id", "") == "Out" and isinstance(node.slice, ast.Constant):
                self.load(f"_{node.slice.value!r}")
        if not isinstance(node.ctx, ast.Load):
            self.claim(node.value, SURE, target=(*path_of(node)[1], "[]"))
            self.alter(node.value, is_assigned=True)

    def on_assign(self, node: ast.Assign) -> None:
        origins = []
        if type(node.value) is not ast.Constant or type(node.value.value) is str:
            self.visit(node.value)
            origins = self.resolve(node.value)
        for target in node.targets:
            self.assign(target, origins)
            if isinstance(node.value, ast.Call) and isinstance(target, ast.Name):
                self.effects.handles.append((target.id, path_of(node.value.func)[0]))
                if is_getter(node.value) and not node.value.args:
                    self.effects.borrowed[target.id] = callee_of(node.value)

    def on_annotated(self, node: ast.AnnAssign) -> None:
        self.visit_all([node.value, node.annotation])
        if node.value:
            self.assign(node.target, self.resolve(node.value))

    def on_augmented(self, node: ast.AugAssign) -> None:
        self.visit(node.value)
        if isinstance(node.target, ast.Name):
            self.load(node.target.id)
            self.claim(node.target, LIKELY)
        self.visit(node.target)
        self.tie(node.target, self.resolve(node.value))

    def on_walrus(self, node: ast.NamedExpr) -> None:
        self.visit(node.value)
        outer, self.local = self.local, None
        self.assign(node.target, self.resolve(node.value))
        self.local = outer

    def on_expression(self, node: ast.Expr) -> None:
        if isinstance(node.value, ast.Call):
            self.on_call(node.value, is_discarded=True)
        else:
            self.visit(node.value)

    def on_if(self, node: ast.If) -> None:
        self.visit(node.test)
        self.join([self.branch(node.body), self.branch(node.orelse)])

    def on_choice(self, node: ast.IfExp | ast.BoolOp) -> None:
        first, *others = getattr(node, "values", None) or ast.iter_child_nodes(node)
        self.visit(first)
        for other in others:
            self.branch([other])

    def on_for(self, node: ast.For) -> None:
        self.visit(node.iter)
        self.branch([self.iteration(node.target, node.iter), *node.body])
        self.branch(node.orelse)

    @staticmethod
    def iteration(target: ast.expr, source: ast.expr) -> ast.Assign:
        """As `target = source[...]`."""
        item = ast.Subscript(source, ast.Constant(...), ast.Load())
        return _Iteration([target], item, None)

    def on_iteration(self, node: ast.Assign) -> None:
        self.assign(node.targets[0], self.resolve(node.value))

    def on_while(self, node: ast.While) -> None:
        self.visit(node.test)
        self.branch(node.body)
        self.branch(node.orelse)

    def on_try(self, node: ast.Try) -> None:
        ways = [self.branch(node.body + node.orelse)]
        ways += [self.branch([handler]) for handler in node.handlers]
        self.join(ways)
        self.visit_all(node.finalbody)

    def on_handler(self, node: ast.ExceptHandler) -> None:
        if node.name:
            self.store(node.name)
        self.visit_all([node.type, *node.body])

    def on_with(self, node: ast.With) -> None:
        may_stop = False
        for item in node.items:
            manager = item.context_expr
            self.visit(manager)
            if isinstance(manager, ast.Call):
                root, attributes = path_of(manager.func)
                may_stop = may_stop or (root, *attributes)[-1] in _SWALLOWERS
            else:
                self.claim(manager, MAYBE)
            if item.optional_vars:
                self.assign(item.optional_vars, self.resolve(manager))
        if may_stop:
            self.branch(node.body)
        else:
            self.visit_all(node.body)

    def on_case(self, node: ast.AST) -> None:
        self.branch(ast.iter_child_nodes(node))

    def on_capture(self, node: ast.AST) -> None:
        self.visit_all(ast.iter_child_nodes(node))
        name = getattr(node, "name", None) or getattr(node, "rest", None)
        if name:
            self.store(name)

    def bind_import(self, name: str, source: str) -> None:
        self.store(name)
        self.effects.imports[name] = source

    def on_import(self, node: ast.Import) -> None:
        for alias in node.names:
            package = alias.name.partition(".")[0]
            self.bind_import(alias.asname or package, alias.name if alias.asname else package)
            if package != alias.name and not alias.asname:
                self.effects.submodules.append(package)

    def on_import_from(self, node: ast.ImportFrom) -> None:
        for alias in node.names:
            if alias.name == "*":
                self.effects.give_up("import *", reads=False)
                self.effects.starred.append(node.module or "")
            elif node.module == "__future__":
                self.effects.settings.append("sys")
            else:
                self.bind_import(alias.asname or alias.name, f"{node.module}.{alias.name}")

    def function_body(self, node: ast.FunctionDef | ast.Lambda) -> None:
        names = [n.arg for n in ast.walk(node.args) if isinstance(n, ast.arg)]
        self.scope(names, node.body if isinstance(node.body, list) else [node.body])

    def on_function(self, node: ast.FunctionDef) -> None:
        """The body is read when the function is used, unless a decorator may run it now."""
        self.visit_all([*node.decorator_list, node.args, node.returns])
        for decorator in node.decorator_list:
            self.claim(getattr(decorator, "func", decorator), MAYBE)
        self.store(node.name)
        if self.enters_functions:
            self.function_body(node)
        elif node.decorator_list:
            self.load(node.name)

    def on_lambda(self, node: ast.Lambda) -> None:
        self.visit(node.args)
        self.function_body(node)

    def on_class(self, node: ast.ClassDef) -> None:
        self.visit_all([*node.decorator_list, *node.bases, *node.keywords])
        self.scope([], node.body)
        self.store(node.name)

    def on_comprehension(self, node: ast.ListComp) -> None:
        steps: list[ast.AST] = []
        for generator in node.generators:
            steps += [generator.iter, self.iteration(generator.target, generator.iter)]
            steps += generator.ifs
        steps += [n for n in ast.iter_child_nodes(node) if not isinstance(n, ast.comprehension)]
        self.scope([], steps)

    def on_call(self, node: ast.Call, *, is_discarded: bool = False) -> None:
        if self.on_shell_call(node):
            return
        values = [*node.args, *[keyword.value for keyword in node.keywords]]
        root, attributes = path_of(node.func)
        name = attributes[-1] if attributes else root
        if name == "reload" and root in (name, "importlib") and values and path_of(values[0])[0]:
            self.effects.reloads.setdefault(path_of(values.pop(0))[0], self.statement)
        self.visit_all([node.func, *values])
        if not attributes and root in _PURE_FUNCTIONS and (root != "dir" or node.args):
            return
        handed = tuple(n for value in values for n, _ in self.resolve(value))
        functions = (name, *handed)
        if isinstance(node.func, ast.Attribute):
            self.on_method(node, node.func, handed, is_discarded=is_discarded)
        else:
            self.on_reflection(root, node)
            self.claim(node.func, UNLIKELY, method="__call__")
            functions += tuple(n for n, _ in self.resolve(node.func))
        if node.args and (name in _MUTATE_ARGUMENT or any(map(_spares_a_copy, node.keywords))):
            self.claim(node.args[0], LIKELY)
        for keyword in node.keywords:
            if keyword.arg == "out":
                self.claim(keyword.value, SURE)
        only_reads = name in _READ_ARGUMENTS or (
            name == "save" and root in ("np", "numpy", "torch")
        )
        for value in values:
            self.claim(value, UNLIKELY if only_reads else MAYBE, functions=functions)
        keywords = tuple(keyword.arg or "" for keyword in node.keywords)
        root = "" if self.is_local(root) else root
        text = "".join(texts_of(node.args[:1]))
        is_certain = not self.depth
        self.effects.calls.append(
            Call(
                root, attributes, handed, len(node.args), keywords, text, is_certain, self.statement
            )
        )

    def on_method(
        self, node: ast.Call, method: ast.Attribute, handed: tuple[str, ...], *, is_discarded: bool
    ) -> None:
        name = method.attr
        in_place = any(
            keyword.arg == "inplace" and getattr(keyword.value, "value", True)
            for keyword in node.keywords
        )
        if name in _MUTATORS or name.startswith("set"):
            self.alter(method.value, is_assigned=False)
        if in_place or name in _MUTATORS or name in _CONTAINER_MUTATORS:
            strength = SURE if in_place or is_discarded else LIKELY
            target = path_of(method.value)[1]
            self.claim(
                method.value, strength, target=target, spares_tables=name in _CONTAINER_MUTATORS
            )
            self.tie(method.value, [root for value in node.args for root in self.resolve(value)])
        else:
            is_pure = name in _PURE_METHODS or name.startswith(_PURE_PREFIXES)
            self.claim(method.value, UNLIKELY if is_pure else MAYBE, method=name, functions=handed)

    def on_reflection(self, function: str, node: ast.Call) -> None:
        if function in ("exec", "eval", "globals"):
            self.effects.give_up(function + "()", reads=True)
        elif function in ("locals", "vars", "dir") and not (node.args or self.enters_functions):
            self.effects.reads_anything = True
            if function != "dir":
                self.effects.give_up(function + "()", reads=True)

    def on_shell_call(self, node: ast.Call) -> bool:
        """Handles get_ipython().method(...)."""
        method = node.func
        if not isinstance(method, ast.Attribute) or not isinstance(method.value, ast.Call):
            return False
        if getattr(method.value.func, "id", "") != "get_ipython":
            return False
        texts = texts_of(node.args)
        if method.attr not in _MAGIC_METHODS or not texts or len(texts) != len(node.args):
            self.effects.give_up("get_ipython()", reads=True)
            return False
        magic = read_magic(method.attr, texts, self.effects)
        for name in magic.reads:
            self.load(name)
        if magic.has_own_scope:
            self.scope([], magic.body)
        elif texts[0] == "capture":  # it swallows the body's error
            self.branch(magic.body)
        else:
            self.visit_all(magic.body)
        for name in magic.assigns:
            self.store(name)
        return True


class _Iteration(ast.Assign):
    """An assignment whose value has been visited already."""


_VISITORS: dict[type, Callable[[_Scanner, Any], None]] = {_Iteration: _Scanner.on_iteration}
for _kinds, _visitor in {
    "Constant": _Scanner.on_constant,
    "Name": _Scanner.on_name,
    "Attribute Subscript": _Scanner.on_part,
    "Assign": _Scanner.on_assign,
    "AnnAssign": _Scanner.on_annotated,
    "AugAssign": _Scanner.on_augmented,
    "NamedExpr": _Scanner.on_walrus,
    "Expr": _Scanner.on_expression,
    "If": _Scanner.on_if,
    "IfExp BoolOp": _Scanner.on_choice,
    "For AsyncFor": _Scanner.on_for,
    "While": _Scanner.on_while,
    "Try TryStar": _Scanner.on_try,
    "ExceptHandler": _Scanner.on_handler,
    "With AsyncWith": _Scanner.on_with,
    "match_case": _Scanner.on_case,
    "MatchAs MatchStar MatchMapping": _Scanner.on_capture,
    "Import": _Scanner.on_import,
    "ImportFrom": _Scanner.on_import_from,
    "FunctionDef AsyncFunctionDef": _Scanner.on_function,
    "Lambda": _Scanner.on_lambda,
    "ClassDef": _Scanner.on_class,
    "ListComp SetComp DictComp GeneratorExp": _Scanner.on_comprehension,
    "Call": _Scanner.on_call,
}.items():
    for _kind in _kinds.split():
        if hasattr(ast, _kind):
            _VISITORS[getattr(ast, _kind)] = _visitor  # type: ignore[assignment]
