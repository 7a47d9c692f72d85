//! `--input-shape`.

use itertools::Itertools;

use crate::error::{Error, Result};
use crate::options::{InputShape, Options};
use crate::tensor::{Dim, Shape};

/// Gives inputs the sizes that the user asked for, and notices requests that fit no input.
pub struct Pins<'a> {
    requests: &'a [InputShape],
    is_used: Vec<bool>,
    input_names: Vec<String>,
}

impl<'a> Pins<'a> {
    pub fn new(options: &'a Options) -> Self {
        let requests = &options.input_shapes;
        Self { requests, is_used: vec![false; requests.len()], input_names: Vec::new() }
    }

    /// The shape to use for an input that the source declares as `shape`, `None` for an unknown rank.
    pub fn apply(
        &mut self,
        position: usize,
        name: &str,
        mut shape: Option<Shape>,
    ) -> Result<Option<Shape>> {
        self.input_names.push(name.to_owned());
        for (request, is_used) in self.requests.iter().zip(&mut self.is_used) {
            if request.name == name || request.name.parse() == Ok(position) {
                *is_used = true;
                shape = Some(pinned(request, shape)?);
            }
        }
        Ok(shape)
    }

    pub fn finish(self) -> Result<()> {
        let Some((request, _)) =
            self.requests.iter().zip(self.is_used).find(|(_, is_used)| !is_used)
        else {
            return Ok(());
        };
        let names = self.input_names.iter().unique().join(", ");
        Err(Error::Usage(format!(
            "--input-shape names {}, but the inputs are: {names}",
            request.name
        )))
    }
}

fn pinned(request: &InputShape, declared: Option<Shape>) -> Result<Shape> {
    let mut shape =
        declared.unwrap_or_else(|| request.sizes.iter().map(|_| Dim::unknown()).collect());
    let contradicts = |(dim, size): (&Dim, &Option<u32>)| {
        dim.fixed().zip(*size).is_some_and(|(a, b)| a != i64::from(b))
    };
    if shape.len() != request.sizes.len() || shape.iter().zip(&request.sizes).any(contradicts) {
        let sizes =
            shape.iter().map(|dim| dim.fixed().map_or("?".to_owned(), |size| size.to_string()));
        return Err(Error::Usage(format!(
            "--input-shape does not fit {}, whose shape is [{}]: only the sizes marked ? can be chosen",
            request.name,
            sizes.format(",")
        )));
    }
    for (dim, size) in shape.iter_mut().zip(&request.sizes) {
        if let Some(size) = size {
            *dim = i64::from(*size).into();
        }
    }
    Ok(shape)
}
