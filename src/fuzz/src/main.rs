//! Runs the target that `MACHINEGUARD_FUZZ_TARGET` names. See `tests/fuzz`.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use machineguard_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("MACHINEGUARD_FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|target| target.name == name);
    target.unwrap_or_else(|| panic!("there is no target {name:?}"))
});

fn write_seeds() {
    let Some(corpus) = env::var_os("MACHINEGUARD_FUZZ_CORPUS") else { return };
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        let file = Path::new(&corpus).join(format!("seed-{number}"));
        fs::write(file, seed).expect("the corpus is writable");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| {
    (TARGET.run)(input);
});
