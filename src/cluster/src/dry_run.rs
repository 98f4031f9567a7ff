//! Asking the API server what it would make of an object.

use hyper::StatusCode;
use kube::Api;
use kube::api::{DynamicObject, PostParams};
use kube::core::Request;
use serde_json::Value;

use crate::{Error, cannot};

pub struct DryRun {
    pub code: u16,
    /// Why it was refused; empty if it was not.
    pub message: String,
    pub warnings: Vec<String>,
}

impl DryRun {
    /// A namespace that does not exist has the same code.
    pub fn is_of_unknown_kind(&self) -> bool {
        self.code == 404 && !self.message.starts_with("namespaces ")
    }
}

/// Goes below kube's typed API, which drops warnings.
pub async fn dry_run_create(api: Api<DynamicObject>, object: &Value) -> Result<DryRun, Error> {
    let (url, client) = (api.resource_url().to_owned(), api.into_client());
    let send = async {
        let params = PostParams { dry_run: true, ..PostParams::default() };
        let request = Request::new(url)
            .create(&params, object.to_string().into_bytes())
            .map_err(kube::Error::BuildRequest)?;
        let (head, body) = client.send(request.map(Into::into)).await?.into_parts();
        Ok((head, body.collect_bytes().await?))
    };
    let (head, body) = send.await.map_err(cannot("read a dry run's result from the cluster"))?;
    if head.status == StatusCode::UNAUTHORIZED {
        return Err(Error::Unauthorized);
    }
    let status: Value = serde_json::from_slice(&body).unwrap_or_default();
    let warnings = head.headers.get_all("warning").iter();
    Ok(DryRun {
        code: head.status.as_u16(),
        message: status.get("message").and_then(Value::as_str).unwrap_or_default().to_owned(),
        warnings: warnings
            .map(|warning| String::from_utf8_lossy(warning.as_bytes()).into_owned())
            .collect(),
    })
}
