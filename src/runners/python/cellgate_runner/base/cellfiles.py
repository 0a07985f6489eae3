"""The file name of a cell. Debugging clients work it out for themselves, as ipykernel does."""

from __future__ import annotations

import functools
import os
import struct

from .encoding import utf8

SEED = 0xC70F6907
_MULTIPLIER = 0x5BD1E995
_WORD = 0xFFFFFFFF

# True when a cell is to have the same name in every runner.
has_lasting_names = False


def murmur2(data: bytes, seed: int) -> int:
    words, spare = divmod(len(data), 4)
    state = seed ^ len(data)
    for word in struct.unpack_from(f"<{words}I", data):
        word = word * _MULTIPLIER & _WORD
        state = (state * _MULTIPLIER ^ (word ^ word >> 24) * _MULTIPLIER) & _WORD
    if spare:
        state = (state ^ int.from_bytes(data[-spare:], "little")) * _MULTIPLIER & _WORD
    state = (state ^ state >> 13) * _MULTIPLIER & _WORD
    return state ^ state >> 15


@functools.cache
def folder() -> str:
    """Where a debugger puts the cells' files. Nothing else makes it."""
    candidates = filter(None, map(os.environ.get, ("TMPDIR", "TEMP", "TMP")))
    temporary = next(filter(os.path.isdir, candidates), "/tmp")
    owner = f"u{os.getuid()}" if has_lasting_names else os.getpid()
    return os.path.join(os.path.abspath(temporary), f"ipykernel_{owner}")


@functools.lru_cache(maxsize=1)
def _hashed_name(code: str) -> str:
    return f"{folder()}/{murmur2(utf8(code), SEED)}.py"


def file_name(code: str) -> str:
    return os.environ.get("IPYKERNEL_CELL_NAME") or _hashed_name(code)
