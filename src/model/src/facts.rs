//! What rules may ask about the world, and the three answers: found, absent or unknown.

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use strum::IntoStaticStr;

use crate::{Account, MachineRecord, Object, Platform, Secret, SecretRef, aws, openstack};

#[derive(Clone, Debug, PartialEq)]
pub enum Fact<T> {
    Found(T),
    Absent,
    Unknown(Unknown),
}

/// Why a question has no answer. `detail` never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, thiserror::Error)]
#[error("{detail}")]
pub struct Unknown {
    pub cause: Cause,
    pub detail: Arc<str>,
    /// Of an [optional question](Query::is_optional). It is listed, but draws no warning and fails
    /// no run.
    pub is_optional: bool,
}

impl Unknown {
    pub fn new(cause: Cause, detail: impl fmt::Display) -> Self {
        // It often quotes the cloud, and goes to logs and terminals.
        Self {
            cause,
            detail: crate::text::one_line(&detail.to_string()).into(),
            is_optional: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    Timeout,
    Throttled,
    Unauthenticated,
    Forbidden,
    /// Forbidden, and expected to be: the stock credentials lack this permission.
    NotPermitted,
    /// No connection, or a server error.
    Unavailable,
    /// No reply from a service that no launch needs, so that a private cluster may not reach it.
    NoRoute,
    /// A reply that makes no sense, or the refusal of a request that should have been fine.
    BadResponse,
    /// The Secret is unreadable or unusable.
    Credentials,
    /// The Secret is missing, misnamed or without the cloud, which a rule of its own reports.
    NoCredentials,
    /// No link leads to an identity that the object may use. A broken link has a rule of its own.
    Unlinked,
    /// The inventory does not say, or machineguard cannot ask.
    NotCovered,
    /// The endpoint does not have the call, or the inventory is of a form that lacks the fact.
    /// It is listed, but nothing is held back for it: what passed before the check existed passes.
    Unsupported,
    /// The cloud answered, and that settles nothing. Asking again would not help.
    Inconclusive,
    /// The user asked for no cloud.
    Offline,
    /// Not in the cache, and not (yet) worth waiting for.
    NotLoaded,
}

impl Cause {
    /// Whether a healthy cluster may lack the answer for good.
    pub fn is_expected(self) -> bool {
        matches!(self, Self::NotPermitted | Self::NoRoute | Self::Unsupported)
    }

    /// Whether the cloud will say the same if it is asked again soon.
    pub fn is_lasting(self) -> bool {
        matches!(self, Self::NotPermitted | Self::Unsupported)
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// Any cloud's question, as a cache key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    Aws(aws::Query),
    OpenStack(openstack::Query),
}

impl Query {
    pub fn platform(&self) -> Platform {
        match self {
            Self::Aws(_) => Platform::Aws,
            Self::OpenStack(_) => Platform::OpenStack,
        }
    }

    /// For metrics and logs.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Aws(query) => query.name(),
            Self::OpenStack(query) => query.name(),
        }
    }

    /// Whether it needs a call that no launch makes, so that its failure says nothing of the
    /// provider's chances. Such a question is asked of most specs, healthy ones too.
    pub fn is_optional(&self) -> bool {
        use aws::Query::{
            AccountMetadataDefaults, DefaultEbsKey, DryRun, EbsEncryptionByDefault, SpotPricesOf,
        };
        use openstack::Query::{
            ClassLimits, DefaultVolumeType, NetworkQuota, ServerGroupUsage, VolumeSizeLimit,
            VolumeTypeQuotas,
        };
        self.is_long_listing()
            || matches!(
                self,
                Self::Aws(
                    AccountMetadataDefaults(_)
                        | DefaultEbsKey(_)
                        | DryRun(_)
                        | EbsEncryptionByDefault(_)
                        | SpotPricesOf(_)
                ) | Self::OpenStack(
                    ClassLimits(_)
                        | DefaultVolumeType(_)
                        | NetworkQuota(_)
                        | ServerGroupUsage(_)
                        | VolumeSizeLimit(_)
                        | VolumeTypeQuotas(_)
                )
            )
    }

    /// Whether it is optional, and takes long in a large account.
    pub fn is_long_listing(&self) -> bool {
        use aws::Query::{GroupMembers, RouteTables, UsageOfQuota};
        use openstack::Query::{AddressesInUse, ClassUsage};
        matches!(
            self,
            Self::Aws(GroupMembers(_) | RouteTables(_) | UsageOfQuota(_))
                | Self::OpenStack(AddressesInUse(_) | ClassUsage(_))
        )
    }

    /// How long an answer may be trusted.
    pub fn max_age(&self) -> Duration {
        use openstack::Query::{
            AddressesInUse, ClassUsage, ComputeQuota, NetworkQuota, Ports, ServerById,
            ServerGroupUsage, VolumeQuota, VolumeTypeQuotas,
        };
        match self {
            // These change whenever a Machine comes, goes or is resized.
            Self::Aws(aws::Query::InstanceById(_))
            | Self::OpenStack(
                ComputeQuota(_) | VolumeQuota(_) | VolumeTypeQuotas(_) | NetworkQuota(_)
                | ServerGroupUsage(_) | ClassUsage(_) | AddressesInUse(_) | ServerById(_)
                | Ports(_),
            ) => Duration::from_secs(5),
            _ => MAX_AGE,
        }
    }
}

pub const MAX_AGE: Duration = Duration::from_secs(60);

/// A query together with the type of its answer.
pub trait Question: Clone + Into<Query> {
    type Answer: Any + Hash + Send + Sync;

    fn found(&self, answer: Self::Answer) -> Answer {
        self.maybe(Some(answer))
    }

    fn maybe(&self, answer: Option<Self::Answer>) -> Answer {
        let size = size_of_contents(&answer);
        Answer { found: answer.map(|answer| Arc::new(answer) as _), size }
    }
}

/// Found or absent, with the type erased so that one cache holds every kind of answer.
#[derive(Clone, Debug)]
pub struct Answer {
    found: Option<Arc<dyn Any + Send + Sync>>,
    /// Roughly, in bytes.
    pub size: usize,
}

impl Answer {
    pub fn to<Q: Question>(self) -> Result<Option<Arc<Q::Answer>>, Unknown> {
        let mismatch = |_| Unknown::new(Cause::BadResponse, "the answer is to another question");
        self.found.map(|answer| answer.downcast().map_err(mismatch)).transpose()
    }
}

/// The bytes that a value feeds to a hasher, which for strings and lists is their content.
pub fn size_of_contents(value: &impl Hash) -> usize {
    struct Counter(usize);
    impl Hasher for Counter {
        fn write(&mut self, bytes: &[u8]) {
            self.0 += bytes.len();
        }
        fn finish(&self) -> u64 {
            self.0 as u64
        }
    }
    let mut counter = Counter(0);
    value.hash(&mut counter);
    counter.0
}

/// Declares a cloud's questions as `Name(argument) -> Answer`, and the `Query` enum of them all.
macro_rules! questions {
    ($platform:ident: $($(#[$doc:meta])* $name:ident $(($($argument:ty),+))? -> $answer:ty;)+) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Debug, PartialEq, Eq, Hash)]
            pub struct $name $(($(pub $argument),+))?;

            impl From<$name> for $crate::facts::Query {
                fn from(question: $name) -> Self {
                    Self::$platform(Query::$name(question))
                }
            }

            impl $crate::facts::Question for $name {
                type Answer = $answer;
            }
        )+

        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum Query {
            $($name($name)),+
        }

        impl Query {
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => stringify!($name)),+
                }
            }
        }
    };
}
pub(crate) use questions;

/// Names one fact within one evaluation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FactId(pub usize);

/// One account's cloud, as a look-up sees it. No method blocks: whoever runs the look-up loads
/// what it asked in vain, and runs it again.
pub trait CloudFacts {
    type Error;

    /// What `field` refers to, or `None` if the cloud says that there is no such thing.
    fn find<Q: Question>(
        &mut self,
        field: &str,
        question: Q,
    ) -> Result<Option<Arc<Q::Answer>>, Self::Error>;

    /// Gives `field` up.
    fn leave_unchecked(&mut self, field: &str, unknown: Unknown) -> Self::Error;

    /// The answer to a question that always has one, such as a list.
    fn need<Q: Question>(
        &mut self,
        field: &str,
        question: Q,
    ) -> Result<Arc<Q::Answer>, Self::Error> {
        let missing = || Unknown::new(Cause::BadResponse, "the cloud gave no answer");
        self.find(field, question)?.ok_or_else(|| self.leave_unchecked(field, missing()))
    }
}

/// Everything a rule may know beyond its subject. No method blocks.
pub trait Facts {
    /// What is known now. Asking for what is not records the query for the engine to fetch.
    fn ask(&mut self, account: &Arc<Account>, query: Query) -> (FactId, Result<Answer, Unknown>);

    /// Where `account` looks, for messages: `project openshift`, `region us-east-1`.
    fn place(&mut self, account: &Arc<Account>) -> String;

    fn secret(&self, secret: &SecretRef) -> Fact<Arc<Secret>>;

    /// The MachineSets and ControlPlaneMachineSets of a namespace.
    fn sets(&self, namespace: &str) -> Vec<Arc<Object>>;

    /// The Machines of every namespace that is known.
    fn machines(&self) -> Result<Vec<Arc<MachineRecord>>, Unknown>;

    /// Those that are bound to the instance, or annotated with its id.
    fn machines_with_instance(&self, id: &str) -> Result<Vec<Arc<MachineRecord>>, Unknown>;
}
