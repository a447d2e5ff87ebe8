//! One connection to a node.

use std::io;
use std::net::{Ipv6Addr, SocketAddr};
use std::sync::Arc;

use rmpv::Value;
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::clock::ms;
use crate::wire::{Decode, Fields, Inbox, Message, put_request};
use crate::{Code, Error, Result};

pub(crate) trait Transport: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Transport for T {}

pub(crate) type Link = Box<dyn Transport>;

/// What a node says of itself.
pub(crate) struct Status {
    pub serves: bool,
    pub leads: bool,
    pub knows_leader: bool,
    pub cluster: Option<String>,
    pub ancestors: Vec<String>,
    pub members: Vec<String>,
}

impl Decode for Status {
    fn decode(status: &Value) -> Option<Self> {
        let serves = status["serves"].as_bool()?;
        Some(Self {
            serves,
            leads: status["role"].as_str() == Some("leader"),
            knows_leader: serves || !status["leader"].is_nil(),
            cluster: Decode::decode(&status["cluster"])?,
            ancestors: Decode::decode(&status["ancestors"]).unwrap_or_default(),
            members: Decode::decode(&status["members"]).unwrap_or_default(),
        })
    }
}

/// Why an address gave no status.
pub(crate) enum Failure {
    /// It may pass.
    Down(String),
    /// It took too long.
    Silent,
    /// TLS or the node turned the client away, or the port speaks another protocol.
    Refused(Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
            Some(cause) => Self::Refused(Error::new(
                Code::Unreachable,
                format!("TLS failed: {cause}; check the authority, and that the node has TLS"),
            )),
            None => Self::Down(error.to_string()),
        }
    }
}

pub(crate) fn split_address(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.rsplit_once(':')?;
    let host = match host.strip_prefix('[') {
        Some(rest) => rest.strip_suffix(']').filter(|host| host.parse::<Ipv6Addr>().is_ok())?,
        None if host.is_empty() || host.contains(|c: char| c == ':' || c <= ' ') => return None,
        None => host,
    };
    Some((host, port.parse().ok().filter(|port| *port != 0)?))
}

/// Dials the address and asks for its status. The look-up of a name is not limited, since one
/// that is given up goes on taking a thread.
pub(crate) async fn probe(
    address: &str,
    tls: Option<Arc<ClientConfig>>,
    patience: std::time::Duration,
) -> Result<(Link, Status), Failure> {
    let (host, port) = split_address(address).ok_or(Failure::Down("it is no address".into()))?;
    let targets = lookup_host((host, port)).await?.take(8).collect();
    let ask = async {
        let stream = dial(targets).await?;
        stream.set_nodelay(true)?;
        let mut link: Link = match tls {
            Some(config) => {
                let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
                Box::new(TlsConnector::from(config).connect(name, stream).await?)
            }
            None => Box::new(stream),
        };
        let status = ask_status(&mut link).await?;
        Ok((link, status))
    };
    timeout(patience, ask).await.unwrap_or(Err(Failure::Silent))
}

/// Tries each target after the one before it has failed, or beside one that is slow.
async fn dial(targets: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut targets = targets.into_iter();
    let mut dials = JoinSet::new();
    let mut failure = io::Error::other("the name has no address");
    loop {
        if let Some(target) = targets.next() {
            dials.spawn(TcpStream::connect(target));
        }
        match timeout(ms(200), dials.join_next()).await {
            Ok(None) => return Err(failure),
            Ok(Some(dialled)) => match dialled? {
                Ok(stream) => return Ok(stream),
                Err(error) => failure = error,
            },
            Err(_slow) => {}
        }
    }
}

async fn ask_status(link: &mut Link) -> Result<Status, Failure> {
    let mut request = Vec::new();
    // An HTTP server says nothing until it has a whole line, which this id ends.
    put_request(&mut request, b'\n'.into(), "status", Vec::new(), Fields::default());
    link.write_all(&request).await?;
    link.flush().await?;
    let down = |error: Error| Failure::Down(error.message().into());
    let mut inbox = Inbox::default();
    fill(link, &mut inbox).await?;
    if let Some(port) = inbox.space().first().and_then(other_port) {
        let message = format!("it seems to be {port} port: give the node's --listen address");
        return Err(Failure::Refused(Error::new(Code::Unreachable, message)));
    }
    loop {
        match inbox.next().map_err(down)? {
            Some(Message::Reply(_, Ok(status))) => {
                return Status::from_result(&status).map_err(down);
            }
            Some(Message::Reply(_, Err(error))) => {
                return Err(match error.code() {
                    Code::PermissionDenied | Code::LimitExceeded => Failure::Refused(error),
                    _ => down(error),
                });
            }
            Some(Message::Notification(..)) => {}
            None => fill(link, &mut inbox).await?,
        }
    }
}

/// What the first byte of an answer gives away.
fn other_port(first: &u8) -> Option<&'static str> {
    match first {
        b'E' => Some("a PostgreSQL"),
        b'H' => Some("an HTTP"),
        _ => None,
    }
}

pub(crate) async fn fill(from: &mut (impl AsyncRead + Unpin), inbox: &mut Inbox) -> io::Result<()> {
    match from.read_buf(inbox.space()).await? {
        0 => Err(io::Error::other("it closed the connection")),
        _ => Ok(()),
    }
}
