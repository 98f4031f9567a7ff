"""What is reviewed, and the proof that a server admitted it."""

import json
import uuid
from pathlib import Path

from bed import manifests, names
from bed.aws import amis
from bed.review import admission_review, read_answer
from bed.support import BedError, Json, unique

OURS = "ours"
# The load generator writes a number in its place.
MARK = "@" * 10
# A tag that varies too, so that no two requests have the same providerSpec.
BUDGET = "2048"


def typical_set(kms_key: str) -> Json:
    """A MachineSet as a team would write it, with tags, a taint and an encrypted volume."""
    volume = {"volumeType": "gp3", "volumeSize": 200, "iops": 4000, "throughputMib": 200}
    volume |= {"encrypted": True, "kmsKey": {"arn": kms_key}}
    tags = {
        f"kubernetes.io/cluster/{names.INFRA_ID}": "owned",
        "department": "analytics",
        "budget": BUDGET,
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


def varied(review: Json) -> Json:
    """With marks in its UID, name, labels and tags, where each request gets its own number."""
    request = review["request"]
    name = f"{unique(names.INFRA_ID)}-{MARK}"
    text = json.dumps(review)
    if request["name"]:
        text = text.replace(json.dumps(request["name"]), json.dumps(name))
    review = json.loads(text.replace(json.dumps(BUDGET), json.dumps(MARK)))
    review["request"]["uid"] = str(uuid.uuid4())[: -len(MARK)] + MARK
    return review


def numbered(review: Json) -> Json:
    """As the load generator sends it."""
    return json.loads(json.dumps(review).replace(MARK, "9" * len(MARK)))


def without_object(review: Json) -> Json:
    """As long as `review`, and of a kind that the server admits without reading it."""
    request = {"uid": review["request"]["uid"], "name": "", "operation": "CREATE", "object": None}
    padding = len(json.dumps(review["request"], separators=(",", ":"))) - len(json.dumps(request))
    return review | {"request": request | {"options": "x" * padding}}


def require_admitted(server: str, review: Json, answer: Json) -> None:
    """Ours must not warn either, since a warning may mean that a check was left out."""
    result = read_answer(review, answer)
    if not result.allowed:
        raise BedError(f"{server} denied the review: {result.message}")
    if server == OURS and result.raw_warnings:
        raise BedError(f"{server} warned of the review: {'; '.join(result.raw_warnings)}")
