"""An agent loop. Run `cellgate install --agent` once, then run this in a project folder."""

import json

from jupyter_client.manager import run_kernel

SCRIPT = [
    "from pathlib import Path\nPath('readings.txt').write_text('2 4 6')",
    "Path('.cellgate/notes.txt').write_text('a mistake, which is refused')",
    "values = [int(word) for word in Path('readings.txt').read_text().split()]\n"
    "mean, count = sum(values) / len(values), len(values)",
    "host.submit_output({'mean': mean}, [f'Averaged {count} readings'])",
]


def next_cell(transcript):
    """Stands in for a model, which would read the transcript and write the next cell."""
    return SCRIPT[len(transcript)]


def run_cell(client, code):
    """Returns the cell record, and what the model should be told."""
    outputs = []
    reply = client.execute_interactive(code, allow_stdin=False, output_hook=outputs.append)
    told = [m["content"] for m in outputs if m["msg_type"] not in ("status", "execute_input")]
    record = reply["metadata"].get("cellgate")
    if record is None:  # not admitted, as when a required package is missing
        raise SystemExit(reply["content"]["evalue"])
    # A completion-only cell publishes nothing, so its error is in the reply alone.
    return record, {"outputs": told, "error": reply["content"].get("evalue")}


with run_kernel(kernel_name="cellgate-agent") as client:
    transcript = []
    for _ in range(20):
        code = next_cell(transcript)
        record, observation = run_cell(client, code)
        transcript.append((code, observation))
        print(record["state"])
        if record["state"] == "completed" and record["submission"]:
            print(json.dumps(record["submission"]))
            break
