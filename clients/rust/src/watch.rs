use std::collections::{HashMap, HashSet};
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use futures_core::Stream;

use crate::session::{Kind, Request};
use crate::wire::{Fields, millis};
use crate::{Code, Collections, Domain, Error, Frontier, Result, Untyped};

const BACKLOG_MAX: usize = 1 << 20;

/// What a [`Watch`] gives.
pub enum Event<D> {
    /// The frontiers that have moved. The first event has all, as does the one after a change of
    /// leader or of node.
    Update(Vec<Frontier<D>>),
    /// Nothing has moved, and a majority has confirmed that the updates so far are up to date.
    Heartbeat,
}

/// The news of a watch that its consumer has yet to take: the latest of each collection.
#[derive(Default)]
pub(crate) struct Backlog {
    names: HashSet<String>,
    frontiers: Vec<Frontier<Untyped>>,
    /// Each collection's place in `frontiers`. A dropped one has none, so that a new collection
    /// of its name does not hide the drop.
    places: HashMap<String, usize>,
    /// The first update is given even if it is empty.
    begun: bool,
    heartbeat: bool,
    failure: Option<Error>,
    waker: Option<Waker>,
}

impl Backlog {
    pub fn new(names: HashSet<String>, first: Vec<Frontier<Untyped>>) -> Self {
        let mut backlog = Self { names, ..Self::default() };
        first.into_iter().for_each(|frontier| backlog.put(frontier));
        backlog
    }

    /// A notification names no watch, so each picks out its own collections.
    pub fn report(&mut self, frontiers: &[Frontier<Untyped>]) {
        for frontier in frontiers {
            let name = &frontier.name;
            let mut schemas = name.match_indices('.').map(|(dot, _)| format!("{}.*", &name[..dot]));
            if self.names.contains(name) || schemas.any(|schema| self.names.contains(&schema)) {
                self.put(frontier.clone());
            }
        }
    }

    fn put(&mut self, frontier: Frontier<Untyped>) {
        if self.frontiers.len() >= BACKLOG_MAX {
            let message = "the watch has a million collections unread: take its events sooner";
            self.fail(Error::new(Code::LimitExceeded, message));
        }
        if self.failure.is_some() {
            return;
        }
        let place = *self.places.entry(frontier.name.clone()).or_insert(self.frontiers.len());
        if frontier.dropped {
            self.places.remove(&frontier.name);
            self.names.remove(&frontier.name);
        }
        match self.frontiers.get_mut(place) {
            Some(older) => *older = frontier,
            None => self.frontiers.push(frontier),
        }
        self.heartbeat = false;
        self.wake();
    }

    pub fn beat(&mut self) {
        self.heartbeat = self.failure.is_none();
        self.wake();
    }

    pub fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
        self.wake();
    }

    fn wake(&mut self) {
        self.waker.take().into_iter().for_each(Waker::wake);
    }

    fn poll(&mut self, context: &Context<'_>) -> Poll<Result<Event<Untyped>>> {
        if !std::mem::replace(&mut self.begun, true) || !self.frontiers.is_empty() {
            self.places.clear();
            Poll::Ready(Ok(Event::Update(std::mem::take(&mut self.frontiers))))
        } else if let Some(error) = &self.failure {
            Poll::Ready(Err(error.clone()))
        } else if std::mem::take(&mut self.heartbeat) {
            Poll::Ready(Ok(Event::Heartbeat))
        } else {
            self.waker = Some(context.waker().clone());
            Poll::Pending
        }
    }
}

type Admission<D> = Pin<Box<dyn Future<Output = Result<Vec<Frontier<D>>>> + Send>>;

/// A stream of the moves of some collections' frontiers. Dropping it ends the watch.
///
/// It lasts through changes of leader and of node, and ends after its first error. A slow consumer
/// gets only the latest frontier of each collection, and holds up nothing else.
#[must_use = "dropping a watch ends it"]
pub struct Watch<D> {
    domain: Domain<D>,
    /// None once it has ended.
    id: Option<u64>,
    /// An update whose ids are being checked.
    admission: Option<Admission<D>>,
}

impl<D: 'static> Collections<D> {
    /// Follows their frontiers. With `progress`, which is at least 10 ms, a watch that has had
    /// nothing to report for so long gives an [`Event::Heartbeat`].
    pub async fn watch(&self, progress: Option<Duration>) -> Result<Watch<D>> {
        let client = &self.domain.client;
        let request = Request::new("watch", [self.encode()])
            .options(Fields::default().maybe("progress_ms", progress.map(millis)))
            .kind(Kind::Watch(self.names.iter().cloned().collect()));
        let pending = client.submit(request, client.deadline());
        let id = Some(pending.id);
        pending.answer().await?;
        Ok(Watch { domain: self.domain.clone(), id, admission: None })
    }
}

impl<D: 'static> Watch<D> {
    /// The next event, without the need for a crate of stream adapters. If the future is dropped,
    /// no event is lost.
    pub async fn next(&mut self) -> Option<Result<Event<D>>> {
        poll_fn(|context| Pin::new(&mut *self).poll_next(context)).await
    }

    fn poll_event(&mut self, id: u64, context: &mut Context<'_>) -> Poll<Result<Event<D>>> {
        let admission = match &mut self.admission {
            Some(admission) => admission,
            None => {
                let mut session = self.domain.client.shared().lock();
                let backlog = session.watches.get_mut(&id).ok_or_else(Error::closed)?;
                let Event::Update(frontiers) = ready!(backlog.poll(context))? else {
                    return Poll::Ready(Ok(Event::Heartbeat));
                };
                let domain = self.domain.clone();
                self.admission.insert(Box::pin(async move {
                    domain.admit_frontiers(frontiers, domain.client.deadline()).await
                }))
            }
        };
        let admitted = ready!(admission.as_mut().poll(context));
        self.admission = None;
        Poll::Ready(admitted.map(Event::Update))
    }
}

impl<D> Watch<D> {
    fn end(&mut self) {
        if let Some(id) = self.id.take() {
            self.domain.client.shared().lock().unwatch(id);
        }
    }
}

impl<D: 'static> Stream for Watch<D> {
    type Item = Result<Event<D>>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Some(id) = self.id else { return Poll::Ready(None) };
        let event = ready!(self.poll_event(id, context));
        Poll::Ready(Some(event.inspect_err(|_| self.end())))
    }
}

impl<D> Drop for Watch<D> {
    fn drop(&mut self) {
        self.end();
    }
}

impl<D> fmt::Debug for Event<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Update(frontiers) => f.debug_tuple("Update").field(frontiers).finish(),
            Self::Heartbeat => f.write_str("Heartbeat"),
        }
    }
}

debug_fields!(Watch: domain);
