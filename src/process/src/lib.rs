//! What the two binaries share: logging, flags, signals, and the listener with its TLS and probes.

pub mod admin;
mod connections;
pub mod flags;
pub mod logging;
pub mod metrics;
mod server;
pub mod tls;

pub use server::Server;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Cancelled on SIGTERM or SIGINT.
pub fn termination() -> std::io::Result<CancellationToken> {
    let token = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, token) = (signal(kind)?, token.clone());
        tokio::spawn(async move {
            signals.recv().await;
            token.cancel();
        });
    }
    Ok(token)
}
