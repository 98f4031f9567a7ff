"""CAPA's and HyperShift's launches on AWS, through the API server."""

import pytest

from bed import names
from bed.aws import amis, wire
from bed.kube.cluster_api import NEW, OLD
from bed.manifests import DROP
from bed.proxy.faults import aws_error
from bed.support import wait_for
from bed.tenant import TEMPLATE_LINK
from bed.verdict import assert_admitted, assert_denied

POOL = "spec.platform.aws"
VERSION = "spec.template.spec.version"
ACCOUNT = "123456789012"


def withhold(aws_proxy, action, parameter, value, code):
    """Until the rule is removed, EC2 says that it lacks something. moto cannot be given an AMI
    with a chosen id, or a new instance type."""
    return aws_proxy.inject(
        aws_error(code),
        lambda request: value in wire.members(request.params, parameter),
        action=action,
    )


def unshared_ami(aws_proxy):
    return withhold(aws_proxy, "DescribeImages", "ImageId", amis.X86_64, "InvalidAMIID.NotFound")


def unreleased_type(aws_proxy):
    return withhold(
        aws_proxy, "DescribeInstanceTypes", "InstanceType", "m6i.xlarge", "InvalidInstanceType"
    )


def once_admitted(kube, obj):
    """A denial may rest on an absence for two seconds."""
    return wait_for("the denial to be lifted", lambda: (it := kube.create(obj)).allowed and it, 10)


@pytest.mark.parametrize("capi_version", [NEW, OLD])
@pytest.mark.parametrize(
    ("lack", "rule", "field"),
    [
        (unshared_ami, "aws-ami-not-found", "ami.id"),
        (unreleased_type, "aws-instance-type-not-found", "instanceType"),
    ],
)
def test_a_deployment_is_refused_until_the_cloud_has_what_it_needs(
    lack, rule, field, management, aws_tenant, aws_proxy, product
):
    product.serve(*aws_tenant.flags)
    with lack(aws_proxy):
        result = management.create(aws_tenant.deployment())
        assert_denied(result, [(rule, TEMPLATE_LINK)])
        assert f'AWSMachineTemplate "worker", spec.template.spec.{field}:' in result.said(rule)
    assert_admitted(once_admitted(management, aws_tenant.deployment()))


@pytest.mark.parametrize(
    ("lack", "rule", "field"),
    [
        (unshared_ami, "aws-ami-not-found", "ami"),
        (unreleased_type, "aws-instance-type-not-found", "instanceType"),
    ],
)
def test_a_node_pool_is_refused_until_the_cloud_has_what_it_needs(
    lack, rule, field, management, aws_tenant, aws_proxy, product
):
    product.serve(*aws_tenant.flags)
    with lack(aws_proxy):
        assert_denied(management.create(aws_tenant.node_pool()), [(rule, f"{POOL}.{field}")])
    assert_admitted(once_admitted(management, aws_tenant.node_pool()))


def test_a_node_pool_is_held_to_what_moto_has(management, aws_tenant, aws, product):
    product.serve(*aws_tenant.flags)
    for changes, rule, field in [
        ({"ami": amis.MISSING}, "aws-ami-not-found", "ami"),
        ({"instanceType": "m6i.xlarg"}, "aws-instance-type-not-found", "instanceType"),
        ({"ami": DROP, "instanceType": "m6g.large"}, "aws-architecture-mismatch", "instanceType"),
        ({"subnet": {"id": "subnet-0404"}}, "aws-subnet-not-found", "subnet.id"),
    ]:
        result = management.create(aws_tenant.node_pool(**changes))
        assert_denied(result, [(rule, f"{POOL}.{field}")])

    defaults = aws_tenant.node_pool(ami=DROP, instanceProfile=DROP)
    missing = [("aws-instance-profile-not-found", f"{POOL}.instanceProfile")]
    assert_denied(management.create(defaults), missing)
    aws.iam.create_instance_profile(InstanceProfileName=f"{aws_tenant.infra_id}-worker-profile")
    assert_admitted(once_admitted(management, defaults))


def test_an_upgrade_is_refused_until_its_ami_is_published(management, aws_tenant, aws, product):
    def publish(version):
        name = f"capa-ami-rhel-9-{version}-1"
        aws.ec2.copy_image(SourceImageId=amis.X86_64, SourceRegion=names.AWS_REGION, Name=name)

    publish("v1.34.1")
    aws_tenant.store(
        aws_tenant.provider_cluster(imageLookupOrg=ACCOUNT),
        aws_tenant.template(ami=DROP, imageLookupBaseOS="rhel-9"),
    )
    product.serve(*aws_tenant.flags)
    assert_admitted(management.create(aws_tenant.deployment()))

    upgraded = aws_tenant.deployment(version="v1.35.0")
    result = management.apply(upgraded)
    assert_denied(result, [("aws-ami-not-found", VERSION)])
    for words in (ACCOUNT, "capa-ami-rhel-9-?1.35.0-*", "capa-ami-rhel-9-v1.34.1-1", "x86_64"):
        assert words in result.said("aws-ami-not-found")
    publish("v1.35.0")
    assert_admitted(
        wait_for("the upgrade", lambda: (it := management.apply(upgraded)).allowed and it, 10)
    )


def test_the_look_up_asks_for_the_architecture_of_the_type(management, aws_tenant, product):
    aws_tenant.store(
        aws_tenant.template("intel", ami=DROP),
        aws_tenant.template("arm", ami=DROP, instanceType="m6g.large"),
    )
    product.serve(*aws_tenant.flags)
    assert_admitted(management.create(aws_tenant.deployment("intel", template="intel")))
    result = management.create(aws_tenant.deployment("arm", template="arm"))
    assert_denied(result, [("aws-ami-not-found", VERSION)])
    assert f'arm64 AMI of owner "{amis.CAPA_OWNER}"' in result.said("aws-ami-not-found")


def test_the_default_key_pair_and_a_subnet_of_the_failure_domain(
    management, aws_tenant, aws, product
):
    by_name = {"filters": [{"name": "tag:Name", "values": [names.aws_subnet_name("*")]}]}
    aws_tenant.store(
        aws_tenant.provider_cluster(sshKeyName=DROP), aws_tenant.template(subnet=by_name)
    )
    product.serve(*aws_tenant.flags)
    deployment = aws_tenant.deployment(failureDomain="us-east-1c")
    faults = [(rule, TEMPLATE_LINK) for rule in ("aws-key-pair-not-found", "aws-subnet-not-found")]
    assert_denied(management.create(deployment), faults)

    aws.ec2.create_key_pair(KeyName="default", KeyType="ed25519")
    aws.subnet(names.aws_subnet_name("us-east-1c"), "us-east-1c", "10.0.9.0/24")
    assert_admitted(once_admitted(management, deployment))
