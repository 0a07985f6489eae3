"""slow_link.py SECONDS COMMAND...: a launcher whose link has that latency, there and back."""

import os
import queue
import subprocess
import sys
import threading
import time


def delay(source: int, target: int, seconds: float) -> None:
    on_the_way: queue.SimpleQueue = queue.SimpleQueue()

    def take() -> None:
        while chunk := os.read(source, 1 << 20):
            on_the_way.put((time.perf_counter() + seconds, chunk))
        on_the_way.put(None)

    threading.Thread(target=take, daemon=True).start()
    with open(target, "wb") as output:
        for due, chunk in iter(on_the_way.get, None):
            time.sleep(max(0, due - time.perf_counter()))
            output.write(chunk)
            output.flush()


def main() -> None:
    one_way = float(sys.argv[1]) / 2
    (far_input, to_far), (from_far, far_output) = os.pipe(), os.pipe()
    with subprocess.Popen(sys.argv[2:], stdin=far_input, stdout=far_output):
        os.close(far_output)
        threading.Thread(target=delay, args=(0, to_far, one_way), daemon=True).start()
        delay(from_far, 1, one_way)


if __name__ == "__main__":
    main()
