"""What became of a request, and assertions on it.

The product renders a finding as `[rule-id] field.path: message`: one per line of a denial, and
one per warning.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from bed.support import BedError, Json

DENIAL_PREFIX = "denied the request: "
LATE = "the cloud did not answer in time"
DENIAL_TRIES = 4
_FINDING = re.compile(r"(?:^|\s)\[([^\s\[\]]+)\] (\S+): (.*)")

Pairs = Iterable[tuple[str, str]]  # of (rule, field)
ANY: None = None  # for `warnings=`: do not compare them


class Finding(NamedTuple):
    rule: str
    field: str
    message: str


def parse_findings(lines: Iterable[str]) -> list[Finding]:
    return [Finding(*found.groups()) for line in lines if (found := _FINDING.search(line))]


@dataclass
class Result:
    allowed: bool
    code: int  # the HTTP status; from kubectl, the exit status
    message: str = ""  # why it was not allowed
    raw_warnings: list[str] = field(default_factory=list)
    object: Json = field(default_factory=dict, repr=False)  # as stored, or as patched
    patch: list[Json] = field(default_factory=list)  # only from a review that was posted directly
    # The webhook's own words. None if something else refused: a schema, RBAC, a failed call.
    denial_text: str | None = field(default=None, repr=False)

    @classmethod
    def refused(cls, code: int, message: str, warnings: list[str]) -> "Result":
        _, denied, text = message.partition(DENIAL_PREFIX)
        return cls(False, code, message, warnings, denial_text=text if denied else None)

    @property
    def denials(self) -> list[Finding]:
        return parse_findings((self.denial_text or "").splitlines())

    @property
    def warnings(self) -> list[Finding]:
        """Without the API server's own warnings, which are in `raw_warnings` only."""
        return parse_findings(self.raw_warnings)

    def said(self, rule: str) -> str:
        """The messages of one rule, whether it denied or warned."""
        messages = [f.message for f in self.denials + self.warnings if f.rule == rule]
        assert messages, f"no finding of {rule} in {self}"
        return "\n".join(messages)

    def check(self) -> Json:
        """The object, for set-up steps that must succeed."""
        if not self.allowed:
            raise BedError(f"refused ({self.code}): {self.message}")
        return self.object


def with_whole_denial(send: Callable[[], Result]) -> Result:
    """Sends a request again if it was denied before the cloud had given every answer.

    Whatever the deadline, a denial waits for other answers only while its own evidence is fresh.
    On a busy machine that is too short. A denied request has stored nothing.
    """
    for _ in range(DENIAL_TRIES - 1):
        result = send()
        if result.denial_text is None or not any(LATE in it for it in result.raw_warnings):
            return result
    return send()


def pairs(findings: Iterable[Finding]) -> set[tuple[str, str]]:
    return {(finding.rule, finding.field) for finding in findings}


def assert_admitted(result: Result, warnings: Pairs | None = ()) -> Json:
    """Admitted with exactly these warnings. Returns the object."""
    __tracebackhide__ = True
    assert result.allowed, f"not admitted: {result.message}"
    _assert_warnings(result, warnings)
    return result.object


def assert_denied(result: Result, denials: Pairs, warnings: Pairs | None = ()) -> None:
    """Denied by a webhook with exactly these denials and warnings."""
    __tracebackhide__ = True
    assert not result.allowed, f"admitted, with the warnings {result.raw_warnings}"
    assert result.denial_text is not None, f"refused, but not by a webhook: {result.message}"
    assert pairs(result.denials) == set(denials), result.message
    _assert_warnings(result, warnings)


def _assert_warnings(result: Result, warnings: Pairs | None) -> None:
    __tracebackhide__ = True
    if warnings is not None:
        assert pairs(result.warnings) == set(warnings), "\n".join(result.raw_warnings)
