"""Python and R in one session."""

import pytest

pytestmark = pytest.mark.r


def test_cells_share_one_index_and_keep_their_own_variables(shared_kernel):
    results = [
        shared_kernel.run("x = 'python'"),
        shared_kernel.run("%%r\nx <- 'r'"),
        shared_kernel.run("x", cellgate={"language": "r"}),
        shared_kernel.run("x"),
    ]
    assert [result.ok().value for result in results] == [None, None, '[1] "r"', "'python'"]
    assert [result.record["language"] for result in results] == ["python", "r", "r", "python"]
    first = results[0].record["index"]
    assert [result.record["index"] - first for result in results] == [0, 1, 2, 3]
    assert len({result.record["generation_id"] for result in results}) == 2


def test_python_in_the_r_kernel(r):
    result = r.run("%%py\n6 * 7").ok()
    assert (result.value, result.record["language"]) == ("42", "python")


def test_lines_count_from_the_magic(shared_kernel):
    assert shared_kernel.run("%%r\n1\nstop('here')").record["error"]["line"] == 3


def test_completion_follows_the_magic(shared_kernel):
    shared_kernel.run("%%r\nonly_in_r <- 1").ok()
    code = "%%r\nonly_i"
    reply = shared_kernel.request("complete_request", {"code": code, "cursor_pos": len(code)}).reply
    assert (reply["matches"], reply["cursor_start"]) == (["only_in_r"], 4)


def test_capital_r_is_left_to_rpy2(shared_kernel):
    shared_kernel.run(
        "get_ipython().register_magic_function(lambda line, cell: 'theirs', 'cell', 'R')"
    ).ok()
    result = shared_kernel.run("%%R\n1").ok()
    assert (result.value, result.record["language"]) == ("'theirs'", "python")


def test_one_dying_leaves_the_other_alone(shared_kernel):
    shared_kernel.run("kept = 1").ok()
    died = shared_kernel.run("%%r\nlost <- 1; cat('last words'); tools::pskill(Sys.getpid(), 9)")
    assert (died.state, died.stdout) == ("worker_died", "last words")
    assert shared_kernel.run("kept").value == "1"
    assert shared_kernel.run("%%r\nkept <- 2; exists('lost')").value == "[1] FALSE"
    assert shared_kernel.run("import os; os._exit(1)").state == "worker_died"
    assert shared_kernel.run("%%r\nkept").value == "[1] 2"


@pytest.mark.parametrize("reader", ["read.csv", "data.table::fread", "readr::read_csv"])
def test_a_csv_is_one_chain_of_versions(shared_kernel, shared_workspace, reader):
    name = reader.split("::")[0]
    source, made = f"{name}-in.csv", f"{name}-out.txt"
    write = "with open({!r}, 'w') as file: file.write('a\\n{}\\n')"
    shared_kernel.run(write.format(source, 1)).ok()
    cells = [
        shared_kernel.run(write.format(source, 2)),
        shared_kernel.run(f"%%r\ntable <- {reader}('{source}')"),
        shared_kernel.run(f"%%r\nwriteLines(format(table$a), '{made}')"),
    ]
    assert cells[1].ok().record["files_read"] == [source]
    assert (shared_workspace / made).read_text() == "2\n"
    assert len(shared_workspace.json("versions", source)) == 2
    (why,) = shared_workspace.json("why", made)
    assert [cell["cell_id"] for cell in why["cells"]] == [cell.record["cell_id"] for cell in cells]
