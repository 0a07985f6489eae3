"""Rich display without IPython: the _repr_*_ methods, and display()."""

from __future__ import annotations

import os
from typing import Any

from ..transport.link import Link

Bundle = dict[str, Any]

REPR_METHODS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "application/pdf": "_repr_pdf_",
    "application/json": "_repr_json_",
    "application/javascript": "_repr_javascript_",
}


def _call(value: object, name: str, **arguments: object) -> tuple[Any, Any]:
    """The data and metadata that a method gives. A class or a catch-all __getattr__ has none."""
    if not callable(getattr(type(value), name, None)):
        return None, None
    try:
        result = getattr(value, name)(**arguments)
    except NotImplementedError:
        return None, None
    except Exception:
        import traceback

        # The other formats are still worth showing.
        traceback.print_exc()
        return None, None
    return result if isinstance(result, tuple) and len(result) == 2 else (result, None)


def bundle_of(value: object) -> tuple[Bundle, Bundle]:
    data, metadata = _call(value, "_repr_mimebundle_", include=None, exclude=None)
    data, metadata = dict(data or {}), dict(metadata or {})
    if "text/plain" not in data:
        data["text/plain"] = repr(value)
    for mime_type, method in REPR_METHODS.items():
        shown, about = (None, None) if mime_type in data else _call(value, method)
        if shown is not None:
            data[mime_type] = shown
        if about is not None:
            metadata[mime_type] = about
    return data, metadata


class Display:
    """Shows objects. With an id, it is the handle that updates them in place."""

    def __init__(self, link: Link, display_id: str | None = None) -> None:
        self._link, self.display_id = link, display_id

    def __repr__(self) -> str:
        return f"<DisplayHandle display_id={self.display_id}>"

    def display(
        self,
        *objects: Any,
        raw: bool = False,
        metadata: Bundle | None = None,
        display_id: str | bool | None = None,
        update: bool = False,
        clear: bool = False,
    ) -> Display | None:
        """Shows each object in the richest forms that it has; `raw` takes MIME bundles.

        With `display_id`, a name or True, it returns a handle whose update() replaces the output.
        """
        name = os.urandom(16).hex() if display_id is True else display_id or self.display_id
        if update and not name:
            raise TypeError("an update needs a display_id")
        if clear:
            self._link.publish("clear_output", {"wait": True})
        for value in objects:
            data, about = (value, {}) if raw else bundle_of(value)
            if not isinstance(data, dict):
                raise TypeError(f"raw data must be a dict, not {type(data).__name__}")
            content = {"data": data, "metadata": {**about, **(metadata or {})}}
            content["transient"] = {"display_id": name} if name else {}
            self._link.publish("update_display_data" if update else "display_data", content)
        return Display(self._link, name) if name and display_id else None

    def update(self, value: Any, **options: Any) -> None:
        self.display(value, update=True, **options)
