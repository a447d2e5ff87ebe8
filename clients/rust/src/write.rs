use std::marker::PhantomData;

use rmpv::Value;

use crate::session::{Kind, Request};
use crate::timeline::checked_count;
use crate::wire::Decode;
use crate::{Client, Collections, Domain, Error, Result, Timeline, Timestamp};

/// The timestamps that a tracked write takes. By default it is one, on the session's timeline or,
/// if that is of another domain, on the collections' global one.
#[must_use]
pub struct Write<D> {
    count: u64,
    timeline: Value,
    marker: PhantomData<fn() -> D>,
}

impl<D> Write<D> {
    /// The default.
    pub fn new() -> Self {
        Self { count: 1, timeline: Value::Nil, marker: PhantomData }
    }

    /// So many consecutive timestamps. The write is known by the first.
    pub fn count(self, count: u64) -> Self {
        Self { count, ..self }
    }

    /// On this timeline.
    pub fn on(self, timeline: &Timeline<D>) -> Self {
        Self { timeline: timeline.name(), ..self }
    }
}

/// What has become of the write that a token names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteState {
    /// It is open: write at its timestamp, and finish it.
    Open,
    /// It was finished: write nothing.
    Finished,
    /// It left a collection unfinished: write nothing, and try again under a new token.
    Lost,
}

impl Decode for WriteState {
    fn decode(state: &Value) -> Option<Self> {
        match state.as_str()? {
            "open" => Some(Self::Open),
            "finished" => Some(Self::Finished),
            "lost" => Some(Self::Lost),
            _ => None,
        }
    }
}

/// Finishes a write whose timestamp nobody has been told, and which would stall every reader.
struct Untold<'a>(&'a Client, Option<Request>);

impl Drop for Untold<'_> {
    fn drop(&mut self) {
        if let Some(finish) = self.1.take() {
            self.0.shared().lock().aside(finish);
        }
    }
}

impl<D> Collections<D> {
    /// Opens a tracked write on these collections, which have `UPPER AUTO`, runs `body` with its
    /// first timestamp, and finishes the write if that returns `Ok`.
    ///
    /// If `body` fails, panics or is dropped, **the write stays open** and readers wait, since the
    /// store may have a part of it. Complete or undo it there, and call [`Domain::finish`].
    ///
    /// ```no_run
    /// # use tideline::{Collections, EpochMillis, Write};
    /// # type Failure = Box<dyn std::error::Error>;
    /// # async fn commit(ticks: i64) -> Result<(), Failure> { Ok(()) }
    /// # async fn example(accounts: Collections<EpochMillis>) -> Result<(), Failure> {
    /// accounts.write(Write::new(), |ts| commit(ts.ticks())).await?;
    /// # Ok(()) }
    /// ```
    pub async fn write<T, E: From<Error>, F: Future<Output = Result<T, E>>>(
        &self,
        write: Write<D>,
        body: impl FnOnce(Timestamp<D>) -> F,
    ) -> Result<T, E> {
        let first = self.open_write(write).await?;
        let output = body(first).await?;
        self.domain.finish(first).await?;
        Ok(output)
    }

    /// Opens a tracked write that you [finish](Domain::finish) yourself, and returns its first
    /// timestamp. A call that fails or is dropped leaves no write open.
    pub async fn open_write(&self, write: Write<D>) -> Result<Timestamp<D>> {
        let (domain, deadline) = (&self.domain, self.domain.client.deadline());
        let request = self.next_for(write, None)?.kind(Kind::OpenWrite { epoch: domain.epoch });
        let first: Timestamp<_> = domain.client.call(request, deadline).await?;
        let finish = Request::finish(first.encode(), domain.fence());
        let mut untold = Untold(&domain.client, Some(finish));
        let first = domain.admit(first, deadline).await?;
        untold.1 = None;
        Ok(first)
    }

    /// Opens a tracked write under a token that outlasts the client, or finds the one that the
    /// token has opened. If the call fails or is dropped, the write may be open: ask again.
    pub async fn open_write_once(
        &self,
        write: Write<D>,
        token: &str,
    ) -> Result<(Timestamp<D>, WriteState)> {
        let (client, deadline) = (&self.domain.client, self.domain.client.deadline());
        let result =
            client.submit(self.next_for(write, Some(token))?, deadline).answer().await?.result;
        let first = self.domain.admit(Decode::from_result(&result["ts"])?, deadline).await?;
        Ok((first, Decode::from_result(&result["state"])?))
    }

    fn next_for(&self, write: Write<D>, token: Option<&str>) -> Result<Request> {
        let options = self.domain.fence().with("writing", self.encode()).maybe("token", token);
        Ok(Request::new("next", [write.timeline, checked_count(write.count)?.into()])
            .options(self.domain.guarded(options))
            .leaves_trace(true))
    }
}

impl<D> Domain<D> {
    /// Says that the store has all of the write that starts at `first`, or none and will take no
    /// more of it. Once polled, it goes on in the background if it times out or is dropped.
    pub async fn finish(&self, first: Timestamp<D>) -> Result<()> {
        let deadline = self.client.deadline();
        let first = self.admit(first.untyped(), deadline).await?;
        self.client.call(Request::finish(first.encode(), self.fence()), deadline).await
    }
}

impl<D> Default for Write<D> {
    fn default() -> Self {
        Self::new()
    }
}

debug_fields!(Write: count, timeline);
