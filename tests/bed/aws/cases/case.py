"""How the AWS tables write a case."""

from typing import Any

from bed import manifests, names
from bed.case import Case
from bed.support import Json

ZONE_A, ZONE_B = names.AWS_ZONES


def case(title: str, **changes: Any) -> Case:
    """Keywords replace fields of a valid worker's providerSpec."""
    return Case(title, manifests.machine("aws", **changes), cloud="aws")


def placed(zone: str = ZONE_A, **more: Any) -> Json:
    return {"region": names.AWS_REGION, "availabilityZone": zone, **more}
