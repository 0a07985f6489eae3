"""Each notebook runs on ipykernel and on cellgate, and everything a frontend sees must match."""

import difflib
import json
import re
from pathlib import Path

import pytest

from support import Workspace

pytestmark = pytest.mark.current

NOTEBOOKS = sorted((Path(__file__).parent / "notebooks").glob("*.ipy"))
IPYKERNEL = ["-m", "ipykernel_launcher", "-f", "{connection_file}"]
ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
DURATION = re.compile(r"\b\d+(\.\d+)?(e\+\d+)? [nμµm]?s\b")
CELL_FOLDER = re.compile(r"/tmp/[a-z]+[_-]\w+/")
# A message id is a session's id, a process id and a count.
RANDOM_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(_\d+_\d+)?")


class Transcript:
    """Random ids are numbered in order of appearance, so that what refers to what still counts."""

    def __init__(self, workspace, **options):
        self._root = str(workspace.root)
        self._ids = {}
        self.kernel = workspace.start(env={"PYTHONHASHSEED": "0"}, **options)

    def of(self, request):
        result = self.kernel.finish(request)
        reply = {key: result.reply.get(key) for key in ("status", "execution_count", "ename")}
        reply["payload"] = result.reply.get("payload") or []
        return self._mask({"reply": reply, "outputs": self._outputs(result)})

    def _outputs(self, result):
        """How stream text is cut into messages depends on timing, so neighbours are joined."""
        outputs = []
        for message in result.outputs:
            output = {"type": message["msg_type"], **message["content"]}
            if message["msg_type"].startswith("comm_"):
                output["metadata"] = message["metadata"]
                output["buffers"] = [bytes(part).hex() for part in message["buffers"]]
            if outputs and "text" in output and outputs[-1].get("name") == output["name"]:
                outputs[-1]["text"] += output["text"]
            else:
                outputs.append(output)
        return outputs

    def _mask(self, seen):
        text = json.dumps(seen, ensure_ascii=False, sort_keys=True).replace(self._root, "")
        text = CELL_FOLDER.sub("CELLS/", DURATION.sub("TIME", ADDRESS.sub("ADDRESS", text)))
        text = RANDOM_ID.sub(lambda id: self._ids.setdefault(id[0], f"ID{len(self._ids)}"), text)
        return json.loads(text)


def differences(code, expected, actual):
    sides = (json.dumps(side, indent=1).splitlines() for side in (expected, actual))
    lines = difflib.unified_diff(*sides, f"ipykernel: {code!r}", "cellgate", lineterm="")
    return [line[:300] for line in lines]


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_outputs_are_those_of_ipykernel(notebook, workspace):
    cells = [cell.strip() for cell in notebook.read_text().split("# %%\n")[1:]]
    with Workspace() as other:
        theirs = Transcript(other, argv=[other.python, *IPYKERNEL], implementation="ipython")
        ours = Transcript(workspace)
        expected, actual = {}, {}
        for code in cells:
            requests = [side.kernel.submit(code, stop_on_error=False) for side in (theirs, ours)]
            expected[code], actual[code] = theirs.of(requests[0]), ours.of(requests[1])

    report = [line for code in cells for line in differences(code, expected[code], actual[code])]
    assert not report, "\n".join(report)
    failed = [code for code in cells if expected[code]["reply"]["status"] != "ok"]
    assert notebook.stem == "errors" or all("raise " in code for code in failed), failed
