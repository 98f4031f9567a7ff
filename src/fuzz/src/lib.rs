//! What must hold for any input to each parser. No target opens a connection or runs a program.

mod admission;
mod credentials;
mod files;
mod gatherings;
mod json;
mod policies;
mod repositories;
mod tenants;
mod texts;

use std::sync::LazyLock;

use machineguard_model::documents::{decode_text, parse};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

pub struct Target {
    pub name: &'static str,
    /// Panics on a finding. Returns whether the input was well formed.
    pub run: fn(&[u8]) -> bool,
    /// Well-formed inputs to start from.
    pub seeds: fn() -> Vec<String>,
}

const fn target(name: &'static str, run: fn(&[u8]) -> bool, seeds: fn() -> Vec<String>) -> Target {
    Target { name, run, seeds }
}

/// `tests/fuzz` reads the names from these lines.
pub static TARGETS: &[Target] = &[
    target("review", admission::review, admission::reviews),
    target("spec", admission::spec, admission::specs),
    target("links", tenants::links, tenants::tenants),
    target("policy", policies::policy, policies::policies),
    target("cel", policies::expression, policies::expressions),
    target("policy-test", policies::test, policies::tests),
    target("manifest", files::manifest, files::manifests),
    target("repository", repositories::file, repositories::files),
    target("kustomization", repositories::kustomization, repositories::kustomizations),
    target("inventory", files::inventory, files::inventories),
    target("gathering", gatherings::gathering, gatherings::gatherings),
    target("object", json::object, json::objects),
    target("page", json::page, json::pages),
    target("clouds", credentials::clouds_yaml, credentials::clouds_yamls),
    target("own-clouds", credentials::own_clouds_yaml, credentials::own_clouds_yamls),
    target("credentials", credentials::aws_file, credentials::aws_files),
    target("profiles", credentials::aws_config, credentials::aws_configs),
    target("user-data", texts::user_data, texts::templates),
    target("no-proxy", texts::no_proxy, texts::no_proxy_lists),
    target("word", texts::word, texts::words),
];

static RUNTIME: LazyLock<Runtime> = LazyLock::new(runtime);

/// It has no driver for sockets.
fn runtime() -> Runtime {
    Builder::new_current_thread().enable_time().build().expect("a runtime")
}

/// None if `input` is not YAML or JSON.
fn documents(input: &[u8]) -> Vec<Value> {
    let documents = decode_text(input).and_then(|text| parse(&text)).unwrap_or_default();
    documents.into_iter().map(|document| document.value).collect()
}

fn yaml(example: &str) -> Value {
    documents(example.as_bytes()).remove(0)
}

/// Nothing in `message` starts another line or steers a terminal.
fn assert_one_line(message: &impl ToString) {
    let message = message.to_string();
    assert_eq!(machineguard_model::text::one_line(&message), message);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_target_accepts_its_seeds_and_refuses_noise() {
        let mut refused = Vec::new();
        for Target { name, run, seeds } in TARGETS {
            assert!(!seeds().is_empty() && !run(b"\xff{["), "{name}");
            let seeds = seeds().into_iter().filter(|seed| !run(seed.as_bytes()));
            refused.extend(seeds.map(|seed| (name, seed)));
        }
        assert!(refused.is_empty(), "{refused:#?}");
    }

    #[test]
    fn the_manual_lists_every_target() {
        let manual = include_str!("../../../docs/how-to/run-the-tests.md");
        for Target { name, .. } in TARGETS {
            assert!(manual.contains(&format!("\n| `{name}` |")), "{name}");
        }
    }
}
