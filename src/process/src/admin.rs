//! `/healthz`, `/readyz` and `/metrics`, over plain HTTP.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::Port;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Gives the reason for not being ready, if there is one.
type Obstacle = Box<dyn Fn() -> Option<&'static str> + Send + Sync>;

type Explanation = Box<dyn Fn() -> Option<String> + Send + Sync>;

/// Alive from the start, and ready only when told so.
pub struct Admin {
    obstacle: OnceLock<Obstacle>,
    start: OnceLock<Explanation>,
    registry: Mutex<Registry>,
    evicted: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Admin {
    pub fn new() -> Arc<Self> {
        let (mut registry, evicted) = (Registry::with_prefix("machineguard"), Family::default());
        let help = "Connections closed to make room for others";
        registry.register("connections_evicted", help, evicted.clone());
        let (obstacle, start) = Default::default();
        Arc::new(Self { obstacle, start, registry: Mutex::new(registry), evicted })
    }

    /// Gives `/readyz` the reason why the start-up has not ended.
    pub fn explain_start(&self, reason: impl Fn() -> Option<String> + Send + Sync + 'static) {
        self.start.get_or_init(|| Box::new(reason));
    }

    pub fn evictions(&self, port: &'static str) -> Counter {
        self.evicted.get_or_create(&[("port", port)]).clone()
    }

    /// Answers until the process ends.
    pub fn serve(self: &Arc<Self>, listener: TcpListener) -> impl Future<Output = ()> + use<> {
        let (router, evicted) = (self.router(), self.evictions("admin"));
        Port { listener, tls: None, router, evicted }
            .serve(CancellationToken::new(), Duration::ZERO)
    }

    /// Ends the start-up. From now on the process is ready whenever `obstacle` finds none.
    pub fn ready_unless(
        &self,
        obstacle: impl Fn() -> Option<&'static str> + Send + Sync + 'static,
    ) {
        self.obstacle.get_or_init(|| Box::new(obstacle));
    }

    pub fn registry(&self) -> MutexGuard<'_, Registry> {
        self.registry.lock().unwrap_or_else(PoisonError::into_inner)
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
    let starting = || match admin.start.get().and_then(|reason| reason()) {
        Some(reason) => format!("starting: {reason}"),
        None => "starting".to_owned(),
    };
    match admin.obstacle.get().map_or_else(|| Some(starting()), |it| it().map(str::to_owned)) {
        None => (StatusCode::OK, "ok\n".to_owned()),
        Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, format!("{obstacle}\n")),
    }
}

async fn metrics(State(admin): State<Arc<Admin>>) -> Response {
    let mut text = String::new();
    match encode(&mut text, &admin.registry()) {
        Ok(()) => ([(header::CONTENT_TYPE, OPENMETRICS)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
