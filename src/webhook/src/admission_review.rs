//! The wire format of `admission.k8s.io/v1`.
//!
//! kube's own types lose the UID when the object does not parse, normalise the metadata that a
//! patch must apply to, and send the patch as an array of numbers.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use machineguard_engine::policy::{Requester, api};
use machineguard_model::bounded::{self, MAX_POLICY_VALUES, MAX_VALUES};
use machineguard_model::text::{quoted, shortened};
use machineguard_model::{Action, Family, Kind};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::decision::Decision;

const API_VERSION: &str = "admission.k8s.io/v1";
const KIND: &str = "AdmissionReview";
/// The envelope is held while a review waits, and its UID until the reply has been read.
const MAX_NAME_BYTES: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub(crate) enum NotAReview {
    #[error("the body is not an AdmissionReview: {}", shortened(&.0.to_string(), 300))]
    Json(#[from] serde_json::Error),
    #[error("the body is {} of {}, not {KIND} of {API_VERSION}", quoted(.kind), quoted(.api_version))]
    Type { api_version: String, kind: String },
    #[error("the AdmissionReview has no {0}")]
    Missing(&'static str),
    #[error("the AdmissionReview has a name or UID of over {MAX_NAME_BYTES} bytes")]
    LongName,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<O> {
    api_version: String,
    kind: String,
    request: Option<Request<O>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Request<O = Value> {
    pub uid: String,
    pub operation: Operation,
    #[serde(default)]
    kind: GroupKind,
    #[serde(default)]
    resource: GroupResource,
    #[serde(default)]
    sub_resource: Option<String>,
    /// Empty under `generateName`.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub namespace: String,
    #[serde(default)]
    pub user_info: UserInfo,
    dry_run: Option<bool>,
    pub object: Option<O>,
    pub old_object: Option<O>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

impl Operation {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Connect => "CONNECT",
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupKind {
    group: String,
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupResource {
    group: String,
    resource: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct UserInfo {
    pub username: String,
    uid: Option<Box<RawValue>>,
    groups: Option<Box<RawValue>>,
    extra: Option<Box<RawValue>>,
}

/// What a request is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Object(Kind),
    Scale(Kind),
    Policy,
    /// A status, or a resource that is none of ours.
    Other,
}

impl Target {
    /// Of an object of Cluster API or HyperShift, or of its Scale.
    pub fn tenant_kind(self) -> Option<Kind> {
        match self {
            Self::Object(kind) | Self::Scale(kind) => {
                (kind.family() != Family::MachineApi).then_some(kind)
            }
            Self::Policy | Self::Other => None,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Object(kind) => kind.as_str(),
            Self::Scale(_) => "Scale",
            Self::Policy => api::KIND,
            Self::Other => "other",
        }
    }
}

impl<O> Request<O> {
    pub fn target(&self) -> Target {
        let by_resource = Kind::reviewed().find(|kind| {
            self.resource.group == kind.group() && kind.plural() == self.resource.resource
        });
        let by_kind = || Kind::of(&self.kind.group, &self.kind.kind);
        match (by_resource.or_else(by_kind), self.sub_resource.as_deref().unwrap_or_default()) {
            (Some(kind), "") => Target::Object(kind),
            (Some(kind), "scale") => Target::Scale(kind),
            (None, "") if self.kind.group == api::GROUP && self.kind.kind == api::KIND => {
                Target::Policy
            }
            _ => Target::Other,
        }
    }

    pub fn take_requester(&mut self) -> Requester {
        let UserInfo { uid, groups, extra, .. } = &mut self.user_info;
        let dry_run = self.dry_run.unwrap_or_default();
        Requester { uid: uid.take(), groups: groups.take(), extra: extra.take(), dry_run }
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        let Self { uid, kind, resource, name, namespace, user_info, .. } = self;
        let types = [&kind.group, &kind.kind, &resource.group, &resource.resource];
        [uid, name, namespace, &user_info.username]
            .into_iter()
            .chain(types)
            .chain(&self.sub_resource)
    }
}

impl Request {
    pub fn parse(body: &[u8]) -> Result<Self, NotAReview> {
        // A short body cannot hold too many values, and is read in one pass.
        let is_short = body.len() <= 2 * MAX_VALUES;
        // As text, so that its strings need not be checked for UTF-8 one by one.
        let short = is_short.then(|| str::from_utf8(body).ok()).flatten();
        let request = match short.map(serde_json::from_str::<Envelope<Value>>) {
            Some(Ok(envelope)) => envelope.into_request()?,
            // A sound envelope deserves an answer with its UID, whatever the object holds.
            _ => {
                serde_json::from_slice::<Envelope<&RawValue>>(body)?.into_request()?.read_objects()
            }
        };
        match request.operation {
            _ if request.names().any(|name| name.len() > MAX_NAME_BYTES) => {
                Err(NotAReview::LongName)
            }
            _ if request.uid.is_empty() => Err(NotAReview::Missing("request.uid")),
            Operation::Update if request.old_object.is_none() => {
                Err(NotAReview::Missing("request.oldObject"))
            }
            _ => Ok(request),
        }
    }
}

impl Request<&RawValue> {
    fn read_objects(self) -> Request {
        let limit = if self.target() == Target::Policy { MAX_POLICY_VALUES } else { MAX_VALUES };
        let read = |raw: &RawValue| {
            bounded::read(raw.get(), limit).unwrap_or_else(|_| {
                "JSON nested too deeply, or with a number or escape out of range".into()
            })
        };
        Request {
            uid: self.uid,
            operation: self.operation,
            kind: self.kind,
            resource: self.resource,
            sub_resource: self.sub_resource,
            name: self.name,
            namespace: self.namespace,
            user_info: self.user_info,
            dry_run: self.dry_run,
            object: self.object.map(read),
            old_object: self.old_object.map(read),
        }
    }
}

impl<O> Envelope<O> {
    fn into_request(self) -> Result<Request<O>, NotAReview> {
        let Self { api_version, kind, request } = self;
        if api_version != API_VERSION || kind != KIND {
            return Err(NotAReview::Type { api_version, kind });
        }
        request.ok_or(NotAReview::Missing("request"))
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Reply {
    api_version: &'static str,
    kind: &'static str,
    response: Response,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response {
    uid: String,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<&'static str, String>,
}

#[derive(Serialize)]
struct Status {
    code: u16,
    reason: &'static str,
    message: String,
}

impl Reply {
    pub fn new(uid: String, decision: &Decision, patch: &json_patch::Patch) -> Self {
        let (denials, audited) = (decision.lines(Action::Deny), decision.lines(Action::Audit));
        let allowed = denials.is_empty();
        let message = || match denials.as_slice() {
            [only] => only.clone(),
            several => format!("{} faults:\n{}", several.len(), several.join("\n")),
        };
        let patch = (allowed && !patch.is_empty())
            .then(|| serde_json::to_vec(patch).ok())
            .flatten()
            .map(|json| STANDARD.encode(json));
        let response = Response {
            uid,
            allowed,
            // With the reason Invalid, kubectl would print the causes and not the message.
            status: (!allowed).then(|| Status {
                code: 403,
                reason: "Forbidden",
                message: message(),
            }),
            patch_type: patch.is_some().then_some("JSONPatch"),
            patch,
            warnings: decision.lines(Action::Warn),
            audit_annotations: (!audited.is_empty())
                .then(|| ("findings", audited.join("\n")))
                .into_iter()
                .collect(),
        };
        Self { api_version: API_VERSION, kind: KIND, response }
    }
}
