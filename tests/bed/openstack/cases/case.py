"""One providerSpec, and what should become of it."""

from dataclasses import dataclass, replace
from typing import Any, Self

from bed import manifests
from bed.support import Json

NO_SUCH_ID = "00000000-0000-4000-8000-000000000000"


@dataclass(frozen=True)
class Case:
    title: str
    machine: Json
    rule: str = ""  # none, if the Machine would boot
    field: str = ""
    phrases: tuple[str, ...] = ()  # of the denial
    refusal: str = ""  # a phrase of the launch's failure, so that no other failure passes for it
    certain: bool = True

    def denied(self, rule: str, field: str, *phrases: str) -> Self:
        field = f"{manifests.MACHINE_SPEC}.{field}"
        return replace(self, rule=f"openstack-{rule}", field=field, phrases=phrases)

    def warned(self, rule: str, field: str, *phrases: str) -> Self:
        """For a launch that fails here, but not on a cloud that is set up otherwise."""
        return replace(self.denied(rule, field, *phrases), certain=False)

    def fails(self, refusal: str) -> Self:
        return replace(self, refusal=refusal)


def case(title: str, **changes: Any) -> Case:
    """Keywords replace fields of a valid worker's providerSpec."""
    return Case(title, manifests.machine("openstack", **changes))
