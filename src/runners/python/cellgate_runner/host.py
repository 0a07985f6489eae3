"""`host`: how a cell speaks to cellgate itself."""

from __future__ import annotations

import json
import os
from typing import Any

from .base.encoding import utf8
from .transport.link import Link

LARGEST_OUTPUT = 15 * 1024 * 1024
MOST_BULLETS = 4
CONVERSIONS = (
    "Use dicts, lists, strings, finite numbers and None: .tolist() converts NumPy's numbers and "
    "arrays, and json.loads(table.to_json()) a pandas table"
)


class Host:
    """Ends an agent's task with submit_output, and declares a file's source with save_artifact."""

    __slots__ = ("_link",)

    def __init__(self, link: Link) -> None:
        self._link = link

    def __repr__(self) -> str:
        return "<cellgate host: submit_output(output, bullets), save_artifact(path, source)>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A saved session holds `host`. It loads as that of the Python that loads it, if any."""
        return eval, ("vars(__import__('__main__')).get('host')", {})

    def submit_output(self, output: Any, bullets: list[str]) -> None:
        """Puts the task's result in the cell's record. The last valid call in a cell wins.

        `output` is JSON-able and at most 15 MB. `bullets` is a list of one to four short texts.
        """
        if not isinstance(bullets, (list, tuple)) or not all(isinstance(b, str) for b in bullets):
            raise TypeError("bullets must be a list of strings")
        if not 1 <= len(bullets) <= MOST_BULLETS or not all(map(str.strip, bullets)):
            raise ValueError("bullets must be one to four texts, none of them blank")
        try:
            text = utf8(
                json.dumps(output, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
            )
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"output is not JSON-able ({error}). {CONVERSIONS}") from None
        if len(text) > LARGEST_OUTPUT:
            raise ValueError(
                f"output is {len(text):,} bytes as JSON, past the limit of 15 MB: "
                "write it to a file and submit the path"
            )
        self._link.call({"type": "call", "method": "submit_output", "bullets": bullets}, text)

    def save_artifact(self, path: str | bytes | os.PathLike[Any], source: str | None = None) -> Any:
        """Declares where a file came from: a URL, a DOI or a query.

        The file is hashed now, and must be unchanged when the cell ends.
        """
        if source is not None and not isinstance(source, str):
            raise TypeError("source must be a string, such as a URL, a DOI or a query")
        os.stat(path)
        # Not abspath, which would resolve a `..` that follows a symbolic link wrongly.
        name = os.fsencode(path)
        absolute = name if os.path.isabs(name) else os.path.join(os.getcwdb(), name)
        frame = {"type": "call", "method": "save_artifact", "source": source}
        return self._link.call(frame, absolute)


_submit_output = Host.submit_output
_submit_code = _submit_output.__code__


def is_rebound(namespace: dict[str, Any], host: Host) -> bool:
    """Whether `host.submit_output` would now run something other than the method above."""
    return not (
        namespace.get("host") is host
        and type(host) is Host
        and vars(Host).get("submit_output") is _submit_output
        and _submit_output.__code__ is _submit_code
        and "__getattribute__" not in vars(Host)
        and type(getattr(host, "_link", None)) is Link
    )
