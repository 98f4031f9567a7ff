"""How the OpenStack tables write a case."""

from typing import Any

from bed import manifests
from bed.case import Case

NO_SUCH_ID = "00000000-0000-4000-8000-000000000000"


def case(title: str, **changes: Any) -> Case:
    """Keywords replace fields of a valid worker's providerSpec."""
    return Case(title, manifests.machine("openstack", **changes))
