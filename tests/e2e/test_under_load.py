"""Whatever breaks while valid reviews keep coming, each is admitted and the checks come back.

Reviews go through the API server with `failurePolicy: Fail`, so a missed deadline is a refusal.
"""

import json
import os
import signal
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.client import HTTPSConnection
from queue import SimpleQueue

import pytest

from bed import names
from bed.aws import replies
from bed.kube.service import Service
from bed.kube.webhooks import Webhooks
from bed.load import CLIENTS, Load
from bed.manifests import SET_SPEC, aws_secret, machine_set, openstack_secret, secret
from bed.proxy import faults
from bed.review import admission_review, read_answer
from bed.support import HOST, unique, wait_for
from bed.verdict import pairs

SCALE = int(os.environ.get("MACHINEGUARD_LOAD_SCALE", "1"))
MAX_CONCURRENT_CALLS = 10

pytestmark = [pytest.mark.alone, pytest.mark.timeout(300 + 60 * SCALE)]


class Cloud:
    """Valid MachineSets. Each has a subnet filter of its own, so each needs a call to the cloud."""

    def __init__(self, kube, proxy):
        self.kube, self.proxy = kube, proxy

    def start_cold(self, **options):
        """Switch to a new Secret, for which the product has no login, fact or pause."""
        name = unique("credentials")
        self.kube.create(self.secret(name, **options)).check()
        controller = self.kube.as_user(names.MACHINE_CONTROLLER)  # never causes a cloud call
        wait_for(
            "the Secret to be seen",
            lambda: checked(controller.create(self.manifest(name), dry_run=True)),
        )
        self.secret_name = name

    def review(self, **changes):
        return self.kube.create(self.manifest(self.secret_name, **changes), dry_run=True)


class Aws(Cloud):
    def __init__(self, kube, proxy):
        super().__init__(kube, proxy)
        self.secret_name = names.AWS_SECRET
        revoked = faults.aws_error("AuthFailure", 401)
        proxy.inject(revoked, lambda request: request.aws_scope[0] == "AKIAREVOKED")

    def secret(self, name, valid=True):
        return aws_secret(names.AWS_SECRET_KEY_ID if valid else "AKIAREVOKED", name)

    def manifest(self, secret_name, **changes):
        values = [names.aws_subnet_name(names.AWS_ZONES[0]), unique("other")]
        subnet = {"filters": [{"name": "tag:Name", "values": values}]}
        return machine_set("aws", credentialsSecret={"name": secret_name}, subnet=subnet, **changes)

    def lists_subnets(self, request):
        return request.action == "DescribeSubnets"

    def is_later_page(self, request):
        return "NextToken" in request.params

    def empty_page_with_a_link(self, request, _):
        return replies.ec2_reply(request, subnetSet="", nextToken="more")


class OpenStack(Cloud):
    def __init__(self, kube, proxy):
        super().__init__(kube, proxy)
        self.secret_name = names.OPENSTACK_SECRET

    def secret(self, name, valid=True):
        file = self.proxy.clouds_yaml()
        if not valid:
            file = file.replace("username: ", "username: former-")
        return openstack_secret(file, name=name)

    def manifest(self, secret_name, **changes):
        subnet = {"filter": {"name": "machines-subnet", "notTags": unique("other")}}
        reference = {"name": secret_name, "namespace": names.NAMESPACE}
        return machine_set(
            "openstack", cloudsSecret=reference, networks=[{"subnets": [subnet]}], **changes
        )

    def lists_subnets(self, request):
        return request.path.endswith("/subnets")

    def is_later_page(self, request):
        return "marker" in request.query

    def empty_page_with_a_link(self, request, forward):
        page = {"subnets": [], "subnets_links": [{"rel": "next", "href": "/?marker=more"}]}
        return faults.status(200, page)(request, forward)


def checked(result):
    return not result.warnings


def unchecked(result):
    return {rule for rule, _ in pairs(result.warnings)} == {"fact-unknown"}


def serve(product):
    return product.serve("--cloud-timeout", "1s")


@pytest.fixture
def on_aws(aws_cluster, aws_proxy):
    return Aws(aws_cluster, aws_proxy)


@pytest.fixture
def on_openstack(openstack_cluster, openstack_front):
    return OpenStack(openstack_cluster, openstack_front)


@pytest.fixture(params=["aws", "openstack"])
def cloud(request, kube, product):
    cloud = request.getfixturevalue(f"on_{request.param}")
    if request.param == "aws":
        product.env["AWS_ENDPOINT_URL"] = cloud.proxy.url
    serve(product)
    return cloud


def test_no_fault_denies_and_each_passes_by_itself(cloud, subtests):
    def any_look_up(request):
        return request.service != "keystone"

    endless = (cloud.empty_page_with_a_link, cloud.lists_subnets)
    outages = {
        "time-out": [(faults.hang(), any_look_up)],
        "reset": [(faults.reset(), any_look_up)],
        "429": [(faults.status(429, headers={"Retry-After": "1"}), any_look_up)],
        "401": [(faults.status(401), any_look_up)],
        "403": [(faults.status(403), any_look_up)],
        "503, of the login too": [(faults.status(503), None)],
        "HTML page": [(faults.status(200, "<html>Please sign in</html>"), any_look_up)],
        "truncated body": [(faults.truncate(), any_look_up)],
        "failed second page": [(faults.status(500), cloud.is_later_page), endless],
        "paging loop": [endless],
    }
    with Load(cloud.review) as load:
        for name, breakages in outages.items():
            with subtests.test(name):
                cloud.proxy.heal()
                rules = [cloud.proxy.inject(*breakage) for breakage in breakages]
                cloud.start_cold()
                load.until("the fault to show", unchecked, CLIENTS * SCALE)
                wait_for("every fault to be hit", lambda rules=rules: all(r.hits for r in rules))
                cloud.proxy.heal()
                load.until("the checks to resume", checked)


def test_a_rotated_secret_is_taken_up(cloud):
    cloud.start_cold(valid=False)
    with Load(cloud.review) as load:
        load.until("the refusal to show", lambda result: "credentials" in str(result.warnings))
        cloud.kube.replace(cloud.secret(cloud.secret_name)).check()
        load.until("the checks to resume", checked, CLIENTS)


def test_a_hung_service_gets_a_bounded_number_of_calls(cloud):
    wait_for("a warm cache", lambda: checked(cloud.review()))
    reviews = 3 * MAX_CONCURRENT_CALLS
    with cloud.proxy.inject(faults.hang(), cloud.lists_subnets):
        cloud.proxy.forget()
        with ThreadPoolExecutor(reviews) as pool:
            results = list(pool.map(lambda _: cloud.review(), range(reviews)))
        assert [result for result in results if not (result.allowed and unchecked(result))] == []
        # A call is given up after 15 seconds, and only that makes room for another.
        calls = cloud.proxy.calls(cloud.lists_subnets)
        held = [call for call in calls if call.time < calls[0].time + 10]
        assert 0 < len(held) <= MAX_CONCURRENT_CALLS
    wait_for("the checks to resume", lambda: checked(cloud.review()))


def test_a_hung_iam_stalls_no_check_of_ec2(on_aws, aws_proxy, product):
    serve(product)
    aws_proxy.inject(faults.hang(), action="GetInstanceProfile")
    profile = {("fact-unknown", f"{SET_SPEC}.iamInstanceProfile.id")}
    with Load(lambda: on_aws.review(iamInstanceProfile={"id": unique("profile")})) as load:
        load.until("EC2's answers", lambda result: pairs(result.warnings) == profile, 12)


def test_an_expired_token_costs_one_login(on_openstack, openstack_front, product):
    serve(product)
    with Load(on_openstack.review) as load:
        load.until("a login", checked)
        token = openstack_front.calls(service="glance")[0].headers["x-auth-token"]
        expired = openstack_front.inject(
            faults.status(401), lambda request: request.headers.get("x-auth-token") == token
        )
        load.until("the checks to go on", checked, CLIENTS)
    assert expired.hits
    assert len(openstack_front.calls(service="keystone", method="POST")) == 2


def test_expired_role_credentials_are_renewed(on_aws, aws_proxy, product, tmp_path):
    def renewed(result):
        return checked(result) and len(aws_proxy.calls(action="AssumeRoleWithWebIdentity")) > 1

    token = tmp_path / "token"
    token.write_text("not-a-real-token")
    role = f"role_arn = arn:aws:iam::123456789012:role/api\nweb_identity_token_file = {token}\n"
    on_aws.kube.replace(secret(names.AWS_SECRET, {"credentials": f"[default]\n{role}"})).check()
    expiry = (datetime.now(UTC) + timedelta(seconds=5)).strftime("%Y-%m-%dT%H:%M:%SZ")
    short_lived = replies.rewritten("(?<=<Expiration>)[^<]*", expiry)
    aws_proxy.inject(short_lived, action="AssumeRoleWithWebIdentity", times=1)
    product.serve("--cloud-timeout", "1s", "--aws-web-identity-token-file", token)
    with Load(on_aws.review) as load:
        load.until("new credentials", renewed, CLIENTS)


def test_reviews_go_on_while_the_api_server_and_etcd_restart(on_aws, control_plane, product):
    def checked_but_for_the_cluster(result):
        """Once the watches count as down. The selector is compared with the stored Machines."""
        return pairs(result.warnings) == {("fact-unknown", it) for it in ("spec", "spec.selector")}

    server = serve(product)
    # Posted directly, since there is no API server to pass them on.
    with Load(lambda: server.validate(on_aws.manifest(names.AWS_SECRET))) as load:
        load.until("a warm cache", checked)
        control_plane.stop()
        load.until("checks without a cluster", checked_but_for_the_cluster, CLIENTS * SCALE)
        assert server.admin("/readyz").ok
        control_plane.start()
        load.until("checks with the new cluster", checked)

    on_aws.start_cold()  # a new Secret is seen, so the watches are back
    wait_for("a review through the API server", lambda: checked(on_aws.review()))


@contextmanager
def over_http_1(service, pki, manifest):
    """The API server speaks HTTP/2 to loopback, but pooled HTTP/1.1 to a real Service."""
    pool, tls = SimpleQueue(), ssl.create_default_context(cafile=pki.ca)

    def review():
        connection, request = pool.get(), admission_review(manifest)
        connection.request("POST", "/validate", json.dumps(request))
        answer = json.load(connection.getresponse())
        pool.put(connection)
        return read_answer(request, answer)

    with ExitStack() as stack:
        for _ in range(CLIENTS):
            pool.put(stack.enter_context(closing(HTTPSConnection(HOST, service.port, context=tls))))
        yield stack.enter_context(Load(review))


def test_a_rolling_restart_of_two_replicas_fails_no_request(on_aws, product):
    def replica():
        return product.serve("--shutdown-delay", "5s", register=False)

    replicas = [replica(), replica()]
    with (
        closing(Service([server.port for server in replicas])) as service,
        Webhooks(on_aws.kube, service.url, product.pki).registered(),
        Load(on_aws.review) as by_api_server,
        over_http_1(service, product.pki, on_aws.manifest(names.AWS_SECRET)) as pooled,
    ):
        for old in replicas:
            service.endpoints.append(replica().port)
            # Kubernetes signals a pod first, and its endpoint goes a moment later.
            old.signal(signal.SIGTERM)
            wait_for("the drain", lambda old=old: not old.admin("/readyz").ok)
            service.endpoints.remove(old.port)
            assert old.wait() == 0
            for load in (by_api_server, pooled):
                load.until("reviews without it", checked, CLIENTS)
