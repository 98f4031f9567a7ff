"""What Machines have in a project."""

from bed.openstack.session import Session
from bed.support import Json

NOTHING: dict[str, list[str]] = {"servers": [], "ports": [], "trunks": [], "volumes": []}


def contents(cloud: Session) -> dict[str, list[Json]]:
    return {
        "servers": cloud.get("nova", "/servers/detail")["servers"],
        "ports": cloud.get("neutron", "/v2.0/ports")["ports"],
        "trunks": cloud.get("neutron", "/v2.0/trunks")["trunks"],
        "volumes": cloud.get("cinder", "/volumes/detail")["volumes"],
    }


def names(cloud: Session) -> dict[str, list[str]]:
    return {kind: sorted(r["name"] for r in found) for kind, found in contents(cloud).items()}


def server_ids(cloud: Session) -> dict[str, str]:
    """By name. It is a failure for two servers to have one."""
    servers = cloud.get("nova", "/servers")["servers"]
    ids = {server["name"]: server["id"] for server in servers}
    assert len(ids) == len(servers), f"a duplicate among {[each['name'] for each in servers]}"
    return ids
