//! What a step says, in a report and in an Event. Pure.

use std::collections::BTreeSet;

use machineguard_model::Platform;
use machineguard_model::text::{listed, one_line, quoted};
use machineguard_rules::shell_word;

use super::decision::{Action, Standing};
use super::holder::Holder;
use super::plan::Step;

impl Step {
    /// `"rhcos-4.18" (ami-0123) in region us-east-1`.
    pub fn title(&self) -> String {
        let image = &self.listed.image;
        format!("{} ({}) in {}", quoted(&image.name), one_line(&image.id), self.listed.place)
    }

    /// Why it stands as it does. It is true both before and after the change.
    pub fn reason(&self) -> String {
        if let Some(error) = &self.error {
            return error.clone();
        }
        let (marks, left) = (&self.decision.marks, &self.decision.change.remove_marks);
        match self.standing() {
            _ if self.is_withheld() => {
                "it is in a tenant's account, so it is left as it is".to_owned()
            }
            Standing::Protected if left.is_empty() => self.held_for(),
            Standing::Protected => {
                format!("{}, and no longer for {}", self.held_for(), holders(left))
            }
            Standing::ProtectedByOthers => {
                "machineguard did not set its protection, and will never lift it".to_owned()
            }
            Standing::DeletedByUninstall => {
                format!("{}, and would be stuck if it were protected", self.deleter())
            }
            Standing::BlocksUninstall => {
                format!("{}, and will be stuck: somebody else has protected it", self.deleter())
            }
            Standing::OtherOwner => match self.listed.account.platform {
                Platform::Aws => "only the account that owns it can protect it",
                Platform::OpenStack => "only the project that owns it can protect it",
            }
            .to_owned(),
            Standing::Unprotected if !left.is_empty() => {
                format!("no longer held for {}", holders(left))
            }
            Standing::Unprotected if !marks.is_empty() => {
                format!(
                    "it is marked for {}, but somebody has lifted its protection",
                    holders(marks)
                )
            }
            Standing::Unprotected => "no cluster that you asked about uses it".to_owned(),
        }
    }

    fn held_for(&self) -> String {
        let is_kept = self.action() == Action::None && !self.is_wanted();
        let held = format!("held for {}", holders(&self.decision.marks));
        match is_kept && self.decision.marks.is_subset(&self.demand.released) {
            true if self.listed.used_by.is_empty() => {
                format!("{held}, since no cluster was searched")
            }
            true => format!("{held}, since something else still uses it"),
            false => held,
        }
    }

    fn deleter(&self) -> String {
        match &self.demand.deleted_with {
            Some(object) => format!("the deletion of {object} deletes it"),
            None => format!(
                "`openshift-install destroy cluster` deletes it for its tag {}",
                listed(&self.before().uninstall_tags)
            ),
        }
    }

    /// What the user can do to have it protected. A command comes last.
    pub fn remedy(&self) -> Option<String> {
        if self.is_withheld() {
            return Some("to change it with the tenant's credentials, run `machineguard images` with --in-tenant-accounts".into());
        }
        if !self.is_wanted() {
            return None;
        }
        match self.standing() {
            Standing::OtherOwner => Some("ask its owner, or boot from a copy of your own".into()),
            Standing::DeletedByUninstall | Standing::BlocksUninstall => {
                Some(if self.demand.deleted_with.is_some() {
                    "boot from a copy of it, or have that object keep its image".to_owned()
                } else {
                    let untag = self.untag_command();
                    format!(
                        "to keep it past that uninstall and protect it safely, remove the tag: {untag}"
                    )
                })
            }
            _ => None,
        }
    }

    fn untag_command(&self) -> String {
        let (id, account) = (shell_word(&self.listed.image.id), &self.listed.account);
        let tags = self.before().uninstall_tags.iter();
        match account.platform {
            Platform::OpenStack => {
                let tags = String::from_iter(tags.map(|tag| format!(" --tag {}", shell_word(tag))));
                format!("openstack image unset{tags} {id}")
            }
            Platform::Aws => {
                let keys = tags.filter_map(|tag| Some(format!("Key={}", tag.rsplit_once('=')?.0)));
                let keys = String::from_iter(keys.map(|key| format!(" {}", shell_word(&key))));
                let region = match account.scope.as_str() {
                    "" => String::new(),
                    region => format!(" --region {}", shell_word(region)),
                };
                format!("aws ec2 delete-tags{region} --resources {id} --tags{keys}")
            }
        }
    }
}

fn holders(marks: &BTreeSet<String>) -> String {
    let holder =
        |mark: &String| Holder::of_mark(mark).map_or_else(|| mark.clone(), |it| it.to_string());
    listed(marks.iter().map(holder))
}
