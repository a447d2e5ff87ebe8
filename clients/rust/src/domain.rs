use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use rmpv::Value;

use crate::clock::Deadline;
use crate::session::Request;
use crate::wire::Fields;
use crate::{Client, Code, EpochMillis, Error, Result, Timestamp, Untyped};

/// A time domain, which the type `D` marks. It makes the handles of its timelines and collections.
///
/// A timestamp gets the type `D` only if its id is this domain's. A call that names a timeline or
/// a collection of another domain fails with [`Code::DomainMismatch`], and changes nothing.
///
/// # Restarts
///
/// An LSN domain gets a new id when it is restarted at a fork. Its handles go on working, and give
/// timestamps with the new id, which have no order with those from before. Only [`at`](Self::at)
/// keeps to the old id, until you call [`accept_restart`](Self::accept_restart). So a reporter that
/// has missed the fork cannot pass off an LSN of the abandoned history as one of the new.
pub struct Domain<D> {
    pub(crate) client: Client,
    /// None for [`Client::untyped`], which takes every id.
    identity: Option<Arc<Identity>>,
    pub(crate) epoch: Option<u64>,
    marker: PhantomData<fn() -> D>,
}

/// Has the server refuse a call in any other domain: its name, and an id that it has had.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Guard(String, u32);

impl From<Guard> for Value {
    fn from(Guard(name, id): Guard) -> Self {
        Self::Array(vec![name.into(), id.into()])
    }
}

struct Identity {
    name: String,
    /// The id that it had when it was looked up.
    id: u32,
    global_timeline: String,
    /// As `SHOW TIME DOMAINS` gives it.
    type_name: String,
    /// The id that `at` gives.
    accepted: AtomicU32,
    /// The latest other id that the server has said is this domain's.
    confirmed: AtomicU32,
}

impl Identity {
    fn new(name: &str, global_timeline: &str, id: u32, type_name: &str) -> Self {
        let [name, global_timeline, type_name] = [name, global_timeline, type_name].map(Into::into);
        Self { name, id, global_timeline, type_name, accepted: id.into(), confirmed: id.into() }
    }

    fn may_restart(&self) -> bool {
        self.type_name == "PG_LSN"
    }

    async fn look_up(client: &Client, name: &str, deadline: Deadline) -> Result<Self> {
        let pattern = name.replace(|c: char| !c.is_ascii_alphanumeric(), "%");
        let rows = client.sql_by(&format!("SHOW TIME DOMAINS LIKE '{pattern}'"), deadline).await?;
        let text = |row, column| rows.get(row, column)?.as_str();
        let Some(row) = (0..rows.rows.len()).find(|row| text(*row, "name") == Some(name)) else {
            let message = format!("there is no time domain {name:?}: see SHOW TIME DOMAINS");
            return Err(Error::new(Code::UnknownObject, message));
        };
        let read = || {
            let id = rows.get(row, "id")?.as_int()?.try_into().ok()?;
            Some(Self::new(name, text(row, "timeline")?, id, text(row, "type")?))
        };
        read().ok_or_else(|| Error::nonsense("row of SHOW TIME DOMAINS"))
    }

    /// Asks the server whether an id is, or once was, this domain's.
    async fn confirm(&self, client: &Client, id: u32, deadline: Deadline) -> Result<()> {
        let name = &self.name;
        if !self.may_restart() {
            let own = self.accepted.load(Relaxed);
            let message = format!(
                "a timestamp of time domain {id} stands where one of {name:?} ({own}) belongs: \
                 check which domain the timeline or the collection is in"
            );
            return Err(Error::new(Code::DomainMismatch, message));
        }
        if Self::look_up(client, name, deadline).await?.accepted.into_inner() != id {
            // A former id is valid up to its fork, and so at 0.
            let (token, name) = (Timestamp::new(id, 0), name.replace('"', "\"\""));
            client.sql_by(&format!("SELECT '{token}'::\"{name}\""), deadline).await?;
        }
        self.confirmed.store(id, Relaxed);
        Ok(())
    }
}

impl Client {
    /// Looks a time domain up by its exact name, and marks it with a type of your choice.
    /// [`EpochMillis`] is [`Code::DomainMismatch`] unless the domain is a clock of milliseconds.
    ///
    /// ```no_run
    /// # async fn example(client: tideline::Client) -> tideline::Result<()> {
    /// enum Pg {}
    /// let pg = client.domain::<Pg>("pg").await?;
    /// pg.collections(["replica"]).advance_through(pg.at(0x16_B374_D848)).await?;
    /// # Ok(()) }
    /// ```
    pub async fn domain<D: 'static>(&self, name: &str) -> Result<Domain<D>> {
        let identity = Identity::look_up(self, name, self.deadline()).await?;
        let type_name = &identity.type_name;
        let is_millis = ["TIMESTAMP(3", "DateTime64(3"].iter().any(|it| type_name.starts_with(it));
        if TypeId::of::<D>() == TypeId::of::<EpochMillis>() && !is_millis {
            let message = format!(
                "time domain {name:?} is {type_name}, not EpochMillis: give it a marker of its own"
            );
            return Err(Error::new(Code::DomainMismatch, message));
        }
        Ok(self.handle(Some(identity)))
    }

    /// The built-in time domain, `mz_epoch_ms`.
    pub fn epoch_millis(&self) -> Domain<EpochMillis> {
        self.handle(Some(Identity::new("mz_epoch_ms", "mz_system", 1, "TIMESTAMP(3)")))
    }

    /// Stands for any time domain, for a program that learns its domains as it runs. Only the
    /// server then checks the ids. Make its timestamps with [`Timestamp::new`].
    pub fn untyped(&self) -> Domain<Untyped> {
        self.handle(None)
    }

    fn handle<D>(&self, identity: Option<Identity>) -> Domain<D> {
        let identity = identity.map(Arc::new);
        Domain { client: self.clone(), identity, epoch: None, marker: PhantomData }
    }
}

impl<D> Domain<D> {
    /// The same domain, with this time limit on each call. The handles that it makes inherit it.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { client: self.client.with_timeout(timeout), ..self.clone() }
    }

    /// The same domain, whose changes are under the epoch of a [claim](Client::claim) that may be
    /// another session's. The handles that it makes inherit it.
    #[must_use]
    pub fn with_epoch(&self, epoch: u64) -> Self {
        Self { epoch: Some(epoch), ..self.clone() }
    }

    /// The timestamp with these ticks. That of [`Client::untyped`] is in no domain.
    pub fn at(&self, ticks: i64) -> Timestamp<D> {
        let id = self.identity.as_ref().map_or(0, |identity| identity.accepted.load(Relaxed));
        Timestamp::new(id, ticks).typed()
    }

    /// Has [`at`](Self::at), here and in every clone, give timestamps of the domain's present
    /// history. Call it once your LSNs come from the server that was promoted.
    pub async fn accept_restart(&self) -> Result<()> {
        if let Some(identity) = self.identity.as_ref().filter(|identity| identity.may_restart()) {
            let now =
                Identity::look_up(&self.client, &identity.name, self.client.deadline()).await?;
            identity.accepted.store(now.accepted.into_inner(), Relaxed);
        }
        Ok(())
    }

    /// Gives its type to a timestamp from a token or an error, if it is of this domain. That takes
    /// a request only for an LSN with an id that is new to this handle.
    pub async fn check(&self, ts: Timestamp<Untyped>) -> Result<Timestamp<D>> {
        self.admit(ts, self.client.deadline()).await
    }

    /// Records that everything before `from`, in another domain, is visible by `to` in this one.
    pub async fn bind<F>(&self, from: Timestamp<F>, to: Timestamp<D>) -> Result<()> {
        let deadline = self.client.deadline();
        let to = self.admit(to.untyped(), deadline).await?;
        let request = Request::new("bind", [from.encode(), to.encode()]).options(self.fence());
        self.client.call(request, deadline).await
    }

    /// The time in this domain by which `from` is visible. It waits for a [binding](Self::bind).
    pub async fn reclock<F>(&self, from: Timestamp<F>) -> Result<Timestamp<D>> {
        let identity = self.identity.as_ref().ok_or_else(|| {
            Error::invalid("`reclock` needs the domain's name: get its handle from `domain`")
        })?;
        let deadline = self.client.deadline();
        let request = Request::new("reclock", [from.encode(), identity.name.as_str().into()]);
        self.admit(self.client.call(request, deadline).await?, deadline).await
    }

    pub(crate) fn global_timeline_name(&self) -> Option<String> {
        self.identity.as_ref().map(|identity| identity.global_timeline.clone())
    }

    pub(crate) fn guard(&self) -> Option<Guard> {
        self.identity.as_ref().map(|identity| Guard(identity.name.clone(), identity.id))
    }

    /// Keeps a call with these options to this domain.
    pub(crate) fn guarded(&self, options: Fields) -> Fields {
        options.maybe("domain", self.guard())
    }

    /// The options of a call that a claim may fence.
    pub(crate) fn fence(&self) -> Fields {
        Fields::default().maybe("epoch", self.epoch)
    }

    pub(crate) async fn admit(&self, ts: Timestamp<Untyped>, by: Deadline) -> Result<Timestamp<D>> {
        let id = ts.domain_id();
        let is_new = |it: &&Arc<Identity>| {
            id != it.accepted.load(Relaxed) && id != it.confirmed.load(Relaxed)
        };
        if let Some(identity) = self.identity.as_ref().filter(is_new) {
            // Boxed, so that this rare path does not make every call's future large.
            Box::pin(identity.confirm(&self.client, id, by)).await?;
        }
        Ok(ts.typed())
    }
}

impl<D> Clone for Domain<D> {
    fn clone(&self) -> Self {
        Self { client: self.client.clone(), identity: self.identity.clone(), ..*self }
    }
}

impl<D> fmt::Debug for Domain<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Domain").field(&self.identity.as_ref().map(|it| &it.name)).finish()
    }
}
