"""The two halves of the comparison: beside a running provider, and against its recording."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import pytest

from bed.case import Case
from bed.kube.client import Kube
from bed.product import Server
from bed.stock import recording
from bed.stock.agreement import Difference, classify
from bed.stock.launches import UNDECIDED, Outcome
from bed.stock.programs import Program
from bed.stock.recording import Record
from bed.support import Json
from bed.verdict import Result

Launch = Callable[[Mapping[str, Json]], Mapping[str, Outcome]]  # both by title


def _is_complete(case: Case, verdict: Result) -> bool:
    """A cloud that answers late draws only a warning, which could hide a false denial."""
    unknown = {each.field for each in verdict.warnings if each.rule == "fact-unknown"}
    return not verdict.allowed or unknown <= {field for _, field in case.also}


class Comparison:
    def __init__(self, program: Program, kube: Kube, subtests: pytest.Subtests) -> None:
        self._program, self._kube, self._subtests = program, kube, subtests
        self.counts: Counter[Difference | str] = Counter()

    def _verdict(self, case: Case) -> Result:
        for _ in range(5):
            verdict = self._kube.create(case.machine, dry_run=True)
            if _is_complete(case, verdict):
                break
        return verdict

    def _verdicts(self, cases: Sequence[Case]) -> dict[str, Result]:
        verdicts = {case.title: self._verdict(case) for case in cases}
        assert len(verdicts) == len(cases), "two cases of a group have one title"
        return verdicts

    def launched(self, cases: Sequence[Case], guard: Server, launch: Launch) -> dict[str, Record]:
        """Judges every case, then has the provider launch each, with our defaults filled in."""
        verdicts = self._verdicts(cases)
        machines = {case.title: guard.mutate(case.machine).object for case in cases}
        guard.webhooks.remove()
        outcomes = launch(machines)
        assert any(each.launched for each in outcomes.values()), f"nothing launched: {outcomes}"

        records = {}
        for case in cases:
            outcome = outcomes[case.title]
            outcome = Outcome(outcome.launched, recording.mask(outcome.error))
            records[case.title] = Record(recording.changes(case), outcome)
            with self._subtests.test(case.title):
                self._count(case, verdicts[case.title], outcome)
        return records

    def recorded(self, group: str, cases: Sequence[Case]) -> None:
        records, verdicts = recording.load(self._program, group), self._verdicts(cases)
        inputs = {case.title: recording.changes(case) for case in cases}
        with self._subtests.test(group):
            assert {title: each.changes for title, each in records.items()} == inputs, (
                f"the cases have changed: run `tests/run stock DIR --record -k '{group}'`"
            )
            for case in cases:
                with self._subtests.test(f"{group}: {case.title}"):
                    self._count(case, verdicts[case.title], records[case.title].outcome)

    def _count(self, case: Case, verdict: Result, outcome: Outcome) -> None:
        __tracebackhide__ = True
        assert not outcome.error.startswith(UNDECIDED), outcome.error
        self.counts[classify(self._program, verdict, outcome)] += 1
        if outcome.launched:
            assert _is_complete(case, verdict), f"it was not judged: {verdict.raw_warnings}"
        # The tables' phrases are the current providers' words.
        if not outcome.launched and self._program.is_current:
            assert case.refusal in outcome.error, "it fails for another reason"


def keep_or_check(
    config: pytest.Config, program: Program, group: str, records: Mapping[str, Record]
) -> None:
    """With `--record` the outcomes become the recording; without, they must be the recording's."""
    if config.getoption("--record"):
        recording.store(program, group, records)

    def essence(each: Mapping[str, Record]) -> Json:
        return {title: (changed, outcome.launched) for title, (changed, outcome) in each.items()}

    assert essence(records) == essence(recording.load(program, group))
