use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rmpv::Value;

use crate::client::Lanes;
use crate::merge::{Lane, Share};
use crate::session::Request;
use crate::wire::Fields;
use crate::{Domain, Error, Result, Timestamp};

/// A timeline of the time domain that `D` marks.
///
/// Concurrent calls of [`ts`](Self::ts), or of [`next`](Self::next), share one request. Every call
/// still reaches the leader after it began, so real-time order holds. An answer below an earlier
/// one is [`Code::WentBack`](crate::Code::WentBack).
///
/// It takes the timestamps of its own domain:
///
/// ```
/// # use tideline::{EpochMillis, Timeline, Timestamp};
/// enum Pg {}
/// async fn commit(timeline: Timeline<Pg>, ts: Timestamp<Pg>) -> tideline::Result<()> {
///     timeline.finalize(ts).await
/// }
/// ```
///
/// And no others:
///
/// ```compile_fail,E0308
/// # use tideline::{EpochMillis, Timeline, Timestamp};
/// enum Pg {}
/// async fn commit(timeline: Timeline<EpochMillis>, ts: Timestamp<Pg>) -> tideline::Result<()> {
///     timeline.finalize(ts).await
/// }
/// ```
pub struct Timeline<D> {
    domain: Domain<D>,
    lanes: Lanes,
}

impl<D> Domain<D> {
    /// The timeline with this exact name.
    pub fn timeline(&self, name: impl Into<String>) -> Timeline<D> {
        self.timeline_or_sessions(Some(name.into()))
    }

    /// The domain's global timeline. For [`Client::untyped`](crate::Client::untyped) it is the
    /// session's.
    pub fn global_timeline(&self) -> Timeline<D> {
        self.timeline_or_sessions(self.global_timeline_name())
    }

    /// Whichever timeline the session is on, as `SET timeline` chooses it.
    pub fn session_timeline(&self) -> Timeline<D> {
        self.timeline_or_sessions(None)
    }

    fn timeline_or_sessions(&self, name: Option<String>) -> Timeline<D> {
        Timeline { domain: self.clone(), lanes: self.client.lanes(name, self.guard()) }
    }
}

impl<D> Timeline<D> {
    /// The same timeline, with this time limit on each call.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { domain: self.domain.with_timeout(timeout), lanes: self.lanes.clone() }
    }

    /// A timestamp to read at. It is at least every one that the timeline gave before.
    pub async fn ts(&self) -> Result<Timestamp<D>> {
        self.merged(&self.lanes[0], 0).await
    }

    /// As [`ts`](Self::ts), and at least `after`.
    pub async fn ts_after(&self, after: Timestamp<D>) -> Result<Timestamp<D>> {
        let options = self.domain.guarded(Fields::default().with("after", after.encode()));
        let (client, request) = (&self.domain.client, self.lanes[0].request(0).options(options));
        let deadline = client.deadline();
        self.domain.admit(client.call(request, deadline).await?, deadline).await
    }

    /// The first of `count` consecutive timestamps to write at. They are unique in the domain, and
    /// above every earlier one.
    pub async fn next(&self, count: u64) -> Result<Timestamp<D>> {
        self.merged(&self.lanes[1], checked_count(count)?).await
    }

    /// Makes every later timestamp of the timeline at least `ts`.
    pub async fn finalize(&self, ts: Timestamp<D>) -> Result<()> {
        let (client, options) = (&self.domain.client, self.domain.guarded(Fields::default()));
        let request = Request::new("finalize", [self.name(), ts.encode()]).options(options);
        client.call(request, client.deadline()).await
    }

    async fn merged(&self, lane: &Arc<Lane>, count: i64) -> Result<Timestamp<D>> {
        let client = &self.domain.client;
        let deadline = client.deadline();
        let ts = match Share::new(client.shared(), lane, count, deadline).await {
            Some(outcome) => outcome?,
            None => Box::pin(client.call(lane.request(count), deadline)).await?,
        };
        self.domain.admit(ts, deadline).await
    }

    /// Nil for the session's.
    pub(crate) fn name(&self) -> Value {
        self.lanes[0].timeline()
    }
}

pub(crate) fn checked_count(count: u64) -> Result<i64> {
    let refuse = || Error::invalid(format!("the count is {count}: give 1 to {}", i64::MAX));
    count.try_into().ok().filter(|count| *count > 0).ok_or_else(refuse)
}

impl<D> Clone for Timeline<D> {
    fn clone(&self) -> Self {
        Self { domain: self.domain.clone(), lanes: self.lanes.clone() }
    }
}

impl<D> fmt::Debug for Timeline<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Timeline").field(&self.name().as_str()).finish()
    }
}
