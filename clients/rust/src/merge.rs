//! Concurrent `ts` calls, or `next` calls, on one timeline share a request that is not sent yet.
//!
//! Such a call costs no allocation, timer or channel: it adds its count and its waker to the open
//! batch, and later reads its share of the batch's answer.

use std::pin::Pin;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, Waker};

use rmpv::Value;

use crate::clock::{Deadline, Moment};
use crate::domain::Guard;
use crate::session::{Caller, Kind, Request, Shared, lock};
use crate::wire::{Decode, Fields};
use crate::{Code, Error, Result, Timestamp, Untyped};

/// A batch goes on filling while its lane has this many requests in flight.
const IN_FLIGHT_MAX: u32 = 2;
/// A larger crowd is several batches, so that the callers of one run while another is in flight.
const CALLERS_MAX: usize = 512;
const COUNT_MAX: i64 = 1 << 30;

/// The calls of one method on one timeline.
pub(crate) struct Lane {
    method: &'static str,
    timeline: Option<String>,
    guard: Option<Guard>,
    open: Mutex<Open>,
    in_flight: AtomicU32,
    floor: Mutex<Floor>,
}

struct Open {
    batch: Option<Arc<Batch>>,
    /// How many timestamps a batch may ask for. A refusal halves it, and it creeps back.
    count_max: i64,
}

/// The highest timestamp that a lane has given since a statement could last rename its timeline.
#[derive(Clone, Copy, Default)]
pub(crate) struct Floor {
    highest: Option<Timestamp<Untyped>>,
    renamings: u64,
}

impl Lane {
    pub fn new(method: &'static str, timeline: Option<String>, guard: Option<Guard>) -> Arc<Self> {
        let open = Mutex::new(Open { batch: None, count_max: COUNT_MAX });
        Arc::new(Self {
            method,
            timeline,
            guard,
            open,
            in_flight: 0.into(),
            floor: Mutex::default(),
        })
    }

    pub fn timeline(&self) -> Value {
        self.timeline.as_deref().map_or(Value::Nil, Value::from)
    }

    /// The count of a `ts` is 0.
    pub fn params(&self, count: i64) -> Vec<Value> {
        [self.timeline()].into_iter().chain((count > 0).then(|| count.into())).collect()
    }

    pub fn request(self: &Arc<Self>, count: i64) -> Request {
        Request::new(self.method, self.params(count))
            .options(Fields::default().maybe("domain", self.guard.clone()))
            .kind(Kind::Stamp { lane: self.clone(), count })
    }

    /// A request is sent. Returns what its answer must not fall below.
    pub fn take_off(&self, renamings: u64) -> Floor {
        self.in_flight.fetch_add(1, Relaxed);
        let mut floor = lock(&self.floor);
        if floor.renamings != renamings {
            *floor = Floor { highest: None, renamings };
        }
        *floor
    }

    /// A request is answered, or lost.
    pub fn land(&self) {
        self.in_flight.fetch_sub(1, Relaxed);
    }

    /// Checks an answer against those that had arrived before its request was sent.
    pub fn check(&self, first: Timestamp<Untyped>, count: i64, before: Floor) -> Result<()> {
        let last =
            first.checked_add((count - 1).max(0)).ok_or_else(|| Error::nonsense("result"))?;
        let went_back = |earlier: &_| if count > 0 { first <= *earlier } else { first < *earlier };
        if let Some(earlier) = before.highest.filter(went_back) {
            let message = format!(
                "timeline {} went back, to {first:?} after {}: stop writing, and check whether the \
                 cluster's data was lost, or the timeline was dropped and created anew",
                self.timeline.as_deref().unwrap_or("of the session"),
                earlier.ticks()
            );
            return Err(Error::new(Code::WentBack, message));
        }
        let mut floor = lock(&self.floor);
        if floor.renamings == before.renamings && !floor.highest.is_some_and(|ts| ts > last) {
            floor.highest = Some(last);
        }
        Ok(())
    }
}

pub(crate) struct Batch {
    lane: std::sync::Weak<Lane>,
    /// Its call's, once that is submitted.
    id: AtomicU64,
    members: Mutex<Members>,
    outcome: OnceLock<Outcome>,
}

struct Members {
    wakers: Vec<Waker>,
    /// How many callers have not left.
    waiting: usize,
    count: i64,
    /// The earliest.
    deadline: Deadline,
    sealed: bool,
}

enum Outcome {
    Granted(Timestamp<Untyped>),
    Failed(Error),
    /// Some of the calls might have succeeded alone, so each tries.
    Split(Error, Moment),
}

impl Batch {
    /// Takes no more calls, and returns how many it has and their total count. None if it is better
    /// to go on filling.
    pub fn seal(&self) -> Option<(usize, i64)> {
        let busy = self.lane.upgrade().is_some_and(|l| l.in_flight.load(Relaxed) >= IN_FLIGHT_MAX);
        let mut members = lock(&self.members);
        members.sealed |= !busy;
        members.sealed.then_some((members.wakers.len(), members.count))
    }

    /// Returns whether the batch was full, and so has woken many callers.
    pub fn grant(&self, result: &Value) -> bool {
        let full = lock(&self.members).wakers.len() == CALLERS_MAX;
        self.settle(|_| Decode::from_result(result).map_or_else(Outcome::Failed, Outcome::Granted));
        full
    }

    pub fn fail(&self, error: Error) {
        use Code::*;
        let mut refused_count = None;
        self.settle(|members| match error.code() {
            TooFarAhead | OutOfRange | LimitExceeded if members.wakers.len() > 1 => {
                refused_count = Some(members.count);
                Outcome::Split(error, Moment::default())
            }
            Timeout | Unavailable | Unreachable if members.wakers.len() > 1 => {
                Outcome::Split(error, Moment::now())
            }
            _ => Outcome::Failed(error),
        });
        if let (Some(count), Some(lane)) = (refused_count, self.lane.upgrade()) {
            lock(&lane.open).count_max = count / 2;
        }
    }

    fn settle(&self, outcome: impl FnOnce(&Members) -> Outcome) {
        let mut members = lock(&self.members);
        members.sealed = true;
        _ = self.outcome.set(outcome(&members));
        let wakers = std::mem::take(&mut members.wakers);
        drop(members);
        wakers.into_iter().for_each(Waker::wake);
    }
}

/// One call's part in a batch. It gives none if the call is to be made alone.
pub(crate) struct Share<'a> {
    shared: &'a Shared,
    lane: &'a Arc<Lane>,
    count: i64,
    deadline: Deadline,
    seat: Option<Seat>,
}

struct Seat {
    batch: Arc<Batch>,
    index: usize,
    /// The total count of the calls before it.
    offset: i64,
}

impl<'a> Share<'a> {
    pub fn new(shared: &'a Shared, lane: &'a Arc<Lane>, count: i64, deadline: Deadline) -> Self {
        Self { shared, lane, count, deadline, seat: None }
    }

    fn join(&self, waker: &Waker) -> Seat {
        let mut open = lock(&self.lane.open);
        let mut callers_before = 0;
        if let Some(batch) = open.batch.clone() {
            let mut members = lock(&batch.members);
            let (index, offset) = (members.wakers.len(), members.count);
            let fits = index < CALLERS_MAX && self.count <= open.count_max - offset;
            if fits && !members.sealed {
                members.wakers.push(waker.clone());
                members.waiting += 1;
                members.count += self.count;
                let is_earliest = self.deadline.due < members.deadline.due;
                if is_earliest {
                    members.deadline = self.deadline;
                }
                drop((members, open));
                if is_earliest {
                    let mut session = self.shared.lock();
                    session.hasten(batch.id.load(Relaxed), self.deadline);
                }
                return Seat { batch, index, offset };
            }
            members.sealed = true;
            callers_before = members.waiting;
        }
        let mut wakers = Vec::with_capacity(callers_before + 1);
        wakers.push(waker.clone());
        let (count, deadline) = (self.count, self.deadline);
        let batch = Arc::new(Batch {
            lane: Arc::downgrade(self.lane),
            id: 0.into(),
            members: Mutex::new(Members { wakers, waiting: 1, count, deadline, sealed: false }),
            outcome: OnceLock::new(),
        });
        open.batch = Some(batch.clone());
        open.count_max = COUNT_MAX.min(open.count_max + open.count_max / 64 + 1);
        drop(open);

        // Others may have joined by now. Any that comes later finds the id under this lock.
        let mut session = self.shared.lock();
        let earliest = lock(&batch.members).deadline;
        let id = session.submit(self.lane.request(count), earliest, Caller::Merged(batch.clone()));
        batch.id.store(id, Relaxed);
        Seat { batch, index: 0, offset: 0 }
    }
}

impl Future for Share<'_> {
    type Output = Option<Result<Timestamp<Untyped>>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Some(Seat { batch, index, offset }) = &self.seat else {
            self.seat = Some(self.join(context.waker()));
            return Poll::Pending;
        };
        if batch.outcome.get().is_none()
            && let Some(waker) = lock(&batch.members).wakers.get_mut(*index)
        {
            waker.clone_from(context.waker());
            return Poll::Pending;
        }
        Poll::Ready(match batch.outcome.get() {
            Some(Outcome::Granted(first)) => first.checked_add(*offset).map(Ok),
            Some(Outcome::Failed(error)) => Some(Err(error.clone())),
            Some(Outcome::Split(error, at)) if self.deadline.due <= *at => Some(Err(error.clone())),
            _ => None,
        })
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        let Some(Seat { batch, .. }) = &self.seat else { return };
        if batch.outcome.get().is_some() {
            return;
        }
        let mut members = lock(&batch.members);
        members.waiting -= 1;
        if members.waiting == 0 {
            members.sealed = true;
            drop(members);
            self.shared.lock().give_up(batch.id.load(Relaxed));
        }
    }
}
