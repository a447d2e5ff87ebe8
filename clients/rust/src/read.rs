use std::marker::PhantomData;
use std::time::Duration;

use rmpv::Value;

use crate::clock::Deadline;
use crate::session::{Kind, Request};
use crate::wire::{Decode, Fields, millis};
use crate::{Client, Collections, Error, Result, Timeline, Timestamp};

/// How a read chooses its timestamp. By default it does so as the session's isolation level says,
/// and waits until the collections are ready.
#[must_use]
pub struct Read<D> {
    options: Fields,
    marker: PhantomData<fn() -> D>,
}

impl<D> Read<D> {
    /// The default.
    pub fn new() -> Self {
        Self { options: Fields::default(), marker: PhantomData }
    }

    /// On this timeline, in place of the session's.
    pub fn on(self, timeline: &Timeline<D>) -> Self {
        let name = Some(timeline.name()).filter(|name| !name.is_nil());
        Self { options: self.options.maybe("timeline", name), ..self }
    }

    /// No earlier than `ts`, as to read your own write.
    pub fn after(self, ts: Timestamp<D>) -> Self {
        Self { options: self.options.with("after", ts.encode()), ..self }
    }

    /// At exactly `ts`.
    pub fn as_of(self, ts: Timestamp<D>) -> Self {
        Self { options: self.options.with("as_of", ts.encode()), ..self }
    }

    /// At the greater of `ts` and the highest `since`, whatever the session's timelines have seen.
    pub fn at_least(self, ts: Timestamp<D>) -> Self {
        Self { options: self.options.with("at_least", ts.encode()), ..self }
    }

    /// Returns at once, ready or not.
    pub fn no_wait(self) -> Self {
        Self { options: self.options.with("wait", false), ..self }
    }
}

/// The timestamp that a read chose.
#[non_exhaustive]
pub struct Snapshot<D> {
    /// The time to read at.
    pub ts: Timestamp<D>,
    /// Whether every collection is complete through it. Only [`Read::no_wait`] makes it false.
    pub ready: bool,
}

/// A hold, as [its scope](Collections::acquire) sees it.
#[non_exhaustive]
pub struct Hold<D> {
    /// The time that is held.
    pub ts: Timestamp<D>,
    /// Whether every collection was complete through it. Only [`Read::no_wait`] makes it false.
    pub ready: bool,
    client: Client,
    number: u64,
}

impl<D> Hold<D> {
    /// How long the hold is still sure to stand, without a request. It is zero if the hold is lost,
    /// in doubt or released. Ask before acting on a part of the read inside the scope.
    pub fn trusted_for(&self) -> Duration {
        self.client.shared().lock().trusted_for(self.number)
    }
}

/// Releases a hold, in the background if its scope is dropped or panics.
struct Scope<'a> {
    client: &'a Client,
    hold: u64,
}

impl Scope<'_> {
    async fn leave(self) -> Result<()> {
        let (client, hold) = (self.client, self.hold);
        std::mem::forget(self);
        let request = client.shared().lock().begin_release(hold);
        client.call(request, client.deadline()).await
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        self.client.shared().lock().release(self.hold);
    }
}

/// What ends a [named hold](Collections::hold) by itself. A limit that is none stays as it was.
#[derive(Clone, Copy, Debug, Default)]
pub struct HoldLimits {
    /// How long the hold lasts unless it is moved again.
    pub ttl: Option<Duration>,
    /// How many ticks it may fall behind the domain's present. `i64::MAX` is no limit.
    pub max_lag: Option<i64>,
}

impl<D> Collections<D> {
    /// Chooses a timestamp to read them at. Only their `RETAIN HISTORY` keeps it readable; to be
    /// sure of it, use [`acquire`](Self::acquire).
    pub async fn read(&self, read: Read<D>) -> Result<Snapshot<D>> {
        let (client, deadline) = (&self.domain.client, self.domain.client.deadline());
        let options = self.domain.guarded(read.options);
        let request = Request::new("read", [self.encode()]).options(options);
        self.snapshot(&client.submit(request, deadline).answer().await?.result, deadline).await
    }

    /// Chooses a timestamp, and holds them there while `body` runs.
    ///
    /// It returns what `body` did only if the hold stood throughout, and otherwise fails, mostly
    /// with [`Code::HoldLost`](crate::Code::HoldLost). The hold is given up in any case, also if
    /// the future is dropped. The time limit is on taking the hold and on releasing it, each by
    /// itself, and not on `body`.
    ///
    /// ```no_run
    /// # use tideline::{Collections, EpochMillis, Read};
    /// # async fn scan(ticks: i64) -> std::io::Result<Vec<String>> { Ok(Vec::new()) }
    /// # type Failure = Box<dyn std::error::Error>;
    /// # async fn example(orders: Collections<EpochMillis>) -> Result<(), Failure> {
    /// let rows = orders.acquire(Read::new(), |hold| scan(hold.ts.ticks())).await??;
    /// # Ok(()) }
    /// ```
    pub async fn acquire<F: Future>(
        &self,
        read: Read<D>,
        body: impl FnOnce(Hold<D>) -> F,
    ) -> Result<F::Output> {
        let (client, deadline) = (&self.domain.client, self.domain.client.deadline());
        let options = self.domain.guarded(read.options);
        let request = Request::new("acquire", [self.encode()]).options(options);
        let result = client.submit(request.kind(Kind::Acquire), deadline).answer().await?.result;
        let scope = Scope { client, hold: u64::from_result(&result["hold"])? };
        let Snapshot { ts, ready } = self.snapshot(&result, deadline).await?;
        let output = body(Hold { ts, ready, client: client.clone(), number: scope.hold }).await;
        scope.leave().await?;
        Ok(output)
    }

    /// Makes the named hold on them at `ts`, or moves it forward and starts its TTL again. It
    /// outlives the session, until `DROP HOLD` or one of its limits ends it.
    pub async fn hold(&self, name: &str, ts: Timestamp<D>, limits: HoldLimits) -> Result<()> {
        let options = (self.domain.guarded(self.domain.fence()).with("on", self.encode()))
            .maybe("ttl_ms", limits.ttl.map(millis))
            .maybe("max_hold_lag", limits.max_lag);
        let request = Request::new("hold", [name.into(), ts.encode()]).options(options);
        self.domain.client.call(request, self.domain.client.deadline()).await
    }

    async fn snapshot(&self, result: &Value, deadline: Deadline) -> Result<Snapshot<D>> {
        let ready = result["ready"].as_bool().ok_or_else(|| Error::nonsense("result"))?;
        let ts = self.domain.admit(Decode::from_result(&result["ts"])?, deadline).await?;
        Ok(Snapshot { ts, ready })
    }
}

impl<D> Default for Read<D> {
    fn default() -> Self {
        Self::new()
    }
}

debug_fields!(Read: options);
debug_fields!(Snapshot: ts, ready);
debug_fields!(Hold: ts, ready);
