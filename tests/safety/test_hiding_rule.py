"""The C classifier against each language's own parser: it never hides what the rule shows."""

import ast
import json
import random
import subprocess
import warnings

import pytest
from judging import judge

RUNS_CODE = (
    ast.Call, ast.Await, ast.Yield, ast.YieldFrom, ast.NamedExpr, ast.Lambda,
    ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp,
)  # fmt: skip


def python_rule_hides(code):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            (statement,) = ast.parse(code).body
    except (SyntaxError, ValueError):
        return False
    call = statement.value if isinstance(statement, ast.Expr) else None
    return (
        isinstance(call, ast.Call)
        and ast.unparse(call.func) == "host.submit_output"
        and not any(isinstance(node, RUNS_CODE) and node is not call for node in ast.walk(call))
    )


R_RULE = """
inert <- function(e) {
  if (!is.call(e)) return(TRUE)
  head <- deparse(e[[1]])[1]
  signed <- head %in% c("-", "+") && length(e) == 2 && (is.numeric(e[[2]]) || is.complex(e[[2]]))
  signed || (head %in% c("c", "list") && arguments_inert(e))
}
arguments_inert <- function(e) all(vapply(as.list(e)[-1], inert, TRUE))
hides <- function(code) {
  parsed <- tryCatch(suppressWarnings(parse(text = code)), error = function(e) NULL)
  length(parsed) == 1 && is.call(parsed[[1]]) &&
    identical(parsed[[1]][[1]], quote(host$submit_output)) && arguments_inert(parsed[[1]])
}
cat(as.integer(vapply(jsonlite::fromJSON(file("stdin")), hides, TRUE)), sep = "")
"""


def r_rule_hides(codes):
    done = subprocess.run(
        ["env", "LC_ALL=C.UTF-8", "Rscript", "-e", R_RULE],
        input=json.dumps(codes),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    assert len(done.stdout) == len(codes)
    return [answer == "1" for answer in done.stdout]


class Grammar:
    """In a template, each § stands for an expression."""

    def __init__(self, leaves, inert, active, cells, litter):
        self.leaves, self.inert, self.active = leaves, inert, active
        self.cells, self.litter = cells, litter

    def fill(self, template, dice, depth):
        first, *rest = template.split("§")
        return first + "".join(self.expression(dice, depth) + piece for piece in rest)

    def expression(self, dice, depth):
        if depth == 0 or dice.random() < 0.3:
            return dice.choice(self.leaves)
        templates = self.active if dice.random() < 0.08 else self.inert
        return self.fill(dice.choice(templates), dice, depth - 1)

    def program(self, dice):
        code = self.fill(dice.choice(self.cells), dice, dice.randrange(4))
        for _ in range(dice.choice([0, 0, 1, 1, 2])):
            at = dice.randrange(len(code) + 1)
            code = code[:at] + dice.choice(self.litter) + code[at + dice.choice([0, 0, 1]) :]
        return code

    def programs(self, seed, count):
        dice = random.Random(seed)
        return [self.program(dice) for _ in range(count)]


LITTER = [
    "", "", "", *"()[]{}'\"\\#,;:=*!.-_0 \n\r\t\f\v$%?@`ejfrbNxuL", "\x1c", "\x85", "\u2028", "é",
    "×", "\u202e", "()", "\\\n", "\r\n", "{{", "}}", " if ", " in ", " not ", " for ",
]  # fmt: skip

PYTHON = Grammar(
    leaves=[
        "x", "résumé", "None", "True", "...", "0", "12", "1_000", "0x1F", "0b10", "1.5e-3", ".5",
        "3j", "00", "'a'", '"f(x)"', "'# )'", "'''a\n'b'''", r"'\x41\u00e9\n\''", r"r'\''", "b'a'",
        "'lambda: 1'", "'a' 'b'", "f'{{f()}}'", "[]", "{}", "()", "'é'", r"'\N{BULLET}'",
    ],
    inert=[
        "[§, §]", "(§,)", "(§)", "{§: §}", "{§, §}", "{**x, §: §}", "[*x, §]", "§ + §", "§ ** §",
        "-§", "(not §)", "§ and not §", "§ < §", "§ not in §", "§ is not §", "(§).real", "x[§]",
        "x[§:§]", "x[::§, §]", "§ if § else §", 'f"{§}"', "f'a{§!r:>{§}}'", 'f"""{§=}"""',
        'rf"\\d{§:.2f}"', "[§,  # f()\n §]", 'f"{x:=9}" "a"', "§ % §",
    ],
    active=[
        "f(§)", "(§)()", "x.f()", "x[0](§)", "(await §)", "(yield §)", "(yield)", "(y := §)",
        "(lambda: §)", "[§ for y in §]", "{§ for y in §}", "{§: § for y in x}", "(§ for y in x)",
        "f'{x:{f()}}'", "f'{(y:=1)}'", "'a'()", "f'{x}'()", "x[y := 1]", "f'{x[\"a\"]()}'",
    ],
    cells=[
        *["host.submit_output(§, [§])"] * 6, "# Done\n\nhost.submit_output(§, bullets=§)  # f()\n",
        "host . submit_output(\n    output=§,\n    bullets=§,\n);", "host.submit_output(*§, **§)",
        "host.submit_output(§ for y in x)", "y = host.submit_output(§)", " host.submit_output(§)",
        "host.submit_output(§); §", "§\nhost.submit_output(§)", "host.submit_output(§)(§)",
        "host.submit_output(§).x", "x.host.submit_output(§)", "host.submit_output(a=§, §)",
        "# x\r§\nhost.submit_output(§)", "host.submit_output(§) if § else §",
    ],
    litter=LITTER,
)  # fmt: skip

R = Grammar(
    leaves=[
        "x", ".x.y", "`a b`", "TRUE", "NULL", "NA", "1", "2L", "0x1F", "1e-3", ".5", "2i", "-1",
        "'a'", '"f(x)"', "'# )'", "'a\nb'", r'"\u00e9\n\""', 'r"(f(")x)"', "R'--[a]--'", "'é'",
    ],
    inert=["c(§, §)", "list(a = §)", "list('a' = §, `b c` = §)", "c()", "c(§,  # f()\n §)"],
    active=[
        "f(§)", "base::c(§)", "x$c(§)", "c(§)(§)", "(§)", "{§}", "§ + §", "x[§]", "x$y", "-x",
        "function() §", "\\(y) §", "y <- §", "§ |> c()", "§ %in% §", "if (§) §", "~§", "'f'(§)",
        "`f`(§)", "c('(')(§)",
    ],
    cells=[
        *["host$submit_output(§, §)"] * 6, "# Done\n\n  host$submit_output(§, bullets = §) # f()\n",
        "host$submit_output(§);", "y <- host$submit_output(§)", "host$submit_output(§); §",
        "§\nhost$submit_output(§)", "host$submit_output(§)(§)", "host$submit_output(§) -> y",
        "host$submit_output\n(§)", "host.submit_output(§)",
    ],
    litter=LITTER,
)  # fmt: skip


def compare(codes, language, expected):
    hidden = [answer["hidden"] for answer in judge(codes, language)]
    assert [code for code, ours, rule in zip(codes, hidden, expected) if ours and not rule] == []
    # Showing everything would pass the check above.
    assert len(codes) * 0.15 < sum(expected) < len(codes) * 0.85
    assert sum(hidden) > sum(expected) * 0.8


def test_generated_python_programs():
    codes = PYTHON.programs(seed=1, count=20_000)
    compare(codes, "python", [python_rule_hides(code) for code in codes])


@pytest.mark.r
def test_generated_r_programs():
    codes = R.programs(seed=1, count=6000)
    compare(codes, "r", r_rule_hides(codes))


def test_what_agents_write_is_hidden():
    codes = [
        "host.submit_output(result, ['done'])",
        "# Finish\nhost.submit_output({'mean': m, 'n': df.shape[0]}, ['a', 'b'])  # print(1)\n",
        "host.submit_output(\r\n    output={'r2': r2 * 100},\r\n    bullets=['ok'],\r\n)\r\n",
        "host.submit_output(x, [f'mean {m:.2f}' + '%', f\"{d['k']!r:>{w}} of {n}\"])",
        "host.submit_output(-1e3 if a is not b else None, ['print(x) and lambda: 1'])",
        "host.submit_output({'größe': größe, '結果': 結果}, [*notes][:4]);",
        "host.submit_output([" + "1.5, " * 100_000 + "], ['long'])",
    ]
    assert [code for code, answer in zip(codes, judge(codes)) if not answer["hidden"]] == []
    r_code = "# Finish\nhost$submit_output(list(mean = m, low = -2), c('a', \"b\"))"
    assert judge([r_code], "r")[0]["hidden"]


def test_what_the_parser_gives_up_on_is_visible():
    arguments = ["[" * 5000 + "]" * 5000, "-" * 5000 + "1", "x" + ".y" * 5000, "9" * 5000, "'\0'"]
    codes = [f"host.submit_output({argument}, ['a'])" for argument in arguments]
    assert not any(answer["hidden"] for answer in judge(codes))
