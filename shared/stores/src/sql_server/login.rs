//! Connects and signs in, through redirects and passing failures.

use std::io;
use std::time::Duration;

use gristmill_connector_api::{Backoff, Error, ErrorKind, Result};
use gristmill_credentials::Audience;
use secrecy::{ExposeSecret, SecretString};
use tiberius::error::Error as TdsError;
use tiberius::{AuthMethod, Config, EncryptionLevel, SqlBrowser};
use tokio::net::TcpStream;
use tokio_util::compat::{Compat, TokioAsyncWriteCompatExt};

use super::prelogin;
use super::server::{Address, Host};

pub(super) type Client = tiberius::Client<Compat<TcpStream>>;

/// The errors with which Azure SQL says that a database is moving, waking or full. A paused
/// serverless one takes about a minute.
const BUSY: [u32; 12] = [4221, 10928, 10929, 40143, 40197, 40501, 40540, 40613, 42109, 49918, 49919, 49920];
const WHILE_BUSY: Backoff =
    Backoff { tries: 12, first_pause: Duration::from_millis(200), longest_pause: Duration::from_secs(20) };
/// A database that cannot be opened may be starting. As with a refused connection, a wrong name is
/// more likely, so these get fewer tries.
const CANNOT_OPEN: u32 = 4060;
const FEW_TRIES: u32 = 4;
pub(super) const DEADLOCK: u32 = 1205;
const NO_SUCH_TABLE: u32 = 208;
/// A permission is denied on an object, on a column or in the database.
const DENIED: [u32; 3] = [229, 230, 262];
const MOST_REDIRECTS: usize = 10;

/// The code is the server's error number, where it has given one.
pub(super) fn failure(error: TdsError) -> Error {
    match error {
        TdsError::Server(said) => {
            let place = match said.procedure() {
                "" => String::new(),
                procedure => format!(" (in {procedure}, line {})", said.line()),
            };
            let message = format!("SQL Server says{place}: {}.", said.message().trim_end_matches('.'));
            match said.code() {
                code if BUSY.contains(&code) || code == DEADLOCK => {
                    Error::transient(code.to_string(), message)
                }
                code => Error::user(code.to_string(), message).with_kind(match code {
                    NO_SUCH_TABLE => ErrorKind::NotFound,
                    _ if DENIED.contains(&code) => ErrorKind::Forbidden,
                    _ => ErrorKind::Other,
                }),
            }
        }
        TdsError::Encoding(_) | TdsError::Utf8 | TdsError::Utf16 => Error::user(
            "TypeConversionFailure",
            format!("A text cannot be read: {error}. Cast its column to nvarchar or varbinary in a query."),
        ),
        // A refused certificate arrives as invalid data.
        TdsError::Io { kind: io::ErrorKind::InvalidData, message } | TdsError::Tls(message) => Error::user(
            "TlsFailed",
            format!(
                "TLS failed: {message}. Check 'encrypt', 'hostNameInCertificate' and 'trustServerCertificate'."
            ),
        ),
        TdsError::Io { message, .. } => {
            Error::transient("ConnectionFailed", format!("The connection to SQL Server failed: {message}."))
        }
        other => Error::system("ConnectionFailed", format!("The connection to SQL Server failed: {other}.")),
    }
}

pub(super) fn is_among(error: &Error, numbers: &[u32]) -> bool {
    error.code.parse().is_ok_and(|number| numbers.contains(&number))
}

pub(super) async fn connect(address: &Address) -> Result<Client> {
    let silent = || {
        let seconds = address.timeout.as_secs();
        // A serverless database that is waking may say nothing at all.
        Error::transient("ConnectionFailed", format!("The server did not answer in {seconds} seconds."))
    };
    let token = match &address.bearer {
        Some(bearer) => Some(bearer.token(&Audience::Sql.at(&address.hosts[0].name)).await?),
        None => None,
    };
    let mut failures = 0;
    loop {
        let host = address.hosts[failures as usize % address.hosts.len()].clone();
        let error = match tokio::time::timeout(address.timeout, follow(address, host, token.as_ref())).await {
            Ok(Ok(client)) => return Ok(client),
            Ok(Err(error)) => failure(error),
            Err(_) => silent(),
        };
        failures += 1;
        let tries = match &error {
            error if is_among(error, &BUSY) => WHILE_BUSY.tries,
            error if error.retryable || is_among(error, &[CANNOT_OPEN]) => FEW_TRIES,
            _ => address.hosts.len() as u32,
        };
        if failures >= tries {
            return Err(error);
        }
        tokio::time::sleep(WHILE_BUSY.pause(failures)).await;
    }
}

async fn follow(address: &Address, mut host: Host, token: Option<&SecretString>) -> Result<Client, TdsError> {
    let mut encryption = address.encryption;
    for _ in 0..=MOST_REDIRECTS {
        let dialled = config(address, &host, encryption);
        let socket = TcpStream::connect_named(&dialled).await?;
        // Azure's gateways drop a connection that is silent for minutes, as in a long query.
        let keepalive = socket2::TcpKeepalive::new().with_time(Duration::from_secs(30));
        socket2::SockRef::from(&socket).set_tcp_keepalive(&keepalive)?;
        let mut login = dialled.clone();
        // Azure and Fabric find a database by the whole name in LOGIN7.
        host.instance.as_ref().inspect(|instance| login.host(format!("{}\\{instance}", host.name)));
        token.inspect(|token| login.authentication(AuthMethod::aad_token(token.expose_secret())));
        match Client::connect(login, socket.compat_write()).await {
            Err(TdsError::Routing { host: whole, port }) => {
                let (name, instance) =
                    whole.split_once('\\').map_or((whole.as_str(), None), |(name, rest)| (name, Some(rest)));
                host =
                    Host { name: name.to_owned(), instance: instance.map(str::to_owned), port: Some(port) };
                encryption = address.encryption;
            }
            // A token never goes without TLS, and a password only to a server that has none.
            Err(TdsError::Io { .. } | TdsError::Tls(_))
                if encryption == EncryptionLevel::Off
                    && token.is_none()
                    && prelogin::lacks_tls(TcpStream::connect_named(&dialled).await?).await? =>
            {
                encryption = EncryptionLevel::NotSupported;
            }
            settled => return settled,
        }
    }
    Err(TdsError::Protocol(format!("it was redirected more than {MOST_REDIRECTS} times").into()))
}

fn config(address: &Address, host: &Host, encryption: EncryptionLevel) -> Config {
    let (settings, mut config) = (&address.settings, Config::new());
    config.host(&host.name);
    host.port.inspect(|port| config.port(*port));
    host.instance.as_ref().filter(|_| host.port.is_none()).inspect(|name| config.instance_name(name));
    settings.get("database").inspect(|name| config.database(name));
    config.hostname_in_certificate(settings.get("hostnameincertificate").unwrap_or(&host.name));
    let [user, password] = ["username", "password"].map(|name| settings.get(name).unwrap_or_default());
    config.authentication(AuthMethod::sql_server(user, password));
    config.encryption(encryption);
    // As in SqlClient: optional encryption checks no certificate, and strict always does.
    if encryption == EncryptionLevel::Off
        || (encryption == EncryptionLevel::Required && settings.is_on("trustservercertificate"))
    {
        config.trust_cert();
    }
    config.application_name(settings.get("applicationname").unwrap_or("gristmill"));
    config.readonly(
        settings.get("applicationintent").is_some_and(|intent| intent.eq_ignore_ascii_case("ReadOnly")),
    );
    config.multi_subnet_failover(settings.is_on("multisubnetfailover"));
    // Our own limits apply.
    config.handshake_timeout(None);
    config.command_timeout(None);
    config
}
