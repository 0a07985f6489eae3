"""Tracing and undo inside the sandbox."""

import tempfile

import pytest

from support.filing import run, sees, stored_files, tree

pytestmark = pytest.mark.needs("bwrap")


def check_a_deleted_workspace_comes_back(workspace):
    for name in ("data/raw.csv", "data/deep/more.csv", "notes.txt"):
        workspace.write(name, name)
    before = tree(workspace.path)
    kernel = workspace.start(agent=True)
    code = "import subprocess; subprocess.run(['/bin/cat', 'notes.txt'], env={});"
    sees(kernel, code, read=["notes.txt"])
    result = run(kernel, "import shutil; shutil.rmtree('.', ignore_errors=True)")
    assert len(result.record["files_deleted"]) == 3 and tree(workspace.path) == {}
    run(kernel, "%cellgate restore .")
    assert tree(workspace.path) == before
    workspace.cli("check")


def test_a_deleted_workspace_comes_back(workspace):
    check_a_deleted_workspace_comes_back(workspace)


@pytest.mark.debian
def test_the_same_without_root(unprivileged_workspace):
    check_a_deleted_workspace_comes_back(unprivileged_workspace)


def test_the_gateway_lends_a_cell_no_sight(workspace):
    secret = workspace.outside / "secret.txt"
    secret.write_text("hunter2")
    kernel = workspace.start(sandbox="enforce")
    sees(kernel, f"import os; os.symlink({str(secret)!r}, 'link')", written=["link"])
    assert kernel.run("open('link').read()").state == "failed"
    for path in ("link", str(secret), ".cellgate/ledger.db"):
        result = kernel.run(f"host.save_artifact({path!r}, source='x')")
        assert result.state == "failed" and result.record["receipts"] == []

    code = f"""
        os.mkdir('folder')
        open('folder/secret.txt', 'w').close()
        os.rename('folder', 'away')
        os.symlink({str(workspace.outside)!r}, 'folder')
    """
    sees(kernel, code, written=["folder", "away/secret.txt"])
    assert not any(b"hunter2" in path.read_bytes() for path in stored_files(workspace))

    with tempfile.NamedTemporaryFile(dir="/tmp", buffering=0) as hosts:
        hosts.write(b"hunter2")
        sees(kernel, f"open({hosts.name!r}, 'x').close()", written=[hosts.name])
        assert [version["size"] for version in workspace.json("versions", hosts.name)] == [0]
