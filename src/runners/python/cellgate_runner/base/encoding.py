"""Anything that a user sends, as valid JSON in valid UTF-8."""

from __future__ import annotations

import binascii
import json
import math
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

_COMMON_ESCAPES = {b"\\": rb"\\", b'"': rb"\"", b"\n": rb"\n", b"\r": rb"\r", b"\t": rb"\t"}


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
    except (Exception, SystemExit):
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


def _make_encoder() -> Callable[[Any, int], Iterable[str]]:
    """Made once: JSONEncoder.encode builds its C encoder anew for each value."""
    make = vars(json.encoder)["c_make_encoder"]
    if make is not None:
        quote = json.encoder.encode_basestring
        return make(None, _substitute, quote, None, ":", ",", False, False, False)
    options: Any = {"ensure_ascii": False, "allow_nan": False, "default": _substitute}
    return lambda value, depth: [json.dumps(value, **options)]


_encode = _make_encoder()
_decode = json.JSONDecoder().raw_decode


def encode(value: Any) -> bytes:
    try:
        pieces = _encode(value, 0)
    except (TypeError, ValueError, RecursionError):
        pieces = _encode(_clean(value, frozenset()), 0)
    return utf8("".join(pieces))


def encode_display(
    content: dict[str, Any], has_control_byte: Callable[[bytes], bool]
) -> list[bytes]:
    """The pieces of a display's content. Long texts are escaped at the speed of a copy."""
    pieces = [b'{"data":{']
    for mime_type, value in content["data"].items():
        pieces += (b"," if len(pieces) > 1 else b"", encode(str(mime_type)), b":")
        pieces += _quote(value, has_control_byte) if type(value) is str else [encode(value)]
    rest = encode({key: value for key, value in content.items() if key != "data"})
    return [*pieces, b"}}" if rest == b"{}" else b"}," + rest[1:]]


def _quote(text: str, has_control_byte: Callable[[bytes], bool]) -> list[bytes]:
    data = utf8(text)
    for byte, escape in _COMMON_ESCAPES.items():
        if byte in data:
            data = data.replace(byte, escape)
    return [encode(text)] if has_control_byte(data) else [b'"', data, b'"']


def parse(data: bytes) -> Any:
    return _decode(data.decode("utf-8", "replace").lstrip())[0]
