use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::clock::Deadline;
use crate::domain::Guard;
use crate::merge::Lane;
use crate::options::Settings;
use crate::session::{Kind, Pending, Request, Shared, lock};
use crate::statement::{Effect, effect_of, leaves_trace};
use crate::wire::{Decode, Fields, names};
use crate::{Error, Options, Result, Rows, driver};

/// One session with a cluster.
///
/// Clones, and the handles made from them, share the session: its settings, temporary timelines,
/// transaction and claims. It ends at [`close`](Self::close), or when the last of them is dropped.
#[derive(Clone)]
pub struct Client {
    owner: Arc<Owner>,
    timeout: Duration,
}

struct Owner {
    shared: Arc<Shared>,
    timeout: Duration,
    lanes: Mutex<HashMap<Line, Lanes>>,
}

/// A timeline's name, and the domain that its callers take it to be in.
type Line = (Option<String>, Option<Guard>);

/// Those of a timeline's `ts` calls and of its `next` calls.
pub(crate) type Lanes = Arc<[Arc<Lane>; 2]>;

impl Drop for Owner {
    fn drop(&mut self) {
        self.shared.lock().close(self.timeout);
    }
}

impl Client {
    /// Connects as the `TIDELINE_*` variables say. [`Options`] has the other ways.
    pub async fn connect() -> Result<Self> {
        Options::new().connect().await
    }

    pub(crate) async fn open(settings: Settings) -> Result<Self> {
        let timeout = settings.timeout;
        let shared = Arc::new(Shared::new(settings));
        let owner = Owner { shared: shared.clone(), timeout, lanes: Mutex::default() };
        let client = Self { owner: Arc::new(owner), timeout };
        let first = client.submit(Request::new("ping", []), client.deadline());
        driver::spawn(shared);
        first.answer().await?;
        Ok(client)
    }

    /// The same session, with this time limit on each call, and on those of the handles that it
    /// then makes.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { owner: self.owner.clone(), timeout }
    }

    /// The id of the cluster that the client keeps to.
    pub fn cluster(&self) -> String {
        self.shared().lock().cluster.clone().unwrap_or_default()
    }

    /// Runs one statement.
    ///
    /// If its answer is lost, it is repeated only if it just reads, raises or changes the session.
    /// Otherwise that is [`Code::Unavailable`](crate::Code::Unavailable). In place of `SUBSCRIBE`,
    /// use [`Collections::watch`](crate::Collections::watch).
    pub async fn sql(&self, statement: &str) -> Result<Rows> {
        self.sql_by(statement, self.deadline()).await
    }

    pub(crate) async fn sql_by(&self, statement: &str, deadline: Deadline) -> Result<Rows> {
        let request = Request::new("sql", [statement.into()]).leaves_trace(leaves_trace(statement));
        let request = match effect_of(statement) {
            Effect::Reads => request.options(Fields::default().with("stream", true)),
            Effect::Repeatable => request.kind(Kind::Renames),
            Effect::Begins => request.kind(Kind::Transaction { open: true }),
            Effect::Ends => request.kind(Kind::Transaction { open: false }),
            Effect::Unrepeatable => request.kind(Kind::Renames).repeatable(false),
            Effect::Subscribes => {
                return Err(Error::invalid("`sql` gives one answer: for SUBSCRIBE, use `watch`"));
            }
        };
        let answer = self.submit(request, deadline).answer().await?;
        let mut parts = answer.parts.into_iter().chain([answer.result]);
        parts.try_fold(Rows::default(), |rows, part| Ok(rows.append(Rows::from_result(&part)?)))
    }

    /// Takes over these collections and named holds, and returns the epoch.
    ///
    /// This session's calls on them are then under that epoch, and any other's are
    /// [`Code::Fenced`](crate::Code::Fenced). A claim whose answer is lost is not repeated.
    pub async fn claim(&self, collections: &[&str], holds: &[&str]) -> Result<u64> {
        let options = Fields::default().with("holds", names(holds));
        let request = Request::new("claim", [names(collections)]).options(options);
        self.call(request.repeatable(false), self.deadline()).await
    }

    /// Ends the session and its holds, for every clone. Calls under way fail with
    /// [`Code::Closed`](crate::Code::Closed).
    ///
    /// Dropping the last handle does the same in the background, which a runtime that shuts down
    /// cuts short. The holds then stand until the lease has run out.
    pub async fn close(&self) {
        self.shared().lock().close(self.timeout);
        _ = self.shared().ended.acquire().await;
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.owner.shared
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Deadline {
        Deadline::after(self.timeout)
    }

    pub(crate) fn submit(&self, request: Request, deadline: Deadline) -> Pending<'_> {
        Pending::submit(self.shared(), request, deadline)
    }

    pub(crate) async fn call<T: Decode>(&self, request: Request, deadline: Deadline) -> Result<T> {
        T::from_result(&self.submit(request, deadline).answer().await?.result)
    }

    pub(crate) fn lanes(&self, timeline: Option<String>, guard: Option<Guard>) -> Lanes {
        const UNUSED_MAX: usize = 4096;
        let mut lanes = lock(&self.owner.lanes);
        if lanes.len() >= UNUSED_MAX && lanes.len() == lanes.capacity() {
            lanes.retain(|_, pair| Arc::strong_count(pair) > 1);
            let in_use = lanes.len();
            lanes.reserve(in_use);
        }
        let make = |(name, guard): &Line| {
            ["ts", "next"].map(|m| Lane::new(m, name.clone(), guard.clone())).into()
        };
        lanes.entry((timeline, guard)).or_insert_with_key(make).clone()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("addresses", &self.shared().addresses)
            .finish_non_exhaustive()
    }
}
