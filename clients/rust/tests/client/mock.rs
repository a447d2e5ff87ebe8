//! A node that opens sessions properly, and gives every other request the answer of a script.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use rmpv::Value;
use tideline::{Client, Options};

/// From a request's id and method to the bytes to send. With none, the node hangs up.
type Script = dyn Fn(u64, &str) -> Vec<u8> + Send + Sync;

pub fn list<const N: usize>(items: [Value; N]) -> Value {
    Value::Array(items.into())
}

pub fn map<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Map(fields.map(|(key, value)| (key.into(), value)).into())
}

pub fn pair(first: i64, second: i64) -> Value {
    list([first.into(), second.into()])
}

pub fn pack(message: Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &message).unwrap();
    bytes
}

pub fn reply(id: u64, result: Value) -> Vec<u8> {
    pack(list([1.into(), id.into(), Value::Nil, result]))
}

pub fn refusal(id: u64, code: &str) -> Vec<u8> {
    let error = map([("code", code.into()), ("message", "as scripted".into())]);
    pack(list([1.into(), id.into(), error, Value::Nil]))
}

pub async fn connect(script: impl Fn(u64, &str) -> Vec<u8> + Send + Sync + 'static) -> Client {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let script: Arc<Script> = Arc::new(script);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let script = script.clone();
            thread::spawn(move || serve(stream, &*script));
        }
    });
    Options::new().addresses(address).connect().await.unwrap()
}

fn serve(mut stream: TcpStream, script: &Script) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    loop {
        let request = rmpv::decode::read_value(&mut stream).ok()?;
        let id = request[1].as_u64()?;
        let cluster = ("cluster", "0123456789abcdef".into());
        let bytes = match request[2].as_str()? {
            "status" => reply(id, map([cluster, ("serves", true.into())])),
            "hello" => reply(id, map([cluster, ("session", 1.into()), ("seen", pair(1, 1))])),
            "ping" | "bye" => reply(id, Value::Nil),
            method => Some(script(id, method)).filter(|bytes| !bytes.is_empty())?,
        };
        // In tiny pieces, so that a message may be cut anywhere.
        bytes
            .chunks(1 + bytes.len() / 10_000)
            .try_for_each(|piece| stream.write_all(piece))
            .ok()?;
    }
}
