"""Tenants of one management cluster stay apart. Every address here is the bed's, on loopback."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
import yaml

from bed import names
from bed.aws import amis
from bed.kube.client import ref
from bed.manifests import secret
from bed.openstack.front import Front
from bed.proxy.faults import aws_error, edit_json, hang, status
from bed.proxy.recorder import Proxy
from bed.support import HOST, wait_for
from bed.tenant import CAPA_NAMESPACE, HOSTED, AwsTenant, OpenStackTenant
from bed.verdict import ANY, assert_admitted, assert_denied, pairs
from bed.web import Response

SPEC = "spec.template.spec"
AMI_DENIED = {("aws-ami-not-found", f"{SPEC}.ami.id")}
IMAGE_DENIED = {("openstack-image-not-found", f"{SPEC}.image.filter.name")}
HUB, BLUE = "111111111111", "222222222222"
EXTERNAL_ID = "never-to-be-shown"
FLAG = "--tenant-endpoint"


def arn(account):
    return f"arn:aws:iam::{account}:role/capa"


def role(tenant, account, source, **settings):
    spec = {"roleARN": arn(account), "sourceIdentityRef": source, "allowedNamespaces": {}}
    return tenant.manifest("AWSClusterRoleIdentity", f"role-{account}", spec | settings)


def reference(identity):
    return {"kind": identity["kind"], "name": identity["metadata"]["name"]}


def use_chain(tenant):
    """The tenant's keys, then a role in the hub's account, then one in blue's."""
    hub = role(tenant, HUB, reference(tenant.credentials()[1]))
    settings = {"externalID": EXTERNAL_ID, "sessionName": "blue", "durationSeconds": 1800}
    blue = role(tenant, BLUE, reference(hub), inlinePolicy='{"Statement":[]}', **settings)
    tenant.store(hub, blue, tenant.provider_cluster(identityRef=reference(blue)))


def serve(product, *flags, **options):
    return product.serve(*flags, register=False, **options)


def review(server, tenant, **changes):
    """Of the tenant's template, with an image that is denied exactly if the cloud was reached."""
    wrong = {
        "AWS": {"ami": {"id": amis.MISSING}},
        "OpenStack": {"image": {"filter": {"name": "x"}}},
    }
    return server.validate(tenant.template(**(wrong[tenant.platform] | changes)))


def why_unchecked(result):
    assert_admitted(result, ANY)
    return result.said("fact-unknown")


def in_use(*tenants):
    for tenant in tenants:
        tenant.store(tenant.deployment())


def clouds_secret(tenant, cloud, **more):
    file = yaml.safe_dump({"clouds": {"openstack": cloud}})
    return secret("cloud", {"clouds.yaml": file} | more, tenant.namespace)


def test_a_chain_of_roles_leads_to_the_last_ones_account(aws_tenant, aws, aws_proxy, product):
    use_chain(aws_tenant)
    in_use(aws_tenant)
    issued = aws.client("sts").assume_role(RoleArn=arn(BLUE), RoleSessionName="bed")["Credentials"]
    keys = (issued[key] for key in ("AccessKeyId", "SecretAccessKey", "SessionToken"))
    blue = boto3.Session(*keys).client("ec2", names.AWS_REGION, endpoint_url=aws.url)
    blue.create_key_pair(KeyName="only-in-blue", KeyType="ed25519")
    server = serve(product, *aws_tenant.flags, "--log-level", "trace")

    result = review(server, aws_tenant, sshKeyName="only-in-blu")
    assert '"only-in-blue"' in result.said("aws-key-pair-not-found")
    review(server, aws_tenant)
    first, last = aws_proxy.calls(action="AssumeRole")
    assert first.aws_scope[0] == names.AWS_SECRET_KEY_ID
    assert (first.params["RoleArn"], first.params["DurationSeconds"]) == (arn(HUB), "900")
    assert not {"ExternalId", "Policy"} & set(first.params)
    sent = [last.params[key] for key in ("ExternalId", "RoleSessionName", "DurationSeconds")]
    assert sent == [EXTERNAL_ID, "blue", "1800"]
    assert last.params["Policy"] == '{"Statement":[]}'
    signers = {call.aws_scope[0] for call in aws_proxy.calls() if call.action != "AssumeRole"}
    assert len(signers | {first.aws_scope[0], last.aws_scope[0]}) == 3
    assert EXTERNAL_ID not in server.log
    assert "role/capa" not in server.metrics()


def test_a_refused_role_is_named_and_expired_credentials_are_renewed(
    aws_tenant, aws_proxy, product
):
    def expired(request, forward):
        reply = forward(request)
        body = re.sub(r"<Expiration>[^<]*", "<Expiration>2001-01-01T00:00:00Z", reply.text)
        return Response(reply.status, body.encode(), reply.headers)

    use_chain(aws_tenant)
    in_use(aws_tenant)
    server = serve(product, *aws_tenant.flags)
    refusal = aws_error("AccessDenied", 403, message=EXTERNAL_ID)
    with aws_proxy.inject(refusal, lambda request: request.params.get("RoleArn") == arn(BLUE)):
        why = why_unchecked(review(server, aws_tenant))
    assert f"role {arn(BLUE)} cannot be assumed" in why
    assert HUB not in why
    assert EXTERNAL_ID not in why + server.log
    assert {call.action for call in aws_proxy.calls()} == {"AssumeRole"}
    assert len(aws_proxy.calls()) <= 4, "the look-ups of one review share the refusal"

    aws_proxy.inject(expired, action="AssumeRole")
    wait_for(
        "the role to be assumed", lambda: pairs(review(server, aws_tenant).denials) >= AMI_DENIED
    )
    aws_proxy.forget()
    review(server, aws_tenant, ami={"id": "ami-0123456789abcdef0"})
    assert aws_proxy.calls(lambda request: request.params.get("RoleArn") == arn(HUB))


def test_our_own_credentials_answer_only_for_the_controller(
    aws_tenant, management, aws, aws_proxy, product, tmp_path
):
    of_controller = AwsTenant(management, aws)
    of_controller.store(*of_controller.surroundings())
    identity = {"kind": "AWSClusterControllerIdentity", "name": "default"}
    of_controller.store(of_controller.provider_cluster(identityRef=identity))
    in_use(aws_tenant, of_controller)
    namespaces = ("--tenant-namespace", f"{aws_tenant.namespace},{of_controller.namespace}")
    assert "--ambient-credentials" in why_unchecked(
        review(serve(product, *namespaces), of_controller)
    )
    assert not aws_proxy.calls()

    read_only = tmp_path / "read-only"
    read_only.write_text("[default]\naws_access_key_id=AKIAREADONLY\naws_secret_access_key=x\n")
    server = serve(
        product, *namespaces, "--ambient-credentials", "--aws-read-only-credentials", read_only
    )
    aws_proxy.inject(aws_error("UnauthorizedOperation", 403), action="DescribeKeyPairs")
    for tenant, key in (
        (of_controller, names.AWS_AMBIENT_KEY_ID),
        (aws_tenant, names.AWS_SECRET_KEY_ID),
    ):
        assert_denied(review(server, tenant), AMI_DENIED, ANY)
        assert {call.aws_scope[0] for call in aws_proxy.calls()} == {key}
        aws_proxy.forget()

    unnamed = f"--hosted-credentials {aws_tenant.namespace}/{HOSTED}=NAMESPACE/SECRET"
    assert unnamed in why_unchecked(server.validate(aws_tenant.node_pool(ami=amis.MISSING)))
    management.delete(aws_tenant.credentials()[0]).check()
    result = wait_for("the Secret to go", lambda: (it := review(server, aws_tenant)).allowed and it)
    assert "does not exist" in result.said("credentials-secret-not-found")
    assert names.AWS_AMBIENT_KEY_ID not in {call.aws_scope[0] for call in aws_proxy.calls()}

    file = "[default]\naws_access_key_id=AKIACAPA\naws_secret_access_key=x\nregion=eu-west-1\n"
    name = "capa-manager-bootstrap-credentials"
    management.create(secret(name, {"credentials": file}, CAPA_NAMESPACE)).check()
    wait_for(
        "the controller's Secret to be used",
        lambda: (
            review(server, of_controller)
            and aws_proxy.calls(lambda it: it.aws_scope[:2] == ("AKIACAPA", names.AWS_REGION))
        ),
    )


def test_credentials_of_another_account_judge_nothing(aws_tenant, aws_proxy, product):
    roles = aws_tenant.hosted_cluster()["spec"]["platform"]["aws"]["rolesRef"]
    elsewhere = aws_tenant.hosted_cluster("blue", rolesRef=dict.fromkeys(roles, arn(BLUE)))
    aws_tenant.store(elsewhere)
    server = serve(product, *aws_tenant.flags)
    pool = aws_tenant.node_pool(cluster="blue", ami=amis.MISSING)
    assert f"are not for account {BLUE}" in why_unchecked(server.validate(pool))

    files = "\n---\n".join(map(json.dumps, (elsewhere, pool)))
    run = product.run("check", "-", "-o", "json", stdin=files)
    assert f"your own AWS credentials are not for account {BLUE}" in run.stdout
    assert not run.findings("deny")
    assert {call.action for call in aws_proxy.calls()} == {"GetCallerIdentity"}

    denied = {("aws-ami-not-found", "spec.platform.aws.ami")}
    assert_denied(server.validate(aws_tenant.node_pool(ami=amis.MISSING)), denied, ANY)


def test_a_region_steers_nothing_and_a_refused_namespace_asks_nothing(
    aws_tenant, aws_proxy, product
):
    aws_tenant.store(aws_tenant.provider_cluster(region="localhost/us-east-1"))
    in_use(aws_tenant)
    server = serve(product, *aws_tenant.flags)
    assert "not the name of an AWS region" in why_unchecked(review(server, aws_tenant))

    identity = aws_tenant.credentials()[1]
    identity["spec"]["allowedNamespaces"] = {"list": ["another"]}
    aws_tenant.store(identity)
    wait_for("the refusal", lambda: "identity-not-allowed" in str(review(server, aws_tenant)))
    assert not aws_proxy.calls()


def test_a_secret_reaches_no_internal_address_unless_it_is_listed(
    openstack_tenant, management, openstack, pki, product, subtests
):
    with Front(openstack, pki) as front:
        tenants = {}
        for host in (HOST, "localhost", "2130706433", "[::ffff:127.0.0.1]"):
            tenant = tenants[host] = OpenStackTenant(management, openstack, front)
            cloud = openstack.cloud(front.auth_url.replace(HOST, host))
            tenant.store(*tenant.surroundings(), clouds_secret(tenant, cloud, cacert=pki.ca_pem))
        in_use(*tenants.values())
        namespaces = ("--tenant-namespace", ",".join(it.namespace for it in tenants.values()))
        server = serve(product, *namespaces)
        for host, tenant in tenants.items():
            with subtests.test(host):
                assert FLAG in why_unchecked(review(server, tenant))
        assert not front.calls()

        # The login is permitted by its name. The catalog gives an address, which is not.
        why = why_unchecked(
            review(serve(product, *namespaces, FLAG, "localhost"), tenants["localhost"])
        )
        assert "Glance is not asked" in why
        assert {call.service for call in front.calls()} == {"keystone"}

        server = serve(product, *namespaces, FLAG, "127.0.0.0/8")
        for host in (HOST, "localhost"):
            assert_denied(review(server, tenants[host]), IMAGE_DENIED)


def test_a_proxy_is_given_only_listed_names(
    openstack_tenant, openstack, pki, connect_proxy, product
):
    tenant, proxied = openstack_tenant, {"HTTPS_PROXY": connect_proxy.url}
    with Front(openstack, pki) as front:
        cloud = openstack.cloud(front.auth_url.replace(HOST, "localhost"))
        tenant.store(clouds_secret(tenant, cloud, cacert=pki.ca_pem), tenant.deployment())
        why = why_unchecked(review(serve(product, *tenant.flags, env=proxied), tenant))
        assert "behind a proxy" in why
        assert not connect_proxy.targets
        assert not front.calls()

        server = serve(product, *tenant.flags, FLAG, "localhost", env=proxied)
        assert_denied(review(server, tenant), IMAGE_DENIED)
        assert any(target.startswith("localhost:") for target in connect_proxy.targets)


def test_what_a_tenants_cloud_says_leads_nowhere_and_is_bounded(
    openstack_tenant, openstack_front, product
):
    in_use(openstack_tenant)
    server, front = serve(product, *openstack_tenant.flags), openstack_front

    def says(words, **changes):
        wait_for(words, lambda: words in str(review(server, openstack_tenant, **changes)))

    with Proxy({"elsewhere": front.urls["glance"]}) as elsewhere:
        with front.inject(status(307, headers={"Location": elsewhere.url}), service="glance"):
            says("redirect, which is not followed")
        link = f"{elsewhere.url}/v2/images?name=x"
        with front.inject(edit_json(lambda page: page.update(next=link)), service="glance"):
            says("links back to an earlier page")
        assert not elsewhere.calls()

    with front.inject(status(200, {"keypairs": [{}] * 100_000}), path="/os-keypairs$"):
        says("more memory than one tenant may have", sshKeyName="nobody")
    says("openstack-key-pair-not-found", sshKeyName="nobody")


def test_a_cluster_identity_and_what_is_wrong_with_its_reference(
    openstack_tenant, management, openstack, openstack_front, product
):
    tenant, shared = openstack_tenant, secret("shared", {}, "identities")
    management.apply(ref("Namespace", "identities")).check()
    shared["data"] = tenant.credentials()[0]["data"]
    spec = {"secretRef": {"namespace": "identities", "name": "shared"}}
    tenant.store(shared, tenant.manifest("OpenStackClusterIdentity", "shared", spec))
    in_use(tenant)
    server = serve(product, *tenant.flags, "--identity-namespace", "identities")
    named = {"type": "ClusterIdentity", "name": "shared", "cloudName": "openstack"}
    assert_denied(review(server, tenant, identityRef=named), IMAGE_DENIED)

    result = review(server, tenant, identityRef=named | {"cloudName": "other"})
    assert_admitted(result, {("openstack-cloud-not-found", f"{SPEC}.identityRef.cloudName")})
    why = why_unchecked(review(server, tenant, identityRef=named | {"region": "Nowhere"}))
    assert "(region Nowhere) has no public endpoint" in why

    # The name of a Secret that the server holds, but of another namespace.
    result = review(server, tenant, identityRef=named | {"type": "Secret"})
    assert_admitted(result, ANY)
    assert f"{tenant.namespace}/shared" in "".join(result.raw_warnings)


@pytest.mark.alone
def test_a_dead_cloud_under_a_flood_delays_no_other_tenant(
    openstack_tenant, management, openstack, product
):
    with Front(openstack) as dead, ThreadPoolExecutor(60) as pool:
        noisy = OpenStackTenant(management, openstack, dead)
        noisy.store(*noisy.surroundings())
        in_use(noisy, openstack_tenant)
        server = serve(product, *noisy.flags, *openstack_tenant.flags)
        assert_denied(review(server, openstack_tenant), IMAGE_DENIED)
        with dead.inject(hang(), service="glance"):
            images = [{"filter": {"name": f"flood-{index}"}} for index in range(60)]
            flood = [pool.submit(review, server, noisy, image=image) for image in images]
            wait_for("the flood to arrive", lambda: dead.calls(service="glance"))
            started = time.monotonic()
            result = review(server, openstack_tenant, image={"filter": {"name": "flood"}})
            assert time.monotonic() - started < 5
            assert_denied(result, IMAGE_DENIED)
            assert not any(waiting.done() for waiting in flood)
        assert all(waiting.result().code == 200 for waiting in flood)


def test_a_hosted_control_planes_accounts_are_controllers_only_with_its_label(
    aws_tenant, management, product
):
    in_use(aws_tenant)
    server, namespace = serve(product, *aws_tenant.flags), aws_tenant.namespace
    template = aws_tenant.template(ami={"id": amis.MISSING})

    def admits(account):
        return server.validate(template, user=f"system:serviceaccount:{account}").allowed

    assert admits("capi-system:capi-manager")
    assert not admits(f"{namespace}:cluster-api")
    labels = {"hypershift.openshift.io/hosted-control-plane": "true"}
    management.patch(ref("Namespace", namespace), {"metadata": {"labels": labels}}).check()
    wait_for("the label to count", lambda: admits(f"{namespace}:cluster-api"))
    assert not admits(f"{namespace}:default")
