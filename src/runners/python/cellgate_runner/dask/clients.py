"""The kernel's side: gives each client's cluster the plugins, and says whose each graph is."""

from __future__ import annotations

import contextlib
import functools
import weakref
from typing import Any

from ..base.importhooks import when_imported

# A worker that holds its interpreter answers nothing, and must not hold up a cell for long.
PLUGIN_SECONDS = 5
SETTLE_SECONDS = 1
# What these give comes from no task.
UNFOLLOWED = ("run", "run_on_scheduler", "get_dataset")

_followed: weakref.WeakSet[Any] = weakref.WeakSet()
# For each client, the workers under `cellgate run` that have begun work for the running cell.
_unsettled: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()


@functools.cache
def _plugins() -> Any:
    from . import plugins

    with open(plugins.__file__, encoding="utf-8") as file:
        plugins.Travels.source = file.read()
    return plugins


def _tag(cell: int) -> str:
    return " ".join((f"{cell:012x}", *_plugins().whereabouts()))


def _is_local(client: Any) -> bool:
    return any(kind.__name__ == "LocalCluster" for kind in type(client.cluster).__mro__)


def _doubt(client: Any, reason: str) -> None:
    plugins = _plugins()
    if plugins.tracer() is not None and not _is_local(client):
        plugins.tell(plugins.tracer().owner(), plugins.UNSEEN, reason)


def _hear(reference: weakref.ref[Any], event: tuple[float, Any]) -> None:
    plugins, client = _plugins(), reference()
    tag, news, text = event[1]["news"]
    plugins.tell(plugins.owner_of(tag), news, text)
    if news == plugins.SUBMITTED and client and plugins.owner_of(tag) == plugins.tracer().owner():
        _unsettled.setdefault(client, set()).add(event[1]["address"])


async def _register(client: Any) -> None:
    plugins = _plugins()
    hear = functools.partial(_hear, weakref.ref(client))
    client.subscribe_topic(plugins.topic_of(_tag(0)), hear)
    if hasattr(client, "register_plugin"):
        plugins.Tagger.idempotent = plugins.Crediter.idempotent = True
        await client.register_plugin(plugins.Tagger())
        await client.register_plugin(plugins.Crediter())
    else:
        await client.register_scheduler_plugin(plugins.Tagger(), idempotent=True)
        await client.register_worker_plugin(plugins.Crediter())
    _followed.add(client)


def _starting(start: Any) -> Any:
    @functools.wraps(start)
    async def _start(self: Any, *arguments: Any, **options: Any) -> Any:
        import asyncio

        _plugins().hush_loop()
        started = await start(self, *arguments, **options)
        with contextlib.suppress(Exception):
            if _plugins().tracer() is not None:
                await asyncio.wait_for(_register(self), PLUGIN_SECONDS)
        return started

    return _start


def _reconnecting(reconnect: Any) -> Any:
    @functools.wraps(reconnect)
    def _reconnect(self: Any) -> Any:
        # It may find a new scheduler, which drops a client for a message that it does not know.
        _followed.discard(self)
        return reconnect(self)

    return _reconnect


def _sending(send: Any) -> Any:
    @functools.wraps(send)
    def _send_to_scheduler(self: Any, msg: dict[str, Any]) -> Any:
        if msg.get("op") in ("update-graph", "update-graph-hlg") and msg.get("keys"):
            if self not in _followed:
                _doubt(self, "its Dask cluster did not take the plugins that follow tasks")
            elif cell := _plugins().tracer().owner():
                send(
                    self, {"op": _plugins().NAME, "key": next(iter(msg["keys"])), "tag": _tag(cell)}
                )
            else:
                _doubt(self, "its Dask tasks could not be told which cell they are of")
        return send(self, msg)

    return _send_to_scheduler


def _doubting(method: Any) -> Any:
    @functools.wraps(method)
    def doubted(self: Any, *arguments: Any, **options: Any) -> Any:
        _doubt(self, f"what Dask's {method.__name__} reads is not followed")
        return method(self, *arguments, **options)

    return doubted


def _adapt(module: Any) -> None:
    wrappers = {"_start": _starting, "_reconnect": _reconnecting, "_send_to_scheduler": _sending}
    wrappers.update(dict.fromkeys(UNFOLLOWED, _doubting))
    # Otherwise a cluster is a server like any other.
    if all(hasattr(module.Client, name) for name in wrappers):
        for name, wrap in wrappers.items():
            setattr(module.Client, name, wrap(getattr(module.Client, name)))


def follow_clients() -> None:
    when_imported("distributed.client", _adapt)


def settle_workers() -> None:
    """At the end of a cell, so that its reply has what far workers did for it."""
    while _unsettled:
        with contextlib.suppress(Exception):
            client, workers = _unsettled.popitem()
            if client.status == "running" and not client.asynchronous:
                tag = _tag(_plugins().tracer().owner())
                client.sync(
                    client.scheduler.broadcast,
                    msg={"op": f"{_plugins().NAME}_settle", "tag": tag},
                    workers=list(workers),
                    on_error="ignore",
                    callback_timeout=SETTLE_SECONDS,
                )
