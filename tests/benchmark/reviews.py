"""What is reviewed, and the proof that a server admitted it."""

import copy
import json
import uuid
from pathlib import Path

from bed import manifests, names
from bed.aws import amis
from bed.review import admission_review, read_answer
from bed.support import BedError, Json, unique

OURS = "ours"


def typical_set(kms_key: str) -> Json:
    """A MachineSet as a team would write it, with tags, a taint and an encrypted volume."""
    volume = {"volumeType": "gp3", "volumeSize": 200, "iops": 4000, "throughputMib": 200}
    volume |= {"encrypted": True, "kmsKey": {"arn": kms_key}}
    tags = {
        f"kubernetes.io/cluster/{names.INFRA_ID}": "owned",
        "department": "analytics",
        "budget": "2048",
        "stage": "acceptance",
    }
    obj = manifests.machine_set(
        "aws",
        replicas=3,
        blockDevices=[{"ebs": volume}],
        tags=[{"name": name, "value": value} for name, value in tags.items()],
        metadataServiceOptions={"authentication": "Required"},
    )
    obj["metadata"]["annotations"] = {
        "capacity.cluster-autoscaler.kubernetes.io/labels": "kubernetes.io/arch=amd64",
        "machine.openshift.io/GPU": "0",
        "machine.openshift.io/memoryMb": "16384",
        "machine.openshift.io/vCPU": "4",
    }
    obj["spec"]["template"]["spec"] |= {
        "metadata": {"labels": {"node-role.kubernetes.io/analytics": ""}},
        "taints": [{"key": "reserved-for", "value": "analytics", "effect": "NoSchedule"}],
    }
    return obj


def read_review(path: Path | None, kms_key: str) -> Json:
    """The review in `path`, pointed at the mock's AMI and KMS key; else a typical one."""
    if path is None:
        return admission_review(typical_set(kms_key))
    try:
        review = json.loads(path.read_text())
        spec = manifests.provider_spec(review["request"]["object"])
        spec["ami"]["id"] = amis.X86_64
        for device in spec.get("blockDevices", []):
            if "kmsKey" in device.get("ebs", {}):
                device["ebs"]["kmsKey"] = {"arn": kms_key}
    except (ValueError, KeyError, TypeError) as error:
        raise BedError(f"{path} is not an AdmissionReview of an AWS spec: {error!r}") from error
    return review


def renamed(review: Json) -> Json:
    """A copy that no server has seen."""
    review = copy.deepcopy(review)
    request = review["request"]
    request["uid"] = str(uuid.uuid4())
    request["name"] = request["object"]["metadata"]["name"] = unique(f"{names.INFRA_ID}-worker")
    return review


def require_admitted(server: str, review: Json, answer: Json) -> None:
    """Ours must not warn either, since a warning may mean that a check was left out."""
    result = read_answer(review, answer)
    if not result.allowed:
        raise BedError(f"{server} denied the review: {result.message}")
    if server == OURS and result.raw_warnings:
        raise BedError(f"{server} warned of the review: {'; '.join(result.raw_warnings)}")
