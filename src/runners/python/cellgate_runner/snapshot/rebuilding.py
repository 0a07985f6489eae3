"""What a snapshot calls as it is loaded. pickling.py says when."""

from __future__ import annotations

import functools
import importlib
import linecache
import os
import sys
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from ..base.cellfiles import murmur2
from ..base.encoding import utf8

# The cells' classes, by a token that stays with a class from one runner to the next.
classes: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
# Changes to classes that are alive. They wait until it is certain that the load is kept.
class_changes: list[Callable[[], object]] = []
_new_classes: set[int] = set()
# Set for the cache, which needs a cell's class to have the same token in every run.
latest_code: str | None = None


def _new_token(kind: Any) -> str:
    if latest_code is None:
        return os.urandom(12).hex()
    token = f"{kind.__qualname__} {murmur2(utf8(latest_code), 1):x}"
    while token in classes:
        token += "+"
    return token


def register_classes(values: Iterable[object]) -> None:
    """In the runner, since its copy cannot tell it anything."""
    known = set(map(id, classes.values()))
    for value in values:
        is_class = issubclass(type(value), type) and id(value) not in known
        if is_class and vars(value).get("__module__") == "__main__":
            classes[_new_token(value)] = value  # type: ignore[assignment]
            known.add(id(value))


def module_member(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def shell() -> Any:
    return module_member("IPython", "get_ipython")()


def function(code: types.CodeType, module: str, closure: Any, source: list[str] | None) -> Any:
    if source and code.co_filename not in linecache.cache:
        linecache.cache[code.co_filename] = (sum(map(len, source)), None, source, code.co_filename)
    return types.FunctionType(code, vars(importlib.import_module(module)), None, None, closure)


def set_attributes(value: object, attributes: dict[str, Any]) -> None:
    for name, attribute in attributes.items():
        setattr(value, name, attribute)


def cell() -> Any:
    return types.CellType()


def cached_function(wrapped: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(wrapped)


def own_class(token: str, make: Callable[..., type], arguments: tuple[Any, ...]) -> type:
    found = classes.get(token)
    if found is None:
        found = classes[token] = make(*arguments)
        _new_classes.add(id(found))
    return found


def fill_class(kind: type, state: tuple[Callable[[type, Any], object], Any, bool]) -> None:
    """Each value carries its class along, but only the class's own name may change a live one."""
    fill, contents, is_own_name = state

    def refill() -> None:
        for name in vars(kind).keys() - contents[0].keys():
            if not name.startswith("_") and not hasattr(kind, "_member_map_"):
                delattr(kind, name)
        fill(kind, contents)

    if id(kind) in _new_classes:
        _new_classes.remove(id(kind))
        fill(kind, contents)
    elif is_own_name:
        class_changes.append(refill)


def closed_file(name: object, mode: str) -> Any:
    with open(os.devnull, mode.replace("x", "w")) as file:
        buffered = getattr(file, "buffer", file)
        buffered.raw.name = name  # type: ignore[union-attr]
    return file


def spent_generator() -> Any:
    generator = (item for item in ())  # type: ignore[var-annotated]
    generator.close()
    return generator


def sqlite_connection(path: str, contents: bytes | None, level: str | None) -> Any:
    sqlite3 = importlib.import_module("sqlite3")
    if path:
        os.stat(path)  # Connecting would make an empty database in its place.
    connection = sqlite3.connect(path or ":memory:", isolation_level=level)
    if contents:
        connection.deserialize(contents)
    return connection


def array(memory: Any, dtype: Any, shape: tuple[int, ...], order: str, writeable: bool) -> Any:
    made = module_member("numpy", "ndarray")(shape, dtype, memory, order=order)
    made.flags.writeable = writeable
    return made


def array_view(whole: Any, offset: int, form: tuple[Any, Any, Any], writeable: bool) -> Any:
    shape, dtype, strides = form
    made = type(whole)(shape, dtype, flat_bytes(whole), offset, strides)
    made.flags.writeable = writeable and whole.flags.writeable
    return made


def flat_bytes(contiguous: Any) -> Any:
    return contiguous.reshape(-1, order="A").view("u1")


def fill_table(table: Any, state: Any) -> None:
    """
    Under copy-on-write, tables share memory and know that they do. Pickle brings back the first
    without the second, so each is told that it shares, and copies a column before changing it.
    """
    table.__setstate__(state)
    for block in table._mgr.blocks:
        block.refs.add_index_reference(sys.modules[__name__])


def torch_storage(memory: Any) -> Any:
    torch = importlib.import_module("torch")
    if len(memory) == 0:
        return torch.UntypedStorage(0)
    return torch.frombuffer(memory, dtype=torch.uint8).clone().untyped_storage()


def typed_storage(storage: Any, dtype: Any) -> Any:
    return module_member("torch", "TypedStorage")(wrap_storage=storage, dtype=dtype, _internal=True)


def tensor_with_gradient(make: Callable[..., Any], arguments: tuple[Any, ...], grad: Any) -> Any:
    tensor = make(*arguments)
    tensor.grad = grad
    return tensor
