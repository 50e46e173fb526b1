//! What the activities that send a command to a database share.

use std::sync::Arc;

use gristmill_connector_api::{Command, Connector, LinkedService};
use gristmill_definitions::description::{Capability, Hint, Setting};
use gristmill_definitions::{Given, Inspection, Properties, Resolver, Work, choose_database};
use gristmill_stores::registry::open_store;

pub(crate) const DATABASE: &[Setting] =
    &[Setting::text("database", "In Fabric, the database on the connection's server.")];

type Made = Option<Arc<dyn Command>>;

pub(crate) fn resolve(resolver: &mut Resolver, given: Given) -> Work {
    let (connection, mut type_properties) = (resolver.connection(given.definition), given.settings);
    let mut linked_service = resolver.store_like(&connection, Hint::Sql);
    linked_service.iter_mut().for_each(|store| choose_database(&mut type_properties, store));
    Work { type_properties, linked_service, ..Work::default() }
}

/// A store without the `capability` is refused at `key`, as one that runs no `commands`.
pub(crate) fn command(
    work: &Work,
    settings: &Properties,
    inspection: &Inspection,
    (key, capability, commands): (&str, Capability, &str),
    make: fn(&Connector, &LinkedService, &Properties) -> Made,
) -> Made {
    let Some((connector, store)) =
        work.linked_service.as_ref().and_then(|store| open_store(inspection, store))
    else {
        settings.accept_all();
        return None;
    };
    let command = make(connector, &store, settings);
    if command.is_none() {
        [settings, &store.type_properties].iter().for_each(|properties| properties.accept_all());
        let able: Vec<_> = crate::registry().stores_that_can(capability).map(|store| store.name).collect();
        let (name, able) = (store.name, able.join(", "));
        match store.replaced_store {
            Some(_) => {
                let message = format!(
                    "The store that the overrides put at '{name}' runs no {commands}. Give this activity a stand-in."
                );
                settings.unsupported(key, message);
            }
            None => settings.invalid(key, format!("'{name}' runs no {commands}. These stores do: {able}.")),
        }
    }
    command
}
