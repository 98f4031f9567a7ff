//! `machineguard rules` and `machineguard explain`.

use anyhow::bail;
use machineguard_model::text::{did_you_mean, quoted};
use machineguard_rules as rules;
use serde_json::json;

use crate::output::{print, print_json};
use crate::policies;
use crate::status::Status;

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

pub fn list(args: &ListArgs) -> anyhow::Result<Status> {
    match args.output {
        Format::Text => {
            let width = rules::all().map(|rule| rule.id.len()).max().unwrap_or_default();
            let line = |rule: &rules::Rule| {
                format!("{:width$}  {:5}  {}\n", rule.id, rule.action.as_str(), rule.what)
            };
            print(&String::from_iter(rules::all().map(line)))
        }
        Format::Json => {
            let describe = |rules::Rule { id, action, what, why, remedy, .. }: &rules::Rule| {
                let action = action.as_str();
                json!({"id": id, "action": action, "what": what, "why": why, "remedy": remedy})
            };
            print_json(&json!({"rules": Vec::from_iter(rules::all().map(describe))}))
        }
        Format::Markdown => print(&rules::manual()),
    }?;
    Ok(Status::Success)
}

pub fn explain(args: &ExplainArgs) -> anyhow::Result<Status> {
    let id = args.rule.trim_matches(['[', ']']);
    let about_policy = || policies::explanation(id).map(|text| format!("## {id}\n\n{text}"));
    match (rules::find(id).map(rules::explain).or_else(about_policy), id.split_once('/')) {
        (Some(text), _) => print(&text)?,
        (None, Some((policy, validation))) => bail!(
            "{} is not built in: look for the validation {} in the MachinePolicy {}",
            quoted(id),
            quoted(validation),
            quoted(policy)
        ),
        (None, None) => {
            let known = rules::all().map(|rule| rule.id).chain(policies::rule_ids());
            bail!("there is no rule {}{}", quoted(id), did_you_mean(id, known))
        }
    }
    Ok(Status::Success)
}
