"""Anything that a user sends, as valid JSON in valid UTF-8."""

from __future__ import annotations

import binascii
import json
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any


def repair(text: str) -> str:
    """Joins surrogate pairs, and puts U+FFFD for lone ones."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        return repair(text).encode()


def safe_text(value: object, convert: Any = str) -> str:
    try:
        return convert(value)
    except Exception:
        return f"<unprintable {type(value).__name__} object>"


def _substitute(value: Any) -> Any:
    """What stands for a value that JSON has no type for, as in jupyter_client where it has one."""
    import datetime
    import numbers

    if isinstance(value, (bytes, bytearray, memoryview)):
        return binascii.b2a_base64(bytes(value), newline=False).decode()
    if isinstance(value, datetime.datetime):
        aware = value if value.tzinfo else value.astimezone()
        return aware.isoformat().replace("+00:00", "Z")
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, Mapping):
        return dict(value)
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, (numpy.ndarray, numpy.bool_)):
        return value.tolist()
    if isinstance(value, Iterable):
        return list(value)
    return safe_text(value, repr)


def _clean(value: Any, enclosing: frozenset[int]) -> Any:
    """The slow way: text for what the encoder refuses, such as NaN, odd keys and cycles."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else repr(float(value))
    if isinstance(value, int):
        try:
            int.__repr__(value)
        except ValueError:
            return hex(value)
        return value
    if id(value) in enclosing:
        return "..."
    enclosing |= {id(value)}
    if isinstance(value, dict):
        return {_key(key): _clean(item, enclosing) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_clean(item, enclosing) for item in value]
    return _clean(_substitute(value), enclosing)


def _key(key: Any) -> Any:
    return key if key is None or isinstance(key, (str, bool)) else safe_text(key)


_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_substitute
).encode
decode = json.JSONDecoder().decode


def encode(value: Any) -> bytes:
    try:
        text = _encode(value)
    except (TypeError, ValueError):
        text = _encode(_clean(value, frozenset()))
    return utf8(text)


def parse(data: bytes) -> Any:
    return decode(data.decode("utf-8", "replace"))
