//! Errors as the user sees them, each with its line of source.

use std::fs;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use itertools::Itertools;

use crate::error::{Error, Location, Printable, Problem};
use crate::read::files;

/// How many places are listed for problems that read the same.
const PLACES_SHOWN: usize = 3;

/// How many different problems are shown with their source line.
const EXCERPTS_SHOWN: usize = 20;

/// How many bytes of a line are shown on each side of the column. One line may hold a whole weight.
const EXCERPT_REACH: usize = 80;

/// `model` is the input's path: source lines are quoted only from files in its folder.
pub fn render(error: &Error, model: Option<&Path>, colour: bool) -> String {
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    let problems = error.problems();
    if problems.is_empty() {
        return renderer
            .render(&[Group::with_title(Level::ERROR.primary_title(error.to_string()))]);
    }
    let alike = problems.iter().into_group_map_by(|problem| &problem.message);
    let kinds = problems.iter().map(|problem| &problem.message).unique().enumerate();
    let reports = kinds.map(|(index, message)| {
        renderer.render(&[report(&alike[message], model.filter(|_| index < EXCERPTS_SHOWN))])
    });
    reports.format("\n\n").to_string()
}

/// One message for `problems`, which differ only in their places.
fn report(problems: &[&Problem], model: Option<&Path>) -> Group<'static> {
    let Problem { message, location, advice } = problems[0];
    let mut group = Group::with_title(Level::ERROR.primary_title(Printable(message).to_string()));
    let mut places = problems
        .iter()
        .map(|problem| &problem.location)
        .filter(|place| !place.is_unknown())
        .unique();
    if let Some((line, column)) = model.and_then(|model| excerpt(location, model)) {
        let mark = AnnotationKind::Primary.span(column..line.ceil_char_boundary(column + 1));
        let snippet = Snippet::source(line).line_start(location.line as usize).annotation(mark);
        group = group.element(snippet);
    }
    for (index, place) in places.by_ref().take(PLACES_SHOWN).enumerate() {
        let label = if index == 0 { "at" } else { "and" };
        group = group.element(Level::NOTE.with_name(label).message(place.to_string()));
    }
    if let more @ 1.. = places.count() {
        group = group.element(Level::NOTE.with_name("and").message(format!("{more} more")));
    }
    match advice {
        Some(advice) => {
            group.element(Level::HELP.message(advice.lines().map(Printable).join("\n")))
        }
        None => group,
    }
}

/// The part of the line that is around the column, and the column's offset in it.
fn excerpt(location: &Location, model: &Path) -> Option<(String, usize)> {
    let skipped = (location.line as usize).checked_sub(1)?;
    let text = files::text(files::map(&quotable(location.file.as_deref(), model)?).ok()?);
    let start =
        if skipped == 0 { 0 } else { memchr::memchr_iter(b'\n', &text).nth(skipped - 1)? + 1 };
    let rest = &text[start..];
    let column = (location.column as usize).saturating_sub(1);
    let (before, after) = rest.split_at(column.min(rest.len()));
    if before.contains(&b'\n') {
        return None;
    }
    let after = after[..after.len().min(EXCERPT_REACH + 1)].split(|&byte| byte == b'\n').next()?;
    let after = after.trim_ascii_end();
    let shown =
        |bytes: &[u8]| Printable(&String::from_utf8_lossy(bytes).replace('\t', " ")).to_string();
    let ellipsis = |part: &[u8]| if part.len() > EXCERPT_REACH { "..." } else { "" };
    let left = format!(
        "{}{}",
        ellipsis(before),
        shown(&before[before.len().saturating_sub(EXCERPT_REACH)..])
    );
    let is_text = !before.contains(&0) && !after.contains(&0);
    is_text.then(|| (format!("{left}{}{}", shown(after), ellipsis(after)), left.len()))
}

/// The file that a location names, if it is in the model's folder: a model may name any file at all.
fn quotable(file: Option<&str>, model: &Path) -> Option<PathBuf> {
    let model = fs::canonicalize(model).ok()?;
    let folder = if model.is_dir() { &model } else { model.parent()? };
    let Some(file) = file else { return model.is_file().then_some(model) };
    let found = [PathBuf::from(file), folder.join(file)]
        .into_iter()
        .filter_map(|path| fs::canonicalize(path).ok());
    found.into_iter().find(|path| path.starts_with(folder) && path.is_file())
}
