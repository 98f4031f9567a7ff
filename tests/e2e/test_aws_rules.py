"""Each rule that asks AWS, through the API server: a spec that fails it and one that passes."""

import platform

import pytest

from bed import names
from bed.aws import amis, replies
from bed.aws.moto import tagged
from bed.kube.openshift import make_live
from bed.manifests import (
    CPMS_SPEC,
    DROP,
    MACHINE_SPEC,
    SET_SPEC,
    aws_failure_domain,
    by_name_tag,
    control_plane_machine_set,
    machine,
    machine_set,
    provider_spec,
    spec_patch,
)
from bed.proxy.faults import aws_error
from bed.support import wait_for
from bed.verdict import ANY, assert_admitted, assert_denied, pairs

ZONE_A, ZONE_B = names.AWS_ZONES
NODE_GROUP = names.AWS_SECURITY_GROUPS[0]


class Specs:
    """Submits MachineSets that differ from a good one, and asserts the whole verdict."""

    def __init__(self, kube):
        self.kube = kube

    def _submit(self, changes):
        return self.kube.create(machine_set("aws", **changes), dry_run=True)

    def passes(self, **changes):
        assert_admitted(self._submit(changes))

    def denied(self, rule, field, **changes):
        result = self._submit(changes)
        assert_denied(result, {(rule, f"{SET_SPEC}.{field}")})
        return result.said(rule)

    def warned(self, rule, field, **changes):
        result = self._submit(changes)
        assert_admitted(result, {(rule, f"{SET_SPEC}.{field}")})
        return result.said(rule)


@pytest.fixture
def specs(aws_cluster, aws_proxy, product):
    # moto loads its tables on first use, which on a busy machine outlasts the usual deadline.
    server = product.serve("--cloud-timeout", "20s", register=False)
    server.webhooks.timeout = 30
    server.webhooks.register()
    return Specs(aws_cluster)


def ami(ami_id):
    return {"id": ami_id}


def placed_in(zone):
    return {"region": names.AWS_REGION, "availabilityZone": zone}


def root_volume(**ebs):
    return [{"ebs": {"volumeType": "gp3", "volumeSize": 120, **ebs}}]


def about_image(ami_id):
    return lambda request: request.params.get("ImageId.1") == ami_id


def test_the_ami_must_exist_and_be_available(specs, aws, aws_proxy):
    specs.passes()
    said = specs.denied("aws-ami-not-found", "ami.id", ami=ami(amis.MISSING))
    assert f'"{amis.MISSING}" does not exist in region us-east-1' in said
    for state, ami_id in {
        "pending": amis.PENDING,
        "failed": amis.FAILED,
        "disabled": amis.DISABLED,
    }.items():
        assert f"is {state}" in specs.denied("aws-ami-not-available", "ami.id", ami=ami(ami_id))

    aws.ec2.deregister_image(ImageId=amis.X86_64_NEWER)
    specs.denied("aws-ami-not-found", "ami.id", ami=ami(amis.X86_64_NEWER))
    aws_proxy.inject(aws_error("InvalidAMIID.Unavailable"), about_image(amis.BIOS_ONLY))
    specs.denied("aws-ami-not-found", "ami.id", ami=ami(amis.BIOS_ONLY))

    # moto lists these images unasked. EC2 does not.
    for call in aws_proxy.calls(action="DescribeImages"):
        assert call.params["IncludeDisabled"] == call.params["IncludeDeprecated"] == "true"


def test_an_ami_warns_once_its_deprecation_date_has_passed(specs, aws_proxy):
    for ami_id, year in ((amis.X86_64, 2021), (amis.X86_64_NEWER, 2999)):
        dated = replies.image_with(deprecationTime=f"{year}-03-04T00:00:00.000Z")
        aws_proxy.inject(dated, about_image(ami_id))
    assert "since 2021-03-04" in specs.warned("aws-ami-deprecated", "ami.id")
    specs.passes(ami=ami(amis.X86_64_NEWER))


def test_the_instance_type_must_exist_in_the_region_and_the_zone(specs, aws):
    said = specs.denied("aws-instance-type-not-found", "instanceType", instanceType="m6i.xlarg")
    assert '"m6i.xlarg" does not exist in region us-east-1' in said
    assert '"m6i.xlarge"' in said

    old_zone = "us-east-1e"
    aws.subnet(names.aws_subnet_name(old_zone), old_zone, "10.0.9.0/24")
    said = specs.denied("aws-instance-type-not-offered", "instanceType", zone=old_zone)
    assert f"not offered in {old_zone}, only in {ZONE_A}" in said
    specs.passes(zone=old_zone, instanceType="t2.large")


def test_the_ami_and_the_instance_type_must_suit_each_other(specs, aws_proxy):
    said = specs.denied("aws-architecture-mismatch", "instanceType", ami=ami(amis.ARM64))
    assert "x86_64" in said
    assert "arm64" in said
    specs.passes(ami=ami(amis.ARM64), instanceType="m6g.large")

    uefi = ami(amis.UEFI_ONLY)
    specs.denied("aws-boot-mode-mismatch", "instanceType", ami=uefi, instanceType="t2.large")
    specs.passes(ami=uefi)

    aws_proxy.inject(replies.image_with(enaSupport="false"), about_image(amis.BIOS_ONLY))
    specs.denied("aws-ena-unsupported", "ami.id", ami=ami(amis.BIOS_ONLY))
    specs.passes(ami=ami(amis.BIOS_ONLY), instanceType="t2.large")

    specs.denied("aws-efa-unsupported", "networkInterfaceType", networkInterfaceType="EFA")
    specs.passes(networkInterfaceType="EFA", instanceType="c5n.18xlarge")

    field, small = "blockDevices[0].ebs.volumeSize", root_volume(volumeSize=14)
    assert "15 GiB snapshot" in specs.denied("aws-root-volume-too-small", field, blockDevices=small)
    specs.passes(blockDevices=root_volume(volumeSize=15))


def test_the_subnet_is_found_as_the_provider_finds_it(specs, aws):
    nowhere = placed_in("us-east-1z")
    specs.denied("aws-zone-not-found", "placement.availabilityZone", placement=nowhere)

    said = specs.denied("aws-subnet-not-found", "subnet", subnet=by_name_tag("privat"))
    assert 'tag:Name="privat"' in said
    said = specs.denied("aws-subnet-not-found", "subnet", placement=placed_in(ZONE_B))
    assert f"{aws.subnets[ZONE_A]} in {ZONE_A}" in said
    specs.denied("aws-subnet-not-found", "subnet.id", subnet={"id": "subnet-0123456789abcdef0"})

    specs.passes(subnet={"id": aws.subnets[ZONE_A]})
    specs.passes(subnet={"filters": [{"name": "tag:Name", "values": ["none", "*-private-*"]}]})

    elsewhere = {"id": aws.subnets[ZONE_B]}
    said = specs.warned("aws-subnet-zone-mismatch", "placement.availabilityZone", subnet=elsewhere)
    assert ZONE_A in said
    assert ZONE_B in said


def test_security_groups_must_resolve_within_the_subnets_vpc(specs, aws):
    node, misspelt = by_name_tag(NODE_GROUP), by_name_tag("nod")
    specs.passes(securityGroups=[{"id": aws.security_groups[NODE_GROUP]}])
    specs.denied("aws-security-group-not-found", "securityGroups", securityGroups=[misspelt])
    specs.warned(
        "aws-security-group-filter-unmatched", "securityGroups[1]", securityGroups=[node, misspelt]
    )
    gone = [node, {"id": "sg-0123456789abcdef0"}]
    specs.denied("aws-security-group-not-found", "securityGroups[1].id", securityGroups=gone)

    vpc = aws.ec2.create_vpc(CidrBlock="10.1.0.0/16", TagSpecifications=tagged("vpc", "other"))
    other_vpc = vpc["Vpc"]["VpcId"]
    foreign = [node, {"id": aws.security_group("foreign", other_vpc)}]
    said = specs.denied("aws-security-group-wrong-vpc", "securityGroups[1]", securityGroups=foreign)
    assert other_vpc in said
    assert aws.vpc_id in said


def test_a_group_of_another_vpc_passes_if_it_is_associated_with_the_subnets(specs, aws, aws_proxy):
    rule, listing = "aws-security-group-wrong-vpc", "GetSecurityGroupsForVpc"
    other_vpc = aws.ec2.create_vpc(CidrBlock="10.1.0.0/16")["Vpc"]["VpcId"]
    listed, used, foreign = (aws.security_group(name, other_vpc) for name in ("a", "b", "c"))

    usable = replies.listing("securityGroupForVpcSet", [{"groupId": listed}])
    with aws_proxy.inject(usable, action=listing):
        specs.passes(securityGroups=[{"id": listed}])
        said = specs.denied(rule, "securityGroups[0]", securityGroups=[{"id": foreign}])
        assert listing not in said
    assert {call.params["VpcId"] for call in aws_proxy.calls(action=listing)} == {aws.vpc_id}

    def names_the_permission():
        return listing in specs.denied(rule, "securityGroups[0]", securityGroups=[{"id": foreign}])

    aws.ec2.run_instances(
        ImageId=amis.X86_64,
        InstanceType="m6i.xlarge",
        MinCount=1,
        MaxCount=1,
        SubnetId=aws.subnets[ZONE_A],
        SecurityGroupIds=[used],
    )
    aws_proxy.inject(aws_error("UnauthorizedOperation", 403), action=listing)
    wait_for("the last listing to be too old to deny on", names_the_permission)
    specs.passes(securityGroups=[{"id": used}])


def test_a_template_from_an_older_cluster_is_shown_the_groups_of_its_siblings(specs, kube):
    kube.create(machine_set("aws")).check()
    old = [by_name_tag(f"{names.INFRA_ID}-worker-sg")]
    wait_for(
        "the sibling's group in the message",
        lambda: (
            NODE_GROUP
            in specs.denied("aws-security-group-not-found", "securityGroups", securityGroups=old)
        ),
    )


def test_the_key_pair_and_the_instance_profile_must_exist(specs, aws, aws_proxy):
    specs.passes(keyName=names.AWS_KEY_PAIR)
    said = specs.denied("aws-key-pair-not-found", "keyName", keyName=f"{names.AWS_KEY_PAIR}s")
    assert f'"{names.AWS_KEY_PAIR}"' in said

    rule, field = "aws-instance-profile-not-found", "iamInstanceProfile.id"
    specs.denied(rule, field, iamInstanceProfile={"id": "late"})
    aws.iam.create_instance_profile(InstanceProfileName="late")
    late = machine_set("aws", iamInstanceProfile={"id": "late"})
    wait_for("the new profile", lambda: specs.kube.create(late, dry_run=True).allowed, timeout=10)

    aws_proxy.inject(aws_error("ValidationError"), action="GetInstanceProfile")
    specs.denied(rule, field, iamInstanceProfile={"id": "arn:aws:iam::1:instance-profile/late"})


def test_the_placement_group_must_exist_and_have_the_partition(specs, aws_proxy):
    groups = [
        {"groupName": "racks", "strategy": "partition", "partitionCount": 3},
        {"groupName": "close", "strategy": "cluster"},
    ]
    aws_proxy.inject(replies.listing("placementGroupSet", groups), action="DescribePlacementGroups")
    rule, partition = "aws-placement-group-unusable", "placementGroupPartition"
    specs.passes(placementGroupName="close")
    specs.passes(placementGroupName="racks", placementGroupPartition=3)
    assert '"racks"' in specs.denied(rule, "placementGroupName", placementGroupName="rack")
    specs.denied(rule, partition, placementGroupName="racks", placementGroupPartition=4)
    specs.denied(rule, partition, placementGroupName="close", placementGroupPartition=1)


def test_the_capacity_reservation_must_fit(specs, aws_proxy):
    def reservation(number, **changes):
        reserved = f"cr-{number:017x}"
        fitting = {"state": "active", "instanceType": "m6i.xlarge", "availabilityZone": ZONE_A}
        item = {"capacityReservationId": reserved, **fitting, **changes}
        aws_proxy.inject(
            replies.listing("capacityReservationSet", [item]),
            lambda request: request.params.get("CapacityReservationId.1") == reserved,
        )
        return reserved

    specs.passes(capacityReservationId=reservation(1))
    unusable = {
        "is expired": reservation(2, state="expired"),
        "is for m5.large": reservation(3, instanceType="m5.large"),
        f"is in {ZONE_B}": reservation(4, availabilityZone=ZONE_B),
        "does not exist": "cr-0123456789abcdef0",
    }
    not_found = aws_error("InvalidCapacityReservationId.NotFound")
    aws_proxy.inject(not_found, action="DescribeCapacityReservations")
    rule, field = "aws-capacity-reservation-unusable", "capacityReservationId"
    for fault, reserved in unusable.items():
        assert fault in specs.denied(rule, field, capacityReservationId=reserved)


def test_a_disabled_kms_key_is_denied_and_an_unseen_one_warns(specs, aws):
    kms = aws.client("kms")
    enabled, disabled = (kms.create_key()["KeyMetadata"] for _ in range(2))
    kms.create_alias(AliasName="alias/nodes", TargetKeyId=enabled["KeyId"])
    kms.disable_key(KeyId=disabled["KeyId"])

    def under(**key):
        return {"blockDevices": root_volume(encrypted=True, kmsKey=key)}

    rule, field = "aws-kms-key-unusable", "blockDevices[0].ebs.kmsKey"
    specs.passes(**under(id="alias/nodes"))
    specs.passes(**under(arn=enabled["Arn"]))
    assert "Disabled" in specs.denied(rule, f"{field}.arn", **under(arn=disabled["Arn"]))
    specs.warned(rule, f"{field}.id", **under(id="alias/unseen"))


def test_all_faults_come_back_at_once_and_only_reads_are_sent(specs, kubectl, aws_proxy):
    broken = machine(
        "aws",
        ami=ami(amis.MISSING),
        instanceType="m6i.xlarg",
        subnet=by_name_tag("none"),
        securityGroups=[by_name_tag("none")],
        keyName="none",
        iamInstanceProfile={"id": "none"},
    )
    faults = {
        "aws-ami-not-found": "ami.id",
        "aws-instance-type-not-found": "instanceType",
        "aws-subnet-not-found": "subnet",
        "aws-security-group-not-found": "securityGroups",
        "aws-key-pair-not-found": "keyName",
        "aws-instance-profile-not-found": "iamInstanceProfile.id",
    }
    expected = {(rule, f"{MACHINE_SPEC}.{field}") for rule, field in faults.items()}
    assert_denied(kubectl.apply(broken), expected)
    # Not even a dry run of the launch, which an organisation's policy may refuse on its own.
    assert all(call.action.startswith(("Describe", "Get")) for call in aws_proxy.calls())


def test_the_stock_defaults_are_stored_and_checked(specs, kube, aws_proxy):
    bare = machine(
        "aws",
        instanceType=DROP,
        credentialsSecret=DROP,
        userDataSecret=DROP,
        placement={"availabilityZone": ZONE_A},
        ami=ami(amis.ARM64 if platform.machine() == "aarch64" else amis.X86_64),
    )
    stored = provider_spec(assert_admitted(kube.create(bare)))
    assert stored["instanceType"] == (
        "m6g.large" if platform.machine() == "aarch64" else "m5.large"
    )
    assert stored["credentialsSecret"] == {"name": names.AWS_SECRET}
    assert stored["userDataSecret"] == {"name": "worker-user-data"}
    assert stored["placement"] == placed_in(ZONE_A)
    asked = aws_proxy.calls(action="DescribeInstanceTypes")
    assert {call.params["InstanceType.1"] for call in asked} == {stored["instanceType"]}


def test_a_control_plane_set_is_checked_in_each_failure_domain(specs, kube):
    assert_admitted(kube.create(control_plane_machine_set("aws"), dry_run=True))

    domains = [aws_failure_domain(zone) for zone in (ZONE_A, "us-east-1c", ZONE_B)]
    broken = control_plane_machine_set("aws", failure_domains=domains, ami=ami(amis.MISSING))
    template = CPMS_SPEC.removesuffix(f".{MACHINE_SPEC}")
    result = kube.create(broken, dry_run=True)
    assert_denied(
        result,
        {
            ("aws-ami-not-found", f"{CPMS_SPEC}.ami.id"),
            ("aws-subnet-not-found", f"{template}.failureDomains.aws[1].subnet"),
        },
    )
    assert len(result.denials) == 2


def test_an_edit_of_a_live_machine_passes_if_the_instance_confirms_it(specs, kube, aws):
    def live(role, *, terminated=False):
        """Its spec says m6i.xlarge, but its instance has been resized."""
        stored = kube.create(machine("aws", role=role)).check()
        instance_id = aws.launch_machine(stored, InstanceType="m6i.2xlarge")["InstanceId"]
        if terminated:
            aws.ec2.terminate_instances(InstanceIds=[instance_id])
        return make_live(kube, stored, instance_id)

    def edit(obj, **changes):
        return kube.patch(obj, spec_patch(obj, **changes), dry_run=True)

    def on(rule, field):
        return {(rule, f"{MACHINE_SPEC}.{field}")}

    master, worker, gone = live("master"), live("worker"), live("master", terminated=True)
    guard = "control-plane-boot-edit"
    assert_admitted(edit(master, instanceType="m6i.2xlarge"))
    assert_denied(edit(master, instanceType="m6i.4xlarge"), on(guard, "instanceType"))
    assert_denied(edit(master, ami=ami(amis.X86_64_NEWER)), on(guard, "ami.id"))
    assert_denied(edit(gone, instanceType="m6i.2xlarge"), on(guard, "instanceType"))

    assert_admitted(edit(worker, instanceType="m6i.2xlarge"))
    assert_admitted(edit(worker, instanceType="m5.large"), on("live-edit-ignored", "instanceType"))
    assert_admitted(edit(worker, tags=[{"name": "team", "value": "payments"}]))

    moved = edit(worker, placement={"region": "us-west-2", "availabilityZone": "us-west-2a"})
    assert on("live-edit-loses-instance", "placement.region") <= pairs(moved.denials)


def test_a_vanished_ami_locks_nobody_out(aws_cluster, aws, product):
    kube = aws_cluster
    stored_set = kube.create(machine_set("aws", replicas=2)).check()
    stored = make_live(kube, kube.create(machine("aws")).check())
    aws.ec2.deregister_image(ImageId=amis.X86_64)
    product.serve()

    # Whether these also warn depends on what the cache holds by then.
    assert_admitted(kube.patch(stored_set, {"metadata": {"labels": {"team": "payments"}}}), ANY)
    assert_admitted(kube.scale(stored_set, 1), ANY)
    assert_admitted(kube.delete(stored), ANY)
    assert_admitted(kube.patch(stored, {"metadata": {"finalizers": None}}), ANY)

    missing = {("aws-ami-not-found", f"{MACHINE_SPEC}.ami.id")}
    assert_denied(kube.create(machine("aws")), missing)
    assert_admitted(kube.as_user(names.MACHINE_CONTROLLER).create(machine("aws")), missing)


def test_what_the_provider_can_do_without_may_be_left_out(specs):
    specs.passes(blockDevices=DROP, tags=DROP, placement={"region": names.AWS_REGION})
    specs.passes(blockDevices=root_volume(iops=0, kmsKey={"arn": ""}), keyName="")
