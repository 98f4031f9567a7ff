//! One launch that an object asks for: the spec as its provider gets it, and who wrote each part.

use std::sync::Arc;

use serde_json::Value;

use crate::{Account, Kind, ObjectName, Platform, SecretRef, Source, cluster_api, machine_api};

#[derive(Clone, Debug, PartialEq)]
pub enum ProviderSpec {
    Aws(Box<machine_api::aws::Spec>),
    OpenStack(Box<machine_api::openstack::Spec>),
    Capa(Box<cluster_api::aws::Spec>),
    Capo(Box<cluster_api::openstack::Spec>),
}

impl ProviderSpec {
    pub fn platform(&self) -> Platform {
        match self {
            Self::Aws(_) | Self::Capa(_) => Platform::Aws,
            Self::OpenStack(_) | Self::Capo(_) => Platform::OpenStack,
        }
    }

    /// Every known field under its proper name, so that two spellings of one spec compare equal.
    pub fn canonical(&self) -> Value {
        match self {
            Self::Aws(spec) => serde_json::to_value(spec),
            Self::OpenStack(spec) => serde_json::to_value(spec),
            Self::Capa(spec) => serde_json::to_value(&*spec.machine),
            Self::Capo(spec) => serde_json::to_value(&*spec.machine),
        }
        .unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub spec: ProviderSpec,
    pub account: Arc<Account>,
    pub user_data: Option<SecretRef>,
    /// The first that covers a field counts. One that none covers is in the object's providerSpec.
    pub(crate) origins: Vec<Origin>,
}

/// Where the user wrote a field of a spec, and all that is beneath it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Origin {
    /// As the plan names it. Empty for the whole spec.
    pub field: String,
    pub place: Place,
}

/// A path in the reviewed object, or in one that it links to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Place {
    Own { path: String },
    Linked { link: String, object: ObjectName, path: String },
}

impl Place {
    /// The path in the reviewed object of what lies at `rest` beneath this place.
    pub fn field(&self, rest: &str) -> String {
        match self {
            Self::Own { path } => format!("{path}{rest}"),
            Self::Linked { link, .. } => link.clone(),
        }
    }

    pub fn source(&self, rest: &str) -> Option<Source> {
        let Self::Linked { object, path, .. } = self else { return None };
        Some(Source { object: object.clone(), field: format!("{path}{rest}") })
    }
}

impl Launch {
    /// Where `field` of this spec is in the reviewed object. For an inherited value, it is the link.
    pub fn real_field(&self, kind: Kind, field: &str) -> String {
        let written = self.place_of(field).map(|(place, rest)| place.field(&rest));
        written.unwrap_or_else(|| kind.provider_field(field))
    }

    /// Where `field` is to be edited, if that is in another object.
    pub fn source(&self, field: &str) -> Option<Source> {
        self.place_of(field).and_then(|(place, rest)| place.source(&rest))
    }

    fn place_of(&self, field: &str) -> Option<(&Place, String)> {
        self.origins.iter().find_map(|origin| {
            let rest = field.strip_prefix(&origin.field)?;
            match rest.chars().next() {
                None | Some('.' | '[') => Some((&origin.place, rest.to_owned())),
                Some(_) => origin.field.is_empty().then(|| (&origin.place, format!(".{rest}"))),
            }
        })
    }
}
