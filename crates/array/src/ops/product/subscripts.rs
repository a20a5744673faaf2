//! Reads the subscripts of an Einstein sum, and matches them with the operands' shapes.

use crate::ErrorKind::{self, Shape, Value};

/// A kind of error, and what completes the sentence "the subscripts ...".
type Fault = (ErrorKind, String);

/// Names an axis. The axes under `...` come first, and then the letters in ASCII order.
pub(super) type Label = u8;

/// The labels below this are for the axes that `...` stands for.
const UNNAMED: Label = b'A';

pub(super) const LABELS: usize = 128;

/// A set of labels, a bit for each.
pub(super) type Labels = u128;

pub(super) fn set_of(labels: &[Label]) -> Labels {
    labels.iter().fold(0, |set, &label| set | 1 << label)
}

pub(super) fn members(set: Labels) -> impl Iterator<Item = Label> {
    (0..LABELS as Label).filter(move |label| set >> label & 1 == 1)
}

#[derive(Debug, PartialEq)]
pub(super) struct Subscripts {
    /// A label for each axis of each operand.
    pub inputs: Vec<Vec<Label>>,
    pub output: Vec<Label>,
    /// By label. An operand's own axis has this extent, or else one.
    pub extents: [usize; LABELS],
}

impl Subscripts {
    pub fn parse(text: &str, shapes: &[&[usize]]) -> Result<Self, Fault> {
        let text: String = text.split_whitespace().collect();
        let (terms, output) = text.split_once("->").map_or((&text[..], None), |(terms, output)| (terms, Some(output)));
        let terms: Vec<&str> = terms.split(',').collect();
        if terms.len() != shapes.len() {
            return Err((Value, format!("are for {} operands, and there are {}", terms.len(), shapes.len())));
        }
        let mut inputs = Vec::new();
        for (term, shape) in terms.into_iter().zip(shapes) {
            let labels = labels_of(term, shape.len().saturating_sub(term.replace("...", "").len()))?;
            if labels.len() != shape.len() {
                return Err((Shape, format!("give `{term}` to an operand of shape {shape:?}")));
            }
            inputs.push(labels);
        }
        let extents = extents_of(&inputs, shapes)?;
        let output = output_of(output, &inputs.concat())?;
        Ok(Self { inputs, output, extents })
    }
}

/// The labels of a term whose `...`, if it has one, stands for `unnamed` axes.
fn labels_of(term: &str, unnamed: usize) -> Result<Vec<Label>, Fault> {
    let (before, unnamed, after) =
        term.split_once("...").map_or((term, 0, ""), |(before, after)| (before, unnamed, after));
    if let Some(stray) = before.chars().chain(after.chars()).find(|letter| !letter.is_ascii_alphabetic()) {
        return Err((Value, format!("have {stray:?} where a letter belongs")));
    }
    Ok(before.bytes().chain(UNNAMED - unnamed as Label..UNNAMED).chain(after.bytes()).collect())
}

fn extents_of(inputs: &[Vec<Label>], shapes: &[&[usize]]) -> Result<[usize; LABELS], Fault> {
    let mut extents = [1; LABELS];
    for (labels, shape) in inputs.iter().zip(shapes) {
        for (axis, (&label, &extent)) in labels.iter().zip(*shape).enumerate() {
            let known = &mut extents[usize::from(label)];
            // Operands stretch to match each other, but a diagonal needs equal axes.
            let twin = labels[..axis].iter().position(|&other| other == label).map(|twin| shape[twin]);
            let other = twin.unwrap_or(if *known == 1 || extent == 1 { extent } else { *known });
            if other != extent {
                let name = if label < UNNAMED { "...".into() } else { char::from(label).to_string() };
                return Err((
                    Shape,
                    format!("give `{name}` the extents {other} and {extent}, in the shapes {shapes:?}"),
                ));
            }
            if extent != 1 {
                *known = extent;
            }
        }
    }
    Ok(extents)
}

fn output_of(term: Option<&str>, used: &[Label]) -> Result<Vec<Label>, Fault> {
    let count = |labels: &[Label], label| labels.iter().filter(|&&other| other == label).count();
    let Some(term) = term else {
        return Ok(members(set_of(used)).filter(|&label| label < UNNAMED || count(used, label) == 1).collect());
    };
    let unnamed = members(set_of(used)).filter(|&label| label < UNNAMED).count();
    if unnamed > 0 && !term.contains("...") {
        return Err((Value, "have `...` in an operand and not in the result".into()));
    }
    let output = labels_of(term, unnamed)?;
    for &label in &output {
        if count(&output, label) > 1 {
            return Err((Value, format!("have `{}` twice in the result", char::from(label))));
        }
        if count(used, label) == 0 {
            return Err((Value, format!("have `{}` in the result and in no operand", char::from(label))));
        }
    }
    Ok(output)
}
