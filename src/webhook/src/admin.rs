//! `/healthz`, `/readyz` and `/metrics`, over plain HTTP.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Gives the reason for not being ready, if there is one.
type Obstacle = Box<dyn Fn() -> Option<&'static str> + Send + Sync>;

/// Alive from the start, and ready only when told so.
pub struct Admin {
    obstacle: OnceLock<Obstacle>,
    registry: Mutex<Registry>,
}

impl Admin {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            obstacle: OnceLock::new(),
            registry: Mutex::new(Registry::with_prefix("machineguard")),
        })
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

    pub fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .with_state(Arc::clone(self))
    }
}

async fn readiness(State(admin): State<Arc<Admin>>) -> (StatusCode, String) {
    match admin.obstacle.get().map_or(Some("starting"), |obstacle| obstacle()) {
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
