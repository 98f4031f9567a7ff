"""One providerSpec, and what should become of it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from bed import manifests
from bed.kube.client import Kube
from bed.support import Json
from bed.verdict import Result, assert_admitted, assert_denied

# The rules whose ids do not start with a cloud's name.
_OF_ANY_CLOUD = (
    "secret-name-invalid",
    "provider-spec-",
    "fact-unknown",
    "credentials-secret-not-found",
    "user-data-secret-not-found",
)


@dataclass(frozen=True)
class Case:
    title: str
    machine: Json
    rule: str = ""  # none, if the Machine would boot
    field: str = ""
    phrases: tuple[str, ...] = ()  # of the denial
    refusal: str = ""  # a phrase of the launch's failure, so that no other failure passes for it
    certain: bool = True
    cloud: str = "openstack"
    secrets: tuple[Json, ...] = ()  # that only this case names
    also: tuple[tuple[str, str], ...] = ()  # further warnings
    sent: str = ""  # the end of a `key=value` in AWS's launch request that shows the fault

    def denied(self, rule: str, field: str, *phrases: str) -> Self:
        field = f"{manifests.MACHINE_SPEC}.{field}"
        if not rule.startswith(_OF_ANY_CLOUD):
            rule = f"{self.cloud}-{rule}"
        return replace(self, rule=rule, field=field, phrases=phrases)

    def warned(self, rule: str, field: str, *phrases: str) -> Self:
        """For a fault that need not stop the launch."""
        return replace(self.denied(rule, field, *phrases), certain=False)

    def fails(self, refusal: str) -> Self:
        return replace(self, refusal=refusal)

    def also_warned(self, rule: str, field: str) -> Self:
        other = self.warned(rule, field)
        return replace(self, also=(*self.also, (other.rule, other.field)))

    def sends(self, parameter: str) -> Self:
        return replace(self, sent=parameter)

    def assert_verdict(self, result: Result) -> None:
        """The whole verdict of the newest release."""
        __tracebackhide__ = True
        finding = {(self.rule, self.field)} if self.rule else set()
        if self.rule and self.certain:
            assert_denied(result, finding, self.also)
        else:
            assert_admitted(result, {*finding, *self.also})
        unsaid = [text for text in self.phrases if text not in result.said(self.rule)]
        assert not unsaid, f"{unsaid} are not in: {result.said(self.rule)}"


def create_secrets(kube: Kube, cases: Iterable[Case]) -> None:
    """Call it before the product starts, which otherwise learns of them a moment later."""
    for case in cases:
        for secret in case.secrets:
            kube.create(secret).check()
