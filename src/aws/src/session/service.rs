//! One service's client behind its call limiter, and the three shapes of a call: get, find and list.

use std::collections::HashSet;
use std::error::Error;

use aws_sdk_ec2::error::{ProvideErrorMetadata, SdkError};
use machineguard_cloud::CallLimiter;
use machineguard_model::facts::{Cause, Unknown};

use super::action::{Action, is_optional};
use super::errors;

/// Stops a listing whose tokens never repeat and never end.
const MAX_PAGES: usize = 1000;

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
                let detail = format!("the pages of {} do not end", action.name);
                return Err(Unknown::new(Cause::BadResponse, detail));
            }
            token = Some(next);
        }
    }
}

/// [`Service::list`] for a request whose replies hold `$items`. The SDK's requests page alike, but
/// have no trait in common. Outside EC2, name the token's setter and its field in the reply.
macro_rules! list_pages {
    ($service:expr, $action:expr, $request:expr, $items:ident) => {
        list_pages!($service, $action, $request, $items, set_next_token, next_token)
    };
    ($service:expr, $action:expr, $request:expr, $items:ident, $set:ident, $next:ident) => {{
        let request = $request;
        let send = |token| request.clone().$set(token).send();
        $service.list($action, send, |page| (page.$items.into(), page.$next)).await
    }};
}
pub(crate) use list_pages;
