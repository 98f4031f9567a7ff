//! Turns unchecked fields into findings.

use std::collections::BTreeMap;

use machineguard_model::facts::Cause;
use machineguard_model::text::listed;
use machineguard_model::{Finding, Kind};

use super::{check_not_permitted, fact_unknown};
use crate::{Rule, UncheckedField};

/// One finding per cause, however many fields it left unchecked.
pub fn findings_for_unchecked(kind: Kind, unchecked: &[UncheckedField]) -> Vec<Finding> {
    let mut groups: BTreeMap<(Cause, &str), (&Rule, Vec<&str>)> = BTreeMap::new();
    for it in unchecked {
        let rule = match it.unknown.cause {
            Cause::NotLoaded
            | Cause::Offline
            | Cause::Inconclusive
            | Cause::Unsupported
            | Cause::Unlinked => {
                continue;
            }
            // A rule reports the Secret, but only warns, which must not lift a policy's `onUnknown`.
            Cause::NoCredentials if crate::find(&it.rule).is_some() => continue,
            Cause::NotPermitted => &check_not_permitted::RULE,
            _ if it.unknown.is_optional => continue,
            _ => &fact_unknown::RULE,
        };
        let (_, fields) =
            groups.entry((it.unknown.cause, &it.unknown.detail)).or_insert((rule, Vec::new()));
        if !fields.contains(&it.field.as_str()) {
            fields.push(&it.field);
        }
    }
    let finding = |((cause, detail), (rule, fields)): ((Cause, &str), (&Rule, Vec<&str>))| {
        let (field, others) = fields.split_first()?;
        let prefix = kind.provider_field("") + ".";
        let others =
            listed(others.iter().map(|other| other.strip_prefix(&prefix).unwrap_or(other)));
        let also = if others.is_empty() { others } else { format!(" (nor {others})") };
        Some(Finding {
            rule: rule.id.into(),
            action: rule.action,
            field: (*field).to_owned(),
            value: cause.as_str().to_owned(),
            message: format!("could not be checked{also}: {detail}"),
            remedy: rule.remedy.into(),
            source: None,
        })
    };
    groups.into_iter().filter_map(finding).collect()
}
