//! Starts or resumes the session on a node, keeps it to one cluster, and takes it away again.

use rmpv::Value;

use super::{Kind, Leave, Phase, Session, Standing};
use crate::clock::Moment;
use crate::link::Status;
use crate::wire::{Decode, put_request};
use crate::{Code, Error, Result};

impl Session {
    pub fn greet(&mut self, address: &str) {
        self.address = address.into();
        self.output.clear();
        self.send_hello();
    }

    fn send_hello(&mut self) {
        let hello = (self.hello.clone())
            .maybe("resume", self.resume.next_attempt())
            .maybe("cluster", self.cluster.clone())
            .with("seen", vec![Value::from(self.seen.0), self.seen.1.into()]);
        self.last_id += 1;
        put_request(&mut self.output, self.last_id, "hello", Vec::new(), hello);
        let sent = Moment::now();
        self.phase = Phase::Greeting { id: self.last_id, sent };
        self.pinged = Some(sent);
        self.signals.send.notify_one();
    }

    pub(super) fn on_hello(&mut self, sent: Moment, reply: Result<Value>) -> Result<(), Leave> {
        let hello = match reply {
            Ok(hello) => hello,
            Err(error) => return self.on_hello_refused(sent, error),
        };
        let malformed = || Leave::Nonsense(Error::nonsense("answer to `hello`"));
        let session = hello["session"].as_u64().filter(|id| *id != 0).ok_or_else(malformed)?;
        self.adopt(hello["cluster"].as_str().ok_or_else(malformed)?);
        self.note_seen(&hello["seen"]).ok_or_else(malformed)?;
        self.note_members(&hello);
        self.resume.commit();
        self.resume.session = session;
        self.resume.abandon_holds = false;
        self.resume.trusted_until = sent + self.lease;
        (self.phase, self.pinged, self.renewed, self.listed) = (Phase::Ready, None, sent, sent);
        self.trouble.clear();
        self.signals.send.notify_one();
        Ok(())
    }

    fn on_hello_refused(&mut self, sent: Moment, error: Error) -> Result<(), Leave> {
        let resuming = self.resume.session != 0;
        match error.code() {
            Code::HoldLost if resuming && !self.resume.abandon_holds => {
                // A release whose answer was lost may have let `since` pass, and must cost no
                // other hold.
                if !self.settle_releases() {
                    self.resume.lose_holds();
                    self.resume.abandon_holds = true;
                }
                self.send_hello();
                return Ok(());
            }
            Code::Unavailable | Code::Timeout | Code::Cancelled | Code::WrongCluster => {}
            _ if error.name() == "not_leader" => {}
            // The node may be full, and the next have room.
            Code::LimitExceeded if resuming => {}
            _ => self.turn_away(&error, sent),
        }
        Err(Leave::Lost(error.message().into()))
    }

    /// Leaves the holds that are being released out of the session. Returns whether there were any.
    fn settle_releases(&mut self) -> bool {
        let count = self.calls.len();
        self.calls.retain(|_, call| {
            let Kind::Release { hold, trusted } = call.request.kind else { return true };
            let standing = self.resume.remove_hold(hold);
            call.fail(if trusted && call.in_doubt && standing == Some(Standing::Releasing) {
                let message = "the hold is released, but the answer was lost with the connection, \
                               so it is unknown whether it stood: repeat the read";
                Error::new(Code::Unavailable, message)
            } else {
                super::replies::hold_lost()
            });
            false
        });
        self.calls.len() < count
    }

    pub(super) fn note_seen(&mut self, pair: &Value) -> Option<()> {
        self.seen = (pair[0].as_u64()?, pair[1].as_u64()?);
        Some(())
    }

    pub(super) fn note_members(&mut self, answer: &Value) {
        if let Some(members) = Vec::decode(&answer["members"]).filter(|all| !all.is_empty()) {
            self.members = members.into_iter().take(32).collect();
        }
    }

    fn adopt(&mut self, cluster: &str) {
        if self.cluster.as_deref() != Some(cluster) {
            self.cluster = Some(cluster.into());
            self.seen = (0, 0);
            self.members.clear();
            self.resume.lose_holds();
        }
    }

    /// Moves for good to the node's cluster, if that was restored from the client's.
    pub fn follow_restore(&mut self, status: &Status) {
        let (Some(own), Some(theirs)) = (&self.cluster, &status.cluster) else { return };
        if own != theirs && status.ancestors.contains(own) {
            self.adopt(theirs);
            if self.phase != Phase::Seeking {
                self.phase = Phase::Superseded;
                self.signals.send.notify_one();
            }
        }
    }

    /// Takes back the calls in flight: to send again, or to fail if that is unsafe.
    pub fn disconnect(&mut self, leave: Leave) {
        let (why, unseen_from) = match &leave {
            Leave::Lost(why) => (why.as_str(), u64::MAX),
            Leave::Nonsense(error) => (error.message(), u64::MAX),
            Leave::Leaderless { unseen_from } => ("it has no leader", *unseen_from),
        };
        self.trouble = format!("{}: {why}", self.address);
        (self.phase, self.pinged) = (Phase::Seeking, None);
        let mut unfinished = Vec::new();
        self.calls.retain(|_, call| {
            if let Some(sent) = call.sent.take() {
                call.parts.clear();
                call.in_doubt |= sent.place < unseen_from;
                if let Kind::Stamp { lane, .. } = &call.request.kind {
                    lane.land();
                }
                if let Leave::Nonsense(error) = &leave {
                    unfinished.extend(call.finish_write());
                    call.fail(error.clone());
                } else if call.in_doubt && !call.request.repeatable {
                    let message = format!(
                        "the node was lost with the call under way ({}): check whether it took \
                         effect before making it again",
                        self.trouble
                    );
                    call.fail(Error::new(Code::Unavailable, message));
                }
            }
            call.caller.is_some() || call.request.outlives_caller()
        });
        self.unsent = self.calls.keys().copied().collect();
        for request in unfinished {
            self.aside(request);
        }
    }
}
