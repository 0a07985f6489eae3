"""Asks the C classifiers about cells without running them."""

import json
import subprocess

from support import PROGRAM, TIMEOUT


def judge(codes, language="python", **fields):
    """For each piece of code, a dict with hidden, rule and advice."""
    lines = "".join(json.dumps({"language": language, "code": c, **fields}) + "\n" for c in codes)
    done = subprocess.run(
        [PROGRAM.parent / "tests/safety/judge"],
        input=lines.encode(),
        stdout=subprocess.PIPE,
        check=True,
        timeout=TIMEOUT,
    )
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(answers) == len(codes)
    return answers
