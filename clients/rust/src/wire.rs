//! The messages of MessagePack-RPC, and where they end in a stream of bytes.

use std::time::Duration;

use rmp::Marker;
use rmpv::Value;

use crate::{Error, Result};

const MESSAGE_MAX: usize = 1 << 30;
const DEPTH_MAX: usize = 64;

/// What can be read from a node's message. A key that a map lacks reads as nil.
pub(crate) trait Decode: Sized {
    fn decode(value: &Value) -> Option<Self>;

    fn from_result(value: &Value) -> Result<Self> {
        Self::decode(value).ok_or_else(|| Error::nonsense("result"))
    }
}

impl Decode for () {
    fn decode(_: &Value) -> Option<Self> {
        Some(())
    }
}

impl Decode for u64 {
    fn decode(value: &Value) -> Option<Self> {
        value.as_u64()
    }
}

impl Decode for String {
    fn decode(value: &Value) -> Option<Self> {
        // A message that quotes a long name may cut it inside a character.
        value.as_slice().map(|bytes| Self::from_utf8_lossy(bytes).into_owned())
    }
}

impl<T: Decode> Decode for Option<T> {
    fn decode(value: &Value) -> Option<Self> {
        if value.is_nil() { Some(None) } else { T::decode(value).map(Some) }
    }
}

impl<T: Decode> Decode for Vec<T> {
    fn decode(value: &Value) -> Option<Self> {
        value.as_array()?.iter().map(T::decode).collect()
    }
}

/// A map to send, which leaves out what is absent.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fields(Vec<(Value, Value)>);

impl Fields {
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.retain(|(known, _)| known.as_str() != Some(key));
        self.0.push((key.into(), value.into()));
        self
    }

    pub fn maybe(self, key: &str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Self {
        Self::Map(fields.0)
    }
}

pub(crate) fn names(names: impl IntoIterator<Item = impl AsRef<str>>) -> Value {
    names.into_iter().map(|name| Value::from(name.as_ref())).collect()
}

/// Rounded up, since 0 often means no limit.
pub(crate) fn millis(span: Duration) -> i64 {
    span.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i64::MAX)
}

pub(crate) fn put_request(
    out: &mut Vec<u8>,
    id: u64,
    method: &str,
    mut params: Vec<Value>,
    options: Fields,
) {
    if !options.0.is_empty() {
        params.push(options.into());
    }
    let request = Value::Array(vec![0.into(), id.into(), method.into(), params.into()]);
    rmpv::encode::write_value(out, &request).expect("a vector takes every write");
}

pub(crate) enum Message {
    Reply(u64, Result<Value>),
    Notification(String, Value),
}

impl Message {
    fn from_value(message: Value) -> Option<Self> {
        let Value::Array(mut parts) = message else { return None };
        let last = parts.pop()?;
        match (parts.first()?.as_u64()?, &parts[1..]) {
            (1, [id, Value::Nil]) => Some(Self::Reply(id.as_u64()?, Ok(last))),
            (1, [id, error]) => Some(Self::Reply(id.as_u64()?, Err(Error::decode(error)?))),
            (2, [method]) => Some(Self::Notification(String::decode(method)?, last)),
            _ => None,
        }
    }
}

/// Bytes that have arrived. A message is measured as it comes, and decoded once it is whole.
#[derive(Default)]
pub(crate) struct Inbox {
    bytes: Vec<u8>,
    /// Where the next message starts.
    start: usize,
    /// How far it is measured, which may be beyond what has arrived.
    measured: usize,
    /// How many of its values lie beyond that.
    values_left: usize,
}

impl Inbox {
    /// The buffer to append to.
    pub fn space(&mut self) -> &mut Vec<u8> {
        const READ_SIZE: usize = 16 * 1024;
        self.bytes.drain(..self.start);
        self.start = 0;
        self.bytes.shrink_to(4 * self.bytes.len().max(READ_SIZE));
        self.bytes.reserve(READ_SIZE);
        &mut self.bytes
    }

    pub fn next(&mut self) -> Result<Option<Message>> {
        let bytes = &self.bytes[self.start..];
        if self.measured == 0 {
            if bytes.first().is_some_and(|first| !is_array(*first)) {
                return Err(Error::nonsense("message"));
            }
            self.values_left = 1;
        }
        while self.values_left > 0 {
            let Some((size, inner)) = bytes.get(self.measured..).and_then(measure) else {
                return Ok(None);
            };
            self.measured = self.measured.saturating_add(size);
            self.values_left = inner.saturating_add(self.values_left - 1);
            if self.measured.saturating_add(self.values_left) > MESSAGE_MAX {
                return Err(Error::nonsense("message of over 1 GiB"));
            }
        }
        let Some(mut whole) = bytes.get(..self.measured) else { return Ok(None) };
        self.start += std::mem::take(&mut self.measured);
        let value = rmpv::decode::read_value_with_max_depth(&mut whole, DEPTH_MAX).ok();
        value.and_then(Message::from_value).map(Some).ok_or_else(|| Error::nonsense("message"))
    }
}

fn is_array(first: u8) -> bool {
    matches!(Marker::from_u8(first), Marker::FixArray(_) | Marker::Array16 | Marker::Array32)
}

/// The size of the first value without the values in it, and how many those are.
fn measure(bytes: &[u8]) -> Option<(usize, usize)> {
    use Marker::*;
    let length = |width: usize| {
        Some(bytes.get(1..=width)?.iter().fold(0, |length, byte| length << 8 | *byte as usize))
    };
    let sized = |width: usize, head: usize| Some((length(width)?.saturating_add(head), 0));
    match Marker::from_u8(*bytes.first()?) {
        FixPos(_) | FixNeg(_) | Null | True | False | Reserved => Some((1, 0)),
        U8 | I8 => Some((2, 0)),
        U16 | I16 | FixExt1 => Some((3, 0)),
        FixExt2 => Some((4, 0)),
        U32 | I32 | F32 => Some((5, 0)),
        FixExt4 => Some((6, 0)),
        U64 | I64 | F64 => Some((9, 0)),
        FixExt8 => Some((10, 0)),
        FixExt16 => Some((18, 0)),
        FixStr(size) => Some((1 + size as usize, 0)),
        Str8 | Bin8 => sized(1, 2),
        Str16 | Bin16 => sized(2, 3),
        Str32 | Bin32 => sized(4, 5),
        Ext8 => sized(1, 3),
        Ext16 => sized(2, 4),
        Ext32 => sized(4, 6),
        FixArray(count) => Some((1, count as usize)),
        Array16 => Some((3, length(2)?)),
        Array32 => Some((5, length(4)?)),
        FixMap(count) => Some((1, 2 * count as usize)),
        Map16 => Some((3, 2 * length(2)?)),
        Map32 => Some((5, length(4)?.saturating_mul(2))),
    }
}
