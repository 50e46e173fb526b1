//! Binds a call, whatever the kind of its function.

use datafusion::arrow::datatypes::DataType;
use gristmill_expression::same_name;
use gristmill_flow_functions::lambda::{self, Unbound, Variable};
use gristmill_flow_functions::{Typed, aggregate, cache, call, counting_nulls, is_variadic};

use super::{Scope, metadata};
use crate::flow::hint;
use crate::syntax::{Argument, Expr};
use crate::{Error, Result};

const CONVERSIONS: [&str; 11] = [
    "toBoolean",
    "toByte",
    "toDate",
    "toDecimal",
    "toDouble",
    "toFloat",
    "toInteger",
    "toLong",
    "toShort",
    "toString",
    "toTimestamp",
];

fn among(names: impl IntoIterator<Item = &'static str>, name: &str) -> Option<&'static str> {
    names.into_iter().find(|own| same_name(own, name))
}

fn plain<'a>(name: &str, arguments: &'a [Argument]) -> Result<Vec<&'a Expr>> {
    let value = |argument: &'a Argument| match argument {
        Argument::Plain(value) => Ok(value),
        _ => Err(format!("An argument of {name}() is no value. To compare two, write '=='.").into()),
    };
    arguments.iter().map(value).collect()
}

struct Lambda<'s, 'a> {
    scope: &'s mut Scope<'a>,
    arguments: &'s [&'s Expr],
}

impl Unbound for Lambda<'_, '_> {
    type Error = Error;

    fn count(&self) -> usize {
        self.arguments.len()
    }

    fn bind(&mut self, index: usize, variables: &[Variable]) -> Result<Typed> {
        let levels = self.scope.variables.len();
        variables.iter().for_each(|own| self.scope.shared.ids.declare(&own.id, &own.kind));
        self.scope.variables.extend((!variables.is_empty()).then(|| variables.to_vec()));
        let bound = self.scope.bind(self.arguments[index]);
        self.scope.variables.truncate(levels);
        bound
    }

    fn kind_of(&self, id: &str) -> DataType {
        self.scope.shared.ids.kind_of(id)
    }
}

impl Scope<'_> {
    fn each(&mut self, arguments: &[&Expr], spreads: bool) -> Result<Vec<Typed>> {
        let values = arguments
            .iter()
            .map(|own| if spreads { self.spread(own) } else { self.bind(own).map(|value| vec![value]) });
        Ok(values.collect::<Result<Vec<_>>>()?.concat())
    }

    pub(super) fn call(&mut self, name: &str, arguments: &[Argument]) -> Result<Vec<Typed>> {
        let arguments = plain(name, arguments)?;
        if let Some(name) = among(metadata::NAMES, name) {
            let values = self.each(&arguments, false)?;
            return self.metadata(name, values);
        } else if let Some((name, (first, others))) = among(CONVERSIONS, name).zip(arguments.split_first()) {
            let (values, others) = (self.spread(first)?, self.each(others, false)?);
            let convert = |value: Typed| {
                let converted = call(name, [std::slice::from_ref(&value), &others].concat())?;
                if name == "toString" { Ok(converted) } else { self.counted(value, converted) }
            };
            return values.into_iter().map(convert).collect();
        }
        let value = if let Some(name) = among(lambda::NAMES, name) {
            lambda::bind(name, &mut Lambda { scope: self, arguments: &arguments })?
        } else if let Some(name) = among(aggregate::names(), name) {
            self.reduction(name, &arguments)?
        } else if among(gristmill_flow_functions::names(), name).is_some() {
            // Where only the outcome matters, no value is lost.
            let environment = self.environment.take_if(|_| same_name(name, "isNull"));
            let values = self.each(&arguments, is_variadic(name) && !same_name(name, "case"));
            self.environment = self.environment.take().or(environment);
            call(name, values?)?
        } else {
            self.of_library(name, &arguments)?
        };
        Ok(vec![value])
    }

    /// Counts what a conversion makes null, for the one column of a source that its value comes from.
    pub fn counted(&mut self, before: Typed, after: Typed) -> Result<Typed> {
        let source = self.source_of(&before).filter(|_| {
            before.kind != after.kind && after.constant().is_none() && !before.expr.is_volatile()
        });
        match source.zip(self.environment.as_deref_mut()) {
            Some(((source, column), environment)) => {
                Ok(counting_nulls(before, after, environment.nulls_of(&source, &column))?)
            }
            None => Ok(after),
        }
    }

    pub fn source_of(&self, value: &Typed) -> Option<(String, String)> {
        let used = value.expr.column_refs();
        let only = used.iter().next().filter(|_| used.len() == 1)?;
        self.columns().find(|column| column.id == only.name)?.source.clone()
    }

    fn reduction(&mut self, name: &'static str, arguments: &[&Expr]) -> Result<Typed> {
        let needs_window = aggregate::OF_WINDOWS.contains(&name);
        let Some(mut reductions) = self.reductions.take_if(|own| own.window.is_some() || !needs_window)
        else {
            let steps = if needs_window { "a window" } else { "an aggregate, a pivot or a window" };
            return Err(format!(
                "{name}() works over many rows. Use it in {steps}, and not within another such function."
            )
            .into());
        };
        let bound =
            self.each(arguments, true).and_then(|values| reductions.bind(name, values, &mut self.shared.ids));
        self.reductions = Some(reductions);
        bound
    }

    pub(super) fn cached(&mut self, sink: &str, function: &str, arguments: &[Argument]) -> Result<Typed> {
        let name = among(cache::NAMES, function).ok_or_else(|| {
            format!("A cache sink has no {function}(). Choose from: {}.", cache::NAMES.join(", "))
        })?;
        let values = self.each(&plain(function, arguments)?, true)?;
        let cache = self.shared.caches.get(&format!("{}{sink}", self.prefix).to_lowercase());
        let cache =
            cache.ok_or_else(|| format!("'{sink}' is no cache sink. Give it store: 'cache'."))?.clone();
        Ok(cache.map_or(Ok(Typed::null(DataType::Null)), |cache| cache.call(name, values))?)
    }

    fn of_library(&mut self, name: &str, arguments: &[&Expr]) -> Result<Typed> {
        let flow = self.shared.flow.clone();
        let Some(function) = flow.functions.iter().find(|own| same_name(&own.name, name)) else {
            if name == "ERROR_FUNCTION" {
                return Err("Data Factory's editor has marked this expression as unfinished. Complete it."
                    .to_owned()
                    .into());
            }
            let known = gristmill_flow_functions::names().chain(metadata::NAMES).map(|own| own as &str);
            return Err(format!(
                "There is no function '{name}'.{}",
                hint(name, known.chain(flow.functions.iter().map(|own| own.name.as_str())))
            )
            .into());
        };
        if arguments.len() != function.takes.len() {
            return Err(format!(
                "{name}() takes {} argument(s), and has {}.",
                function.takes.len(),
                arguments.len()
            )
            .into());
        }
        let values = self.each(arguments, false)?.into_iter().zip(&function.takes).zip(1..);
        let givens = values
            .map(|((value, kind), number)| Ok((format!("i{number}"), value.to(kind)?)))
            .collect::<Result<_>>()?;
        let outer = (std::mem::replace(&mut self.givens, givens), std::mem::take(&mut self.variables));
        let bound = self.expanding(|own| own.bind(&function.body));
        (self.givens, self.variables) = outer;
        Ok(bound?.to(&function.kind)?)
    }
}
