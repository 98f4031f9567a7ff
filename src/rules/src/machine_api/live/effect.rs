//! What editing each providerSpec field does to an instance that exists.

use machineguard_model::{Launch, Platform, ProviderSpec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// The provider applies it, or it is documented as safe, or it means nothing.
    InPlace,
    /// The boot image.
    Image,
    /// The flavor or instance type.
    Size,
    /// Anything else that is read only at launch.
    Ignored,
    /// The provider finds, and deletes, the instance through it.
    Locates,
}

impl Effect {
    pub(super) fn of(field: &str, old: &Launch, new: &Launch) -> Self {
        // What could find nothing has nothing to lose, and its repair makes the Machine deletable.
        let was_blind = old.account.scope.is_empty()
            || (old.account.platform == Platform::OpenStack && old.account.secret.name.is_empty());
        let locates =
            if was_blind || old.account == new.account { Self::InPlace } else { Self::Locates };
        match (&old.spec, &new.spec, field) {
            (_, _, "apiVersion" | "kind") => Self::InPlace,
            (ProviderSpec::OpenStack(old), ProviderSpec::OpenStack(new), _) => {
                let (image_field, image) = new.boot_image();
                match field {
                    _ if field == image_field && image != old.boot_image().1 => Self::Image,
                    // Dropping the root volume makes an unchanged `image` the boot image.
                    "rootVolume.sourceUUID"
                        if image != old.boot_image().1 && new.image == old.image =>
                    {
                        Self::Image
                    }
                    "flavor" => Self::Size,
                    "cloudName" | "cloudsSecret.name" | "cloudsSecret.namespace" => locates,
                    // Red Hat's manuals have these two set on running masters, to record what is.
                    "rootVolume.availabilityZone" | "serverGroupName" => Self::InPlace,
                    // The provider acts on it at once, which a rule of its own warns of.
                    "floatingIP" => Self::InPlace,
                    _ => Self::Ignored,
                }
            }
            (_, _, "ami.id") => Self::Image,
            (_, _, "instanceType") => Self::Size,
            (_, _, "placement.region" | "credentialsSecret.name") => locates,
            (_, _, "tags" | "loadBalancers") => Self::InPlace,
            _ => Self::Ignored,
        }
    }

    pub(super) fn acts_at_boot(self) -> bool {
        matches!(self, Self::Image | Self::Size)
    }
}
