//! The task that carries a session: it keeps it connected, and keeps its calls' deadlines.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf, split};
use tokio::select;
use tokio::task::{JoinSet, yield_now};
use tokio::time::{sleep, timeout};

use crate::clock::{Moment, ms};
use crate::link::{Link, fill, probe};
use crate::scout::{Health, Scout};
use crate::session::{Leave, Shared};
use crate::wire::Inbox;

/// How long a ping may be unanswered before the nodes are asked what is the matter.
const SUSPICIOUS_SILENCE: Duration = ms(250);
const CHECK_EVERY: Duration = ms(100);

pub(crate) fn spawn(shared: Arc<Shared>) {
    let carrier = Carrier(shared);
    tokio::spawn(async move {
        let Carrier(shared) = &carrier;
        select! {
            biased;
            () = stay_connected(shared) => {}
            () = keep_time(shared) => {}
            () = look_out(shared) => {}
        }
    });
}

/// However the task ends, as with its runtime, no call is left waiting for it.
struct Carrier(Arc<Shared>);

impl Drop for Carrier {
    fn drop(&mut self) {
        self.0.lock().end();
        self.0.ended.close();
    }
}

/// Returns when the session is over.
async fn keep_time(shared: &Shared) {
    loop {
        let Some(pause) = shared.lock().tick() else { return };
        _ = timeout(pause, shared.signals.tick.notified()).await;
    }
}

async fn stay_connected(shared: &Arc<Shared>) {
    let mut scout = Scout::new(shared.clone());
    loop {
        let (address, link) = scout.choose().await;
        let (reader, writer) = split(link);
        shared.lock().greet(&address);
        let leave = select! {
            biased;
            leave = receive(shared, reader) => leave,
            leave = send(shared, writer) => leave,
            leave = check_health(shared, &mut scout, &address) => leave,
        };
        shared.lock().disconnect(leave);
    }
}

async fn receive(shared: &Shared, mut reader: ReadHalf<Link>) -> Leave {
    let mut inbox = Inbox::default();
    loop {
        if let Err(error) = fill(&mut reader, &mut inbox).await {
            return Leave::Lost(error.to_string());
        }
        shared.lock().heard();
        while let Some(message) = inbox.next().transpose() {
            let received =
                message.map_err(Leave::Nonsense).and_then(|it| shared.lock().receive(it));
            if let Err(leave) = received {
                return leave;
            }
            if std::mem::take(&mut shared.lock().crowd_woken) {
                yield_now().await;
            }
        }
    }
}

async fn send(shared: &Shared, mut writer: WriteHalf<Link>) -> Leave {
    loop {
        let bytes = match shared.lock().take_output() {
            Ok(bytes) => bytes,
            Err(leave) => return leave,
        };
        if bytes.is_empty() {
            shared.signals.send.notified().await;
        } else if let Err(error) = writer.write_all(&bytes).await.and(writer.flush().await) {
            // The node may have said why, as it does of a message that is too large.
            sleep(CHECK_EVERY).await;
            return Leave::Lost(error.to_string());
        }
    }
}

/// Returns when the node is to be left for its silence.
///
/// Silence alone proves nothing: a ping queues behind a `next` that waits for the clock, and every
/// call waits during an election. Patience counts from when the scout set out, so that a pause of
/// this process blames no node.
async fn check_health(shared: &Shared, scout: &mut Scout, address: &str) -> Leave {
    let mut suspected = Moment::NEVER;
    loop {
        if shared.lock().silence() < SUSPICIOUS_SILENCE {
            suspected = Moment::NEVER;
            sleep(CHECK_EVERY).await;
            if shared.lock().silence().is_zero() {
                scout.stop();
            }
            continue;
        }
        suspected = suspected.min(Moment::now());
        scout.survey(CHECK_EVERY).await;
        let (health, waited) = (scout.health(address), Moment::now() - suspected);
        let excused = shared.lock().excuse_silence(health == Health::Leaderless);
        let leave = match health {
            Health::Serves => !excused && waited >= 3 * scout.patience,
            Health::Leaderless => scout.any_serves_steadily(),
            Health::Silent => scout.any_serves_steadily() || waited >= 3 * scout.patience,
        };
        if leave && waited >= scout.patience && shared.lock().silence() >= waited {
            return Leave::Lost("it is silent".into());
        }
    }
}

/// Looks for a cluster that was restored from the client's own while that one still runs, and so
/// knows nothing of it. The members' addresses are asked only every sixth time.
async fn look_out(shared: &Shared) {
    for round in 1u64.. {
        sleep(ms(10_000)).await;
        let mut probes = JoinSet::new();
        for address in shared.addresses.iter().cloned() {
            let session = shared.lock();
            if address != session.address && (round % 6 == 0 || !session.members.contains(&address))
            {
                let tls = shared.tls.clone();
                probes.spawn(async move { probe(&address, tls, ms(2000)).await });
            }
        }
        while let Ok(Some(probed)) = timeout(ms(2000), probes.join_next()).await {
            if let Ok(Ok((_, status))) = probed {
                shared.lock().follow_restore(&status);
            }
        }
    }
}
