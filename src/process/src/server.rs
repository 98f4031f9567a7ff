//! The accept loop: TLS, limits on what a client can hold, and a graceful end.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Request, Version, header};
use axum::response::Response;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use machineguard_model::memory::CONNECTION_BUFFER_BYTES;
use prometheus_client::metrics::counter::Counter;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use crate::connections::{Connection, Connections};
use crate::tls::Tls;

const MAX_STREAMS: u32 = 100;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the API server's 90 s, so that it closes first and never writes to a dead connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(100);
/// For requests in flight when a connection is asked to close.
const FINISH_TIMEOUT: Duration = Duration::from_secs(15);
const ACCEPT_RETRY: Duration = Duration::from_millis(20);

/// An HTTP server on one port.
pub struct Server {
    pub listener: TcpListener,
    pub tls: Option<Arc<Tls>>,
    pub router: Router,
    /// Counts the connections that were closed to make room.
    pub evicted: Counter,
}

impl Server {
    /// Serves until `delay` after `draining`, and then until what is in flight has been answered.
    /// The API server keeps calling until it has seen the endpoint go.
    pub async fn serve(self, draining: CancellationToken, delay: Duration) {
        let Self { listener, tls, router, evicted } = self;
        let (stop, connections) = (CancellationToken::new(), Connections::new(evicted));
        let state = Arc::new(ServerState { tls, router, draining, stop });
        tokio::join!(accept_until_stopped(listener, &state, connections), async {
            state.draining.cancelled().await;
            sleep(delay).await;
            state.stop.cancel();
        });
    }
}

/// What every connection shares.
struct ServerState {
    tls: Option<Arc<Tls>>,
    router: Router,
    draining: CancellationToken,
    stop: CancellationToken,
}

impl ServerState {
    /// A pooled connection outlives its endpoint, and closing it unannounced can lose a request that
    /// is on its way. So each reply while draining is its connection's last. HTTP/2 has GOAWAY.
    async fn answer(
        self: Arc<Self>,
        connection: Arc<Connection>,
        request: Request<Incoming>,
    ) -> Result<Response, axum::Error> {
        let version = request.version();
        connection.record_request();
        let Ok(mut response) = self.router.clone().oneshot(request).await;
        connection.record_reply();
        if version >= Version::HTTP_2 {
            let reply = std::mem::take(response.body_mut()).collect().await?.to_bytes();
            *response.body_mut() = connection.track(reply).into();
        } else if self.draining.is_cancelled() {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }
}

async fn accept_until_stopped(
    listener: TcpListener,
    state: &Arc<ServerState>,
    connections: Arc<Connections>,
) {
    let tasks = TaskTracker::new();
    while let Some(accepted) = state.stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) => connections.add(|connection| {
                tasks.spawn(handshake(stream, Arc::clone(state), connection)).abort_handle()
            }),
            // Usually no file descriptors are left.
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                connections.close_idlest();
                sleep(ACCEPT_RETRY).await;
            }
        }
    }
    drop(listener);
    tasks.close();
    tasks.wait().await;
}

async fn handshake(stream: TcpStream, state: Arc<ServerState>, connection: Arc<Connection>) {
    stream.set_nodelay(true).ok();
    let Some(tls) = state.tls.clone() else { return serve_http(stream, state, connection).await };
    match timeout(HANDSHAKE_TIMEOUT, tls.acceptor().accept(stream)).await {
        Ok(Ok(stream)) => serve_http(stream, state, connection).await,
        // A port probe connects and leaves.
        Ok(Err(error)) if error.kind() == std::io::ErrorKind::UnexpectedEof => {}
        Ok(Err(error)) => {
            tls.failed_handshakes.inc();
            tracing::info!(%error, "TLS handshake failed");
        }
        Err(_) => tracing::debug!("TLS handshake timed out"),
    }
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    state: Arc<ServerState>,
    connection: Arc<Connection>,
) {
    let used = Arc::new(AtomicBool::new(false));
    let service = service_fn({
        let (used, state) = (Arc::clone(&used), Arc::clone(&state));
        move |request| {
            used.store(true, Ordering::Relaxed);
            Arc::clone(&state).answer(Arc::clone(&connection), request)
        }
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(CONNECTION_BUFFER_BYTES);
    builder.http2().max_concurrent_streams(MAX_STREAMS);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    let idle = async {
        sleep(FIRST_REQUEST_TIMEOUT).await;
        while used.swap(false, Ordering::Relaxed) {
            sleep(IDLE_TIMEOUT).await;
        }
    };
    tokio::select! {
        biased;
        _ = connection.as_mut() => {}
        () = idle => {}
        () = state.stop.cancelled() => {
            connection.as_mut().graceful_shutdown();
            timeout(FINISH_TIMEOUT, connection).await.ok();
        }
    }
}
