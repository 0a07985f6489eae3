"""What cells set up that has no variable: the folder, imports, options and random states.

Each part goes by the name that the dataflow gives it. Its value is plain data, or None where
nothing differs from the start.
"""

from __future__ import annotations

import contextlib
import decimal
import functools
import importlib
import io
import os
import pickle
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any

from ..base.importhooks import own_imports
from ..dataflow.libraries import is_installed
from ..dataflow.loads import stamp_of, stamps
from .origin import origin
from .pickling import Pickler

PROCESS, ENVIRONMENT = "*", "<environment>"
_CODE = (types.ModuleType, types.FunctionType, types.BuiltinFunctionType, type)


def _changes(now: Any, then: Any) -> dict[str, Any]:
    return {key: now.get(key) for key in sorted({*now, *then}) if now.get(key) != then.get(key)}


def _shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def _read_process() -> Any:
    context = decimal.getcontext().copy()
    context.clear_flags()
    return {
        "folder": None if os.getcwd() == origin.folder else os.getcwd(),
        "path": [(at, entry) for at, entry in enumerate(sys.path) if entry not in origin.path],
        "depth": sys.getrecursionlimit(),
        "decimal": context,
    }


def _set_process(saved: Any) -> None:
    saved = saved or {}
    sys.path[:] = origin.path
    for at, entry in saved.get("path", ()):
        sys.path.insert(at, entry)
    sys.setrecursionlimit(max(saved.get("depth", 0), 1000))
    decimal.setcontext(saved.get("decimal") or decimal.DefaultContext.copy())
    os.chdir(saved.get("folder") or origin.folder)


def _set_environment(saved: Any) -> None:
    for name, value in _changes({**origin.environment, **(saved or {})}, os.environ).items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _read_extensions() -> Any:
    shell = _shell()
    loaded = sorted(shell.extension_manager.loaded - origin.extensions) if shell else []
    if not loaded:
        return None
    magics = shell.magics_manager.registry.get("AutoreloadMagics")
    modes = ("enabled", "check_all", "autoload_obj")
    return loaded, magics and {mode: getattr(magics._reloader, mode, None) for mode in modes}


def _set_extensions(saved: Any) -> None:
    loaded, reloading = saved or ((), None)
    for name in loaded:
        _shell().extension_manager.load_extension(name)
    if reloading:
        vars(_shell().magics_manager.registry["AutoreloadMagics"]._reloader).update(reloading)


def _set_filters(saved: Any) -> None:
    for action, text, category, module, line in reversed(saved or ()):
        patterns = [getattr(each, "pattern", each) or "" for each in (text, module)]
        warnings.filterwarnings(action, patterns[0], category, patterns[1], line)


def _read_pandas(pandas: Any) -> Any:
    config = pandas._config.config
    known = {key: option.defval for key, option in config._registered_options.items()}
    now = {key: config._get_root(key)[0][key.rpartition(".")[2]] for key in known}
    return _changes(now, known)


def _set_pandas(pandas: Any, saved: Any) -> None:
    options = pandas._config.config._registered_options
    for key, value in {
        **{key: options[key].defval for key in _read_pandas(pandas)},
        **saved,
    }.items():
        pandas.set_option(key, value)


def _read_matplotlib(matplotlib: Any) -> Any:
    now, first = (dict(dict.items(p)) for p in (matplotlib.rcParams, matplotlib.rcParamsOrig))
    changes = _changes(now, first)
    return {key: value for key, value in changes.items() if key not in ("backend", "interactive")}


def _set_matplotlib(matplotlib: Any, saved: Any) -> None:
    first = {key: matplotlib.rcParamsOrig[key] for key in _read_matplotlib(matplotlib)}
    matplotlib.rcParams.update({**first, **saved})


def _set_numpy(numpy: Any, saved: Any) -> None:
    if saved:
        numpy.set_printoptions(**{k: v for k, v in saved[0].items() if k != "override_repr"})
        numpy.seterr(**saved[1])


# By name: the module without which there is nothing to save, how to read it, and how to set it.
_OF_LIBRARIES: dict[str, tuple[str, Callable[[Any], Any], Callable[[Any, Any], object]]] = {
    "<numpy>": ("numpy", lambda np: (np.get_printoptions(), np.geterr()), _set_numpy),
    "<pandas>": ("pandas", _read_pandas, _set_pandas),
    "<matplotlib>": ("matplotlib", _read_matplotlib, _set_matplotlib),
    "<sklearn>": ("sklearn", lambda sk: sk.get_config(), lambda sk, saved: sk.set_config(**saved)),
    "<random generator>": ("random", lambda r: r.getstate(), lambda r, s: s and r.setstate(s)),
    "<numpy generator>": (
        "numpy.random",
        lambda random: random.get_state(legacy=False),
        lambda random, saved: saved and random.set_state(saved),
    ),
    "<torch generator>": (
        "torch",
        lambda torch: torch.get_rng_state().tolist(),
        lambda torch, saved: saved and torch.set_rng_state(torch.ByteTensor(saved)),
    ),
}
_OF_PROCESS: dict[str, tuple[Callable[[], Any], Callable[[Any], object]]] = {
    PROCESS: (_read_process, _set_process),
    ENVIRONMENT: (lambda: _changes(os.environ, origin.environment), _set_environment),
    "<extensions>": (_read_extensions, _set_extensions),
    "<warnings>": (lambda: [f for f in warnings.filters if f not in origin.filters], _set_filters),
}
_IMPORTS = "<imports>"
# What the cell showed, which is saved only for the cache, and waits here once it is loaded.
RESULT = "<result>"
results: list[Any] = []
_NOT_THE_USERS = ("__main__", "__mp_main__", "cellgate_runner", "cloudpickle")


def _read_own_modules() -> dict[str, Any]:
    """The variables in the user's own modules, by package and then by module."""
    found: dict[str, Any] = {}
    is_own = functools.cache(lambda package: not is_installed(package))
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        if name in origin.modules or package in _NOT_THE_USERS or not is_own(package):
            continue
        with contextlib.suppress(Exception):
            data = {
                member: value
                for member, value in vars(module).items()
                if not (member.startswith("__") or isinstance(value, _CODE) or callable(value))
            }
            stamp = stamps.get(name) or stamp_of(vars(module)["__file__"])
            found.setdefault(f"<{package}>", {})[name] = stamp, data
    return found


def is_alike(one: object, other: object) -> bool:
    """Whether two values would be saved alike."""
    with own_imports():
        import hashlib

    def take_apart(value: object) -> list[Any]:
        file, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
        Pickler(file, buffers.append, [], sys.maxsize).dump(value)
        return [
            hashlib.sha1(part).digest() for part in (file.getbuffer(), *(b.raw() for b in buffers))
        ]

    try:
        return one is other or take_apart(one) == take_apart(other)
    except Exception:
        return False


def _set_own_modules(saved: dict[str, Any]) -> list[str]:
    """What no cell changed stays the module's own object, which its functions may hold."""
    notices = []
    for name, (stamp, data) in saved.items():
        module = importlib.import_module(name)
        if stamps.setdefault(name, stamp_of(vars(module)["__file__"])) != stamp:
            notices.append(f"The module {name} has been edited since, and is as its file is now.")
            continue
        for member, value in data.items():
            if not (member in vars(module) and is_alike(vars(module)[member], value)):
                setattr(module, member, value)
    return notices


def _read_imports(variables: dict[str, Any]) -> dict[str, Any]:
    """`import scipy.stats` binds only scipy. Each package comes with its version."""
    modules = [value for value in variables.values() if isinstance(value, types.ModuleType)]
    packages = {vars(module).get("__name__", "").partition(".")[0] for module in modules}
    return {
        name: str(vars(module).get("__version__", "")) if name in packages else ""
        for name, module in list(sys.modules.items())
        if isinstance(module, types.ModuleType) and name not in origin.modules
        if name.partition(".")[0] in packages and "._" not in name and name.count(".") <= 2
    }


def _set_imports(saved: Any) -> list[str]:
    notices = []
    for name, version in (saved or {}).items():
        with contextlib.suppress(Exception):
            now = str(vars(importlib.import_module(name)).get("__version__", ""))
            if version and now != version:
                notices.append(f"The variables were saved with {name} {version}; this is {now}.")
    return notices


def read_one(name: str) -> Any:
    if name in _OF_PROCESS:
        return _OF_PROCESS[name][0]() or None
    if name in _OF_LIBRARIES:
        module, read_it, _ = _OF_LIBRARIES[name]
        return read_it(sys.modules[module]) if module in sys.modules else None
    return None


def names() -> list[str]:
    return [*_OF_PROCESS, *_OF_LIBRARIES]


def read(variables: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {**_read_own_modules(), _IMPORTS: _read_imports(variables) or None}
    for name in names():
        with contextlib.suppress(Exception):
            found[name] = read_one(name)
    return {name: value for name, value in found.items() if value is not None}


def put(name: str, saved: Any) -> list[str]:
    """Returns sentences for the user."""
    if name == _IMPORTS:
        return _set_imports(saved)
    if name == RESULT:
        results[:] = [saved]
    elif name in _OF_PROCESS:
        _OF_PROCESS[name][1](saved)
    elif name not in _OF_LIBRARIES:
        return _set_own_modules(saved)
    elif saved or _OF_LIBRARIES[name][0] in sys.modules:
        module, _, set_it = _OF_LIBRARIES[name]
        set_it(importlib.import_module(module), saved or {})
    return []
