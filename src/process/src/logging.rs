//! JSON lines on standard error.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub fn init(level: LevelFilter) {
    // Libraries log credentials and request bodies at their finer levels, and kube logs every
    // retry that our own watches already report once.
    let targets = Targets::new()
        .with_default(level.min(LevelFilter::ERROR))
        .with_targets([("kube", LevelFilter::OFF), ("machineguard", level)]);
    let json = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_current_span(false)
        .with_span_list(false);
    tracing_subscriber::registry().with(json.with_writer(std::io::stderr)).with(targets).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "panicked")));
}
