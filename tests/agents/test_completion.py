"""host.submit_output, completion-only cells and labels, under the agent's defaults."""

import json
import sys

import pytest

from support import SOURCE

pytestmark = pytest.mark.needs("bwrap")


@pytest.fixture(scope="module")
def agent(shared_workspace):
    return shared_workspace.start(agent=True)


def is_hidden(result):
    return result.record["visibility"] == "system"


@pytest.mark.parametrize(
    "code",
    [
        "# Done\nhost.submit_output({'n': 2}, ['two'])",
        pytest.param("%%r\nhost$submit_output(list(n = 2), c('two'))", marks=pytest.mark.r),
    ],
)
def test_a_completion_only_cell_is_bookkeeping(agent, code):
    before = agent.run("1").ok()
    hidden = agent.run(code, cellgate={"pin": True}).ok()
    after = agent.run("2").ok()

    record = hidden.record
    assert record["submission"] == {"output": {"n": 2}, "bullets": ["two"]}
    assert (record["visibility"], record["pin"], record["replay_policy"]) == (
        "system",
        False,
        "never",
    )
    assert [message["msg_type"] for message in hidden.iopub] == ["status", "status"]
    assert after.record["index"] == before.record["index"] + 2
    assert after.reply["execution_count"] == before.reply["execution_count"] + 1

    workspace = agent.workspace
    assert record["cell_id"] not in [cell["cell_id"] for cell in workspace.json("log")]
    assert record["cell_id"] in [cell["cell_id"] for cell in workspace.json("log", "--all")]
    tail = {"hist_access_type": "tail", "n": 2, "raw": True, "output": False}
    assert [row[2] for row in agent.request("history_request", tail).reply["history"]] == ["1", "2"]
    workspace.cli("export", "-o", "out.ipynb")
    cells = json.loads((workspace / "out.ipynb").read_text())["cells"]
    assert ["".join(cell["source"]) for cell in cells[-2:]] == ["1", "2"]


@pytest.mark.parametrize(
    "arguments",
    [
        "1, []",
        "1, [' ']",
        "1, ['a'] * 5",
        "1, 'text'",
        "{1}, ['a']",
        "'x' * 16_000_000, ['a']",
        "absent, ['a']",
    ],
)
def test_a_hidden_cell_reports_its_error_in_the_reply_alone(agent, arguments):
    result = agent.run(f"host.submit_output({arguments})")
    assert (result.state, result.record["submission"]) == ("failed", None)
    assert is_hidden(result), json.dumps(result.record)
    assert result.reply["ename"] in ("ValueError", "TypeError", "NameError")
    assert result.outputs == []


@pytest.mark.parametrize(
    ("output", "advice"),
    [("{1}", ".tolist()"), ("float('nan')", "finite numbers"), ("10**400", "past 1e308")],
)
def test_a_refused_output_says_what_to_change(agent, output, advice):
    assert advice in agent.run(f"host.submit_output({output}, ['a'])").reply["evalue"]


def test_the_last_valid_call_wins(agent):
    code = "host.submit_output(1, ['a']); host.submit_output(2, ['b']); host.submit_output(3, [])"
    result = agent.run(code)
    assert result.record["submission"] == {"output": 2, "bullets": ["b"]}
    assert not is_hidden(result)


def test_a_call_in_the_arguments_or_an_expression_beside_it_is_shown(agent):
    for result in [
        agent.run("host.submit_output(1, [f'{len([])} rows'])"),
        agent.run("host.submit_output(1, ['a'])", user_expressions={"x": "1"}),
    ]:
        assert not is_hidden(result.ok())
        assert result.contents("execute_input")


def test_a_cell_that_touches_files_is_shown(agent):
    agent.run("class Lazy:\n    @property\n    def n(self): return open('n', 'w').write('x')").ok()
    agent.run("lazy = Lazy()").ok()
    record = agent.run("host.submit_output(lazy.n, ['a'])").ok().record
    assert (record["visibility"], record["files_written"]) == ("scientific", ["n"])


def test_a_rebound_host_is_shown_and_reset_brings_it_back(agent):
    agent.run("import types; host = types.SimpleNamespace(submit_output=max)").ok()
    record = agent.run("host.submit_output(1, 2)").ok().record
    assert (record["visibility"], record["submission"]) == ("scientific", None)
    agent.run("%reset -f").ok()
    assert is_hidden(agent.run("host.submit_output(1, ['a'])").ok())


def test_a_persons_call_is_shown(kernel):
    code = "host.submit_output(1, ['a'])"
    assert not is_hidden(kernel.run(code).ok())
    assert is_hidden(kernel.run(code, cellgate={"origin": "agent"}).ok())


@pytest.mark.parametrize(
    "fields",
    [
        {"cellgate": {"origin": "system"}},
        {"cellgate": {"visibility": "scratch"}},
        {"cellgate": {"visibility": "system"}},
        {"cellgate": {"replay_policy": "safe"}},
        {"silent": True},
        {"store_history": False},
    ],
    ids=str,
)
def test_an_agent_cannot_lower_its_labels(agent, fields):
    record = agent.run("1", **fields).ok().record
    labels = record["origin"], record["visibility"], record["replay_policy"]
    assert labels == ("agent", "scientific", "conditional")


def test_the_example_loop_on_the_installed_agent_kernel(workspace):
    workspace.cli("install", "--user", "--agent", "--python", sys.executable)
    printed = workspace.execute(sys.executable, SOURCE / "docs/examples/agent_loop.py").stdout
    *steps, submission = printed.splitlines()
    assert steps == ["completed", "safety_refused", "completed", "completed"]
    assert json.loads(submission) == {"output": {"mean": 4.0}, "bullets": ["Averaged 3 readings"]}
    assert [cell["files_written"] for cell in workspace.json("log")] == [["readings.txt"], [], []]
