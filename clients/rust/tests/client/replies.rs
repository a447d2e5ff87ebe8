//! Answers that no real node gives.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use rmpv::Value;
use tideline::{Code, Read, Write};

use crate::code;
use crate::mock::{connect, list, map, pack, pair, refusal, reply};

#[tokio::test]
async fn a_result_of_the_wrong_shape_is_a_protocol_error() {
    let short_row = map([("columns", list(["a".into()])), ("rows", list([list([])]))]);
    for result in [Value::Nil, "text".into(), pair(0, 1), pair(1 << 32, 1), short_row] {
        let client = connect(move |id, _| reply(id, result.clone())).await;
        let (timeline, a) = (client.untyped().timeline("t"), client.untyped().collections(["a"]));
        let codes = [
            code(timeline.ts().await),
            code(timeline.next(1).await),
            code(a.read(Read::new()).await),
            code(a.acquire(Read::new(), async |_| ()).await),
            code(a.open_write(Write::new()).await),
            code(a.open_write_once(Write::new(), "token").await),
            code(a.frontiers().await),
            code(a.watch(None).await),
            code(client.claim(&["a"], &[]).await),
            code(client.sql("SHOW ALL").await),
        ];
        assert_eq!(codes, [Code::Protocol; 10]);
    }
}

#[tokio::test]
async fn bytes_that_are_no_reply_are_a_protocol_error_and_the_client_goes_on() {
    let too_deep = [vec![0x91; 5000], vec![0xc0]].concat();
    let too_long = vec![0x94, 0xdb, 0xff, 0xff, 0xff, 0xff];
    let too_many = vec![0xdd, 0xff, 0xff, 0xff, 0xff];
    let unasked = reply(1 << 40, pair(1, 1));
    let bad_state = pack(list([2.into(), "session".into(), list([7.into()])]));
    let http = b"HTTP/1.1 400 Bad Request\r\n".to_vec();
    for bytes in [too_deep, too_long, too_many, unasked, bad_state, http, vec![0x90]] {
        let script = move |id, method: &str| match method {
            "ts" => bytes.clone(),
            _ => reply(id, pair(1, 7)),
        };
        let timeline = connect(script).await.epoch_millis().global_timeline();
        assert_eq!(code(timeline.ts().await), Code::Protocol);
        assert_eq!(timeline.next(1).await.unwrap().ticks(), 7);
    }
}

#[tokio::test]
async fn a_range_that_passes_the_largest_tick_is_a_protocol_error() {
    let client = connect(|id, _| reply(id, pair(1, i64::MAX))).await;
    assert_eq!(code(client.epoch_millis().global_timeline().next(2).await), Code::Protocol);
}

#[tokio::test]
async fn what_a_newer_server_adds_is_passed_over_or_passed_on() {
    let sizes = [1, 2, 3, 4, 8, 16, 300, 70_000];
    let mut novelties: Vec<_> = sizes.iter().map(|size| Value::Ext(1, vec![0; *size])).collect();
    novelties.extend(sizes.iter().map(|size| Value::Binary(vec![0; *size])));
    novelties.extend([1.5f32.into(), 1.5f64.into(), (-200).into(), u64::MAX.into()]);
    novelties.push(Value::Map((0..20).map(|key| (key.into(), Value::Nil)).collect()));
    let news = pack(list([2.into(), "novelty".into(), novelties.into()]));
    let client = connect(move |id, _| [news.clone(), refusal(id, "brand_new")].concat()).await;
    let error = client.sql("NOVELTY").await.unwrap_err();
    assert_eq!((error.code(), error.name()), (Code::Other, "brand_new"));
}

#[tokio::test]
async fn a_timeline_that_goes_back_is_refused() {
    let ticks = AtomicI64::new(100);
    let client = connect(move |id, _| reply(id, pair(1, ticks.fetch_sub(1, SeqCst)))).await;
    let timeline = client.epoch_millis().global_timeline();
    timeline.ts().await.unwrap();
    assert_eq!(code(timeline.ts().await), Code::WentBack);
    timeline.next(1).await.unwrap();
    assert_eq!(code(timeline.next(1).await), Code::WentBack);
}

#[tokio::test]
async fn a_repeat_that_is_fenced_is_in_doubt() {
    let attempts = AtomicI64::new(0);
    let script = move |id, _: &str| match attempts.fetch_add(1, SeqCst) {
        0 => Vec::new(),
        _ => refusal(id, "fenced"),
    };
    let a = connect(script).await.epoch_millis().collections(["a"]);
    assert_eq!(code(a.close().await), Code::Unavailable);
    assert_eq!(code(a.close().await), Code::Fenced);
}
