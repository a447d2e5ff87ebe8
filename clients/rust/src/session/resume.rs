//! The client's copy of its session, and what it knows of its holds.

use std::collections::HashMap;

use rmpv::Value;

use crate::clock::Moment;
use crate::wire::Fields;

const STAGED_MAX: usize = 1 << 22;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Held,
    /// Its release is under way. The hold is resumed if the answer is lost, so that the next
    /// leader can say whether it stood.
    Releasing,
    Lost,
}

#[derive(Default)]
pub(super) struct Resume {
    /// From the latest `hello`, or 0.
    pub session: u64,
    attempt: u64,
    pub abandon_holds: bool,
    pub trusted_until: Moment,
    state: HashMap<u64, Vec<u8>>,
    /// Changes count only with the message behind them. If that is lost, its call is repeated on
    /// the state from before, and so takes effect once.
    staged: Vec<(u64, Option<Vec<u8>>)>,
    pub holds: HashMap<u64, Standing>,
}

impl Resume {
    /// The `resume` of the next `hello`.
    pub fn next_attempt(&mut self) -> Option<Fields> {
        self.staged.clear();
        if self.session == 0 {
            return None;
        }
        self.attempt += 1;
        let state = self.state.iter().map(|(key, bytes)| ((*key).into(), bytes[..].into()));
        let resume = Fields::default()
            .with("session", self.session)
            .with("attempt", self.attempt)
            .with("state", Value::Map(state.collect()))
            .maybe("abandon_holds", self.abandon_holds.then_some(true));
        Some(resume)
    }

    pub fn size(&self) -> usize {
        self.state.values().map(|bytes| bytes.len() + 8).sum()
    }

    /// Takes the map of a `session` notification.
    pub fn stage(&mut self, changes: &Value) -> Option<()> {
        for (key, bytes) in changes.as_map()? {
            let key = key.as_u64()?;
            let bytes = if bytes.is_nil() { None } else { Some(bytes.as_slice()?.to_vec()) };
            // A hold may end with no message behind the news, as when its collection is dropped.
            if bytes.as_ref().is_some_and(Vec::is_empty) {
                self.holds.entry(key).and_modify(|standing| *standing = Standing::Lost);
            }
            self.staged.push((key, bytes));
        }
        (self.staged.len() <= STAGED_MAX).then_some(())
    }

    pub fn commit(&mut self) {
        for (key, bytes) in self.staged.drain(..) {
            match bytes {
                Some(bytes) => self.state.insert(key, bytes),
                None => self.state.remove(&key),
            };
        }
    }

    pub fn add_hold(&mut self, hold: u64) {
        let ended = self.state.get(&hold).is_some_and(Vec::is_empty);
        self.holds.insert(hold, if ended { Standing::Lost } else { Standing::Held });
    }

    pub fn remove_hold(&mut self, hold: u64) -> Option<Standing> {
        self.state.remove(&hold);
        self.holds.remove(&hold)
    }

    pub fn lose_holds(&mut self) {
        self.holds.values_mut().for_each(|standing| *standing = Standing::Lost);
    }
}
