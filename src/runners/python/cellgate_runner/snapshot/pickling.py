"""How values are taken apart, where pickle and cloudpickle would fail or bring back another."""

from __future__ import annotations

import functools
import importlib
import linecache
import marshal
import pickle
import sys
import threading
import types
from collections.abc import Callable
from typing import Any

from ..base.importhooks import own_imports
from ..dataflow.magics import words
from . import rebuilding

try:
    with own_imports():
        from cloudpickle import Pickler as _Base
except ImportError:
    _Base = pickle.Pickler

PROTOCOL = 5
_LONGEST_WORD = 100
_FUNCTION_ATTRIBUTES = words(
    """__name__ __qualname__ __module__ __doc__ __defaults__ __kwdefaults__ __annotations__
    __dict__"""
)
# A new one serves as well as the old, whatever has been done through it.
_HANDLES = ("Connection", "Engine", "Executor", "Pool", "Client", "Session", "Cluster")


class Unsavable(Exception):
    """Its text is the reason. `kind` is as in the `group` frame."""

    def __init__(self, reason: str, kind: str = "") -> None:
        super().__init__(reason)
        self.kind = kind


def is_handle(value: object) -> bool:
    return type(value).__name__.endswith(_HANDLES) and type(value).__module__ != "__main__"


@functools.cache
def lineage_of(kind: Any) -> list[str]:
    """The class and its bases, each as package.Name."""
    return [f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in kind.__mro__]


def _is_importable(value: Any) -> bool:
    found: Any = sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value and value.__module__ != "__main__"


class Pickler(_Base):
    """For one value, or for those that share objects. `values` are those that have a name."""

    # By address, since PyTorch makes a new object for the same storage each time it is asked.
    _storages: dict[int, Any] = {}

    def __init__(self, file: Any, add_buffer: Any, values: list[object], limit: int) -> None:
        super().__init__(file, protocol=PROTOCOL, buffer_callback=add_buffer)
        self.named = {id(value) for value in values}
        self.limit = limit
        self.tokens = {id(kind): token for token, kind in rebuilding.classes.items()}
        self.needs: set[str] = set()  # definitions that must be there before this loads
        self.remark = ""

    def reducer_override(self, value: Any) -> Any:
        reduced = NotImplemented
        kind: Any = type(value)
        reducer = _reducer_for(kind)
        if reducer is not None:
            reduced = reducer(self, value)
        if reduced is NotImplemented and _Base is not pickle.Pickler:
            return super().reducer_override(value)
        return reduced

    def function(self, value: Any) -> Any:
        """cloudpickle would give it a copy of the globals that it reads."""
        home = value.__globals__.get("__name__")
        is_modules = getattr(sys.modules.get(home), "__dict__", None) is value.__globals__
        if _is_importable(value) or not is_modules:
            return NotImplemented
        code = value.__code__
        source = linecache.getlines(code.co_filename) if home == "__main__" else None
        attributes = {name: getattr(value, name) for name in sorted(_FUNCTION_ATTRIBUTES)}
        made = rebuilding.function, (code, home, value.__closure__, source)
        return *made, attributes, None, None, rebuilding.set_attributes

    def code(self, value: Any) -> Any:
        # Later versions of the format differ with the objects' reference counts.
        return marshal.loads, (marshal.dumps(value, 2),)

    def cell(self, value: Any) -> Any:
        try:
            contents = {"cell_contents": value.cell_contents}
        except ValueError:
            contents = {}
        return rebuilding.cell, (), contents, None, None, rebuilding.set_attributes

    def cached_function(self, value: Any) -> Any:
        if _is_importable(value):
            return NotImplemented
        return rebuilding.cached_function, (value.__wrapped__, value.cache_parameters())

    def module(self, value: Any) -> Any:
        name = value.__name__
        return (
            (importlib.import_module, (name,)) if sys.modules.get(name) is value else NotImplemented
        )

    def kind(self, value: Any) -> Any:
        if value.__module__ != "__main__":
            return NotImplemented
        if _Base is pickle.Pickler:
            if id(value) in self.named:
                raise Unsavable("saving a class needs cloudpickle, which is not installed")
            self.needs.add(value.__qualname__.partition(".")[0])
            return NotImplemented
        token = self.tokens.get(id(value))
        if token is None:
            return NotImplemented
        make, arguments, contents, _, _, fill = super().reducer_override(value)
        # The last but one is cloudpickle's own token, which it would draw anew for each snapshot.
        made = rebuilding.own_class, (token, make, (*arguments[:-2], None, arguments[-1]))
        return *made, (fill, contents, id(value) in self.named), None, None, rebuilding.fill_class

    def file(self, value: Any) -> Any:
        for name in ("stdout", "stderr", "stdin", "__stdout__", "__stderr__"):
            if value is getattr(sys, name):
                return rebuilding.module_member, ("sys", name)
        if type(value).__name__ in ("BytesIO", "StringIO"):
            return NotImplemented
        if type(value).__module__ == "_io" and value.closed and hasattr(value, "mode"):
            return rebuilding.closed_file, (value.name, value.mode)
        raise Unsavable("it holds an open file")

    def generator(self, value: Any) -> Any:
        if value.gi_frame is not None:
            raise Unsavable("it holds a generator")
        return rebuilding.spent_generator, ()

    def lock(self, value: Any) -> Any:
        return (threading.RLock if type(value).__name__ == "RLock" else threading.Lock), ()

    def random_source(self, value: Any) -> Any:
        """A library's generator, which `from random import choice` holds, stays the library's."""
        for module, name in (("random", "_inst"), ("numpy.random.mtrand", "_rand")):
            if getattr(sys.modules.get(module), name, None) is value:
                return rebuilding.module_member, (module, name)
        return NotImplemented

    def shell(self, value: Any) -> Any:
        return rebuilding.shell, ()

    def sqlite_connection(self, value: Any) -> Any:
        try:
            databases = type(value).execute(value, "PRAGMA database_list").fetchall()
        except Exception as error:
            raise Unsavable(f"it is a connection that does not answer: {error}", "handle") from None
        if len(databases) > 1 or type(value).__module__ != "sqlite3":
            raise Unsavable("it is a connection with more than its one database", "handle")
        path = databases[0][2]
        self.remark = "connected anew"
        if path and value.in_transaction:
            self.remark += ", without what was not committed"
        has_pages = not path and value.execute("PRAGMA page_count").fetchone()[0] > 0
        contents = value.serialize() if has_pages else None
        made = rebuilding.sqlite_connection, (path, contents, value.isolation_level)
        attributes = {"row_factory": value.row_factory, "text_factory": value.text_factory}
        return *made, attributes, None, None, rebuilding.set_attributes

    def array(self, value: Any) -> Any:
        """A view stays a view, and the memory goes out as it lies, with no copy."""
        ndarray = sys.modules["numpy"].ndarray
        if type(value) is not ndarray or value.dtype.hasobject or value.nbytes == 0:
            return NotImplemented
        whole = value
        while isinstance(whole.base, ndarray):
            whole = whole.base
        is_plain = type(whole) is ndarray and whole.flags.forc and not whole.dtype.hasobject
        if whole is not value and is_plain and whole.nbytes <= self.limit:
            offset = value.ctypes.data - whole.ctypes.data
            form = value.shape, value.dtype, value.strides
            return rebuilding.array_view, (whole, offset, form, value.flags.writeable)
        if not value.flags.forc:
            return NotImplemented
        memory = pickle.PickleBuffer(rebuilding.flat_bytes(value))
        order = "C" if value.flags.c_contiguous else "F"
        return rebuilding.array, (memory, value.dtype, value.shape, order, value.flags.writeable)

    def mapped_array(self, value: Any) -> Any:
        """The copy of the runner shares such memory with it, so would not see it stand still."""
        if value.filename is None or value.mode == "c":
            return NotImplemented
        if isinstance(value.base, type(value)):
            raise Unsavable("it holds part of a mapped file")
        self.remark = "mapped anew, from the file as it is now"
        mode = "r" if value.mode == "r" else "r+"
        order = "C" if value.flags.c_contiguous else "F"
        return type(value), (value.filename, value.dtype, mode, value.offset, value.shape, order)

    def table(self, value: Any) -> Any:
        pandas = sys.modules["pandas"]
        major = int(pandas.__version__.partition(".")[0])
        reduced = value.__reduce_ex__(PROTOCOL)
        if isinstance(reduced, str) or len(reduced) < 3 or "_metadata" not in (reduced[2] or ()):
            return reduced
        # The list is the class's in a new table and its own in a loaded one, which must not show.
        make, arguments = reduced[:2]
        state = {**reduced[2], "_metadata": [*value._metadata]}
        if major < 2 or (major == 2 and pandas.get_option("mode.copy_on_write") is not True):
            return make, arguments, state
        return make, arguments, state, None, None, rebuilding.fill_table

    def tensor(self, value: Any) -> Any:
        if value.device.type not in ("cpu", "meta"):
            raise Unsavable(f"it holds a tensor on {value.device}, where saving cannot reach")
        if value.grad_fn is not None:
            self.remark = "without the graph for its gradients"
        elif value.grad is not None:
            return rebuilding.tensor_with_gradient, (*value.__reduce_ex__(PROTOCOL), value.grad)
        return NotImplemented

    def typed_storage(self, value: Any) -> Any:
        storage = getattr(value, "_untyped_storage", None)
        if storage is None:
            return NotImplemented
        return rebuilding.typed_storage, (
            self._storages.setdefault(storage._cdata, storage),
            value.dtype,
        )

    def storage(self, value: Any) -> Any:
        torch = sys.modules["torch"]
        memory = torch.empty(0, dtype=torch.uint8).set_(value).numpy()
        return rebuilding.torch_storage, (pickle.PickleBuffer(memory),)

    def polars_frame(self, value: Any) -> Any:
        """Its own way of joining chunks waits for threads, which a copy of the runner lacks."""
        if max(value.n_chunks("all"), default=0) <= 1:
            return NotImplemented
        return type(value), (value.get_columns(),)

    def polars_series(self, value: Any) -> Any:
        return (type(value), (value.rechunk(),)) if value.n_chunks() > 1 else NotImplemented

    def widget(self, value: Any) -> Any:
        raise Unsavable("it holds a widget, which lives in the browser too", "widget")

    def running(self, value: Any) -> Any:
        raise Unsavable(f"it holds a {type(value).__name__}")


class ComparablePickler(Pickler):
    """For the cache. A pickle tells which equal texts are one object, and loading changes that."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._firsts: dict[object, object] = {}
        self._dtype: Any = getattr(sys.modules.get("numpy"), "dtype", ())

    def persistent_id(self, value: Any) -> object:
        if type(value) is str:
            return self._firsts.setdefault(value, value) if len(value) < _LONGEST_WORD else None
        if issubclass(type(value), self._dtype) and value.kind in "biufcmMO" and not value.metadata:
            return None if value.names else self._firsts.setdefault((value.str, value.char), value)
        return None


_REDUCERS: dict[str, Callable[[Any, Any], Any]] = {
    name: reducer
    for reducer, names in [
        (Pickler.function, "builtins.function"),
        (Pickler.code, "builtins.code"),
        (Pickler.cell, "builtins.cell"),
        (Pickler.cached_function, "functools._lru_cache_wrapper"),
        (Pickler.module, "builtins.module"),
        (Pickler.kind, "builtins.type"),
        (Pickler.file, "_io._IOBase"),
        (Pickler.generator, "builtins.generator"),
        (Pickler.lock, "_thread.lock _thread.RLock"),
        (Pickler.random_source, "random.Random numpy.RandomState"),
        (Pickler.shell, "IPython.InteractiveShell"),
        (Pickler.sqlite_connection, "sqlite3.Connection"),
        (Pickler.array, "numpy.ndarray"),
        (Pickler.mapped_array, "numpy.memmap"),
        (Pickler.table, "pandas.NDFrame"),
        (Pickler.tensor, "torch.Tensor"),
        (Pickler.typed_storage, "torch.TypedStorage"),
        (Pickler.storage, "torch.UntypedStorage"),
        (Pickler.polars_frame, "polars.DataFrame"),
        (Pickler.polars_series, "polars.Series"),
        (Pickler.widget, "ipywidgets.Widget"),
        # Some of these would pickle, into a likeness with nothing behind it.
        (Pickler.running, "threading.Thread subprocess.Popen concurrent.Executor socket.socket"),
        (Pickler.running, "multiprocessing.BaseProcess multiprocessing.Pool weakref.finalize"),
        (Pickler.running, "multiprocessing.SharedMemory multiprocessing._ConnectionBase"),
    ]
    for name in names.split()
}


@functools.cache
def _reducer_for(kind: Any) -> Callable[[Any, Any], Any] | None:
    return next((_REDUCERS[name] for name in lineage_of(kind) if name in _REDUCERS), None)


def is_definition(value: object) -> bool:
    return isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType)) and (
        isinstance(value, types.BuiltinFunctionType) or _is_importable(value)
    )
