use std::fmt;

use rmpv::Value;

use crate::wire::Decode;
use crate::{Timestamp, Untyped};

/// The outcome of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! codes {
    ($($(#[$doc:meta])* $code:ident = $name:literal,)*) => {
        /// Why a call failed.
        ///
        /// After `Unavailable`, `Timeout`, `Cancelled`, `Closed`, `Protocol`, `WrongCluster` or
        /// `WentBack`, the call may or may not have taken effect. After any other it has not,
        /// except that `HoldLost` ends the hold, the transaction or the write that it speaks of.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $($(#[$doc])* $code,)*
            /// A code of a newer server, which [`Error::name`] gives.
            Other,
        }

        const NAMES: &[(Code, &str)] = &[$((Code::$code, $name),)*];
    };
}

codes! {
    /// There was no leader in time, or the answer to a call that cannot be repeated was lost.
    Unavailable = "unavailable",
    /// There was a leader, and the call waited too long.
    Timeout = "timeout",
    /// The server ended the wait.
    Cancelled = "cancelled",
    /// The statement cannot be read. See [`Error::position`].
    SyntaxError = "syntax_error",
    /// An argument or a setting is wrong.
    InvalidArgument = "invalid_argument",
    /// Nothing has that name, or another object has taken it.
    UnknownObject = "unknown_object",
    /// The name is taken.
    DuplicateObject = "duplicate_object",
    /// The object is still needed, or its time domain is being restarted.
    InUse = "in_use",
    /// Two time domains met, or a timestamp is beyond a fork.
    DomainMismatch = "domain_mismatch",
    /// The timestamp is below a `since`. See [`Error::earliest`].
    Compacted = "compacted",
    /// The timestamp is implausibly high.
    TooFarAhead = "too_far_ahead",
    /// The timestamp does not fit in 64 bits.
    OutOfRange = "out_of_range",
    /// The transaction does not hold that collection.
    OutsideReadSet = "outside_read_set",
    /// The hold or the write was ended, so `since` or a reader may have passed it.
    HoldLost = "hold_lost",
    /// A limit of the server or of the client was reached.
    LimitExceeded = "limit_exceeded",
    /// The login is missing or wrong, the role lacks a privilege, or the port needs TLS.
    PermissionDenied = "permission_denied",
    /// Only nodes of other clusters than the client's answer.
    WrongCluster = "wrong_cluster",
    /// The log or a timeline is behind what this client has seen.
    WentBack = "went_back",
    /// Another has claimed what the call would change. Stop.
    Fenced = "fenced",
    /// The upper is not the one to advance from. See [`Error::upper`].
    UpperMismatch = "upper_mismatch",
    /// No node answered.
    Unreachable = "unreachable",
    /// The node's reply made no sense.
    Protocol = "protocol",
    /// The client is closed, or its runtime has shut down.
    Closed = "closed",
}

/// A failed call: a [`Code`] to act on, and a message that says what to do.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone, Default)]
struct Details {
    name: String,
    message: String,
    collection: Option<String>,
    earliest: Option<Timestamp<Untyped>>,
    upper: Option<Timestamp<Untyped>>,
    position: Option<u64>,
}

impl Error {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        let name = NAMES.iter().find(|known| known.0 == code).map_or("other", |known| known.1);
        Self(Box::new(Details { name: name.into(), message: message.into(), ..Details::default() }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    pub(crate) fn nonsense(what: &str) -> Self {
        let advice = "check that it runs a version of Tideline that this client knows";
        Self::new(Code::Protocol, format!("the node sent a malformed {what}: {advice}"))
    }

    pub(crate) fn closed() -> Self {
        Self::new(Code::Closed, "the client is closed")
    }

    /// Why the call failed.
    pub fn code(&self) -> Code {
        NAMES.iter().find(|known| known.1 == self.0.name).map_or(Code::Other, |known| known.0)
    }

    /// The code as the protocol spells it, such as `hold_lost`.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What went wrong, for a person.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The collection that is [`Code::Compacted`], or has a [`Code::UpperMismatch`].
    pub fn collection(&self) -> Option<&str> {
        self.0.collection.as_deref()
    }

    /// With [`Code::Compacted`], the lowest valid time. None if the collection must be rebuilt.
    pub fn earliest(&self) -> Option<Timestamp<Untyped>> {
        self.0.earliest
    }

    /// With [`Code::UpperMismatch`], the upper. None if the collection is closed.
    pub fn upper(&self) -> Option<Timestamp<Untyped>> {
        self.0.upper
    }

    /// The place of the mistake in a statement, in bytes from 1.
    pub fn position(&self) -> Option<u64> {
        self.0.position
    }
}

impl Decode for Error {
    fn decode(error: &Value) -> Option<Self> {
        let details = &error["details"];
        Some(Self(Box::new(Details {
            name: Decode::decode(&error["code"])?,
            message: Decode::decode(&error["message"])?,
            collection: Decode::decode(&details["collection"]),
            earliest: Decode::decode(&details["earliest"]),
            upper: Decode::decode(&details["upper"]),
            position: Decode::decode(&details["position"]),
        })))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.0.name, self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
