//! A Machine's user data, read for one launch and never kept.

use k8s_openapi::api::core::v1 as core;
use kube::Api;
use machineguard_cloud::CreateError;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::{Object, Platform, Secret, SecretRef};

use crate::Context;

pub async fn read(cx: &Context, machine: &Object) -> Result<Vec<u8>, CreateError> {
    let Some(launch) = machine.launches.first() else { return Ok(Vec::new()) };
    let Some(source) = &launch.user_data else { return Ok(Vec::new()) };
    if !cx.namespaces.contains(&source.namespace) {
        return Err(unsupported(source, "is outside the namespaces that machineguard serves"));
    }
    if source.name.is_empty() {
        return Err(unusable(source, "has no name"));
    }
    let api = Api::<core::Secret>::namespaced(cx.client.clone(), &source.namespace);
    let stored = api.get_opt(&source.name).await.map_err(|error| match error {
        kube::Error::Api(status) => unusable(source, &format!("cannot be read ({})", status.code)),
        // Other errors may quote the reply.
        _ => unusable(source, "cannot be read"),
    })?;
    let entries = stored.ok_or_else(|| unusable(source, "does not exist"))?.data;
    let secret = entries.into_iter().flatten().map(|(key, value)| (key, value.0)).collect();
    contents(source, &secret, launch.account.platform).map(<[u8]>::to_vec)
}

fn contents<'a>(
    source: &SecretRef,
    secret: &'a Secret,
    platform: Platform,
) -> Result<&'a [u8], CreateError> {
    if !secret.has("userData") {
        return Err(unusable(source, "has no key userData"));
    }
    let data = secret.get("userData").unwrap_or_default();
    if platform == Platform::OpenStack {
        if secret.has("postprocessor") {
            return Err(unsupported(source, "names a postprocessor"));
        }
        if !secret.has("disableTemplating") && data.windows(2).any(|pair| pair == b"{{") {
            let why = "is a Go template; if it is not meant as one, add the key disableTemplating";
            return Err(unsupported(source, why));
        }
    }
    Ok(data)
}

fn unsupported(source: &SecretRef, why: &str) -> CreateError {
    let (field, reason) = ("userDataSecret".to_owned(), format!("Secret {source} {why}"));
    CreateError::Unsupported { field, reason }
}

fn unusable(source: &SecretRef, why: &str) -> CreateError {
    Unknown::new(Cause::Credentials, format!("the user-data Secret {source} {why}")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_stock_provider_would_send_unchanged_is_sent() {
        use Platform::{Aws, OpenStack};
        let template = ("userData", "{{ .Machine.Name }}");
        let cases = [
            (OpenStack, vec![("userData", r#"{"a":{"b":1}}"#)], "sent"),
            (OpenStack, vec![("userData", "")], "sent"),
            (OpenStack, vec![template], "unsupported"),
            (OpenStack, vec![template, ("disableTemplating", "")], "sent"),
            (OpenStack, vec![("userData", "a"), ("postprocessor", "ct")], "unsupported"),
            (Aws, vec![template, ("postprocessor", "ct")], "sent"),
            (Aws, vec![("value", "a")], "retried"),
        ];
        for (platform, entries, expected) in cases {
            let secret = Secret::from_iter(entries);
            let outcome = match contents(&SecretRef::default(), &secret, platform) {
                Ok(_) => "sent",
                Err(CreateError::Unsupported { .. }) => "unsupported",
                Err(CreateError::Passing(_)) => "retried",
                Err(_) => "failed",
            };
            assert_eq!(outcome, expected, "{platform} {secret:?}");
        }
    }
}
