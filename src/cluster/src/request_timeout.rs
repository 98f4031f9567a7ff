//! A time-out for every call to the API server, in one place so that none can lack it.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use http_body_util::{BodyStream, StreamBody};
use hyper::Request;
use kube::Client;
use kube::client::Body;
use tokio::time::timeout;
use tower::BoxError;

#[derive(Debug, thiserror::Error)]
#[error("the API server did not answer within {0:?}")]
struct Unanswered(Duration);

/// A reply must begin within `limit` and then, unless it is a watch, never pause for that long.
/// A listing is read only as fast as it is used, so its whole time says nothing of the server.
pub fn with_timeout(client: Client, limit: Duration) -> Client {
    let namespace = client.default_namespace().to_owned();
    let call = move |request: Request<Body>| {
        let client = client.clone();
        async move {
            let mut query = request.uri().query().unwrap_or_default().split('&');
            let pause = if query.any(|pair| pair == "watch=true") { Duration::MAX } else { limit };
            let reply =
                timeout(limit, client.send(request)).await.map_err(|_| Unanswered(limit))??;
            Ok::<_, BoxError>(reply.map(|body| {
                let frames =
                    stream::try_unfold(BodyStream::new(body), move |mut frames| async move {
                        let frame = timeout(pause, frames.try_next())
                            .await
                            .map_err(|_| Unanswered(pause))??;
                        Ok::<_, BoxError>(frame.map(|frame| (frame, frames)))
                    });
                StreamBody::new(frames.boxed())
            }))
        }
    };
    Client::new(tower::service_fn(call), namespace)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::future::{pending, ready};

    use hyper::Response;
    use hyper::body::{Bytes, Frame};

    use super::*;

    const LIMIT: Duration = Duration::from_millis(10);

    async fn get(server: Client, path: &str) -> String {
        let request = Request::get(path).body(Vec::new()).unwrap();
        let reply = with_timeout(server, LIMIT).request_text(request).await;
        reply.unwrap_or_else(|error| error.to_string())
    }

    /// Sends its headers at once, and its body late.
    fn slow_server() -> Client {
        let reply = |_| {
            let late = async {
                tokio::time::sleep(LIMIT * 30).await;
                Ok::<_, Infallible>(Frame::data(Bytes::from("an event")))
            };
            ready(Ok::<_, Infallible>(Response::new(StreamBody::new(stream::once(late).boxed()))))
        };
        Client::new(tower::service_fn(reply), "default")
    }

    #[tokio::test]
    async fn a_request_that_is_never_answered_ends() {
        let silent = tower::service_fn(|_| pending::<Result<Response<Body>, Infallible>>());
        assert!(get(Client::new(silent, "default"), "/").await.contains("did not answer"));
    }

    #[tokio::test]
    async fn only_a_watch_may_pause() {
        assert!(get(slow_server(), "/pods?limit=1").await.contains("did not answer"));
        assert_eq!(get(slow_server(), "/pods?&watch=true&timeoutSeconds=1").await, "an event");
    }
}
