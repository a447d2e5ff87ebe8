//! Asks the addresses for their status, side by side, to find a node that serves.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::clock::{Moment, ms};
use crate::link::{Failure, Link, Status, probe};
use crate::session::Shared;
use crate::{Code, Error};

/// How long the given addresses have to serve before the members are dialled too.
const MEMBERS_AFTER: Duration = ms(250);
/// How long the leader has to answer once another node has.
const LEADER_GRACE: Duration = ms(20);
/// How long the client's cluster has to come back at an address that is down, while only other
/// clusters answer.
const STRANGERS_PATIENCE: Duration = ms(2000);
const PAUSE_MAX: Duration = ms(400);
const MEMBERS_MAX: usize = 64;

/// The latest that is known of an address.
struct Node {
    address: String,
    given: bool,
    status: Option<Status>,
    failure: Option<Failure>,
    /// The connection on which `status` came, until a session takes it.
    link: Option<Link>,
    asked: Moment,
    answered: Moment,
    probes: u32,
    /// How many answers in a row said that it serves.
    streak: u32,
    /// How many probes took too long.
    stalls: u32,
}

struct Report {
    index: usize,
    asked: Moment,
    outcome: Result<(Link, Status), Failure>,
}

/// How the node of a silent connection answers on others.
#[derive(PartialEq)]
pub(crate) enum Health {
    Serves,
    Leaderless,
    Silent,
}

pub(crate) struct Scout {
    shared: Arc<Shared>,
    nodes: Vec<Node>,
    probes: JoinSet<Report>,
    began: Moment,
    /// How long an answer may take before that counts against a node.
    pub patience: Duration,
    /// Whether a node has been chosen before.
    seasoned: bool,
}

impl Scout {
    pub fn new(shared: Arc<Shared>) -> Self {
        let (nodes, probes, began) = (Vec::new(), JoinSet::new(), Moment::now());
        Self { shared, nodes, probes, began, patience: ms(1000), seasoned: false }
    }

    pub fn stop(&mut self) {
        self.nodes.clear();
        self.probes = JoinSet::new();
    }

    /// For how long it has been asking.
    pub fn age(&self) -> Duration {
        Moment::now() - self.began
    }

    /// Keeps asking every address, and returns at the next answer or after `longest`.
    pub async fn survey(&mut self, longest: Duration) {
        if self.nodes.is_empty() {
            self.began = Moment::now();
            for address in self.shared.clone().addresses.iter() {
                self.add(address, true);
            }
        }
        let hopeless = self.nodes.iter().all(|node| node.probes > 0 && !self.is_ours(node));
        if (hopeless || self.age() >= MEMBERS_AFTER) && !self.nodes.iter().any(|n| self.serves(n)) {
            self.add_members();
        }
        if let Ok(Some(Ok(report))) = timeout(longest, self.probes.join_next()).await {
            self.note(report);
        }
    }

    fn add_members(&mut self) {
        let mut members = self.shared.lock().members.clone();
        let ours = self.nodes.iter().filter(|node| self.is_ours(node));
        members.extend(ours.flat_map(|node| &node.status).flat_map(|s| s.members.clone()));
        for address in members {
            if self.nodes.len() < self.shared.addresses.len() + MEMBERS_MAX {
                self.add(&address, false);
            }
        }
    }

    fn add(&mut self, address: &str, given: bool) {
        if self.node(address).is_none() {
            self.nodes.push(Node {
                address: address.into(),
                given,
                status: None,
                failure: None,
                link: None,
                asked: Moment::default(),
                answered: Moment::default(),
                probes: 0,
                streak: 0,
                stalls: 0,
            });
            self.ask(self.nodes.len() - 1);
        }
    }

    fn ask(&mut self, index: usize) {
        let node = &self.nodes[index];
        let (address, tls) = (node.address.clone(), self.shared.tls.clone());
        let pause = PAUSE_MAX.min(ms(40) * node.probes);
        let patience = self.patience * (1 << node.stalls.min(3));
        self.probes.spawn(async move {
            if !pause.is_zero() {
                sleep(pause).await;
            }
            Report { index, asked: Moment::now(), outcome: probe(&address, tls, patience).await }
        });
    }

    fn note(&mut self, Report { index, asked, outcome }: Report) {
        let node = &mut self.nodes[index];
        (node.asked, node.answered, node.probes) = (asked, Moment::now(), node.probes + 1);
        (node.link, node.status, node.failure) = match outcome {
            Ok((link, status)) => (Some(link), Some(status), None),
            Err(failure) => (None, None, Some(failure)),
        };
        node.streak =
            if node.status.as_ref().is_some_and(|s| s.serves) { node.streak + 1 } else { 0 };
        node.stalls += u32::from(matches!(node.failure, Some(Failure::Silent)));
        self.follow_restores();

        let node = &self.nodes[index];
        let ours = self.is_ours(node);
        let trouble = match &node.failure {
            Some(Failure::Down(why)) => why,
            Some(Failure::Silent) => "it is silent",
            Some(Failure::Refused(error)) => error.message(),
            None if !ours => "it is of another cluster",
            None if node.streak == 0 => "it has no leader",
            None => "",
        };
        self.shared.lock().note_probe(&node.address, trouble, ours);
        self.ask(index);
    }

    fn follow_restores(&self) {
        for status in self.nodes.iter().flat_map(|node| &node.status) {
            self.shared.lock().follow_restore(status);
        }
    }

    fn node(&self, address: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.address == address)
    }

    /// The node's cluster, if that is not the client's.
    fn stranger<'a>(&self, node: &'a Node) -> Option<&'a String> {
        let theirs = node.status.as_ref()?.cluster.as_ref()?;
        self.shared.lock().cluster.as_ref().is_some_and(|own| own != theirs).then_some(theirs)
    }

    fn is_ours(&self, node: &Node) -> bool {
        node.status.is_some() && self.stranger(node).is_none()
    }

    fn is_fresh(&self, node: &Node) -> bool {
        Moment::now() - node.answered < self.patience + PAUSE_MAX
    }

    fn serves(&self, node: &Node) -> bool {
        node.streak > 0 && self.is_ours(node) && self.is_fresh(node)
    }

    pub fn health(&mut self, address: &str) -> Health {
        self.add(address, false);
        match self.node(address).filter(|node| self.is_ours(node) && self.is_fresh(node)) {
            Some(node) if node.streak == 0 => Health::Leaderless,
            // Behind a balancer, the probes that stall are those that reach the session's node.
            Some(node) if node.stalls == 0 => Health::Serves,
            _ => Health::Silent,
        }
    }

    /// One answer is not enough: a new leader serves a moment before its followers do.
    pub fn any_serves_steadily(&self) -> bool {
        self.nodes.iter().any(|node| node.streak >= 3 && self.serves(node))
    }

    /// Returns a node of the client's cluster that serves, and meanwhile fails the calls for which
    /// there is no hope.
    pub async fn choose(&mut self) -> (String, Link) {
        let mut first_served = Moment::NEVER;
        loop {
            let wait = if first_served == Moment::NEVER { 50 } else { 5 };
            self.survey(ms(wait)).await;
            if !self.has_looked() {
                continue;
            }
            self.meet_cluster();
            let rank = |node: &Node| {
                let leads = node.status.as_ref().is_some_and(|status| status.leads);
                (!node.given, !leads, node.answered - node.asked)
            };
            let usable = |node: &Node| node.link.is_some() && self.serves(node);
            let usable = (0..self.nodes.len()).filter(|index| usable(&self.nodes[*index]));
            let Some(best) = usable.min_by_key(|index| rank(&self.nodes[*index])) else {
                self.judge();
                continue;
            };
            first_served = first_served.min(Moment::now());
            let (member, follower, took) = rank(&self.nodes[best]);
            let awaited = self.nodes.iter().any(|node| node.probes == 0);
            if (member || follower) && awaited && Moment::now() - first_served < LEADER_GRACE {
                continue;
            }
            self.patience = (4 * took).clamp(ms(1000), ms(8000));
            self.seasoned = true;
            let node = &mut self.nodes[best];
            node.stalls = 0;
            if let Some(link) = node.link.take() {
                return (node.address.clone(), link);
            }
        }
    }

    /// A new client hears all its addresses out, since any may have a cluster restored from the
    /// others'. A member's address most likely has that member, and gets less time.
    fn has_looked(&self) -> bool {
        let statuses = || self.nodes.iter().flat_map(|node| &node.status);
        self.seasoned
            || self.nodes.iter().filter(|node| node.given && node.probes == 0).all(|node| {
                let is_member = statuses().any(|status| status.members.contains(&node.address));
                self.age() >= if is_member { ms(250) } else { ms(1000) }
            })
    }

    fn meet_cluster(&self) {
        if self.shared.lock().cluster.is_none() {
            let statuses = self.nodes.iter().flat_map(|node| &node.status);
            let first = statuses.filter(|s| s.knows_leader).find_map(|s| s.cluster.clone());
            self.shared.lock().cluster = first;
            self.follow_restores();
        }
    }

    /// Fails the calls at once if no node of the client's cluster answers, and some other does.
    fn judge(&mut self) {
        if self.nodes.iter().any(|node| self.is_ours(node)) {
            return;
        }
        let members = self.shared.lock().members.clone();
        if members.iter().any(|member| self.node(member).is_none()) {
            return;
        }
        let all_tried = self.nodes.iter().all(|node| node.probes > 0);
        let all_answered = self.nodes.iter().all(|node| node.status.is_some());
        let stranger = self.nodes.iter().find_map(|node| Some((node, self.stranger(node)?)));
        let refusal = self.nodes.iter().find_map(|node| match &node.failure {
            Some(Failure::Refused(error)) => Some((node, error)),
            _ => None,
        });
        let mut session = self.shared.lock();
        if let Some((node, theirs)) = stranger {
            let own = session.cluster.as_deref().unwrap_or_default();
            let message = format!(
                "this client keeps to cluster {own}, and no node of it answers, but {} is of \
                 cluster {theirs}: check the addresses, and whether the cluster's data was lost",
                node.address
            );
            let error = Error::new(Code::WrongCluster, message);
            if all_answered || self.age() >= STRANGERS_PATIENCE {
                // A call is judged only by what was asked after it began.
                let recent = self.nodes.iter().map(|node| node.asked);
                let recent = recent.filter(|asked| Moment::now() - *asked < STRANGERS_PATIENCE);
                session.turn_away(&error, recent.min().unwrap_or_default());
            }
            session.stranger = Some((Moment::now(), error));
        } else if let Some((node, error)) = refusal.filter(|_| all_tried && !self.seasoned) {
            let message = format!("{}: {}", node.address, error.message());
            session.turn_away(&Error::new(error.code(), message), Moment::NEVER);
        }
    }
}
