"""The man page, the manual and completion keep up with the program."""

import re

import pytest

from support import SOURCE

pytestmark = pytest.mark.debian

# Each setting, with its choices, as the program's own table has them.
SETTINGS = {
    name: ["true", "false"] if kind == "FLAG" else re.findall(r'"(\w+)"', choices)
    for name, kind, choices in re.findall(
        r"\{FIELD\((\w+)\), (\w+), \{(.*?)\}\}", (SOURCE / "src/config/settings.c").read_text()
    )
}


@pytest.fixture(scope="module")
def commands(shared_workspace):
    """Each command that --help lists, with the options that its own help names."""
    names = re.findall(r"^  (\w+) ", shared_workspace.cli("--help").stdout, re.MULTILINE)
    assert {"install", "log", "restore", "why"} <= set(names) and "cell_timeout" in SETTINGS
    return {name: options_in(shared_workspace.cli(name, "--help").stdout) for name in names}


def options_in(text):
    return set(re.findall(r"--[a-z][a-z-]*", text)) - {"--json", "--set", "--help"}


@pytest.mark.needs("man")
def test_the_man_page_covers_everything(shared_workspace, commands):
    man = ["man", "--warnings", "--no-hyphenation", "-l", SOURCE / "docs/cellgate.1"]
    shown = shared_workspace.execute(*man, env={"LANG": "C", "MANWIDTH": 500})
    assert shown.stderr == ""
    entries = {}
    for entry in re.split(r"\n {7}(?=\S)", shown.stdout.partition("\nCOMMANDS")[2]):
        entries[re.match(r"\w*", entry)[0]] = options_in(entry)
    assert {name: entries.get(name) for name in commands} == commands
    assert SETTINGS.keys() <= entries.keys()


def test_the_reference_page_covers_everything(commands):
    page = (SOURCE / "docs/commands.md").read_text()
    wanted = [*commands, *SETTINGS]
    assert [name for name in wanted if not re.search(rf"(`|cellgate ){name}\b", page)] == []
    assert set().union(*commands.values()) - options_in(page) == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_and_source_paths_lead_somewhere():
    broken = []
    for page in [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")]:
        text = page.read_text()
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, name, anchor))
        if page.name != "CONTRIBUTING.md":  # which names files that its reader will make
            paths = re.findall(r"`((?:src|tests|tools|docs)/[a-z_./]*)`", text)
            broken += [(page.name, path) for path in paths if not (SOURCE / path).exists()]
    assert broken == []


def test_the_command_that_contributing_adds_compiles(shared_workspace):
    code = re.search(r"```c\n(.*?)```", (SOURCE / "CONTRIBUTING.md").read_text(), re.DOTALL)[1]
    flags = ["-fsyntax-only", "-Wall", "-Werror", "-D_GNU_SOURCE", "-I", SOURCE / "src"]
    shared_workspace.execute("cc", *flags, "-x", "c", "-", input=code)


def completions(workspace, *words):
    script = 'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _cellgate'
    script += '; echo "${COMPREPLY[*]}"'
    source = SOURCE / "tools/completion/cellgate"
    return set(
        workspace.execute("bash", "-c", script, "-", source, "cellgate", *words).stdout.split()
    )


def test_completion_offers_commands_and_their_options(shared_workspace, commands):
    assert completions(shared_workspace, "") == {*commands, "--help", "--version"}
    for name, options in commands.items():
        assert completions(shared_workspace, name, "--") >= options
    assert completions(shared_workspace, "install", "--sy") == {"--sys-prefix"}
    assert completions(shared_workspace, "why", "fig") == set()


def test_completion_offers_settings_and_their_values(shared_workspace):
    assert completions(shared_workspace, "install", "--set", "") == {f"{key}=" for key in SETTINGS}
    for key, choices in SETTINGS.items():
        assert completions(shared_workspace, "install", "--set", key, "=") == set(choices)
    assert completions(shared_workspace, "install", "--set", "sandbox", "=", "e") == {"enforce"}
