use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rmpv::Value;

use crate::clock::Deadline;
use crate::session::Request;
use crate::wire::{Decode, names};
use crate::{Domain, Result, Timestamp, Untyped};

/// One or more collections of the time domain that `D` marks.
///
/// They take the timestamps of their own domain:
///
/// ```
/// # use tideline::{Collections, EpochMillis, Timestamp};
/// enum Pg {}
/// async fn report(replica: Collections<Pg>, replayed: Timestamp<Pg>) {
///     replica.advance_through(replayed).await.unwrap();
/// }
/// ```
///
/// And no others:
///
/// ```compile_fail,E0308
/// # use tideline::{Collections, EpochMillis, Timestamp};
/// enum Pg {}
/// async fn report(replica: Collections<Pg>, replayed: Timestamp<EpochMillis>) {
///     replica.advance_through(replayed).await.unwrap();
/// }
/// ```
pub struct Collections<D> {
    pub(crate) domain: Domain<D>,
    pub(crate) names: Arc<[String]>,
}

/// Where a collection can be read: at every `t` with `since <= t < upper`.
#[non_exhaustive]
pub struct Frontier<D> {
    /// The collection's name.
    pub name: String,
    /// None for a constant collection.
    pub since: Option<Timestamp<D>>,
    /// None for a collection that is closed or constant.
    pub upper: Option<Timestamp<D>>,
    /// Whether this is a watch's last word of a collection that was dropped.
    pub dropped: bool,
}

/// One collection's part in [`Domain::advance_to`] or [`Domain::advance_through`].
#[must_use]
pub struct Report<D> {
    collection: String,
    ts: Option<Timestamp<D>>,
    from: Option<Timestamp<D>>,
}

impl<D> Report<D> {
    /// Moves the collection's upper by `ts`.
    pub fn new(collection: impl Into<String>, ts: Timestamp<D>) -> Self {
        Self { collection: collection.into(), ts: Some(ts), from: None }
    }

    /// Says that the collection is complete for all time.
    pub fn close(collection: impl Into<String>) -> Self {
        Self { collection: collection.into(), ts: None, from: None }
    }

    /// Makes the whole call [`Code::UpperMismatch`](crate::Code::UpperMismatch), unless the upper
    /// is this beforehand. Such a call is not repeated if its answer is lost.
    pub fn from(self, upper: Timestamp<D>) -> Self {
        Self { from: Some(upper), ..self }
    }

    fn encode(&self) -> Value {
        let head = [self.collection.as_str().into(), self.ts.map_or(Value::Nil, Timestamp::encode)];
        head.into_iter().chain(self.from.map(Timestamp::encode)).collect()
    }
}

impl<D> Domain<D> {
    /// The collections with these exact names. `schema.*` stands for all of a schema's.
    pub fn collections(&self, names: impl IntoIterator<Item: Into<String>>) -> Collections<D> {
        Collections { domain: self.clone(), names: names.into_iter().map(Into::into).collect() }
    }

    /// Sets each upper to its report's timestamp, all or nothing. Returns the frontiers of the
    /// collections whose report was stale.
    pub async fn advance_to(&self, reports: &[Report<D>]) -> Result<Vec<Frontier<D>>> {
        self.advance(reports, false).await
    }

    /// As [`advance_to`](Self::advance_to), with each upper one above its report's timestamp.
    pub async fn advance_through(&self, reports: &[Report<D>]) -> Result<Vec<Frontier<D>>> {
        self.advance(reports, true).await
    }

    async fn advance(&self, reports: &[Report<D>], through: bool) -> Result<Vec<Frontier<D>>> {
        let request = Request::new("advance", [reports.iter().map(Report::encode).collect()])
            .options(self.guarded(self.fence()).maybe("through", through.then_some(true)))
            .repeatable(reports.iter().all(|report| report.from.is_none()));
        self.call_for_frontiers(request).await
    }

    async fn call_for_frontiers(&self, request: Request) -> Result<Vec<Frontier<D>>> {
        let deadline = self.client.deadline();
        self.admit_frontiers(self.client.call(request, deadline).await?, deadline).await
    }

    pub(crate) async fn admit_frontiers(
        &self,
        frontiers: Vec<Frontier<Untyped>>,
        deadline: Deadline,
    ) -> Result<Vec<Frontier<D>>> {
        let mut admitted = Vec::with_capacity(frontiers.len());
        for Frontier { name, since, upper, dropped } in frontiers {
            for ts in since.into_iter().chain(upper) {
                self.admit(ts, deadline).await?;
            }
            let (since, upper) = (since.map(Timestamp::typed), upper.map(Timestamp::typed));
            admitted.push(Frontier { name, since, upper, dropped });
        }
        Ok(admitted)
    }
}

impl<D> Collections<D> {
    /// The same collections, with this time limit on each call.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { domain: self.domain.with_timeout(timeout), names: self.names.clone() }
    }

    /// The same collections, whose changes are under this epoch.
    #[must_use]
    pub fn with_epoch(&self, epoch: u64) -> Self {
        Self { domain: self.domain.with_epoch(epoch), names: self.names.clone() }
    }

    /// Their present frontiers.
    pub async fn frontiers(&self) -> Result<Vec<Frontier<D>>> {
        self.domain.call_for_frontiers(Request::new("frontiers", [self.encode()])).await
    }

    /// Reports that they are complete below `upper`. Returns the frontiers of those for which the
    /// report was stale.
    pub async fn advance_to(&self, upper: Timestamp<D>) -> Result<Vec<Frontier<D>>> {
        self.domain.advance_to(&self.reports(Some(upper))).await
    }

    /// Reports that they are complete up to and including `ts`. Returns the frontiers of those for
    /// which the report was stale.
    pub async fn advance_through(&self, ts: Timestamp<D>) -> Result<Vec<Frontier<D>>> {
        self.domain.advance_through(&self.reports(Some(ts))).await
    }

    /// Reports that they are complete for all time.
    pub async fn close(&self) -> Result<()> {
        self.domain.advance_to(&self.reports(None)).await.map(drop)
    }

    fn reports(&self, ts: Option<Timestamp<D>>) -> Vec<Report<D>> {
        self.names.iter().map(|name| Report { collection: name.clone(), ts, from: None }).collect()
    }

    pub(crate) fn encode(&self) -> Value {
        names(self.names.iter())
    }
}

impl Decode for Frontier<Untyped> {
    fn decode(frontier: &Value) -> Option<Self> {
        Some(Self {
            name: Decode::decode(&frontier["name"])?,
            since: Decode::decode(&frontier["since"])?,
            upper: Decode::decode(&frontier["upper"])?,
            dropped: frontier["dropped"].as_bool() == Some(true),
        })
    }
}

impl<D> Clone for Collections<D> {
    fn clone(&self) -> Self {
        Self { domain: self.domain.clone(), names: self.names.clone() }
    }
}

impl<D> Clone for Frontier<D> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), ..*self }
    }
}

impl<D> fmt::Debug for Collections<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Collections").field(&self.names).finish()
    }
}

debug_fields!(Frontier: name, since, upper, dropped);
debug_fields!(Report: collection, ts, from);
