//! Which AMI CAPA boots.

use super::Spec;
use crate::Field;
use crate::aws::{ImageSearch, ImageSource};
use crate::facts::{Cause, Unknown};
use crate::text::quoted;

const DEFAULT_OWNER: &str = "819546954734";
const DEFAULT_BASE_OS: &str = "ubuntu-24.04";
const DEFAULT_FORMAT: &str = "capa-ami-{{.BaseOS}}-?{{.K8sVersion}}-*";
/// A bare `*` would also match the rest of a base OS that was cut short.
const ANY_VERSION: &str = "1.*";
/// Far more than any AMI's name has. It bounds what a format can make of a long value.
const MAX_NAME_BYTES: usize = 1024;

impl Spec {
    pub fn image(&self) -> Field<ImageSource> {
        let (machine, context) = (&self.machine, &self.context);
        let unlinked = |why| ImageSource::Unknowable(Unknown::new(Cause::Unlinked, why));
        let (path, source) = match (machine.ami.id.as_deref(), machine.release_architecture) {
            (Some(""), _) => ("ami.id", invalid("is empty, and the provider sends it as it is")),
            // Only a root volume makes CAPA describe the AMI.
            (Some(id), _) if id.starts_with("resolve:ssm:") && machine.root_volume.is_none() => {
                ("ami.id", ImageSource::Parameter(id.to_owned()))
            }
            (Some(id), _) => ("ami.id", ImageSource::Id(id.to_owned())),
            (None, Some(architecture)) => ("ami.id", ImageSource::Release { architecture }),
            _ if !context.has_machine => ("ami", unlinked("no Machine gives its version yet")),
            _ if context.version.is_empty() => {
                ("version", invalid("is not set, and without it the AMI needs an id"))
            }
            // With an AWSCluster, CAPA never reads this field.
            _ if self.cluster.is_none() && !machine.ami.eks_lookup_type.is_empty() => {
                ("ami.eksLookupType", unlinked("an EKS cluster's AMI is in Systems Manager"))
            }
            _ => return self.search(),
        };
        Field::new(path, source)
    }

    fn search(&self) -> Field<ImageSource> {
        let (machine, cluster) = (&self.machine, self.cluster.as_deref());
        let settings = [
            setting(
                "imageLookupBaseOS",
                &machine.image_lookup_base_os,
                cluster.map(|it| &it.image_lookup_base_os),
            ),
            setting(
                "imageLookupFormat",
                &machine.image_lookup_format,
                cluster.map(|it| &it.image_lookup_format),
            ),
            setting(
                "imageLookupOrg",
                &machine.image_lookup_org,
                cluster.map(|it| &it.image_lookup_org),
            ),
        ];
        let [base_os, format, owner] = settings.each_ref().map(Option::as_ref);
        let (base_os_text, format_text) = (
            base_os.map_or(DEFAULT_BASE_OS, |it| it.value),
            format.map_or(DEFAULT_FORMAT, |it| it.value),
        );
        let version = self.context.version.strip_prefix('v').unwrap_or(&self.context.version);
        let names = render(format_text, base_os_text, version)
            .and_then(|name| Ok((name, render(format_text, base_os_text, ANY_VERSION)?)));
        let (name, any_version) = match names {
            Ok(names) => names,
            Err(source) => {
                return Field::new(format.map_or("version".into(), |it| it.path.clone()), source);
            }
        };
        // Of the settings that went into the search, the likeliest to hold a slip.
        let suspect = base_os.filter(|_| format_text.contains(".BaseOS")).or(format).or(owner);
        let suspect = suspect.map_or("version".into(), |it| it.path.clone());
        let (path, any_version) = if name == any_version {
            (suspect, None)
        } else {
            ("version".into(), Some(Field::new(suspect, any_version)))
        };
        let owner = owner.map_or(DEFAULT_OWNER, |it| it.value).to_owned();
        Field::new(path, ImageSource::Search(Box::new(ImageSearch { owner, name, any_version })))
    }
}

/// The machine's value, or else its cluster's.
fn setting<'a>(
    key: &'static str,
    own: &'a str,
    inherited: Option<&'a String>,
) -> Option<Field<&'a str>> {
    if !own.is_empty() {
        return Some(Field::new(key, own));
    }
    let inherited = inherited.filter(|value| !value.is_empty())?;
    Some(Field::new(format!("cluster.spec.{key}"), inherited.as_str()))
}

fn invalid(fault: impl Into<String>) -> ImageSource {
    ImageSource::Invalid(fault.into())
}

/// Runs a Go template that only inserts values. The error stands in for the search.
fn render(format: &str, base_os: &str, version: &str) -> Result<String, ImageSource> {
    let not_covered = |why: String| ImageSource::Unknowable(Unknown::new(Cause::NotCovered, why));
    let is_space = |it: char| matches!(it, ' ' | '\t' | '\r' | '\n');
    let (mut name, mut rest) = (String::new(), format);
    while let Some((mut text, opened)) = rest.split_once("{{") {
        let Some((mut action, after)) = opened.split_once("}}") else {
            return Err(invalid(format!("{} has a {{{{ that is not closed", quoted(format))));
        };
        rest = after;
        if let Some(inner) = action.strip_prefix('-').filter(|it| it.starts_with(is_space)) {
            (action, text) = (inner, text.trim_end_matches(is_space));
        }
        if let Some(inner) = action.strip_suffix('-').filter(|it| it.ends_with(is_space)) {
            (action, rest) = (inner, rest.trim_start_matches(is_space));
        }
        let action = action.trim_matches(is_space);
        let is_field = action.strip_prefix('.').is_some_and(|field| {
            field.starts_with(char::is_alphabetic) && field.chars().all(char::is_alphanumeric)
        });
        name += text;
        name += match action {
            ".BaseOS" => base_os,
            ".K8sVersion" => version,
            _ if is_field || matches!(action, "" | "BaseOS" | "K8sVersion") => {
                let known = "and the provider has only .BaseOS and .K8sVersion";
                return Err(invalid(format!("asks for {}, {known}", quoted(action))));
            }
            _ => {
                let why = format!("machineguard fills in only fields, and not {}", quoted(action));
                return Err(not_covered(why));
            }
        };
        if name.len() > MAX_NAME_BYTES {
            return Err(not_covered("the AMI's name is too long to search for".to_owned()));
        }
    }
    Ok(name + rest)
}
