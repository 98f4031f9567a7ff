//! Whether the API server reaches our own webhook, where that is installed.

use futures::TryStreamExt;
use futures::future::join_all;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ServiceReference, ValidatingWebhookConfiguration,
    WebhookClientConfig,
};
use k8s_openapi::api::core::v1::Endpoints;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, Client};
use machineguard_cluster::{explain, resources};
use machineguard_model::Selector;
use serde::Deserialize;

use super::controllers::Role;
use super::outage::Outage;
use crate::diagnosis::{Cause, Evidence};
use crate::probe::{Outcome, Webhook};
use crate::replace::Kubectl;

pub(super) const UNREACHABLE: &str = "webhook-unreachable";
const FAILED_CALL: &str = "failed calling webhook";

/// What the two kinds of configuration have in common.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registration {
    name: String,
    client_config: WebhookClientConfig,
    failure_policy: Option<String>,
    namespace_selector: Option<Selector>,
}

#[derive(Default)]
pub(super) struct Reachability {
    registrations: Vec<(Webhook, Registration)>,
    /// A dry run showed that it answers now, whatever happened earlier.
    answers: bool,
    evidence: Vec<Evidence>,
    pub not_checked: Option<Cause>,
}

/// Whether the text is the API server's error about a call to one of our webhooks.
pub(super) fn is_failed_call(text: &str) -> bool {
    text.contains(FAILED_CALL) && Webhook::BOTH.iter().any(|it| text.contains(it.name()))
}

impl Reachability {
    pub async fn read(client: &Client, namespace: &str) -> Self {
        let mut found = Self::default();
        let listings = join_all(Webhook::BOTH.map(|it| registrations(client, it))).await;
        for (webhook, listing) in Webhook::BOTH.into_iter().zip(listings) {
            match listing {
                Ok(all) => {
                    let own = all.into_iter().find(|it| it.covers(namespace));
                    found.registrations.extend(own.map(|it| (webhook, it)));
                }
                Err(error) => found.failed(&explain(&error)),
            }
        }
        if !found.registrations.is_empty() {
            found.test(client, namespace).await;
        }
        found
    }

    /// `earlier` are the failed calls that Events and logs report.
    pub fn outage(&self, earlier: &[Evidence], kubectl: &Kubectl) -> Option<Outage> {
        let is_removed = self.registrations.is_empty() && self.not_checked.is_none();
        if self.answers || is_removed || (self.evidence.is_empty() && earlier.is_empty()) {
            return None;
        }
        let fails_closed = self.registrations.is_empty()
            || self
                .registrations
                .iter()
                .any(|(_, it)| it.failure_policy.as_deref() != Some("Ignore"));
        let effect = if fails_closed {
            "With failurePolicy Fail, no Machine or set can be created, changed or deleted. Mend its pods, or set the chart's webhook.failurePolicy to Ignore."
        } else {
            "With failurePolicy Ignore it blocks nothing, but requests are admitted unchecked."
        };
        let message = format!("The API server cannot reach machineguard's webhook. {effect}");
        let next = match self.service() {
            Some(service) => kubectl.line(&["get", "pods", "-n", &service.namespace]),
            None => {
                kubectl.line(&["get", "pods", "-A", "-l", "app.kubernetes.io/name=machineguard"])
            }
        };
        let mut cause = Cause::new(UNREACHABLE, message).then(next);
        self.evidence.iter().chain(earlier.first()).for_each(|it| cause.cite(it.clone()));
        let stops = if fails_closed { vec![Role::Machine, Role::MachineSet] } else { Vec::new() };
        Some(Outage { cause, stops, culprits: Vec::new(), is_certain: true })
    }

    /// A dry run settles it. Without one, a Service that has endpoints is all that can be seen.
    async fn test(&mut self, client: &Client, namespace: &str) {
        let probes = join_all(self.registrations.iter().map(|(it, _)| it.probe(client, namespace)));
        let endpoints = async { Some(has_endpoint(client, self.service()?).await) };
        let (outcomes, endpoints) = futures::join!(probes, endpoints);
        self.answers = outcomes.iter().all(|it| matches!(it, Ok(Outcome::Answered)));
        if self.answers {
            return;
        }
        if let (Some(service), Some(Ok(false))) = (self.service(), &endpoints) {
            let source = format!("Service {}/{}", service.namespace, service.name);
            self.evidence.push(Evidence::new(&source, "it has no ready endpoint"));
        }
        // Another webhook's refusal may have come before ours was called.
        let silence = outcomes.iter().find_map(|outcome| match outcome {
            Ok(Outcome::Silent(reply)) if is_failed_call(&reply.message) => Some(&*reply.message),
            Ok(Outcome::Silent(reply)) if matches!(reply.code, 201 | 422) => {
                Some("a Machine that it would deny drew no answer from it")
            }
            _ => None,
        });
        self.evidence.extend(silence.map(|text| Evidence::new("Dry run", text)));
        match endpoints {
            _ if !self.evidence.is_empty() => {}
            Some(Ok(_)) => {}
            Some(Err(error)) => self.failed(&explain(&error)),
            None => {
                self.failed("it has no Service, and a dry run did not get as far as calling it")
            }
        }
    }

    fn service(&self) -> Option<&ServiceReference> {
        self.registrations.iter().find_map(|(_, it)| it.client_config.service.as_ref())
    }

    fn failed(&mut self, reason: &str) {
        self.not_checked = Some(Cause::not_checked("machineguard's webhook", reason));
    }
}

impl Registration {
    /// By the labels that the chart selects on.
    fn covers(&self, namespace: &str) -> bool {
        let labels =
            ["name", "kubernetes.io/metadata.name"].map(|key| (key.into(), namespace.into()));
        self.namespace_selector.as_ref().is_none_or(|it| it.matches(&labels.into()))
    }
}

async fn registrations(client: &Client, webhook: Webhook) -> kube::Result<Vec<Registration>> {
    let resource = match webhook {
        Webhook::Mutating => ApiResource::erase::<MutatingWebhookConfiguration>(&()),
        Webhook::Validating => ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
    };
    let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
    let ours = |configuration: DynamicObject| {
        let all = configuration.data.get("webhooks").and_then(|it| it.as_array());
        let all = all.into_iter().flatten().filter_map(|it| Registration::deserialize(it).ok());
        Vec::from_iter(all.filter(|it| it.name == webhook.name()))
    };
    resources::list(api, ListParams::default()).map_ok(ours).try_concat().await
}

/// Old clusters and gatherings have only Endpoints, which Kubernetes has deprecated since.
async fn has_endpoint(client: &Client, service: &ServiceReference) -> kube::Result<bool> {
    let ServiceReference { namespace, name, .. } = service;
    let params = ListParams::default().labels(&format!("kubernetes.io/service-name={name}"));
    let slices =
        resources::list(Api::<EndpointSlice>::namespaced(client.clone(), namespace), params);
    let is_ready = |slice: EndpointSlice| async move {
        let mut conditions =
            slice.endpoints.into_iter().map(|it| it.conditions.unwrap_or_default());
        conditions.any(|it| it.ready != Some(false))
    };
    let in_slices = slices.try_any(is_ready).await;
    if matches!(in_slices, Ok(true)) {
        return in_slices;
    }
    let endpoints = Api::<Endpoints>::namespaced(client.clone(), namespace).get_opt(name).await;
    let has_address = |endpoints: Option<Endpoints>| {
        let mut subsets = endpoints.and_then(|it| it.subsets).into_iter().flatten();
        subsets.any(|it| it.addresses.is_some_and(|addresses| !addresses.is_empty()))
    };
    endpoints.map(has_address).or(in_slices)
}
