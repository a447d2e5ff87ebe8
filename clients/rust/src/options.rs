use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use rustls::ClientConfig;

use crate::clock::ms;
use crate::link::split_address;
use crate::wire::{Fields, millis};
use crate::{Client, Error, Result, tls};

const ADDRESSES_MAX: usize = 64;

/// How to connect. A setting that is left out comes from its variable, unless that is empty.
///
/// ```no_run
/// # async fn example() -> tideline::Result<()> {
/// let client = tideline::Options::new()
///     .addresses("db1.example:6880,db2.example:6880,db3.example:6880")
///     .tls_ca("ca.pem")
///     .user("ingest")
///     .connect()
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    addresses: Option<String>,
    application: Option<String>,
    lease: Option<Duration>,
    timeout: Option<Duration>,
    user: Option<String>,
    password: Option<Password>,
    tls_ca: Option<String>,
    tls_config: Option<Arc<ClientConfig>>,
    cluster: Option<String>,
}

#[derive(Clone)]
struct Password(String);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

/// Options that are complete and checked.
pub(crate) struct Settings {
    pub addresses: Vec<String>,
    pub tls: Option<Arc<ClientConfig>>,
    pub cluster: Option<String>,
    pub lease: Duration,
    pub timeout: Duration,
    /// What every `hello` says.
    pub hello: Fields,
}

impl Options {
    /// Every setting left out.
    pub fn new() -> Self {
        Self::default()
    }

    /// `HOST:PORT` of each node, between commas. Else `TIDELINE_CONNECT`, else `127.0.0.1:6880`.
    pub fn addresses(self, addresses: impl Into<String>) -> Self {
        Self { addresses: Some(addresses.into()), ..self }
    }

    /// The session's name in `SHOW SESSIONS` and `SHOW HOLDS`.
    pub fn application(self, name: impl Into<String>) -> Self {
        Self { application: Some(name.into()), ..self }
    }

    /// How long the session's holds outlive its silence: 100 ms to 60 s, and by default 10 s.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease: Some(lease), ..self }
    }

    /// How long connecting may take, and each later call: by default 30 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// The role to log in as. Else `TIDELINE_USER`.
    pub fn user(self, user: impl Into<String>) -> Self {
        Self { user: Some(user.into()), ..self }
    }

    /// The role's password. Else `TIDELINE_PASSWORD`.
    pub fn password(self, password: impl Into<String>) -> Self {
        Self { password: Some(Password(password.into())), ..self }
    }

    /// Turns TLS on, and trusts the authorities in this PEM file, or with `system` the system's.
    /// Else `TIDELINE_TLS_CA`.
    ///
    /// The cryptography is that of the process's default [`rustls::crypto::CryptoProvider`]. If
    /// there is none it is Graviola's, which runs on x86-64 with AVX2 and ADX, and on AArch64 with
    /// its cryptographic extensions.
    pub fn tls_ca(self, path: impl Into<String>) -> Self {
        Self { tls_ca: Some(path.into()), ..self }
    }

    /// Turns TLS on with a configuration of your own, in place of [`tls_ca`](Self::tls_ca).
    pub fn tls_config(self, config: Arc<ClientConfig>) -> Self {
        Self { tls_config: Some(config), ..self }
    }

    /// The id of the cluster to keep to. Else `TIDELINE_CLUSTER`, else that of the first address
    /// that knows a leader.
    pub fn cluster(self, id: impl Into<String>) -> Self {
        Self { cluster: Some(id.into()), ..self }
    }

    /// Opens a session, and returns once a leader has answered.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime with its I/O and time drivers.
    pub async fn connect(self) -> Result<Client> {
        Client::open(self.settle()?).await
    }

    fn settle(self) -> Result<Settings> {
        let lease = self.lease.unwrap_or(ms(10_000));
        if !(ms(100)..=ms(60_000)).contains(&lease) {
            return Err(Error::invalid(format!("the lease is {lease:?}: give 100 ms to 60 s")));
        }
        let timeout = self.timeout.unwrap_or(ms(30_000));
        if timeout.is_zero() {
            return Err(Error::invalid("the timeout is 0: give a time that a call may take"));
        }
        let user = setting(self.user, "TIDELINE_USER")?;
        let password = setting(self.password.map(|password| password.0), "TIDELINE_PASSWORD")?;
        if user.is_none() && password.as_ref().is_some_and(|password| !password.is_empty()) {
            let advice = "give `user`, or TIDELINE_USER";
            return Err(Error::invalid(format!("there is a password but no user: {advice}")));
        }
        let hello = Fields::default()
            .with("version", 1)
            .with("lease_ms", millis(lease))
            .maybe("application", self.application)
            .maybe("password", user.as_ref().map(|_| password.unwrap_or_default()))
            .maybe("user", user);
        let tls = match self.tls_config {
            Some(config) => Some(config),
            None => setting(self.tls_ca, "TIDELINE_TLS_CA")?.map(tls::trusting).transpose()?,
        };
        let addresses = setting(self.addresses, "TIDELINE_CONNECT")?;
        let addresses = read_addresses(addresses.as_deref().unwrap_or("127.0.0.1:6880"))?;
        let cluster = setting(self.cluster, "TIDELINE_CLUSTER")?.map(read_cluster).transpose()?;
        Ok(Settings { addresses, tls, cluster, lease, timeout, hello })
    }
}

fn setting(option: Option<String>, variable: &str) -> Result<Option<String>> {
    if option.is_some() {
        return Ok(option);
    }
    let value = env::var_os(variable).filter(|value| !value.is_empty());
    let text = value.map(|value| value.into_string()).transpose();
    text.map_err(|_| Error::invalid(format!("{variable} is not UTF-8")))
}

fn read_addresses(list: &str) -> Result<Vec<String>> {
    let mut addresses = Vec::new();
    for address in list.split(',').map(|address| address.trim().to_owned()) {
        if split_address(&address).is_none() || addresses.len() == ADDRESSES_MAX {
            let form = format!("write 1 to {ADDRESSES_MAX} of HOST:PORT, separated by commas");
            return Err(Error::invalid(format!("{list:?} is not a list of addresses: {form}")));
        }
        if !addresses.contains(&address) {
            addresses.push(address);
        }
    }
    Ok(addresses)
}

fn read_cluster(text: String) -> Result<String> {
    let id = text.trim().to_ascii_lowercase();
    if id.len() != 16 || !id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        let form = "give the 16 hexadecimal digits that `tideline status` shows";
        return Err(Error::invalid(format!("{text:?} is not a cluster's id: {form}")));
    }
    Ok(id)
}
