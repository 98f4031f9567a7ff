//! One service's client behind its gate, and the three shapes of a call: get, find and list.

use std::collections::HashSet;
use std::error::Error;

use aws_sdk_ec2::error::{ProvideErrorMetadata, SdkError};
use machineguard_cloud::CallLimiter;
use machineguard_model::facts::{Cause, Unknown};

use super::errors;

/// Stops a listing whose tokens never repeat and never end.
const MAX_PAGES: usize = 1000;

pub(crate) const IAM: &str = "IAM";
pub(crate) const KMS: &str = "KMS";

/// The stock provider never calls these, so a private cluster needs no route to them.
pub(super) fn is_optional(service: &str) -> bool {
    [IAM, KMS].contains(&service)
}

/// An API call, and what its errors mean.
#[derive(Clone, Copy)]
pub(crate) struct Action {
    /// As in an IAM policy.
    pub(super) name: &'static str,
    /// The cause of an access denial.
    pub(super) denial: Cause,
    not_found: &'static [&'static str],
}

impl Action {
    /// One that the stock Machine API credentials may call.
    pub const fn required(name: &'static str) -> Self {
        Self { name, denial: Cause::Forbidden, not_found: &[] }
    }

    /// One that they may not, so that a denial is the normal state of a cluster. Its failure
    /// holds back no other action.
    pub const fn optional(name: &'static str) -> Self {
        Self { name, denial: Cause::NotPermitted, not_found: &[] }
    }

    /// The error codes that say that the thing asked for does not exist.
    pub const fn absent_on(self, not_found: &'static [&'static str]) -> Self {
        Self { not_found, ..self }
    }

    pub(super) fn incomplete_reply(self) -> Unknown {
        Unknown::new(Cause::BadResponse, format!("the reply to {} is incomplete", self.name))
    }
}

/// The items of a reply and its next token. A reply that has no list, not even an empty one, has
/// not said that there is nothing.
pub(crate) type Page<T> = (Option<Vec<T>>, Option<String>);

/// A request of any AWS service, not yet sent.
pub(crate) trait Request<Reply>:
    Future<Output = Result<Reply, SdkError<Self::Error>>>
{
    type Error: ProvideErrorMetadata + Error + 'static;
}

impl<F, Reply, E> Request<Reply> for F
where
    F: Future<Output = Result<Reply, SdkError<E>>>,
    E: ProvideErrorMetadata + Error + 'static,
{
    type Error = E;
}

pub(crate) struct Service<Client> {
    /// For building requests. Send them through the methods below.
    pub client: Client,
    name: &'static str,
    limiter: CallLimiter,
}

impl<Client> Service<Client> {
    pub(super) fn new(name: &'static str, client: Client) -> Self {
        let limiter = if is_optional(name) {
            CallLimiter::of_optional_service(name)
        } else {
            CallLimiter::new(name)
        };
        Self { client, name, limiter }
    }

    /// The part of the reply that `pick` takes.
    pub async fn get<Reply, T>(
        &self,
        action: Action,
        request: impl Request<Reply>,
        pick: impl FnOnce(Reply) -> Option<T>,
    ) -> Result<T, Unknown> {
        self.find(action, request, pick).await?.ok_or_else(|| action.incomplete_reply())
    }

    /// As `get`, but `None` if the service says that there is no such thing.
    pub async fn find<Reply, T>(
        &self,
        action: Action,
        request: impl Request<Reply>,
        pick: impl FnOnce(Reply) -> Option<T>,
    ) -> Result<Option<T>, Unknown> {
        // The SDK's futures are large, and every future around one would grow with it.
        let request = Box::pin(request);
        let call = async {
            match request.await {
                Ok(reply) => Ok(Some(reply)),
                Err(error) if error.code().is_some_and(|code| action.not_found.contains(&code)) => {
                    Ok(None)
                }
                Err(error) => Err(errors::failure(self.name, action, &error)),
            }
        };
        let reply = if action.denial == Cause::NotPermitted {
            self.limiter.call_optional(action.name, call).await?
        } else {
            self.limiter.call(call).await?
        };
        reply.map(|reply| pick(reply).ok_or_else(|| action.incomplete_reply())).transpose()
    }

    /// The items of every page, or none at all. `request` is given the token of the page to ask for.
    pub async fn list<Reply, R: Request<Reply>, T>(
        &self,
        action: Action,
        request: impl Fn(Option<String>) -> R,
        page: impl Fn(Reply) -> Page<T>,
    ) -> Result<Vec<T>, Unknown> {
        let (mut items, mut token, mut seen) = (Vec::new(), None, HashSet::new());
        loop {
            let Some((more, next)) =
                self.find(action, request(token), |reply| Some(page(reply))).await?
            else {
                return if seen.is_empty() { Ok(items) } else { Err(action.incomplete_reply()) };
            };
            items.extend(more.ok_or_else(|| action.incomplete_reply())?);
            let Some(next) = next.filter(|next| !next.is_empty()) else { return Ok(items) };
            if !seen.insert(next.clone()) || seen.len() >= MAX_PAGES {
                return Err(Unknown::new(
                    Cause::BadResponse,
                    format!("the pages of {} do not end", action.name),
                ));
            }
            token = Some(next);
        }
    }
}
