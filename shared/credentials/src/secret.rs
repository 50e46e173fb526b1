//! The forms that a secret takes in a definition.

use std::path::{Path, PathBuf};
use std::pin::Pin;

use gristmill_definitions::{DEFINITION, Properties, Severity};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::{Access, Error, Vault};

#[derive(Clone, Debug)]
pub enum Secret {
    Inline(SecretString),
    Environment(String),
    File(PathBuf),
    KeyVault { vault: Box<Vault>, name: String, version: Option<String> },
}

#[derive(Clone, Copy)]
enum Form {
    SecureString,
    Environment,
    File,
    KeyVault,
}

const FORMS: [(&str, Form); 4] = [
    ("SecureString", Form::SecureString),
    ("Environment", Form::Environment),
    ("File", Form::File),
    ("AzureKeyVaultSecret", Form::KeyVault),
];

impl Secret {
    /// Reads the secret at `key` of the named linked service. A relative file starts at
    /// `base_folder`. `None` means absent, deferred, or refused with a problem.
    pub fn from_settings(
        properties: &Properties,
        key: &str,
        linked_service: &str,
        base_folder: &Path,
    ) -> Option<Self> {
        let inline = |text: String| {
            // Azure's API and its exports put a row of stars where the secret was.
            if text.chars().all(|c| c == '*') {
                let cause = format!("'{key}' was masked when it was exported");
                ask_for_override(properties, key, linked_service, &cause);
                return None;
            }
            Some(Self::Inline(text.into()))
        };
        if !matches!(properties.value(key)?, Value::Object(_)) {
            return properties.nonempty_text(key).and_then(inline);
        }
        let secret = properties.object(key);
        secret.required_text("type");
        match secret.choice("type", &FORMS) {
            Some(Form::SecureString) => secret.nonempty_text("value").and_then(inline),
            Some(Form::Environment) => secret.required_text("name").map(Self::Environment),
            Some(Form::File) => Some(Self::File(base_folder.join(secret.required_text("path")?))),
            Some(Form::KeyVault) => {
                let (name, version) =
                    (secret.required_text("secretName"), secret.nonempty_text("secretVersion"));
                let store = secret.object("store");
                store.accept_all();
                let definition = store.object(DEFINITION);
                if definition.is_absent() {
                    if !store.is_deferred("referenceName") {
                        let cause =
                            format!("'{key}' is in a Key Vault that the factory has no linked service for");
                        ask_for_override(properties, key, linked_service, &cause);
                    }
                    return None;
                }
                definition.accept(&["type"]);
                let vault =
                    Vault::from_settings(&definition.object("typeProperties"), linked_service, base_folder);
                Some(Self::KeyVault { vault: Box::new(vault), name: name?, version })
            }
            None => {
                secret.accept_all();
                None
            }
        }
    }

    /// `access` keeps the value out of its task's messages.
    pub async fn resolve(&self, access: &Access) -> Result<SecretString, Error> {
        let value = match self {
            // The task's work has it, with a name that tells a key from an id or an address.
            Self::Inline(secret) => return Ok(secret.clone()),
            Self::KeyVault { vault, name, version } => fetch(vault, name, version.as_deref(), access).await?,
            local => local.reveal(access)?,
        };
        access.keep_secret(value.expose_secret());
        Ok(value)
    }

    /// For a secret that is on this machine.
    fn reveal(&self, access: &Access) -> Result<SecretString, Error> {
        match self {
            Self::KeyVault { .. } => Err(Error::Remote),
            Self::Inline(secret) => Ok(secret.clone()),
            Self::Environment(name) => {
                access.check_variable(name)?;
                let value = std::env::var(name).ok().filter(|value| !value.is_empty());
                value.map(Into::into).ok_or_else(|| Error::VariableMissing(name.clone()))
            }
            Self::File(path) => {
                access.check_path(path)?;
                let text = std::fs::read_to_string(path)
                    .map_err(|cause| Error::Unreadable { path: path.display().to_string(), cause })?;
                Ok(text.trim_end_matches(['\r', '\n']).into())
            }
        }
    }
}

/// It is boxed since the vault's own identity may need a secret.
fn fetch<'a>(
    vault: &'a Vault,
    name: &'a str,
    version: Option<&'a str>,
    access: &'a Access,
) -> Pin<Box<dyn Future<Output = Result<SecretString, Error>> + Send + 'a>> {
    Box::pin(vault.require(name, version, access))
}

/// Reports that a linked service cannot sign in as it stands, because of `cause`.
pub fn ask_for_override(properties: &Properties, key: &str, linked_service: &str, cause: &str) {
    let message = format!(
        "{cause}. Give the linked service '{linked_service}' its credentials in an overrides file (--overrides)."
    );
    properties.report(key, Severity::NeedsOverride, message);
}

#[cfg(test)]
mod tests {
    use gristmill_definitions::{Document, Inspection, Problem};
    use serde_json::json;

    use super::*;

    fn read(value: Value, base: &Path) -> (Option<Secret>, Vec<Problem>) {
        let document = Document::new("ls.json", json!({ "key": value }));
        let inspection = Inspection::new();
        let secret = Secret::from_settings(&inspection.open(&document), "key", "Store", base);
        (secret, inspection.finish())
    }

    #[test]
    fn each_local_form_gives_its_value() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("key.txt"), "gristmill-credentials\n").unwrap();
        for form in [
            json!("gristmill-credentials"),
            json!({"type": "SecureString", "value": "gristmill-credentials"}),
            json!({"type": "File", "path": "key.txt"}),
            json!({"type": "Environment", "name": "CARGO_PKG_NAME"}),
        ] {
            let secret = read(form, folder.path()).0.unwrap();
            assert!(!format!("{secret:?}").contains("gristmill-credentials"));
            let value = secret.reveal(&Access::unrestricted()).unwrap();
            assert_eq!(value.expose_secret(), "gristmill-credentials");
        }
    }

    #[test]
    fn what_only_azure_holds_asks_for_an_override() {
        for form in [
            json!({"type": "AzureKeyVaultSecret", "secretName": "k"}),
            json!({"type": "SecureString", "value": "**********"}),
        ] {
            let (secret, problems) = read(form, Path::new("."));
            assert!(secret.is_none());
            assert_eq!(problems.len(), 1);
            assert_eq!(problems[0].severity, Severity::NeedsOverride);
            assert!(problems[0].message.contains("'Store'"));
        }
    }
}
