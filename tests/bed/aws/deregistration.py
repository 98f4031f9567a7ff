"""EC2's deregistration protection, which moto lacks, as a rule for a proxy."""

from xml.etree.ElementTree import Element

from bed.aws import wire
from bed.aws.replies import ec2_reply
from bed.proxy.faults import Forward, Request, aws_error
from bed.web import Response

ENABLE = "EnableImageDeregistrationProtection"
DISABLE = "DisableImageDeregistrationProtection"


class DeregistrationProtection:
    def __init__(self) -> None:
        self._states: dict[str, str] = {}  # by AMI

    def __call__(self, request: Request, forward: Forward) -> Response:
        image = request.params.get("ImageId", "")
        if request.action in (ENABLE, DISABLE):
            if request.params.get("DryRun") == "true":
                return aws_error("DryRunOperation", 412)(request, forward)
            cooldown = "with" if request.params.get("WithCooldown") == "true" else "without"
            state = f"enabled-{cooldown}-cooldown" if request.action == ENABLE else "disabled"
            self._states[image] = state
            return ec2_reply(request, **{"return": state})
        if request.action == "DeregisterImage" and self._state(image) != "disabled":
            return aws_error("OperationNotPermitted")(request, forward)
        response = forward(request)
        if request.action != "DescribeImages" or not response.ok:
            return response
        root = wire.parse(response)
        for item in root.iterfind("imagesSet/item"):
            self._describe(item)
        return wire.reply(root)

    def _state(self, image: str) -> str:
        return self._states.get(image, "disabled")

    def _describe(self, item: Element) -> None:
        wire.child(item, "deregistrationProtection").text = self._state(
            item.findtext("imageId", "")
        )
