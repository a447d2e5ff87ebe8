//! The four calls of Materialize's timestamp oracle, and a check of their order under concurrency.
//!
//! ```sh
//! cargo run --example materialize_oracle [DOMAIN READ_TIMELINE]
//! ```
//!
//! It runs until its input ends, so press Ctrl-D. Without arguments it makes the timeline `reads`
//! in `mz_epoch_ms`. Name a timeline whose policy is not `applied`, and the check fails:
//!
//! - The global timeline shows writes that have a timestamp and are not applied yet.
//! - Finalizing any other timeline leaves the global one behind, so a later write lands below it.

use std::collections::HashSet;
use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tideline::{Client, Code, Timeline, Timestamp};
use tokio::{task::JoinSet, time::sleep};

struct Oracle<D> {
    global: Timeline<D>,
    /// Has `POLICY applied`: only `finalize` moves it, and raises the global one in the same step.
    reads: Timeline<D>,
}

impl<D> Oracle<D> {
    /// A time to write at, above every earlier answer and every applied write.
    async fn write_ts(&self) -> tideline::Result<Timestamp<D>> {
        self.global.next(1).await
    }

    /// How far the write timestamps have come, without taking one.
    async fn peek_write_ts(&self) -> tideline::Result<Timestamp<D>> {
        self.global.ts().await
    }

    /// A time to read at: that of the highest applied write.
    async fn read_ts(&self) -> tideline::Result<Timestamp<D>> {
        self.reads.ts().await
    }

    /// Shows readers everything through `ts`, which need not have come from `write_ts`.
    async fn apply_write(&self, ts: Timestamp<D>) -> tideline::Result<()> {
        self.reads.finalize(ts).await
    }
}

enum Mz {}

type Failure = Box<dyn Error + Send + Sync>;

/// The highest ticks of the calls that have ended.
#[derive(Clone, Copy, Default)]
struct Marks {
    /// Of any call.
    any: i64,
    /// Of `read_ts` and `apply_write`.
    visible: i64,
    /// Of `apply_write`, counting those under way.
    offered: i64,
}

/// Compares each call with those that had ended before it began.
struct Checker {
    oracle: Oracle<Mz>,
    marks: Mutex<Marks>,
    written: Mutex<HashSet<Timestamp<Mz>>>,
    stop: AtomicBool,
}

fn require(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(complaint().into()) }
}

impl Checker {
    fn marks(&self) -> Marks {
        *self.marks.lock().unwrap()
    }

    fn raise(&self, ticks: i64, mark: impl FnOnce(&mut Marks) -> &mut i64) {
        let mut marks = self.marks.lock().unwrap();
        let mark = mark(&mut marks);
        *mark = ticks.max(*mark);
    }

    async fn write_ts(&self) -> Result<Timestamp<Mz>, Failure> {
        let before = self.marks().any;
        let ts = self.oracle.write_ts().await?;
        let ticks = ts.ticks();
        require(ticks > before, || format!("write_ts gave {ticks}, which is not above {before}"))?;
        let is_new = self.written.lock().unwrap().insert(ts);
        require(is_new, || format!("write_ts gave {ticks} twice"))?;
        self.raise(ticks, |marks| &mut marks.any);
        Ok(ts)
    }

    async fn peek_write_ts(&self) -> Result<(), Failure> {
        let before = self.marks().any;
        let ticks = self.oracle.peek_write_ts().await?.ticks();
        require(ticks >= before, || format!("peek_write_ts gave {ticks}, below {before}"))?;
        self.raise(ticks, |marks| &mut marks.any);
        Ok(())
    }

    async fn read_ts(&self) -> Result<(), Failure> {
        let before = self.marks().visible;
        let ticks = self.oracle.read_ts().await?.ticks();
        require(ticks >= before, || format!("read_ts gave {ticks}, below {before}"))?;
        let is_applied = ticks <= self.marks().offered;
        require(is_applied, || format!("read_ts gave {ticks}, which is not applied yet"))?;
        self.show(ticks);
        Ok(())
    }

    async fn apply_write(&self, ts: Timestamp<Mz>) -> Result<(), Failure> {
        self.raise(ts.ticks(), |marks| &mut marks.offered);
        // A clock domain refuses a time beyond its MAX DRIFT until the clock has come nearer.
        while let Err(error) = self.oracle.apply_write(ts).await {
            require(error.code() == Code::TooFarAhead, || error.to_string())?;
            sleep(Duration::from_millis(20)).await;
        }
        self.show(ts.ticks());
        Ok(())
    }

    fn show(&self, ticks: i64) {
        self.raise(ticks, |marks| &mut marks.visible);
        self.raise(ticks, |marks| &mut marks.any);
    }

    /// With a `leap`, it applies a time above any that `write_ts` gave.
    async fn write_and_apply(&self, leap: i64) -> Result<(), Failure> {
        let ts = self.write_ts().await?;
        self.read_ts().await?;
        self.peek_write_ts().await?;
        self.apply_write(ts.checked_add(leap).ok_or("the timestamps are used up")?).await?;
        self.read_ts().await
    }

    async fn work(self: Arc<Self>, leaps: bool) -> Result<(), Failure> {
        for round in 0.. {
            self.write_and_apply(if leaps && round % 10 == 0 { 100 } else { 0 }).await?;
            if self.stop.load(SeqCst) {
                break;
            }
            // A millisecond domain has a thousand write timestamps a second.
            sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }
}

async fn connect() -> Result<(Client, Oracle<Mz>), Failure> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (domain, reads) = match &arguments[..] {
        [] => ("mz_epoch_ms", "reads"),
        [domain, reads] => (domain.as_str(), reads.as_str()),
        _ => return Err("usage: materialize_oracle [DOMAIN READ_TIMELINE]".into()),
    };
    let client = Client::connect().await?;
    if arguments.is_empty() {
        client.sql("CREATE TIMELINE IF NOT EXISTS reads (POLICY applied)").await?;
    }
    let domain = client.domain(domain).await?;
    Ok((client, Oracle { global: domain.global_timeline(), reads: domain.timeline(reads) }))
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let (client, oracle) = connect().await?;
    let start = oracle.read_ts().await?.ticks();
    let marks = Mutex::new(Marks { any: start, visible: start, offered: start });
    let checker =
        Arc::new(Checker { oracle, marks, written: Mutex::default(), stop: false.into() });

    // Alone first, where no other caller's timestamps can hide a wrong mapping.
    checker.write_and_apply(100).await?;
    checker.write_and_apply(0).await?;

    let stopper = checker.clone();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).for_each(drop);
        stopper.stop.store(true, SeqCst);
    });
    let mut workers: JoinSet<_> = (0..8).map(|n| checker.clone().work(n == 0)).collect();
    while let Some(outcome) = workers.join_next().await {
        outcome??;
    }
    println!("{} writes, all in order", checker.written.lock().unwrap().len());
    client.close().await;
    Ok(())
}
