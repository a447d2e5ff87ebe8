use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::str::FromStr;

use rmpv::Value;

use crate::wire::Decode;
use crate::{Code, Error, Result};

/// Marks a time domain that counts milliseconds since 1970, as the built-in `mz_epoch_ms` does.
#[derive(Debug)]
pub enum EpochMillis {}

/// Marks a timestamp or a handle whose time domain is known only at run time.
#[derive(Debug)]
pub enum Untyped {}

/// A count of ticks in the time domain that the type `D` marks.
///
/// Any type can be a marker, so two domains of one kind can have a type each. Timestamps of one
/// marker compare:
///
/// ```
/// # use tideline::{EpochMillis, Timestamp};
/// enum Pg {}
/// fn is_behind(replayed: Timestamp<Pg>, commit: Timestamp<Pg>) -> bool {
///     replayed < commit
/// }
/// ```
///
/// An LSN and milliseconds do not:
///
/// ```compile_fail,E0308
/// # use tideline::{EpochMillis, Timestamp};
/// enum Pg {}
/// fn is_behind(replayed: Timestamp<Pg>, commit: Timestamp<EpochMillis>) -> bool {
///     replayed < commit
/// }
/// ```
///
/// Nor do the LSNs of two servers:
///
/// ```compile_fail,E0308
/// # use tideline::{EpochMillis, Timestamp};
/// enum Pg {}
/// enum OtherPg {}
/// fn is_behind(replayed: Timestamp<Pg>, commit: Timestamp<OtherPg>) -> bool {
///     replayed < commit
/// }
/// ```
///
/// A timestamp also has its domain's id, which changes when an LSN domain is restarted. Two with
/// different ids have no order: `<`, `<=`, `==`, `>=` and `>` are all false, and
/// [`try_cmp`](Self::try_cmp) is an error.
///
/// It prints as a token, which `parse` reads and [`Domain::check`](crate::Domain::check) gives its
/// type again:
///
/// ```
/// # use tideline::{Timestamp, Untyped};
/// let ts: Timestamp<Untyped> = "t00000001000001b8dac5b400".parse()?;
/// assert_eq!((ts.domain_id(), ts.ticks()), (1, 1_893_456_000_000));
/// assert_eq!(ts.to_string(), "t00000001000001b8dac5b400");
/// # Ok::<_, tideline::Error>(())
/// ```
pub struct Timestamp<D> {
    domain_id: u32,
    ticks: i64,
    marker: PhantomData<fn() -> D>,
}

impl Timestamp<Untyped> {
    /// The timestamp with these parts. [`Domain::at`](crate::Domain::at) makes a typed one.
    pub fn new(domain_id: u32, ticks: i64) -> Self {
        Self { domain_id, ticks, marker: PhantomData }
    }

    /// The caller has checked that the id is of `D`.
    pub(crate) fn typed<D>(self) -> Timestamp<D> {
        Timestamp { domain_id: self.domain_id, ticks: self.ticks, marker: PhantomData }
    }
}

impl<D> Timestamp<D> {
    /// The id of its time domain.
    pub fn domain_id(self) -> u32 {
        self.domain_id
    }

    /// The bare count, as a store keeps it.
    pub fn ticks(self) -> i64 {
        self.ticks
    }

    /// The same timestamp without its type.
    pub fn untyped(self) -> Timestamp<Untyped> {
        Timestamp::new(self.domain_id, self.ticks)
    }

    /// The timestamp so many ticks later, if it fits in 64 bits.
    pub fn checked_add(self, ticks: i64) -> Option<Self> {
        Some(Self { ticks: self.ticks.checked_add(ticks)?, ..self })
    }

    /// Their order, or [`Code::DomainMismatch`] if their ids differ.
    pub fn try_cmp(self, other: Self) -> Result<Ordering> {
        self.partial_cmp(&other).ok_or_else(|| {
            let why = "they are of two time domains, or their domain was restarted between them";
            Error::new(Code::DomainMismatch, format!("{self} and {other} have no order: {why}"))
        })
    }

    pub(crate) fn encode(self) -> Value {
        Value::Array(vec![self.domain_id.into(), self.ticks.into()])
    }
}

impl Decode for Timestamp<Untyped> {
    fn decode(value: &Value) -> Option<Self> {
        let [id, ticks] = value.as_array()?.as_slice() else { return None };
        Some(Self::new(id.as_u64()?.try_into().ok().filter(|id| *id != 0)?, ticks.as_i64()?))
    }
}

impl FromStr for Timestamp<Untyped> {
    type Err = Error;

    fn from_str(token: &str) -> Result<Self> {
        token
            .strip_prefix('t')
            .filter(|hex| hex.len() == 24)
            .filter(|hex| hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')))
            .and_then(|hex| u128::from_str_radix(hex, 16).ok())
            .map(|bits| Self::new((bits >> 64) as u32, bits as i64))
            .ok_or_else(|| {
                let form = "one is `t` and 24 hexadecimal digits in lower case";
                Error::invalid(format!("{token:?} is not a timestamp's token: {form}"))
            })
    }
}

impl<D> fmt::Display for Timestamp<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "t{:08x}{:016x}", self.domain_id, self.ticks)
    }
}

// These are not derived, since that would ask the same of the marker.

impl<D> fmt::Debug for Timestamp<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in domain {}", self.ticks, self.domain_id)
    }
}

impl<D> Clone for Timestamp<D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D> Copy for Timestamp<D> {}

impl<D> PartialEq for Timestamp<D> {
    fn eq(&self, other: &Self) -> bool {
        (self.domain_id, self.ticks) == (other.domain_id, other.ticks)
    }
}

impl<D> Eq for Timestamp<D> {}

impl<D> PartialOrd for Timestamp<D> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.domain_id == other.domain_id).then(|| self.ticks.cmp(&other.ticks))
    }
}

impl<D> Hash for Timestamp<D> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.domain_id, self.ticks).hash(state);
    }
}
