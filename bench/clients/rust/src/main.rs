//! How many merged `next` calls a second the Rust client makes.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tideline::{Options, Timeline, Untyped};
use tokio::task::JoinSet;

type Failure = Box<dyn Error + Send + Sync>;

/// Returns how many calls it made.
async fn call(timeline: Timeline<Untyped>, stop: Arc<AtomicBool>) -> Result<u64, Failure> {
    let mut last = timeline.next(1).await?;
    let mut calls = 1;
    while !stop.load(Relaxed) {
        let ts = timeline.next(1).await?;
        if last.try_cmp(ts)?.is_ge() {
            return Err(format!("{ts:?} came after {last:?}").into());
        }
        last = ts;
        calls += 1;
    }
    Ok(calls)
}

// One thread, as `tideline bench` has for one connection.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [addresses, timeline, callers, seconds] = &arguments[..] else {
        return Err("usage: rate ADDRESSES TIMELINE CALLERS SECONDS".into());
    };
    let callers: usize = callers.parse().map_err(|_| "CALLERS is not a count")?;
    let duration =
        Duration::try_from_secs_f64(seconds.parse().map_err(|_| "SECONDS is not a number")?)?;
    let client = Options::new().addresses(addresses).connect().await?;
    let timeline = client.untyped().timeline(timeline);

    let stop = Arc::new(AtomicBool::new(false));
    let began = Instant::now();
    let tasks: JoinSet<_> = (0..callers).map(|_| call(timeline.clone(), stop.clone())).collect();
    tokio::time::sleep(duration).await;
    stop.store(true, Relaxed);
    let calls = tasks.join_all().await.into_iter().sum::<Result<u64, _>>()?;
    let seconds = began.elapsed().as_secs_f64();
    println!(r#"{{"calls": {calls}, "seconds": {seconds}}}"#);
    client.close().await;
    Ok(())
}
