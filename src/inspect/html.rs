//! An inspection as one page that needs no script and no network.

use std::fmt::{self, Write};

use indicatif::{DecimalBytes, HumanCount};
use itertools::Itertools;

use super::drawing::{BOX, Drawing, MOST_LAYERS};
use super::{Inspection, Layer, share};
use crate::error::Printable;

const LAYERS_LISTED: usize = 25;

/// Text that stays text, in an element or an attribute.
fn text(raw: &str) -> String {
    html_escape::encode_quoted_attribute(&Printable(raw).to_string()).into_owned()
}

fn list(lines: &[String]) -> String {
    format!("<ul>{}</ul>", lines.iter().map(|line| format!("<li>{}</li>", text(line))).join(""))
}

impl Inspection {
    pub fn to_html(&self, title: &str) -> String {
        let mut page = String::new();
        self.write_page(&mut page, &text(title)).map(|()| page).unwrap_or_default()
    }

    fn write_page(&self, page: &mut String, title: &str) -> fmt::Result {
        let head = include_str!("head.html");
        write!(
            page,
            "{head}<title>{title}</title>\n<aside><h1>{title}</h1><p>{}</p>",
            self.headline()
        )?;
        page.push_str(include_str!("legend.html"));
        for (key, lines) in self.interfaces() {
            writeln!(page, "<h2>Signature {}</h2>{}", text(key), list(&lines))?;
        }
        writeln!(page, "<h2>Heaviest layers</h2><table><tr><th>Arithmetic<th>Weights<th>Op")?;
        let total = self.total(|layer| layer.arithmetic);
        for ((graph, index), layer) in self.heaviest(LAYERS_LISTED) {
            let (percent, bytes) =
                (100.0 * share(layer.arithmetic, total), DecimalBytes(layer.weight_bytes));
            let result =
                layer.outputs.first().and_then(|ty| Some(&ty[ty.find('[')?..])).unwrap_or_default();
            let (name, operator) = (text(&layer.name), text(&layer.operator));
            writeln!(
                page,
                "<tr><td>{percent:.1}%<td>{bytes}<td><a href=\"#op-{graph}-{index}\" title=\"{name}\">{operator}</a> {result}"
            )?;
        }
        page.push_str("</table>");
        for (delegate, lines) in self.leftovers() {
            let verdict = if lines.is_empty() { "takes every op" } else { "leaves behind" };
            writeln!(page, "<h2>{delegate} {verdict}</h2>{}", list(&lines))?;
        }
        writeln!(page, "<h2>Ops</h2><p>{}</p></aside>\n<main>", text(&self.operator_counts()))?;
        let greatest = self.layers().map(|(_, layer)| layer.arithmetic).max().unwrap_or(0);
        for (number, subgraph) in self.subgraphs.iter().enumerate() {
            writeln!(page, "<h2>Subgraph {number}: {}</h2>", text(&subgraph.name))?;
            match Drawing::new(&subgraph.layers) {
                Some(drawing) => write_graph(page, number, &subgraph.layers, &drawing, greatest)?,
                None => writeln!(
                    page,
                    "<p>It has {} ops; 1 to {MOST_LAYERS} are drawn.</p>",
                    subgraph.layers.len()
                )?,
            }
        }
        writeln!(page, "</main>")
    }
}

fn write_graph(
    page: &mut String,
    number: usize,
    layers: &[Layer],
    drawing: &Drawing,
    greatest: u64,
) -> fmt::Result {
    let extent = |along: fn(&(f64, f64)) -> f64, margin: f64| {
        let (low, high) =
            drawing.centres.iter().map(along).minmax().into_option().unwrap_or_default();
        (low - margin, high - low + 2.0 * margin)
    };
    let ((left, width), (top, height)) = (extent(|at| at.0, BOX.0), extent(|at| at.1, BOX.1));
    writeln!(
        page,
        "<svg width=\"{width:.0}\" height=\"{height:.0}\" viewBox=\"{left:.0} {top:.0} {width:.0} {height:.0}\">"
    )?;
    for (class, paths) in [("route", &drawing.routes), ("shortcut", &drawing.shortcuts)] {
        paths
            .iter()
            .try_for_each(|path| writeln!(page, "<path class=\"{class}\" d=\"{path}\"/>"))?;
    }
    for (index, (layer, (x, y))) in layers.iter().zip(&drawing.centres).enumerate() {
        let refusals = [("XNNPACK", layer.not_on_xnnpack), ("GPU", layer.not_on_gpu)];
        let refusals =
            refusals.iter().filter_map(|(delegate, reason)| Some((delegate, (*reason)?)));
        let classes = refusals.clone().map(|(delegate, _)| format!(" not-{delegate}")).join("");
        let details = [
            layer.name.clone(),
            format!("takes {}", layer.inputs.join(", ")),
            format!(
                "arithmetic {}, weights {}",
                HumanCount(layer.arithmetic),
                DecimalBytes(layer.weight_bytes)
            ),
        ];
        let details = details
            .into_iter()
            .chain(refusals.map(|(delegate, reason)| format!("not on {delegate}: {reason}")));
        writeln!(
            page,
            "<g id=\"op-{number}-{index}\" class=\"op{classes}\" style=\"--cost:{:.2}\" transform=\"translate({x:.0} {y:.0})\">\
             <title>{}</title><rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\" rx=\"5\"/>\
             <text y=\"-3\">{}</text><text y=\"11\" class=\"type\">{}</text></g>",
            share(layer.arithmetic, greatest).sqrt(),
            details.map(|line| text(&line)).join("\n"),
            -BOX.0 / 2.0,
            -BOX.1 / 2.0,
            BOX.0,
            BOX.1,
            text(&layer.operator),
            layer.outputs.first().map_or("", String::as_str),
        )?;
    }
    writeln!(page, "</svg>")
}
