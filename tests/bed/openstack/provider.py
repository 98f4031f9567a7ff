"""Launches a Machine by the steps of machine-api-provider-openstack, on the real cloud.

It is the second opinion for the rules, and shares no code with them. It judges only what the Go
provider judges itself, and leaves every other refusal to Glance, Neutron, Cinder and Nova.
"""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from bed.names import CLUSTER_LABEL
from bed.openstack.resources import Resources
from bed.openstack.session import OpenStackError
from bed.support import Json

MICROVERSION = {"X-OpenStack-Nova-API-Version": "2.60"}

# The members of a filter that the provider sends, and Neutron's names for them.
FILTER_KEYS = {
    "name": "name",
    "description": "description",
    "tenantId": "project_id",
    "projectId": "project_id",
    "tags": "tags",
    "tagsAny": "tags-any",
    "notTags": "not-tags",
    "notTagsAny": "not-tags-any",
    "ipVersion": "ip_version",
    "gateway_ip": "gateway_ip",
    "cidr": "cidr",
}


class LaunchError(Exception):
    """The provider gave up, or the cloud refused it."""


def launch(cloud: Resources, machine: Json) -> Json:
    """Returns the server as soon as Nova has accepted it."""
    try:
        return _Launch(cloud, machine).server()
    except OpenStackError as error:
        if error.status >= 500:  # a broken cloud has no opinion on the spec
            raise
        raise LaunchError(str(error)) from error


def await_active(cloud: Resources, server: Json) -> None:
    built = cloud.built(server)
    if built["status"] != "ACTIVE":
        raise LaunchError(built["fault"]["message"])


def _omit_empty(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value}


def _only(found: list[Json], noun: str) -> Json:
    if len(found) != 1:
        raise LaunchError(f"{len(found)} {noun}s match")
    return found[0]


def _query(reference: Json) -> Json:
    """An id beats every other member."""
    members = reference.get("filter", {}) | _omit_empty(name=reference.get("name"))
    if id_ := reference.get("uuid") or members.get("id"):
        return {"id": id_}
    return {sent: members[key] for key, sent in FILTER_KEYS.items() if members.get(key)}


class _Launch:
    def __init__(self, cloud: Resources, machine: Json) -> None:
        metadata = machine["metadata"]
        self.cloud, self.name = cloud, metadata["name"]
        self.spec: Json = machine["spec"]["providerSpec"]["value"]
        cluster = f"{metadata['namespace']}-{metadata['labels'][CLUSTER_LABEL]}"
        self.tags = [*self.spec.get("tags", []), "cluster-api-provider-openstack", cluster]
        self.zone = self.spec.get("availabilityZone")

    def server(self) -> Json:
        image, flavor = self._image(), self._flavor()
        self._check_zone()
        group = self._server_group()
        ports = self._ports()
        devices = [self._boot_device(image), *self._additional_devices()]
        request = _omit_empty(
            name=self.name,
            imageRef=devices[0]["source_type"] == "image" and image,
            flavorRef=flavor,
            availability_zone=self.zone,
            networks=[{"port": port} for port in ports],
            block_device_mapping_v2=devices,
            tags=self.tags,
            metadata=self.spec.get("serverMetadata"),
            key_name=self.spec.get("keyName"),
        )
        body = _omit_empty(server=request, **{"os:scheduler_hints": _omit_empty(group=group)})
        return self.cloud.call("POST", "nova", "/servers", body, MICROVERSION)["server"]

    def _image(self) -> str:
        root = self.spec.get("rootVolume")
        name = self.spec.get("image") if root is None else root.get("sourceUUID")
        if not name:
            raise LaunchError("no image is named")
        found = self.cloud.get("glance", f"/v2/images?{urlencode({'name': name})}")["images"]
        return _only(found, "image")["id"]

    def _flavor(self) -> str:
        flavors = self.cloud.get("nova", "/flavors/detail")["flavors"]
        return _only([f for f in flavors if f["name"] == self.spec.get("flavor")], "flavor")["id"]

    def _check_zone(self) -> None:
        if self.zone:
            zones = self.cloud.get("nova", "/os-availability-zone")["availabilityZoneInfo"]
            available = [zone for zone in zones if zone["zoneState"]["available"]]
            _only([zone for zone in available if zone["zoneName"] == self.zone], "zone")

    def _server_group(self) -> str | None:
        id_, name = self.spec.get("serverGroupID"), self.spec.get("serverGroupName")
        if id_:
            group = self.cloud.get("nova", f"/os-server-groups/{id_}")["server_group"]
            if name and name != group["name"]:
                raise LaunchError("the server group has another name")
        elif name:
            groups = self.cloud.get("nova", "/os-server-groups")["server_groups"]
            named = [group for group in groups if group["name"] == name]
            id_ = _only(named or [self.cloud.server_group(name)], "server group")["id"]
        return id_

    def _find(self, kind: str, query: Json) -> list[Json]:
        path = f"/v2.0/{kind.replace('_', '-')}s?{urlencode(query)}"
        return self.cloud.get("neutron", path)[f"{kind}s"]

    def _ports(self) -> list[str]:
        wanted = list(self._wanted_ports())
        if not wanted:
            raise LaunchError("the provider panics without a port")
        groups = self._security_groups()
        return [self._port(index, port, groups) for index, port in enumerate(wanted)]

    def _wanted_ports(self) -> Iterator[Json]:
        """Entries as in `ports`, with a query as `network` and as each address's `subnet`."""
        for entry in self.spec.get("networks", []):
            addresses = [{"subnet": _query(subnet)} for subnet in entry.get("subnets", [])]
            port = entry | {"network": _query(entry), "tags": entry.get("portTags", [])}
            if entry.get("uuid") or entry.get("filter"):
                yield port | {"fixedIPs": addresses}
            else:
                yield from (port | {"fixedIPs": [address]} for address in addresses)
        for entry in self.spec.get("ports", []):
            addresses = [
                address | {"subnet": _omit_empty(id=address.get("subnetID"))}
                for address in entry.get("fixedIPs", [])
            ]
            yield entry | {"network": _omit_empty(id=entry.get("networkID")), "fixedIPs": addresses}

    def _security_groups(self) -> list[str]:
        ids = []
        for query in map(_query, self.spec.get("securityGroups", [])):
            own = {"project_id": self.cloud.project_id}
            found = [query] if "id" in query else self._find("security_group", own | query)
            if not found:
                raise LaunchError("0 security groups match")
            ids += [group["id"] for group in found]
        return list(dict.fromkeys(ids))

    def _network(self, port: Json) -> str:
        if query := port["network"]:
            return query.get("id") or _only(self._find("network", query), "network")["id"]
        for address in port["fixedIPs"]:
            found = self._find("subnet", address["subnet"])
            if len(found) < 2:
                return _only(found, "subnet")["network_id"]
        raise LaunchError("no network can be inferred")

    def _address(self, address: Json, network: str) -> Json:
        query = address["subnet"] | {"network_id": network}
        subnet = query.get("id") or _only(self._find("subnet", query), "subnet")["id"]
        return _omit_empty(subnet_id=subnet, ip_address=address.get("ipAddress"))

    def _port(self, index: int, port: Json, groups: list[str]) -> str:
        name, network = f"{self.name}-{port.get('nameSuffix') or index}", self._network(port)
        if existing := self._find("port", {"name": name, "network_id": network}):
            return _only(existing, "port")["id"]

        fields = _omit_empty(
            fixed_ips=[self._address(address, network) for address in port["fixedIPs"]],
            mac_address=port.get("macAddress"),
            **{"binding:vnic_type": port.get("vnicType")},
        )
        if "portSecurity" in port:
            fields["port_security_enabled"] = port["portSecurity"]
        if port.get("portSecurity", True):
            pairs = [
                _omit_empty(ip_address=pair.get("ipAddress"), mac_address=pair.get("macAddress"))
                for pair in port.get("allowedAddressPairs", [])
            ]
            fields |= _omit_empty(
                security_groups=port.get("securityGroups") or groups, allowed_address_pairs=pairs
            )
        tags = sorted({*self.tags, *port.get("tags", [])})
        made = self.cloud.port(name, network, tags=tags, **fields)["id"]
        if port.get("trunk", self.spec.get("trunk")):
            self.cloud.create("neutron", "/v2.0/trunks", "trunk", name=name, port_id=made)
        return made

    def _boot_device(self, image: str) -> Json:
        root = self.spec.get("rootVolume") or {}
        device = {"source_type": "image", "destination_type": "local", "uuid": image}
        if root.get("diskSize", 0) > 0:
            options = root | {"type": root.get("volumeType")}
            device = self._volume("root", root["diskSize"], options, image)
        return device | {"boot_index": 0, "delete_on_termination": True}

    def _additional_devices(self) -> Iterator[Json]:
        for entry in self.spec.get("additionalBlockDevices", []):
            name, size = entry.get("name", ""), entry.get("sizeGiB", 0)
            storage = entry.get("storage", {})
            if name == "root":
                raise LaunchError("the name root is reserved")
            if storage.get("type") == "Volume":
                device = self._volume(name, size, storage.get("volume", {}))
            elif storage.get("type") == "Local":
                device = _omit_empty(
                    source_type="blank", destination_type="local", volume_size=size
                )
            else:
                raise LaunchError("unknown storage type")
            yield device | _omit_empty(tag=name, boot_index=-1, delete_on_termination=True)

    def _volume(self, suffix: str, size: int, options: Json, image: str | None = None) -> Json:
        name = f"{self.name}-{suffix}"
        existing = self.cloud.get("cinder", f"/volumes/detail?{urlencode({'name': name})}")
        fields = _omit_empty(
            imageRef=image,
            volume_type=options.get("type"),
            availability_zone=options.get("availabilityZone") or self.zone,
        )
        volume = _only(existing["volumes"] or [self.cloud.volume(name, size, **fields)], "volume")
        if (volume["status"], volume["size"]) != ("available", size):
            raise LaunchError(f"the volume is {volume['status']} with {volume['size']} GiB")
        return {"source_type": "volume", "destination_type": "volume", "uuid": volume["id"]}
