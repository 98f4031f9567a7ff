//! `serve --demo`: a built-in cloud, a throw-away certificate, and commands to try.

use std::fs;
use std::io::Write;
use std::net::SocketAddr;

use machineguard_model::names;
use machineguard_process::tls::Pem;
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Demo {
    pub pem: Pem,
    /// For curl: the certificate, and a review for each route. The key stays in memory.
    folder: TempDir,
}

impl Demo {
    pub fn new() -> anyhow::Result<Self> {
        let hosts = ["localhost", "127.0.0.1", "::1"].map(String::from);
        let identity = rcgen::generate_simple_self_signed(hosts)?;
        let pem = Pem {
            certificate: identity.cert.pem().into_bytes(),
            key: identity.signing_key.serialize_pem().into_bytes(),
            client_ca: None,
        };
        let broken = json!({
            "image": "rhcos-lab",
            "flavor": "m1.smal",
            "cloudName": "openstack",
            "cloudsSecret": {"name": "openstack-cloud-credentials"},
        });
        let bare = json!({"image": "rhcos-4.5", "flavor": "m1.small"});
        let folder = TempDir::with_prefix("machineguard-demo-")?;
        fs::write(folder.path().join("tls.crt"), &pem.certificate)?;
        fs::write(folder.path().join("validate.json"), review(spec(broken)).to_string())?;
        fs::write(folder.path().join("mutate.json"), review(spec(bare)).to_string())?;
        Ok(Self { pem, folder })
    }

    pub fn print_examples(&self, address: SocketAddr, own_certificate: bool) {
        let host = if address.ip().is_unspecified() {
            format!("localhost:{}", address.port())
        } else {
            address.to_string()
        };
        let folder = self.folder.path().display();
        let trust = if own_certificate {
            format!("--cacert '{folder}/tls.crt'")
        } else {
            "--insecure".into()
        };
        let [denial, patch] = ["validate", "mutate"].map(|route| {
            let body = format!("-H 'Content-Type: application/json' -d '@{folder}/{route}.json'");
            format!("curl -sS {trust} https://{host}/{route} {body}")
        });
        let examples = format!(
            "machineguard is serving a built-in cloud. Paste these into another terminal; Ctrl-C stops it.\n\n\
             # A denial: the image does not exist, and the flavor is misspelt.\n{denial}; echo\n\n\
             # A patch: a bare worker gets labels, annotations and defaults.\n\
             {patch} | sed 's/.*\"patch\":\"\\([^\"]*\\)\".*/\\1/' | base64 -d; echo\n\n"
        );
        // A closed pipe is no reason to stop serving.
        std::io::stdout().write_all(examples.as_bytes()).ok();
    }
}

fn spec(fields: Value) -> Value {
    let mut spec = json!({
        "apiVersion": "machine.openshift.io/v1alpha1",
        "kind": "OpenstackProviderSpec",
        "networks": [{"subnets": [{"filter": {"name": "demo-x7k2p-nodes"}}]}],
    });
    if let (Some(spec), Value::Object(fields)) = (spec.as_object_mut(), fields) {
        spec.extend(fields);
    }
    spec
}

fn review(provider_spec: Value) -> Value {
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "demo",
            "operation": "CREATE",
            "namespace": names::DEFAULT_NAMESPACE,
            "resource": {"group": names::API_GROUP, "version": "v1beta1", "resource": "machines"},
            "object": {
                "metadata": {"name": "demo-worker", "labels": {names::ROLE_LABEL: "worker"}},
                "spec": {"providerSpec": {"value": provider_spec}},
            },
        },
    })
}
