"""Notebooks run by the real nbconvert, on the specs that `cellgate install` writes."""

import nbformat


def write_notebook(workspace, name, *cells, kernel="cellgate-python", language="python"):
    """A cell is its source, or its source and a list of tags."""
    notebook = nbformat.v4.new_notebook()
    notebook.metadata.kernelspec = {"name": kernel, "display_name": kernel, "language": language}
    for cell in cells:
        source, tags = (cell, []) if isinstance(cell, str) else cell
        notebook.cells.append(nbformat.v4.new_code_cell(source, metadata={"tags": tags}))
    return workspace.write(name, nbformat.writes(notebook))


def read_notebook(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    return notebook


def nbconvert(workspace, name, *options, status=0, env=None):
    """Executes a notebook in place, and returns the finished process."""
    command = [workspace.python, "-m", "nbconvert", "--to", "notebook", "--execute", "--inplace"]
    return workspace.execute(*command, *options, name, status=status, env=env)


def code_outputs(path):
    return [cell.outputs for cell in read_notebook(path).cells if cell.cell_type == "code"]
