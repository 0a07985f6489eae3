"""Interrupts, asyncio, threads and forks."""

import os
import random
import signal
import time

import pytest


def interrupt_once_running(kernel, code):
    request = kernel.submit(code)
    kernel.wait_for_text("go", request)
    kernel.interrupt()
    return kernel.finish(request)


def check_that_an_interrupt_stops(kernel, work):
    setup = "import asyncio, subprocess, threading, time\nkept = 5\nprint('go')\n"
    result = interrupt_once_running(kernel, setup + work)
    assert (result.state, result.reply["ename"]) == ("interrupted", "KeyboardInterrupt")
    assert "_on_signal" not in "".join(result.reply["traceback"])
    assert kernel.run("await asyncio.sleep(0); kept").value == "5"


@pytest.mark.parametrize(
    "work",
    ["while True: display(1); time.sleep(0.001)", "subprocess.run(['sleep', '60'])", "input()"],
)
def test_an_interrupt_reaches_the_cell_and_its_children(any_kernel, work):
    check_that_an_interrupt_stops(any_kernel, work)


@pytest.mark.parametrize(
    "work",
    [
        "time.sleep(60)",
        "while True: pass",
        "threading.Event().wait()",
        "await asyncio.sleep(60)",
        "await asyncio.sleep(0); time.sleep(60)",
        "while True: await asyncio.sleep(0)",
        "asyncio.run(asyncio.sleep(60))",
        "async def block(): time.sleep(60)\nawait asyncio.gather(block(), asyncio.sleep(60))",
    ],
)
def test_an_interrupt_stops_the_cell_and_keeps_variables(any_engine, work):
    check_that_an_interrupt_stops(any_engine, work)


def test_an_interrupted_await_cleans_up(any_engine):
    code = "import asyncio\ntry:\n    print('go'); await asyncio.sleep(60)\nfinally: print('tidy')"
    assert interrupt_once_running(any_engine, code).stdout == "go\ntidy\n"


def test_a_cell_that_catches_the_interrupt_completes(any_engine):
    code = "import time\ntry: print('go'); time.sleep(60)\nexcept KeyboardInterrupt: pass"
    assert interrupt_once_running(any_engine, code).state == "completed"


def test_a_signal_while_idle_does_nothing(any_kernel):
    os.kill(int(any_kernel.run("import os; os.getpid()").value), signal.SIGINT)
    assert any_kernel.run("'alive'").ok().value == "'alive'"


def test_two_signals_at_once_are_one_interrupt(any_engine):
    code = (
        "import signal\ntry: signal.raise_signal(2)\nfinally: signal.raise_signal(2); print('ok')"
    )
    assert any_engine.run(code).stdout == "ok\n"


def test_a_cell_cannot_leave_interrupts_off(any_engine):
    any_engine.run("import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN)").ok()
    assert interrupt_once_running(any_engine, "print('go'); time.sleep(60)").state == "interrupted"


def test_interrupts_at_random_moments_tear_nothing(any_kernel):
    moments = random.Random(7)
    generation = any_kernel.run("import time").record["generation_id"]
    cells = ["x = 1", "display('y' * 200_000)", "print('z')\ntime.sleep(0.002)", "1 +"]
    for _ in range(40):
        request = any_kernel.submit(moments.choice(cells), stop_on_error=False)
        time.sleep(moments.random() * 0.002)
        any_kernel.interrupt()
        assert any_kernel.finish(request).state in ("completed", "failed", "interrupted")
    last = any_kernel.run("print('whole'); 1")
    assert (last.stdout, last.value, last.record["generation_id"]) == ("whole\n", "1", generation)


def test_an_interrupt_before_the_code_starts_is_not_lost(kernel):
    kernel.run(
        "import signal\nhook = lambda info: signal.raise_signal(signal.SIGINT)\n"
        "get_ipython().events.register('pre_run_cell', hook)"
    ).ok()
    result = kernel.run("print('ran')")
    assert (result.state, result.stdout) == ("interrupted", "")


def test_tasks_advance_between_cells_and_keep_their_cell(any_engine):
    request = any_engine.submit(
        "import asyncio\ngate = asyncio.Event()\n"
        "async def later():\n"
        "    await gate.wait(); await asyncio.sleep(0.01); print('tick'); return 3\n"
        "task = asyncio.create_task(later())"
    )
    any_engine.finish(request).ok()
    any_engine.run("asyncio.run(asyncio.sleep(0)); gate.set()").ok()
    any_engine.wait_for_text("tick", request)
    assert any_engine.run("await task").value == "3"


@pytest.mark.parametrize(
    "code",
    [
        "asyncio.get_event_loop().run_until_complete(asyncio.sleep(0, 7))",
        "asyncio.new_event_loop().run_until_complete(asyncio.sleep(0, 7))",
        "await asyncio.sleep(0); asyncio.run(asyncio.sleep(0, 7))",
        "asyncio.get_event_loop().close(); 7",
        "asyncio.set_event_loop_policy(None)\n"
        "7 * (asyncio.get_event_loop() is asyncio.get_running_loop())",
        "import threading\nloop = asyncio.get_event_loop()\n"
        "threading.Thread(target=loop.run_forever, daemon=True).start()\n"
        "asyncio.run_coroutine_threadsafe(asyncio.sleep(0, 7), loop).result()",
        "await asyncio.to_thread(asyncio.run, asyncio.sleep(0, 7))",
        "async def leave(): raise SystemExit\ngone = asyncio.ensure_future(leave()); 7",
    ],
)
def test_ways_to_use_the_loop(any_engine, code):
    assert any_engine.run(f"import asyncio\n{code}").ok().value == "7"
    any_engine.run("future = asyncio.Future()\nfuture.get_loop().call_soon(future.set_result, 8)")
    assert any_engine.run("await future").value == "8"


def test_context_variables_last_beyond_a_cell_that_awaits(any_engine):
    any_engine.run(
        "import asyncio, contextvars\nsetting = contextvars.ContextVar('setting')\n"
        "await asyncio.sleep(0); setting.set(4)"
    ).ok()
    assert any_engine.run("setting.get()").value == "4"


def test_threads_never_mix_their_writes(any_kernel):
    result = any_kernel.run(
        "import sys, threading\n"
        "def work(mark):\n"
        "    for _ in range(200): sys.stdout.write(mark * 50 + '\\n'); display(mark)\n"
        "threads = [threading.Thread(target=work, args=mark) for mark in 'abc']\n"
        "[t.start() for t in threads]; [t.join() for t in threads];"
    )
    assert sorted(result.stdout.split()) == sorted([mark * 50 for mark in "abc"] * 200)
    assert len(result.displays) == 600


def test_a_pool_of_forks_prints_and_displays_into_the_cell(any_kernel):
    result = any_kernel.run(
        "import multiprocessing, sys\n"
        "def work(n): sys.stdout.write(f'{n}\\n'); display(str(n) * 100_000); return n * n\n"
        "with multiprocessing.get_context('fork').Pool(3) as pool:\n"
        "    squares = pool.map(work, range(6))\n"
        "squares"
    )
    assert result.ok().value == "[0, 1, 4, 9, 16, 25]"
    assert sorted(result.stdout.split()) == list("012345")
    assert [len(shown["text/plain"]) for shown in result.displays] == [100_002] * 6


def test_a_spawned_process_does_not_start_another_runner(any_engine):
    result = any_engine.run(
        "import multiprocessing\n"
        "child = multiprocessing.get_context('spawn').Process(target=print, args=['spawned'])\n"
        "child.start(); child.join(); child.exitcode"
    )
    assert (result.stdout, result.value) == ("spawned\n", "0")


@pytest.mark.parametrize(("ending", "status"), [("pass", 0), ("sys.exit(5)", 5), ("input()", 1)])
def test_a_forked_child_ends_with_its_cell(any_kernel, ending, status):
    any_kernel.run(f"import os, sys\nchild = os.fork()\nif not child: {ending}").ok()
    assert any_kernel.run("os.WEXITSTATUS(os.waitpid(child, 0)[1])").value == str(status)
