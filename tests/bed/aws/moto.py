"""The moto server, and what it is seeded with."""

import json
import sys
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config

from bed import names, ports
from bed.aws.amis import IMAGES
from bed.process import BED_IMPORTS, Process, bare_environment
from bed.support import HOST, BedError, Json
from bed.web import fetch

VALIDATION = (
    "MOTO_ENABLE_AMI_VALIDATION",
    "MOTO_EC2_ENABLE_INSTANCE_TYPE_VALIDATION",
    "MOTO_ENABLE_KEYPAIR_VALIDATION",
)


def tagged(resource_type: str, name: str, cluster: str = names.INFRA_ID) -> list[Json]:
    """TagSpecifications for something that the cluster owns."""
    tags = {"Name": name, f"kubernetes.io/cluster/{cluster}": "owned"}
    return [
        {"ResourceType": resource_type, "Tags": [{"Key": k, "Value": v} for k, v in tags.items()]}
    ]


class Moto:
    def __init__(self, folder: Path) -> None:
        self.port = ports.reserve()
        self.url = f"http://{HOST}:{self.port}"
        env = bare_environment(folder) | dict.fromkeys(VALIDATION, "true")
        images = folder / "amis.json"
        images.write_text(json.dumps(IMAGES))
        env |= {"MOTO_AMIS_PATH": str(images), "AWS_EC2_METADATA_DISABLED": "true"}
        env |= {"MOTO_PORT": str(self.port)} | BED_IMPORTS
        command = [sys.executable, "-m", "bed.aws.moto_server", self.port]
        self.process = Process(command, folder / "moto.log", env)
        self._session = boto3.Session(
            "AKIATESTBED000000000", "not-a-real-key", region_name=names.AWS_REGION
        )
        self.ec2, self.iam = self.client("ec2"), self.client("iam")

        self.vpc_id = ""
        self.subnets: dict[str, str] = {}  # zone: id
        self.security_groups: dict[str, str] = {}  # name: id

    def client(self, service: str, region: str = names.AWS_REGION, url: str = "") -> Any:
        """A boto3 client. Without `url` it talks straight to moto, so no proxy records it."""
        # A defaults mode of "auto" in a user's profile would ask the metadata service.
        config = Config(proxies={}, retries={"total_max_attempts": 1}, defaults_mode="legacy")
        return self._session.client(service, region, endpoint_url=url or self.url, config=config)

    def start(self) -> None:
        self.process.start(lambda: ports.is_listening(self.port))

    def reset(self) -> None:
        """Forget everything and seed again. All ids but the AMIs' change."""
        if not fetch("POST", f"{self.url}/moto-api/reset").ok:
            raise BedError("moto would not reset")
        vpc = tagged("vpc", f"{names.INFRA_ID}-vpc")
        self.vpc_id = self.ec2.create_vpc(CidrBlock="10.0.0.0/16", TagSpecifications=vpc)["Vpc"][
            "VpcId"
        ]
        self.subnets = {
            zone: self.subnet(names.aws_subnet_name(zone), zone, f"10.0.{index}.0/24")
            for index, zone in enumerate(names.AWS_ZONES)
        }
        self.security_groups = {
            name: self.security_group(name) for name in names.AWS_SECURITY_GROUPS
        }
        # As the installer leaves them: only the `lb` group has Kubernetes' tag.
        node = [self.security_groups[names.AWS_SECURITY_GROUPS[0]]]
        own = f"sigs.k8s.io/cluster-api-provider-aws/cluster/{names.INFRA_ID}"
        self.ec2.create_tags(Resources=node, Tags=[{"Key": own, "Value": "owned"}])
        self.ec2.delete_tags(
            Resources=node, Tags=[{"Key": f"kubernetes.io/cluster/{names.INFRA_ID}"}]
        )
        self.ec2.create_key_pair(KeyName=names.AWS_KEY_PAIR, KeyType="ed25519")
        for role in ("worker", "master"):
            self.iam.create_instance_profile(InstanceProfileName=names.aws_profile_name(role))

    def subnet(self, name: str, zone: str, cidr: str, vpc_id: str | None = None) -> str:
        return self.ec2.create_subnet(
            VpcId=vpc_id or self.vpc_id,
            AvailabilityZone=zone,
            CidrBlock=cidr,
            TagSpecifications=tagged("subnet", name),
        )["Subnet"]["SubnetId"]

    def security_group(self, name: str, vpc_id: str | None = None) -> str:
        return self.ec2.create_security_group(
            VpcId=vpc_id or self.vpc_id,
            GroupName=name,
            Description=name,
            TagSpecifications=tagged("security-group", name),
        )["GroupId"]

    def launch_machine(self, machine: Json, **changes: Any) -> Json:
        """An instance with a Machine's name, AMI, type, zone and profile, in the seeded groups."""
        spec = machine["spec"]["providerSpec"]["value"]
        request = {
            "MinCount": 1,
            "MaxCount": 1,
            "ImageId": spec["ami"]["id"],
            "InstanceType": spec["instanceType"],
            "SubnetId": self.subnets[spec["placement"]["availabilityZone"]],
            "SecurityGroupIds": list(self.security_groups.values()),
            "IamInstanceProfile": {"Name": spec["iamInstanceProfile"]["id"]},
            "TagSpecifications": tagged("instance", machine["metadata"]["name"]),
        }
        return self.ec2.run_instances(**(request | changes))["Instances"][0]
