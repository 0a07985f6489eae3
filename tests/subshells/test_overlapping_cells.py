"""The record of cells that run side by side: files, lineage, snapshots and the cache."""

import json

import pytest

from support.caching import SLOW, hits, run_all
from support.filing import touched
from support.overlaps import amid


def evidence(*results):
    return [result.record["evidence"] for result in results]


def doubts(workspace, path):
    [answer] = workspace.json("why", path)
    return {cell["index"]: cell["doubts"] for cell in answer["cells"]}


@pytest.mark.parametrize("is_main_first", [True, False])
def test_each_gets_its_own_files(workspace, kernel, is_main_first):
    for name in ("in1", "in2", "out2", "shared"):
        workspace.write(name, name)
    shells = [None, kernel.new_subshell()]
    first, second = shells if is_main_first else reversed(shells)
    kernel.run("import os; handle = os.open('shared', os.O_RDONLY)").ok()
    work = "open('out{0}', 'w').write(open('in{0}').read()); os.pread(handle, 1, 0)"
    with amid(kernel, work.format(1), "open('late', 'w').close()", subshell=first) as cell:
        beside = kernel.run(work.format(2) + "; os.system('echo > child')", subshell=second)
    assert touched(beside) == (["in2", "shared"], ["out2", "child"], [])
    assert touched(cell.result) == (["in1", "shared"], ["out1", "late"], [])
    assert evidence(beside, cell.result) == ["complete"] * 2
    workspace.cli("restore", "out2")
    assert (workspace / "out2").read_text() == "out2"


def test_a_guest_outlasts_its_host(workspace, kernel):
    other = kernel.connect()
    first = kernel.submit("input()")
    question = kernel.wait_for("input_request", first)
    with amid(other, after="open('b', 'w').close()", subshell=other.new_subshell()) as guest:
        kernel.answer(question, "")
        kernel.finish(first).ok()
        next_host = kernel.run("import os; os.system('echo > c')")
    assert (touched(guest.result), touched(next_host)) == (([], ["b"], []), ([], ["c"], []))
    assert "is sound" in workspace.cli("check").stdout


@pytest.mark.parametrize(
    ("code", "reason", "hosts_evidence"),
    [
        ("pool.submit(lambda: open('b', 'w').close()).result()", "work of either", "partial"),
        ("open('a', 'w').write('second')", "same files", "partial"),
        ("open('a').read()", "same files", "complete"),
    ],
)
def test_where_it_cannot_tell_it_says_so(shared_kernel, code, reason, hosts_evidence):
    kernel = shared_kernel
    kernel.run("import concurrent.futures as cf; pool = cf.ThreadPoolExecutor()").ok()
    with amid(kernel, "open('a', 'w').write('first')") as cell:
        beside = kernel.run(code, subshell=kernel.new_subshell()).ok()
    assert reason in beside.record["evidence_reason"]
    assert evidence(beside, cell.result) == ["partial", hosts_evidence]


def test_a_look_leaves_the_lineage_clean_and_a_change_does_not(workspace, kernel):
    side = kernel.new_subshell()
    kernel.run("losses = []; rate = 1; unrelated = 0").ok()
    save = "open({!r}, 'w').write(str(losses))"
    with amid(kernel, "losses.append(rate)", "losses.append(rate)"):
        assert kernel.run("other = len(losses); losses", subshell=side).value == "[1]"
    kernel.run(save.format("clean")).ok()
    assert doubts(workspace, "clean") == {1: [], 2: [], 4: []}

    with amid(kernel, after="losses.append(rate)"):
        kernel.run("rate = 2", subshell=side).ok()
    kernel.run(save.format("disturbed")).ok()
    assert "it ran beside a cell of another shell" in doubts(workspace, "disturbed")[5]
    assert 6 in doubts(workspace, "disturbed")


def test_undo_and_recover_have_what_both_left(workspace, kernel):
    side = kernel.new_subshell()
    kernel.run("import random; x = y = z = 0").ok()
    with amid(kernel, "x = random.random()", "z = 'main, which ended last'"):
        kernel.run("y = random.random(); z = 'beside'", subshell=side).ok()
        kernel.run("%cellgate variables", subshell=side).ok()
    values = kernel.run("x, y, z").value
    assert kernel.run("import ctypes; ctypes.string_at(0)").state == "worker_died"
    kernel.run("%cellgate recover", subshell=side).ok()
    assert kernel.run("x, y, z").value == values

    with amid(kernel, "x = 'new'") as cell:
        kernel.run("y = 'new'", subshell=side).ok()
        undo = kernel.submit("%cellgate undo --json", subshell=side)
        kernel.wait_for_text("Waiting for the cell", undo)
    report = json.loads(kernel.finish(undo).ok().stdout)
    assert [entry["name"] for entry in report["variables"]] == ["y"]
    kernel.run(f"%cellgate undo {cell.result.record['cell_id']}").ok()
    assert kernel.run("x, y, z").value == values


def test_a_crash_says_what_an_overlap_kept_from_being_saved(kernel):
    kernel.run("import random; x = random.random()").ok()
    main = kernel.submit("input()")
    kernel.wait_for("input_request", main)
    side = kernel.new_subshell()
    kernel.run("y = random.random()", subshell=side).ok()
    crashed = kernel.run("import ctypes; ctypes.string_at(0)", subshell=side)
    assert "is not saved" in crashed.error["evalue"]


@pytest.mark.r
def test_an_r_cell_waits_for_the_others(kernel):
    side = kernel.new_subshell()
    with amid(kernel):
        waiting = kernel.submit("%%r\n1 + 1", subshell=side)
        kernel.wait_for_text("Waiting for the cell", waiting)
    assert "2" in str(kernel.finish(waiting).ok().outputs)
    with amid(kernel, subshell=side):
        waiting = kernel.submit("%%r\n1 + 1")
        kernel.wait_for_text("Waiting for the cell", waiting)
        kernel.interrupt()
        assert kernel.finish(waiting).state == "interrupted"


def test_the_cache_serves_no_cell_that_had_company(workspace):
    slow = SLOW + "print('began')\nwhile not __import__('sys').flag: pass\ny = k"
    cells = ["import sys; k = 1; sys.flag = True", slow, SLOW + "z = y", "print(z)"]
    kernel = workspace.start(cache=True)
    kernel.run(cells[0]).ok()
    side = kernel.new_subshell()
    kernel.run("sys.flag = False").ok()
    main = kernel.submit(slow)
    kernel.wait_for_text("began", main)
    kernel.run("k = 2; sys.flag = True", subshell=side).ok()
    kernel.finish(main).ok()
    assert kernel.run(cells[2]).ok() and kernel.run(cells[3]).stdout == "2\n"
    kernel.run("%cellgate variables").ok()
    kernel.shutdown()
    results = run_all(workspace, cells)
    assert (hits(results), results[-1].stdout) == ([], "1\n")
