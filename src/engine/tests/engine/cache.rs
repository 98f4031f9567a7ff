//! When the cloud is asked, and what its failures do to a request.

use std::time::Duration;

use futures::future::join_all;
use machineguard_model::Platform::{Aws, OpenStack};
use machineguard_model::facts::Cause;

use crate::bench::Bench;
use crate::fake_cloud::{Behaviour, REVOKED};
use crate::manifest::Manifest;

const IMAGE_DENIED: &str = "deny openstack-image-not-found image";
const IMAGE_UNKNOWN: &str = "warn fact-unknown image";
/// After this, a cached fact no longer supports a denial.
const EVIDENCE_EXPIRED: Duration = Duration::from_millis(1100);

fn lab_set() -> Manifest {
    Manifest::machine_set(OpenStack).with_spec("image: rhcos-lab")
}

#[tokio::test]
async fn a_second_review_is_answered_from_the_cache() {
    let (bench, set) = (Bench::new(Aws), Manifest::machine_set(Aws));
    bench.create(&set).await;
    let calls = bench.cloud.calls();
    assert!(calls > 0);
    assert_eq!(bench.create(&set).await.summary(), "");
    assert_eq!(bench.cloud.calls(), calls);
}

#[tokio::test]
async fn simultaneous_reviews_share_each_call() {
    let (bench, set) = (Bench::new(Aws), Manifest::machine_set(Aws));
    bench.cloud.behave(Behaviour::Hung);
    let recovery = async {
        tokio::task::yield_now().await;
        bench.cloud.behave(Behaviour::Healthy);
    };
    let (outcomes, ()) = tokio::join!(join_all((0..20).map(|_| bench.create(&set))), recovery);
    assert!(outcomes.iter().all(|outcome| outcome.summary().is_empty()));
    assert_eq!(bench.cloud.calls(), bench.cloud.distinct_calls());
}

#[tokio::test]
async fn a_load_outlives_the_review_that_gave_up_on_it() {
    let (mut bench, set) = (Bench::new(Aws), Manifest::machine_set(Aws));
    bench.cloud.behave(Behaviour::Hung);
    let patient = std::mem::replace(&mut bench.timeout, Duration::from_millis(20));
    assert_eq!(bench.create(&set).await.summary(), "warn fact-unknown ami.id");
    assert!(bench.cloud.calls() > 0);

    bench.cloud.behave(Behaviour::Healthy);
    bench.timeout = patient;
    assert_eq!(bench.create(&set).await.summary(), "");
    assert_eq!(bench.cloud.calls(), bench.cloud.distinct_calls());
}

#[tokio::test]
async fn one_hung_service_does_not_hide_what_another_has_answered() {
    let bench = Bench::new(OpenStack);
    bench.cloud.behave(Behaviour::HungOn("Flavors"));
    assert_eq!(
        bench.create(&lab_set()).await.summary(),
        format!("{IMAGE_DENIED}; warn fact-unknown flavor")
    );
}

#[tokio::test]
async fn a_failure_is_unknown_and_never_absent() {
    for cause in [
        Cause::Timeout,
        Cause::Throttled,
        Cause::Unauthenticated,
        Cause::Forbidden,
        Cause::Unavailable,
        Cause::BadResponse,
    ] {
        let bench = Bench::new(OpenStack);
        bench.cloud.behave(Behaviour::Failing(cause));
        assert_eq!(bench.create(&lab_set()).await.summary(), IMAGE_UNKNOWN, "{cause:?}");
    }
}

#[tokio::test]
async fn a_panic_in_the_cloud_client_is_unknown_and_leaves_no_trace() {
    let bench = Bench::new(OpenStack);
    bench.cloud.behave(Behaviour::Panicking);
    assert_eq!(bench.create(&lab_set()).await.summary(), IMAGE_UNKNOWN);
    bench.cloud.behave(Behaviour::Healthy);
    assert_eq!(bench.audit(&lab_set()).await.summary(), IMAGE_DENIED);
}

#[tokio::test]
async fn a_check_that_is_not_permitted_is_not_asked_again() {
    let (bench, set) = (Bench::new(Aws), Manifest::machine_set(Aws));
    bench.cloud.behave(Behaviour::StockPermissions);
    for _ in 0..2 {
        assert_eq!(
            bench.create(&set).await.summary(),
            "audit check-not-permitted iamInstanceProfile.id; audit check-not-permitted instanceType"
        );
    }
    assert_eq!(bench.cloud.calls(), bench.cloud.distinct_calls());
}

#[tokio::test]
async fn an_absence_is_confirmed_again_before_it_denies() {
    let (uploaded, failing) = (Bench::new(OpenStack), Bench::new(OpenStack));
    for bench in [&uploaded, &failing] {
        assert_eq!(bench.create(&lab_set()).await.summary(), IMAGE_DENIED);
    }
    uploaded.cloud.upload_image("rhcos-lab");
    failing.cloud.behave(Behaviour::Failing(Cause::Unavailable));
    tokio::time::sleep(EVIDENCE_EXPIRED).await;
    assert_eq!(uploaded.create(&lab_set()).await.summary(), "");
    assert_eq!(failing.create(&lab_set()).await.summary(), IMAGE_UNKNOWN);
}

#[tokio::test]
async fn admission_trusts_a_found_image_and_an_audit_looks_again() {
    let (bench, set) = (Bench::new(OpenStack), Manifest::machine_set(OpenStack));
    assert_eq!(bench.create(&set).await.summary(), "");
    bench.cloud.delete_image("rhcos-4.5");
    assert_eq!(bench.create(&set).await.summary(), "");
    assert_eq!(bench.audit(&set).await.summary(), IMAGE_DENIED);
}

#[tokio::test]
async fn rotated_credentials_start_with_no_old_answers() {
    let (bench, set) = (Bench::new(OpenStack), Manifest::machine_set(OpenStack));
    assert_eq!(bench.create(&set).await.summary(), "");
    bench.put_secret("openstack-cloud-credentials", "clouds.yaml", REVOKED);
    assert_eq!(bench.create(&set).await.summary(), IMAGE_UNKNOWN);
    bench.put_secret("openstack-cloud-credentials", "clouds.yaml", "renewed");
    assert_eq!(bench.create(&set).await.summary(), "");
}

#[tokio::test]
async fn accounts_do_not_share_answers() {
    let (bench, set) = (Bench::new(OpenStack), Manifest::machine_set(OpenStack));
    bench.put_secret("expired", "clouds.yaml", REVOKED);
    assert_eq!(bench.create(&set).await.summary(), "");
    assert_eq!(
        bench.create(&set.with_spec("cloudsSecret: {name: expired}")).await.summary(),
        IMAGE_UNKNOWN
    );
}

#[tokio::test]
async fn one_object_cannot_flood_the_cloud() {
    let groups: Vec<String> = (0..500).map(|index| format!("{{id: sg-{index}}}")).collect();
    let (bench, set) = (
        Bench::new(Aws),
        Manifest::machine_set(Aws).with_spec(&format!("securityGroups: [{}]", groups.join(", "))),
    );
    assert!(
        bench
            .create(&set)
            .await
            .summary()
            .contains("deny aws-security-group-not-found securityGroups[0].id")
    );
    assert!(bench.cloud.distinct_calls() <= 128, "{}", bench.cloud.distinct_calls());
}

#[tokio::test]
async fn nobody_waits_again_for_an_optional_service_until_it_answers() {
    const UNCHECKED: &str = "warn fact-unknown iamInstanceProfile.id";
    let mut bench = Bench::new(Aws);
    let with_profile = |name: &str| {
        Manifest::machine_set(Aws).with_spec(&format!("iamInstanceProfile: {{id: {name}}}"))
    };
    let (first, second) = (with_profile("first"), with_profile("second"));
    let hung = Behaviour::HungOn("InstanceProfileNamed");
    bench.timeout = Duration::from_secs(3600);
    bench.cloud.behave(hung);
    let time_out = async {
        tokio::time::sleep(Duration::from_millis(1500)).await;
        bench.cloud.behave(Behaviour::NoRoute);
    };
    assert_eq!(tokio::join!(bench.create(&first), time_out).0.summary(), UNCHECKED);

    bench.cloud.behave(hung);
    let review = tokio::time::timeout(Duration::from_secs(30), bench.create(&second));
    assert_eq!(review.await.unwrap().summary(), UNCHECKED);

    bench.cloud.behave(Behaviour::Healthy);
    tokio::time::sleep(Duration::from_millis(50)).await;
    assert_eq!(
        bench.create(&with_profile("third")).await.summary(),
        "deny aws-instance-profile-not-found iamInstanceProfile.id"
    );
}
