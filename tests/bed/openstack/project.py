"""A Keystone project with a member, furnished as an installer would leave it.

Each test run has a project of its own, so runs can share a cloud and still delete images, fill
quotas and count servers.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import yaml

from bed.openstack.layout import ADMIN, Bed
from bed.openstack.resources import BUILD_TIMEOUT, POLL_SECONDS, Resources
from bed.support import Json, unique, wait_for

IMAGES = ("rhcos-4.5", "rhcos-lab")
NETWORK, SUBNET, SECURITY_GROUP = "machines", "machines-subnet", "workers"
DELETED_AT_ONCE = 10  # hundreds stall Nova

# Neutron's collections, each before those that it depends on.
NEUTRON = ("trunks", "floatingips", "ports", "subnets", "networks", "security_groups")
QUOTAS = {
    "nova": ("/os-quota-sets", "quota_set"),
    "cinder": ("/os-quota-sets", "quota_set"),
    "neutron": ("/v2.0/quotas", "quota"),
}


class Project(Resources):
    """Calls are made as the member; `admin` has the same shorthand."""

    def __init__(self, bed: Bed, name: str) -> None:
        self.name = name
        self.admin = admin = Resources(bed, ADMIN)
        password = f"{name}-password"
        project = admin.create("keystone", "/projects", "project", name=name)["id"]
        user = admin.create("keystone", "/users", "user", name=name, password=password)["id"]
        role = admin.get("keystone", "/roles?name=member")["roles"][0]["id"]
        admin.put("keystone", f"/projects/{project}/users/{user}/roles/{role}")
        super().__init__(bed, (name, password, name))

        # For what outlives the project's own resources. Tests may add callbacks.
        self.undo = ExitStack()
        # {collection: {name: id}}
        self.seeded: dict[str, dict[str, str]] = {}
        self._furnish()

    def _furnish(self) -> None:
        network = self.network(NETWORK)["id"]
        self.seeded |= {
            "images": {name: self.upload_image(name)["id"] for name in IMAGES},
            "networks": {NETWORK: network},
            "subnets": {SUBNET: self.subnet(SUBNET, network, "10.0.0.0/16")["id"]},
            "security_groups": {SECURITY_GROUP: self.security_group(SECURITY_GROUP)["id"]},
        }
        self.wrote = self.admin.wrote = False

    def application_cloud(self, auth_url: str | None = None, **fields: Any) -> Json:
        """An entry for clouds.yaml with a new application credential."""
        path = f"/users/{self.user_id}/application_credentials"
        made = self.create("keystone", path, "application_credential", name=unique("bed"), **fields)
        cloud = self.cloud(auth_url)
        cloud["auth"] = {
            "auth_url": cloud["auth"]["auth_url"],
            "application_credential_id": made["id"],
            "application_credential_secret": made["secret"],
        }
        return cloud | {"auth_type": "v3applicationcredential"}

    def clouds_yaml(self, auth_url: str | None = None) -> str:
        return yaml.safe_dump({"clouds": {"openstack": self.cloud(auth_url)}})

    def flavor(
        self,
        name: str | None = None,
        *,
        vcpus: int = 2,
        ram: int = 8192,
        disk: int = 25,
        ephemeral: int = 0,
        specs: Mapping[str, str] | None = None,
        granted: bool = True,
    ) -> Json:
        """A private flavor, so that other runs do not list it. Names are still cloud-wide."""
        fields = {"os-flavor-access:is_public": False, "OS-FLV-EXT-DATA:ephemeral": ephemeral}
        made = self.admin.create_flavor(
            name or unique("flavor"), vcpus, ram, disk, specs or {}, **fields
        )
        path = f"/flavors/{made['id']}"
        self.undo.callback(self.admin.delete, "nova", path)
        if granted:
            self.admin.post(
                "nova", f"{path}/action", {"addTenantAccess": {"tenant": self.project_id}}
            )
        return made

    def volume_type(self, name: str | None = None, **fields: Any) -> Json:
        """Private, like a flavor."""
        fields |= {"name": name or unique("type"), "os-volume-type-access:is_public": False}
        made = self.admin.create("cinder", "/types", "volume_type", **fields)
        path = f"/types/{made['id']}"
        self.undo.callback(self.admin.delete, "cinder", path)
        self.admin.post(
            "cinder", f"{path}/action", {"addProjectAccess": {"project": self.project_id}}
        )
        return made

    def set_quota(self, service: str, **limits: int) -> None:
        collection, kind = QUOTAS[service]
        path = f"{collection}/{self.project_id}"
        self.undo.callback(self.admin.delete, service, path)
        # Unless forced, Nova refuses a limit below what is in use.
        force = {"force": True} if service == "nova" else {}
        self.admin.put(service, path, {kind: limits | force})

    def neighbour(self) -> "Project":
        """Another furnished project, which lasts until this one is reset."""
        other = Project(self.bed, unique("neighbour"))
        self.undo.callback(other.remove)
        return other

    def reset(self) -> None:
        """If anything was written, empty the project and furnish it again, with new ids."""
        if self.wrote or self.admin.wrote:
            self._empty()
            self._furnish()
        self.undo.close()

    def remove(self) -> None:
        self._empty()
        self.admin.delete("keystone", f"/users/{self.user_id}")
        self.admin.delete("keystone", f"/projects/{self.project_id}")

    def _empty(self) -> None:
        """Goes by listings, so that it also finds what the product made."""
        self._login()  # a test may have revoked the token
        self._drain("nova", "servers")
        self._release_volumes()
        self._drain("cinder", "volumes")
        for group in self.get("nova", "/os-server-groups")["server_groups"]:
            self.delete("nova", f"/os-server-groups/{group['id']}")
        for pair in self.get("nova", "/os-keypairs")["keypairs"]:
            self.delete("nova", f"/os-keypairs/{pair['keypair']['name']}")
        # The last request of a controller that was killed may still make a port.
        wait_for(f"the networks of {self.name} to go", self._delete_networking, BUILD_TIMEOUT)
        for hidden in ("false", "true"):
            query = f"owner={self.project_id}&visibility=all&os_hidden={hidden}&limit=1000"
            for image in self.get("glance", f"/v2/images?{query}")["images"]:
                if image["protected"]:
                    self.update_image(image, protected=False)
                self.delete_image(image)
        self.undo.close()

    def _delete_networking(self) -> bool:
        for collection in NEUTRON:
            path = "/v2.0/" + collection.replace("_", "-")
            for item in self.get("neutron", f"{path}?project_id={self.project_id}")[collection]:
                if (collection, item.get("name")) == ("security_groups", "default"):
                    continue
                if not self.request("DELETE", "neutron", f"{path}/{item['id']}").ok:
                    return False
        return True

    def _release_volumes(self) -> None:
        """Nova can leave a volume reserved for a server that it went on to refuse."""
        for volume in self.get("cinder", "/volumes?status=reserved")["volumes"]:
            self.admin.post("cinder", f"/volumes/{volume['id']}/action", {"os-force_delete": {}})

    def _drain(self, service: str, collection: str) -> None:
        def listed() -> list[Json]:
            return list(self.get(service, f"/{collection}")[collection])

        def empty() -> bool:
            left = listed()
            for item in left[:DELETED_AT_ONCE]:  # refused while busy, so asked again each time
                self.request("DELETE", service, f"/{collection}/{item['id']}")
            return not left

        if count := len(listed()):
            timeout = (1 + count // DELETED_AT_ONCE) * BUILD_TIMEOUT
            wait_for(f"the {collection} of {self.name} to go", empty, timeout, every=POLL_SECONDS)
