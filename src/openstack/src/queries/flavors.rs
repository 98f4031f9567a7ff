//! Nova's flavors. Nova has no look-up by name, so all are listed.

use std::collections::BTreeMap;

use machineguard_model::facts::Unknown;
use machineguard_model::openstack::Flavor;
use osauth::ApiVersion;
use serde::Deserialize;
use serde_json::Value;

use crate::session::{Request, Service, Session};

const WITH_EXTRA_SPECS: ApiVersion = ApiVersion(2, 61);

#[derive(Deserialize)]
struct Record {
    id: String,
    name: String,
    vcpus: i64,
    ram: i64,
    disk: i64,
    /// Some releases write `""` for none.
    #[serde(default, rename = "OS-FLV-EXT-DATA:ephemeral")]
    ephemeral: Value,
    #[serde(default)]
    swap: Value,
    #[serde(default)]
    extra_specs: ExtraSpecs,
}

#[derive(Default, Deserialize)]
struct ExtraSpecs(BTreeMap<String, Value>);

/// Raw: the typed listing ends at an empty page, takes more round trips, and refuses `""` as a size.
pub async fn all(session: &Session) -> Result<Vec<Flavor>, Unknown> {
    let request = Request::get(Service::Nova, &["flavors", "detail"]).preferring(WITH_EXTRA_SPECS);
    let records: Vec<Record> = session.list(&request, "flavors").await?;
    Ok(records.into_iter().map(Flavor::from).collect())
}

pub async fn by_id(session: &Session, id: &str) -> Result<Option<Flavor>, Unknown> {
    let request = Request::get(Service::Nova, &["flavors", id]).preferring(WITH_EXTRA_SPECS);
    Ok(session.find::<Record>(&request, "flavor").await?.map(Flavor::from))
}

impl From<Record> for Flavor {
    fn from(record: Record) -> Self {
        Self {
            name: record.name,
            id: record.id,
            vcpus: record.vcpus,
            ram_mib: record.ram,
            disk_gib: record.disk,
            ephemeral_gib: record.ephemeral.as_i64().unwrap_or_default(),
            swap_mib: record.swap.as_i64().unwrap_or_default(),
            resources: record.extra_specs.resources(record.vcpus),
            gpus: record.extra_specs.gpus(),
            architecture: record.extra_specs.architecture().unwrap_or_default(),
        }
    }
}

impl ExtraSpecs {
    fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
    }

    /// Virtual GPUs and passed-through devices. Only the operator knows what an alias stands for.
    fn gpus(&self) -> i64 {
        let count = |text: &str| text.trim().parse::<u16>().map_or(0, i64::from);
        let devices = |alias: &str| match alias.split_once(':') {
            Some((_, number)) => count(number),
            None => i64::from(!alias.trim().is_empty()),
        };
        let gpus = self.texts().map(|(key, value)| match key {
            "pci_passthrough:alias" => value.split(',').map(devices).sum(),
            // Request groups are numbered: `resources1:VGPU`.
            _ if key.starts_with("resources") && key.ends_with(":VGPU") => count(value),
            _ => 0,
        });
        gpus.sum()
    }

    /// Summed over the request groups. A pinned flavor asks for `PCPU` without naming it.
    fn resources(&self, vcpus: i64) -> BTreeMap<String, i64> {
        let mut classes = BTreeMap::<String, i64>::new();
        let mut add = |class: &str, amount: i64| {
            let sum = classes.entry(class.to_owned()).or_default();
            *sum = sum.saturating_add(amount);
        };
        for (key, value) in self.texts() {
            if let Some((_, class)) =
                key.strip_prefix("resources").and_then(|it| it.split_once(':'))
                && let Ok(amount) = value.trim().parse::<u32>()
            {
                add(class, amount.into());
            }
        }
        let has = |spec| self.texts().any(|it| it == spec);
        if has(("hw:cpu_policy", "dedicated")) {
            add("PCPU", vcpus);
            add("PCPU", has(("hw:emulator_threads_policy", "isolate")).into());
        }
        classes
    }

    /// As Nova spells it: `x86_64`, `aarch64`.
    fn architecture(&self) -> Option<String> {
        let stated = self.texts().find_map(|(key, value)| match key {
            "capabilities:cpu_info:arch" | "capabilities:cpu_arch" | "cpu_arch" => {
                match value.split_whitespace().collect::<Vec<_>>().as_slice() {
                    [name] | ["s==" | "<in>" | "<or>", name] => Some(*name),
                    _ => None,
                }
            }
            _ => key.strip_prefix("trait:HW_ARCH_").filter(|_| value == "required"),
        });
        stated.map(str::to_lowercase)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn specs(specs: &Value) -> ExtraSpecs {
        ExtraSpecs::deserialize(specs).unwrap()
    }

    #[test]
    fn gpus_are_virtual_or_passed_through() {
        for (extra, gpus) in [
            (json!({"hw:cpu_policy": "dedicated", "quota:cpu_shares": 3}), 0),
            (json!({"resources:VGPU": "1", "resources2:VGPU": "2"}), 3),
            (json!({"pci_passthrough:alias": "a100:2, t4"}), 3),
            (json!({"resources:VGPU": "-1", "pci_passthrough:alias": ""}), 0),
        ] {
            assert_eq!(specs(&extra).gpus(), gpus, "{extra}");
        }
    }

    #[test]
    fn resource_classes_are_summed_and_pinning_asks_for_its_own() {
        let pinned = json!({"hw:cpu_policy": "dedicated", "hw:emulator_threads_policy": "isolate"});
        for (extra, classes) in [
            (json!({"resources:VGPU": "1", "resources_b:VGPU": "2"}), json!({"VGPU": 3})),
            (json!({"resources:DISK_GB": "0", "resources:VGPU": "-1"}), json!({"DISK_GB": 0})),
            (pinned, json!({"PCPU": 5})),
            (json!({"hw:cpu_policy": "shared", "trait:CUSTOM_A": "required"}), json!({})),
        ] {
            assert_eq!(json!(specs(&extra).resources(4)), classes, "{extra}");
        }
    }

    #[test]
    fn the_architecture_counts_only_where_just_one_is_allowed() {
        for (extra, architecture) in [
            (json!({"trait:HW_ARCH_AARCH64": "required"}), Some("aarch64")),
            (json!({"trait:HW_ARCH_AARCH64": "forbidden"}), None),
            (json!({"capabilities:cpu_info:arch": "s== x86_64"}), Some("x86_64")),
            (json!({"capabilities:cpu_info:arch": "s!= x86_64"}), None),
            (json!({"cpu_arch": "<or> x86_64 <or> aarch64"}), None),
        ] {
            assert_eq!(specs(&extra).architecture().as_deref(), architecture, "{extra}");
        }
    }

    #[test]
    fn a_missing_disk_is_not_a_disk_of_zero() {
        assert!(
            Record::deserialize(json!({"id": "1", "name": "small", "vcpus": 1, "ram": 512}))
                .is_err()
        );
    }
}
