"""A launcher that cannot give a runner says why, and one that only looks odd works."""

import shlex
import shutil
from pathlib import Path

import pytest

from support import SOURCE


def shell(script):
    """A launcher that runs this with the far end's command as its arguments."""
    return shlex.join(["sh", "-c", script, "sh"])


def refusal(kernel):
    result = kernel.run("1")
    assert (result.state, result.record["executed"]) == ("runtime_unavailable", False)
    return result.reply["evalue"]


@pytest.mark.parametrize(
    ("launcher", "cause"),
    [
        ("no-such-launcher", "Cannot start no-such-launcher"),
        (shell("echo no such partition >&2; exit 3"), "status 3. The launcher wrote:\n  no such"),
        (shell('"$@" | sed -u \'s/"version":"/&9/\''), "another version of cellgate, 9"),
        (shell("echo \"cellgate: unknown command 'far'\" >&2; exit 2"), "an older version"),
        (shell("\"$@\" | sed -u 's/$/\\r/'"), "changes what passes through it"),
        (shell('"$@" </dev/null; "$@"'), "more than one process"),
    ],
)
def test_the_cause_is_named(workspace, launcher, cause):
    assert cause in refusal(workspace.start(launcher=launcher))


def test_a_sandbox_that_is_enforced_starts_no_job(workspace):
    kernel = workspace.start(launcher=shell("touch started"), sandbox="enforce")
    assert "cannot be sandboxed" in refusal(kernel)
    assert not (workspace / "started").exists()


def test_a_path_that_a_shell_would_split(workspace, installed_program):
    moved = workspace.outside / "it's $here"
    shutil.copytree(Path(installed_program).parents[1], moved, symlinks=True)
    for launcher in ("env", shell('exec sh -c "$*"')):
        argv = [moved / "bin/cellgate", *workspace.kernel_argv(launcher=launcher)[1:]]
        assert workspace.start(argv=argv).run("1").ok().record["evidence"] == "complete"


def test_an_outside_runner_is_traced_there_too(workspace):
    runner = shlex.join([workspace.python, str(SOURCE / "docs/examples/runner.py")])
    kernel = workspace.start(launcher="env FAR=away", runner=runner)
    code = "import os; open(os.environ['FAR'], 'w').close()"
    assert kernel.run(code).ok().record["files_written"] == ["away"]


def test_a_login_may_print(shared_cluster):
    profile = shared_cluster.node / shared_cluster.workspace.home / ".bashrc"
    profile.write_text("""echo '{"type": "ready"}'; echo oops >&2; printf 'Welcome {'""")
    result = shared_cluster.start(launcher="ssh node").run("1").ok()
    profile.unlink()
    assert (result.value, result.stdout) == ("1", "")


@pytest.mark.parametrize("way", ["ssh node", "srun"])
@pytest.mark.parametrize("lacking", ["install", "workspace"])
def test_what_the_node_lacks_is_named(shared_cluster, way, lacking):
    workspace, node = shared_cluster.workspace, shared_cluster.node
    folder = workspace.path if lacking == "workspace" else Path(workspace.program).parent
    node.execute("/bin/mount", "-t", "tmpfs", "tmpfs", folder)
    try:
        said = refusal(shared_cluster.start(launcher=way))
    finally:
        node.execute("/bin/umount", "--lazy", folder)
    wanted = f"{folder} is not shared with node" if lacking == "workspace" else "is not installed"
    assert wanted in said
    shared_cluster.wait_until_idle()
