//! MachinePolicies on the command line: those of `--policy`, and their CRD.

mod explanations;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::slice;
use std::sync::Arc;

use anyhow::{bail, ensure};
use machineguard_engine::policy::{Policies, api};
use machineguard_model::text::quoted;

pub use self::explanations::{explanation, rule_ids};
use crate::manifests::{Manifests, PolicyManifest};
use crate::status::Status;

/// Every policy at `paths`. Documents of other kinds are passed over.
pub fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<PolicyManifest>> {
    let mut by_name = BTreeMap::new();
    for path in paths {
        let Manifests { policies, errors, not_checked, .. } =
            Manifests::of_files(slice::from_ref(path));
        let unread = not_checked.iter().filter(|it| it.object.kind == api::KIND);
        let unread = unread.map(|it| format!("{}: {}", it.position.file, it.reason));
        let errors = Vec::from_iter(errors.iter().map(ToString::to_string).chain(unread));
        ensure!(errors.is_empty(), "{}", errors.join("; "));
        ensure!(!policies.is_empty(), "{} holds no MachinePolicy", path.display());
        for manifest in policies {
            let (name, file) = (manifest.policy.name.clone(), manifest.origin.name.clone());
            if let Some(first) = by_name.insert(name.clone(), manifest).map(|it| it.origin.name) {
                bail!("{} is defined twice, in {first} and in {file}", quoted(&name));
            }
        }
    }
    Ok(by_name.into_values().collect())
}

pub fn compiled(manifests: &[PolicyManifest]) -> Policies {
    manifests.iter().map(|it| Arc::clone(&it.policy)).collect()
}

pub fn print_crd() -> anyhow::Result<Status> {
    crate::output::print_json(&api::crd())?;
    Ok(Status::Success)
}
