//! `machineguard rules` and `machineguard explain`.

use std::process::ExitCode;

use anyhow::bail;
use machineguard_model::text::{did_you_mean, quoted};
use machineguard_rules as rules;
use machineguard_webhook::POLICY_INVALID;
use serde_json::json;

use crate::output::print;

/// Not among the rules, which judge Machines and which a policy may turn off.
const ABOUT_POLICY_INVALID: &str = "\
A MachinePolicy has an expression that does not compile, an unknown rule id or a misspelt key, or is
over a limit. No policy changes this denial.

An invalid policy is ignored as a whole, so none of its validations, exceptions or defaults would hold.

Correct the field that the finding names. `machineguard check --offline FILE` gives its line.
";

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  machineguard rules | grep openstack\n  machineguard rules -o json"
)]
pub struct ListArgs {
    /// How to print the list
    #[arg(short, long, value_enum, default_value_t = Format::Text, value_name = "FORMAT")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  machineguard explain control-plane-boot-edit")]
pub struct ExplainArgs {
    /// A rule id, as findings give it in square brackets
    rule: String,
}

pub fn list(args: &ListArgs) -> anyhow::Result<ExitCode> {
    print(&match args.output {
        Format::Text => {
            let width = rules::all().map(|rule| rule.id.len()).max().unwrap_or_default();
            rules::all()
                .map(|rule| {
                    format!("{:width$}  {:5}  {}\n", rule.id, rule.action.as_str(), rule.what)
                })
                .collect()
        }
        Format::Json => {
            let describe = |rule: &rules::Rule| json!({"id": rule.id, "action": rule.action.as_str(), "what": rule.what, "why": rule.why, "remedy": rule.remedy});
            format!("{:#}\n", json!({"rules": rules::all().map(describe).collect::<Vec<_>>()}))
        }
        Format::Markdown => rules::manual(),
    })?;
    Ok(ExitCode::SUCCESS)
}

pub fn explain(args: &ExplainArgs) -> anyhow::Result<ExitCode> {
    let id = args.rule.trim_matches(['[', ']']);
    match (rules::find(id), id.split_once('/')) {
        (Some(rule), _) => print(&rules::explain(rule))?,
        (None, _) if id == POLICY_INVALID => print(&format!("## {id}\n\n{ABOUT_POLICY_INVALID}"))?,
        (None, Some((policy, validation))) => bail!(
            "{} is not built in: look for the validation {} in the MachinePolicy {}",
            quoted(id),
            quoted(validation),
            quoted(policy)
        ),
        (None, None) => {
            let known = rules::all().map(|rule| rule.id).chain([POLICY_INVALID]);
            bail!("there is no rule {}{}", quoted(id), did_you_mean(id, known))
        }
    }
    Ok(ExitCode::SUCCESS)
}
