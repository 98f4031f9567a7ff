//! The causes that hold Machines and sets alike. Pure.

use machineguard_model::cluster_api::Body;
use machineguard_model::cluster_api::names::PAUSED_ANNOTATION;
use machineguard_model::facts::Cause::{Forbidden, NotPermitted, Unauthenticated, Unlinked};
use machineguard_model::facts::Unknown;
use machineguard_model::text::quoted;
use machineguard_model::{Action, Finding, Kind, Object};
use machineguard_rules::{concerns_capacity, concerns_links};

use super::{Diagnosis, Observed, Related, conditions};
use crate::audit::is_permanent;
use crate::credentials::Login;
use crate::diagnosis::provider_error::{gist, is_about, is_full_quota, is_refused_login};
use crate::diagnosis::{Cause, Evidence};
use crate::replace::Kubectl;

pub(super) fn described(object: &Object) -> String {
    format!("{} {}", object.kind.as_str(), quoted(object.name()))
}

impl<'a> Diagnosis<'a> {
    pub(super) fn new(
        object: &'a Object,
        related: Related<'a>,
        observed: &'a Observed,
        kubectl: &'a Kubectl,
    ) -> Self {
        Self { object, related, observed, kubectl, causes: Vec::new() }
    }

    /// A cause that the objects of one namespace share if it has the same message, and that is
    /// looked into at `culprit`.
    pub(super) fn add(
        &mut self,
        id: &'static str,
        message: &str,
        culprit: &Object,
        evidence: Vec<Evidence>,
    ) {
        let key = format!("{} {message}", culprit.metadata.namespace);
        let cause = Cause::new(id, message).shared_as(&key, message);
        self.causes
            .push(Cause { evidence, ..cause }.then(self.kubectl.command("describe", culprit)));
    }

    /// The same for errors that differ only in names and ids.
    pub(super) fn add_error(
        &mut self,
        id: &'static str,
        opening: &str,
        culprit: &Object,
        errors: Vec<Evidence>,
    ) {
        let Some(first) = errors.first() else { return };
        let gist = gist(&first.text, culprit);
        let cause = Cause::new(id, format!("{opening}: {}", first.text))
            .shared_as(
                &format!("{} {gist}", culprit.metadata.namespace),
                format!("{opening}: {gist}"),
            )
            .then(self.kubectl.command("describe", culprit));
        self.causes.push(Cause { evidence: errors, ..cause });
    }

    /// Whether it is paused, which then is its only cause.
    pub(super) fn pause(&mut self) -> bool {
        let Related { infrastructure, cluster, pool, .. } = self.related;
        let launcher = pool.unwrap_or(self.object);
        if !launcher.is_paused() && !self.object.is_paused() {
            return false;
        }
        let setting = |object: &Object| match object.kind {
            Kind::Cluster => {
                object.is_paused().then(|| "spec.paused, as during `clusterctl move`".to_owned())
            }
            Kind::NodePool | Kind::HostedCluster => {
                let until = object.text_at("/spec/pausedUntil");
                (!matches!(until, "" | "false"))
                    .then(|| format!("spec.pausedUntil {}", quoted(until)))
            }
            _ => (object.metadata.annotations.contains_key(PAUSED_ANNOTATION))
                .then(|| format!("the annotation {PAUSED_ANNOTATION}")),
        };
        let mut chain = [cluster, pool, Some(self.object), infrastructure].into_iter().flatten();
        let (holder, setting) = chain
            .find_map(|it| Some((it, setting(it)?)))
            .unwrap_or((launcher, "an object that it links to".to_owned()));
        let message = format!(
            "{} is paused by {setting}. No controller acts until that ends.",
            described(holder)
        );
        self.add("paused", &message, holder, Vec::new());
        true
    }

    fn faults(&self) -> impl Iterator<Item = &'a Finding> + use<'a> {
        let findings = self.observed.forecast.findings.iter();
        findings.filter(|it| it.action == Action::Deny || concerns_capacity(&it.rule))
    }

    fn of_finding(&self, finding: &Finding) -> Cause {
        Cause::of_finding(self.related.pool.unwrap_or(self.object), finding)
    }

    /// What keeps the provider from reaching the cloud.
    pub(super) fn access(&mut self) {
        for fault in self.faults().filter(|it| concerns_links(&it.rule)) {
            self.causes.push(self.of_finding(fault).restated("broken-link", fault.to_string()));
        }
        if let Some(Login::Refused(refusal)) = &self.observed.login {
            self.causes.push(Cause::of_refusal(refusal, self.kubectl));
        }
    }

    /// What is certain to fail a launch.
    pub(super) fn spec(&mut self) {
        for fault in self.faults().filter(|it| !concerns_links(&it.rule)) {
            self.causes.push(self.of_finding(fault));
        }
    }

    /// No machine launches before its cluster's networks and groups exist.
    pub(super) fn cluster(&mut self) {
        let is_provisioned = |cluster: &&Object| match cluster.cluster_api().map(|it| &it.own.body)
        {
            Some(Body::Cluster(cluster)) => cluster.is_provisioned,
            _ => true,
        };
        let Some(cluster) = self.related.cluster.filter(|it| !is_provisioned(it)) else { return };
        let holder = self.related.provider_cluster.unwrap_or(cluster);
        let errors =
            self.related.provider_cluster.map(conditions::provider_errors).unwrap_or_default();
        if errors.is_empty() {
            let message = format!(
                "{} is not provisioned yet, and nothing launches until it is.",
                described(cluster)
            );
            let evidence = conditions::unmet(cluster, &["InfrastructureReady"]);
            self.add("cluster-not-provisioned", &message, holder, evidence);
        } else {
            let opening =
                format!("{} is not provisioned, and its provider reports", described(cluster));
            self.add_error("cluster-error", &opening, holder, errors);
        }
    }

    /// Cites each error with the cause that it is about, and gives back the rest.
    pub(super) fn cite_where_explained(&mut self, errors: Vec<Evidence>) -> Vec<Evidence> {
        let mut unexplained = Vec::new();
        for error in errors {
            let fault = self.faults().find(|fault| is_about(&error.text, fault));
            let root = fault.map(|fault| self.of_finding(fault).root);
            let is_of_the_instance =
                error.source.ends_with("InstanceReady") || error.source.ends_with("failureMessage");
            let explains = |cause: &&mut Cause| match cause.id {
                "credentials-refused" => is_refused_login(&error.text),
                "quota" => is_full_quota(&error.text),
                "instance-gone" | "instance-stopped" | "instance-broken" => is_of_the_instance,
                _ => Some(&cause.root) == root.as_ref(),
            };
            match self.causes.iter_mut().find(explains) {
                Some(cause) => cause.cite(error),
                None => unexplained.push(error),
            }
        }
        unexplained
    }

    /// Whether a cause already says why there was no answer.
    pub(super) fn explains(&self, unknown: &Unknown) -> bool {
        let has = |id| self.causes.iter().any(|cause| cause.id == id);
        match unknown.cause {
            Unauthenticated | Forbidden | NotPermitted => has("credentials-refused"),
            Unlinked => has("broken-link"),
            _ => false,
        }
    }

    /// What a healthy cluster can never check is left out.
    pub(super) fn unexamined_spec(&self) -> Option<Cause> {
        if self.object.platform().is_none() {
            return Some(Cause::not_checked("The spec", "it is not for AWS or OpenStack"));
        }
        let mut gaps = self.observed.forecast.gaps().map(|it| &it.unknown);
        let gap =
            gaps.find(|it| !it.is_optional && !is_permanent(it.cause) && !self.explains(it))?;
        Some(Cause::not_checked("The spec", gap))
    }
}
