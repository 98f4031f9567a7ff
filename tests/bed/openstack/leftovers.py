"""What an installer and a machine provider leave in a project, marked as they mark it."""

from typing import Any

from bed.names import INFRA_ID, NAMESPACE
from bed.openstack.project import NETWORK, Project
from bed.support import Json

DO_NOT_DELETE = "machineguard.io:do-not-delete"
LISTINGS = (
    ("nova", "/servers"),
    ("cinder", "/volumes"),
    ("neutron", "/v2.0/trunks"),
    ("neutron", "/v2.0/ports"),
    ("neutron", "/v2.0/security-groups"),
)


class Leftovers:
    """Names get the cluster's id in front. Keywords replace fields of the request."""

    def __init__(self, project: Project, infra_id: str = INFRA_ID) -> None:
        self.project, self.infra_id = project, infra_id
        self.tag = f"openshiftClusterID={infra_id}"
        self.provider_tags = ["cluster-api-provider-openstack", f"{NAMESPACE}-{infra_id}"]
        self.description = (
            f"Created by cluster-api-provider-openstack cluster {NAMESPACE}-{infra_id}"
        )

    def group(self, name: str) -> Json:
        return self.project.security_group(f"{self.infra_id}-{name}", tags=[self.tag])

    def admit(self, group: Json, remote: Json) -> Json:
        """A rule of `group` that names `remote`."""
        rule = {"security_group_id": group["id"], "remote_group_id": remote["id"]}
        path = "/v2.0/security-group-rules"
        return self.project.create(
            "neutron", path, "security_group_rule", direction="ingress", **rule
        )

    def port(self, name: str, *groups: Json, **fields: Any) -> Json:
        usual = {"tags": [self.tag], "security_groups": [group["id"] for group in groups]}
        network = self.project.seeded["networks"][NETWORK]
        return self.project.port(f"{self.infra_id}-{name}", network, **usual | fields)

    def trunk(self, port: Json) -> Json:
        fields = {"name": port["name"], "port_id": port["id"], "description": self.description}
        return self.project.create("neutron", "/v2.0/trunks", "trunk", **fields)

    def volume(self, name: str, **fields: Any) -> Json:
        usual: Json = {"metadata": {"openshiftClusterID": self.infra_id}}
        return self.project.volume(f"{self.infra_id}-{name}", **usual | fields)

    def persistent_volume(self) -> Json:
        metadata = {"cinder.csi.openstack.org/cluster": self.infra_id}
        return self.volume("database", metadata=metadata)

    def server(self, name: str, port: Json, **fields: Any) -> Json:
        usual: Json = {"tags": self.provider_tags, "networks": [{"port": port["id"]}]}
        server = self.project.boot(f"{self.infra_id}-{name}", **usual | fields)
        assert server["status"] == "ACTIVE", server.get("fault")
        return server

    def remaining(self) -> set[str]:
        """The id of everything that the product could delete in the project, whoever owns it."""
        return {
            item["id"]
            for service, path in LISTINGS
            for item in self.project.get(service, path)[path.rpartition("/")[2].replace("-", "_")]
        }


def ids(*resources: Json) -> set[str]:
    return {resource["id"] for resource in resources}
