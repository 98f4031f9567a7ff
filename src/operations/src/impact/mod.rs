//! Which Machines and sets depend on one thing in the cloud.

mod aws;
mod effect;
mod openstack;
mod reference;

use std::collections::BTreeMap;
use std::sync::Arc;

use machineguard_engine::Engine;
use machineguard_model::decode::Oddity;
use machineguard_model::facts::Unknown;
use machineguard_model::{Account, Dispatch, Object, ObjectName, Platform, ProviderSpec};
use serde::Serialize;

use self::reference::{Existing, Relation};
use crate::inquiry::Inquiry;

/// One word serves both clouds, so that asking in the other's terms never reads as "unused".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Category {
    Image,
    Flavor,
    Subnet,
    Network,
    SecurityGroup,
    KeyPair,
}

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub category: Category,
    pub name_or_id: &'a str,
}

#[derive(Default, Serialize)]
pub struct Impact {
    /// Whether any of the cluster's accounts has the target. `None` if that is not known.
    pub exists: Option<bool>,
    pub dependents: Vec<Dependent>,
    pub undetermined: Vec<Doubt>,
}

#[derive(PartialEq, Eq, Serialize)]
pub struct Dependent {
    pub object: ObjectName,
    pub field: String,
    /// What would break without the target.
    pub effect: &'static str,
}

/// A field that may or may not depend on the target.
#[derive(PartialEq, Eq, Serialize)]
pub struct Doubt {
    pub object: ObjectName,
    pub field: String,
    pub reason: String,
}

/// One account, and what it has by the target's name or id.
struct Site {
    inquiry: Inquiry,
    existing: Result<Existing, Unknown>,
}

impl Site {
    async fn open(engine: &Engine, account: &Arc<Account>, target: Target<'_>) -> Self {
        let mut inquiry = Inquiry::new(engine, account);
        let existing = match account.platform {
            Platform::Aws => aws::existing(&mut inquiry, target).await,
            Platform::OpenStack => openstack::existing(&mut inquiry, target).await,
        };
        Self { inquiry, existing }
    }

    fn has_target(&self) -> Option<bool> {
        Some(!self.existing.as_ref().ok()?.as_ref()?.is_empty())
    }
}

pub async fn assess(engine: &Engine, objects: &[Object], target: Target<'_>) -> Impact {
    let mut impact = Impact::default();
    let mut sites: BTreeMap<&Arc<Account>, Site> = BTreeMap::new();
    for object in objects {
        if let Some(reason) = unreadable(object) {
            impact.doubt(object, object.kind.provider_field(""), reason.to_owned());
        }
        for launch in &object.launches {
            let mut site = match sites.remove(&launch.account) {
                Some(site) => site,
                None => Site::open(engine, &launch.account, target).await,
            };
            let inquiry = &mut site.inquiry;
            let references = match &launch.spec {
                ProviderSpec::Aws(spec) => aws::references(inquiry, spec, target.category).await,
                ProviderSpec::OpenStack(spec) => {
                    openstack::references(inquiry, spec, target.category).await
                }
            };
            for reference in references {
                let field = launch.real_field(object.kind, &reference.field);
                match reference.relation(target, launch.account.platform, &site.existing) {
                    Relation::Unrelated => {}
                    Relation::Undetermined(reason) => impact.doubt(object, field, reason),
                    Relation::Depends { dispensable } => {
                        let effect = effect::of_losing(target.category, object, dispensable);
                        let dependent = Dependent { object: ObjectName::of(object), field, effect };
                        push_once(&mut impact.dependents, dependent);
                    }
                }
            }
            sites.insert(&launch.account, site);
        }
    }
    let answers: Vec<_> = sites.values().map(Site::has_target).collect();
    impact.exists = match answers.contains(&Some(true)) {
        true => Some(true),
        false => (!answers.is_empty() && !answers.contains(&None)).then_some(false),
    };
    impact
}

/// Why the object's references cannot all be read.
fn unreadable(object: &Object) -> Option<&'static str> {
    let mut remarks = object.remarks.iter().chain(&object.provider_remarks);
    match object.dispatch {
        Dispatch::Unsupported | Dispatch::WrongCloud { .. } => {
            Some("the providerSpec is for another cloud")
        }
        Dispatch::Missing | Dispatch::Supported(_) => remarks
            .any(|remark| matches!(remark.oddity, Oddity::WrongType { .. }))
            .then_some("a part of the object is malformed, and `machineguard check` says which"),
    }
}

impl Impact {
    fn doubt(&mut self, object: &Object, field: String, reason: String) {
        push_once(&mut self.undetermined, Doubt { object: ObjectName::of(object), field, reason });
    }
}

/// Failure domains share most fields of their template.
fn push_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
