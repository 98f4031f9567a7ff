"""Valid manifests, which would boot on the bed's clouds. Tests then break one thing."""

import base64
import copy
from typing import Any

from bed import names
from bed.aws import amis
from bed.kube.client import ref
from bed.names import INFRA_ID, NAMESPACE
from bed.support import Json, unique

_CPMS_TEMPLATE = "machines_v1beta1_machine_openshift_io"

# The field path of the providerSpec in each kind.
MACHINE_SPEC = "spec.providerSpec.value"
SET_SPEC = f"spec.template.{MACHINE_SPEC}"
CPMS_SPEC = f"spec.template.{_CPMS_TEMPLATE}.{MACHINE_SPEC}"
_SPEC_PATHS = {"Machine": MACHINE_SPEC, "MachineSet": SET_SPEC, "ControlPlaneMachineSet": CPMS_SPEC}

DROP = object()  # as a builder's keyword: leave the field out. None is JSON's null.


def changed(spec: Json, changes: Json) -> Json:
    return {key: value for key, value in (spec | changes).items() if value is not DROP}


def by_name_tag(name: str) -> Json:
    return {"filters": [{"name": "tag:Name", "values": [name]}]}


def aws_spec(role: str = "worker", zone: str = names.AWS_ZONES[0], **changes: Any) -> Json:
    spec = {
        "apiVersion": "machine.openshift.io/v1beta1",
        "kind": "AWSMachineProviderConfig",
        "ami": {"id": amis.X86_64},
        "instanceType": "m6i.xlarge",
        "placement": {"region": names.AWS_REGION, "availabilityZone": zone},
        "subnet": by_name_tag(names.aws_subnet_name(zone)),
        "securityGroups": [by_name_tag(name) for name in names.AWS_SECURITY_GROUPS],
        "iamInstanceProfile": {"id": names.aws_profile_name(role)},
        "blockDevices": [{"ebs": {"volumeType": "gp3", "volumeSize": 120, "encrypted": True}}],
        "tags": [{"name": f"kubernetes.io/cluster/{INFRA_ID}", "value": "owned"}],
        "credentialsSecret": {"name": names.AWS_SECRET},
        "userDataSecret": {"name": f"{role}-user-data"},
    }
    return changed(spec, changes)


def openstack_spec(role: str = "worker", **changes: Any) -> Json:
    spec = {
        "apiVersion": "machine.openshift.io/v1alpha1",
        "kind": "OpenstackProviderSpec",
        "cloudName": "openstack",
        "cloudsSecret": {"name": names.OPENSTACK_SECRET, "namespace": NAMESPACE},
        "image": "rhcos-4.5",
        "flavor": "m1.xlarge" if role == "master" else "m1.large",
        "networks": [{"subnets": [{"filter": {"name": "machines-subnet"}}]}],
        "securityGroups": [{"name": "workers"}],
        "serverMetadata": {"Name": f"{INFRA_ID}-{role}", "openshiftClusterID": INFRA_ID},
        "tags": [f"openshiftClusterID={INFRA_ID}"],
        "userDataSecret": {"name": f"{role}-user-data"},
    }
    return changed(spec, changes)


def _template(cloud: str, role: str, changes: Json) -> Json:
    spec = aws_spec(role, **changes) if cloud == "aws" else openstack_spec(role, **changes)
    labels = {names.CLUSTER_LABEL: INFRA_ID, names.ROLE_LABEL: role, names.TYPE_LABEL: role}
    return {
        "metadata": {"labels": labels},
        "spec": {"providerSpec": {"value": copy.deepcopy(spec)}},
    }


def machine(cloud: str, name: str | None = None, *, role: str = "worker", **changes: Any) -> Json:
    """`cloud` is "aws" or "openstack". Other keywords replace fields of the providerSpec."""
    template = _template(cloud, role, changes)
    obj = ref("Machine", name or unique(f"{INFRA_ID}-{role}"), spec=template["spec"])
    obj["metadata"] |= template["metadata"]
    return obj


def machine_set(
    cloud: str, name: str | None = None, *, role: str = "worker", replicas: int = 1, **changes: Any
) -> Json:
    name = name or unique(f"{INFRA_ID}-{role}")
    selector = {names.CLUSTER_LABEL: INFRA_ID, names.SET_LABEL: name}
    template = _template(cloud, role, changes)
    template["metadata"]["labels"] |= selector
    spec = {"replicas": replicas, "selector": {"matchLabels": selector}, "template": template}
    obj = ref("MachineSet", name, spec=spec)
    obj["metadata"]["labels"] = {names.CLUSTER_LABEL: INFRA_ID}
    return obj


def control_plane_machine_set(
    cloud: str, *, failure_domains: list[Json] | None = None, state: str = "Active", **changes: Any
) -> Json:
    """By default with a failure domain for each of the cloud's two zones; `[]` gives none."""
    if failure_domains is None:
        failure_domains = [{"availabilityZone": zone} for zone in ("nova", "az1")]
        if cloud == "aws":
            failure_domains = [aws_failure_domain(zone) for zone in names.AWS_ZONES]
    if failure_domains and cloud == "aws":  # as the installer writes it
        changes = {"placement": {"region": names.AWS_REGION}, "subnet": {}} | changes

    template = _template(cloud, "master", changes)
    if failure_domains:
        platform = "AWS" if cloud == "aws" else "OpenStack"
        template["failureDomains"] = {"platform": platform, cloud: failure_domains}
    spec = {
        "replicas": 3,
        "state": state,
        "selector": {"matchLabels": dict(template["metadata"]["labels"])},
        "template": {"machineType": _CPMS_TEMPLATE, _CPMS_TEMPLATE: template},
    }
    return ref("ControlPlaneMachineSet", "cluster", spec=spec)


def aws_failure_domain(zone: str) -> Json:
    subnet = {"type": "Filters", **by_name_tag(names.aws_subnet_name(zone))}
    return {"placement": {"availabilityZone": zone}, "subnet": subnet}


def provider_spec(obj: Json) -> Json:
    """The providerSpec inside `obj`, not a copy."""
    for key in _SPEC_PATHS[obj["kind"]].split("."):
        obj = obj[key]
    return obj


def spec_patch(obj: Json, **changes: Any) -> Json:
    """A merge patch of the providerSpec of `obj`, in which None removes a field."""
    for key in reversed(_SPEC_PATHS[obj["kind"]].split(".")):
        changes = {key: changes}
    return changes


def secret(name: str, data: dict[str, str], namespace: str = NAMESPACE) -> Json:
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    return ref("Secret", name, namespace, data=encoded)


def user_data_secret(role: str) -> Json:
    ignition = '{"ignition": {"version": "3.2.0"}}'
    return secret(f"{role}-user-data", {"userData": ignition, "disableTemplating": "true"})


def aws_secret(key_id: str = names.AWS_SECRET_KEY_ID, name: str = names.AWS_SECRET) -> Json:
    return secret(name, {"aws_access_key_id": key_id, "aws_secret_access_key": "not-a-real-key"})


def openstack_secret(
    clouds_yaml: str, cacert: str | None = None, name: str = names.OPENSTACK_SECRET
) -> Json:
    return secret(name, {"clouds.yaml": clouds_yaml} | ({"cacert": cacert} if cacert else {}))
