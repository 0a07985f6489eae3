"""Holding one cell open while others run."""

import contextlib
import types


@contextlib.contextmanager
def amid(kernel, before="", after="", **options):
    """The body runs while a cell waits between these two pieces of code. Its result follows."""
    request = kernel.submit(f"{before}\ninput()\n{after}", **options)
    question = kernel.wait_for("input_request", request)
    cell = types.SimpleNamespace(request=request)
    yield cell
    kernel.answer(question, "")
    cell.result = kernel.finish(request)
