//! Fetches the plain settings of linked services that are kept as secrets are, such as a `tenant` in Key Vault.

use gristmill_definitions::{Document, Inspection, Problem, ResolvedLinkedService};
use secrecy::ExposeSecret;
use serde_json::json;

use crate::{Access, Error, Secret};

impl Access {
    /// Puts each text in the place of its reference. Like any secret, it stays out of messages.
    pub async fn reveal_texts(&self, store: &mut ResolvedLinkedService) -> Result<(), Error> {
        let (mut references, mut texts) = (Vec::new(), Vec::new());
        store.kept_texts(|_, reference| references.push(reference));
        for reference in references {
            let secret = {
                let document =
                    Document { value: json!({"setting": reference}), ..store.type_properties.clone() };
                let inspection = Inspection::new();
                let secret = Secret::from_settings(
                    &inspection.open(&document),
                    "setting",
                    &store.name,
                    &store.base_folder,
                );
                let problems = Problem::summary(&inspection.finish());
                secret.filter(|_| problems.is_none()).ok_or(Error::Reference(problems.unwrap_or_default()))?
            };
            texts.push(secret.resolve(self).await?);
        }
        let mut texts = texts.iter();
        store.kept_texts(|place, _| *place = texts.next().map(ExposeSecret::expose_secret).into());
        Ok(())
    }
}
