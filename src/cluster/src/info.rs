//! What Infrastructure, ClusterVersion and Proxy say. Pure.

use machineguard_model::aws::{IpFamily, Tag};
use machineguard_model::{ClusterInfo, Proxy, Version};
use serde_json::Value;

pub(crate) fn from_infrastructure(infrastructure: &Value) -> ClusterInfo {
    let status =
        |pointer: &str| infrastructure.get("status").and_then(|status| status.pointer(pointer));
    let list = |pointer: &str| status(pointer).and_then(Value::as_array).into_iter().flatten();
    let pairs = |pointer: &str, key: &'static str, value: &'static str| {
        list(pointer).filter_map(move |entry| {
            text(entry.get(key)).zip(entry.get(value)?.as_str().map(str::to_owned))
        })
    };
    // The lists replaced single addresses in 4.12.
    let addresses = |name: &str| -> Vec<String> {
        let listed: Vec<String> = list(&format!("/platformStatus/openstack/{name}s"))
            .filter_map(|ip| text(Some(ip)))
            .collect();
        if listed.is_empty() {
            text(status(&format!("/platformStatus/openstack/{name}"))).into_iter().collect()
        } else {
            listed
        }
    };
    ClusterInfo {
        infra_id: text(status("/infrastructureName")),
        platform: text(status("/platformStatus/type"))
            .or_else(|| text(status("/platform")))
            .and_then(|name| name.parse().ok()),
        region: text(status("/platformStatus/aws/region")),
        version: None,
        proxy: None,
        tenancy: Default::default(),
        service_endpoints: pairs("/platformStatus/aws/serviceEndpoints", "name", "url").collect(),
        resource_tags: pairs("/platformStatus/aws/resourceTags", "key", "value")
            .map(|(name, value)| Tag { name, value })
            .collect(),
        ip_family: match text(status("/platformStatus/aws/ipFamily")).as_deref() {
            Some("DualStackIPv4Primary") => IpFamily::DualStackIpv4Primary,
            Some("DualStackIPv6Primary") => IpFamily::DualStackIpv6Primary,
            _ => IpFamily::Ipv4,
        },
        virtual_ips: [addresses("apiServerInternalIP"), addresses("ingressIP")].concat(),
        user_managed_load_balancer: status("/platformStatus/openstack/loadBalancer/type")
            .is_some_and(|kind| kind == "UserManaged"),
    }
}

/// The oldest release whose controllers may be running: during an upgrade, the one being left.
pub(crate) fn version(cluster_version: &Value) -> Option<Version> {
    let history = cluster_version.pointer("/status/history").and_then(Value::as_array);
    let completed = history
        .into_iter()
        .flatten()
        .find(|entry| entry.get("state").is_some_and(|state| state == "Completed"));
    let versions = [
        completed.and_then(|entry| entry.get("version")),
        cluster_version.pointer("/status/desired/version"),
    ];
    versions.into_iter().filter_map(|version| Version::parse(version?.as_str()?)).min()
}

/// Only the status has the addresses that OpenShift itself exempts.
pub(crate) fn proxy(proxy: &Value) -> Option<Proxy> {
    let status = |key: &str| text(proxy.get("status")?.get(key));
    let (http, https) = (status("httpProxy"), status("httpsProxy"));
    let no_proxy = status("noProxy").unwrap_or_default();
    (http.is_some() || https.is_some()).then_some(Proxy { http, https, no_proxy })
}

fn text(value: Option<&Value>) -> Option<String> {
    value?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use machineguard_model::Platform;
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_an_old_infrastructure() {
        let status = json!({
            "infrastructureName": "lab-1",
            "platform": "OpenStack",
            "platformStatus": {"openstack": {"apiServerInternalIP": "10.0.0.5", "ingressIPs": ["10.0.0.7"]}},
        });
        let info = from_infrastructure(&json!({"status": status}));
        assert_eq!(
            (info.infra_id.as_deref(), info.platform),
            (Some("lab-1"), Some(Platform::OpenStack))
        );
        assert_eq!(info.virtual_ips, ["10.0.0.5", "10.0.0.7"]);
        assert_eq!(
            from_infrastructure(&json!({"status": {"platform": "Azure"}})),
            ClusterInfo::default()
        );
    }

    #[test]
    fn an_unfinished_upgrade_counts_as_the_old_release() {
        let history = json!([{"state": "Partial", "version": "4.10.3"}, {"state": "Completed", "version": "4.9.59"}]);
        let status = json!({"status": {"desired": {"version": "4.10.3"}, "history": history}});
        assert_eq!(version(&status), Version::parse("4.9"));
    }
}
