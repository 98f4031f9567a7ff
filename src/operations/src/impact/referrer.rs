//! What a survey knows of an object, apart from its references. Pure.

use std::borrow::Cow;

use jiff::Timestamp;
use machineguard_model::cluster_api::Idle;
use machineguard_model::decode::DecodeIssueKind;
use machineguard_model::machine_api::Dispatch;
use machineguard_model::names::ZONE_LABEL;
use machineguard_model::{
    Account, ClusterInfo, Field, Kind, Object, ObjectName, ProviderSpec, Referents, bounded,
};

use super::effect::Role;
use super::found::{LinkedField, Name};
use super::reference::Reference;
use super::survey::{Doubt, Key, Referrer, Survey};
use super::{Category, Locator};
use crate::tenant_words::why_unresolved;

impl Referrer {
    /// For the next object of `survey`.
    pub(super) fn of(
        object: &Object,
        survey: &Survey,
        overall_doubt: Option<String>,
        locator: &impl Locator,
    ) -> Self {
        let doubt = |reason, is_overall| {
            let link = object.broken_links().first();
            let field = link.map_or_else(|| object.kind.provider_field(""), |it| it.field.clone());
            let source = link.and_then(|it| it.source.clone());
            let source = source.map(|it| LinkedField::new(it, locator));
            Doubt { place: locator.field(&field), field, source, reason, is_overall }
        };
        let overall_doubt = overall_doubt.or_else(|| unresolved(object, survey.category));
        let unreadable = unreadable(object).map(|reason| doubt(reason.to_owned(), false));
        Self {
            key: Key::Object(survey.referrers.len()),
            name: ObjectName::of(object).into(),
            role: Role::of(object),
            instance: object.instance_id().map(str::to_owned),
            cluster: survey
                .cluster
                .infra_id
                .as_deref()
                .or(object.cluster_label())
                .map(str::to_owned),
            is_in_file: locator.field("").is_some(),
            is_linked: object.cluster_api().is_some(),
            doubt: unreadable.or_else(|| overall_doubt.map(|reason| doubt(reason, true))),
        }
    }

    /// Tenants share names, so theirs have the namespace.
    pub fn title(&self) -> String {
        let Name { kind, name, .. } = &self.name;
        if self.is_linked { self.name.to_string() } else { format!("{kind} {name}") }
    }
}

/// Whether it is a template that nothing launches from, and that therefore has no account.
pub(super) fn is_loose_template(object: &Object) -> bool {
    object.kind.is_template() && object.idle().is_some() && object.broken_links().is_empty()
}

/// The object, with a launch even if it is a ClusterClass's template: no patch need replace a value.
pub(super) fn launching(object: &Object) -> Cow<'_, Object> {
    if object.idle() != Some(Idle::Placeholder) {
        return Cow::Borrowed(object);
    }
    let mut unowned = object.clone();
    unowned.metadata.owner_references.clear();
    Cow::Owned(unowned.linked(&Referents::default(), &ClusterInfo::default(), Timestamp::MIN))
}

/// Where Nova put a Machine whose spec names no zone. On AWS the subnet tells.
pub(super) fn chosen_zone(machine: &Object, category: Category) -> Option<(&Account, Reference)> {
    let launch = machine.launches.first().filter(|_| category == Category::Zone)?;
    let is_open =
        matches!(&launch.spec, ProviderSpec::OpenStack(spec) if spec.availability_zone.is_empty());
    let zone = machine.metadata.labels.get(ZONE_LABEL).filter(|_| is_open)?;
    let field = Field::text(format!("metadata.labels[{ZONE_LABEL}]"), zone);
    Some((&launch.account, Reference::plain(&field)?))
}

/// Why its links may lead to more than its plans show.
fn unresolved(object: &Object, category: Category) -> Option<String> {
    if is_loose_template(object) {
        return None;
    }
    let awaits_groups = category == Category::SecurityGroup
        && object.kind != Kind::NodePool
        && (object.launches.iter())
            .any(|it| matches!(&it.spec, ProviderSpec::Capa(spec) if !spec.context.is_provisioned));
    why_unresolved(object).or_else(|| {
        awaits_groups.then(|| "its cluster's groups are known only once that is provisioned".into())
    })
}

/// Why the object's references cannot all be read.
fn unreadable(object: &Object) -> Option<&'static str> {
    let mut decode_issues =
        object.decode_issues.iter().chain(&object.machine_api().provider_issues);
    match object.machine_api().dispatch {
        _ if bounded::omitted_field(&object.raw).is_some() => {
            Some("the object is too large to read")
        }
        _ if object.cluster_api().is_some() => None,
        Dispatch::Unsupported | Dispatch::WrongCloud { .. } => {
            Some("the providerSpec is for another cloud")
        }
        Dispatch::Missing | Dispatch::Supported(_) => decode_issues
            .any(|issue| matches!(issue.kind, DecodeIssueKind::WrongType { .. }))
            .then_some("a part of the object is malformed, and `machineguard check` says which"),
    }
}
