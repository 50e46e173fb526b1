//! A script as it is written.

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use gristmill_expression::same_name;

use crate::Place;

#[derive(Default)]
pub(crate) struct Script {
    pub parameters: Vec<Parameter>,
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub(crate) struct Parameter {
    pub name: String,
    pub kind: DataType,
    pub value: Option<Expr>,
    pub place: Place,
}

/// One of a library's.
pub(crate) struct Function {
    pub name: String,
    pub takes: Vec<DataType>,
    pub kind: DataType,
    pub body: Expr,
}

#[derive(Clone)]
pub(crate) struct Step {
    /// Each is a step's name, or `STEP@OUTPUT`.
    pub inputs: Vec<String>,
    pub kind: String,
    pub arguments: Vec<Argument>,
    pub name: String,
    /// Those of a split or a flowlet.
    pub outputs: Vec<String>,
    pub place: Place,
}

#[derive(Clone)]
pub(crate) enum Argument {
    /// `name: value`
    Option(String, Expr),
    /// `name as type`. Its metadata may have a format.
    Column(Field),
    /// `name = value`
    Assignment(Expr, Expr),
    /// `name := value`
    Local(String, Expr),
    /// An expression, or a clause such as `groupBy(...)`.
    Plain(Expr),
}

#[derive(Clone)]
pub(crate) struct Expr {
    pub node: Node,
    pub place: Place,
    /// How many levels it has.
    pub depth: usize,
}

/// Operators, indexes, arrays, maps and interpolated strings are calls.
#[derive(Clone)]
pub(crate) enum Node {
    Literal(ScalarValue),
    Column {
        stream: Option<String>,
        name: String,
    },
    /// `$name`, and in a pattern also `$$` and `$1`.
    Parameter(String),
    /// `:name`
    Local(String),
    /// `#item`
    Variable(String),
    Call(String, Vec<Argument>),
    /// `sink#function(...)`
    Cached {
        sink: String,
        function: String,
        arguments: Vec<Argument>,
    },
    Member(Box<Expr>, String),
    /// `@(...)`
    Structure(Vec<Argument>),
    /// `value ? type`
    Typed(Box<Expr>, DataType),
}

impl Argument {
    pub fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Option(_, value) | Self::Local(_, value) | Self::Plain(value) => vec![value],
            Self::Assignment(name, value) => vec![name, value],
            Self::Column(_) => Vec::new(),
        }
    }

    /// Its own arguments, if it is the clause `name(...)`.
    pub fn clause(&self, name: &str) -> Option<&[Argument]> {
        match self {
            Self::Plain(Expr { node: Node::Call(own, arguments), .. }) if same_name(own, name) => {
                Some(arguments)
            }
            _ => None,
        }
    }
}

impl Node {
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Call(_, arguments) | Self::Cached { arguments, .. } | Self::Structure(arguments) => {
                arguments.iter().flat_map(Argument::expressions).collect()
            }
            Self::Member(inner, _) | Self::Typed(inner, _) => vec![inner],
            _ => Vec::new(),
        }
    }
}

impl Expr {
    /// The name that it has in a mapping that gives it none.
    pub fn own_name(&self) -> Option<&str> {
        match &self.node {
            Node::Column { name, .. } | Node::Member(_, name) => Some(name),
            _ => None,
        }
    }

    pub fn visit<'a>(&'a self, each: &mut impl FnMut(&'a Node)) {
        each(&self.node);
        self.node.children().into_iter().for_each(|child| child.visit(each));
    }
}

impl Step {
    pub fn is(&self, kind: &str) -> bool {
        same_name(&self.kind, kind)
    }

    pub fn option(&self, name: &str) -> Option<&Expr> {
        self.arguments.iter().find_map(|argument| match argument {
            Argument::Option(own, value) if same_name(own, name) => Some(value),
            _ => None,
        })
    }

    pub fn clause(&self, name: &str) -> Option<&[Argument]> {
        self.arguments.iter().find_map(|argument| argument.clause(name))
    }

    /// The columns of a clause such as `output(...)`.
    pub fn declared(&self, clause: &str) -> Vec<Field> {
        let columns = self.clause(clause).into_iter().flatten();
        columns
            .filter_map(|own| if let Argument::Column(field) = own { Some(field.clone()) } else { None })
            .collect()
    }
}
