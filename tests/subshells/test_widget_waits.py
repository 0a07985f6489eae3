"""Comm messages that reach a cell which is still running."""

import pytest

from support.filing import touched
from support.overlaps import amid

LISTEN = """
import asyncio, concurrent.futures, threading, time
from ipykernel.comm import Comm
heard = []
def hear(message):
    heard.append(threading.current_thread() is threading.main_thread())
    print('heard')
    exec(message['content']['data'].get('code', ''))
Comm('test', comm_id='c').on_msg(hear)
"""
# All that jupyter_ui_poll asks of a kernel, which it does from a thread of its own.
POLL_FROM_A_THREAD = """
kernel = get_ipython().kernel
parent = kernel._parent_ident, kernel.get_parent()
handler, kernel.shell_handlers['execute_request'] = kernel.shell_handlers['execute_request'], print
async def poll():
    await kernel.do_one_iteration()
    kernel.set_parent(*parent)
with concurrent.futures.ThreadPoolExecutor(1) as thread:
    while len(heard) < 3:
        thread.submit(asyncio.run, poll()).result()
        print('waiting')
        time.sleep(0.01)
kernel.shell_handlers['execute_request'] = handler
"""
POLL = """
while len(heard) < 3:
    {}
    print('waiting')
    time.sleep(0.01)
"""
POLLS = {
    "thread": POLL_FROM_A_THREAD,
    "await": POLL.format("await get_ipython().kernel.do_one_iteration()"),
    "run": POLL.format("asyncio.run(get_ipython().kernel.do_one_iteration())"),
}


def send(kernel, subshell, code=""):
    return kernel.send("comm_msg", {"comm_id": "c", "data": {"code": code}}, subshell=subshell)


@pytest.mark.parametrize("has_subshell", [False, True])
@pytest.mark.parametrize("way", POLLS)
def test_a_cell_polls_for_a_widget_with_others_queued_behind_it(shared_kernel, way, has_subshell):
    kernel = shared_kernel
    side = kernel.new_subshell() if has_subshell else None
    kernel.run(LISTEN).ok()
    waiting, queued = kernel.submit(POLLS[way] + "print('done')"), kernel.submit("len(heard)")
    kernel.wait_for_text("waiting", waiting)
    for message in [send(kernel, side) for _ in range(3)]:
        kernel.wait_for_text("heard", message)
    result = kernel.finish(waiting).ok()
    assert set(result.stdout.split()) == {"waiting", "done"}
    assert kernel.finish(queued).value == "3"

    waiting = kernel.submit("heard.clear()\n" + POLLS[way])
    kernel.wait_for_text("waiting", waiting)
    kernel.interrupt()
    assert kernel.finish(waiting).state == "interrupted"


def test_a_callback_leaves_the_main_thread_only_when_a_cell_holds_it(workspace, kernel):
    side = kernel.new_subshell()
    kernel.run(LISTEN).ok()
    kernel.wait_idle(send(kernel, side))
    kernel.wait_idle(send(kernel, "one that has gone"))
    with amid(kernel, after="open('out', 'w').write(str(heard))") as cell:
        published = kernel.wait_idle(send(kernel, side, "open('clicked', 'w').close()"))
    assert [m["content"]["text"] for m in published if m["msg_type"] == "stream"] == ["heard\n"]
    assert (workspace / "out").read_text() == "[True, True, False]"
    assert touched(cell.result) == ([], ["out"], [])
    assert "it ran beside a widget's callback" in workspace.cli("why", "out").stdout

    awaiting = kernel.submit("future = asyncio.Future(); print('waiting'); await future")
    kernel.wait_for_text("waiting", awaiting)
    send(kernel, side, "future.set_result(5)")
    assert kernel.finish(awaiting).value == "5"
