"""Random file operations, against a model of what each cell read, wrote and deleted."""

import hashlib
import random

import pytest

from support.filing import run, touched

NAMES = ["a", "b", "c d", "sub/e", "sub/f"]
CELLS = 40


class Model:
    """Each path holds (identity, bytes). A new identity is a file made anew or emptied."""

    def __init__(self, files):
        self.files = {name: (object(), content) for name, content in files.items()}

    def begin(self):
        self.start = dict(self.files)
        self.read_old, self.read_back, self.code = set(), set(), ["import os, subprocess"]

    def read(self, name, other, text):
        identity = self.files[name][0]
        old = name in self.start and self.start[name][0] is identity
        (self.read_old if old else self.read_back).add(name)
        return f"open({name!r}).read()"

    def write(self, name, other, text):
        self.files[name] = (object(), text)
        return f"with open({name!r}, 'w') as f: f.write({text!r})"

    def shell_write(self, name, other, text):
        self.write(name, other, text)
        return f"""subprocess.run(['/bin/sh', '-c', 'printf {text} > "{name}"'], env={{}})"""

    def append(self, name, other, text):
        identity, content = self.files.get(name, (object(), ""))
        self.files[name] = (identity, content + text)
        return f"with open({name!r}, 'a') as f: f.write({text!r})"

    def edit(self, name, other, text):
        identity, content = self.files[name]
        self.files[name] = (identity, text + content[len(text) :])
        return f"with open({name!r}, 'r+') as f: f.write({text!r})"

    def remove(self, name, other, text):
        del self.files[name]
        return f"os.remove({name!r})"

    def rename(self, name, other, text):
        self.files[other] = (object(), self.files.pop(name)[1])
        return f"os.replace({name!r}, {other!r})"

    def step(self, chance):
        name, other = chance.sample(NAMES, 2)
        choices = [self.write, self.shell_write, self.append]
        if name in self.files:
            choices += [self.read, self.read, self.edit, self.remove]
            # A file that returns to its own name has not changed, which the model cannot tell.
            if self.files[name][1] != contents(self.start).get(other):
                choices.append(self.rename)
        self.code.append(chance.choice(choices)(name, other, f"{chance.getrandbits(40):x}"))

    def expected(self):
        written = {name for name in self.files if self.files[name] != self.start.get(name)}
        deleted = self.start.keys() - self.files.keys()
        return self.read_old | (self.read_back & written), written, deleted


def contents(files):
    return {name: content for name, (_, content) in files.items()}


def on_disk(workspace):
    return {name: (workspace / name).read_text() for name in NAMES if (workspace / name).exists()}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_against_the_model(workspace, kernel, seed):
    chance = random.Random(seed)
    for name in NAMES[1:]:
        workspace.write(name, f"found {name}")
    model = Model(on_disk(workspace))
    made = []
    for _ in range(CELLS):
        model.begin()
        for _ in range(chance.randint(1, 6)):
            model.step(chance)
        code = "\n".join(model.code)
        result = run(kernel, code)
        _, written, deleted = expected = model.expected()
        assert tuple(map(set, touched(result))) == expected, code
        assert (result.record["evidence"], result.stderr) == ("complete", "")
        assert on_disk(workspace) == contents(model.files)
        made += [(name, result.record["cell_id"], model.files[name][1]) for name in written]
        if (written or deleted) and chance.random() < 0.3:
            workspace.cli("restore", ".")
            model.files = model.start
            assert on_disk(workspace) == contents(model.files), code

    versions = workspace.json("versions", ".")
    assert all(version["stored"] for version in versions)
    assert {(v["path"], v["cell_id"], v["sha256"]) for v in versions if v["cell_id"]} == {
        (name, cell, hashlib.sha256(text.encode()).hexdigest()) for name, cell, text in made
    }
    workspace.cli("check")
