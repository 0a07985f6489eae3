"""IPython's magics, as its transformer leaves them: get_ipython().run_line_magic("time", "f()")."""

from __future__ import annotations

import ast
import re
import sys
import warnings
from typing import NamedTuple

from .effects import Effects


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def parse_again(text: str) -> ast.Module:
    """The user has had the parser's warnings about this text already."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)


_RUN_CODE = words("time timeit prun capture")
_HARMLESS = words(
    """alias autoreload autosave cat clear colors conda cp dhist dirs file hist history html HTML
    javascript js latex ldir less lf lk ll load load_ext ls lsmagic lx magic mamba man markdown
    micromamba mkdir more mv page pdb pdef pdoc pfile pinfo pinfo2 pip psearch psource pwd pycat
    quickref reload_ext rm rmdir svg sx system tb uv who who_ls whos writefile xmode"""
)
_SCRIPTS = words("bash perl pypy python python2 python3 ruby script sh")
_DELETE = words("reset reset_selective xdel")
_CONFIGURE = {
    "cd": "os",
    "config": "matplotlib",
    "env": "os",
    "matplotlib": "matplotlib",
    "popd": "os",
    "precision": "numpy",
    "pushd": "os",
    "set_env": "os",
}


class Magic(NamedTuple):
    reads: list[str]  # names that $x and {x} expand
    assigns: list[str]
    body: list[ast.stmt]  # code that it runs
    has_own_scope: bool  # what the body assigns stays there


def read_magic(method: str, texts: list[str], effects: Effects) -> Magic:
    """Notes in `effects` what is not a matter of single names."""
    if method in ("system", "getoutput"):
        return Magic(_expansions(texts[0]), [], [], has_own_scope=False)
    name, line, cell = [*texts, "", ""][:3]
    if name in _RUN_CODE:
        return _read_code(name, line, cell, effects)
    assigns = []
    if name in _CONFIGURE:
        if name != "env" or re.search(r"\S[= ]\s*\S", line):
            effects.settings.append(_CONFIGURE[name])
    elif name in _SCRIPTS:
        assigns = re.findall(r"--(?:out|err|proc)[ =]+(\w+)", line)
    elif name in _DELETE:
        effects.rebinds_anything = True
        effects.clears = effects.clears or name != "xdel"
    elif name not in _HARMLESS:
        effects.give_up("%" + name, reads=name != "run" or "-i" in line.split())
    if name == "run":
        effects.scripts += [word for word in line.split() if word.endswith(".py")][:1]
    if name in ("load_ext", "reload_ext", "alias", "autoreload"):
        effects.settings.append("IPython")
    return Magic(_expansions(line), assigns, [], has_own_scope=False)


def _expansions(line: str) -> list[str]:
    pieces = re.findall(r"\$\w+|\{[^{}]*\}", line)
    return re.findall(r"(?<![\w.])[^\W\d]\w*", " ".join(pieces))


def _read_code(name: str, line: str, cell: str, effects: Effects) -> Magic:
    assigns = []
    if name == "capture":
        assigns = [word for word in line.split() if word.isidentifier()]
        line = ""
    line = re.sub(r"^\s*(?:(?:-[nrplsTDv] *\S+|--?[a-z][a-z-]*)(?:\s+|$))*", "", line)
    try:
        body = parse_again(_transform(line + "\n" + cell if line else cell)).body
    except (SyntaxError, ValueError):
        effects.give_up("%" + name, reads=True)
        body = []
    return Magic([], assigns, body, has_own_scope=name == "timeit")


def _transform(text: str) -> str:
    """With a transformer of its own, since the shell's may have been given a user's code."""
    module = sys.modules.get("IPython.core.inputtransformer2")
    return str(module.TransformerManager().transform_cell(text)) if module else text
