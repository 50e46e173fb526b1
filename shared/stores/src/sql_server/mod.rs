//! SQL Server, Azure SQL, Managed Instance, SQL Edge and Synapse pools, on tiberius.
//!
//! A `server` is a linked service; `login` connects to it, and a `session` keeps the connection
//! for the next task. The `source` asks the `catalog` about its columns, and `decode`s its rows. The
//! `sink`'s `loader` checks each value against its `column`, and a `table_writer` sends the rows.
//! `engine` has what differs among the servers.

#![cfg(feature = "sql-server")]

mod catalog;
mod column;
mod decode;
mod description;
mod effects;
mod encode;
mod engine;
mod loader;
mod login;
mod messages;
mod poly_base;
mod prelogin;
mod probe;
mod procedure;
mod script;
mod server;
mod session;
mod sink;
mod source;
mod table_change;
mod table_writer;

use std::sync::Arc;

use gristmill_connector_api::{Connector, Dataset, Takes};
use gristmill_definitions::Properties;
use gristmill_rows::Layout;
use gristmill_sql::table::{TableName, name_parts};
use server::Server;

pub(crate) static CONNECTOR: Connector =
    Connector::new(&description::DESCRIPTION, |store| Arc::new(Server::from_settings(store)))
        .with_source(|dataset, settings| {
            Some(Arc::new(source::SqlServerSource::from_settings(dataset, settings)))
        })
        .with_sink(
            |_| Some(Takes::Rows(Layout::Columns)),
            |dataset, settings, incoming| {
                Some(Arc::new(sink::SqlServerSink::from_settings(dataset, settings, incoming)))
            },
        )
        .with_script(|store, settings| Arc::new(script::from_settings(store, settings)))
        .with_procedure(|store, settings| Arc::new(procedure::Activity::from_settings(store, settings)))
        .with_listing(|store| Arc::new(Server::from_settings(store)));

fn quote(identifier: &str) -> String {
    format!("[{}]", identifier.replace(']', "]]"))
}

fn table_of(dataset: &Dataset) -> Option<TableName> {
    TableName::from_settings(dataset, str::to_owned)
}

/// The name of a procedure or a type, with each part quoted.
fn quote_name(text: &str) -> Option<String> {
    // ARM's escape for a leading bracket stays in definitions that were imported from a template.
    let text = text.trim();
    let parts = name_parts(
        text.strip_prefix('[').filter(|rest| rest.starts_with('[')).unwrap_or(text),
        str::to_owned,
    )?;
    let quoted = |part: &String| if part.is_empty() { String::new() } else { quote(part) };
    (parts.len() <= 4).then(|| parts.iter().map(quoted).collect::<Vec<_>>().join("."))
}

fn name_at(settings: &Properties, key: &str) -> Option<String> {
    let name = quote_name(&settings.nonempty_text(key)?);
    if name.is_none() {
        settings.invalid(key, "This must be a name such as [dbo].[name].");
    }
    name
}

/// Whether `text` has one of these words, in any letter case.
fn mentions(text: &str, words: &[&str]) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .any(|found| words.iter().any(|word| word.eq_ignore_ascii_case(found)))
}

#[test]
fn a_name_never_becomes_sql() {
    assert_eq!(quote_name("[[dbo].[a]]b]").unwrap(), "[dbo].[a]]b]");
    assert_eq!(quote_name("db..p; drop table t").unwrap(), "[db]..[p; drop table t]");
    assert_eq!(quote_name("[p] drop table t"), None);
}
