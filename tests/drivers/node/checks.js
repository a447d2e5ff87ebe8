// Drives Tideline with node-postgres. ../test_programs.py describes the modes.
const assert = require("node:assert/strict");
const { on, once } = require("node:events");
const readline = require("node:readline");
const { Client, DatabaseError, Pool, Query } = require("pg");
const Cursor = require("pg-cursor");

const READ = "SELECT ts() FROM orders";
const [mode, hosts, argument] = process.argv.slice(2);

// node-postgres takes one host.
const connectionString = `postgresql://app@${hosts.split(",")[0]}/x`;

async function connect() {
  const client = new Client({ connectionString });
  await client.connect();
  return client;
}

async function ts(client, ...query) {
  return Number((await client.query(...query)).rows[0].ts);
}

function refusal(code) {
  return (error) => error instanceof DatabaseError && error.code === code;
}

async function checkTransaction(client) {
  await client.query("SET timeline = team; BEGIN");
  const { rows } = await client.query(READ);
  assert.deepEqual(rows, [{ ts: "25", domain: "steps", time: "25", ready: true }]);
  await client.query("SELECT finalize($1, $2)", [26, "steps"]);
  assert.equal(await ts(client, READ), 25);
  await client.query("COMMIT");
  assert.equal(await ts(client, READ), 26);
  await client.query("RESET timeline");
}

async function checkParameters(client) {
  const text = `${READ} AS OF $1`;
  for (const options of [{}, { name: "read" }, { binary: true }]) {
    for (let at = 10; at < 20; at++) {
      assert.equal(await ts(client, { text, values: [at], ...options }), at);
    }
    await assert.rejects(client.query({ text, values: [7], ...options }), refusal("72000"));
  }
  const midnight = new Date("2020-06-01T00:00Z");
  for (const value of [midnight, "2020-06-01", BigInt(midnight.getTime())]) {
    assert.equal(await ts(client, "SELECT ts() FROM events AS OF $1", [value]), midnight.getTime());
  }
}

async function checkNotice(client) {
  const notice = once(client, "notice");
  await client.query("CREATE TIMELINE IF NOT EXISTS team");
  assert.match((await notice)[0].message, /already exists/);
}

async function checkSubscribe(client) {
  const subscriber = (await connect()).on("error", () => {});
  const cursor = subscriber.query(new Cursor("SUBSCRIBE TO orders"));
  assert.equal((await cursor.read(1))[0].upper, "31");
  await client.query("ADVANCE COLLECTION orders TO 32");
  assert.equal((await cursor.read(1))[0].upper, "32");
  await cursor.close();

  const rows = on(subscriber.query(new Query("SUBSCRIBE TO orders")), "row");
  assert.equal((await rows.next()).value[0].upper, "32");
  await client.query("ADVANCE COLLECTION orders TO 33");
  assert.equal((await rows.next()).value[0].upper, "33");
  await subscriber.end();
}

async function checkPool({ host, port, user }) {
  const pool = new Pool({ host, port, user, max: 2, statement_timeout: 50 });
  const asked = [10, 11, 12, 13, 14];
  assert.deepEqual(await Promise.all(asked.map((at) => ts(pool, `${READ} AS OF $1`, [at]))), asked);
  await assert.rejects(pool.query("SELECT ts() FROM late AS OF 20"), refusal("55P03"));
  await pool.end();
}

async function session() {
  const client = await connect();
  for (const check of [checkTransaction, checkParameters, checkNotice, checkSubscribe, checkPool]) {
    await check(client);
  }
  await client.end();
  console.log("passed");
}

async function keep() {
  const [client, subscriber] = [await connect(), await connect()];
  await client.query("SET timeline = team; BEGIN");
  const rows = on(subscriber.query(new Query(`SUBSCRIBE TO ${argument}`)), "row");
  for await (const upper of readline.createInterface({ input: process.stdin })) {
    await client.query(`ADVANCE COLLECTION ${argument} TO $1`, [upper]);
    while ((await rows.next()).value[0].upper !== upper);
    console.log(String(await ts(client, READ)));
  }
  await client.query("COMMIT");
  console.log(String(await ts(client, READ)));
  await Promise.all([client.end(), subscriber.end()]);
}

async function doubt() {
  const pool = new Pool({ connectionString, max: 1 });
  const pid = async () => (await pool.query("SELECT pg_backend_pid()")).rows[0].pg_backend_pid;
  const before = await pid();
  const client = await pool.connect();
  const error = await client.query(argument).catch((refused) => refused);
  client.release();
  console.log(error.code, String(before === (await pid())));
  await pool.end();
}

async function login() {
  const client = new Client({ connectionString: hosts });
  await client.connect();
  console.log((await client.query("SELECT current_user")).rows[0].current_user);
  await client.end();
}

({ session, keep, doubt, login })[mode]();
