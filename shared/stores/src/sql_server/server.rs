//! A linked service, in either form: a connection string, or properties of its own.

use std::time::Duration;

use gristmill_connector_api::{LinkedService, Result};
use gristmill_credentials::{Access, Bearer, Identity};
use gristmill_definitions::same_name;
use gristmill_sql::connection_string::{Keywords, Login, Settings};
use tiberius::EncryptionLevel;

use super::description::{CONNECTION, TUNING};

/// SqlClient's names.
static KEYWORDS: Keywords = Keywords {
    names: &[
        &["server", "datasource", "address", "addr", "networkaddress"],
        &["database", "initialcatalog"],
        &["username", "userid", "uid", "user"],
        &["password", "pwd"],
        &["encrypt"],
        &["trustservercertificate"],
        &["hostnameincertificate"],
        &["integratedsecurity", "trusted_connection"],
        &["authentication"],
        &["applicationintent"],
        &["applicationname", "app"],
        &["connecttimeout", "connectiontimeout", "timeout"],
        &["multisubnetfailover"],
        &["failoverpartner"],
        &["pooling"],
    ],
    tuning: TUNING,
    properties: CONNECTION,
};

#[derive(Clone)]
pub(super) struct Server {
    pub login: Login,
    /// By its linked service's type. A sink asks the server for its engine.
    pub is_synapse: bool,
    /// Where `encrypt` is not given. The driver behind the legacy form leaves it to the server.
    encrypts: bool,
}

/// A host, as `host`, `host,port` or `host\instance`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Host {
    pub name: String,
    pub instance: Option<String>,
    pub port: Option<u16>,
}

/// Where and how to connect, with the secrets revealed. Equal ones share connections.
#[derive(Clone, PartialEq)]
pub(super) struct Address {
    /// The server, and then its failover partner.
    pub hosts: Vec<Host>,
    pub encryption: EncryptionLevel,
    pub timeout: Duration,
    pub settings: Settings,
    pub bearer: Option<Bearer>,
}

impl Host {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.get(..4).filter(|start| same_name(start, "tcp:")).map_or(text, |_| &text[4..]);
        let (text, port) = text.split_once(',').map_or((text, None), |(text, port)| (text, Some(port)));
        let port =
            port.map(|port| port.trim().parse().map_err(|_| "The port must be a number.")).transpose()?;
        let (name, instance) =
            text.split_once('\\').map_or((text, None), |(name, instance)| (name, Some(instance)));
        if name.matches(':').count() == 1 {
            return Err("The server must be HOST, HOST,PORT or HOST\\INSTANCE: a comma comes before a port."
                .to_owned());
        }
        let name = if [".", "(local)"].contains(&name.trim()) { "localhost" } else { name.trim() };
        // As in SqlClient, a port makes the instance needless.
        Ok(Self {
            name: name.to_owned(),
            instance: instance.filter(|_| port.is_none()).map(str::to_owned),
            port,
        })
    }
}

impl Address {
    fn new(settings: Settings, encrypts: bool) -> Result<Self, String> {
        let server = settings
            .get("server")
            .ok_or("It names no server. Give it 'server', or Data Source in its connection string.")?;
        let hosts = [Some(server), settings.get("failoverpartner")].into_iter().flatten().map(Host::parse);
        let encryption = match settings.get("encrypt").map(str::to_lowercase).as_deref() {
            None if encrypts => EncryptionLevel::Required,
            Some("mandatory" | "true" | "yes") => EncryptionLevel::Required,
            None | Some("optional" | "false" | "no") => EncryptionLevel::Off,
            Some("strict") => EncryptionLevel::Strict,
            Some(_) => return Err("'encrypt' must be mandatory, optional or strict.".to_owned()),
        };
        let seconds: u32 = (settings.get("connecttimeout").unwrap_or("30").parse())
            .map_err(|_| "The connection timeout must be a number of seconds.")?;
        let timeout = Duration::from_secs(if seconds == 0 { 3600 } else { seconds.into() });
        Ok(Self { hosts: hosts.collect::<Result<_, _>>()?, encryption, timeout, settings, bearer: None })
    }

    pub fn is_pooled(&self) -> bool {
        self.settings.get("pooling").is_none() || self.settings.is_on("pooling")
    }
}

/// The connection string's `Authentication`, without its spaces.
fn method(settings: &Settings) -> String {
    settings.get("authentication").unwrap_or("SqlPassword").replace(' ', "").to_lowercase()
}

/// Why these settings cannot sign in.
fn needs_other_login(settings: &Settings) -> Option<&'static str> {
    if settings.is_on("integratedsecurity")
        || settings.get("integratedsecurity").is_some_and(|value| same_name(value, "sspi"))
    {
        Some(WINDOWS)
    } else {
        (method(settings) != "sqlpassword" && !MANAGED.contains(&method(settings).as_str())).then_some(PERSON)
    }
}

const MANAGED: [&str; 2] = ["activedirectorymanagedidentity", "activedirectorymsi"];
const WINDOWS: &str =
    "It signs in with a Windows account, and Gristmill needs a SQL login or an Entra identity";
const PERSON: &str = "Its 'Authentication' is neither a SQL login nor a managed identity";

impl Server {
    pub fn from_settings(linked_service: &LinkedService) -> Self {
        let properties = &linked_service.type_properties;
        let encrypts = !(same_name(linked_service.kind, "SqlServer") && properties.has("connectionString"));
        let mut obstacle = properties
            .nonempty_text("authenticationType")
            .filter(|kind| same_name(kind, "Windows"))
            .map(|_| WINDOWS);
        let login = Login::from_settings(linked_service, &KEYWORDS, |settings| {
            obstacle = obstacle.or(needs_other_login(settings));
            Address::new(settings.clone(), encrypts).map(drop)
        });
        if let Some(cause) = obstacle {
            properties.accept_all();
            linked_service.ask_for_override("authenticationType", cause);
        }
        Self { login, is_synapse: same_name(linked_service.kind, "AzureSqlDW"), encrypts }
    }

    pub async fn address(&self, access: &Access) -> Result<Address> {
        let configure = |settings| match needs_other_login(&settings) {
            Some(cause) => Err(format!("{cause}.")),
            None => Address::new(settings, self.encrypts),
        };
        let mut address = self.login.reveal(access, configure).await?;
        // As in Data Factory, a connection string without a user means the managed identity.
        let user = address.settings.get("username").map(str::to_owned);
        let is_managed = user.is_none() || MANAGED.contains(&method(&address.settings).as_str());
        if let Some(identity) = self.login.identity.clone().or(is_managed.then(|| Identity::managed(user))) {
            address.bearer = Some(identity.bearer(access).await?);
        }
        Ok(address)
    }
}

#[test]
fn a_server_is_named_as_sql_client_names_it() {
    let host = |text| Host::parse(text).map(|host| (host.name, host.instance, host.port));
    assert_eq!(host("TCP:db.example, 1444"), Ok(("db.example".into(), None, Some(1444))));
    assert_eq!(host(r".\Express"), Ok(("localhost".into(), Some("Express".into()), None)));
    assert_eq!(host(r"db\Express,5"), Ok(("db".into(), None, Some(5))));
    assert!(host("db:1433").unwrap_err().contains("comma"));
}
