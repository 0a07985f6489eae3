"""A client that signals every process interrupts once, however late the gateway hears of it."""

import os
import re
import signal

import pytest

# Each clean-up outlasts the runner's own window for repeats, and then waits for the test.
CELLS = {
    "python": """\
import os, time
try:
    print(os.getpid(), "works")
    while True: time.sleep(0.05)
except KeyboardInterrupt:
    time.sleep(0.15); open("cleaning", "w").close()
    while not os.path.exists("go"): time.sleep(0.05)
    print("clean"); time.sleep(600)""",
    "r": """\
tryCatch({ cat(Sys.getpid(), "works"); repeat {} }, interrupt = function(i) {
  Sys.sleep(0.15); close(fifo("cleaning", "w", blocking = TRUE))
  while (!file.exists("go")) Sys.sleep(0.05)
  cat("clean"); Sys.sleep(600)
})""",
}


@pytest.mark.parametrize(
    ("language", "launcher"),
    [
        ("python", ""),
        ("python", "env"),
        *(pytest.param("r", how, marks=pytest.mark.r) for how in ("", "env")),
    ],
)
def test_a_late_gateway_does_not_cut_the_clean_up_short(workspace, language, launcher):
    os.mkfifo(workspace / "cleaning")
    kernel = workspace.start(language=language, launcher=launcher)
    request = kernel.submit(CELLS[language])
    runner = int(re.match(r"\d+", kernel.wait_for("stream", request)["content"]["text"])[0])

    kernel.signal(signal.SIGSTOP)
    try:
        # A gateway that ran on could hear of its signal before the runner had counted its own.
        os.waitid(os.P_PID, kernel.process.pid, os.WSTOPPED | os.WNOWAIT)
        os.kill(runner, signal.SIGINT)
        kernel.signal(signal.SIGINT)
        (workspace / "cleaning").read_text()
    finally:
        kernel.signal(signal.SIGCONT)
    kernel.request("kernel_info_request", channel="control")
    workspace.write("go", "")
    kernel.wait_for_text("clean", request)

    kernel.signal(signal.SIGINT)  # a new interrupt, which only the gateway gets
    assert kernel.finish(request).state == "interrupted"


OWN_SIGNAL = """\
import signal, time
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    time.sleep(0.15)"""
SLEEP = "print('asleep'); time.sleep(600)"


def test_a_request_to_interrupt_is_never_taken_for_an_echo(kernel):
    request = kernel.submit(f"{OWN_SIGNAL}\n{SLEEP}")
    kernel.wait_for_text("asleep", request)
    kernel.interrupt()
    assert kernel.finish(request).state == "interrupted"


def test_a_signal_is_no_echo_of_an_earlier_cells(kernel):
    kernel.run(OWN_SIGNAL).ok()
    request = kernel.submit(SLEEP)
    kernel.wait_for_text("asleep", request)
    kernel.signal(signal.SIGINT)
    assert kernel.finish(request).state == "interrupted"
