"""Compares our verdicts with a provider's outcomes. The docs list the differences that may be."""

import re
from collections import Counter
from dataclasses import dataclass

from bed.stock.launches import Outcome
from bed.stock.programs import Program
from bed.support import REPOSITORY
from bed.verdict import Result

DOCS = REPOSITORY / "docs/explanation/stock-controllers.md"
ADMITTED, DENIED = "admitted and launched", "denied and failed"


@dataclass(frozen=True)
class Difference:
    """A row of the docs, such as: | 3 | warns `a-rule` | fails: `a phrase` | The reason |"""

    specs: int
    action: str  # "admits", "warns" or "denies"
    rules: tuple[str, ...]
    phrases: tuple[str, ...]  # the provider's error has one of them

    def covers(self, verdict: Result, outcome: Outcome) -> bool:
        if self.action == "denies":
            noted = not self.phrases or any(text in outcome.error for text in self.phrases)
            denials = {finding.rule for finding in verdict.denials}
            return outcome.launched and noted and denials <= set(self.rules)
        warned = any(finding.rule in self.rules for finding in verdict.warnings)
        fails_so = not outcome.launched and any(text in outcome.error for text in self.phrases)
        return fails_so and (warned or self.action == "admits")


def _section(program: Program) -> str:
    return DOCS.read_text().partition(f"### `{program.file}`\n")[2].partition("\n#")[0]


def _rows(section: str) -> list[list[str]]:
    lines = (line for line in section.splitlines() if re.match(r"\| \d", line))
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def _quoted(cell: str) -> tuple[str, ...]:
    return tuple(re.findall("`(.+?)`", cell))


def documented(program: Program) -> Counter[Difference | str]:
    """How many specs the docs give for each way to agree, and for each difference."""
    counts: Counter[Difference | str] = Counter()
    section = _section(program)
    for number, we, provider, *_ in _rows(section):
        if (we, provider) == ("admits", "launches"):
            counts[ADMITTED] = int(number)
        elif (we, provider) == ("denies", "fails"):
            counts[DENIED] = int(number)
        else:
            row = Difference(int(number), we.split()[0], _quoted(we), _quoted(provider))
            counts[row] = row.specs
    total, agreed = counts.total(), counts[ADMITTED] + counts[DENIED]
    summary = f"Of {total} specs, {agreed} agree and {total - agreed} do not."
    assert summary in section, f"by its table, {DOCS.name} should say: {summary}"
    return counts


def classify(program: Program, verdict: Result, outcome: Outcome) -> Difference | str:
    """The row of the docs that a spec belongs in. It is an error if there is none."""
    __tracebackhide__ = True
    assert verdict.allowed or verdict.denials, f"refused, but not by a rule: {verdict.message}"
    if verdict.allowed == outcome.launched:
        return ADMITTED if verdict.allowed else DENIED
    for row in documented(program):
        if isinstance(row, Difference) and row.covers(verdict, outcome):
            return row
    if outcome.launched:
        raise AssertionError(f"a false denial: {program.file} launches it, but {verdict.message}")
    raise AssertionError(
        f"admitted with the warnings {verdict.raw_warnings}, but {program.file} fails: "
        f"{outcome.error}. Add a rule, or a row to {DOCS.name} if it cannot be known"
    )
