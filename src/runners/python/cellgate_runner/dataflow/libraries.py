"""State that lives in libraries and has no name of its own: options, generators, open figures.

It is reported under names in angle brackets, which no variable can have.
"""

from __future__ import annotations

import sys
import types
from typing import Any, NamedTuple

from .effects import Call, Effects
from .magics import words
from .values import Survey, is_installed_file, module_members, package_of

EVERYTHING = "*"

# Their state reaches code that never names them.
_PROCESS_WIDE = words("os posix sys site locale decimal _decimal builtins dotenv")
_PLOTTERS = words("matplotlib matplotlib_inline mpl_toolkits pylab seaborn")
_PLOTTING_METHODS = words("plot hist boxplot bar barh scatter line pie area box kde")
_NEW_FIGURE = words("figure subplots subplot_mosaic")
_FIGURE_READERS = words("savefig show imsave imread get_cmap")
_SETTERS = words(
    """addsitedir basicConfig chdir color_codes disable enable field_size_limit filterwarnings
    install_opener load_dotenv pandas putenv rc rc_file rcdefaults register reset_defaults
    reset_option reset_orig resetwarnings simplefilter switch_backend tzset umask unsetenv use"""
)
_NO_SETTERS = words("set_trace setattr setdiff1d setitem setp setxor1d")
_CLOCKS = words(
    """time.time time.time_ns time.perf_counter time.perf_counter_ns time.monotonic time.ctime
    time.monotonic_ns time.process_time time.localtime time.gmtime time.strftime time.asctime
    timeit.default_timer"""
)
_CLOCK_METHODS = words("now utcnow today")
_ENTROPY = words("uuid1 uuid4 urandom SystemRandom token_bytes token_hex token_urlsafe")
_GENERATORS = words("default_rng Random RandomState SeedSequence PCG64 MT19937")
_RANDOM_SOURCES = ("random", "numpy", "torch", "tensorflow")
_SAMPLERS = words("sample train_test_split")
_UNREPEATABLE = words("getpass removedirs rmdir rmtree send2trash unlink")
_UNREPEATABLE_OF_OS = words("kill killpg move remove rename renames replace")


class Callee(NamedTuple):
    """A call, with the package that it goes to: "" for a method of an ordinary value."""

    package: str
    path: tuple[str, ...]
    call: Call
    is_aimed: bool  # at a figure that the code names


def is_unrepeatable(callee: Callee) -> bool:
    """It waits for a person, or removes what it finds: nothing then, perhaps, but results now."""
    name = callee.path[-1]
    is_input = callee.path in (("input",), ("builtins", "input"))
    is_systems = callee.package in ("os", "posix", "shutil")
    return is_input or name in _UNREPEATABLE or (is_systems and name in _UNREPEATABLE_OF_OS)


def unpickles(callee: Callee) -> bool:
    name = callee.path[-1]
    return name == "read_pickle" or (name in ("load", "loads") and callee.package != "json")


class Report:
    """The members of `names`, as they are gathered."""

    MEMBERS = ("defined", "deleted", "imported", "mutated", "used", "varies")
    __slots__ = (*MEMBERS, "surveyed")

    def __init__(self) -> None:
        self.used: set[str] = set()
        self.defined: set[str] = set()
        self.mutated: set[str] = set()
        self.deleted: set[str] = set()
        self.imported: set[str] = set()
        self.varies: set[str] = set()
        self.surveyed: list[Survey] = []  # the values that were looked at

    def change(self, name: str) -> None:
        """In a way that may owe something to the cell's inputs."""
        self.mutated.add(name)
        self.imported.discard(name)


def home_of(value: object) -> tuple[str, ...]:
    """Where an imported module, class or function comes from, as a dotted path's words."""
    kind = type(value)
    name: object = ""
    if issubclass(kind, types.ModuleType):
        name = module_members(value).get("__name__")
    elif issubclass(kind, type):
        name = package_of(value)  # type: ignore[arg-type]
    elif kind is types.FunctionType or kind is types.BuiltinFunctionType:
        name = value.__module__
    return tuple(name.split(".")) if type(name) is str and name else ()


def is_data(value: object, path: tuple[str, ...]) -> bool:
    """Whether attributes lead out of modules: sys.path.append changes sys, and os.remove not os."""
    for attribute in path:
        if not issubclass(type(value), types.ModuleType):
            return True
        value = module_members(value).get(attribute)
    return not issubclass(type(value), types.ModuleType)


def is_installed(package: str) -> bool:
    """False for a module of the user's own, whose text is an input like any file."""
    module = sys.modules.get(package)
    if not issubclass(type(module), types.ModuleType):
        return True
    members = module_members(module)
    place = members.get("__file__")
    if type(place) is not str:
        return "__path__" not in members or package in ("mpl_toolkits", "google")
    return is_installed_file(place)


def state_name(package: str) -> str:
    if package in _PROCESS_WIDE:
        return EVERYTHING
    return "<matplotlib>" if package in _PLOTTERS else f"<{package}>"


def is_setter(path: tuple[str, ...]) -> bool:
    name = path[-1]
    is_named_so = name.startswith(("set", "register_")) and "seed" not in name
    return name not in _NO_SETTERS and (name in _SETTERS or is_named_so or path[0] == "linecache")


def library_at(name: str, effects: Effects, members: dict[str, Any]) -> str:
    """The installed package that a name comes from, in code that has these globals; or ""."""
    home = effects.imports.get(name, "").split(".")[0] or "".join(home_of(members.get(name))[:1])
    return home if is_installed(home) else ""


def configured_by(effects: Effects, members: dict[str, Any]) -> set[str]:
    """The installed packages whose state such code changes."""
    names = {call.root for call in effects.calls if is_setter((call.root, *call.attributes))}
    names.update(path[0] for path, _ in effects.altered)
    names.update(
        claim.name
        for claim in effects.claims
        if claim.target is not None and is_data(members.get(claim.name), claim.target)
    )
    return {library_at(name, effects, members) for name in names} - {""}


def _random_state(source: str) -> int | None:
    module = sys.modules.get("random" if source == "random" else "numpy.random.mtrand")
    generator = module_members(module or sys).get("_inst" if source == "random" else "_rand")
    if generator is None:
        return None
    if source == "random":
        return hash(generator.getstate())
    state = generator.get_state(legacy=False)
    inner = state["state"]
    key = inner["key"].tobytes() if "key" in inner else repr(inner)
    return hash((key, inner.get("pos"), state.get("has_gauss")))


def _open_figures() -> list[Any]:
    """The current one is last."""
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    managers = helpers.Gcf.figs.items() if helpers else ()
    return [(number, manager.canvas.figure) for number, manager in managers]


class Libraries:
    """Follows that state from cell to cell."""

    def __init__(self) -> None:
        self.configured: set[str] = set()  # names that some cell has changed
        self.backers: dict[str, dict[str, set[str]]] = {}  # see `back`
        self.seeded: set[str] = set()
        self.perhaps_seeded: set[str] = set()
        self.random_states: dict[str, int | None] = {}
        self.figures: dict[int, str] = {}  # by id; the current one is last
        self.has_drawn = False

    def configure(self, package: str, report: Report) -> None:
        name = state_name(package)
        report.change(name)
        self.configured.add(name)

    def back(self, package: str, key: str, names: set[str]) -> None:
        """Whatever uses the package's state uses these names, until the key is given again."""
        self.configured.add(state_name(package))
        self.backers.setdefault(state_name(package), {})[key] = names

    def note_backers(self, report: Report) -> None:
        # Every later cell hangs on a cell of settings, which must not tie it to a replaced backer.
        made = (report.defined | report.mutated) - report.imported if self.backers else ()
        if EVERYTHING in made and all(name[0] in "<*" for name in made):
            return
        for state, backers in self.backers.items():
            if state == EVERYTHING or state in report.used:
                report.used |= set().union(*backers.values()) - report.defined

    def note_uses(self, packages: set[str], report: Report) -> None:
        report.used |= {state_name(p) for p in packages} & self.configured - {EVERYTHING}

    def note_calls(self, callees: list[Callee], report: Report) -> None:
        for package, path, call, _ in callees:
            name = path[-1]
            if package and is_setter(path):
                # tqdm.pandas() gives pandas new methods.
                self.configure(name if name == "pandas" else package, report)
            has_arguments = call.positional or call.keywords
            if f"{package}.{name}" in _CLOCKS or (name in _CLOCK_METHODS and package):
                report.varies.add("clock")
            elif name in _ENTROPY or (name in _GENERATORS and not has_arguments):
                report.varies.add("randomness")
        for source in _RANDOM_SOURCES:
            self.note_random(source, callees, report)

    def note_random(self, source: str, callees: list[Callee], report: Report) -> None:
        if source not in sys.modules:
            return
        # Libraries draw on NumPy's generator unasked. Python's is dear to read and rarely so used.
        is_watched = source == "numpy" or (source == "random" and source in self.seeded)
        state = _random_state(source) if is_watched else None
        before = self.random_states.get(source)
        self.random_states[source] = state
        has_moved = before is not None and state != before
        if before is None and any(map(self.may_seed_any, callees)):
            self.perhaps_seeded.add(source)
            report.mutated.add(f"<{source} generator>")
        touches = [callee for callee in callees if self.touches(source, callee, has_moved)]
        if not touches and not has_moved:
            return
        name = f"<{source} generator>"
        seeds = [c for c in touches if "seed" in c.path[-1] or c.path[-1].endswith("state")]
        seeds = [c for c in seeds if c.call.positional or c.call.keywords]
        if source not in self.seeded and (not seeds or seeds[0] is not touches[0]):
            report.varies.add("randomness")
        if seeds and seeds[0] is touches[0] and seeds[0].call.is_certain:
            report.defined.add(name)
        elif seeds or source in self.seeded or source in self.perhaps_seeded:
            report.mutated.add(name)
        if seeds:
            self.seeded.add(source)
            if source == "random":
                self.random_states[source] = _random_state(source)

    @staticmethod
    def may_seed_any(callee: Callee) -> bool:
        """As seed_everything() does."""
        return "seed" in callee.path[-1] and callee.package not in ("", *_RANDOM_SOURCES)

    @staticmethod
    def touches(source: str, callee: Callee, has_moved: bool) -> bool:
        name = callee.path[-1]
        if callee.package != source:
            draws = name in _SAMPLERS and not {"random_state", "seed"} & {*callee.call.keywords}
            return ("seed" in name and has_moved) or (
                source == "numpy" and draws and callee.package != "random"
            )
        if name in _GENERATORS:
            return False
        return source != "numpy" or "random" in callee.path

    def note_figures(self, callees: list[Callee], report: Report) -> set[int]:
        """Returns the ids of the figures that were open before and have been drawn on."""
        before = self.figures
        self.figures = {id(figure): f"<figure {number}>" for number, figure in _open_figures()}
        drawing = [c for c in callees if self.draws(c)]
        if drawing and "<matplotlib>" in self.configured:
            report.used.add("<matplotlib>")
        report.defined |= {name for key, name in self.figures.items() if key not in before}
        current_before, current = list(before)[-1:], list(self.figures)[-1:]
        starts_anew = drawing and drawing[0].path[-1] in _NEW_FIGURE and drawing[0].call.is_certain
        drawn = set(current) & set(before) if drawing else set()
        if drawing and not starts_anew:
            drawn.update(current_before)
            if self.has_drawn:
                report.used.add("<current figure>")
        if any(
            c.path[-1] == "sca" or (c.path[-1] == "figure" and c.call.positional) for c in drawing
        ):
            drawn.update(before)
        if current != current_before:
            self.has_drawn = True
            report.defined.add("<current figure>")
            report.imported.add("<current figure>")
        report.used |= {before[key] for key in drawn}
        if all(callee.path[-1] in _FIGURE_READERS for callee in drawing):
            return set()
        report.mutated |= {before[key] for key in drawn}
        return drawn

    def draws(self, callee: Callee) -> bool:
        """On the current figure."""
        name = callee.path[-1]
        if callee.is_aimed:
            return False
        if callee.package in _PLOTTERS:
            return not is_setter(callee.path)
        return name in _PLOTTING_METHODS
