"""What the generator starts from: good specs, and values that people might give each field."""

from typing import Any

from bed import names
from bed.openstack.cases.case import NO_SUCH_ID
from bed.openstack.project import Project
from bed.support import Json


class Samples:
    """`number` is the spec's. What only one Machine can hold is made from it."""

    def __init__(self, cloud: Project) -> None:
        self.machines = cloud.seeded["networks"]["machines"]
        self.subnet = cloud.seeded["subnets"]["machines-subnet"]
        self.workers = cloud.seeded["security_groups"]["workers"]
        self.image = cloud.seeded["images"]["rhcos-4.5"]
        self.project = cloud.project_id

        # Fixed addresses come from outside the pool, where no other port lands by chance.
        pool = [{"start": "10.1.8.1", "end": "10.1.15.254"}]
        self.storage = cloud.network("storage", tags=["fast"], description="for disks")["id"]
        self.storage_v4 = cloud.subnet(
            "storage-v4", self.storage, "10.1.0.0/20", tags=["storage"], allocation_pools=pool
        )["id"]
        cloud.port("taken", self.storage, fixed_ips=[{"ip_address": "10.1.0.9"}])
        self.dual = cloud.network("dual")["id"]
        self.dual_v4 = cloud.subnet("dual-v4", self.dual, "10.2.0.0/20")["id"]
        slaac = {"ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac"}
        self.dual_v6 = cloud.subnet("dual-v6", self.dual, "fd00:2::/64", **slaac)["id"]
        self.open = cloud.network("open", port_security_enabled=False)["id"]
        self.open_v4 = cloud.subnet("open-v4", self.open, "10.3.0.0/20")["id"]
        self.bare = cloud.network("bare")["id"]

        self.ingress = cloud.security_group("ingress", tags=["edge"])["id"]
        self.group = cloud.server_group("infra")["id"]
        cloud.key_pair("ops")
        cloud.upload_image("hungry", min_disk=25, min_ram=4096)
        self.ephemeral = cloud.flavor(ram=2048, ephemeral=4)["name"]

    def good_specs(self, number: int) -> dict[str, Json]:
        small = {"flavor": "m1.small"}
        volume = {"type": "fast", "availabilityZone": "nova"}
        return {
            "a worker": small,
            "a placed worker": small
            | {
                "availabilityZone": "az1",
                "keyName": "ops",
                "serverGroupName": "infra",
                "configDrive": True,
                "trunk": True,
            },
            "a root volume": small
            | {
                "image": "",
                "rootVolume": {"sourceUUID": "rhcos-4.5", "diskSize": 2, "volumeType": "fast"},
            },
            "more disks": {
                "flavor": self.ephemeral,
                "additionalBlockDevices": [
                    {"name": "etcd", "sizeGiB": 2, "storage": {"type": "Volume", "volume": volume}},
                    {"name": "scratch", "sizeGiB": 2, "storage": {"type": "Local"}},
                ],
            },
            "two networks": small
            | {
                "networks": [
                    {"uuid": self.machines, "subnets": [{"uuid": self.subnet}]},
                    {"filter": {"name": "storage"}, "noAllowedAddressPairs": True},
                ],
                "securityGroups": [{"uuid": self.workers}, {"filter": {"tags": "edge"}}],
            },
            "two stacks": small
            | {
                "networks": [
                    {
                        "filter": {"id": self.dual},
                        "subnets": [{"filter": {"ipVersion": 4}}, {"uuid": self.dual_v6}],
                        "portTags": ["primary"],
                    }
                ],
            },
            "a fixed port": small
            | {
                "ports": [
                    {
                        "networkID": self.storage,
                        "nameSuffix": "storage",
                        "description": "for disks",
                        "macAddress": f"fa:16:3e:aa:00:{number:02x}",
                        "fixedIPs": [
                            {"subnetID": self.storage_v4, "ipAddress": f"10.1.1.{number}"}
                        ],
                        "securityGroups": [self.ingress],
                        "allowedAddressPairs": [{"ipAddress": "10.1.2.0/24"}],
                    }
                ],
            },
            "an SR-IOV port": small
            | {
                "ports": [
                    {
                        "networkID": self.open,
                        "fixedIPs": [{"subnetID": self.open_v4}],
                        "portSecurity": False,
                        "vnicType": "normal",
                        "tags": ["sriov"],
                        "trunk": False,
                    }
                ],
            },
        }

    def values(self, number: int) -> dict[str, dict[str, list[Any]]]:
        """By the part of the spec, then by field."""
        networks = [self.machines, self.storage, self.dual, self.open, self.bare, self.subnet]
        subnets = [self.subnet, self.storage_v4, self.dual_v6, self.open_v4, self.machines]
        zones = ["nova", "az1", "az2"]
        images = ["rhcos-lab", "hungry", self.image, "rhcos-*"]
        types = ["__DEFAULT__", "Fast", "slow"]
        tags = [[], ["a", "a"], ["a/b"], ["a,b"], ["t" * 61], [f"n{n}" for n in range(49)]]
        port: dict[str, list[Any]] = {
            "portSecurity": [True, False],
            "vnicType": ["normal", "direct", "macvtap", "baremetal", "Direct", "sriov"],
            "profile": [{"trusted": "true"}, {"capabilities": "switchdev"}, {"other": "x"}],
        }
        shared_filter: dict[str, list[Any]] = {
            "tags": ["fast", "storage", "edge"],
            "tagsAny": ["fast,storage,edge"],
            "notTags": ["fast"],
            "description": ["for disks"],
            "projectId": [self.project, "another"],
            "limit": [1],
        }
        return {
            "": {
                "image": images,
                "flavor": ["m1.tiny", "m1.large", "m1.unschedulable"],
                "availabilityZone": zones,
                "keyName": ["ops", "nobody"],
                "serverGroupID": [self.group, "infra"],
                "serverGroupName": ["infra", f"new-{number}", f"{number} "],
                "floatingIP": ["192.0.2.10"],
                "primarySubnet": [self.subnet, NO_SUCH_ID],
                "trunk": [True],
                "tags": tags[:3],
                "serverMetadata": [{"count": 3}, {"a b": ""}],
                "rootVolume": [{"diskSize": 1}, {"diskSize": 1, "sourceUUID": "hungry"}],
                "cloudName": ["other"],
                "cloudsSecret": [{"name": names.OPENSTACK_SECRET}, {"name": "worker-user-data"}],
                "userDataSecret": [{"name": names.OPENSTACK_SECRET}, {"name": "absent"}],
            },
            "rootVolume": {
                "sourceUUID": images,
                "diskSize": [0, 1, 25],
                "volumeType": types,
                "availabilityZone": zones,
                "sourceType": ["image", "volume"],
            },
            "additionalBlockDevices": {"name": ["etcd", "root", "a,b", "a b"], "sizeGiB": [1, 5]},
            "additionalBlockDevices.storage": {
                "type": ["Local", "Volume", "volume"],
                "volume": [{"type": "slow"}],
            },
            "additionalBlockDevices.storage.volume": {"type": types, "availabilityZone": zones},
            "securityGroups": {
                "name": ["default", "ingress"],
                "uuid": [self.ingress, "ingress"],
                "filter": [{"id": self.ingress}, {"name": "default"}],
            },
            "securityGroups.filter": shared_filter,
            "networks": port
            | {
                "uuid": networks,
                "filter": [{"name": "open"}, {"status": "ACTIVE"}, {"shared": False}],
                "noAllowedAddressPairs": [True],
                "fixedIp": ["10.9.9.9"],
                "portTags": tags[3:],
            },
            "networks.filter": shared_filter | {"name": ["dual", "open"]},
            "networks.subnets": {"uuid": subnets, "portSecurity": [False]},
            "networks.subnets.filter": {
                "name": ["open-v4", "dual-v6"],
                "ipVersion": [4, 6, 5],
                "cidr": ["10.0.0.0/16", "10.0.0.0"],
                "gateway_ip": ["10.0.0.1"],
                "ipv6AddressMode": ["slaac"],
                "networkId": [self.storage],
                "tags": ["storage"],
            },
            "ports": port
            | {
                "networkID": networks,
                "nameSuffix": ["0", "s" * 250],
                "adminStateUp": [False],
                "macAddress": ["00:00:00:00:00:00", "ff:ff:ff:ff:ff:ff"],
                "securityGroups": [[self.workers], [self.workers] * 2],
                "allowedAddressPairs": [
                    [{"ipAddress": "0.0.0.0/0"}],
                    [{"ipAddress": "10.1.2.3", "macAddress": "fa:16"}],
                    [{"ipAddress": f"10.1.2.{n}"} for n in range(11)],
                ],
                "tags": tags,
                "trunk": [True],
                "hostID": ["elsewhere"],
                "projectID": ["another"],
            },
            "ports.fixedIPs": {
                "subnetID": subnets,
                "ipAddress": [
                    "10.1.0.0",
                    "10.1.15.255",
                    "10.1.0.9",
                    f"10.3.0.{number}0",
                    "fd00:2::5",
                ],
            },
        }
