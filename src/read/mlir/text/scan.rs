//! Tokens, read on demand. Every method skips the space and comments before its token.

use std::sync::Arc;

use super::Parser;
use crate::error::{Error, Result, invalid};
use crate::tensor::mapped;

#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub offset: usize,
    lines_before: usize,
    line_start: usize,
    released: usize,
}

impl Cursor {
    pub fn line_and_column(self) -> (u32, u32) {
        let from_one = |count: usize| u32::try_from(count + 1).unwrap_or(u32::MAX);
        (from_one(self.lines_before), from_one(self.offset - self.line_start))
    }

    fn pass_newline(&mut self, offset: usize) {
        (self.lines_before, self.line_start) = (self.lines_before + 1, offset + 1);
    }
}

/// A number, before its type says what it means.
#[derive(Clone, Copy)]
pub enum Number {
    Int(i128),
    /// An integer, or the bits of a float.
    Hex(i128),
    Float(f64),
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

/// How much of a long text is mapped at a time.
pub const WINDOW: usize = 4 << 20;

/// Searches `text` a window at a time, and gives back the pages of those without a match.
pub fn search(text: &[u8], find: impl Fn(&[u8]) -> Option<usize>) -> Option<usize> {
    text.chunks(WINDOW).enumerate().find_map(|(index, window)| {
        let found = find(window);
        if found.is_none() {
            mapped::release(window);
        }
        Some(index * WINDOW + found?)
    })
}

impl<'a> Parser<'a> {
    /// Gives back the pages behind the cursor, once there are enough of them.
    pub(super) fn release_behind(&mut self) {
        if self.cursor.offset > self.cursor.released + WINDOW {
            mapped::release(&self.source[self.cursor.released..self.cursor.offset]);
            self.cursor.released = self.cursor.offset;
        }
    }

    /// The text from the cursor on, space included.
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.source[self.cursor.offset..]
    }

    pub(super) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.rest() {
                [b' ' | b'\t', ..] | [b'\r', b'\n', ..] => self.cursor.offset += 1,
                [b'\n' | b'\r', ..] => {
                    self.cursor.pass_newline(self.cursor.offset);
                    self.cursor.offset += 1;
                }
                [b'/', b'/', ..] => {
                    self.cursor.offset +=
                        memchr::memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len());
                }
                [byte, ..] => return Some(byte),
                [] => return None,
            }
        }
    }

    /// Moves to the next `byte`, or to the end.
    pub(super) fn skip_to(&mut self, byte: u8) {
        let stop = |text: &[u8]| memchr::memchr3(byte, b'\n', b'\r', text);
        while self.peek().is_some_and(|next| next != byte) {
            self.cursor.offset += search(self.rest(), stop).unwrap_or(self.rest().len());
            self.release_behind();
        }
    }

    pub(super) fn at(&mut self, token: &str) -> bool {
        let token = token.as_bytes();
        self.peek() == token.first().copied()
            && (token.len() == 1 || self.rest().starts_with(token))
    }

    /// At a `{` other than the one that opens the file's resources.
    pub(super) fn at_brace(&mut self) -> bool {
        self.at("{") && !self.at("{-#")
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let found = self.at(token);
        self.cursor.offset += if found { token.len() } else { 0 };
        found
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub(super) fn expected(&mut self, what: &str) -> Error {
        if self.peek().is_none() {
            return invalid!("expected {what}, but the text ends; is it cut short?");
        }
        let token = self.rest().iter().take(24).take_while(|byte| !byte.is_ascii_whitespace());
        let token: Vec<u8> = token.copied().collect();
        invalid!("expected {what}, found `{}`", String::from_utf8_lossy(&token))
    }

    /// The ASCII run of `length` bytes at the cursor.
    fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.rest()[..length];
        self.cursor.offset += length;
        std::str::from_utf8(taken).unwrap_or_default()
    }

    fn run_length(&self, from: usize, belongs: impl Fn(u8) -> bool) -> usize {
        from + self.rest()[from..].iter().take_while(|&&byte| belongs(byte)).count()
    }

    pub(super) fn try_word(&mut self) -> Option<&'a str> {
        self.peek().filter(|&byte| byte.is_ascii_alphabetic() || byte == b'_')?;
        Some(self.take(self.run_length(0, is_word_byte)))
    }

    pub(super) fn word(&mut self, what: &str) -> Result<&'a str> {
        self.try_word().ok_or_else(|| self.expected(what))
    }

    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        self.at(word)
            && !self.rest().get(word.len()).is_some_and(|&b| is_word_byte(b))
            && self.eat(word)
    }

    /// A name with its sigil: `%0`, `#loc1`, `!quant.uniform`, `^bb0`.
    pub(super) fn sigil_name(&mut self, sigil: &str) -> Result<&'a str> {
        if !self.at(sigil) {
            return Err(self.expected(&format!("a name that starts with `{sigil}`")));
        }
        let mut length = self.run_length(1, |byte| is_word_byte(byte) || byte == b'-');
        if self.rest()[length - 1..].starts_with(b"->") {
            length -= 1;
        }
        Ok(self.take(length))
    }

    /// A word or a string.
    pub(super) fn key(&mut self) -> Result<Arc<str>> {
        match self.try_word() {
            Some(word) => Ok(self.intern(word)),
            None => self.string(),
        }
    }

    pub(super) fn symbol(&mut self) -> Result<Arc<str>> {
        self.expect("@")?;
        self.key()
    }

    /// What stands between the quotes, escapes and all.
    pub(super) fn raw_string(&mut self) -> Result<&'a [u8]> {
        self.expect("\"")?;
        let (rest, mut end) = (self.rest(), 0);
        let special = |text: &[u8]| memchr::memchr3(b'"', b'\\', b'\n', text);
        while let Some(found) = rest.get(end..).and_then(|text| search(text, special)) {
            end += found;
            match rest[end] {
                b'"' => {
                    self.cursor.offset += end + 1;
                    return Ok(&rest[..end]);
                }
                b'\\' => end += 2,
                _ => break,
            }
        }
        Err(invalid!("a string has no closing quote; is the text cut short?"))
    }

    pub(super) fn string(&mut self) -> Result<Arc<str>> {
        let mut raw = self.raw_string()?;
        if !raw.contains(&b'\\') {
            return Ok(String::from_utf8_lossy(raw).into());
        }
        let mut bytes = Vec::with_capacity(raw.len());
        while !raw.is_empty() {
            let (byte, length) = match *raw {
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', byte @ (b'"' | b'\\'), ..] => (byte, 2),
                [b'\\', ..] => {
                    let [byte] = const_hex::decode_to_array(raw.get(1..3).unwrap_or_default())
                        .map_err(|_| invalid!("a string has an unknown escape"))?;
                    (byte, 3)
                }
                _ => (raw[0], 1),
            };
            bytes.push(byte);
            raw = &raw[length..];
        }
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    pub(super) fn at_number(&mut self) -> bool {
        matches!(self.peek(), Some(b'0'..=b'9' | b'-'))
    }

    pub(super) fn number(&mut self) -> Result<Number> {
        if !self.at_number() {
            return Err(self.expected("a number"));
        }
        let (start, sign) = (self.cursor, usize::from(self.at("-")));
        let number = if self.rest()[sign..].starts_with(b"0x") {
            let text = self.take(self.run_length(sign + 2, |byte| byte.is_ascii_hexdigit()));
            let magnitude = i128::from_str_radix(&text[sign + 2..], 16).ok();
            magnitude.map(|value| Number::Hex(if sign == 1 { -value } else { value }))
        } else {
            let whole = self.run_length(sign, |byte| byte.is_ascii_digit());
            if matches!(self.rest().get(whole), Some(b'.' | b'e' | b'E')) {
                let in_float =
                    |byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-');
                self.take(self.run_length(whole, in_float)).parse().ok().map(Number::Float)
            } else {
                self.take(whole).parse().ok().map(Number::Int)
            }
        };
        number.ok_or_else(|| {
            self.cursor = start;
            self.expected("a number")
        })
    }

    /// Decimal digits alone, so that `0x4xf32` starts with a size of 0.
    pub(super) fn unsigned<T: std::str::FromStr>(&mut self) -> Result<T> {
        self.peek();
        let start = self.cursor;
        self.take(self.run_length(0, |byte| byte.is_ascii_digit())).parse().map_err(|_| {
            self.cursor = start;
            self.expected("a size")
        })
    }

    pub(super) fn integer(&mut self) -> Result<i64> {
        match self.number()? {
            Number::Int(value) | Number::Hex(value) => {
                value.try_into().map_err(|_| invalid!("{value} does not fit in 64 bits"))
            }
            Number::Float(value) => Err(invalid!("expected an integer, found {value:?}")),
        }
    }

    /// Items between commas, up to and including `close`.
    pub(super) fn list_until<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.at(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    pub(super) fn list<T>(
        &mut self,
        brackets: &str,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(&brackets[..1])?;
        self.list_until(&brackets[1..], item)
    }

    /// Runs `parse` between a pair of `brackets`.
    pub(super) fn between<T>(
        &mut self,
        brackets: &str,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.expect(&brackets[..1])?;
        let parsed = parse(self)?;
        self.expect(&brackets[1..])?;
        Ok(parsed)
    }

    /// Skips a `<...>` if one follows.
    pub(super) fn skip_parameters(&mut self) -> Result<()> {
        if self.eat("<") { self.skip_to_close() } else { Ok(()) }
    }

    /// Skips past the `>` that closes an open `<`.
    pub(super) fn skip_to_close(&mut self) -> Result<()> {
        let mut open = 1usize;
        while open > 0 {
            match self.peek() {
                None => return Err(self.expected("`>`")),
                Some(b'"') => drop(self.raw_string()?),
                _ if self.eat("->") || self.eat(">=") || self.eat("<=") => {}
                Some(byte) => {
                    open = open + usize::from(byte == b'<') - usize::from(byte == b'>');
                    self.cursor.offset += 1;
                }
            }
        }
        Ok(())
    }
}
