//! Binds the names in an expression.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::DFSchema;
use datafusion::physical_expr::create_physical_expr;
use gristmill_expression::same_name;
use gristmill_flow_functions::lambda::Variable;
use gristmill_flow_functions::{Typed, call, json, member, types};
use serde_json::Value;

use super::patterns::Matched;
use super::{Reductions, Shared};
use crate::flow::{Parameters, hint};
use crate::stream::{Column, Stream};
use crate::syntax::{Expr, Node};
use crate::{Environment, Error, Result};

/// Parameters, libraries and `expr()` put one expression into another.
const DEEPEST_EXPANSION: usize = 8;
const MOST_WORK: usize = 1_000_000;

/// What an expression may name.
pub(crate) struct Scope<'a> {
    pub shared: &'a mut Shared,
    /// Without it, values that become null are not counted.
    pub environment: Option<&'a mut dyn Environment>,
    pub(super) parameters: Arc<Parameters>,
    pub(super) prefix: &'a str,
    pub inputs: Vec<&'a Stream>,
    by_name: HashMap<String, Vec<&'a Column>>,
    pub locals: Vec<(String, Typed)>,
    /// Those of each enclosing function, the outermost first.
    pub(super) variables: Vec<Vec<Variable>>,
    /// A library function's `i1`, or a pattern's `name`. They hide columns.
    pub(super) givens: Vec<(String, Typed)>,
    pub(super) matched: Option<Matched>,
    /// In an aggregate or a window.
    pub reductions: Option<Reductions>,
    /// In a derive: the arrays of `unfold()`, each with the id of its item.
    pub unfolded: Option<Vec<(Typed, String)>>,
    /// In a flatten: the arrays within structures, each with its item.
    pub unrolled: Vec<(Typed, Typed)>,
    /// Whether a run may find columns that a pattern does not find now.
    pub is_open: bool,
    pub(super) expansions: usize,
    work: usize,
}

impl<'a> Scope<'a> {
    pub fn new(
        shared: &'a mut Shared,
        parameters: &Arc<Parameters>,
        prefix: &'a str,
        inputs: &[&'a Stream],
    ) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for column in inputs.iter().flat_map(|input| &input.columns) {
            by_name.entry(column.name.to_lowercase()).or_default().push(column);
        }
        let (
            environment,
            locals,
            variables,
            givens,
            matched,
            reductions,
            unfolded,
            unrolled,
            expansions,
            work,
        ) = Default::default();
        let (parameters, is_open) = (parameters.clone(), inputs.iter().any(|input| input.is_open));
        let inputs = inputs.to_vec();
        Self {
            shared,
            environment,
            parameters,
            prefix,
            inputs,
            by_name,
            locals,
            variables,
            givens,
            matched,
            reductions,
            unfolded,
            unrolled,
            is_open,
            expansions,
            work,
        }
    }

    pub fn columns(&self) -> impl Iterator<Item = &'a Column> + use<'a> {
        self.inputs.clone().into_iter().flat_map(|input| &input.columns)
    }

    pub(super) fn named(&self, name: &str) -> Vec<&'a Column> {
        self.by_name.get(&name.to_lowercase()).cloned().unwrap_or_default()
    }

    /// The value of an expression without columns, though it may differ at each call.
    pub fn once(value: Typed) -> Result<Value> {
        let physical =
            create_physical_expr(&value.expr, &DFSchema::empty(), &Default::default(), &Default::default())?;
        let row = RecordBatch::try_new_with_options(
            Schema::empty().into(),
            Vec::new(),
            &RecordBatchOptions::new().with_row_count(Some(1)),
        );
        Ok(json::value_at(&physical.evaluate(&row.map_err(|cause| cause.to_string())?)?.into_array(1)?, 0))
    }

    pub fn constant(&mut self, expr: &Expr) -> Result<Typed> {
        Some(self.bind(expr)?).filter(|value| value.constant().is_some()).ok_or_else(|| {
            Error::from("This must be known before any row is read. Use constants and parameters.".to_owned())
                .at(&expr.place)
        })
    }

    /// A null counts as false.
    pub fn condition(&mut self, expr: &Expr) -> Result<Typed> {
        match self.bind(expr)? {
            value if matches!(value.kind, DataType::Boolean | DataType::Null) => {
                Ok(value.to(&DataType::Boolean)?)
            }
            value => Err(Error::from(format!(
                "A condition must be true or false, and this has the type {}.",
                types::name(&value.kind)
            ))
            .at(&expr.place)),
        }
    }

    /// Where it stands for several columns, it is their array.
    pub fn bind(&mut self, expr: &Expr) -> Result<Typed> {
        let mut values = self.spread(expr)?;
        match values.len() {
            1 => Ok(values.remove(0)),
            _ => call("array", values).map_err(|cause| Error::from(cause).at(&expr.place)),
        }
    }

    /// One value, or those of `columns()` and its like.
    pub(super) fn spread(&mut self, expr: &Expr) -> Result<Vec<Typed>> {
        self.work += 1;
        let bound = match &expr.node {
            _ if self.work > MOST_WORK => {
                Err("The step's expressions are too large. Divide it into several.".to_owned().into())
            }
            Node::Call(name, arguments) => self.call(name, arguments),
            Node::Typed(inner, kind) => {
                self.spread(inner)?.into_iter().map(|value| Ok(value.to(kind)?)).collect()
            }
            node => self.single(node).map(|value| vec![value]),
        };
        bound.map_err(|error| error.at(&expr.place))
    }

    fn single(&mut self, node: &Node) -> Result<Typed> {
        let among = |all: &[(String, Typed)], name: &str| {
            all.iter().rev().find(|(own, _)| same_name(own, name)).map(|(_, value)| value.clone())
        };
        match node {
            Node::Literal(value) => Ok(Typed::literal(value.clone())),
            Node::Column { stream: None, name } if let Some(given) = among(&self.givens, name) => Ok(given),
            Node::Column { stream, name } => {
                Ok(self.column(stream.as_deref(), name)?.map_or(Typed::null(DataType::Null), Column::value))
            }
            Node::Parameter(name) => self.parameter(name),
            Node::Local(name) => Ok(among(&self.locals, name)
                .ok_or_else(|| format!("There is no local ':{name}'. Set it with ':='."))?),
            Node::Variable(name) => self.variable(name),
            Node::Cached { sink, function, arguments } => self.cached(sink, function, arguments),
            Node::Member(owner, name) => {
                let owner = self.bind(owner)?;
                let kind = types::name(&owner.kind);
                let value = member(owner, name)?
                    .ok_or_else(|| format!("There is no member '{name}' in the type {kind}."))?;
                Ok(self
                    .unrolled
                    .iter()
                    .find(|(array, _)| array.expr == value.expr)
                    .map_or(value, |(_, item)| item.clone()))
            }
            Node::Structure(members) => {
                let members = self.assignments(members, true)?.into_iter().map(|own| (own.name, own.value));
                Ok(gristmill_flow_functions::structure(members.collect())?)
            }
            Node::Call(..) | Node::Typed(..) => Ok(Typed::null(DataType::Null)),
        }
    }

    /// `None` for one that only a run may have.
    pub fn column(&self, stream: Option<&str>, name: &str) -> Result<Option<&'a Column>> {
        // The editor sometimes writes a stream's name twice.
        let stream = stream.map(|whole| {
            whole.split_once('@').filter(|(one, other)| one == other).map_or(whole, |(one, _)| one)
        });
        let mut found = self.named(name);
        found.retain(|own| stream.is_none_or(|stream| own.has_passed(stream)));
        let preferences: [&dyn Fn(&Column) -> bool; 3] = [
            &|own| stream.is_some_and(|stream| same_name(&own.streams[0], stream)),
            &|own| !own.is_drifted,
            &|own| own.name == name,
        ];
        for is_preferred in preferences {
            if found.iter().any(|own| is_preferred(own)) {
                found.retain(|own| is_preferred(own));
            }
        }
        match found[..] {
            [] if self.is_open => Ok(None),
            [] => {
                let whole = stream.map_or(name.to_owned(), |stream| format!("{stream}@{name}"));
                let others = self
                    .named(name)
                    .first()
                    .map(|own| format!(" Did you mean '{}@{}'?", own.streams[0], own.name));
                let hint = others.unwrap_or_else(|| hint(name, self.columns().map(|own| own.name.as_str())));
                Err(format!("There is no column '{whole}'.{hint}").into())
            }
            [first, ref others @ ..] if others.iter().all(|own| own.id == first.id) => Ok(Some(first)),
            // The editor writes a split's output before a name that both sides of a join have.
            [first, ..] if stream.is_some_and(|stream| stream.contains('@')) => Ok(Some(first)),
            [first, ..] => {
                let remedy = first
                    .streams
                    .iter()
                    .find(|stream| !found[1].has_passed(stream))
                    .unwrap_or(&first.streams[0]);
                Err(format!("Two columns are named '{name}'. Say which, as in '{remedy}@{name}'.").into())
            }
        }
    }

    /// `#item_1` is that of the outermost function.
    fn variable(&self, name: &str) -> Result<Typed> {
        let numbered =
            name.rsplit_once('_').and_then(|(own, level)| Some((own, level.parse::<usize>().ok()?)));
        let levels = self
            .variables
            .iter()
            .enumerate()
            .rev()
            .filter(|(at, _)| numbered.is_none_or(|own| own.1 == at + 1));
        let mut all = levels.flat_map(|(_, variables)| variables);
        let found = all.find(|own| same_name(own.name, numbered.map_or(name, |own| own.0)));
        let found = found.ok_or_else(|| {
            format!("There is no #{name} here. Only functions such as map() and filter() have one.")
        })?;
        Ok(Typed::column(&found.id, found.kind.clone()))
    }

    pub(super) fn expanding<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.expansions == DEEPEST_EXPANSION {
            return Err("A parameter or a function refers to itself. Mend its definition.".to_owned().into());
        }
        self.expansions += 1;
        let bound = bind(self);
        self.expansions -= 1;
        bound
    }

    /// Its value is an expression, which is bound where it is used.
    fn parameter(&mut self, name: &str) -> Result<Typed> {
        if let Some(value) = self.matched.as_ref().and_then(|matched| matched.parameter(name)) {
            return Ok(value);
        }
        let parameters = self.parameters.clone();
        let parameter = parameters.own.iter().find(|own| same_name(&own.name, name)).ok_or_else(|| {
            format!(
                "There is no parameter '{name}'.{}",
                hint(name, parameters.own.iter().map(|own| own.name.as_str()))
            )
        })?;
        let value = parameter.value.as_ref().ok_or_else(|| {
            Error::from(format!("The parameter '{name}' has no default. Give it a value in the activity."))
                .at(&parameter.place)
        })?;
        // A flowlet's argument is written in its caller's terms.
        if let Some(outer) = parameters.outer.clone().filter(|_| value.place.text != parameter.place.text) {
            self.parameters = outer;
        }
        let bound = self.expanding(|own| own.bind(value));
        self.parameters = parameters.clone();
        match bound {
            Ok(value) => Ok(value.to(&parameter.kind)?),
            // As in Data Factory.
            Err(error)
                if self.expansions == 0
                    && value.place.text != parameter.place.text
                    && !error.is_unsupported =>
            {
                let warning = format!(
                    "The parameter '{name}' is null, since its value is no valid expression where it is used. To pass text, put it between single quotes."
                );
                self.shared.warnings.extend((!self.shared.warnings.contains(&warning)).then_some(warning));
                Ok(Typed::null(parameter.kind.clone()))
            }
            Err(error) => Err(error),
        }
    }
}
