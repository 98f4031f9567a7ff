"""A layer before moto that behaves as EC2 is documented to, where moto does not.

Time passes in polls, not seconds, so no test depends on the machine's speed. A poll is a
DescribeInstances call, or a deletion that is refused because of a dependency.
"""

import copy
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from xml.etree.ElementTree import Element

from bed.aws import wire
from bed.aws.moto import Moto
from bed.aws.replies import ec2_reply
from bed.proxy.faults import Forward, Request, aws_error
from bed.proxy.recorder import Proxy
from bed.support import Json
from bed.web import Response

STATE_CODES = {"pending": 0, "shutting-down": 32}
PAGED = {
    "DescribeInstances": "reservationSet",
    "DescribeNetworkInterfaces": "networkInterfaceSet",
    "DescribeSecurityGroups": "securityGroupInfo",
    "DescribeVolumes": "volumeSet",
}
# EC2 matches any of a filter's values. For these, moto wants all of them.
ANY_OF = {
    "DescribeNetworkInterfaces": {
        "tag-key": "tagSet/item/key",
        "group-id": "groupSet/item/groupId",
    },
    "DescribeVolumes": {"tag-key": "tagSet/item/key"},
}
ID_LISTS = ("InstanceId", "NetworkInterfaceId", "GroupId", "VolumeId")


class RefusedError(Exception):
    def __init__(self, code: str, message: str, status: int = 400) -> None:
        self.fault = aws_error(code, status, message)


@dataclass
class Transition:
    state: str
    until: int  # the last poll that sees it


class RealEc2:
    """Set a scene up through `client`. The public attributes may be changed at any time."""

    def __init__(self, moto: Moto) -> None:
        self.slow_polls = 2  # that see an instance pending, or shutting down
        self.unseen_polls = 0  # that do not see a new instance at all
        self.lingering_polls = 1  # for which a group stays in use after its last interface went
        self.page_size = 3
        self.throttle_every = 0  # every nth call is throttled

        self.proxy = Proxy({"aws": moto.url})
        self.proxy.inject(self._answer, lambda request: request.aws_scope[2] == "ec2")
        self.proxy.inject(self._answer, action="RegisterTargets")
        self.client = moto.client("ec2", url=self.proxy.url)

        self._moto = moto.ec2
        self._lock = threading.Lock()
        self._calls = self._polls = 0
        self._transitions: dict[str, Transition] = {}
        self._unseen_until: dict[str, int] = {}
        self._lingering_until: dict[str, int] = {}
        self._goes_with_instance: dict[str, bool] = {}  # by interface
        self._launches: dict[str, tuple[dict[str, str], Element]] = {}  # by client token
        self._made_at: dict[str, str] = {}
        self._pages: dict[str, Element] = {}

    def backdate(self, resource_id: str, age: timedelta) -> None:
        """Make an instance or a volume that old."""
        self._made_at[resource_id] = (datetime.now(UTC) - age).strftime("%Y-%m-%dT%H:%M:%S.000Z")

    def settle(self) -> None:
        """Let everything that is under way finish."""
        with self._lock:
            self._poll(self.unseen_polls + self.slow_polls + 1)
            self._poll(self.lingering_polls + 1)

    def _answer(self, request: Request, forward: Forward) -> Response:
        handlers: dict[str, Callable[[Request, Forward], Response]] = {
            **dict.fromkeys(PAGED, self._describe),
            "RunInstances": self._run_instances,
            "TerminateInstances": self._terminate_instances,
            "CreateTags": self._create_tags,
            "RegisterTargets": self._register_targets,
            "DeleteNetworkInterface": self._delete_interface,
            "DeleteVolume": self._delete_volume,
            "DeleteSecurityGroup": self._delete_group,
        }
        with self._lock:
            self._calls += 1
            try:
                if self.throttle_every and self._calls % self.throttle_every == 0:
                    raise RefusedError("RequestLimitExceeded", "Request limit exceeded.", 503)
                if request.action not in handlers or request.params.get("DryRun") == "true":
                    return forward(request)
                return handlers[request.action](request, forward)
            except RefusedError as refusal:
                return refusal.fault(request, forward)

    # Time.

    def _poll(self, count: int = 1) -> None:
        self._polls += count
        for instance_id, transition in list(self._transitions.items()):
            if self._polls > transition.until:
                del self._transitions[instance_id]
                if transition.state == "shutting-down":
                    self._finish_termination(instance_id)

    def _unseen(self, instance_id: str) -> bool:
        return self._polls <= self._unseen_until.get(instance_id, -1)

    def _require_seen(self, ids: list[str]) -> None:
        for unseen in filter(self._unseen, ids):
            raise _no_such_instance(unseen)

    # Listing.

    def _describe(self, request: Request, forward: Forward) -> Response:
        params = request.params
        if token := params.get("NextToken"):
            if token not in self._pages:
                raise RefusedError("InvalidPaginationToken", "The token is not valid")
            return self._page(request, copy.deepcopy(self._pages[token]))
        by_id = any(wire.members(params, name) for name in ID_LISTS)
        if by_id and "MaxResults" in params:
            raise RefusedError("InvalidParameterCombination", "Ids cannot go with maxResults")

        tokens = states = None
        if request.action == "DescribeInstances":
            self._poll()
            self._require_seen(wire.members(params, "InstanceId"))
            request, tokens = wire.take_filter(request, "client-token")
            request, states = wire.take_filter(request, "instance-state-name")
            if not by_id:  # moto's own pages would end the listing early
                request = wire.with_params(request, request.params | {"MaxResults": "1000"})
        wanted = {}
        for name, path in ANY_OF.get(request.action, {}).items():
            request, wanted[path] = wire.take_filter(request, name)
        response = forward(request)
        if not response.ok:
            return response

        root = wire.parse(response)
        items = wire.child(root, PAGED[request.action])
        for path, values in wanted.items():
            if values is not None:
                items[:] = [i for i in items if any(e.text in values for e in i.iterfind(path))]
        if request.action == "DescribeInstances":
            items[:] = [item for item in items if self._show(item, tokens, states)]
        for volume in root.iterfind("volumeSet/item"):
            self._show_age(volume, "volumeId", "createTime")
        return wire.reply(root) if by_id else self._page(request, root)

    def _show(
        self, reservation: Element, tokens: list[str] | None, states: list[str] | None
    ) -> bool:
        """Leaves the instances that are visible and wanted, and says whether there are any."""
        instances = wire.child(reservation, "instancesSet")
        for instance in instances:
            self._show_state(instance)
        instances[:] = [
            instance
            for instance in instances
            if not self._unseen(instance.findtext("instanceId", ""))
            and (tokens is None or instance.findtext("clientToken") in tokens)
            and (states is None or instance.findtext("instanceState/name") in states)
        ]
        return len(instances) > 0

    def _show_state(self, instance: Element) -> None:
        self._show_age(instance, "instanceId", "launchTime")
        state = wire.child(instance, "instanceState")
        if state.findtext("name") == "terminated":
            wire.drop(instance, "subnetId", "vpcId", "privateIpAddress", "ipAddress")
            wire.drop(instance, "networkInterfaceSet", "groupSet")
        elif transition := self._transitions.get(instance.findtext("instanceId", "")):
            wire.child(state, "name").text = transition.state
            wire.child(state, "code").text = str(STATE_CODES[transition.state])

    def _show_age(self, item: Element, id_field: str, time_field: str) -> None:
        if made_at := self._made_at.get(item.findtext(id_field, "")):
            wire.child(item, time_field).text = made_at

    def _page(self, request: Request, root: Element) -> Response:
        name = PAGED[request.action]
        size = min(self.page_size, int(request.params.get("MaxResults", self.page_size)))
        wire.drop(root, "nextToken")
        if len(wire.child(root, name)) > size:
            token = uuid.uuid4().hex
            self._pages[token] = copy.deepcopy(root)
            del wire.child(self._pages[token], name)[:size]
            del wire.child(root, name)[size:]
            wire.child(root, "nextToken").text = token
        return wire.reply(root)

    # Launching.

    def _run_instances(self, request: Request, forward: Forward) -> Response:
        params = request.params
        token = params.get("ClientToken") or uuid.uuid4().hex
        if len(token) > 64:
            raise RefusedError("InvalidParameterValue", "The client token is too long")
        if token not in self._launches:
            response = forward(request)
            if not response.ok:
                return response
            self._launches[token] = (params, wire.parse(response))
            for launched in self._launches[token][1].iterfind("instancesSet/item/instanceId"):
                self._finish_launch(launched.text or "", params)

        first_params, root = self._launches[token]
        if params != first_params:
            raise RefusedError("IdempotentParameterMismatch", "The token had other parameters")
        for instance in root.iterfind("instancesSet/item"):
            state = self._instance(instance.findtext("instanceId", ""))["State"]
            if state["Name"] == "terminated":
                raise RefusedError("IdempotentInstanceTerminated", "The token's instance has ended")
            shown = wire.child(instance, "instanceState")
            wire.child(shown, "name").text = state["Name"]
            wire.child(shown, "code").text = str(state["Code"])
            self._show_state(instance)
        return wire.reply(root)

    def _finish_launch(self, instance_id: str, params: dict[str, str]) -> None:
        """Applies the parameters that moto ignores."""
        seen_after = self._polls + self.unseen_polls
        if self.unseen_polls:
            self._unseen_until[instance_id] = seen_after
        self._transitions[instance_id] = Transition("pending", seen_after + self.slow_polls)
        if params.get("DisableApiTermination") == "true":
            self._moto.modify_instance_attribute(
                InstanceId=instance_id, DisableApiTermination={"Value": True}
            )

        tags = [
            {"Key": tag["Key"], "Value": tag.get("Value", "")}
            for specification in wire.structures(params, "TagSpecification").values()
            if specification["ResourceType"] == "network-interface"
            for tag in wire.structures(specification, "Tag").values()
        ]
        asked = {
            int(fields.get("DeviceIndex", 0)): fields
            for fields in wire.structures(params, "NetworkInterface").values()
        }
        for interface in self._interfaces("attachment.instance-id", instance_id):
            interface_id = interface["NetworkInterfaceId"]
            fields = asked.get(interface["Attachment"]["DeviceIndex"], {})
            is_new = "NetworkInterfaceId" not in fields
            kept = fields.get("DeleteOnTermination") == "false"
            self._goes_with_instance[interface_id] = is_new and not kept
            if is_new and tags:
                self._moto.create_tags(Resources=[interface_id], Tags=tags)

    def _create_tags(self, request: Request, forward: Forward) -> Response:
        self._require_seen(wire.members(request.params, "ResourceId"))
        return forward(request)

    def _register_targets(self, request: Request, forward: Forward) -> Response:
        for target in wire.structures(request.params, "Targets.member").values():
            if target["Id"] in self._transitions:
                raise RefusedError("InvalidTarget", f"{target['Id']} is not in a running state")
        return forward(request)

    # Deleting.

    def _terminate_instances(self, request: Request, _: Forward) -> Response:
        ids = wire.members(request.params, "InstanceId")
        self._require_seen(ids)
        live = [each for each in ids if self._instance(each)["State"]["Name"] != "terminated"]
        for instance_id in live:
            attribute = self._moto.describe_instance_attribute(
                InstanceId=instance_id, Attribute="disableApiTermination"
            )
            if attribute["DisableApiTermination"].get("Value"):
                raise RefusedError("OperationNotPermitted", f"{instance_id} may not be terminated")
        for instance_id in live:
            under_way = self._transitions.get(instance_id)
            if not under_way or under_way.state != "shutting-down":
                until = self._polls + self.slow_polls
                self._transitions[instance_id] = Transition("shutting-down", until)
        items = "".join(
            f"<item><instanceId>{each}</instanceId><currentState><name>"
            f"{'shutting-down' if each in live else 'terminated'}</name></currentState></item>"
            for each in ids
        )
        return ec2_reply(request, instancesSet=items)

    def _finish_termination(self, instance_id: str) -> None:
        """moto sees to the volumes, but leaves every interface attached."""
        interfaces = self._interfaces("attachment.instance-id", instance_id)
        kept = [
            interface
            for interface in interfaces
            if not self._goes_with_instance.get(
                interface["NetworkInterfaceId"], interface["Attachment"]["DeviceIndex"] == 0
            )
        ]
        if kept and kept == interfaces:  # moto will not detach an instance's last interface
            spare = self._moto.create_network_interface(SubnetId=kept[0]["SubnetId"])
            spare_id = spare["NetworkInterface"]["NetworkInterfaceId"]
            self._moto.attach_network_interface(
                NetworkInterfaceId=spare_id, InstanceId=instance_id, DeviceIndex=len(kept)
            )
        for interface in kept:
            self._moto.detach_network_interface(
                AttachmentId=interface["Attachment"]["AttachmentId"]
            )
        self._moto.terminate_instances(InstanceIds=[instance_id])
        for interface in self._interfaces("attachment.instance-id", instance_id):
            self._moto.delete_network_interface(NetworkInterfaceId=interface["NetworkInterfaceId"])
        self._linger(interfaces)

    def _linger(self, interfaces: list[Json]) -> None:
        for interface in interfaces:
            for group in interface["Groups"]:
                self._lingering_until[group["GroupId"]] = self._polls + self.lingering_polls

    def _delete_interface(self, request: Request, forward: Forward) -> Response:
        interface_id = request.params["NetworkInterfaceId"]
        found = self._interfaces("network-interface-id", interface_id)
        if any(interface.get("Attachment") for interface in found):
            raise self._in_use("InvalidNetworkInterface.InUse", f"{interface_id} is in use.")
        self._linger(found)
        return forward(request)

    def _delete_volume(self, request: Request, forward: Forward) -> Response:
        volume_id = request.params["VolumeId"]
        found = self._moto.describe_volumes(Filters=_filter("volume-id", volume_id))["Volumes"]
        if any(volume.get("Attachments") for volume in found):
            raise self._in_use("VolumeInUse", f"Volume {volume_id} is currently attached")
        return forward(request)

    def _delete_group(self, request: Request, forward: Forward) -> Response:
        group_id = request.params["GroupId"]
        groups = {g["GroupId"]: g for g in self._moto.describe_security_groups()["SecurityGroups"]}
        group = groups.pop(group_id, None)
        if group and group["GroupName"] == "default":
            raise RefusedError("CannotDelete", f"{group_id} cannot be deleted by a user")
        named = {
            pair["GroupId"]
            for other in groups.values()
            for rule in other["IpPermissions"] + other["IpPermissionsEgress"]
            for pair in rule["UserIdGroupPairs"]
        }
        lingers = self._polls < self._lingering_until.get(group_id, 0)
        if group and (lingers or group_id in named or self._interfaces("group-id", group_id)):
            raise self._in_use("DependencyViolation", f"resource {group_id} has a dependent object")
        return forward(request)

    def _in_use(self, code: str, message: str) -> RefusedError:
        self._poll()
        return RefusedError(code, message)

    # What moto has.

    def _instance(self, instance_id: str) -> Json:
        found = self._moto.describe_instances(Filters=_filter("instance-id", instance_id))
        if not found["Reservations"]:
            raise _no_such_instance(instance_id)
        return found["Reservations"][0]["Instances"][0]

    def _interfaces(self, name: str, value: str) -> list[Json]:
        found = self._moto.describe_network_interfaces(Filters=_filter(name, value))
        return found["NetworkInterfaces"]


def _filter(name: str, value: str) -> list[Json]:
    return [{"Name": name, "Values": [value]}]


def _no_such_instance(instance_id: str) -> RefusedError:
    return RefusedError("InvalidInstanceID.NotFound", f"'{instance_id}' does not exist")
