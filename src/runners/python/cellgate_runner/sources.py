"""Tells the tracer the URL or the database behind a connection, of which it sees only the peer.

The gateway takes the secrets out, and keeps a name only if its connection was used.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from .base.importhooks import when_imported

# A URL, and the host and port or the socket that it is asked of; "" for the URL's own.
Source = tuple[str, str]


def _host_and_port(host: str, port: object) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _request(_: None, connection: Any, method: str, url: str, *__: Any, **___: Any) -> Source:
    server = _host_and_port(connection.host.lower(), connection.port)
    if not url.startswith("/"):
        return url, server
    # Through a proxy's tunnel, `host` is the proxy's.
    if connection._tunnel_host:
        origin = _host_and_port(connection._tunnel_host, connection._tunnel_port)
    else:
        origin = server
    scheme, usual = ("https", ":443") if connection.default_port == 443 else ("http", ":80")
    return f"{scheme}://{origin.removesuffix(usual)}{url}", server


def _postgresql(host: str, port: object, database: str) -> Source:
    if host.startswith("/"):
        return f"postgresql://localhost:{port}/{database}", f"{host.rstrip('/')}/.s.PGSQL.{port}"
    return f"postgresql://{_host_and_port(host, port)}/{database}", ""


def _libpq(info: Any) -> Source:
    return _postgresql(info.host, info.port, info.dbname)


def _of_self(describe: Callable[[Any], Source]) -> Callable[..., Source]:
    return lambda result, self, *_, **__: describe(self)


# For each module: the class in it, if any; the function; and what a call of that tells.
_HOOKS: dict[str, tuple[str, str, Callable[..., Source]]] = {
    "http.client": ("HTTPConnection", "putrequest", _request),
    "httpcore": ("Request", "__init__", _of_self(lambda self: (bytes(self.url).decode(), ""))),
    "aiohttp": ("ClientRequest", "__init__", _of_self(lambda self: (str(self.url), ""))),
    "psycopg": ("BaseConnection", "__init__", _of_self(lambda self: _libpq(self.info))),
    "psycopg2": ("", "_connect", lambda connection, *_, **__: _libpq(connection.info)),
}


def _follow(function: Any, describe: Callable[..., Source], tell: Callable[..., None]) -> Any:
    @functools.wraps(function)
    def followed(*arguments: Any, **options: Any) -> Any:
        try:
            result = function(*arguments, **options)
        except BaseException as error:
            # The user's traceback is the one that the library alone would give.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        # A library that has changed costs only the name.
        with contextlib.suppress(Exception):
            tell(*describe(result, *arguments, **options))
        return result

    return followed


def name_sources(tell: Callable[[str, str], None]) -> None:
    def adapt(module: Any) -> None:
        class_name, name, describe = _HOOKS[module.__name__]
        with contextlib.suppress(AttributeError):
            owner = getattr(module, class_name) if class_name else module
            setattr(owner, name, _follow(getattr(owner, name), describe, tell))

    for module in _HOOKS:
        when_imported(module, adapt)
