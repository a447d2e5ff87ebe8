//! Checks tokio-postgres against the URL in its argument, on the catalog of conftest.py.

use std::time::{Duration, UNIX_EPOCH};
use tokio_postgres::{Client, Error, NoTls, error::SqlState, types::PgLsn};

async fn ticks_and_tokens(client: &Client) -> Result<(), Error> {
    let read = "SELECT ts() FROM orders AS OF $1";
    let row = client.query_one(read, &[&20i64]).await?;
    assert_eq!((row.get("ts"), row.get("ready")), (20i64, true));
    let refusal = client.query_one(read, &[&5i64]).await.unwrap_err();
    assert_eq!(refusal.code(), Some(&SqlState::SNAPSHOT_TOO_OLD));

    let write = "SELECT next_ts(1, 'steps')::text";
    let token: String = client.query_one(write, &[]).await?.get(0);
    let read = "SELECT ts() FROM orders ON TIMELINE $1 AFTER $2";
    let row = client.query_one(read, &[&"team", &token]).await?;
    assert_eq!(row.get::<_, i64>("ts"), 26);
    let read = "SELECT ts() FROM events AS OF $1::text";
    let refusal = client.query_one(read, &[&token]).await.unwrap_err();
    assert_eq!(refusal.code(), Some(&SqlState::DATATYPE_MISMATCH));
    Ok(())
}

async fn times_and_lsns(client: &Client) -> Result<(), Error> {
    let time = UNIX_EPOCH + Duration::from_secs(1_600_000_000);
    let read = "SELECT ts() FROM events AS OF $1::timestamptz";
    let row = client.query_one(read, &[&time]).await?;
    assert_eq!(row.get::<_, i64>("ts"), 1_600_000_000_000);

    let create = "CREATE TIME DOMAIN pg (TYPE PG_LSN);
        CREATE COLLECTION replica (TIME DOMAIN pg, SINCE '0/10', UPPER '0/11')";
    client.batch_execute(create).await?;
    let advance = "ADVANCE COLLECTION replica THROUGH $1::pg_lsn";
    client.execute(advance, &[&PgLsn::from(0x20)]).await?;
    let read = "SELECT ts() FROM replica AS OF $1";
    let row = client.query_one(read, &[&0x20i64]).await?;
    assert_eq!((row.get("time"), row.get("ready")), ("0/20", true));
    Ok(())
}

async fn a_transaction(client: &mut Client) -> Result<(), Error> {
    let transaction = client.transaction().await?;
    let set = "SET LOCAL timeline = $1";
    transaction.execute(set, &[&"team"]).await?;
    let row = transaction.query_one("SELECT ts()", &[]).await?;
    assert_eq!(row.get::<_, &str>("domain"), "steps");
    transaction.commit().await?;
    let row = client.query_one("SELECT ts()", &[]).await?;
    assert_eq!(row.get::<_, &str>("domain"), "mz_epoch_ms");
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let url = std::env::args().nth(1).expect("the argument is a URL");
    let (mut client, connection) = tokio_postgres::connect(&url, NoTls).await?;
    tokio::spawn(connection);
    ticks_and_tokens(&client).await?;
    times_and_lsns(&client).await?;
    a_transaction(&mut client).await?;
    println!("passed");
    Ok(())
}
