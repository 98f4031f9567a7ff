"""The layer before moto. If it were as lenient as moto, the tests on it would prove little."""

from collections.abc import Callable
from typing import Any

import pytest
from botocore.exceptions import ClientError

from bed.aws.real_ec2 import RealEc2


def refusal(call: Callable[..., object], **params: Any) -> str:
    with pytest.raises(ClientError) as raised:
        call(**params)
    return raised.value.response["Error"]["Code"]


def states(ec2: RealEc2, **params: Any) -> dict[str, str]:
    pages = ec2.client.get_paginator("describe_instances").paginate(**params)
    return dict(pages.search("Reservations[].Instances[].[InstanceId, State.Name]"))


def test_nothing_in_use_can_be_deleted_until_its_instance_has_gone(ec2, aws_scene):
    client, before = ec2.client, aws_scene.left()
    instance = aws_scene.instance("a")
    interface = aws_scene.interface("second", instance=instance)
    volume = aws_scene.volume("data", instance=instance)
    in_use = refusal(client.delete_network_interface, NetworkInterfaceId=interface)
    assert in_use == "InvalidNetworkInterface.InUse"
    assert refusal(client.delete_volume, VolumeId=volume) == "VolumeInUse"
    group = {"GroupId": aws_scene.node_group}
    assert refusal(client.delete_security_group, **group) == "DependencyViolation"

    client.terminate_instances(InstanceIds=[instance])
    seen = [states(ec2)[instance] for _ in range(3)]
    assert seen == ["shutting-down", "shutting-down", "terminated"]
    assert aws_scene.left() - before == {interface, volume}

    client.delete_volume(VolumeId=volume)
    client.delete_network_interface(NetworkInterfaceId=interface)
    assert refusal(client.delete_security_group, **group) == "DependencyViolation"  # it lingers
    client.delete_security_group(**group)

    aws_scene.allow(aws_scene.group("other"), aws_scene.lb_group, "egress")
    named = refusal(client.delete_security_group, GroupId=aws_scene.lb_group)
    assert named == "DependencyViolation"


def test_a_launch_is_idempotent_and_shows_late(ec2, aws_scene):
    aws_scene.instance("other")
    ec2.unseen_polls = 2
    tags = [{"Key": "team", "Value": "a"}]
    launch = {
        "ClientToken": "token",
        "DisableApiTermination": True,
        "TagSpecifications": [{"ResourceType": "network-interface", "Tags": tags}],
    }
    instance = aws_scene.instance("a", **launch)
    assert aws_scene.instance("a", **launch) == instance
    mismatch = refusal(aws_scene.instance, name="a", InstanceType="m6i.large", **launch)
    assert mismatch == "IdempotentParameterMismatch"

    unseen = refusal(ec2.client.describe_instances, InstanceIds=[instance])
    assert unseen == "InvalidInstanceID.NotFound"
    by_token = [{"Name": "client-token", "Values": ["token"]}]
    seen = [states(ec2, Filters=by_token) for _ in range(4)]
    assert seen == [{}, {instance: "pending"}, {instance: "pending"}, {instance: "running"}]

    ids = [aws_scene.launch_interface(instance)]
    interfaces = ec2.client.describe_network_interfaces(NetworkInterfaceIds=ids)
    assert interfaces["NetworkInterfaces"][0]["TagSet"] == tags
    protected = refusal(ec2.client.terminate_instances, InstanceIds=[instance])
    assert protected == "OperationNotPermitted"


def test_listings_come_in_pages_and_can_be_throttled(ec2, aws_scene):
    volumes = [aws_scene.volume(f"v{number}") for number in range(4)]
    pages = ec2.client.get_paginator("describe_volumes").paginate()
    listed = [[volume["VolumeId"] for volume in page["Volumes"]] for page in pages]
    assert listed == [volumes[:3], volumes[3:]]
    ec2.throttle_every = 1
    assert refusal(ec2.client.describe_volumes) == "RequestLimitExceeded"
