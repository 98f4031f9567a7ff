"""A cluster template that would launch draws no denial, in whatever order its objects arrive.

With MACHINEGUARD_PUBLISHED_TEMPLATES, the providers' own templates are collected beside ours.
"""

import copy
import uuid
from base64 import b64encode

import pytest

from bed import manifests, names
from bed.cluster_templates import ORDERS, ordered, render, templates, version_of
from bed.kube.client import ref
from bed.kube.cluster_api import NEW, REVIEWED, SCALED
from bed.openstack.project import SUBNET
from bed.support import unique, wait_for
from bed.tenant import CAPA_NAMESPACE, KUBERNETES
from bed.verdict import assert_admitted

REVIEWS = "machineguard_reviews_total"
COMMON_VALUES = {
    "CLUSTER_NAME": "demo",
    "CLUSTER_CLASS_NAME": "quick-start",
    "KUBERNETES_VERSION": KUBERNETES,
    "CONTROL_PLANE_MACHINE_COUNT": "3",
    "WORKER_MACHINE_COUNT": "2",
}


def each_template(provider):
    cases = [pytest.param(it, version_of(it), id=it.stem) for it in templates(provider)]
    return pytest.mark.parametrize(("template", "capi_version"), cases)


def apply_in_every_order(kube, product, template, values, *, wrong_size, flags=()):
    """`wrong_size` is a change of a machine's spec, and the rule that denies it."""
    namespaces = {order: unique(order) for order in ORDERS}
    for namespace in namespaces.values():
        kube.apply(ref("Namespace", namespace)).check()
    server = product.serve("--tenant-namespace", ",".join(namespaces.values()), *flags)
    for order, namespace in namespaces.items():
        objects = render(template, COMMON_VALUES | values, namespace)
        before = server.metric(REVIEWS)
        for obj in ordered(objects, order):
            result = kube.apply(obj)
            assert result.allowed, f"{order}, {obj['kind']}: {result.message}"
        assert server.metric(REVIEWS) - before >= sum(obj["kind"] in REVIEWED for obj in objects)
        assert_judged(server, objects, wrong_size)


def assert_judged(server, objects, wrong_size):
    """Now that all links lead somewhere, the objects pass, and would not with a wrong size."""
    # EKS has another kind of infrastructure cluster, and a topology's has yet to be made.
    if not any(obj["kind"] in ("AWSCluster", "OpenStackCluster") for obj in objects):
        return
    change, rule = wrong_size
    used = [obj for obj in objects if obj["kind"].endswith("MachineTemplate")]
    used = [obj for obj in used if "ownerReferences" not in obj["metadata"]]
    assert used
    for template in used:
        wrong = copy.deepcopy(template)
        wrong["spec"]["template"]["spec"] |= change
        denials = wait_for(
            "a denial of the wrong size", lambda it=wrong: server.validate(it).denials
        )
        assert {finding.rule for finding in denials} == {rule}
    for obj in (*used, *(obj for obj in objects if obj["kind"] in SCALED)):
        assert_admitted(server.validate(obj))


@each_template("aws")
def test_aws(template, management, aws, aws_proxy, product):
    for role in ("control-plane", "nodes"):
        name = f"{role}.cluster-api-provider-aws.sigs.k8s.io"
        aws.iam.create_instance_profile(InstanceProfileName=name)
    keys = f"aws_access_key_id={names.AWS_SECRET_KEY_ID}\naws_secret_access_key=not-a-real-key"
    credentials = {"credentials": f"[default]\n{keys}\n"}
    management.apply(ref("Namespace", CAPA_NAMESPACE)).check()
    secret = manifests.secret("capa-manager-bootstrap-credentials", credentials, CAPA_NAMESPACE)
    management.apply(secret).check()
    subnet = aws.subnets[names.AWS_ZONES[0]]
    values = {
        "AWS_ACCOUNT_ID": "123456789012",
        "AWS_REGION": names.AWS_REGION,
        "AWS_AVAILABILITY_ZONE": names.AWS_ZONES[0],
        "AWS_SSH_KEY_NAME": names.AWS_KEY_PAIR,
        "AWS_CONTROL_PLANE_MACHINE_TYPE": "m6i.xlarge",
        "AWS_NODE_MACHINE_TYPE": "m5.large",
        "PRIVATE_SUBNET_ID": subnet,
        "PUBLIC_SUBNET_ID": subnet,
        "OPENSHIFT_VERSION": "4.22.0",
        "CNI_RESOURCES": "{}",
    }
    values |= dict.fromkeys(
        ("AWS_S3_BUCKET_NAME", "ACCOUNT_ROLES_PREFIX", "OPERATOR_ROLES_PREFIX", "OIDC_CONFIG_ID"),
        "demo",
    )
    for role in ("JUMP", "NESTED"):
        values[f"MULTI_TENANCY_{role}_IDENTITY_NAME"] = role.lower()
        values[f"MULTI_TENANCY_{role}_ROLE_ARN"] = f"arn:aws:iam::123456789012:role/{role}"
    wrong_size = ({"instanceType": "m6i.xlarg"}, "aws-instance-type-not-found")
    apply_in_every_order(management, product, template, values, wrong_size=wrong_size)


@each_template("openstack")
def test_openstack(template, capi_version, management, openstack, openstack_front, pki, product):
    values = {
        "OPENSTACK_CLOUD": "openstack",
        "OPENSTACK_CLOUD_YAML_B64": b64encode(openstack_front.clouds_yaml().encode()).decode(),
        "OPENSTACK_CLOUD_CACERT_B64": pki.ca_base64,
        "OPENSTACK_CONTROL_PLANE_MACHINE_FLAVOR": "m1.large",
        "OPENSTACK_NODE_MACHINE_FLAVOR": "m1.small",
        "OPENSTACK_DNS_NAMESERVERS": "192.0.2.53",
        "OPENSTACK_EXTERNAL_NETWORK_ID": str(uuid.uuid4()),
        "OPENSTACK_FAILURE_DOMAIN": "az1",
        "OPENSTACK_SSH_KEY_NAME": openstack.key_pair("ops")["name"],
        "OPENSTACK_SUBNET_ID": openstack.seeded["subnets"][SUBNET],
    }
    images = ("OPENSTACK_IMAGE_NAME", "OPENSTACK_FLATCAR_IMAGE_NAME", "FLATCAR_IMAGE_NAME")
    values |= dict.fromkeys((*images, "OPENSTACK_IMAGE_NAME_UPGRADE_FROM"), "rhcos-4.5")
    flavor = {"filter": {"name": "m1.larg"}} if capi_version == NEW else "m1.larg"
    wrong_size = ({"flavor": flavor}, "openstack-flavor-not-found")
    flags = ("--tenant-endpoint", "127.0.0.1")
    apply_in_every_order(management, product, template, values, wrong_size=wrong_size, flags=flags)
