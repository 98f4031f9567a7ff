//! The cloud was meant to be asked, and could not be.

use std::collections::BTreeMap;

use machineguard_engine::{Ambient, Engine, Verdict};
use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::text::counted;
use machineguard_model::{Action, Launch, Object, SecretRef};
use machineguard_operations::credentials;
use machineguard_rules::FACT_UNKNOWN;

use super::finding::ReportedFinding;
use crate::manifests::ReadError;
use crate::manifests::input::CLOUD_NAME;

const AMBIENT_FLAG: &str = "--ambient-credentials";

#[derive(Clone)]
pub struct Failure {
    unknown: Unknown,
    /// `None` for the user's own credentials, and where the spec names none.
    secret: Option<SecretRef>,
}

/// Tells the cloud's failures from the other reasons for which a field goes unchecked.
pub struct FailureFinder<'a> {
    engine: &'a Engine,
    ambient: Ambient,
    /// Why the cluster's Machines could not be listed.
    unlisted_machines: Option<Unknown>,
}

impl<'a> FailureFinder<'a> {
    pub fn new(engine: &'a Engine, ambient: Ambient) -> Self {
        Self { engine, ambient, unlisted_machines: engine.view().machines().err() }
    }

    pub fn failures(&self, object: &Object, verdict: &Verdict) -> Vec<Failure> {
        let Self { engine, ambient, .. } = *self;
        let secret = object.launches.first().map(|launch| &launch.account.secret);
        let secret = secret.filter(|secret| ambient != Ambient::Always && !secret.name.is_empty());
        let is_gone = secret.is_some_and(|it| matches!(engine.view().secret(it), Fact::Absent));
        let has_credentials = |Launch { account, .. }: &Launch| {
            account.is_open() && (ambient == Ambient::Always || !account.secret.name.is_empty())
        };
        // The links lead to none, or to a Secret that may arrive with the objects.
        if object.cluster_api().is_some()
            && (is_gone || !object.launches.iter().any(has_credentials))
        {
            return Vec::new();
        }
        let fails = |cause| match cause {
            // A spec that is denied for leading to no cloud has had its verdict.
            Cause::NoCredentials => is_gone || !verdict.is_denied(),
            cause => is_failure(cause),
        };
        // What the command itself left unchecked belongs to no rule.
        let of_rules = verdict.unchecked.iter().filter(|field| !field.rule.is_empty());
        of_rules
            .map(|field| &field.unknown)
            .filter(|unknown| !unknown.is_optional)
            .filter(|unknown| fails(unknown.cause) && self.concerns_cloud(object, unknown))
            .map(|unknown| Failure { unknown: unknown.clone(), secret: secret.cloned() })
            .collect()
    }

    /// What the cluster withholds is the cloud's failure only if it is the credentials.
    fn concerns_cloud(&self, object: &Object, unknown: &Unknown) -> bool {
        let launches = &object.launches;
        let is_unread = |secret| matches!(self.engine.view().secret(secret), Fact::Unknown(why) if why == *unknown);
        let is_withheld = self.unlisted_machines.as_ref() == Some(unknown)
            || launches
                .iter()
                .any(|it| it.user_data.iter().chain([&it.account.secret]).any(is_unread));
        let is_unconnected =
            |it: &Launch| self.engine.cloud(&it.account).is_err_and(|why| why == *unknown);
        !is_withheld || launches.iter().any(is_unconnected)
    }
}

/// Whether the cloud should have answered.
pub fn is_failure(cause: Cause) -> bool {
    matches!(
        cause,
        Cause::Timeout
            | Cause::Throttled
            | Cause::Unauthenticated
            | Cause::Forbidden
            | Cause::Unavailable
            | Cause::BadResponse
            | Cause::Credentials
            | Cause::NoCredentials
    )
}

impl Failure {
    /// Each service has its own words for refusing the same credentials.
    fn key(&self) -> Key {
        let Unknown { cause, detail, .. } = &self.unknown;
        let detail = if *cause == Cause::Unauthenticated { "" } else { detail };
        (self.secret.clone(), *cause, detail.to_owned())
    }

    fn is_warned_of_by(&self, finding: &ReportedFinding) -> bool {
        finding.rule == FACT_UNKNOWN
            && finding.action == Action::Warn
            && finding.message.ends_with(&*self.unknown.detail)
    }

    fn error(&self, objects: usize) -> ReadError {
        let Self { unknown, secret } = self;
        let with = secret.as_ref().map(|it| format!(" with Secret {it}")).unwrap_or_default();
        let advice = match (unknown.cause, secret) {
            _ if unknown.detail.contains(AMBIENT_FLAG) => String::new(),
            (Cause::Credentials | Cause::NoCredentials, Some(_)) => {
                format!("; {AMBIENT_FLAG} asks with your own credentials")
            }
            _ => "; --offline and --inventory check without the cloud".to_owned(),
        };
        let objects = counted(objects, "object");
        let message = format!("cannot ask about {objects}{with}: {unknown}{advice}");
        ReadError::new(CLOUD_NAME, None, message)
    }
}

type Key = (Option<SecretRef>, Cause, String);

/// A run's failures. Each is told once, however many objects it left unchecked.
#[derive(Default)]
pub struct Failures(BTreeMap<Key, Tally>);

struct Tally {
    failure: Failure,
    objects: usize,
    /// The index of its warning among the report's findings.
    warning: Option<usize>,
}

impl Failures {
    /// Counts the failures of one object.
    pub fn count(&mut self, failures: &[Failure]) {
        let distinct = BTreeMap::from_iter(failures.iter().rev().map(|it| (it.key(), it)));
        for (key, failure) in distinct {
            let new = || Tally { failure: failure.clone(), objects: 0, warning: None };
            self.0.entry(key).or_insert_with(new).objects += 1;
        }
    }

    /// Whether the report has this warning already. If not, it is to get `index`.
    pub fn is_repeat(
        &mut self,
        finding: &ReportedFinding,
        failures: &[Failure],
        index: usize,
    ) -> bool {
        let failure = failures.iter().find(|failure| failure.is_warned_of_by(finding));
        let tally = failure.and_then(|failure| self.0.get_mut(&failure.key()));
        tally.is_some_and(|tally| *tally.warning.get_or_insert(index) != index)
    }

    /// Makes each warning speak for the objects that it stands for, and gives the errors.
    pub fn conclude(self, findings: &mut [ReportedFinding]) -> Vec<ReadError> {
        let conclude = |Tally { failure, objects, warning }| {
            if let Some(finding) = warning.and_then(|index| findings.get_mut(index)) {
                let unnamed = |it: &&SecretRef| !finding.message.contains(&it.to_string());
                if let Some(secret) = failure.secret.as_ref().filter(unnamed) {
                    finding.message += &format!(", asked with Secret {secret}");
                }
                if objects > 1 {
                    let others = counted(objects - 1, "other object");
                    finding.message += &format!("; the same goes for {others}");
                }
                if failure.secret.is_some() && failure.unknown.cause == Cause::Unauthenticated {
                    finding.remedy = credentials::REMEDY.to_owned();
                }
            }
            failure.error(objects)
        };
        self.0.into_values().map(conclude).collect()
    }
}
