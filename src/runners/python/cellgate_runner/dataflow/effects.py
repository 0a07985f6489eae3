"""What reading a piece of code tells about it, before any value is looked at."""

from __future__ import annotations

from typing import NamedTuple

Path = tuple[str, ...]  # a name and its attributes

# How strongly the text says that a value changed. Values that can be seen whole are compared
# instead, so the weaker claims matter only for those that are large or opaque.
UNLIKELY = -1  # a method or a function that is named like one that only reads
MAYBE = 0  # an unknown method, or passed to a function: counts for opaque objects
LIKELY = 1  # counts for opaque and for large objects
SURE = 2  # counts always


class Claim(NamedTuple):
    """The value of `name` may have been changed in place."""

    name: str
    strength: int
    rebound: bool  # the code had already assigned the name, so its earlier value is not meant
    spares_tables: bool  # it holds for containers only: a selection from a table is a copy
    statement: int
    # The attributes that lead to what is changed, where the text plainly changes something.
    target: tuple[str, ...] | None = None
    method: str = ""  # that is called on it
    functions: tuple[str, ...] = ()  # the names of those that it may be handed to


class Call(NamedTuple):
    """A call of `root.attributes(...)`. The root is "" when it is no plain name."""

    root: str
    attributes: tuple[str, ...]
    arguments: tuple[str, ...]  # the names whose objects it is handed
    positional: int
    keywords: tuple[str, ...]
    text: str  # the first argument, when that is a string constant
    is_certain: bool  # not under a condition, a loop or a function
    statement: int


class Effects:
    """Of a cell or of a function. Each number is the position of a top-level statement."""

    __slots__ = (
        "altered",
        "assigned",
        "borrowed",
        "bound",
        "calls",
        "claims",
        "clears",
        "handles",
        "imports",
        "loaded",
        "reads_anything",
        "rebinds_anything",
        "reloads",
        "scripts",
        "settings",
        "starred",
        "submodules",
        "texts",
        "ties",
        "uncertain",
        "used",
    )

    def __init__(self) -> None:
        self.loaded: dict[str, int] = {}  # where each name is first read
        self.used: dict[str, int] = {}  # the same, for reads that may see an earlier value
        self.assigned: dict[str, int] = {}  # where it may first be assigned or deleted
        self.bound: dict[str, int] = {}  # where it is last assigned for certain
        self.imports: dict[str, str] = {}  # names that only imports assign, and from what
        self.submodules: list[str] = []  # packages that `import a.b` gave an attribute
        self.starred: list[str] = []  # modules of `from module import *`
        self.reloads: dict[str, int] = {}  # the names that lead to modules given to reload()
        self.scripts: list[str] = []  # given to %run
        self.borrowed: dict[str, Path] = {}  # names assigned from a getter, as getcontext()
        self.altered: list[tuple[Path, bool]] = []  # whose result is changed; True through a name
        self.claims: list[Claim] = []
        self.calls: list[Call] = []
        self.ties: list[tuple[str, str]] = []  # one may now hold the other, or a part of it
        self.handles: list[tuple[str, str]] = []  # the first came from a method of the second
        self.settings: list[str] = []  # packages that a magic configured
        self.texts: list[str] = []  # its string constants
        self.clears = False  # it deletes whichever variables there are
        self.reads_anything = False
        self.rebinds_anything = False
        self.uncertain = ""  # what may have changed anything

    def is_empty(self) -> bool:
        has_names = self.loaded or self.assigned or self.calls or self.settings
        return not (has_names or self.rebinds_anything or self.reads_anything)

    def give_up(self, reason: str, *, reads: bool) -> None:
        self.uncertain = self.uncertain or reason
        self.rebinds_anything = True
        self.reads_anything = self.reads_anything or reads
