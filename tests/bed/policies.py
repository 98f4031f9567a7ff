"""The example policies, and putting policies into effect."""

import yaml

from bed.kube.client import Kube, ref
from bed.manifests import machine, provider_spec
from bed.product import Server
from bed.support import REPOSITORY, Json, unique, wait_for

EXAMPLES: dict[str, Json] = {
    path.stem: yaml.safe_load(path.read_text())
    for path in sorted((REPOSITORY / "examples/policies").glob("*.yaml"))
}


def enact(kube: Kube, server: Server, *policies: Json) -> None:
    """Returns once the server goes by these policies and no others."""
    for earlier in kube.items("MachinePolicy"):
        kube.delete(earlier).check()
    for policy in policies:
        kube.create(policy).check()
    await_policies(kube, server)


def await_policies(kube: Kube, server: Server) -> None:
    """The server learns of changes in order, so it has seen them all once it sees a marker."""
    name = unique("marker")
    defaults = {"aws": {"keyName": name}, "openstack": {"keyName": name}}
    marker = ref("MachinePolicy", name, spec={"match": {"names": [name]}, "defaults": defaults})
    infrastructure = ref("Infrastructure", "cluster")
    has_platform = kube.exists(infrastructure)
    platform = kube.get(infrastructure)["status"]["platform"] if has_platform else "AWS"
    probe = machine(platform.lower(), name)

    def seen() -> bool:
        return provider_spec(server.mutate(probe).object).get("keyName") == name

    kube.create(marker).check()
    wait_for("the policies to take effect", seen)
    kube.delete(marker).check()
    wait_for("the marker to go", lambda: not seen())
