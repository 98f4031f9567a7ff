//! Reads a kubeconfig as kubectl does. kube's loader refuses files that kubectl takes, and has
//! rules of its own for proxies, with no way round them.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{env, fs};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use hyper::Uri;
use kube::Config;
use kube::config::{AuthInfo, Cluster, Kubeconfig};
use machineguard_model::text::quoted;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Map, Value};

use crate::{Error, proxy};

/// Merged so that the first to name something wins.
pub(crate) fn read<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Kubeconfig, Error> {
    let mut merged = Kubeconfig::default();
    for path in paths {
        // A parser's own message may quote the line, and the line may hold a token.
        let invalid =
            || unusable(format!("{} is not valid YAML, or not a kubeconfig", path.display()));
        let text = machineguard_model::documents::decode_text(&read_file(path)?)
            .map_err(|error| unusable(format!("{}: {error}", path.display())))?;
        for mut document in machineguard_model::documents::parse(&text).map_err(|_| invalid())? {
            normalise(&mut document.value, path.parent().unwrap_or(path));
            let next = serde_json::from_value(document.value).map_err(|_| invalid())?;
            merged = merged.merge(next).map_err(unusable)?;
        }
    }
    Ok(merged)
}

fn normalise(document: &mut Value, folder: &Path) {
    for (list, key) in [("clusters", "cluster"), ("users", "user"), ("contexts", "context")] {
        let entries = document.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for fields in entries.filter_map(|entry| entry.get_mut(key)?.as_object_mut()) {
            normalise_fields(fields, folder);
            if key == "context" {
                fields.entry("cluster").or_insert("".into());
            }
        }
    }
}

fn normalise_fields(fields: &mut Map<String, Value>, folder: &Path) {
    let resolve = |path: &mut String| *path = folder.join(&*path).to_string_lossy().into_owned();
    // Go cannot tell an empty field from a missing one.
    fields.retain(|_, value| !value.is_null() && *value != "");
    for (key, value) in fields {
        match (key.as_str(), value) {
            (key, Value::String(base64)) if key.ends_with("-data") => {
                base64.retain(|c| !c.is_ascii_whitespace());
            }
            (
                "certificate-authority" | "client-certificate" | "client-key" | "tokenFile",
                Value::String(path),
            ) => resolve(path),
            ("exec", exec) => match exec.get_mut("command") {
                Some(Value::String(command)) if command.contains('/') => resolve(command),
                _ => {}
            },
            _ => {}
        }
    }
}

/// The client's settings for a context, by default the current one.
pub(crate) fn select(kubeconfig: &Kubeconfig, context: Option<&str>) -> Result<Config, Error> {
    let name = context.or(kubeconfig.current_context.as_deref()).filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| unusable("it has no current context; give --context"))?;
    let context = kubeconfig.contexts.iter().find(|named| named.name == name);
    let context = context
        .and_then(|named| named.context.as_ref())
        .ok_or_else(|| unusable(format!("it has no context {}", quoted(name))))?;
    let cluster = kubeconfig.clusters.iter().find(|named| named.name == context.cluster);
    let (cluster, server) = cluster
        .and_then(|named| named.cluster.as_ref())
        .and_then(|cluster| Some((cluster, cluster.server.as_ref()?)))
        .ok_or_else(|| unusable(format!("its context {} leads to no server", quoted(name))))?;
    let user =
        kubeconfig.auth_infos.iter().find(|named| Some(&named.name) == context.user.as_ref());

    let scheme = if server.contains("://") { "" } else { "https://" };
    let mut config = Config::new(url("server", &format!("{scheme}{server}"))?);
    let proxy = cluster.proxy_url.clone().or_else(|| {
        proxy::from_environment(&config.cluster_url, |variable| env::var(variable).ok())
    });
    config.proxy_url = proxy.map(|proxy| url("proxy", &proxy)).transpose()?;
    config.root_cert = authorities(cluster)?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.disable_compression = cluster.disable_compression.unwrap_or_default();
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    config.auth_info =
        credentials(user.and_then(|named| named.auth_info.clone()).unwrap_or_default(), cluster)?;
    if let Some(namespace) = &context.namespace {
        config.default_namespace.clone_from(namespace);
    }
    Ok(config)
}

fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, Error> {
    let invalid = || unusable("the cluster's certificate authority is not a PEM certificate");
    let pem = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) => STANDARD.decode(data).map_err(|_| invalid())?,
        (None, Some(path)) => read_file(Path::new(path))?,
        (None, None) => return Ok(None),
    };
    // Like Go, pass over a block that does not parse.
    let found: Vec<_> =
        CertificateDer::pem_slice_iter(&pem).flatten().map(|it| it.to_vec()).collect();
    if found.is_empty() { Err(invalid()) } else { Ok(Some(found)) }
}

fn credentials(mut user: AuthInfo, cluster: &Cluster) -> Result<AuthInfo, Error> {
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(cluster.try_into().map_err(unusable)?);
    }
    if let (None, Some(path)) = (&user.token, &user.token_file) {
        // kube reloads a token's file, but sends the line's end with it.
        let token = String::from_utf8_lossy(&read_file(Path::new(path))?).into_owned();
        user.token = (token.trim() != token).then(|| token.trim().into());
    }
    Ok(user)
}

/// The text is left out of the error, since a URL may hold a password.
fn url(what: &str, text: &str) -> Result<Uri, Error> {
    text.parse().map_err(|error| unusable(format!("the {what} is not a URL: {error}")))
}

fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(|error| unusable(format!("cannot read {}: {error}", path.display())))
}

fn unusable(cause: impl Display) -> Error {
    Error::Kubeconfig(cause.to_string())
}
