"""The names that the cluster, the clouds and the manifests of the bed agree on."""

INFRA_ID = "demo-x7k2p"
NAMESPACE = "openshift-machine-api"
RECONCILER = "machineguard-reconciler"

CLUSTER_LABEL = "machine.openshift.io/cluster-api-cluster"
ROLE_LABEL = "machine.openshift.io/cluster-api-machine-role"
TYPE_LABEL = "machine.openshift.io/cluster-api-machine-type"
SET_LABEL = "machine.openshift.io/cluster-api-machineset"
FINALIZER = "machine.machine.openshift.io"
MACHINE_CONTROLLER = f"system:serviceaccount:{NAMESPACE}:machine-api-controllers"

AWS_SECRET = "aws-cloud-credentials"
OPENSTACK_SECRET = "openstack-cloud-credentials"

# The addresses that float between the ports of an OpenStack cluster, inside machines-subnet.
API_VIP, INGRESS_VIP = "10.0.0.5", "10.0.0.7"

AWS_REGION = "us-east-1"
AWS_ZONES = ("us-east-1a", "us-east-1b")
AWS_SECURITY_GROUPS = (f"{INFRA_ID}-node", f"{INFRA_ID}-lb")
AWS_KEY_PAIR = f"{INFRA_ID}-key"
# Two keys, so that a recorded request shows where its credentials came from.
AWS_SECRET_KEY_ID = "AKIAFROMTHESECRET000"
AWS_AMBIENT_KEY_ID = "AKIAAMBIENT000000000"


def aws_subnet_name(zone: str) -> str:
    return f"{INFRA_ID}-subnet-private-{zone}"


def aws_profile_name(role: str) -> str:
    return f"{INFRA_ID}-{role}-profile"
