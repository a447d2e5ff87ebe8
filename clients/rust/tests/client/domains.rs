//! Typed handles check ids, and merged calls keep their promises.

use tideline::{Code, EpochMillis, Event, HoldLimits, Read, Timestamp, Untyped, Write};
use tokio::task::JoinSet;

use crate::{Steps, code, connect, counter, start, until};

enum Pg {}

#[tokio::test]
async fn a_handle_refuses_what_is_of_another_domain() {
    let (client, steps) = counter("foreign", "UPPER AUTO").await;
    client.sql("CREATE TIME DOMAIN foreign_pg (TYPE PG_LSN)").await.unwrap();
    let pg = client.domain::<Pg>("foreign_pg").await.unwrap();
    let millis = client.epoch_millis();
    assert_eq!(code(pg.timeline("foreign").ts().await), Code::DomainMismatch);
    assert_eq!(code(millis.timeline("foreign").next(1).await), Code::DomainMismatch);
    assert_eq!(code(millis.check(steps.at(1).untyped()).await), Code::DomainMismatch);

    let misnamed = millis.collections(["foreign"]);
    assert_eq!(code(misnamed.frontiers().await), Code::DomainMismatch);
    assert_eq!(
        code(misnamed.watch(None).await.unwrap().next().await.unwrap()),
        Code::DomainMismatch
    );
    assert_eq!(code(misnamed.acquire(Read::new(), async |_| ()).await), Code::DomainMismatch);
    assert_eq!(code(misnamed.open_write(Write::new()).await), Code::DomainMismatch);
    until(&client, "SHOW WRITES LIKE 'foreign'", |writes| writes.rows.is_empty()).await;
    assert_eq!(code(client.domain::<Pg>("foreign_p_").await), Code::UnknownObject);
}

#[tokio::test]
async fn a_handle_changes_nothing_in_another_domain() {
    let (client, theirs) = counter("theirs", "UPPER 1").await;
    client.sql("CREATE TIME DOMAIN ours (TYPE COUNTER)").await.unwrap();
    let ours = client.domain::<Steps>("ours").await.unwrap();
    let (misnamed, timeline) = (ours.collections(["theirs"]), ours.timeline("theirs"));
    let own = theirs.global_timeline();
    let (right, wrong) = (start(own.next(1)), start(timeline.next(1)));
    assert_eq!((right.await.unwrap().ticks(), code(wrong.await)), (1, Code::DomainMismatch));
    for outcome in [
        misnamed.close().await,
        misnamed.advance_to(theirs.at(9)).await.map(drop),
        misnamed.hold("theirs", theirs.at(0), HoldLimits::default()).await,
        timeline.finalize(theirs.at(9)).await,
        ours.finish(theirs.at(1)).await,
        ours.bind(client.epoch_millis().at(1), theirs.at(1)).await,
        client.domain::<EpochMillis>("theirs").await.map(drop),
    ] {
        assert_eq!(code(outcome), Code::DomainMismatch);
    }
    assert_eq!(own.next(1).await.unwrap().ticks(), 2);
    let frontiers = theirs.collections(["theirs"]).frontiers().await.unwrap();
    assert_eq!(frontiers[0].upper, Some(theirs.at(1)));
    client.domain::<EpochMillis>("mz_epoch_ms").await.unwrap();
}

#[tokio::test]
async fn a_password_needs_a_user() {
    let node = std::env::var("TIDELINE_TEST_NODE").unwrap();
    let options = tideline::Options::new().addresses(node).password("secret");
    assert_eq!(code(options.connect().await), Code::InvalidArgument);
}

#[tokio::test]
async fn a_handle_goes_on_through_a_restart() {
    let (client, operator) = (connect("fork").await, connect("operator").await);
    client.sql("CREATE TIME DOMAIN \"Fork's\" (TYPE PG_LSN)").await.unwrap();
    let create = "CREATE COLLECTION fork (TIME DOMAIN \"Fork's\", RETAIN HISTORY FOREVER)";
    client.sql(create).await.unwrap();
    let pg = client.domain::<Pg>("Fork's").await.unwrap();
    let (replica, timeline) = (pg.collections(["fork"]), pg.global_timeline());
    replica.advance_through(pg.at(0x900)).await.unwrap();
    let (shared, abandoned) = (pg.at(0x400), timeline.ts().await.unwrap());
    let mut watch = replica.watch(None).await.unwrap();

    operator.sql("ALTER TIME DOMAIN \"Fork's\" RESTART AT '0/500'").await.unwrap();
    let fork = timeline.ts().await.unwrap();
    assert_eq!((fork.ticks(), abandoned.ticks()), (0x500, 0x900));
    assert_eq!(fork.partial_cmp(&abandoned), None);
    assert_eq!(code(fork.try_cmp(abandoned)), Code::DomainMismatch);
    loop {
        let Event::Update(moved) = watch.next().await.unwrap().unwrap() else { continue };
        if moved[0].upper == fork.checked_add(1) {
            break;
        }
    }

    assert_eq!(code(replica.advance_through(pg.at(0x901)).await), Code::DomainMismatch);
    pg.accept_restart().await.unwrap();
    replica.advance_through(pg.at(0x600)).await.unwrap();

    // A handle that never knew the former id learns of it from the server.
    let fresh = operator.domain::<Pg>("Fork's").await.unwrap();
    let shared = fresh.check(shared.to_string().parse().unwrap()).await.unwrap();
    let replica = fresh.collections(["fork"]);
    assert_eq!(replica.read(Read::new().as_of(shared)).await.unwrap().ts.ticks(), 0x400);
    assert_eq!(code(replica.read(Read::new().as_of(abandoned)).await), Code::DomainMismatch);
}

#[test]
fn a_token_has_one_spelling() {
    let lowest = Timestamp::new(u32::MAX, i64::MIN);
    assert_eq!(lowest.to_string(), "tffffffff8000000000000000");
    assert_eq!(lowest.to_string().parse::<Timestamp<Untyped>>().unwrap(), lowest);
    for token in ["", "t1", "tFFFFFFFF8000000000000000", "t+fffffff8000000000000000"] {
        assert_eq!(code(token.parse::<Timestamp<Untyped>>()), Code::InvalidArgument, "{token}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn callers_on_many_threads_get_timestamps_of_their_own() {
    let (_, domain) = counter("threads", "UPPER 1").await;
    let caller = async |timeline: tideline::Timeline<_>, count| {
        let mut taken = Vec::new();
        for _ in 0..20 {
            let seen = timeline.ts().await.unwrap();
            let first = timeline.next(count).await.unwrap();
            assert!(seen < first);
            taken.extend((first.ticks()..).take(count as usize));
        }
        taken
    };
    let callers: JoinSet<_> =
        (0..200).map(|n| caller(domain.global_timeline(), 1 + n % 3)).collect();
    let mut taken = callers.join_all().await.concat();
    taken.sort_unstable();
    assert!(taken.windows(2).all(|pair| pair[0] < pair[1]));
}

#[tokio::test]
async fn a_merged_call_keeps_its_own_deadline_and_count() {
    let (client, domain) = counter("own", "UPPER 1").await;
    client.sql("ALTER TIME DOMAIN own SET (MAX JUMP 10)").await.unwrap();
    let timeline = domain.global_timeline();
    let (small, large) = (start(timeline.next(2)), start(timeline.next(11)));
    assert_eq!(code(large.await), Code::TooFarAhead);
    assert_eq!(small.await.unwrap().ticks(), 1);

    let hasty = timeline.with_timeout(std::time::Duration::ZERO);
    let (patient, hasty) = (start(timeline.next(1)), start(hasty.next(1)));
    assert_eq!(code(hasty.await), Code::Timeout);
    patient.await.unwrap();
}
