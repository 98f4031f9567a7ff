//! What must hold for any input to each parser. No target reads a file or opens a connection.

mod admission;
mod credentials;
mod files;

pub struct Target {
    pub name: &'static str,
    /// Panics on a finding. Returns whether the input was well formed.
    pub run: fn(&[u8]) -> bool,
    /// Well-formed inputs to start from.
    pub seeds: fn() -> Vec<String>,
}

pub static TARGETS: [Target; 6] = [
    Target { name: "review", run: admission::review, seeds: admission::reviews },
    Target { name: "spec", run: admission::spec, seeds: admission::specs },
    Target { name: "manifest", run: files::manifest, seeds: files::manifests },
    Target { name: "inventory", run: files::inventory, seeds: files::inventories },
    Target { name: "clouds", run: credentials::clouds_yaml, seeds: credentials::clouds_yamls },
    Target { name: "credentials", run: credentials::aws_file, seeds: credentials::aws_files },
];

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
        for Target { name, run, seeds } in &TARGETS {
            assert!(!seeds().is_empty() && !run(b"\xff{["), "{name}");
            for seed in seeds() {
                assert!(run(seed.as_bytes()), "{name}: {seed}");
            }
        }
    }
}
