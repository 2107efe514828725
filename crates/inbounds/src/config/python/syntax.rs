//! Parses Python. A script that was saved from a notebook keeps its `!` and `%` lines, so those are allowed in any file.

use std::ops::Range;

use ruff_python_ast::{ModModule, PySourceType};
use ruff_python_parser::{ParseOptions, Parsed, parse_cells_unchecked, parse_unchecked_source};
use ruff_text_size::TextRange;

use crate::config::ConfigFile;
use crate::finding::Problem;
use crate::util::{limits, parallel};

pub fn parse(file: &ConfigFile) -> Result<ModModule, Problem> {
    within_limits(file)?;
    valid(file, 0, || parse_unchecked_source(&file.text, PySourceType::Ipynb))
}

pub fn parse_cell(file: &ConfigFile, cell: Range<usize>) -> Result<ModModule, Problem> {
    let range = TextRange::new((cell.start as u32).into(), (cell.end as u32).into());
    valid(file, cell.start, || parse_cells_unchecked(&file.text, [range], &ParseOptions::from(PySourceType::Ipynb)))
}

fn valid(file: &ConfigFile, start: usize, parse: impl FnOnce() -> Parsed<ModModule>) -> Result<ModModule, Problem> {
    // The parser can panic while it recovers from an unpaired bracket.
    let Some(parsed) = parallel::contained(parse) else {
        return Err(file.problem(start, "it is not valid Python: look for an unpaired bracket".to_owned()));
    };

    match parsed.errors().first() {
        Some(error) => {
            Err(file.problem(error.location.start().into(), format!("it is not valid Python: {}", error.error)))
        }
        None => Ok(parsed.into_syntax()),
    }
}

pub fn within_limits(file: &ConfigFile) -> Result<(), Problem> {
    if file.text.len() > limits::PYTHON_BYTES {
        return Err(crate::storage::input::too_large(&file.path, limits::PYTHON_BYTES as u64));
    }
    match too_deep(&file.text) {
        Some(at) => Err(file.problem(at, format!("it is nested more than {} levels deep", limits::NESTING))),
        None => Ok(()),
    }
}

/// Finds brackets or signs nested beyond any real code, before the parser spends memory on them.
pub fn too_deep(text: &str) -> Option<usize> {
    let (mut brackets, mut signs) = (0_usize, 0);
    text.bytes().position(|byte| {
        match byte {
            b'(' | b'[' | b'{' => brackets += 1,
            b')' | b']' | b'}' => brackets = brackets.saturating_sub(1),
            _ => {}
        }
        signs = if b"-+~* ".contains(&byte) { signs + usize::from(byte != b' ') } else { 0 };
        // The margin is for unpaired brackets and ruled lines in strings and comments.
        brackets.max(signs) > 10 * limits::NESTING
    })
}
