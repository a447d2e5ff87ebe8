//! Holds, writes and watches end with their scope, however that is left.

use std::future::pending;

use tideline::{Client, Code, Error, Event, Options, Read, Write};
use tokio::sync::oneshot;

use crate::{code, connect, counter, start, until};

async fn until_holds(client: &Client, application: &str, count: i64) {
    let statement = format!("SHOW SESSIONS LIKE '{application}'");
    until(client, &statement, |rows| rows.get(0, "holds").unwrap().as_int() == Some(count)).await;
}

async fn open_writes(client: &Client, collection: &str) -> usize {
    client.sql(&format!("SHOW WRITES LIKE '{collection}'")).await.unwrap().rows.len()
}

#[tokio::test]
async fn a_value_that_was_read_under_a_lost_hold_is_withheld() {
    let (_, domain) = counter("lost", "UPPER 1").await;
    let other = connect("other").await;
    let body = async |_| other.sql("DROP COLLECTION lost").await.unwrap();
    assert_eq!(code(domain.collections(["lost"]).acquire(Read::new(), body).await), Code::HoldLost);
}

#[tokio::test]
async fn a_hold_that_escapes_its_scope_is_not_trusted() {
    let (_, domain) = counter("escapes", "UPPER 1").await;
    let held = domain.collections(["escapes"]);
    let hold = held.acquire(Read::new(), async |hold| hold).await.unwrap();
    assert!(hold.trusted_for().is_zero());
}

#[tokio::test]
async fn a_scope_that_is_aborted_releases_its_hold() {
    let (client, domain) = counter("aborted", "UPPER 1").await;
    let task = tokio::spawn(async move {
        domain.collections(["aborted"]).acquire(Read::new(), async |_| pending::<()>().await).await
    });
    until_holds(&client, "aborted", 1).await;
    task.abort();
    until_holds(&client, "aborted", 0).await;
}

#[tokio::test]
async fn a_call_that_is_dropped_with_its_answer_unread_leaves_nothing() {
    let (client, domain) = counter("unread", "UPPER AUTO").await;
    let unread = domain.collections(["unread"]);
    let acquire = start(unread.acquire(Read::new(), async |_| unreachable!()));
    until_holds(&client, "unread", 1).await;
    let write = start(unread.open_write(Write::new()));
    assert_eq!(open_writes(&client, "unread").await, 1);
    drop((acquire, write));
    until_holds(&client, "unread", 0).await;
    until(&client, "SHOW WRITES LIKE 'unread'", |writes| writes.rows.is_empty()).await;
}

#[tokio::test]
async fn calls_that_are_dropped_at_any_point_leave_nothing() {
    let (client, domain) = counter("dropped", "UPPER AUTO").await;
    let (dropped, timeline) = (domain.collections(["dropped"]), domain.global_timeline());
    let mut last = domain.at(0);
    for turns in 0..100 {
        let calls = (
            start(dropped.open_write(Write::new())),
            start(dropped.acquire(Read::new(), async |_| ())),
            start(dropped.watch(None)),
            start(timeline.next(5)),
        );
        let kept = start(timeline.next(1));
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
        drop(calls);
        let ts = kept.await.unwrap();
        assert!(ts > last);
        last = ts;
    }
    until(&client, "SHOW WRITES LIKE 'dropped'", |writes| writes.rows.is_empty()).await;
    until_holds(&client, "dropped", 0).await;
}

#[tokio::test]
async fn only_a_body_that_succeeds_finishes_its_write() {
    let (client, domain) = counter("bodies", "UPPER AUTO").await;
    let bodies = domain.collections(["bodies"]);
    let ticks = bodies.write(Write::new(), async |ts| Ok::<_, Error>(ts.ticks())).await.unwrap();
    assert_eq!((ticks, open_writes(&client, "bodies").await), (1, 0));

    let failing = async |_| Err::<(), Box<dyn std::error::Error>>("the store failed".into());
    assert!(bodies.write(Write::new(), failing).await.is_err());
    let (tell, told) = oneshot::channel();
    let stuck = async |ts| {
        tell.send(ts).unwrap();
        pending::<Result<(), Error>>().await
    };
    let third = tokio::select! {
        _ = bodies.write(Write::new(), stuck) => unreachable!(),
        ts = told => ts.unwrap(),
    };
    assert_eq!(open_writes(&client, "bodies").await, 2);

    domain.finish(domain.at(2)).await.unwrap();
    drop(start(domain.finish(third)));
    assert_eq!(bodies.read(Read::new()).await.unwrap().ts, third);
}

#[tokio::test]
async fn a_slow_consumer_gets_only_the_latest_frontier() {
    let (client, domain) = counter("slow", "UPPER 1").await;
    let slow = domain.collections(["slow"]);
    let (mut late, mut prompt) = (slow.watch(None).await.unwrap(), slow.watch(None).await.unwrap());
    for upper in (2..20).map(|ticks| domain.at(ticks)) {
        slow.advance_to(upper).await.unwrap();
        let reached = |event| matches!(event, Event::Update(all) if all[0].upper == Some(upper));
        while !reached(prompt.next().await.unwrap().unwrap()) {}
    }
    client.close().await;
    let Some(Ok(Event::Update(frontiers))) = late.next().await else { panic!("no update") };
    assert_eq!(frontiers.iter().map(|it| it.upper).collect::<Vec<_>>(), [Some(domain.at(19))]);
    assert_eq!(code(late.next().await.unwrap()), Code::Closed);
    assert!(late.next().await.is_none());
}

#[tokio::test]
async fn the_session_ends_with_its_last_handle() {
    let other = connect("other").await;
    let timeline = connect("last").await.epoch_millis().global_timeline();
    timeline.ts().await.unwrap();
    drop(timeline);
    // Unlike one that lapses, a session that says goodbye is never disconnected.
    until(&other, "SHOW SESSIONS LIKE 'last'", |sessions| {
        assert_ne!(sessions.get(0, "state").and_then(|it| it.as_str()), Some("disconnected"));
        sessions.rows.is_empty()
    })
    .await;
}

#[test]
fn calls_fail_once_the_runtime_that_connected_is_gone() {
    let runtime = || tokio::runtime::Runtime::new().unwrap();
    let client = runtime().block_on(connect("orphan"));
    let timeline = client.epoch_millis().global_timeline();
    assert_eq!(code(runtime().block_on(timeline.ts())), Code::Closed);
    assert_eq!(code(runtime().block_on(client.sql("SHOW ALL"))), Code::Closed);
}

#[test]
fn options_do_not_show_the_password() {
    let shown = format!("{:?}", Options::new().user("ann").password("sesame"));
    assert!(shown.contains("ann") && !shown.contains("sesame"), "{shown}");
}
