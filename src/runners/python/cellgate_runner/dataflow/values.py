"""A bounded look at a value: which mutable objects it holds, and in what state.

Nothing here calls a method that a user could have written, and nothing keeps a value alive.
"""

from __future__ import annotations

import contextlib
import gc
import io
import sys
import types
import weakref
from collections import deque
from itertools import islice
from typing import Any, Callable

from .magics import words

_BUDGET = 400  # objects visited for one value
_SAMPLE = 8  # items visited in a container that is past the budget
_ARRAY_BYTES = 64 * 1024  # hashed for one value
_ARRAY_SAMPLE = 128  # items hashed of a larger array
_ARRAYS_SAMPLED = 16  # for one value
_TEXT_LENGTH = 256
_LAST_STANDARD_STREAM = 2
_STANDARD_LIBRARY = weakref.__file__.rpartition("/")[0] + "/"

_IMMUTABLE_PACKAGES = words(
    """datetime _datetime decimal enum fractions logging pathlib re typing uuid zoneinfo
    cellgate_runner"""
)
_IMMUTABLE_TYPES = words(
    """builtins.range builtins.slice builtins.code builtins.ellipsis numpy.generic numpy.dtype
    numpy.ufunc numpy._ArrayFunctionDispatcher pandas.Index pandas.ExtensionDtype pandas.NAType
    pandas.BaseOffset polars.Expr polars.LazyFrame polars.DataType pyarrow.Table pyarrow.Array
    pyarrow.ChunkedArray matplotlib.Colormap IPython.InteractiveShell"""
)
# Their methods compute new values, but for the few that are known to mutate.
_TABLE_TYPES = words(
    """polars.DataFrame polars.Series xarray.DataArray xarray.Dataset scipy._spbase scipy.spmatrix
    pandas.ExtensionArray builtins.bytearray array.array"""
)

_mro = type.__dict__["__mro__"].__get__
_members = type.__dict__["__dict__"].__get__
class_members = _members
name_of = type.__dict__["__name__"].__get__
_size = type.__dict__["__basicsize__"].__get__
module_members = _members(types.ModuleType)["__dict__"].__get__


class _Plain:
    """An instance of this has no state but its attributes."""


class Survey:
    """`parts` maps the id of each mutable object to a hash of what was seen of it."""

    __slots__ = (
        "cache_folders",
        "caches",
        "classes",
        "codes",
        "holds_figure",
        "identity",
        "is_cut",
        "is_iterator",
        "is_opaque",
        "is_table",
        "packages",
        "parts",
        "reference",
        "ties",
        "token",
        "unseen",
        "writes_file",
    )

    def __init__(self, value: object) -> None:
        self.identity = id(value)
        self.token: object = None
        self.reference: Callable[[], object] | None = None
        self.parts: dict[int, int] = {}
        self.unseen: set[int] = set()  # parts that can change without their hash changing
        self.ties: set[int] = set()  # large containers that may hold this value
        self.codes: list[types.CodeType] = []  # of the cells' functions
        self.classes: set[str] = set()  # the names of the cells' classes
        self.packages: set[str] = set()
        self.caches: tuple[weakref.ref[Any], ...] = ()  # functions wrapped by lru_cache
        self.cache_folders: tuple[str, ...] = ()  # of those wrapped by joblib.Memory
        self.is_cut = False  # it holds objects that were not visited
        self.is_opaque = False  # it holds an object that any method may change unseen
        self.is_iterator = False  # or one that any use changes
        self.is_table = False
        self.holds_figure = False
        self.writes_file = False  # it holds a file that is open for writing

    def is_of(self, value: object) -> bool:
        """Whether the name still holds the same object. An address can be used again."""
        return self.identity == id(value) and (self.reference is None or self.reference() is value)

    def is_seen_whole(self) -> bool:
        return not self.unseen and (self.token is not None or bool(self.parts))

    def differences(self, later: Survey) -> set[int]:
        return {part for part, state in self.parts.items() if later.parts.get(part, state) != state}


def survey(value: object, namespace: dict[str, Any]) -> Survey:
    result = Survey(value)
    if id(type(value)) in _SCALARS:
        result.token = _scalar(value)
        return result
    walk = _Walk(result, namespace)
    walk.token(value)
    walk.finish()
    look = _kind(type(value))[0]
    result.is_table = look in (_Walk.array, _Walk.frame, _Walk.groups, _Walk.table)
    # NumPy refuses to resize, and PyTorch to swap, what has even a weak reference.
    if look is not _Walk.array and "torch" not in result.packages:
        with contextlib.suppress(TypeError):
            result.reference = weakref.ref(value)
    return result


def renew(surveys: dict[str, Survey], newer: dict[str, Survey], deleted: set[str]) -> None:
    """Also drops ties to containers that no name holds now: another value may get the address."""
    released: set[int] = set()
    for name in deleted:
        released |= surveys.pop(name).unseen
    for name, view in newer.items():
        old = surveys.get(name)
        if old and old.unseen:
            released |= old.unseen - view.unseen
        surveys[name] = view
    tied = [v for v in surveys.values() if not v.ties.isdisjoint(released)] if released else ()
    if tied:
        for view in surveys.values():
            released -= view.unseen
        for view in tied:
            view.ties = view.ties - released


def package_of(cls: type) -> str:
    try:
        module = type.__dict__["__module__"].__get__(cls)
    except AttributeError:
        return ""
    return module.partition(".")[0] if type(module) is str else ""


def attributes(value: object) -> dict[str, Any]:
    """The instance's own dictionary, unless its class replaces the way to it."""
    for cls in _mro(type(value)):
        descriptor = _members(cls).get("__dict__")
        if descriptor is not None:
            if type(descriptor) in (types.GetSetDescriptorType, types.MemberDescriptorType):
                found = descriptor.__get__(value)
                return found if type(found) is dict else {}
            break
    return {}


def is_scalar(value: object) -> bool:
    return id(type(value)) in _SCALARS


def is_installed_file(path: str) -> bool:
    return "-packages/" in path or path.startswith((_STANDARD_LIBRARY, "<frozen"))


def _is_users_function(value: object) -> bool:
    return type(value) is types.FunctionType and not is_installed_file(value.__code__.co_filename)


def _scalar(value: Any) -> object:
    kind = type(value)
    if (kind is str or kind is bytes) and len(value) > _TEXT_LENGTH:
        return (id(value), len(value), hash(value[:32]), hash(value[-32:]))
    return (id(kind), hash(value), kind is int and value == -1)


_SCALARS = {id(kind) for kind in (int, float, complex, bool, str, bytes, type(None))}
_Look = Callable[["_Walk", Any], None]
_kinds: dict[int, tuple[_Look, str, type]] = {}


def _kind(cls: type) -> tuple[_Look, str, type]:
    """How to look at its instances, and its package. The class is kept so that its id is."""
    kind = _kinds.get(id(cls))
    if kind is None:
        if len(_kinds) > 4096:
            _kinds.clear()
        kind = _kinds[id(cls)] = (_classify(cls), package_of(cls), cls)
    return kind


def _classify(cls: type) -> _Look:
    if issubclass(cls, type):
        return _Walk.kind
    bases = [(package_of(base), name_of(base)) for base in _mro(cls)]
    for package, name in bases:
        qualified = f"{package}.{name}"
        if qualified in _LOOKS:
            return _LOOKS[qualified]
        if qualified in _TABLE_TYPES:
            return _Walk.table
        if qualified in _IMMUTABLE_TYPES or (package in _IMMUTABLE_PACKAGES and name != "Generic"):
            return _Walk.nothing
    has_slots = any(
        type(member) is types.MemberDescriptorType
        for base in _mro(cls)
        for member in _members(base).values()
    )
    is_plain = _size(cls) <= _size(_Plain) and any("__dict__" in _members(b) for b in _mro(cls))
    return _Walk.instance if is_plain and not has_slots else _Walk.opaque


class _Walk:
    """Breadth first, so that the budget goes to what is nearest."""

    def __init__(self, result: Survey, namespace: dict[str, Any]) -> None:
        self.result = result
        self.namespace = namespace
        self.budget = _BUDGET
        self.bytes_left = _ARRAY_BYTES
        self.samples_left = _ARRAYS_SAMPLED
        self.met: dict[int, object] = {id(namespace): None}
        self.waiting: deque[object] = deque()

    def token(self, value: object) -> object:
        """What stands for a value in the state of its holder."""
        self.budget -= 1
        if id(type(value)) in _SCALARS:
            return _scalar(value)
        if id(value) not in self.met:
            self.met[id(value)] = value
            self.waiting.append(value)
        return id(value)

    def finish(self) -> None:
        while self.waiting:
            value = self.waiting.popleft()
            look, package, cls = _kind(type(value))
            self.result.packages.add(package)
            if package == "__main__":
                self.token(cls)
            look(self, value)

    def note(self, value: object, items: Any, count: int) -> None:
        """A mutable object whose state is these items."""
        self.result.parts[id(value)] = hash((count, *self.tokens(value, items, count)))

    def tokens(self, holder: object, items: Any, count: int) -> list[object]:
        if count <= self.budget:
            return [self.token(item) for item in list(items)]
        sample = list(islice(items, _SAMPLE if self.budget > 0 else 0))
        self.result.unseen.add(id(holder))
        # A long list of words or numbers shares nothing. One of None is waiting to be filled.
        if not sample or any(item is None or id(type(item)) not in _SCALARS for item in sample):
            self.result.is_cut = True
        return [self.token(item) for item in sample]

    def nothing(self, value: object) -> None:
        """An immutable value."""

    def frozen(self, value: Any) -> None:
        base: Any = tuple if issubclass(type(value), tuple) else frozenset
        state = self.tokens(value, base.__iter__(value), base.__len__(value))
        if id(value) == self.result.identity:
            self.result.token = hash(tuple(state))

    def container(self, value: Any) -> None:
        base: Any = next(kind for kind in (list, set, deque) if issubclass(type(value), kind))
        self.note(value, base.__iter__(value), base.__len__(value))
        self.extras(value, base)

    def mapping(self, value: Any) -> None:
        items = (part for pair in dict.items(value) for part in pair)
        self.note(value, items, 2 * dict.__len__(value))
        self.extras(value, dict)

    def extras(self, value: object, base: type) -> None:
        if type(value) is not base and attributes(value):
            self.token(attributes(value))

    def instance(self, value: object) -> None:
        own = attributes(value)
        if self.budget < 2 * len(own):
            self.result.is_opaque = True
        self.note(value, (part for pair in own.items() for part in pair), 2 * len(own))

    def table(self, value: object) -> None:
        self.result.parts[id(value)] = 0
        self.result.unseen.add(id(value))

    def groups(self, value: object) -> None:
        self.table(value)
        self.token(attributes(value).get("obj"))

    def opaque(self, value: object) -> None:
        self.table(value)
        self.result.is_opaque = True
        if type(value) is io.FileIO and not value.closed and value.writable():
            self.result.writes_file |= value.fileno() > _LAST_STANDARD_STREAM
        if any("__next__" in _members(cls) for cls in _mro(type(value))):
            self.result.is_iterator = True
        if self.budget > 0:
            self.tokens(value, iter(held := gc.get_referents(value)), len(held))

    def generator(self, value: types.GeneratorType[Any, Any, Any]) -> None:
        if value.gi_frame is not None and value.gi_frame.f_globals is self.namespace:
            self.result.codes.append(value.gi_code)
        self.opaque(value)

    def wrapper(self, value: object) -> None:
        """Holds functions or values, and has no state of its own that matters."""
        self.tokens(value, iter(held := gc.get_referents(value)[:_SAMPLE]), len(held))

    def cached(self, value: object) -> None:
        """Its results can be changed in place. Which results it has is for caches.py."""
        self.result.caches += (weakref.ref(value),)
        own = attributes(value)
        self.token(own.get("__wrapped__"))
        if self.budget > 0 and type(value).cache_info(value).currsize <= _SAMPLE:  # type: ignore[attr-defined]
            held = [r for r in gc.get_referents(value) if r is not own and type(r) is not object]
            table = [r for r in held if type(r) is dict][-1]
            results = [r for r in held if r is not table and not callable(r)]
            for result in results or list(table.values()):
                self.token(result)

    def cached_on_disk(self, value: object) -> None:
        own = attributes(value)
        self.token(own.get("func"))
        folder = attributes(own.get("store_backend")).get("location")
        self.result.cache_folders += (folder,) if type(folder) is str else ()

    def cell(self, value: types.CellType) -> None:
        self.note(value, iter(held := gc.get_referents(value)), len(held))

    def builtin(self, value: types.BuiltinFunctionType) -> None:
        self.token(value.__self__)

    def function(self, value: types.FunctionType) -> None:
        if value.__globals__ is self.namespace:
            self.result.codes.append(value.__code__)
        else:
            self.package_named(value.__module__)
        if value.__globals__ is self.namespace or _is_users_function(value):
            held = [value.__defaults__, value.__kwdefaults__, *(value.__closure__ or ())]
            self.note(value, iter([*held, value.__dict__]), len(held) + 1)
            return
        # A decorator's wrapper holds the user's function, and may not say so. It may be a cache.
        enclosed = gc.get_referents(*(value.__closure__ or ()))
        registered = value.__dict__.get("registry")  # by functools.singledispatch
        may_cache = registered is None and any(map(_is_users_function, enclosed))
        for inner in [value.__dict__.get("__wrapped__"), registered]:
            self.token(inner)
        for inner in enclosed:
            if may_cache or type(inner) is types.FunctionType:
                self.token(inner)

    def package_named(self, module: object) -> None:
        if type(module) is str:
            self.result.packages.add(module.partition(".")[0])

    def module(self, value: types.ModuleType) -> None:
        self.package_named(module_members(value).get("__name__"))

    def kind(self, value: type) -> None:
        package = package_of(value)
        self.result.packages.add(package)
        if package == "__main__":
            # The interpreter's own entries hold caches, such as those of abstract classes.
            own = [
                member
                for name, member in _members(value).items()
                if not name.startswith("_")
                or type(member) is types.FunctionType
                or not (name.endswith("_") or name == "_abc_impl")
            ]
            own += _mro(value)[1:]
            self.result.classes.add(name_of(value))
            # Data must not crowd out methods, whose reads would then be missed.
            self.budget = max(self.budget, 0) + min(len(own), _BUDGET)
            self.note(value, iter(own), len(own))

    def artist(self, value: object) -> None:
        """All that is drawn in a figure counts as the figure."""
        self.result.is_opaque = self.result.holds_figure = True
        for _ in range(_SAMPLE):
            own = attributes(value)
            parent = own.get("_parent_figure", own.get("figure", own.get("_parent")))
            if parent is None or parent is value:
                break
            value = parent
        self.table(value)

    def contents(self, array: Any, holder: object) -> int:
        """A hash of an array's bytes while they are few, and else of a sample."""
        ndarray = sys.modules["numpy"].ndarray
        size = ndarray.nbytes.__get__(array)
        if size <= self.bytes_left:
            self.bytes_left -= size
            return hash(ndarray.tobytes(array))
        self.result.unseen.add(id(holder))
        self.samples_left -= 1
        if self.samples_left < 0:
            return 0
        plain = ndarray.view(array, ndarray)
        # Memory that NumPy does not own may be a mapped file, and slow or fatal to touch.
        if not ndarray.flags.__get__(_owner_of(array)).owndata or plain.itemsize > _TEXT_LENGTH:
            return 0
        return hash(plain.flat[:: plain.size // _ARRAY_SAMPLE | 1].tobytes())

    def array(self, value: Any) -> None:
        """A view counts as the array that owns its memory."""
        ndarray = sys.modules["numpy"].ndarray
        self.result.parts[id(value)] = hash(ndarray.shape.__get__(value))
        if ndarray.dtype.__get__(value).kind == "O":
            self.tokens(value, ndarray.flat.__get__(value), ndarray.size.__get__(value))
        owner = _owner_of(value)
        self.result.parts[id(owner)] = hash(
            (self.contents(owner, owner), ndarray.shape.__get__(owner))
        )

    def frame(self, value: object) -> None:
        """From version 3 on pandas copies before it writes, so frames share nothing."""
        manager = attributes(value).get("_mgr")
        blocks = getattr(manager, "blocks", None)
        if manager is None or blocks is None or len(blocks) > self.budget:
            self.table(value)
            return
        shares = sys.modules["pandas"].__version__[:2] in ("0.", "1.", "2.")
        state: list[object] = [
            (id(axis), id(attributes(axis).get("_name"))) for axis in manager.axes
        ]
        for block in blocks:
            arrays = _arrays_of(block.values)
            state += [id(block.values), id(attributes(block.values).get("_pa_array"))]
            state += [self.contents(array, value) for array in arrays or ()]
            if arrays is None:
                self.result.unseen.add(id(value))
            for array in arrays or () if shares else ():
                self.token(array)
        self.result.parts[id(value)] = hash(tuple(state))


def _owner_of(array: Any) -> Any:
    ndarray = sys.modules["numpy"].ndarray
    while issubclass(type(ndarray.base.__get__(array)), ndarray):
        array = ndarray.base.__get__(array)
    return array


def _arrays_of(values: Any) -> list[Any] | None:
    """The arrays behind a pandas column; None when that is not known."""
    ndarray = sys.modules["numpy"].ndarray
    if issubclass(type(values), ndarray):
        return [values]
    if package_of(type(values)) != "pandas":
        return None
    if "_pa_array" in attributes(values):
        return []
    held = [attributes(values).get("_data"), attributes(values).get("_mask")]
    held.append(getattr(values, "_ndarray", None))
    return [array for array in held if type(array) is ndarray] or None


_LOOKS: dict[str, _Look] = {
    f"{package}.{name}": look
    for package, names, look in [
        ("builtins", "int float complex str bytes frame getset_descriptor", _Walk.nothing),
        ("builtins", "member_descriptor method_descriptor wrapper_descriptor", _Walk.nothing),
        ("builtins", "tuple frozenset", _Walk.frozen),
        ("builtins", "list set", _Walk.container),
        ("collections", "deque", _Walk.container),
        ("builtins", "dict", _Walk.mapping),
        ("builtins", "generator", _Walk.generator),
        ("builtins", "method property staticmethod classmethod", _Walk.wrapper),
        ("builtins", "dict_keys dict_values dict_items mappingproxy", _Walk.wrapper),
        ("functools", "partial", _Walk.wrapper),
        ("functools", "_lru_cache_wrapper", _Walk.cached),
        ("joblib", "MemorizedFunc", _Walk.cached_on_disk),
        ("builtins", "cell", _Walk.cell),
        ("builtins", "builtin_function_or_method", _Walk.builtin),
        ("builtins", "function", _Walk.function),
        ("builtins", "module", _Walk.module),
        ("types", "SimpleNamespace", _Walk.instance),
        ("matplotlib", "Artist", _Walk.artist),
        ("numpy", "ndarray", _Walk.array),
        ("pandas", "BaseGroupBy", _Walk.groups),
        ("pandas", "NDFrame", _Walk.frame),
    ]
    for name in names.split()
}
