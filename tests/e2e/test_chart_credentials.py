"""The chart's read-only AWS credentials, in each mode of the Cloud Credential Operator."""

from contextlib import closing

import pytest

from bed.kube import optional
from bed.kube.client import ref
from bed.kube.helm import RELEASE_NAMESPACE, Helm, only
from bed.kube.release import Release
from bed.manifests import SET_SPEC, machine_set
from bed.proxy import faults
from bed.support import BedError, wait_for
from bed.verdict import pairs

REQUEST = {"aws.readOnlyCredentials.credentialsRequest.enabled": True}
ROLE = "arn:aws:iam::123456789012:role/read-only"
WITH_ROLE = REQUEST | {"aws.readOnlyCredentials.credentialsRequest.roleArn": ROLE}


def test_the_request_lies_where_its_failure_cannot_block_an_upgrade(tmp_path):
    objects = Helm(tmp_path).template(REQUEST)
    request = only(objects, "CredentialsRequest")
    assert request["metadata"]["namespace"] == RELEASE_NAMESPACE
    pods = [obj["spec"]["template"]["spec"] for obj in objects if obj["kind"] == "Deployment"]
    assert set(request["spec"]["serviceAccountNames"]) == {p["serviceAccountName"] for p in pods}
    for pod in pods:
        (volume,) = (volume for volume in pod["volumes"] if volume["name"] == "aws-read-only")
        assert volume["secret"]["secretName"] == request["spec"]["secretRef"]["name"]


@pytest.mark.parametrize("tool", ["helm3", "helm4"])
def test_the_admin_key_is_never_asked_for(kube, tmp_path, tool):
    def kinds(values=REQUEST):
        helm = Helm(tmp_path, kube.kubeconfig, tool)
        served = "--api-versions=operator.openshift.io/v1/CloudCredential"
        return {obj["kind"] for obj in helm.template(values, "--dry-run=server", served)}

    optional.install(kube, "CloudCredential", "CredentialsRequest")
    settings = kube.create(optional.manifest("CloudCredential", "cluster", "")).check()
    admin_key = ref("Secret", "aws-creds", "kube-system")
    admin_key["metadata"]["annotations"] = {"cloudcredential.openshift.io/mode": "passthrough"}
    assert "CredentialsRequest" in kinds()

    kube.create(admin_key).check()
    try:
        with pytest.raises(BedError, match="passthrough mode"):
            kinds()
    finally:
        kube.delete(admin_key).check()

    kube.patch(settings, {"spec": {"credentialsMode": "Passthrough"}}).check()
    with pytest.raises(BedError, match="passthrough mode"):
        kinds()
    assert "CredentialsRequest" not in kinds(WITH_ROLE)


def test_a_role_needs_the_token(tmp_path):
    with pytest.raises(BedError, match=r"needs aws\.webIdentityToken\.enabled"):
        Helm(tmp_path).template(WITH_ROLE | {"aws.webIdentityToken.enabled": False})


def test_a_role_works_with_no_operator(aws_cluster, aws_proxy, tmp_path):
    def is_stock(request):
        return (
            request.action == "DescribeKeyPairs" and "x-amz-security-token" not in request.headers
        )

    def denials():
        return pairs(aws_cluster.create(machine_set("aws", keyName="gone"), dry_run=True).denials)

    aws_proxy.inject(faults.aws_error("UnauthorizedOperation", 403), is_stock)
    with closing(Release(aws_cluster, tmp_path, {"AWS_ENDPOINT_URL": aws_proxy.url})) as release:
        release.install(WITH_ROLE)
        assert wait_for("a denial", denials) == {("aws-key-pair-not-found", f"{SET_SPEC}.keyName")}
    assert aws_proxy.calls(action="AssumeRoleWithWebIdentity")[0].params["RoleArn"] == ROLE
