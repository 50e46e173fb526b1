//! What every description must have, whatever its kind.

use gristmill_definitions::description::{Kind, Setting, Settings, is_among};
use gristmill_expression::time::TimeSpan;

use crate::registry;

/// Each kind's name, its help and its settings.
fn kinds() -> Vec<(&'static str, &'static str, Vec<Settings>)> {
    let registry = registry();
    let activities = registry.activities.iter().map(|own| (own.types[0], own.help, vec![own.settings]));
    let stores = registry.stores.iter().map(|own| {
        (
            own.name,
            own.help,
            [own.linked_service, own.dataset].into_iter().chain(own.source).chain(own.sink).collect(),
        )
    });
    let formats = registry.formats.iter().map(|own| {
        (own.dataset_type, own.help, [own.dataset].into_iter().chain(own.source).chain(own.sink).collect())
    });
    activities.chain(stores).chain(formats).collect()
}

fn flaws(path: &str, settings: Settings) -> Vec<String> {
    let mut found = Vec::new();
    for setting in Setting::all(settings) {
        let path = format!("{path}.{}", setting.name);
        let default_fits = setting.default.is_none_or(|default| match setting.kind {
            Kind::Flag => default.parse::<bool>().is_ok(),
            Kind::Integer(least, most) => {
                default.parse().is_ok_and(|number| (least..=most).contains(&number))
            }
            Kind::Timespan => TimeSpan::parse(default).is_ok(),
            Kind::Choice(names) => is_among(names, default),
            Kind::Secret => false,
            _ => true,
        });
        found.extend((!default_fits).then(|| format!("{path} has a default of another type")));
        found.extend((!setting.help.ends_with('.')).then(|| format!("{path} has no sentence of help")));
        found.extend(flaws(&path, setting.kind.members().unwrap_or_default()));
    }
    found
}

#[test]
fn every_setting_has_help_and_a_default_of_its_own_type() {
    let mut found = Vec::new();
    for (name, help, all) in kinds() {
        found.extend((!help.ends_with('.')).then(|| format!("{name} has no sentence of help")));
        found.extend(all.into_iter().flat_map(|settings| flaws(name, settings)));
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn no_two_activities_share_a_type_or_an_id() {
    let registry = registry();
    for activity in &registry.activities {
        assert!(activity.types.iter().all(|kind| std::ptr::eq(registry.activity(kind).unwrap(), *activity)));
        let ids = registry.activities.iter().filter_map(|other| other.work()).map(|rules| rules.id);
        assert!(activity.work().is_none_or(|own| ids.filter(|id| *id == own.id).count() == 1));
    }
}
