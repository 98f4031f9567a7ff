//! Go templates, and the small formats of flags and names.

use axum::http::Uri;
use machineguard_cluster::{TenantNamespace, proxy};
use machineguard_model::image_age::why_outdated;
use machineguard_model::openstack::Mac;
use machineguard_model::openstack::user_data::Flaw;
use machineguard_model::tenancy::{HostedCredentials, PermittedEndpoint};
use machineguard_model::{Secret, Version};

use crate::assert_one_line;

fn flaw(template: impl Into<Vec<u8>>) -> Option<Flaw> {
    Secret::from_iter([("userData", template)]).user_data_flaw()
}

/// A mistake moves with its line, and a sound template is sound inside a block too.
pub fn user_data(input: &[u8]) -> bool {
    match flaw(input) {
        Some(Flaw::Template { line, mistake }) => {
            let moved = Flaw::Template { line: line + 1, mistake };
            assert_eq!(flaw([b"#\n", input].concat()), Some(moved));
            false
        }
        Some(_) => false,
        None => {
            assert_eq!(flaw([b"{{ if true }}\n", input, b"\n{{ end }}"].concat()), None);
            input.windows(2).any(|pair| pair == b"{{")
        }
    }
}

pub fn templates() -> Vec<String> {
    let template = r#"#cloud-config
hostname: {{ .Machine.Name }} {{- /* it's }} a comment */ -}}
{{ range $i, $n := .MachineSpec.Networks }}{{ $n.UUID | printf "%s\"}}" }}{{ else }}none{{ end }}
{{ define "a" }}{{ `\` }} {{ '"' }} {{ 1e-3 }}{{ end }}{{ template "a" $.Token }}
"#;
    vec![template.to_owned()]
}

/// Whatever a word is read as, it reads the same once it is written out again.
pub fn word(input: &[u8]) -> bool {
    let Ok(word) = str::from_utf8(input) else { return false };
    let mac = Mac::parse(word).inspect(|it| assert_eq!(Mac::parse(&it.to_string()), Some(*it)));
    let version =
        Version::parse(word).inspect(|it| assert_eq!(Version::parse(&it.to_string()), Some(*it)));
    let endpoint = word.parse().inspect(|endpoint| {
        let written = match endpoint {
            PermittedEndpoint::Host(host) => host.clone(),
            PermittedEndpoint::Suffix(suffix) => format!("*{suffix}"),
            PermittedEndpoint::Network(network) => network.to_string(),
        };
        assert_eq!(written.parse().as_ref(), Ok(endpoint));
    });
    let hosted = word.parse().inspect(|HostedCredentials { namespace, cluster, secret }| {
        let cluster = cluster.as_ref().map(|name| format!("/{name}")).unwrap_or_default();
        assert_eq!(
            format!("{namespace}{cluster}={}/{}", secret.namespace, secret.name),
            word.trim()
        );
    });
    let tenant =
        word.parse().inspect(|TenantNamespace { name, .. }| assert!(word.ends_with(name.as_str())));
    let age = why_outdated(word, None, Version { major: 5, minor: 9 }).inspect(assert_one_line);
    let is_flag = endpoint.is_ok() || hosted.is_ok() || tenant.is_ok();
    mac.is_some() || version.is_some() || is_flag || age.is_some()
}

/// `NO_PROXY` exempts a server exactly if one of its entries does so alone.
pub fn no_proxy(input: &[u8]) -> bool {
    let Ok(list) = str::from_utf8(input) else { return false };
    let is_exempt = |server: &'static str, list: &str| {
        let variable = |name: &str| Some(if name == "NO_PROXY" { list } else { "proxy" }.into());
        proxy::from_environment(&Uri::from_static(server), variable).is_none()
    };
    let servers = ["https://api.lab.test:6443", "https://10.0.0.1", "http://[fd00::1]"];
    let exempt = servers.map(|server| is_exempt(server, list));
    let by_one = |server| list.split(',').any(|entry| is_exempt(server, entry));
    assert_eq!(exempt, servers.map(by_one));
    exempt.contains(&true)
}

pub fn no_proxy_lists() -> Vec<String> {
    vec!["*.LAB.test:6443, 10.0.0.0/8,[fd00::1]:80,.svc".to_owned()]
}

pub fn words() -> Vec<String> {
    let words = "fa:16:3e:0:ab:CD fa16.3e00.abcd 4.5.0-0.okd-2020-10-15 *.Cloud.test. 10.0.0.0/8 \
        64:ff9b::a00:1 clusters/blue=guard/blue-aws hypershift=clusters RHCOS_410.84.202201251210-0 rhcos-9.6.20250523-0";
    words.split_whitespace().map(str::to_owned).collect()
}
