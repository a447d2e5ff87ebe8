//! The Rust client's puppet, as docs/conformance.md describes it.

mod json;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tideline::{
    Client, Collections, Domain, Event, Hold, HoldLimits, Options, Read, Report, Result, Untyped,
    Write,
};
use tokio::sync::oneshot;

use crate::json::Order;

#[derive(Default)]
struct Puppet {
    client: Mutex<Option<Client>>,
    /// By the id of the order that each would cancel.
    cancels: Mutex<HashMap<u64, oneshot::Sender<()>>>,
    /// By the id of the `acquire`.
    scopes: Mutex<HashMap<u64, Scope>>,
}

struct Scope {
    hold: Hold<Untyped>,
    /// Takes the id of the `release`, which the `acquire` then answers.
    leave: Option<oneshot::Sender<u64>>,
}

fn say(id: u64, key: &str, value: Value) {
    println!("{}", json!({"id": id, key: value}));
}

fn main() -> std::io::Result<()> {
    // A task's panic would otherwise leave its order unanswered.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(1);
    }));
    let runtime = tokio::runtime::Runtime::new()?;
    let puppet = Arc::new(Puppet::default());
    for line in std::io::stdin().lines() {
        let order = Order(serde_json::from_str(&line?)?);
        let id = order.number("id").expect("an id");
        let (cancel, cancelled) = oneshot::channel();
        puppet.cancels.lock().unwrap().insert(id, cancel);
        runtime.spawn(puppet.clone().obey(id, order, cancelled));
    }
    let client = puppet.client.lock().unwrap().clone();
    if let Some(client) = client {
        runtime.block_on(client.close());
    }
    runtime.shutdown_background();
    Ok(())
}

impl Puppet {
    async fn obey(self: Arc<Self>, id: u64, order: Order, cancelled: oneshot::Receiver<()>) {
        let mut answers = Some(id);
        let outcome = tokio::select! {
            biased;
            outcome = self.call(id, &order, &mut answers) => outcome.map_err(|e| json::error(&e)),
            Ok(()) = cancelled => Err(json!({"code": "cancelled", "message": "it was dropped"})),
        };
        self.cancels.lock().unwrap().remove(&id);
        match (answers, outcome) {
            (Some(id), Ok(result)) => say(id, "ok", result),
            (Some(id), Err(error)) => say(id, "error", error),
            (None, _) => {}
        }
    }

    /// `answers` is the id of the order that the outcome is for.
    async fn call(&self, id: u64, order: &Order, answers: &mut Option<u64>) -> Result<Value> {
        let call = order.text("call").expect("a call");
        if call == "open" {
            *self.client.lock().unwrap() = Some(options(order).connect().await?);
            return Ok(Value::Null);
        }
        let client = self.client.lock().unwrap().clone().expect("an open client");
        let client = with(client, order.millis("timeout_ms"), |it, time| it.with_timeout(time));
        let domain = with(client.untyped(), order.number("epoch"), |it, n| it.with_epoch(n));
        let timeline = match order.text("timeline") {
            Some(name) => domain.timeline(name),
            None => domain.session_timeline(),
        };
        let collections = domain.collections(order.names("collections"));
        let text = |key| order.text(key).expect(key);
        let number = |key| order.number(key).expect(key);
        let ts = |key| order.ts(key).expect(key);
        let read = || {
            let read = with(Read::new().on(&timeline), order.ts("after"), Read::after);
            let read = with(read, order.ts("as_of"), Read::as_of);
            let read = with(read, order.ts("at_least"), Read::at_least);
            if order.flag("wait") == Some(false) { read.no_wait() } else { read }
        };
        Ok(match call {
            "close" => {
                client.close().await;
                Value::Null
            }
            "cluster" => client.cluster().into(),
            "ts" => json::ts(match order.ts("after") {
                Some(after) => timeline.ts_after(after).await?,
                None => timeline.ts().await?,
            }),
            "next" => json::ts(timeline.next(number("count")).await?),
            "finalize" => timeline.finalize(ts("ts")).await?.into(),
            "read" => {
                let snapshot = collections.read(read()).await?;
                json!({"ts": json::ts(snapshot.ts), "ready": snapshot.ready})
            }
            "acquire" => {
                collections.acquire(read(), |it| self.stay_in_scope(id, it, answers)).await?.into()
            }
            "trusted_ms" => {
                let trusted = self.scopes.lock().unwrap()[&number("hold")].hold.trusted_for();
                json!(trusted.as_millis() as u64)
            }
            "release" => {
                let mut scopes = self.scopes.lock().unwrap();
                let leave = scopes.get_mut(&number("hold")).and_then(|scope| scope.leave.take());
                leave.expect("a scope to leave").send(id).expect("a scope that waits");
                *answers = None;
                Value::Null
            }
            "hold" => {
                let max_lag = order.0["max_hold_lag"].as_i64();
                let limits = HoldLimits { ttl: order.millis("ttl_ms"), max_lag };
                collections.hold(text("name"), ts("ts"), limits).await?.into()
            }
            "claim" => {
                client.claim(&order.names("collections"), &order.names("holds")).await?.into()
            }
            "advance" => advance(&domain, order).await?,
            "frontiers" => json::frontiers(collections.frontiers().await?),
            "open_write" => {
                let write = Write::new().count(number("count")).on(&timeline);
                let (first, state) = match order.text("token") {
                    Some(token) => collections.open_write_once(write, token).await?,
                    None => (collections.open_write(write).await?, tideline::WriteState::Open),
                };
                json!({"ts": json::ts(first), "state": format!("{state:?}").to_lowercase()})
            }
            "finish" => domain.finish(ts("ts")).await?.into(),
            "bind" => domain.bind(ts("from"), ts("to")).await?.into(),
            "reclock" => json::ts(client.domain(text("domain")).await?.reclock(ts("from")).await?),
            "sql" => {
                let answer = client.sql(text("statement")).await?;
                let row = |row: Vec<_>| row.into_iter().map(json::datum).collect::<Value>();
                let rows: Value = answer.rows.into_iter().map(row).collect();
                json!({"tag": answer.tag, "columns": answer.columns, "rows": rows})
            }
            "watch" => watch(id, &collections, order.millis("progress_ms")).await?.into(),
            "cancel" => {
                if let Some(cancel) = self.cancels.lock().unwrap().remove(&number("order")) {
                    _ = cancel.send(());
                }
                Value::Null
            }
            other => panic!("there is no call {other:?}"),
        })
    }

    async fn stay_in_scope(&self, id: u64, hold: Hold<Untyped>, answers: &mut Option<u64>) {
        // The order is answered, so a cancel that comes now is too late.
        self.cancels.lock().unwrap().remove(&id);
        let result = json!({"ts": json::ts(hold.ts), "ready": hold.ready});
        let (leave, left) = oneshot::channel();
        self.scopes.lock().unwrap().insert(id, Scope { hold, leave: Some(leave) });
        say(id, "ok", result);
        *answers = None;
        *answers = left.await.ok();
    }
}

/// Applies a setting that may be absent.
fn with<T, V>(subject: T, value: Option<V>, set: impl FnOnce(T, V) -> T) -> T {
    match value {
        Some(value) => set(subject, value),
        None => subject,
    }
}

fn options(order: &Order) -> Options {
    let options = with(Options::new(), order.text("addresses"), Options::addresses);
    let options = with(options, order.text("application"), Options::application);
    let options = with(options, order.millis("lease_ms"), Options::lease);
    let options = with(options, order.millis("timeout_ms"), Options::timeout);
    let options = with(options, order.text("user"), Options::user);
    let options = with(options, order.text("password"), Options::password);
    let options = with(options, order.text("tls_ca"), Options::tls_ca);
    with(options, order.text("cluster"), Options::cluster)
}

async fn advance(domain: &Domain<Untyped>, order: &Order) -> Result<Value> {
    let report = |upper: &Value| {
        let upper = Order(upper.clone());
        let collection = upper.text("collection").expect("a collection");
        let report = match upper.ts("ts") {
            Some(ts) => Report::new(collection, ts),
            None => Report::close(collection),
        };
        with(report, upper.ts("from"), Report::from)
    };
    let reports: Vec<_> =
        order.0["uppers"].as_array().expect("uppers").iter().map(report).collect();
    Ok(json::frontiers(match order.flag("through") {
        Some(true) => domain.advance_through(&reports).await?,
        _ => domain.advance_to(&reports).await?,
    }))
}

async fn watch(id: u64, watched: &Collections<Untyped>, progress: Option<Duration>) -> Result<()> {
    let mut watch = watched.watch(progress).await?;
    while let Some(event) = watch.next().await {
        match event? {
            Event::Update(frontiers) => say(id, "update", json::frontiers(frontiers)),
            Event::Heartbeat => say(id, "heartbeat", true.into()),
        }
    }
    Ok(())
}
