//! `loc(...)`.

use super::Parser;
use crate::error::{Location, Result};
use crate::read::mlir::normalize::{named, prefer_user_frame};

impl Parser<'_> {
    /// Unknown if none follows.
    pub(super) fn trailing_location(&mut self) -> Result<Location> {
        if self.eat_word("loc") {
            self.between("()", Self::location)
        } else {
            Ok(Location::default())
        }
    }

    fn location(&mut self) -> Result<Location> {
        if self.at("#") {
            let name = self.sigil_name("#")?;
            return Ok(self.location_aliases.get(name).cloned().unwrap_or_default());
        }
        self.nested(|parser| match parser.try_word() {
            None => parser.name_or_line(),
            Some("unknown") => Ok(Location::default()),
            Some("callsite") => parser.between("()", |parser| {
                let callee = parser.location()?;
                parser.expect("at")?;
                Ok(prefer_user_frame(callee, parser.location()?))
            }),
            Some("fused") => {
                parser.skip_parameters()?;
                let parts = parser.list("[]", Self::location)?;
                Ok(parts.into_iter().reduce(prefer_user_frame).unwrap_or_default())
            }
            Some(_) => Err(parser.expected("a location")),
        })
    }

    /// `"name"`, `"name"(child)`, or `"file":1:2`, which may end in `to 3:4` or `to :4`.
    fn name_or_line(&mut self) -> Result<Location> {
        let text = self.string()?;
        if !self.eat(":") {
            let child = self.at("(").then(|| self.between("()", Self::location)).transpose()?;
            return Ok(named(text, child.unwrap_or_default()));
        }
        let line = self.unsigned()?;
        let column = if self.eat(":") { self.unsigned()? } else { 0 };
        if self.eat_word("to") {
            while self.eat(":") || self.at_number() {
                self.unsigned::<u32>()?;
            }
        }
        Ok(Location { name: None, file: Some(text), line, column })
    }
}
