//! Fitting into the user's shell: as a kubectl plugin, and with completions.

use std::env;
use std::path::Path;

use clap::Command;
use clap_complete::Shell;

use crate::output;
use crate::status::Status;

const NAME: &str = "machineguard";

const EXAMPLES: &str = "\
Examples:
  source <(machineguard completions bash)
  machineguard completions fish > ~/.config/fish/completions/machineguard.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CompletionArgs {
    /// The shell to print a script for
    shell: Shell,
}

pub fn completions(args: &CompletionArgs, mut command: Command) -> anyhow::Result<Status> {
    // The generator panics when a write fails, so it never gets the pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, NAME, &mut script);
    output::print(&String::from_utf8_lossy(&script))?;
    Ok(Status::Success)
}

/// Makes the help say `kubectl machineguard` when the binary runs as `kubectl-machineguard`.
pub fn as_invoked(command: Command) -> Command {
    let program = env::args_os().next().unwrap_or_default();
    if Path::new(&program).file_stem().is_none_or(|stem| stem != "kubectl-machineguard") {
        return command;
    }
    let plugin = format!("kubectl {NAME}");
    let rename = |command: Command| match command.get_after_help().map(ToString::to_string) {
        Some(help) => command.after_help(help.replace(&format!("{NAME} "), &format!("{plugin} "))),
        None => command,
    };
    rename(command).mut_subcommands(rename).bin_name(&plugin)
}
