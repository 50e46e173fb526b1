//! What a step is bound with.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{SortExpr, ident};
use gristmill_flow_functions::{Typed, call};
use serde_json::Value;

use crate::binder::{Assigned, Ids, Scope, Shared};
use crate::flow::Placed;
use crate::stream::{Column, Stream};
use crate::syntax::{Argument, Expr, Step};
use crate::{Endpoint, Environment, Error, Result};

pub(crate) struct Context<'a> {
    pub shared: &'a mut Shared,
    pub environment: &'a mut dyn Environment,
    pub placed: &'a Placed,
    pub step: &'a Step,
}

/// The values among a clause's arguments.
pub(super) fn values(arguments: &[Argument]) -> Vec<&Expr> {
    arguments
        .iter()
        .filter_map(|argument| if let Argument::Plain(value) = argument { Some(value) } else { None })
        .collect()
}

impl<'a> Context<'a> {
    pub fn new(shared: &'a mut Shared, environment: &'a mut dyn Environment, placed: &'a Placed) -> Self {
        Self { shared, environment, placed, step: &placed.step }
    }

    pub fn ids(&mut self) -> &mut Ids {
        &mut self.shared.ids
    }

    pub fn scope<'s>(&'s mut self, inputs: &[&'s Stream]) -> Scope<'s> {
        let mut scope = Scope::new(self.shared, &self.placed.parameters, &self.placed.prefix, inputs);
        // A join may evaluate its condition any number of times for a row.
        if inputs.len() == 1 {
            scope.environment = Some(self.environment);
        }
        scope
    }

    /// Null if the step does not have it.
    pub fn option(&mut self, name: &str) -> Result<Value> {
        self.step.option(name).map_or(Ok(Value::Null), |expr| self.value(expr))
    }

    pub fn value(&mut self, expr: &Expr) -> Result<Value> {
        Scope::once(self.scope(&[]).bind(expr)?).map_err(|error| error.at(&expr.place))
    }

    pub fn is_on(&mut self, name: &str) -> Result<bool> {
        Ok(self.option(name)? == true)
    }

    pub fn endpoint(&mut self) -> Result<Endpoint> {
        let mut endpoint = Endpoint {
            name: self.placed.name.clone(),
            columns: self.step.declared("output"),
            ..Endpoint::default()
        };
        for argument in &self.step.arguments {
            if let Argument::Option(name, value) = argument {
                endpoint.options.insert(name.clone(), self.value(value)?);
            }
        }
        Ok(endpoint)
    }

    /// The arguments that are neither options nor clauses.
    pub fn conditions(&self) -> Vec<&'a Expr> {
        let is_clause = |argument: &Argument| {
            ["partitionBy", "asc", "desc"].iter().any(|name| argument.clause(name).is_some())
        };
        self.step
            .arguments
            .iter()
            .filter(|own| !is_clause(own))
            .flat_map(|own| values(std::slice::from_ref(own)))
            .collect()
    }

    pub fn condition(&mut self, inputs: &[&Stream]) -> Result<Typed> {
        match self.conditions()[..] {
            [only] => self.scope(inputs).condition(only),
            _ => Err(format!("{} needs one condition.", self.step.kind).into()),
        }
    }

    /// Computes the step's `:=`, each once for a row.
    pub fn locals(&mut self, stream: &mut Stream) -> Result<Vec<(String, Typed)>> {
        let mut locals = Vec::new();
        for argument in &self.step.arguments {
            let Argument::Local(name, value) = argument else { continue };
            let mut scope = self.scope(&[stream]);
            scope.locals = locals.clone();
            let value = scope.bind(value)?;
            locals.push((
                name.clone(),
                if value.constant().is_some() { value } else { stream.compute_one(value, self.ids())? },
            ));
        }
        Ok(locals)
    }

    /// Adds values to the plan as keys that the engine can compare. Constants are left out.
    pub fn keys(&mut self, stream: &mut Stream, values: Vec<Typed>) -> Result<Vec<String>> {
        let mut keys =
            stream.compute(values.into_iter().filter(|value| value.constant().is_none()), self.ids())?;
        let mut seen = std::collections::HashSet::new();
        keys.retain(|key| seen.insert(key.clone()));
        Ok(keys)
    }

    /// The step's `asc(VALUE, NULLS FIRST)` and `desc(...)`.
    pub fn sort_keys(&mut self, stream: &mut Stream) -> Result<Vec<SortExpr>> {
        let (ignores_case, mut keys) = (self.is_on("caseInsensitive")?, Vec::new());
        for argument in &self.step.arguments {
            let Some((parts, is_rising)) = [("asc", true), ("desc", false)]
                .iter()
                .find_map(|(name, own)| Some((values(argument.clause(name)?), *own)))
            else {
                continue;
            };
            let value = self.scope(&[stream]).bind(
                parts.first().ok_or_else(|| Error::from("asc() and desc() need a value.".to_owned()))?,
            )?;
            let value =
                if ignores_case && value.kind == DataType::Utf8 { call("lower", [value])? } else { value };
            let nulls_first = parts
                .get(1)
                .map(|flag| self.value(flag))
                .transpose()?
                .and_then(|flag| flag.as_bool())
                .unwrap_or(is_rising);
            keys.extend(
                self.keys(stream, vec![value])?.iter().map(|key| ident(key).sort(is_rising, nulls_first)),
            );
        }
        Ok(keys)
    }

    /// Adds the values to the plan, and gives their columns. One that is a column of `stream` keeps its history.
    pub fn columns(&mut self, stream: &mut Stream, all: Vec<Assigned>) -> Result<Vec<Column>> {
        let (origin, ids) = (
            Arc::<str>::from(self.step.name.as_str()),
            stream.compute(all.iter().map(|own| own.value.clone()), self.ids())?,
        );
        let column = |(Assigned { name, value, is_drifted, source }, id): (Assigned, String)| {
            let earlier = stream
                .columns
                .iter()
                .find(|own| own.id == id)
                .or_else(|| stream.columns.iter().find(|own| own.name == name));
            let streams = [origin.clone()]
                .into_iter()
                .chain(earlier.into_iter().flat_map(|own| own.streams.clone()))
                .collect();
            Column { name, id, kind: value.kind, streams, is_drifted, source }
        };
        Ok(all.into_iter().zip(ids).map(column).collect())
    }

    /// Each takes the place of the columns of its name, or else comes last.
    pub fn set(&mut self, mut stream: Stream, all: Vec<Assigned>) -> Result<Stream> {
        for column in self.columns(&mut stream, all)? {
            let is_replaced = |own: &Column| gristmill_expression::same_name(&own.name, &column.name);
            let position = stream.columns.iter().position(is_replaced).unwrap_or(stream.columns.len());
            stream.columns.retain(|own| !is_replaced(own));
            stream.columns.insert(position, column);
        }
        Ok(stream)
    }

    /// Runs the stream once, so that it can be read several times.
    pub fn keep(&mut self, stream: &Stream) -> Result<crate::Table> {
        self.environment.keep(stream.stored(None)?)
    }
}

impl Assigned {
    pub fn new(name: impl Into<String>, value: Typed) -> Self {
        Self { name: name.into(), value, is_drifted: false, source: None }
    }

    pub fn of(column: &Column) -> Self {
        Self {
            name: column.name.clone(),
            value: column.value(),
            is_drifted: column.is_drifted,
            source: column.source.clone(),
        }
    }
}
