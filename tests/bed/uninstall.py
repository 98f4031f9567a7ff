"""What one round of `openshift-install destroy cluster` does to images.

It follows the installer's pkg/destroy, which repeats the round until nothing is refused.
"""

from typing import Any
from urllib.parse import quote

from botocore.exceptions import ClientError

from bed.openstack.resources import Resources


def glance_round(project: Resources, infra_id: str) -> dict[str, bool]:
    """For each image that it selects, by name, whether it was deleted."""
    tag = quote(f"openshiftClusterID={infra_id}")
    return {
        image["name"]: project.request("DELETE", "glance", f"/v2/images/{image['id']}").ok
        for image in project.get("glance", f"/v2/images?tag={tag}")["images"]
    }


def ec2_round(ec2: Any, infra_id: str, cluster_id: str) -> dict[str, bool]:
    """The same, by AMI id. `cluster_id` is the UUID in the ClusterVersion."""
    selectors = [
        {"Key": f"kubernetes.io/cluster/{infra_id}", "Value": "owned"},
        {"Key": "openshiftClusterID", "Value": cluster_id},
        {"Key": f"sigs.k8s.io/cluster-api-provider-aws/cluster/{infra_id}", "Value": "owned"},
    ]
    return {
        image["ImageId"]: deregisters(ec2, image["ImageId"])
        for image in ec2.describe_images()["Images"]
        if any(tag in selectors for tag in image.get("Tags", []))
    }


def deregisters(ec2: Any, image: str) -> bool:
    try:
        ec2.deregister_image(ImageId=image)
    except ClientError as error:
        if error.response["Error"]["Code"] != "OperationNotPermitted":
            raise
        return False
    return True
