//! Edits a COCO file as its records stream past.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiter::Peek;
use memchr::memmem::Finder;

use super::Work;
use super::splice::{Splicer, respelled};
use crate::finding::{Defect, Problem, Renumbering, Span};
use crate::formats::cell::Cell;
use crate::formats::coco::{self, Batch, Id, Record, Section, flags};
use crate::storage::input::Input;
use crate::storage::json::{self, Scalar};
use crate::util::parallel;

/// How the keys end under which LVIS and Open Images list categories on an image, as in `neg_category_ids`.
const CATEGORY_LIST: &[u8] = b"category_ids";

struct Editor<'s, 'a> {
    splicer: &'s mut Splicer<'a>,
    table: Renumbering,
    tidies_labels: bool,
    /// Category ids that are taken once the repair is made. A category that moves onto one is merged into it.
    taken: BTreeSet<i64>,
    section: Option<Section>,
    /// The end of the section's last record, if any record has been kept.
    kept_to: Option<u64>,
    /// Dropped records at the start of a section, whose comma comes after them.
    leading: Option<Span>,
}

pub fn edit(works: &[Arc<Work>], input: &Input, splicer: &mut Splicer) -> Result<(), Problem> {
    let tidies = |defect| works.iter().any(|work| work.tidies == Some(defect));
    if input.has_bom && tidies(Defect::Bom) {
        splicer.replace(Span { start: 0, end: input.start() }, b"")?;
    }

    let mut table: Renumbering =
        works.iter().flat_map(|work| &work.renumber).flat_map(|one| one.table.clone()).collect();
    table.retain(|old, new| *new != Some(*old));
    let declared = works.iter().flat_map(|work| &work.declared).copied();

    let mut editor = Editor {
        splicer,
        tidies_labels: tidies(Defect::QuotedLabel) || tidies(Defect::FloatLabel),
        taken: declared.filter(|id| !table.contains_key(id)).collect(),
        table,
        section: None,
        kept_to: None,
        leading: None,
    };
    let outline = coco::read(input, coco::Options::new(parallel::cores()), &mut |batch| editor.visit(&batch), &|_| {});
    match outline.problem {
        Some(problem) => Err(problem),
        None => editor.end_section(),
    }
}

impl Editor<'_, '_> {
    fn visit(&mut self, batch: &Batch) -> Result<(), Problem> {
        if self.section.replace(batch.section) != Some(batch.section) {
            self.end_section()?;
        }
        if batch.section != Section::Images {
            return batch.records.iter().try_for_each(|record| self.listed(record, batch));
        }

        let finder = Finder::new(CATEGORY_LIST);
        for image in batch.records {
            let bytes = &batch.bytes[image.span.range()];
            if !self.table.is_empty() && finder.find(bytes).is_some() {
                self.category_lists(bytes, image.span.in_file(batch.base).start)?;
            }
        }
        Ok(())
    }

    fn end_section(&mut self) -> Result<(), Problem> {
        self.kept_to = None;
        match self.leading.take() {
            Some(dropped) => self.splicer.replace(dropped, b""),
            None => Ok(()),
        }
    }

    /// An annotation or a category.
    fn listed(&mut self, record: &Record, batch: &Batch) -> Result<(), Problem> {
        let whole = record.span.in_file(batch.base);
        let label = Label::of(record, batch);

        let is_removed = match label.old.and_then(|old| self.table.get(&old)) {
            Some(Some(new)) => batch.section == Section::Categories && !self.taken.insert(*new),
            Some(None) => true,
            None => false,
        };
        if is_removed {
            return self.remove(whole);
        }

        if let Some(dropped) = self.leading.take() {
            self.splicer.replace(Span { end: whole.start, ..dropped }, b"")?;
        }
        self.kept_to = Some(whole.end);

        if !self.relabel(&label)? && record.has(flags::SEGMENTS) {
            for segment in coco::segments(record, batch.bytes) {
                self.segment(&Label::of(&segment, batch))?;
            }
        }
        Ok(())
    }

    fn segment(&mut self, label: &Label) -> Result<(), Problem> {
        if label.old.is_some_and(|old| self.table.get(&old) == Some(&None)) {
            return Err(Problem::new(self.splicer.path(), "a segment cannot be removed without its pixels; use --map"));
        }
        self.relabel(label).map(drop)
    }

    /// Takes a record out together with one comma.
    fn remove(&mut self, record: Span) -> Result<(), Problem> {
        let Some(kept_to) = self.kept_to else {
            self.leading.get_or_insert(record).end = record.end;
            return Ok(());
        };

        self.kept_to = Some(record.end);
        self.splicer.replace(Span { start: kept_to, end: record.end }, b"")
    }

    /// Says whether it changed anything.
    fn relabel(&mut self, label: &Label) -> Result<bool, Problem> {
        let Some(old) = label.old else { return Ok(false) };

        let text = match self.table.get(&old).copied().flatten() {
            new if self.tidies_labels && !label.is_plain => new.unwrap_or(old).to_string().into_bytes(),
            Some(new) => respelled(label.raw, new),
            None => return Ok(false),
        };
        self.splicer.replace(label.span, &text).map(|()| true)
    }

    /// Renumbers the lists of categories on an image, which starts at `offset`.
    fn category_lists(&mut self, image: &[u8], offset: u64) -> Result<(), Problem> {
        let mut lists = Vec::new();
        let mut parser = json::parser(image);
        let parsed = parser.peek().and_then(|_| {
            json::each_entry(&mut parser, |parser, key, peek| {
                if peek != Peek::Array || !key.ends_with(CATEGORY_LIST) {
                    return parser.known_skip(peek);
                }

                let mut items = Vec::new();
                json::each_item(parser, |parser, peek| {
                    let start = parser.current_index();
                    let value = json::scalar(parser, peek)?;
                    items.push((whole_number(value), Span::new(start, parser.current_index())));
                    Ok(())
                })?;
                lists.push(items);
                Ok(())
            })
        });
        parsed.map_err(|_| Problem::at(self.splicer.path(), offset, "an image's list of categories cannot be read"))?;

        lists.iter().try_for_each(|items| self.category_list(items, image, offset))
    }

    /// Writes the ids that are left into the first places, and cuts off the rest.
    fn category_list(&mut self, items: &[(Option<i64>, Span)], image: &[u8], offset: u64) -> Result<(), Problem> {
        let mut kept = Vec::new();
        for (old, span) in items {
            let raw = &image[span.range()];
            match old.and_then(|old| self.table.get(&old)) {
                Some(Some(new)) => kept.push(respelled(raw, *new)),
                Some(None) => {}
                None => kept.push(raw.to_vec()),
            }
        }

        for (text, (_, span)) in kept.iter().zip(items) {
            if *text != image[span.range()] {
                self.splicer.replace(span.moved(offset), text)?;
            }
        }

        if let Some((_, last)) = items.last().filter(|_| kept.len() < items.len()) {
            let start = if kept.is_empty() { items[0].1.start } else { items[kept.len() - 1].1.end };
            self.splicer.replace(Span { start, end: last.end }.moved(offset), b"")?;
        }
        Ok(())
    }
}

fn whole_number(value: Scalar) -> Option<i64> {
    match Cell::from_json(value) {
        Cell::Int(number) | Cell::Quoted(number) => Some(number),
        Cell::Float(number) if number.fract() == 0.0 => Some(number as i64),
        _ => None,
    }
}

/// A category's `id`, or the `category_id` of anything else.
struct Label<'a> {
    old: Option<i64>,
    is_plain: bool,
    raw: &'a [u8],
    span: Span,
}

impl<'a> Label<'a> {
    fn of(record: &Record, batch: &Batch<'a>) -> Self {
        let (id, extent) = match batch.section {
            Section::Categories => (record.id, record.id_span),
            _ => (record.category, record.category_span),
        };
        let raw = &batch.bytes[extent.range()];

        let old = match (id, raw) {
            (Id::Int(old) | Id::Whole(old), _) => Some(old),
            (_, [b'"', inner @ .., b'"']) if let Cell::Int(old) = Cell::parse(inner) => Some(old),
            _ => None,
        };
        Self { old, is_plain: matches!(id, Id::Int(_)), raw, span: extent.in_file(batch.base) }
    }
}
