//! Asking before `--execute` changes anything.

use std::io::{self, IsTerminal};

use anyhow::{Context, ensure};

/// Whether to ask. It fails at once if there is nobody to ask.
pub fn is_needed(execute: bool, yes: bool) -> anyhow::Result<bool> {
    let asks = execute && !yes;
    ensure!(!asks || io::stdin().is_terminal(), "--execute needs a terminal to ask on, or --yes");
    Ok(asks)
}

pub fn ask(prompt: &str, expected: &str) -> anyhow::Result<()> {
    eprint!("{prompt}: ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    ensure!(answer.trim() == expected, "not confirmed; nothing was changed");
    Ok(())
}
