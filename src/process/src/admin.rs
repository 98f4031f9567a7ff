//! `/healthz`, `/readyz` and `/metrics`, over plain HTTP.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use parking_lot::{Mutex, MutexGuard};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::Server;
use crate::metrics::register;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Reason = Box<dyn Fn() -> Option<String> + Send>;

/// Alive from the start, and ready only when told so.
pub struct Admin {
    why_not_ready: Mutex<Reason>,
    registry: Mutex<Registry>,
    evicted: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Admin {
    pub fn new() -> Arc<Self> {
        let mut registry = Registry::with_prefix("machineguard");
        let help = "Connections closed to make room for others";
        let evicted = register(&mut registry, "connections_evicted", help);
        let why_not_ready = Mutex::<Reason>::new(Box::new(|| Some("starting".to_owned())));
        Arc::new(Self { why_not_ready, registry: Mutex::new(registry), evicted })
    }

    /// Gives `/readyz` the reason why the start-up has not ended.
    pub fn explain_startup(&self, reason: impl Fn() -> Option<String> + Send + Sync + 'static) {
        *self.why_not_ready.lock() = Box::new(move || {
            Some(reason().map_or_else(|| "starting".to_owned(), |why| format!("starting: {why}")))
        });
    }

    pub fn evictions(&self, port: &'static str) -> Counter {
        self.evicted.get_or_create(&[("port", port)]).clone()
    }

    /// Answers until the process ends.
    pub fn serve(self: &Arc<Self>, listener: TcpListener) -> impl Future<Output = ()> + use<> {
        let (router, evicted) = (self.router(), self.evictions("admin"));
        Server { listener, tls: None, router, evicted }
            .serve(CancellationToken::new(), Duration::ZERO)
    }

    /// Ends the start-up. From now on the process is ready whenever `reason` gives none.
    pub fn ready_unless(&self, reason: impl Fn() -> Option<&'static str> + Send + Sync + 'static) {
        *self.why_not_ready.lock() = Box::new(move || reason().map(str::to_owned));
    }

    pub fn registry(&self) -> MutexGuard<'_, Registry> {
        self.registry.lock()
    }

    fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .with_state(Arc::clone(self))
    }
}

async fn readiness(State(admin): State<Arc<Admin>>) -> (StatusCode, String) {
    match admin.why_not_ready.lock()() {
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason + "\n"),
        None => (StatusCode::OK, "ok\n".to_owned()),
    }
}

async fn metrics(State(admin): State<Arc<Admin>>) -> Response {
    let mut text = String::new();
    match encode(&mut text, &admin.registry()) {
        Ok(()) => ([(header::CONTENT_TYPE, OPENMETRICS)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
