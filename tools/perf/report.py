"""The benchmark's results as text, as the table of docs/performance.md, and as its plot."""

import json
import os
import platform
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from sites import SOURCE

PAGE = SOURCE / "docs" / "performance.md"
PLOT = SOURCE / "docs" / "performance.svg"
PEER_GROUPS = ("python", "r")


def spell(value, unit):
    if value is None:
        return "lost output"
    if unit == "bytes":
        return f"{value / (1 << 20):.1f} MB"
    return f"{value * 1e3:,.0f} ms" if value >= 0.1 else f"{value * 1e3:.3g} ms"


@dataclass
class Verdict:
    """One target of one row. `medians` has a value for each contender, or None for lost output."""

    row: object
    target: object
    medians: dict
    costs: object = None
    scale: int = 1

    @property
    def value(self):
        ours, theirs = self.medians[self.row.contenders[0]], self.medians.get(self.target.peer)
        if ours is None or self.target.peer is None:
            return ours
        if not theirs:
            return None
        ours -= self.target.allowance * self.scale
        return ours - theirs if self.target.difference else ours / theirs

    @property
    def limit(self):
        """A limit in seconds grows with the work."""
        limit = self.target.limit
        return limit * self.scale if limit and self.target.difference else limit

    @property
    def missed(self):
        limit = self.limit
        return limit is not None and (self.value is None or self.value > limit)

    def _spell(self, value):
        if self.target.peer is None:
            return spell(value, self.row.unit)
        return (
            f"{value * 1e3:+.{0 if abs(value) >= 0.01 else 1}f} ms"
            if self.target.difference
            else f"{value:.3g}"
        )

    def fields(self):
        limit = self.limit
        measured = "-" if self.value is None else self._spell(self.value)
        if self.target.peer:
            measured += f" {'over' if self.target.difference else 'of'} {self.target.peer}"
        if self.target.allowance:
            measured += f" + {spell(self.target.allowance * self.scale, 'time')}"
        return [
            self.row.title,
            ", ".join(f"{name} {spell(v, self.row.unit)}" for name, v in self.medians.items()),
            measured,
            "" if limit is None else self._spell(limit),
            "" if limit is None else "missed" if self.missed else "met",
        ]

    def cost_fields(self):
        costs = self.costs
        sizes = (costs.store_bytes, costs.peak_bytes)
        return [spell(costs.background_cpu, "time"), *(spell(size, "bytes") for size in sizes)]

    def line(self):
        title, medians, ratio, limit, met = self.fields()
        target = f"at most {limit}: {met}" if limit else "no target"
        if self.costs:
            medians += "; background CPU {}, store {}, gateway {}".format(*self.cost_fields())
        return f"{title:41} {ratio:26} {target:24} {medians}"


def conditions(repeats):
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {}
    for name in ("python", "ipython", "ipykernel", "xeus-python", "ark"):
        for record in Path(sys.prefix, "conda-meta").glob(f"{name}-[0-9]*.json"):
            versions[name] = json.loads(record.read_text())["version"]
    question = 'cat(format(getRversion()), format(packageVersion("IRkernel")))'
    answer = subprocess.check_output(["Rscript", "-e", question], text=True)
    versions["R"], versions["IRkernel"] = answer.split()
    return (
        f"Medians of {repeats} rounds on {len(os.sched_getaffinity(0))} cores of "
        f"{processor[1] if processor else platform.machine()}, "
        f"Linux {platform.release().split('-')[0]}.\n"
        f"Versions: {', '.join(f'{name} {version}' for name, version in versions.items())}."
    )


def table(headings, measured, page, titles):
    """A row compares only within itself, so those not measured now stay as `page` has them."""
    lines = [line[2:-2].split(" | ") for line in page.splitlines() if line.startswith("| ")]
    fresh = {row[0] for row in measured}
    rows = measured + [row for row in lines if len(row) == len(headings) and row[0] not in fresh]
    rows = [row for title in titles for row in rows if row[0] == title]
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def write_page(verdicts, repeats, titles):
    before, _, rest = PAGE.read_text().partition("<!-- bench -->")
    old, _, after = rest.partition("<!-- /bench -->")
    headings = ["Work", "Medians", "Ratio", "At most", "Target"]
    times = table(headings, [v.fields() for v in verdicts], old, titles)
    headings = ["Work", "Background CPU", "Store", "Gateway's peak memory"]
    costs = [[v.row.title, *v.cost_fields()] for v in verdicts if v.costs]
    plot = f"![Each peer kernel beside cellgate]({PLOT.name})"
    figures = "\n\n".join([plot, times, table(headings, costs, old, titles), conditions(repeats)])
    PAGE.write_text(f"{before}<!-- bench -->\n{figures}\n<!-- /bench -->{after}")


def write_plot(verdicts, path=PLOT):
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    panels = list({v.row.key: v for v in verdicts if v.row.group in PEER_GROUPS}.values())
    figure = Figure(figsize=(10, 1.25 * -(-len(panels) // 3)), layout="constrained")
    for position, verdict in enumerate(panels):
        axes = figure.add_subplot(-(-len(panels) // 3), 3, position + 1)
        names, values = list(verdict.medians), list(verdict.medians.values())
        colours = ["#1f8a8a", *["#b4bcc2"] * (len(names) - 1)]
        bars = axes.barh(names, [value or 0 for value in values], color=colours)
        axes.bar_label(bars, [spell(value, verdict.row.unit) for value in values], padding=3)
        axes.set_title(verdict.row.title, loc="left", fontweight="bold", fontsize=9)
        axes.set(xticks=[], xmargin=0.35, ylim=(2.5, -0.5))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.tick_params(length=0)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
