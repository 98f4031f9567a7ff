"""Shorthand for making OpenStack resources. Extra keywords become fields of the request."""

import struct
from typing import Any
from urllib.parse import quote

from bed.openstack.session import Session
from bed.support import BedError, Json, unique, wait_for

BUILD_TIMEOUT = 180  # seconds; a server takes 2 to 5 on an idle machine
POLL_SECONDS = 0.5  # each poll takes CPU from the service that is being waited for


class Resources(Session):
    def images(self, name: str) -> list[Json]:
        return self.get("glance", f"/v2/images?name=eq:{quote(name)}")["images"]

    def image_id(self, image: Json | str) -> str:
        """Here and below, an image is its record or the name of exactly one."""
        if not isinstance(image, str):
            return image["id"]
        found = self.images(image)
        if len(found) != 1:
            raise BedError(f"{len(found)} images are named {image}")
        return found[0]["id"]

    def upload_image(
        self, name: str, *, queued: bool = False, virtual_size: int = 0, **fields: Any
    ) -> Json:
        """With a `virtual_size`, the image starts as a qcow2 file does, where Glance reads it."""
        form = "qcow2" if virtual_size else "raw"
        header = struct.pack(">4sIQIIQ", b"QFI\xfb", 2, 0, 0, 16, virtual_size)
        data = (header if virtual_size else b"").ljust(4096, b"\0")
        record = {"name": name, "disk_format": form, "container_format": "bare", **fields}
        path = "/v2/images/" + self.post("glance", "/v2/images", record)["id"]
        if not queued:
            octets = {"Content-Type": "application/octet-stream"}
            self.call("PUT", "glance", f"{path}/file", data, octets)
        return self.get("glance", path)

    def update_image(self, image: Json | str, **fields: Any) -> Json:
        patch = [{"op": "add", "path": f"/{key}", "value": value} for key, value in fields.items()]
        headers = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
        return self.call("PATCH", "glance", f"/v2/images/{self.image_id(image)}", patch, headers)

    def hide_image(self, image: Json | str) -> None:
        self.update_image(image, os_hidden=True)

    def deactivate_image(self, image: Json | str) -> None:
        self.post("glance", f"/v2/images/{self.image_id(image)}/actions/deactivate")

    def delete_image(self, image: Json | str) -> None:
        self.delete("glance", f"/v2/images/{self.image_id(image)}")

    def flavor_id(self, name: str) -> str:
        for flavor in self.get("nova", "/flavors")["flavors"]:
            if flavor["name"] == name:
                return flavor["id"]
        raise BedError(f"no flavor is named {name}")

    def _neutron(self, kind: str, tags: list[str] | None = None, **fields: Any) -> Json:
        path = f"/v2.0/{kind.replace('_', '-')}s"
        made = self.create("neutron", path, kind, **fields)
        if tags:  # Neutron drops tags that come with a create request
            made |= self.put("neutron", f"{path}/{made['id']}/tags", {"tags": tags})
        return made

    def network(self, name: str, **fields: Any) -> Json:
        return self._neutron("network", name=name, **fields)

    def subnet(self, name: str, network_id: str, cidr: str = "10.1.0.0/24", **fields: Any) -> Json:
        version = 6 if ":" in cidr else 4
        return self._neutron(
            "subnet", name=name, network_id=network_id, cidr=cidr, ip_version=version, **fields
        )

    def port(self, name: str, network_id: str, **fields: Any) -> Json:
        return self._neutron("port", name=name, network_id=network_id, **fields)

    def security_group(self, name: str, **fields: Any) -> Json:
        return self._neutron("security_group", name=name, **fields)

    def grant(self, network_id: str, project_id: str, action: str = "access_as_shared") -> None:
        """To one project only, so that other runs do not list the network."""
        fields = {"object_type": "network", "object_id": network_id, "target_tenant": project_id}
        self.create("neutron", "/v2.0/rbac-policies", "rbac_policy", action=action, **fields)

    def floating_ip(self, address: str) -> Json:
        """From an external network of its own, whose range is the address's /24."""
        network = self.network(unique("external"))["id"]
        self.grant(network, self.project_id, "access_as_external")
        pool = [{"start": address, "end": address}]
        cidr = address.rpartition(".")[0] + ".0/24"
        self.subnet(unique("external"), network, cidr, allocation_pools=pool)
        return self._neutron("floatingip", floating_network_id=network)

    def key_pair(self, name: str) -> Json:
        return self.create("nova", "/os-keypairs", "keypair", name=name)

    def server_group(self, name: str, policy: str = "soft-anti-affinity") -> Json:
        return self.create("nova", "/os-server-groups", "server_group", name=name, policy=policy)

    def volume(self, name: str, size: int = 1, **fields: Any) -> Json:
        """Returns once the volume is `available` or in `error`."""
        made = self.create("cinder", "/volumes", "volume", name=name, size=size, **fields)
        return self._settled("cinder", "volume", made["id"], ("available", "error"))

    def boot(
        self,
        name: str | None = None,
        *,
        image: Json | str | None = "rhcos-4.5",
        flavor: str = "m1.large",
        root_volume: int | None = None,
        group: str | None = None,
        wait: bool = True,
        **fields: Any,
    ) -> Json:
        """Returns once the server is ACTIVE or in ERROR. `root_volume` is a size in GiB."""
        request: Json = {"name": name or unique("server"), "flavorRef": self.flavor_id(flavor)}
        if image and root_volume:
            request["block_device_mapping_v2"] = [
                {
                    "boot_index": 0,
                    "source_type": "image",
                    "uuid": self.image_id(image),
                    "destination_type": "volume",
                    "volume_size": root_volume,
                    "delete_on_termination": True,
                }
            ]
        elif image:
            request["imageRef"] = self.image_id(image)
        if "networks" not in fields:
            query = f"/v2.0/networks?name=machines&project_id={self.project_id}"
            request["networks"] = [{"uuid": self.get("neutron", query)["networks"][0]["id"]}]
        hints = {"os:scheduler_hints": {"group": group}} if group else {}
        made = self.post("nova", "/servers", {"server": request | fields} | hints)["server"]
        return self.built(made) if wait else made

    def boot_machine(self, machine: Json, **fields: Any) -> Json:
        """A server with a Machine's name, boot source, flavor, zone, groups, tags and metadata."""
        spec = machine["spec"]["providerSpec"]["value"]
        root = spec.get("rootVolume") or {}
        given = {
            "availability_zone": spec.get("availabilityZone"),
            "security_groups": [{"name": g["name"]} for g in spec.get("securityGroups", [])],
            "key_name": spec.get("keyName"),
            "tags": spec.get("tags"),
            "metadata": spec.get("serverMetadata"),
        }
        return self.boot(
            machine["metadata"]["name"],
            image=root.get("sourceUUID") or spec["image"],
            flavor=spec["flavor"],
            root_volume=root.get("diskSize"),
            **({key: value for key, value in given.items() if value} | fields),
        )

    def built(self, server: Json) -> Json:
        """Returns once the server is ACTIVE or in ERROR."""
        return self._settled("nova", "server", server["id"], ("ACTIVE", "ERROR"))

    def resize(self, server: Json, flavor: str) -> None:
        """Returns once the resize is confirmed."""
        action = f"/servers/{server['id']}/action"
        self.post("nova", action, {"resize": {"flavorRef": self.flavor_id(flavor)}})
        self._settled("nova", "server", server["id"], ("VERIFY_RESIZE",))
        self.post("nova", action, {"confirmResize": None})
        self.built(server)

    def delete_server(self, server: Json) -> None:
        """Returns once the server is gone."""
        path = f"/servers/{server['id']}"
        self.delete("nova", path)
        wait_for(
            f"{path} to go",
            lambda: self.request("GET", "nova", path).status == 404,
            BUILD_TIMEOUT,
            every=POLL_SECONDS,
        )

    def _settled(self, service: str, kind: str, id_: str, states: tuple[str, ...]) -> Json:
        def look() -> Json | None:
            found = self.get(service, f"/{kind}s/{id_}")[kind]
            return found if found["status"] in states else None

        return wait_for(f"{kind} {id_} to settle", look, BUILD_TIMEOUT, every=POLL_SECONDS)
