//! Reads scripts and libraries. No word is reserved, so it decides by what follows a word.

mod cursor;
mod expression;
#[cfg(test)]
mod tests;

use cursor::Cursor;
use datafusion::arrow::datatypes::{DataType, Field};
use gristmill_flow_functions::types;

use crate::Result;
use crate::syntax::{Argument, Expr, Function, Parameter, Script, Step};

/// `origin` names the text in errors.
pub(crate) fn script(origin: &str, text: &str) -> Result<Script> {
    let (mut cursor, mut script) = (Cursor::new(origin, text)?, Script::default());
    while !cursor.is_at_end()? {
        if cursor
            .attempt(|own| Ok((own.word()? == Some("parameters") && own.eat("{")?).then_some(())))?
            .is_some()
        {
            script.parameters.extend(cursor.list("}", Cursor::parameter)?);
        } else {
            script.steps.push(cursor.step()?);
        }
    }
    Ok(script)
}

pub(crate) fn library(origin: &str, text: &str) -> Result<Vec<Function>> {
    let (mut cursor, mut functions) = (Cursor::new(origin, text)?, Vec::new());
    while !cursor.is_at_end()? {
        let name = cursor.required_name("a function's name")?;
        cursor.expect("(")?;
        let takes = cursor.list(")", Cursor::kind)?;
        cursor.expect("as")?;
        let kind = cursor.kind()?;
        cursor.expect("=")?;
        functions.push(Function { name, takes, kind, body: cursor.expression()? });
        cursor.eat(",")?;
    }
    Ok(functions)
}

pub(crate) fn expression(origin: &str, text: &str) -> Result<Expr> {
    let mut cursor = Cursor::new(origin, text)?;
    let whole = cursor.expression()?;
    if cursor.is_at_end()? { Ok(whole) } else { Err(cursor.expected("an operator, or the end")) }
}

impl Cursor<'_> {
    fn parameter(&mut self) -> Result<Parameter> {
        let (place, name) = (self.place()?, self.required_name("a parameter's name")?);
        self.expect("as")?;
        let kind = self.kind()?;
        let value = if self.eat("(")? { self.list(")", Self::expression)?.pop() } else { None };
        Ok(Parameter { name, kind, value, place })
    }

    fn stream(&mut self) -> Result<String> {
        let name = self.required_name("a step")?;
        Ok(if self.eat("@")? {
            format!("{name}@{}", self.required_name("one of its outputs")?)
        } else {
            name
        })
    }

    fn step(&mut self) -> Result<Step> {
        let (place, mut inputs) = (self.place()?, vec![self.stream()?]);
        while self.eat(",")? {
            inputs.push(self.stream()?);
        }
        let kind = match inputs.len() == 1 && self.has("(")? {
            true => inputs.remove(0),
            false => self.required_name("a transformation, such as derive(...)")?,
        };
        self.expect("(")?;
        let arguments = self.list(")", Self::argument)?;
        self.expect("~>")?;
        let name = self.required_name("the step's name")?;
        let outputs = if self.eat("@(")? {
            self.list(")", |own| own.required_name("an output's name"))?
        } else {
            Vec::new()
        };
        Ok(Step { inputs, kind, arguments, name, outputs, place })
    }

    fn argument(&mut self) -> Result<Argument> {
        let labelled = self.attempt(|own| {
            let Some(name) = own.name()? else { return Ok(None) };
            Ok(match () {
                () if own.eat(":=")? => Some(Argument::Local(name, own.expression()?)),
                () if own.eat(":")? => Some(Argument::Option(name, own.expression()?)),
                () if own.word()? == Some("as") => Some(Argument::Column(own.column(name)?)),
                () => None,
            })
        })?;
        if let Some(argument) = labelled {
            return Ok(argument);
        }
        let first = self.expression()?;
        Ok(if self.eat("=")? {
            Argument::Assignment(first, self.expression()?)
        } else {
            Argument::Plain(first)
        })
    }

    /// What follows `name as`.
    fn column(&mut self, name: String) -> Result<Field> {
        let field = types::field(name, self.kind()?);
        let format = if self.eat("'")? { Some(self.quoted('\'')?) } else { None };
        Ok(field.with_metadata(format.map(|format| (types::FORMAT.to_owned(), format)).into_iter().collect()))
    }

    fn kind(&mut self) -> Result<DataType> {
        self.nested(|own| {
            let mut kind = if own.eat("(")? {
                let member = |own: &mut Self| {
                    let name = own.required_name("a member's name")?;
                    own.expect("as").and_then(|()| own.column(name))
                };
                DataType::Struct(own.list(")", member)?.into())
            } else if own.eat("[")? {
                let key = own.kind()?;
                let value = own.expect(",").and_then(|()| own.kind())?;
                own.expect("]").map(|()| types::map(key, value))?
            } else {
                own.plain_kind()?
            };
            let mut levels = 0;
            while own.eat("[]")? {
                (kind, levels) = (types::list(kind), levels + 1);
                own.check_depth(levels)?;
            }
            Ok(kind)
        })
    }

    fn plain_kind(&mut self) -> Result<DataType> {
        let unknown = self.expected("a type, such as string, integer or decimal(10,2)");
        let Some(word) = self.word()? else { return Err(unknown) };
        if !word.eq_ignore_ascii_case("decimal") {
            return types::named(word).ok_or(unknown);
        }
        // A parameter's default may follow in brackets too.
        let digits = self.attempt(|own| {
            let precision =
                if own.eat("(")? { own.word()?.and_then(|digits| digits.parse::<u8>().ok()) } else { None };
            let scale =
                if own.eat(",")? { own.word()?.and_then(|digits| digits.parse::<u8>().ok()) } else { None };
            Ok(precision.zip(scale).filter(|_| own.eat(")").is_ok_and(|is_closed| is_closed)))
        })?;
        match digits.unwrap_or((10, 0)) {
            (precision @ 1..=types::MOST_DIGITS, scale) if scale <= precision => {
                Ok(DataType::Decimal128(precision, scale as i8))
            }
            _ => Err(self.error("A decimal has a precision from 1 to 38, and a scale that is no greater.")),
        }
    }
}
