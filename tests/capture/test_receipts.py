"""host.save_artifact."""

import hashlib

import pytest

from support.filing import run

WRITE = "with open('table.csv', 'w') as f: f.write('a,b')\n"
SAVE = "host.save_artifact('table.csv', source='doi:10.1000/182')\n"


def test_a_receipt_is_recorded_and_shown(shared_workspace, shared_kernel):
    record = run(shared_kernel, WRITE + SAVE).record
    sha256 = hashlib.sha256(b"a,b").hexdigest()
    receipt = {"path": "table.csv", "source": "doi:10.1000/182", "sha256": sha256, "size": 3}
    assert record["receipts"] == [receipt]
    assert shared_workspace.json("log")[-1]["receipts"] == [receipt]
    assert "doi:10.1000/182" in shared_workspace.cli("show", record["cell_id"]).stdout
    assert run(shared_kernel, "pass").record["receipts"] == []


@pytest.mark.parametrize(
    "after", ["import os; os.remove('table.csv')", "open('table.csv', 'w').write('a;b')"]
)
def test_a_changed_file_fails_the_capture(shared_kernel, after):
    other = "open('other', 'w').close(); host.save_artifact('other', source='x')\n"
    result = shared_kernel.run(other + WRITE + SAVE + after)
    assert (result.status, result.state) == ("error", "capture_failed")
    assert result.record["receipts"] == [] and "other" in result.record["files_written"]


def test_saving_again_replaces_the_receipt(shared_kernel):
    change = "with open('table.csv', 'a') as f: f.write(',c')\n"
    (receipt,) = run(shared_kernel, WRITE + SAVE + change + SAVE).record["receipts"]
    assert receipt["size"] == 5


@pytest.mark.parametrize("path", ["absent.csv", ".", "/dev/zero"])
def test_only_a_file_can_be_saved(shared_kernel, path):
    result = shared_kernel.run(f"host.save_artifact({path!r}, source='x')")
    assert result.state == "failed" and result.record["receipts"] == []


def test_at_most_512_a_cell(shared_kernel):
    result = shared_kernel.run(f"{WRITE}for i in range(513): {SAVE}")
    assert result.state == "failed" and "at most 512" in result.reply["evalue"]
    assert len(result.record["receipts"]) == 512
