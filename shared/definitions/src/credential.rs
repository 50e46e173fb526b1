//! Puts the Key Vault or the credential that a reference names beside that reference, so that a
//! worker needs nothing but its task.

use gristmill_expression::same_name;
use serde_json::{Value, json};

use crate::document::{Document, child_path, member};
use crate::factory::Factory;
use crate::resolver::Resolver;

/// Where a reference gets `{"type", "typeProperties"}`. It is absent if the factory lacks what is named.
pub const DEFINITION: &str = "definition";

/// A vault's credential may have its key in a vault, and so on, in a circle too.
const DEEPEST: usize = 4;

impl Resolver<'_> {
    /// `document` has been evaluated.
    pub fn attach_credentials(&mut self, document: &mut Document) {
        self.attach(&document.file, &document.path, &mut document.value, 0);
    }

    fn attach(&mut self, file: &str, path: &str, value: &mut Value, depth: usize) {
        let is_secret = member(value, "type")
            .and_then(|(_, kind)| kind.as_str())
            .is_some_and(|kind| same_name(kind, "AzureKeyVaultSecret"));
        for (key, inner) in value.as_object_mut().into_iter().flatten().filter(|(_, inner)| inner.is_object())
        {
            let path = child_path(path, key);
            let find = match key.to_lowercase().as_str() {
                "store" if is_secret => Factory::linked_service,
                "credential" | "credentials" => Factory::credential,
                _ => {
                    self.attach(file, &path, inner, depth);
                    continue;
                }
            };
            let reference = Document { file: file.to_owned(), path, value: inner.clone() };
            let is_known = reference
                .child("referenceName")
                .value
                .as_str()
                .is_some_and(|name| find(self.factory, name).is_ok());
            if depth < DEEPEST
                && is_known
                && let Some((kind, mut own)) = self.properties_of(&reference, find)
            {
                self.attach(&own.file, &own.path, &mut own.value, depth + 1);
                inner[DEFINITION] = json!({"type": kind, "typeProperties": own.value});
            }
        }
    }
}
