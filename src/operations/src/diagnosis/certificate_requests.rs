//! The kubelets' requests for certificates that nobody has approved.

use std::collections::HashMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kube::api::ListParams;
use kube::{Api, Client};
use machineguard_cluster::resources;
use machineguard_model::Object;
use machineguard_model::text::quoted;
use x509_parser::certification_request::X509CertificationRequest;
use x509_parser::prelude::{FromDer, parse_x509_pem};

use super::nodes::node_names;
use super::{Cause, Evidence, Partial};
use crate::age::is_recent;
use crate::replace::Kubectl;

const NODE_USER_PREFIX: &str = "system:node:";
const BOOTSTRAPPER: &str =
    "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper";
const SERVING_SIGNER: &str = "kubernetes.io/kubelet-serving";
/// As the machine approver allows. An older request is that of an earlier instance with the name.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(10);
/// A working approver answers within seconds.
const APPROVAL_TIME: Duration = Duration::from_secs(120);

/// The newest of each Node and kind. A kubelet that gets no answer gives up, and asks anew.
#[derive(Default)]
pub(super) struct CertificateRequests(HashMap<(String, Usage), CertificateRequest>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Usage {
    /// The kubelet needs it to register its Node and to report.
    Client,
    Serving,
}

#[derive(Clone, Debug)]
pub struct CertificateRequest {
    pub name: String,
    pub node: String,
    usage: Usage,
    requester: String,
    created: Timestamp,
    state: State,
}

#[derive(Clone, Debug)]
enum State {
    Pending,
    Approved,
    /// With the condition that says why.
    Refused(Evidence),
}

impl CertificateRequests {
    pub async fn read(client: &Client) -> Partial<Self> {
        let api = Api::<CertificateSigningRequest>::all(client.clone());
        Partial::read(resources::list(api, ListParams::default()), Self::add).await
    }

    pub fn add(&mut self, stored: CertificateSigningRequest) {
        let Some(request) = CertificateRequest::of(stored) else { return };
        let key = (request.node.clone(), request.usage);
        let rank = |it: &CertificateRequest| (it.created, it.is_approved());
        if self.0.get(&key).is_none_or(|known| rank(known) < rank(&request)) {
            self.0.insert(key, request);
        }
    }

    /// By the Node's name.
    pub fn unapproved(&self) -> Vec<CertificateRequest> {
        sorted(self.0.values())
    }

    pub fn of(&self, machine: &Object) -> Vec<CertificateRequest> {
        let created: Option<Timestamp> = machine.metadata.creation_timestamp.parse().ok();
        let keys = node_names(machine)
            .flat_map(|name| [Usage::Client, Usage::Serving].map(|usage| (name.clone(), usage)));
        let is_own = |request: &&CertificateRequest| {
            created.is_none_or(|machine| machine.duration_since(request.created) <= CLOCK_SKEW)
        };
        sorted(keys.filter_map(|key| self.0.get(&key)).filter(is_own))
    }
}

fn sorted<'a>(requests: impl Iterator<Item = &'a CertificateRequest>) -> Vec<CertificateRequest> {
    let mut open: Vec<_> = requests.filter(|request| !request.is_approved()).cloned().collect();
    open.sort_by_key(|request| (request.node.clone(), request.usage));
    open.dedup_by(|a, b| a.name == b.name);
    open
}

impl CertificateRequest {
    fn of(stored: CertificateSigningRequest) -> Option<Self> {
        let CertificateSigningRequest { metadata, spec, status } = stored;
        let (name, requester) = (metadata.name?, spec.username.unwrap_or_default());
        // A new kubelet asks as the bootstrapper, so only the subject has its name.
        let subject = common_name(&spec.request.0).unwrap_or_else(|| requester.clone());
        let conditions = status.and_then(|status| status.conditions).unwrap_or_default();
        let state = match conditions.iter().find(|it| matches!(&*it.type_, "Denied" | "Failed")) {
            Some(refusal) => {
                let details = [&refusal.reason, &refusal.message].into_iter().flatten();
                let text = details.fold(refusal.type_.clone(), |all, it| format!("{all}: {it}"));
                State::Refused(Evidence::new(&format!("Request {name}"), &text))
            }
            None if conditions.iter().any(|it| it.type_ == "Approved") => State::Approved,
            None => State::Pending,
        };
        Some(Self {
            node: subject.strip_prefix(NODE_USER_PREFIX)?.to_lowercase(),
            usage: if spec.signer_name == SERVING_SIGNER { Usage::Serving } else { Usage::Client },
            created: metadata.creation_timestamp.map(|time| time.0).unwrap_or_default(),
            name,
            requester,
            state,
        })
    }

    fn is_approved(&self) -> bool {
        matches!(self.state, State::Approved)
    }

    /// Whether the kubelet cannot register or report without it.
    pub(super) fn is_for_client(&self) -> bool {
        self.usage == Usage::Client
    }

    /// Whether a working approver would have answered by `now`.
    pub fn is_overdue(&self, now: Timestamp) -> bool {
        self.is_older_than(APPROVAL_TIME, now)
    }

    pub fn is_older_than(&self, age: Duration, now: Timestamp) -> bool {
        !is_recent(self.created, age, now)
    }

    /// `csr-pending` or `csr-denied`.
    pub fn cause(&self, kubectl: &Kubectl) -> Cause {
        let Self { name, node, requester, .. } = self;
        let (usage, effect) = match self.usage {
            Usage::Client => ("client", "its kubelet cannot register or report"),
            Usage::Serving => ("serving", "its pods' logs and metrics cannot be read"),
        };
        let what = format!("The request {name} for the {usage} certificate of Node {node}");
        let describe = kubectl.line(&["describe", "csr", name]);
        if let State::Refused(why) = &self.state {
            let message = format!(
                "{what} was refused, so {effect}. Find out who refused it, then restart the kubelet."
            );
            let mut cause = Cause::new("csr-denied", message)
                .shared_as("", "Kubelets' certificate requests were refused.")
                .then(describe);
            cause.cite(why.clone());
            return cause;
        }
        // Whoever holds the certificate is that Node to the cluster.
        let is_kubelets = requester == BOOTSTRAPPER
            || requester.strip_prefix(NODE_USER_PREFIX).is_some_and(|asker| asker == node);
        let next =
            if is_kubelets { kubectl.line(&["certificate", "approve", name]) } else { describe };
        let message = format!(
            "{what} is pending, so {effect}. If you know it to be that kubelet's, approve it, and read the machine approver's log."
        );
        let pending = format!("pending for Node {node}, from {}", quoted(requester));
        Cause::new("csr-pending", message)
            .shared_as("", "Kubelets' certificate requests wait for approval.")
            .citing(&format!("Request {name}"), &pending)
            .then(next)
    }
}

fn common_name(pem: &[u8]) -> Option<String> {
    let (_, pem) = parse_x509_pem(pem).ok()?;
    let (_, request) = X509CertificationRequest::from_der(&pem.contents).ok()?;
    let name = request.certification_request_info.subject.iter_common_name().next()?;
    name.as_str().ok().map(str::to_owned)
}
