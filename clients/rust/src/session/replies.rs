//! Turns what a node sends into the ends of calls, and into news for watches.

use rmpv::Value;

use super::calls::{Answer, Call, Sent, Undo};
use super::{Caller, Kind, Leave, Phase, Session, Standing};
use crate::clock::Moment;
use crate::watch::Backlog;
use crate::wire::{Decode, Message};
use crate::{Code, Error, Frontier, Result};

pub(super) fn hold_lost() -> Error {
    let message = "the hold did not stand throughout, so what was read may have been compacted: \
                   repeat the read";
    Error::new(Code::HoldLost, message)
}

impl Session {
    pub fn receive(&mut self, message: Message) -> Result<(), Leave> {
        match (message, self.phase) {
            (_, Phase::Superseded) => Ok(()),
            (Message::Notification(method, params), _) => self
                .on_notification(&method, params)
                .ok_or_else(|| Leave::Nonsense(Error::nonsense("notification"))),
            (Message::Reply(id, reply), Phase::Greeting { id: hello, sent }) => match reply {
                Ok(_) if id != hello => Err(Leave::Nonsense(Error::nonsense("reply"))),
                reply => self.on_hello(sent, reply),
            },
            (Message::Reply(id, reply), _) => self.on_reply(id, reply),
        }
    }

    fn on_notification(&mut self, method: &str, params: Value) -> Option<()> {
        match method {
            "session" => return self.resume.stage(&params[0]),
            // Until `hello` is answered, the node may be of another cluster than the mark is.
            "seen" if self.phase == Phase::Ready => return self.note_seen(&params),
            "frontiers" => {
                let frontiers = Vec::<Frontier<_>>::decode(&params)?;
                self.watches.values_mut().for_each(|backlog| backlog.report(&frontiers));
            }
            "heartbeat" => {
                self.watches.entry(params[0].as_u64()?).and_modify(Backlog::beat);
            }
            "rows" => {
                let call = self.calls.get_mut(&params[0].as_u64()?);
                if let Some(call) = call.filter(|call| call.caller.is_some()) {
                    call.parts.push(Vec::try_from(params).ok()?.into_iter().nth(1)?);
                }
            }
            _ => return Some(()),
        }
        self.resume.commit();
        Some(())
    }

    fn on_reply(&mut self, id: u64, reply: Result<Value>) -> Result<(), Leave> {
        self.reached = self.quiet_since;
        let asked =
            self.calls.get(&id).and_then(|call| Some((call.sent?, call.request.repeatable)));
        let Some((sent, repeatable)) = asked else {
            return Err(match reply {
                Ok(_) => Leave::Nonsense(Error::nonsense("reply, to no request of ours")),
                Err(error) => Leave::Lost(error.message().into()),
            });
        };
        let refusal = reply.as_ref().err().map(Error::name);
        if refusal == Some("not_leader") {
            return Err(Leave::Leaderless { unseen_from: sent.place });
        }
        // The node itself repeats what is safe to, so it has given up on finding a leader.
        // Resuming undoes whatever the request did to the session.
        if refusal == Some("unavailable") && repeatable {
            return Err(Leave::Leaderless { unseen_from: u64::MAX });
        }
        let Some(mut call) = self.calls.remove(&id) else { return Ok(()) };
        self.resume.commit();
        match (call.request.method, &reply) {
            // No majority confirms a status, so it must not pass for a renewal of the lease.
            ("status", status) => status.iter().for_each(|status| self.note_members(status)),
            ("bye", _) => {
                self.closing = Some(Moment::default());
                self.signals.tick.notify_one();
            }
            _ if refusal == Some("unavailable") => {}
            _ => self.resume.trusted_until = self.resume.trusted_until.max(sent.at + self.lease),
        }
        let (reply, undo) = match self.settle(id, &mut call, sent, reply) {
            Ok((result, undo)) => (Ok(result), undo),
            Err(error) => (Err(error), None),
        };
        match (reply, call.caller.take()) {
            (Ok(result), Some(Caller::One(caller))) => {
                _ = caller.send(Ok(Answer { result, parts: call.parts, undo }));
            }
            (Ok(result), Some(Caller::Merged(batch))) => self.crowd_woken |= batch.grant(&result),
            (Ok(_), None) => self.undo(undo),
            (Err(error), caller) => {
                call.caller = caller;
                call.fail(error);
                self.undo(call.finish_write().map(Undo::Finish));
            }
        }
        Ok(())
    }

    /// Notes what the reply means for the session. Returns what it means for the caller.
    fn settle(
        &mut self,
        id: u64,
        call: &mut Call,
        sent: Sent,
        reply: Result<Value>,
    ) -> Result<(Value, Option<Undo>)> {
        match &mut call.request.kind {
            Kind::Stamp { lane, count } => {
                lane.land();
                if !self.unsent.is_empty() {
                    self.signals.send.notify_one();
                }
                let result = reply?;
                lane.check(Decode::from_result(&result)?, *count, sent.floor)?;
                Ok((result, None))
            }
            Kind::Acquire => {
                let result = reply?;
                let hold = u64::from_result(&result["hold"])?;
                self.resume.add_hold(hold);
                Ok((result, Some(Undo::Release(hold))))
            }
            Kind::Release { hold, .. } => match (self.resume.remove_hold(*hold), reply) {
                (_, Err(error)) if error.code() == Code::HoldLost => Err(error),
                (_, Err(error)) if error.code() == Code::UnknownObject => Err(hold_lost()),
                (Some(Standing::Releasing), reply) => Ok((reply?, None)),
                _ => Err(hold_lost()),
            },
            Kind::OpenWrite { .. } => {
                let result = reply?;
                crate::Timestamp::from_result(&result)?;
                Ok((result, call.finish_write().map(Undo::Finish)))
            }
            Kind::Watch(names) => {
                let result = reply?;
                let first = Vec::from_result(&result).inspect_err(|_| self.unwatch(id))?;
                self.watches.insert(id, Backlog::new(std::mem::take(names), first));
                Ok((Value::Nil, Some(Undo::Unwatch(id))))
            }
            Kind::Plain | Kind::Renames | Kind::Transaction { .. } | Kind::Cleanup => {
                Ok((reply?, None))
            }
        }
    }
}
