"""An AWS that pages, fails or refuses. Only a clear answer may lead to a denial."""

import pytest

from bed import names
from bed.aws import amis, replies
from bed.kube.openshift import set_cluster_version
from bed.manifests import SET_SPEC, aws_secret, by_name_tag, machine_set
from bed.proxy.faults import aws_error, delay, hang, reset, status, truncate
from bed.support import unique, wait_for
from bed.verdict import assert_admitted, assert_denied, pairs

PAGED_SETS = {
    "DescribeImages": "imagesSet",
    "DescribeInstanceTypes": "instanceTypeSet",
    "DescribeInstanceTypeOfferings": "instanceTypeOfferingSet",
    "DescribeSubnets": "subnetSet",
    "DescribeSecurityGroups": "securityGroupInfo",
}
NO_AMI = {"ami": {"id": amis.MISSING}}
READ_ONLY_KEY_ID = "AKIAREADONLY00000000"


def unknown(field):
    return {("fact-unknown", f"{SET_SPEC}.{field}")}


@pytest.fixture
def afresh(aws_cluster, aws_guard):
    """Submits a MachineSet under a Secret of its own, so that no cached fact or pause applies."""

    def submit(**changes):
        secret = unique("aws")
        aws_cluster.create(aws_secret(name=secret)).check()
        obj = machine_set("aws", credentialsSecret={"name": secret}, **changes)

        def once_the_secret_is_seen():
            result = aws_cluster.create(obj, dry_run=True)
            return None if "credentials-secret-not-found" in str(result.raw_warnings) else result

        return wait_for("the Secret", once_the_secret_is_seen)

    return submit


def on_page(number):
    return lambda request: request.params.get("NextToken") == f"page-{number}"


def test_every_page_is_read(afresh, aws_proxy):
    for action, set_name in PAGED_SETS.items():
        aws_proxy.inject(replies.on_third_page(set_name), action=action)
    assert_admitted(afresh())
    assert {call.action for call in aws_proxy.calls(on_page(3))} == set(PAGED_SETS)

    result = afresh(subnet=by_name_tag("none"))
    assert_denied(result, {("aws-subnet-not-found", f"{SET_SPEC}.subnet")})


def test_a_listing_that_breaks_off_proves_nothing(afresh, aws_proxy):
    def same_token_again(request, _):
        return replies.ec2_reply(request, imagesSet="", nextToken="page-2")

    for second_page, expected in (
        (aws_error("InternalError", 500), "EC2 failed (InternalError)"),
        (aws_error("InvalidAMIID.NotFound"), "is incomplete"),
        (same_token_again, "do not end"),
    ):
        aws_proxy.inject(second_page, on_page(2))
        aws_proxy.inject(replies.on_third_page("imagesSet"), action="DescribeImages")
        result = afresh(**NO_AMI)
        assert_admitted(result, unknown("ami.id"))
        assert expected in result.said("fact-unknown")
        aws_proxy.heal()


def test_a_failed_look_up_admits_with_its_cause_and_is_not_retried(afresh, aws_proxy):
    for fault, expected in (
        (aws_error("RequestLimitExceeded", 503), "EC2 is throttling"),
        (aws_error("AuthFailure", 401), "did not accept the credentials (AuthFailure)"),
        (replies.access_denied(), "may not call ec2:DescribeImages"),
        (status(502, "<html>Bad Gateway</html>"), "EC2 failed (HTTP 502)"),
        (status(404, "<html>Not Found</html>"), "rejected (HTTP 404)"),
        (status(200, "<html>Please sign in</html>"), "could not be read"),
        (status(200, "<DescribeImagesResponse/>"), "is incomplete"),
        (truncate(), "the connection to EC2 failed"),
        (reset(), "the connection to EC2 failed"),
    ):
        with aws_proxy.inject(fault, action="DescribeImages") as rule:
            result = afresh(**NO_AMI)
        # Fields that the pause after a failure leaves unchecked join the same warning.
        assert_admitted(result, unknown("ami.id"))
        assert expected in result.said("fact-unknown")
        assert rule.hits == 1, expected


def test_a_hung_cloud_admits_and_checks_resume_when_it_answers(aws_cluster, aws_proxy, product):
    product.serve("--cloud-timeout", "1s")
    broken = machine_set("aws", **NO_AMI)
    with aws_proxy.inject(hang()):
        assert_admitted(aws_cluster.create(broken, dry_run=True), unknown("ami.id"))
    wait_for("the denial", lambda: aws_cluster.create(broken, dry_run=True).denials)


def test_a_slow_answer_is_awaited_once_and_serves_later_requests(aws_cluster, aws_proxy, product):
    product.serve("--cloud-timeout", "1s")
    good = machine_set("aws")
    with aws_proxy.inject(delay(60), action="DescribeImages"):
        for _ in range(2):
            assert_admitted(aws_cluster.create(good, dry_run=True), unknown("ami.id"))
    wait_for("the answer", lambda: not aws_cluster.create(good, dry_run=True).warnings)
    assert len(aws_proxy.calls(action="DescribeImages")) == 1


def test_a_filter_that_ec2_rejects_is_quoted_and_hides_no_other_fault(afresh, aws_proxy):
    rejection = aws_error("InvalidParameterValue", message="The filter 'tag-Name' is invalid")
    aws_proxy.inject(rejection, action="DescribeSubnets")
    result = afresh(subnet={"filters": [{"name": "tag-Name", "values": ["x"]}]}, **NO_AMI)
    assert_denied(result, {("aws-ami-not-found", f"{SET_SPEC}.ami.id")}, unknown("subnet"))
    assert "The filter 'tag-Name' is invalid" in result.said("fact-unknown")


@pytest.fixture
def stock_policy(aws_proxy):
    """The Secret's key may do only what OpenShift grants it."""
    return aws_proxy.inject(
        replies.access_denied(),
        lambda request: (
            request.aws_scope[0] == names.AWS_SECRET_KEY_ID
            and request.action not in replies.STOCK_ACTIONS
        ),
    )


def test_a_check_that_is_not_permitted_is_reported_once(stock_policy, aws_guard, kube):
    for number in range(3):
        unchecked = machine_set(
            "aws",
            keyName="none",
            iamInstanceProfile={"id": f"none-{number}"},
            placementGroupName="none",
            capacityReservationId=f"cr-{number:017x}",
            blockDevices=[{"ebs": {"encrypted": True, "kmsKey": {"id": f"alias/none-{number}"}}}],
        )
        assert_admitted(kube.create(unchecked, dry_run=True))

    for query, action in {
        "ZonesOffering": "ec2:DescribeInstanceTypeOfferings",
        "KeyPairs": "ec2:DescribeKeyPairs",
        "PlacementGroups": "ec2:DescribePlacementGroups",
        "CapacityReservationById": "ec2:DescribeCapacityReservations",
        "InstanceProfileNamed": "iam:GetInstanceProfile",
        "KmsKeyById": "kms:DescribeKey",
    }.items():
        assert aws_guard.log.count(f"may not call {action}") == 1, action
        assert aws_guard.metric("machineguard_query_not_permitted", query=query) == 1


def test_before_4_12_the_stock_credentials_may_not_describe_types(aws_cluster, aws_proxy, product):
    set_cluster_version(aws_cluster, "4.11.59")
    aws_proxy.inject(replies.access_denied(), action="DescribeInstanceTypes")
    server = product.serve()
    assert_admitted(aws_cluster.create(machine_set("aws"), dry_run=True))
    assert server.metric("machineguard_query_not_permitted", query="InstanceTypeNamed") == 1


def write_keys(file, key_id):
    file.write_text(f"[default]\naws_access_key_id = {key_id}\naws_secret_access_key = not-real\n")


def with_missing_profile(kube):
    """Under a new name each time, which no cached answer covers."""
    return kube.create(machine_set("aws", iamInstanceProfile={"id": unique("none")}), dry_run=True)


def test_read_only_credentials_make_the_other_checks_and_may_rotate(
    stock_policy, aws_cluster, aws_proxy, product, tmp_path
):
    file = tmp_path / "credentials"
    server = product.serve("--aws-read-only-credentials", file)
    assert_admitted(with_missing_profile(aws_cluster))
    assert f"{file} cannot be read" in server.log

    for key_id in (READ_ONLY_KEY_ID, "AKIAROTATED000000000"):
        write_keys(file, key_id)
        aws_proxy.forget()
        denial = ("aws-instance-profile-not-found", f"{SET_SPEC}.iamInstanceProfile.id")
        assert_denied(with_missing_profile(aws_cluster), {denial})
        made = {call.action for call in aws_proxy.calls() if call.aws_scope[0] == key_id}
        assert made & replies.STOCK_ACTIONS == {"GetCallerIdentity"}
        assert "GetInstanceProfile" in made
    assert server.metric("machineguard_query_not_permitted", query="InstanceProfileNamed") == 0


def test_read_only_credentials_of_another_account_are_not_believed(
    stock_policy, aws_cluster, aws_proxy, product, tmp_path
):
    def as_read_only(request):
        return request.aws_scope[0] == READ_ONLY_KEY_ID

    write_keys(tmp_path / "credentials", READ_ONLY_KEY_ID)
    aws_proxy.inject(replies.rewritten("123456789012", "210987654321"), as_read_only)
    server = product.serve("--aws-read-only-credentials", tmp_path / "credentials")

    assert_admitted(with_missing_profile(aws_cluster))
    assert {call.action for call in aws_proxy.calls(as_read_only)} == {"GetCallerIdentity"}
    assert "are for account 210987654321, not 123456789012" in server.log


def test_a_failed_optional_call_holds_back_no_other(aws_guard, kube, aws_proxy):
    away = status(503, headers={"Retry-After": "60"})
    aws_proxy.inject(away, action="DescribeInstanceTypeOfferings")
    wait_for("the failure", lambda: kube.create(machine_set("aws"), dry_run=True).warnings)

    result = kube.create(machine_set("aws", ami={"id": amis.MISSING}, keyName="gone"), dry_run=True)
    assert pairs(result.denials) == {
        ("aws-ami-not-found", f"{SET_SPEC}.ami.id"),
        ("aws-key-pair-not-found", f"{SET_SPEC}.keyName"),
    }


def test_once_iam_gives_no_reply_it_is_asked_in_the_background(
    aws_cluster, product, kube, aws_proxy
):
    product.serve("--cloud-timeout", "3s")

    def review():
        obj = machine_set("aws", iamInstanceProfile={"id": unique("missing")})
        return kube.create(obj, dry_run=True)

    lost = "the connection to IAM failed"
    with aws_proxy.inject(hang(), action="GetInstanceProfile"):
        assert "did not answer in time" in review().said("fact-unknown")
    with aws_proxy.inject(hang(), action="GetInstanceProfile") as held:
        # A review that waited for the held call would blame a time-out instead.
        wait_for(
            "a retry that nobody waits for",
            lambda: lost in review().said("fact-unknown") and held.hits,
        )
        assert lost in review().said("fact-unknown")
    denied = ("aws-instance-profile-not-found", f"{SET_SPEC}.iamInstanceProfile.id")
    wait_for("IAM to count again", lambda: denied in pairs(review().denials))
