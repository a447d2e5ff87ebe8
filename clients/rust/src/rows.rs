use rmpv::Value;

use crate::wire::Decode;

/// The answer to a statement.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Rows {
    /// What the statement did, such as `CREATE COLLECTION`.
    pub tag: String,
    /// The columns' names.
    pub columns: Vec<String>,
    /// The columns' types, as ClickHouse writes them.
    pub types: Vec<String>,
    /// Each row has a value for each column.
    pub rows: Vec<Vec<Datum>>,
    /// The server's remarks.
    pub notices: Vec<String>,
}

/// A value in a row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Datum {
    /// No value.
    Null,
    /// A boolean.
    Bool(bool),
    /// A number, or a timestamp's ticks.
    Int(i64),
    /// A text or a time.
    Text(String),
    /// A list, in the history.
    List(Vec<Datum>),
    /// The named fields of a record, in the history.
    Record(Vec<(String, Datum)>),
}

impl Rows {
    /// The value in a row, counted from 0, under a column's name.
    pub fn get(&self, row: usize, column: &str) -> Option<&Datum> {
        self.rows.get(row)?.get(self.columns.iter().position(|name| name == column)?)
    }

    /// Adds the next part of a long answer.
    pub(crate) fn append(mut self, mut part: Self) -> Self {
        self.rows.append(&mut part.rows);
        self.notices.append(&mut part.notices);
        if !part.columns.is_empty() {
            (self.columns, self.types) = (part.columns, part.types);
        }
        Self { tag: part.tag, ..self }
    }
}

impl Datum {
    /// The number, if it is one.
    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    /// The text, if it is one.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl Decode for Rows {
    fn decode(answer: &Value) -> Option<Self> {
        let list = |key| Some(Option::decode(&answer[key])?.unwrap_or_default());
        let (columns, rows): (Vec<_>, Vec<Vec<_>>) =
            (Decode::decode(&answer["columns"])?, Decode::decode(&answer["rows"])?);
        rows.iter().all(|row| row.len() == columns.len()).then_some(Self {
            tag: Option::decode(&answer["tag"])?.unwrap_or_default(),
            columns,
            types: list("types")?,
            rows,
            notices: list("notices")?,
        })
    }
}

impl Decode for Datum {
    fn decode(value: &Value) -> Option<Self> {
        let field = |(name, value): &(Value, Value)| String::decode(name).zip(Self::decode(value));
        Some(match value {
            Value::Nil => Self::Null,
            Value::Boolean(flag) => Self::Bool(*flag),
            Value::Integer(number) => Self::Int(number.as_i64()?),
            Value::Array(_) => Self::List(Decode::decode(value)?),
            Value::Map(fields) => Self::Record(fields.iter().map(field).collect::<Option<_>>()?),
            _ => Self::Text(Decode::decode(value)?),
        })
    }
}
