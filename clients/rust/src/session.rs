//! A session's state: its calls, holds and watches. It does no I/O. Callers change it from one
//! side, and [the driver](crate::driver) from the other.

mod calls;
mod greeting;
mod replies;
mod request;
mod resume;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rmpv::Value;
use rustls::ClientConfig;
use tokio::sync::{Notify, Semaphore};

pub(crate) use self::calls::{Caller, Pending};
pub(crate) use self::request::{Kind, Request};
use self::{calls::Call, resume::Resume, resume::Standing};
use crate::Error;
use crate::clock::{Deadline, Moment, ms};
use crate::options::Settings;
use crate::watch::Backlog;
use crate::wire::Fields;

/// How long a node may be quiet, while something is awaited from it, before it gets a ping.
const QUIET_MAX: Duration = ms(250);
/// Tokio's timers stand still while the machine is suspended, so none is set for longer.
const TICK_MAX: Duration = ms(100);

pub(crate) struct Shared {
    session: Mutex<Session>,
    pub signals: Arc<Signals>,
    /// Has no permits, and is closed when the driver has ended.
    pub ended: Semaphore,
    pub addresses: Vec<String>,
    pub tls: Option<Arc<ClientConfig>>,
}

/// What wakes the driver.
#[derive(Default)]
pub(crate) struct Signals {
    pub send: Notify,
    pub tick: Notify,
}

/// Ignores poison, since a destructor that takes a lock must not panic in its turn.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    pub fn new(settings: Settings) -> Self {
        let Settings { addresses, tls, cluster, lease, hello, .. } = settings;
        let session = Session { cluster, lease, hello, ..Session::default() };
        let signals = session.signals.clone();
        Self { session: Mutex::new(session), signals, ended: Semaphore::new(0), addresses, tls }
    }

    pub fn lock(&self) -> MutexGuard<'_, Session> {
        lock(&self.session)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Seeking,
    Greeting {
        id: u64,
        sent: Moment,
    },
    Ready,
    /// The node's cluster is no longer the client's.
    Superseded,
}

/// Why a connection ends.
pub(crate) enum Leave {
    Lost(String),
    Nonsense(Error),
    /// The node has not run the requests from this place in the order of sending on.
    Leaderless {
        unseen_from: u64,
    },
}

#[derive(Default)]
pub(crate) struct Session {
    signals: Arc<Signals>,
    hello: Fields,
    lease: Duration,

    pub cluster: Option<String>,
    seen: (u64, u64),
    pub members: Vec<String>,
    resume: Resume,
    pub watches: HashMap<u64, Backlog>,
    /// Counts the statements after which a timeline's name may mean another timeline.
    renamings: u64,
    /// As far as the statements sent tell.
    in_transaction: bool,

    /// By id, which is also that of the call's request on every connection.
    calls: BTreeMap<u64, Call>,
    unsent: VecDeque<u64>,
    last_id: u64,
    sent_count: u64,
    output: Vec<u8>,
    /// Whether a reply has woken so many callers that they should run before the next is read.
    pub crowd_woken: bool,
    /// No call is due before this.
    expiry: Moment,
    /// When the driver gives up saying goodbye, once the client is closed.
    closing: Option<Moment>,

    phase: Phase,
    pub address: String,
    quiet_since: Moment,
    renewed: Moment,
    listed: Moment,
    /// When the first ping or `hello` since the node was last heard was sent.
    pinged: Option<Moment>,

    // What explains a call that runs out of time.
    leaderless: bool,
    reached: Moment,
    trouble: String,
    pub stranger: Option<(Moment, Error)>,
}

impl Session {
    /// Does what is due. Returns the time until the next tick, or none if the session is over.
    pub fn tick(&mut self) -> Option<Duration> {
        let now = Moment::now();
        if self.closing.is_some_and(|limit| now >= limit) {
            return None;
        }
        self.expire(now);
        if self.phase == Phase::Ready && self.closing.is_none() {
            let listening = !self.calls.is_empty() || !self.watches.is_empty();
            let quiet = listening && self.pinged.is_none() && now - self.quiet_since >= QUIET_MAX;
            if quiet || now - self.renewed >= self.lease / 4 {
                self.renewed = now;
                self.pinged.get_or_insert(now);
                self.aside(Request::new("ping", []));
            }
            // Every member that `hello` named may be replaced while the connection lasts.
            if now - self.listed >= ms(10_000) {
                self.listed = now;
                self.aside(Request::new("status", []));
            }
        }
        Some((self.expiry - now).min(self.lease / 8).clamp(ms(1), TICK_MAX))
    }

    pub fn heard(&mut self) {
        self.quiet_since = Moment::now();
        self.leaderless = false;
        if self.phase == Phase::Ready {
            self.pinged = None;
        }
    }

    /// For how long the node has owed an answer and said nothing.
    pub fn silence(&self) -> Duration {
        self.pinged.map_or(Duration::ZERO, |pinged| Moment::now() - pinged)
    }

    /// Notes whether the silent node has a leader. Returns whether a request explains the silence.
    pub fn excuse_silence(&mut self, leaderless: bool) -> bool {
        self.leaderless = leaderless;
        let now = Moment::now();
        match self.phase {
            // The leader restores a large state in slices, for up to a minute.
            Phase::Greeting { sent, .. } if self.resume.size() > 1 << 16 => now - sent < ms(60_000),
            Phase::Greeting { sent, .. } => now - sent < ms(4000),
            _ => self.calls.values().any(|call| call.holds_up(now)),
        }
    }

    pub fn note_probe(&mut self, address: &str, trouble: &str, reached: bool) {
        if reached {
            self.reached = Moment::now();
        }
        if !trouble.is_empty() {
            self.trouble = format!("{address}: {trouble}");
        }
    }

    pub fn trusted_for(&self, hold: u64) -> Duration {
        match self.resume.holds.get(&hold) {
            Some(Standing::Held) => self.resume.trusted_until - Moment::now(),
            _ => Duration::ZERO,
        }
    }

    /// The request that gives the hold up, which the caller must submit.
    pub fn begin_release(&mut self, hold: u64) -> Request {
        let trusted = !self.trusted_for(hold).is_zero();
        if let Some(standing @ Standing::Held) = self.resume.holds.get_mut(&hold) {
            *standing = Standing::Releasing;
        }
        Request::new("release", [hold.into()]).kind(Kind::Release { hold, trusted })
    }

    pub fn release(&mut self, hold: u64) {
        let request = self.begin_release(hold);
        self.aside(request);
    }

    pub fn unwatch(&mut self, id: u64) {
        self.watches.remove(&id);
        self.aside(Request::new("cancel", [Value::from(id)]).kind(Kind::Cleanup));
    }

    /// Fails the watches and the calls that began by `began`, and trusts no hold until a leader
    /// has answered again.
    pub fn turn_away(&mut self, error: &Error, began: Moment) {
        self.resume.trusted_until = Moment::default();
        self.abandon_where(|_, call| (call.deadline.began <= began).then(|| error.clone()));
        self.watches.values_mut().for_each(|backlog| backlog.fail(error.clone()));
    }

    /// Fails every call, and says goodbye behind what they leave to clean up.
    pub fn close(&mut self, timeout: Duration) {
        if self.closing.is_some() {
            return;
        }
        self.resume.lose_holds();
        self.turn_away(&Error::closed(), Moment::NEVER);
        // Holds end with the lease, but nobody else would finish a write.
        let finishing = self.calls.values().any(|call| call.request.method == "finish");
        let patience = match self.resume.session {
            0 => Duration::ZERO,
            _ if finishing => timeout,
            _ => timeout.min(ms(2000)),
        };
        self.closing = Some(Deadline::after(patience).due);
        self.aside(Request::new("bye", []).kind(Kind::Cleanup));
        self.signals.tick.notify_one();
    }

    /// The driver has ended.
    pub fn end(&mut self) {
        self.close(Duration::ZERO);
        self.calls.clear();
    }
}
