//! Reads a secret from Azure Key Vault. Nothing is kept, so a rotated secret takes effect at once.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use gristmill_definitions::Properties;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use crate::{Access, Audience, Error, IDENTITY_SETTINGS, Identity, VAULT_SETTINGS, network};

const TRIES: u32 = 5;

static CLIENT: LazyLock<reqwest::Result<reqwest::Client>> =
    LazyLock::new(|| network::client().timeout(Duration::from_secs(20)).build());

#[derive(Clone, Debug)]
pub struct Vault {
    address: String,
    identity: Identity,
}

impl Vault {
    /// From the `typeProperties` of an AzureKeyVault linked service.
    pub fn from_settings(properties: &Properties, linked_service: &str, base_folder: &Path) -> Self {
        properties.describe(&[VAULT_SETTINGS, IDENTITY_SETTINGS]);
        let identity = Identity::from_settings(properties, linked_service, base_folder);
        Self {
            address: properties.text("baseUrl").unwrap_or_default().trim().trim_end_matches('/').to_owned(),
            identity: identity.unwrap_or(Identity::managed(None)),
        }
    }

    /// `None` if there is no such secret. Without a `version`, it is the latest.
    pub async fn get(
        &self,
        name: &str,
        version: Option<&str>,
        access: &Access,
    ) -> Result<Option<SecretString>, Error> {
        let failure =
            |cause: String| Error::Vault { vault: self.address.clone(), secret: name.to_owned(), cause };
        let mut url =
            Url::parse(&self.address).map_err(|_| failure("Its 'baseUrl' is no address.".to_owned()))?;
        url.path_segments_mut()
            .map(|mut path| _ = path.pop_if_empty().extend(["secrets", name]).extend(version))
            .ok();
        url.set_query(Some("api-version=7.4"));
        network::check_url(&url)?;
        let client = CLIENT.as_ref().map_err(|error| failure(format!("HTTP cannot be set up: {error}.")))?;
        let authorization = self
            .identity
            .bearer(access)
            .await?
            .authorization(&Audience::KeyVault.at(url.host_str().unwrap_or_default()), &self.address)
            .await?;
        let mut tries = 0;
        loop {
            tries += 1;
            let exchange = async {
                let response = client
                    .get(url.clone())
                    .header("authorization", authorization.expose_secret())
                    .send()
                    .await?;
                Ok::<_, reqwest::Error>((response.status().as_u16(), response.bytes().await?))
            };
            let (status, body) = match exchange.await {
                // Its limits count ten seconds, and its guide asks for waits of 1 to 16.
                Ok((429, _)) if tries <= TRIES => {
                    tokio::time::sleep(Duration::from_millis(500 << tries)).await;
                    continue;
                }
                Ok((500..=504, _)) | Err(_) if tries < TRIES => {
                    tokio::time::sleep(Duration::from_millis(100 << tries)).await;
                    continue;
                }
                reply => reply
                    .map_err(|error| failure(format!("{error}. Check its 'baseUrl' and the network.")))?,
            };
            let body: Value = serde_json::from_slice(&body).unwrap_or_default();
            let said =
                body["error"]["message"].as_str().and_then(|text| text.lines().next()).unwrap_or_default();
            return match (status, body["value"].as_str()) {
                (200, Some(value)) => Ok(Some(value.into())),
                (404, _) if body["error"]["code"] == "SecretNotFound" => Ok(None),
                (403, _) if is_network_refusal(&body) => Err(failure(format!(
                    "{said} Allow the worker's address or subnet in the vault's network rules, or reach it through a private endpoint."
                ))),
                (401 | 403, _) => Err(failure(format!(
                    "{said} The secret must be enabled, and the identity needs the role Key Vault Secrets User."
                ))),
                _ => Err(failure(format!("It answered {status}. {said}"))),
            };
        }
    }

    pub(crate) async fn require(
        &self,
        name: &str,
        version: Option<&str>,
        access: &Access,
    ) -> Result<SecretString, Error> {
        self.get(name, version, access).await?.ok_or_else(|| Error::Vault {
            vault: self.address.clone(),
            secret: name.to_owned(),
            cause: "It has no such secret. Check 'secretName' and 'secretVersion'.".to_owned(),
        })
    }
}

fn is_network_refusal(body: &Value) -> bool {
    matches!(
        body["error"]["innererror"]["code"].as_str(),
        Some("ForbiddenByFirewall" | "ForbiddenByConnection")
    )
}
