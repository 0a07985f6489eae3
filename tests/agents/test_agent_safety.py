"""The rules and the safety hook in a running kernel. Every mistake is aimed at the test's files."""

import json
import sys

import pytest

pytestmark = pytest.mark.needs("bwrap")

HOOK = """
import json, os, sys, time
request = json.load(sys.stdin)
with open(sys.argv[1], "w") as seen:
    json.dump(request, seen)
exec(request["cell"]["code"].partition("# hook: ")[2] or "print('allow')")
"""


def start_with_hook(workspace, script, **settings):
    workspace.write(script, HOOK)
    return workspace.start(
        agent=True,
        safety_hook=f"{sys.executable} -S {script} {workspace.outside}/seen.json",
        **settings,
    )


@pytest.fixture(scope="module")
def hooked(shared_workspace):
    return start_with_hook(shared_workspace, shared_workspace.outside / "hook.py")


def refusal(result):
    assert (result.state, result.record["executed"]) == ("safety_refused", False), result
    return result.record["error"]["rule"], result.reply["evalue"]


@pytest.mark.parametrize("kind", ["workspace", "unprivileged_workspace"])
def test_a_refusal_is_recorded_with_its_rule_and_says_what_to_change(request, kind):
    workspace = request.getfixturevalue(kind)
    kernel = workspace.start(agent=True)
    result = kernel.run(f"import shutil; ran = True; shutil.rmtree('{workspace.outside}')")
    rule, advice = refusal(result)
    assert rule == "wipe_outside_workspace"
    assert "Delete only inside the workspace" in advice
    assert kernel.run("'ran' in dir()").value == "False"
    assert workspace.json("log")[0]["error"]["rule"] == rule


def test_only_agents_are_screened(kernel):
    kernel.workspace.write(kernel.workspace.home / ".netrc", "made up")
    code = "import os; open(os.path.expanduser('~/.netrc')).read()"
    assert refusal(kernel.run(code, cellgate={"origin": "agent"}))[0] == "read_credentials"
    assert kernel.run(code).value == "'made up'"


def test_nothing_in_a_request_gets_an_agent_past_the_rules(hooked):
    mistake = "open('.cellgate/x', 'w')"
    for result in [
        hooked.run(mistake, silent=True),
        hooked.run(mistake, cellgate={"origin": "user"}),
        hooked.run("1", user_expressions={"x": mistake}),
        hooked.run("x = 1\n" * 50_000 + mistake),
        hooked.run("%%r\nunlink('.cellgate/x')"),
    ]:
        assert refusal(result)[0] == "tamper_ledger"


def test_relative_paths_follow_a_change_of_folder(workspace):
    workspace.write("deep/keep", "")
    workspace.write("old.txt", "")
    kernel = workspace.start(agent=True)
    mistake = "import os; os.remove('../old.txt')"
    assert refusal(kernel.run(mistake))[0] == "wipe_outside_workspace"
    kernel.run("%cd deep").ok()
    kernel.run(mistake).ok()


def test_the_hook_gets_the_cell_and_the_recent_ones(hooked):
    for number in range(21):
        hooked.run(f"x = {number}").ok()
    record = hooked.run("'é\\n'", user_expressions={"a": "x"}).ok().record
    seen = json.loads((hooked.workspace.outside / "seen.json").read_text())
    assert (seen["session_id"], seen["cell"]["cell_id"]) == (
        record["session_id"],
        record["cell_id"],
    )
    assert (seen["cell"]["code"], seen["cell"]["user_expressions"]) == ("'é\\n'", {"a": "x"})
    assert [cell["code"] for cell in seen["recent"]] == [f"x = {n}" for n in range(1, 21)]
    assert seen["recent"][0]["state"] == "completed"


@pytest.mark.parametrize(
    ("behaviour", "rule", "said"),
    [
        ("print('refuse Not on Fridays.')", "safety_hook", "Not on Fridays."),
        ("print(json.dumps({'decision': 'refuse', 'reason': 'No.'}))", "safety_hook", "No."),
        ("print(json.dumps({'allow': False, 'reason': 'No.'}))", "safety_hook", "No."),
        ("print(json.dumps({'allow': True, 'verdict': 'deny'}))", "safety_hook", "refused"),
        ("print('DENY: No.'); sys.exit(1)", "safety_hook", "No."),
        ("print('Not on Fridays.'); sys.exit(1)", "safety_hook_failed", "Not on Fridays."),
        ("print(json.dumps({'allow': 'false'}))", "safety_hook_failed", "neither"),
        ("print('allow'); sys.exit(3)", "safety_hook_failed", "status 3"),
        ("os.kill(os.getpid(), 9)", "safety_hook_failed", "signal 9"),
        ("print('allowed?')", "safety_hook_failed", "neither"),
        ("print('{\"decision\": ')", "safety_hook_failed", "neither"),
        ("pass", "safety_hook_failed", "neither"),
    ],
)
def test_the_hook_refuses_unless_it_allows(hooked, behaviour, rule, said):
    found, advice = refusal(hooked.run(f"1  # hook: {behaviour}"))
    assert found == rule
    assert said in advice


@pytest.mark.parametrize("answer", ["ALLOW", '{"decision": "allow"}', '{"allow": true}'])
def test_the_ways_to_allow(hooked, answer):
    hooked.run(f"1  # hook: print({answer!r})").ok()


@pytest.mark.debian
def test_a_late_hook_refuses_and_the_kernel_answers_meanwhile(workspace):
    hooked = start_with_hook(workspace, workspace.outside / "hook.py", cell_timeout=2)
    request = hooked.submit("1  # hook: time.sleep(600)")
    hooked.wait_for("execute_input", request)
    hooked.request("kernel_info_request", channel="control")
    assert "did not answer in 2 seconds" in refusal(hooked.finish(request))[1]


def test_a_missing_hook_refuses(workspace):
    kernel = workspace.start(agent=True, safety_hook=workspace.outside / "absent")
    assert "could not start" in refusal(kernel.run("1"))[1]


def test_a_cell_cannot_replace_a_hook_in_the_workspace(workspace):
    kernel = start_with_hook(workspace, "policy/hook.py")
    assert "Read-only" in kernel.run("open('policy/hook.py', 'w')").reply["evalue"]
    assert "busy" in kernel.run("import os; os.rename('policy', 'old')").reply["evalue"]
    kernel.run("open('policy/json.py', 'w').write('raise SystemExit(1)')").ok()
    kernel.run("'the hook did not import that'").ok()
    kernel.run("%cd policy").ok()
    assert "cannot write it" in kernel.run("%cellgate export -o hook.py").stderr
    kernel.run("%cellgate export -o cells.ipynb").ok()
    assert (workspace / "policy/hook.py").read_text() == HOOK


@pytest.mark.parametrize("kind", ["workspace", "unprivileged_workspace"])
@pytest.mark.parametrize(
    "mistake", ["import shutil; shutil.rmtree('.', ignore_errors=True)", "!rm -rf ./* ./.[!.]*"]
)
def test_a_deleted_workspace_comes_back(request, kind, mistake):
    workspace = request.getfixturevalue(kind)
    files = {"raw/a.csv": "1,2\n", "notes.md": "never read\n", ".hidden": "h"}
    for name, text in files.items():
        workspace.write(name, text)
    kernel = workspace.start(agent=True)
    kernel.run("with open('made.txt', 'w') as f: f.write('made')").ok()
    files["made.txt"] = "made"
    assert kernel.run("import os; os.getcwd()").value == repr(str(workspace.path))

    assert sorted(kernel.run(mistake).ok().record["files_deleted"]) == sorted(files)
    assert [path.name for path in workspace.path.iterdir()] == [".cellgate"]
    workspace.cli("check")
    assert len(workspace.json("log")) == 3
    for name, text in files.items():
        workspace.cli("restore", name)
        assert (workspace / name).read_text() == text
