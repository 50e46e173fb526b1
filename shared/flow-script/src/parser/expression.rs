//! Reads expressions.

use datafusion::common::ScalarValue;

use super::cursor::Cursor;
use crate::syntax::{Argument, Expr, Node};
use crate::{Place, Result};

/// Each with its function, and how tightly it binds. A sign comes before any that starts it.
const OPERATORS: [(&str, &str, u8); 18] = [
    ("||", "or", 1),
    ("&&", "and", 2),
    ("|", "bitwiseOr", 3),
    ("^", "bitwiseXor", 4),
    ("&", "bitwiseAnd", 5),
    ("===", "===", 6),
    ("==", "equals", 6),
    ("!=", "notEquals", 6),
    ("<=>", "equalsIgnoreCase", 6),
    ("<=", "lesserOrEqual", 7),
    (">=", "greaterOrEqual", 7),
    ("<", "lesser", 7),
    (">", "greater", 7),
    ("+", "add", 8),
    ("-", "minus", 8),
    ("*", "multiply", 9),
    ("/", "divide", 9),
    ("%", "mod", 9),
];

fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Node {
    Node::Call(name.to_owned(), arguments.into_iter().map(Argument::Plain).collect())
}

impl Cursor<'_> {
    fn finish(&self, node: Node, place: Place) -> Result<Expr> {
        let depth = 1 + node.children().iter().map(|child| child.depth).max().unwrap_or(0);
        self.check_depth(depth).map(|()| Expr { node, place, depth })
    }

    pub fn expression(&mut self) -> Result<Expr> {
        let (value, place) = (self.operation(0)?, self.place()?);
        if !self.eat("?")? {
            return Ok(value);
        }
        let typed = Node::Typed(value.into(), self.kind()?);
        self.finish(typed, place)
    }

    /// With the operators that bind more tightly than `loosest`.
    fn operation(&mut self, loosest: u8) -> Result<Expr> {
        let mut left = self.nested(Self::unary)?;
        loop {
            let place = self.place()?;
            let found = OPERATORS
                .iter()
                .find(|(sign, ..)| self.rest.starts_with(sign) && !self.rest.starts_with("->"));
            let Some(&(sign, function, level)) = found.filter(|(.., level)| *level > loosest) else {
                return Ok(left);
            };
            self.advance(sign.len());
            let node = call(function, [left, self.operation(level)?]);
            left = self.finish(node, place)?;
        }
    }

    fn unary(&mut self) -> Result<Expr> {
        let place = self.place()?;
        for (sign, function) in [("!", "not"), ("-", "negate")] {
            if self.number_length() == 0 && self.eat(sign)? {
                let node = call(function, [self.nested(Self::unary)?]);
                return self.finish(node, place);
            }
        }
        let node = self.primary()?;
        let mut value = self.finish(node, place)?;
        loop {
            let place = self.place()?;
            let node = if self.eat(".")? {
                Node::Member(value.into(), self.required_name("a member's name")?)
            } else if self.eat("[")? {
                let index = self.expression()?;
                self.expect("]").map(|()| call("at", [value, index]))?
            } else {
                return Ok(value);
            };
            value = self.finish(node, place)?;
        }
    }

    fn primary(&mut self) -> Result<Node> {
        if self.number_length() > 0 {
            return self.number().map(Node::Literal);
        }
        let signs = ["@(", "(", "[", "'", "`", "\"", "$$", "$", ":", "#"];
        let sign = signs
            .into_iter()
            .find(|sign| self.rest.starts_with(sign))
            .inspect(|sign| _ = self.advance(sign.len()));
        Ok(match sign {
            Some("@(") => Node::Structure(self.list(")", Self::argument)?),
            Some("(") => {
                let inner = self.expression()?;
                self.expect(")").map(|()| inner.node)?
            }
            Some("[") => self.array_or_map()?,
            Some("'") => Node::Literal(self.quoted('\'')?.into()),
            Some("`") => Node::Literal(self.quoted('`')?.into()),
            Some("\"") => self.interpolated()?,
            Some("$$") => Node::Parameter("$".to_owned()),
            Some("$") => Node::Parameter(self.required_name("a parameter's name")?),
            Some(":") => Node::Local(self.required_name("a local's name")?),
            Some(_) => Node::Variable(self.required_name("a variable, such as #item")?),
            None => self.named()?,
        })
    }

    fn named(&mut self) -> Result<Node> {
        let is_word = !self.rest.starts_with('{');
        let mut name = self.required_name("an expression")?;
        if is_word && self.eat("(")? {
            return Ok(Node::Call(name, self.list(")", Self::argument)?));
        } else if self.eat("#")? {
            let function = self.required_name("a function of a cache sink, such as lookup")?;
            self.expect("(")?;
            return Ok(Node::Cached { sink: name, function, arguments: self.list(")", Self::argument)? });
        }
        let mut streams = Vec::new();
        while self.eat("@")? {
            streams.push(std::mem::replace(&mut name, self.required_name("a column's name")?));
        }
        let is_constant = is_word
            && streams.is_empty()
            && ["true", "false", "null"].contains(&name.to_lowercase().as_str());
        Ok(if is_constant {
            call(&name, [])
        } else {
            Node::Column { stream: (!streams.is_empty()).then(|| streams.join("@")), name }
        })
    }

    fn array_or_map(&mut self) -> Result<Node> {
        let items = self.list("]", |own| {
            Ok((own.expression()?, if own.eat("->")? { Some(own.expression()?) } else { None }))
        })?;
        let pairs = items.iter().filter(|(_, value)| value.is_some()).count();
        if pairs != 0 && pairs != items.len() {
            return Err(self.error("In a map, every item is KEY -> VALUE."));
        }
        let values = items.into_iter().flat_map(|(first, second)| [first].into_iter().chain(second));
        Ok(call(if pairs == 0 { "array" } else { "associate" }, values))
    }

    /// What follows a double quote.
    fn interpolated(&mut self) -> Result<Node> {
        let (mut parts, place) = (Vec::new(), self.here());
        loop {
            let (text, end) = self.text_until(&['"', '{'])?;
            if end == '"' && parts.is_empty() {
                return Ok(Node::Literal(text.into()));
            }
            parts.push(self.finish(Node::Literal(text.into()), place.clone())?);
            if end == '"' {
                return Ok(call("concat", parts));
            }
            let value = call("toString", [self.expression()?]);
            parts.push(self.expect("}").and_then(|()| self.finish(value, place.clone()))?);
        }
    }

    /// That of the number which starts here, with its sign and its suffix, or else 0.
    fn number_length(&self) -> usize {
        let unsigned = self.rest.strip_prefix('-').unwrap_or(self.rest);
        if !unsigned.strip_prefix('.').unwrap_or(unsigned).starts_with(|next: char| next.is_ascii_digit()) {
            return 0;
        }
        let is_part = |&(at, next): &(usize, char)| {
            let is_exponent = ['+', '-'].contains(&next)
                && unsigned[..at].ends_with(['e', 'E'])
                && !unsigned.starts_with("0x");
            next.is_alphanumeric() || next == '.' || is_exponent
        };
        self.rest.len() - unsigned.len()
            + unsigned.char_indices().find(|own| !is_part(own)).map_or(unsigned.len(), |(at, _)| at)
    }

    fn number(&mut self) -> Result<ScalarValue> {
        let invalid = self.error("This is no number. Put a name that starts with a digit between braces.");
        let text = self.advance(self.number_length()).to_ascii_lowercase();
        let (digits, is_long) =
            text.strip_suffix('l').map_or((text.as_str(), false), |digits| (digits, true));
        let whole = match digits.split_once("0x") {
            Some((sign @ ("" | "-"), digits)) => i64::from_str_radix(&format!("{sign}{digits}"), 16),
            _ => digits.parse(),
        };
        match (whole, text.strip_suffix('f')) {
            (Ok(whole), _) => {
                Some(i32::try_from(whole).ok().filter(|_| !is_long).map_or(whole.into(), ScalarValue::from))
            }
            (_, Some(digits)) => digits.parse::<f32>().ok().map(ScalarValue::from),
            _ => text.strip_suffix('d').unwrap_or(&text).parse::<f64>().ok().map(ScalarValue::from),
        }
        .ok_or(invalid)
    }
}
