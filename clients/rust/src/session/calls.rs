//! A call from its submission until it is sent, runs out of time or is given up.

use std::sync::Arc;
use std::time::Duration;

use rmpv::Value;
use tokio::sync::oneshot;

use super::{Kind, Leave, Phase, Request, Session, Shared};
use crate::clock::{Deadline, Moment, ms};
use crate::merge::{Batch, Floor};
use crate::wire::{Fields, millis, put_request};
use crate::{Code, Error, Result};

const CALLS_MAX: usize = 1 << 20;
/// Calls stay in the queue while this much is unwritten.
const OUTPUT_MAX: usize = 1 << 20;

pub(crate) enum Caller {
    One(oneshot::Sender<Result<Answer>>),
    Merged(Arc<Batch>),
}

impl Caller {
    fn fail(self, error: Error) {
        match self {
            Self::One(caller) => _ = caller.send(Err(error)),
            Self::Merged(batch) => batch.fail(error),
        }
    }
}

pub(crate) struct Answer {
    pub result: Value,
    /// The parts of a long answer that came ahead of `result`.
    pub parts: Vec<Value>,
    /// What to take back if the caller has left.
    pub(super) undo: Option<Undo>,
}

pub(super) enum Undo {
    Release(u64),
    Finish(Request),
    Unwatch(u64),
}

pub(super) struct Call {
    pub request: Request,
    pub deadline: Deadline,
    /// None if the call is the session's own, or its caller has left.
    pub caller: Option<Caller>,
    pub sent: Option<Sent>,
    /// Whether an earlier attempt may have taken effect.
    pub in_doubt: bool,
    /// The token of a [`Kind::OpenWrite`], once it has been sent.
    token: Option<Value>,
    pub parts: Vec<Value>,
}

/// An attempt on the present connection.
#[derive(Clone, Copy)]
pub(super) struct Sent {
    pub place: u64,
    pub at: Moment,
    /// When the server gives up waiting.
    waits_until: Moment,
    pub floor: Floor,
}

impl Call {
    pub fn holds_up(&self, now: Moment) -> bool {
        self.request.may_hold_up() && self.sent.is_some_and(|sent| now < sent.waits_until)
    }

    /// What finishes the write that this call may have opened.
    pub fn finish_write(&mut self) -> Option<Request> {
        let Kind::OpenWrite { epoch } = self.request.kind else { return None };
        let options = Fields::default().with("token", self.token.take()?).maybe("epoch", epoch);
        Some(Request::finish(Value::Nil, options))
    }

    pub fn fail(&mut self, mut error: Error) {
        use Code::*;
        // Any other says that a call took no effect, which a repeat cannot know of the first try.
        const TRUE_OF_A_REPEAT: [Code; 9] = [
            Unavailable,
            Timeout,
            Cancelled,
            HoldLost,
            SyntaxError,
            WrongCluster,
            WentBack,
            Protocol,
            Closed,
        ];
        if self.in_doubt && self.request.leaves_trace && !TRUE_OF_A_REPEAT.contains(&error.code()) {
            let doubt = "the call's answer was lost, so it may have taken effect";
            let message = format!("{doubt}; its repeat was refused: {}", error.message());
            error = Error::new(Unavailable, message);
        }
        if let Some(caller) = self.caller.take() {
            caller.fail(error);
        }
    }
}

/// A caller's side of a call. Dropping it gives the call up.
pub(crate) struct Pending<'a> {
    shared: &'a Shared,
    pub id: u64,
    answer: Option<oneshot::Receiver<Result<Answer>>>,
}

impl<'a> Pending<'a> {
    pub fn submit(shared: &'a Shared, request: Request, deadline: Deadline) -> Self {
        let (caller, answer) = oneshot::channel();
        let id = shared.lock().submit(request, deadline, Caller::One(caller));
        Self { shared, id, answer: Some(answer) }
    }

    pub async fn answer(mut self) -> Result<Answer> {
        let answer = self.answer.as_mut().ok_or_else(Error::closed)?.await;
        self.answer = None;
        answer.unwrap_or_else(|_| Err(Error::closed()))
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let Some(mut answer) = self.answer.take() {
            // Answers are given under this lock, so none can slip between the two cases.
            let mut session = self.shared.lock();
            match answer.try_recv() {
                Ok(answer) => session.undo(answer.ok().and_then(|answer| answer.undo)),
                Err(_) => session.give_up(self.id),
            }
        }
    }
}

impl Session {
    /// Returns the call's id, or 0 if it has failed already.
    pub fn submit(&mut self, request: Request, deadline: Deadline, caller: Caller) -> u64 {
        if self.closing.is_some() {
            caller.fail(Error::closed());
            return 0;
        }
        if self.calls.len() >= CALLS_MAX && !request.outlives_caller() {
            let message = format!("{CALLS_MAX} calls are under way: let some finish");
            caller.fail(Error::new(Code::LimitExceeded, message));
            return 0;
        }
        let id = self.enqueue(request, deadline, Some(caller));
        self.hasten(id, deadline);
        id
    }

    /// Submits a call that nobody waits for.
    pub fn aside(&mut self, request: Request) {
        if self.closing.is_none() || request.method == "bye" {
            self.enqueue(request, Deadline::after(Duration::MAX), None);
        }
    }

    fn enqueue(&mut self, request: Request, deadline: Deadline, caller: Option<Caller>) -> u64 {
        if self.calls.is_empty() {
            self.quiet_since = deadline.began;
        }
        self.last_id += 1;
        let parts = Vec::new();
        let call =
            Call { request, deadline, caller, sent: None, in_doubt: false, token: None, parts };
        self.calls.insert(self.last_id, call);
        self.unsent.push_back(self.last_id);
        self.signals.send.notify_one();
        self.last_id
    }

    /// Has the call end by this deadline too.
    pub fn hasten(&mut self, id: u64, deadline: Deadline) {
        if let Some(call) = self.calls.get_mut(&id).filter(|call| deadline.due < call.deadline.due)
        {
            call.deadline = deadline;
        }
        if deadline.due < self.expiry {
            self.expiry = deadline.due;
            self.signals.tick.notify_one();
        }
    }

    pub(super) fn undo(&mut self, undo: Option<Undo>) {
        match undo {
            Some(Undo::Release(hold)) => self.release(hold),
            Some(Undo::Finish(request)) => self.aside(request),
            Some(Undo::Unwatch(id)) => self.unwatch(id),
            None => {}
        }
    }

    pub fn give_up(&mut self, id: u64) {
        self.abandon(id, Error::new(Code::Cancelled, "the call was given up"));
    }

    /// Fails the call for its caller. One that is in flight stays until its reply, which may have
    /// something to undo.
    fn abandon(&mut self, id: u64, error: Error) {
        let Some(call) = self.calls.get_mut(&id).filter(|call| call.caller.is_some()) else {
            return;
        };
        call.fail(error);
        if call.request.outlives_caller() {
            return;
        }
        let finish = call.finish_write();
        if call.sent.is_none() {
            self.calls.remove(&id);
            // Sending skips the ids of calls that are gone, but it may be long until then.
            if self.unsent.len() > 2 * self.calls.len() + 64 {
                self.unsent.retain(|id| self.calls.contains_key(id));
            }
        } else if call.request.may_wait() {
            self.aside(Request::new("cancel", [id.into()]));
        }
        self.undo(finish.map(Undo::Finish));
    }

    pub(super) fn abandon_where(&mut self, judge: impl Fn(&Self, &Call) -> Option<Error>) {
        let awaited = self.calls.iter().filter(|(_, call)| call.caller.is_some());
        let doomed = awaited.filter_map(|(id, call)| Some((*id, judge(self, call)?)));
        for (id, error) in doomed.collect::<Vec<_>>() {
            self.abandon(id, error);
        }
    }

    /// Nearly every call ends long before its deadline. So deadlines are kept in no order, and all
    /// are scanned when the earliest that was set comes up.
    pub(super) fn expire(&mut self, now: Moment) {
        if self.expiry <= now {
            self.abandon_where(|this, call| (call.deadline.due <= now).then(|| this.explain(call)));
            let awaited = self.calls.values().filter(|call| call.caller.is_some());
            self.expiry = awaited.map(|call| call.deadline.due).min().unwrap_or(Moment::NEVER);
        }
    }

    fn explain(&self, call: &Call) -> Error {
        let Deadline { began, due } = call.deadline;
        let (time, address) = (due - began, &self.address);
        let trouble = if self.trouble.is_empty() { "they are silent" } else { &self.trouble };
        let reached = self.reached >= began;
        let (code, message) = match &self.stranger {
            _ if self.phase == Phase::Ready && !self.leaderless => (
                Code::Timeout,
                format!("{address} did not answer within {time:?}: try again, or allow more time"),
            ),
            Some((met, error)) if *met >= began && !reached => return error.clone(),
            _ if reached || call.in_doubt || self.phase != Phase::Seeking => (
                Code::Unavailable,
                format!(
                    "no leader was found within {time:?} ({trouble}): check that a majority of \
                     the nodes is running"
                ),
            ),
            _ => (
                Code::Unreachable,
                format!(
                    "no node answered within {time:?} ({trouble}): check the addresses, and that \
                     `tideline serve` is running"
                ),
            ),
        };
        Error::new(code, message)
    }

    /// The bytes to write next.
    pub fn take_output(&mut self) -> Result<Vec<u8>, Leave> {
        if self.phase == Phase::Superseded {
            return Err(Leave::Lost("its cluster has been restored elsewhere".into()));
        }
        let mut filling = Vec::new();
        while self.phase == Phase::Ready && self.output.len() < OUTPUT_MAX {
            let Some(id) = self.unsent.pop_front() else { break };
            if !self.send(id) {
                filling.push(id);
            }
        }
        filling.into_iter().rev().for_each(|id| self.unsent.push_front(id));
        Ok(std::mem::take(&mut self.output))
    }

    /// False if the call is a batch that goes on filling for now.
    fn send(&mut self, id: u64) -> bool {
        let Some(call) = self.calls.get_mut(&id) else { return true };
        let now = Moment::now();
        let left = call.deadline.due - now;
        // The server gives up a little sooner, so that its explanation arrives in time.
        let mut wait = left - (left / 5).min(ms(200));
        let mut floor = Floor::default();
        let mut merged = None;
        let request = &mut call.request;
        match &mut request.kind {
            Kind::Stamp { lane, count } => {
                if let Some(Caller::Merged(batch)) = &call.caller {
                    let Some((callers, total)) = batch.seal() else { return false };
                    *count = total;
                    request.params = lane.params(total);
                    // The first of its calls needs far less of the clock than all together, so
                    // they keep most of their time to go alone.
                    wait = if callers > 1 { left / 8 } else { wait };
                    merged = (callers > 1 && total > 0).then_some(true);
                }
                // A transaction's first read may put the session on another timeline.
                self.renamings += u64::from(self.in_transaction && lane.timeline().is_nil());
                floor = lane.take_off(self.renamings);
            }
            Kind::Renames => self.renamings += 1,
            Kind::Transaction { open } => {
                self.renamings += 1;
                self.in_transaction = *open;
            }
            Kind::OpenWrite { .. } if call.token.is_none() => {
                call.token = Some(Value::Array(vec![self.resume.session.into(), id.into()]));
            }
            _ => {}
        }
        let timeout_ms = request.may_wait().then(|| millis(wait).clamp(1, i32::MAX.into()));
        let options = request.options.clone().maybe("timeout_ms", timeout_ms);
        let options = options.maybe("token", call.token.clone()).maybe("merged", merged);
        put_request(&mut self.output, id, request.method, request.params.clone(), options);
        if request.method != "status" {
            self.renewed = now;
        }
        self.sent_count += 1;
        call.sent = Some(Sent { place: self.sent_count, at: now, waits_until: now + wait, floor });
        true
    }
}
