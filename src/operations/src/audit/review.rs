//! Reviews a stored object.

use futures::future::join;
use machineguard_cluster::fingerprint;
use machineguard_engine::{Change, Engine, Request, Verdict, WaitLimit};
use machineguard_model::{Action, Finding, Object};
use machineguard_rules::concerns_links;

/// What would become of a launch, and what the policies make of the object.
pub async fn review(engine: &Engine, object: &Object, wait_limit: WaitLimit) -> (Verdict, Verdict) {
    let forecast = forecast(engine, object, wait_limit);
    if engine.view().policies().iter().next().is_none() {
        let forecast = forecast.await;
        return (forecast.clone(), forecast);
    }
    let request = Request { object, change: Change::None, user: "" };
    join(forecast, engine.review(request, wait_limit)).await
}

/// A broken link refuses no request, since it may be mended next. Until then, nothing launches.
pub async fn forecast(engine: &Engine, object: &Object, wait_limit: WaitLimit) -> Verdict {
    let mut verdict = engine.forecast(object, Change::None, wait_limit).await;
    for finding in verdict.findings.iter_mut().filter(|it| concerns_links(&it.rule)) {
        finding.action = Action::Deny;
    }
    verdict
}

/// The same for a set's finding and its Machine's.
pub fn identity(finding: &Finding) -> u64 {
    fingerprint((&finding.rule, &finding.value))
}
