//! What the engine counts and logs about the cloud. Every label comes from a fixed set.

use std::collections::BTreeSet;
use std::time::Duration;

use machineguard_model::facts::{Cause, Query, Unknown};
use machineguard_rules::UncheckedField;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    cache_hits: Counter,
    cache_misses: Counter,
    unknown_facts: Family<Labels<1>, Counter>,
    query_seconds: Family<Labels<3>, Histogram, fn() -> Histogram>,
    not_permitted: Family<Labels<1>, Gauge>,
}

impl Default for Metrics {
    fn default() -> Self {
        let (cache_hits, cache_misses, unknown_facts, not_permitted) = Default::default();
        let query_seconds = Family::<_, _, fn() -> _>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.025, 2.0, 10))
        });
        Self { cache_hits, cache_misses, unknown_facts, query_seconds, not_permitted }
    }
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry) {
        let help = "Facts that a review took from the cache";
        registry.register("cache_hits", help, self.cache_hits.clone());
        let help = "Facts that a review did not find in the cache";
        registry.register("cache_misses", help, self.cache_misses.clone());
        let help = "Reviews with a check that could not be made, by cause";
        registry.register("unknown_facts", help, self.unknown_facts.clone());
        let help = "Time that the cloud took to answer";
        registry.register("cloud_query_duration_seconds", help, self.query_seconds.clone());
        let help = "1 while the credentials may not make an optional query";
        registry.register("query_not_permitted", help, self.not_permitted.clone());
    }

    pub(crate) fn record_lookups(
        &self,
        (hits, misses): (usize, usize),
        unchecked: &[UncheckedField],
    ) {
        self.cache_hits.inc_by(hits as u64);
        self.cache_misses.inc_by(misses as u64);
        let causes: BTreeSet<Cause> = unchecked.iter().map(|it| it.unknown.cause).collect();
        for cause in causes
            .into_iter()
            .filter(|cause| !matches!(cause, Cause::NotLoaded | Cause::Unsupported))
        {
            self.unknown_facts.get_or_create(&[("cause", cause.as_str())]).inc();
        }
    }

    pub(crate) fn record_load(
        &self,
        tenant: Option<&str>,
        query: &Query,
        failure: Option<&Unknown>,
        took: Duration,
    ) {
        let (platform, query) = (query.platform().as_str(), query.name());
        let result = failure.map_or("ok", |unknown| unknown.cause.as_str());
        self.query_seconds
            .get_or_create(&[("platform", platform), ("query", query), ("result", result)])
            .observe(took.as_secs_f64());
        match failure {
            // The gauge is about the Machine API's credentials. Each tenant has others.
            Some(unknown) if unknown.cause == Cause::NotPermitted && tenant.is_some() => {
                tracing::debug!(tenant, platform, query, detail = %unknown, "not permitted")
            }
            Some(unknown) if unknown.cause == Cause::NotPermitted => {
                if self.not_permitted.get_or_create(&[("query", query)]).set(1) == 0 {
                    tracing::warn!(platform, query, detail = %unknown, "not permitted; the checks that need this query are skipped");
                }
            }
            Some(unknown) if unknown.cause == Cause::Unsupported => {
                tracing::debug!(platform, query, detail = %unknown, "not supported")
            }
            Some(unknown) => {
                tracing::warn!(tenant, platform, query, cause = result, detail = %unknown, "cloud query failed")
            }
            None if tenant.is_some() => {}
            None => {
                self.not_permitted.remove(&[("query", query)]);
            }
        }
    }
}
