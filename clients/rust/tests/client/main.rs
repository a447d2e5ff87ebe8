//! What the conformance suite cannot show. tests/clients/test_rust.py runs these, and gives those
//! that need one a node in `TIDELINE_TEST_NODE`.

mod domains;
mod mock;
mod replies;
mod scopes;

use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use tideline::{Client, Code, Domain, Options, Rows};
use tokio::time::{sleep, timeout};

enum Steps {}

const PATIENCE: Duration = Duration::from_secs(30);

async fn connect(application: &str) -> Client {
    let node = std::env::var("TIDELINE_TEST_NODE").expect("TIDELINE_TEST_NODE names a node");
    Options::new().addresses(node).application(application).connect().await.unwrap()
}

/// A new counter domain, with a collection of the same name that has these options.
async fn counter(name: &str, options: &str) -> (Client, Domain<Steps>) {
    let client = connect(name).await;
    client.sql(&format!("CREATE TIME DOMAIN {name} (TYPE COUNTER)")).await.unwrap();
    client.sql(&format!("CREATE COLLECTION {name} (TIME DOMAIN {name}, {options})")).await.unwrap();
    let domain = client.domain(name).await.unwrap();
    (client, domain)
}

/// Repeats a statement until its answer is as wanted.
async fn until(client: &Client, statement: &str, wanted: impl Fn(&Rows) -> bool) {
    let poll = async {
        while !wanted(&client.sql(statement).await.unwrap()) {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(PATIENCE, poll).await.unwrap_or_else(|_| panic!("gave up on {statement}"));
}

/// Starts a call, and leaves it waiting.
fn start<F: Future>(call: F) -> Pin<Box<F>> {
    let mut call = Box::pin(call);
    assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    call
}

#[track_caller]
fn code<T>(outcome: tideline::Result<T>) -> Code {
    outcome.err().expect("the call fails").code()
}
