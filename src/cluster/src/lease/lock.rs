//! The two kinds of object in which client-go keeps the record of an election.

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, ResourceExt};
use serde::{Deserialize, Serialize};

const RECORD_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";

/// Each holds the object as it was last read or written, whose resourceVersion the next write carries.
pub enum Lock {
    Lease(Api<Lease>, Option<Box<Lease>>),
    ConfigMap(Api<ConfigMap>, Option<Box<ConfigMap>>),
}

/// The JSON in a ConfigMap's annotation.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    holder_identity: String,
    lease_duration_seconds: i32,
    acquire_time: Option<Time>,
    renew_time: Option<Time>,
    leader_transitions: i32,
}

impl Lock {
    /// `None` if there is no record.
    pub async fn read(&mut self, name: &str) -> kube::Result<Option<LeaseSpec>> {
        match self {
            Self::Lease(api, stored) => *stored = api.get_opt(name).await?.map(Box::new),
            Self::ConfigMap(api, stored) => *stored = api.get_opt(name).await?.map(Box::new),
        }
        self.record()
    }

    /// Returns the record as it was stored.
    pub async fn write(&mut self, name: &str, spec: LeaseSpec) -> kube::Result<Option<LeaseSpec>> {
        let params = PostParams::default();
        let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
        match self {
            Self::Lease(api, stored) => {
                let written = match stored.as_deref() {
                    Some(old) => {
                        let new = Lease { metadata: old.metadata.clone(), spec: Some(spec) };
                        api.replace(name, &params, &new).await?
                    }
                    None => api.create(&params, &Lease { metadata, spec: Some(spec) }).await?,
                };
                *stored = Some(Box::new(written));
            }
            Self::ConfigMap(api, stored) => {
                let blank = || ConfigMap { metadata, ..ConfigMap::default() };
                let mut new = stored.as_deref().cloned().unwrap_or_else(blank);
                let record = serde_json::to_string(&Record::from(spec));
                let record = record.map_err(kube::Error::SerdeError)?;
                new.annotations_mut().insert(RECORD_ANNOTATION.to_owned(), record);
                let written = match stored {
                    Some(_) => api.replace(name, &params, &new).await?,
                    None => api.create(&params, &new).await?,
                };
                *stored = Some(Box::new(written));
            }
        }
        self.record()
    }

    fn record(&self) -> kube::Result<Option<LeaseSpec>> {
        match self {
            Self::Lease(_, stored) => Ok(stored.as_ref().and_then(|lease| lease.spec.clone())),
            Self::ConfigMap(_, stored) => {
                let json = stored.as_ref().and_then(|map| map.annotations().get(RECORD_ANNOTATION));
                let record = json.map(|json| serde_json::from_str::<Record>(json)).transpose();
                Ok(record.map_err(kube::Error::SerdeError)?.map(LeaseSpec::from))
            }
        }
    }
}

impl From<LeaseSpec> for Record {
    fn from(spec: LeaseSpec) -> Self {
        Self {
            holder_identity: spec.holder_identity.unwrap_or_default(),
            lease_duration_seconds: spec.lease_duration_seconds.unwrap_or_default(),
            acquire_time: spec.acquire_time.map(|time| Time(time.0)),
            renew_time: spec.renew_time.map(|time| Time(time.0)),
            leader_transitions: spec.lease_transitions.unwrap_or_default(),
        }
    }
}

impl From<Record> for LeaseSpec {
    fn from(record: Record) -> Self {
        Self {
            holder_identity: Some(record.holder_identity),
            lease_duration_seconds: Some(record.lease_duration_seconds),
            acquire_time: record.acquire_time.map(|time| MicroTime(time.0)),
            renew_time: record.renew_time.map(|time| MicroTime(time.0)),
            lease_transitions: Some(record.leader_transitions),
            ..Self::default()
        }
    }
}
