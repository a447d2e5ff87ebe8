//! Between the client's types and the JSON of orders and answers.

use std::time::Duration;

use serde_json::{Value, json};
use tideline::{Datum, Error, Frontier, Timestamp, Untyped};

/// An order's arguments. One of the wrong type is the runner's mistake, and a panic.
pub struct Order(pub Value);

impl Order {
    fn get<'a, T>(&'a self, key: &str, read: impl Fn(&'a Value) -> Option<T>) -> Option<T> {
        let value = self.0.get(key).filter(|value| !value.is_null())?;
        Some(read(value).unwrap_or_else(|| panic!("`{key}` is malformed in {}", self.0)))
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key, Value::as_str)
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key, Value::as_bool)
    }

    /// A negative one becomes 0, which is as wrong a count or a time.
    pub fn number(&self, key: &str) -> Option<u64> {
        self.get(key, |number| number.as_u64().or(number.as_i64().map(|_| 0)))
    }

    pub fn millis(&self, key: &str) -> Option<Duration> {
        self.number(key).map(Duration::from_millis)
    }

    pub fn ts(&self, key: &str) -> Option<Timestamp<Untyped>> {
        self.get(key, |pair| {
            Some(Timestamp::new(pair[0].as_u64()?.try_into().ok()?, pair[1].as_i64()?))
        })
    }

    pub fn names(&self, key: &str) -> Vec<&str> {
        let names = self.get(key, |list| list.as_array()?.iter().map(Value::as_str).collect());
        names.unwrap_or_default()
    }
}

pub fn ts(ts: Timestamp<Untyped>) -> Value {
    json!([ts.domain_id(), ts.ticks()])
}

pub fn frontiers(frontiers: Vec<Frontier<Untyped>>) -> Value {
    let one = |it: Frontier<_>| {
        let (since, upper) = (it.since.map(ts), it.upper.map(ts));
        json!({"name": it.name, "since": since, "upper": upper, "dropped": it.dropped})
    };
    frontiers.into_iter().map(one).collect()
}

pub fn datum(value: Datum) -> Value {
    match value {
        Datum::Null => Value::Null,
        Datum::Bool(flag) => flag.into(),
        Datum::Int(number) => number.into(),
        Datum::Text(text) => text.into(),
        Datum::List(items) => items.into_iter().map(datum).collect(),
        Datum::Record(fields) => fields.into_iter().map(|(name, it)| (name, datum(it))).collect(),
        other => panic!("{other:?} has no JSON"),
    }
}

pub fn error(error: &Error) -> Value {
    let fields = [
        ("code", Some(error.name().into())),
        ("message", Some(error.message().into())),
        ("collection", error.collection().map(Value::from)),
        ("earliest", error.earliest().map(ts)),
        ("upper", error.upper().map(ts)),
        ("position", error.position().map(Value::from)),
    ];
    fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
