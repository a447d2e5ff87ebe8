//! What a call asks, and what the session must do about it besides asking.

use std::collections::HashSet;
use std::sync::Arc;

use rmpv::Value;

use crate::merge::Lane;
use crate::wire::Fields;

pub(crate) struct Request {
    pub method: &'static str,
    pub params: Vec<Value>,
    pub options: Fields,
    /// Whether it may be sent again when its outcome is unknown.
    pub repeatable: bool,
    /// Whether others can see that it ran, even if its answer is lost.
    pub leaves_trace: bool,
    pub kind: Kind,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Plain,
    /// `ts` or `next`, whose answer must not go back.
    Stamp {
        lane: Arc<Lane>,
        count: i64,
    },
    /// A statement that may give a timeline's name to another timeline.
    Renames,
    /// A statement that begins or ends a transaction, and may rename too.
    Transaction {
        open: bool,
    },
    /// Its hold is released if nobody takes it.
    Acquire,
    /// A write under a token of the session's, which is finished if nobody takes it.
    OpenWrite {
        epoch: Option<u64>,
    },
    /// It is cancelled if nobody takes it.
    Watch(HashSet<String>),
    /// Goes on without its caller. `trusted` is whether the hold was when its scope was left.
    Release {
        hold: u64,
        trusted: bool,
    },
    /// Goes on without its caller, until it is answered.
    Cleanup,
}

impl Request {
    pub fn new(method: &'static str, params: impl Into<Vec<Value>>) -> Self {
        let (params, options) = (params.into(), Fields::default());
        let leaves_trace = matches!(method, "finalize" | "finish" | "bind" | "advance" | "hold");
        Self { method, params, options, repeatable: true, leaves_trace, kind: Kind::Plain }
    }

    pub fn finish(first: Value, options: Fields) -> Self {
        Self::new("finish", [first]).options(options).kind(Kind::Cleanup)
    }

    pub fn options(self, options: Fields) -> Self {
        Self { options, ..self }
    }

    pub fn repeatable(self, repeatable: bool) -> Self {
        Self { repeatable, ..self }
    }

    pub fn leaves_trace(self, leaves_trace: bool) -> Self {
        Self { leaves_trace, ..self }
    }

    pub fn kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub(super) fn may_wait(&self) -> bool {
        matches!(self.method, "next" | "read" | "acquire" | "reclock" | "sql")
    }

    /// Whether the requests behind it may have to wait for it.
    pub(super) fn may_hold_up(&self) -> bool {
        matches!(self.method, "next" | "sql") || !self.repeatable
    }

    pub(super) fn outlives_caller(&self) -> bool {
        matches!(self.kind, Kind::Release { .. } | Kind::Cleanup)
    }
}
