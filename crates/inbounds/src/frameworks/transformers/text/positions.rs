//! The length of each input, after whatever cuts it, against the position table.

use super::inputs::{Content, Feed};
use super::{Text, embeddings};
use crate::finding::{Diagnosis, Finding, Place};
use crate::frameworks::transformers::job::Length;
use crate::frameworks::transformers::kinds::{self, Kind, Positions};
use crate::plan::*;
use crate::rules::label_out_of_range;
use crate::util::paths;
use crate::util::words::quoted;

const TELL_LENGTH: &str = "say where the script cuts with --set max_length=N";

/// What bounds an input's length, once the tokenizer's own maximum is known.
pub enum Bound {
    /// Nothing that was read does.
    Unseen,
    Unknown,
    Whole,
    Fitted,
    Cut(ClassCount),
    Dropped(ClassCount),
    AtMost(ClassCount),
    /// Every input has this length. `is_padding` if that is how short rows come to it.
    Exactly {
        count: ClassCount,
        is_padding: bool,
    },
}

impl Bound {
    pub fn of(length: &Length, text: &Text) -> Self {
        let own = text.tokenizer.as_ref().map(|tokenizer| tokenizer.max_length.clone());

        match length {
            Length::Unseen => Self::Unseen,
            Length::Unknown => Self::Unknown,
            Length::Whole => Self::Whole,
            Length::Fitted => Self::Fitted,
            Length::Cut(Some(count)) => Self::Cut(count.clone()),
            Length::Cut(None) => own.map_or(Self::Unseen, |own| own.map_or(Self::Whole, Self::Cut)),
            Length::Clamped(count) => {
                Self::Cut(own.flatten().filter(|own| own.size < count.size).unwrap_or(count.clone()))
            }
            Length::Dropped(count) => Self::Dropped(count.clone()),
            Length::AtMost(count) => Self::AtMost(count.clone()),
            Length::Blocks(inner) | Length::Padded(inner) => match Self::of(inner, text) {
                // A tokenizer that was not read may lower it.
                Self::Cut(count) if text.tokenizer.is_none() && matches!(**inner, Length::Clamped(_)) => {
                    Self::AtMost(count)
                }
                Self::Cut(count) => Self::Exactly { count, is_padding: matches!(length, Length::Padded(_)) },
                other => other,
            },
        }
    }

    fn most(&self) -> Option<&ClassCount> {
        match self {
            Self::Cut(count) | Self::Dropped(count) | Self::AtMost(count) | Self::Exactly { count, .. } => Some(count),
            Self::Unseen | Self::Unknown | Self::Whole | Self::Fitted => None,
        }
    }

    pub fn cut(&self) -> Cut {
        let size = |count: &ClassCount| usize::try_from(count.size).unwrap_or(0);
        match self {
            Self::Cut(count) | Self::Exactly { count, is_padding: true } => Cut::At(size(count)),
            Self::Dropped(count) => Cut::DropsPast(size(count)),
            _ => Cut::Never,
        }
    }
}

/// One position table, and the fields that were made for it.
struct Table<'a> {
    text: &'a Text<'a>,
    table: kinds::Table,
    /// Whether the model type is known to raise past it.
    is_certain: bool,
    noun: &'static str,
    fields: Vec<(Outcome, FieldId)>,
}

pub fn describe(text: &Text, plan: &mut Plan) {
    let has_decoder = Kind::of(text.config).is_some_and(|kind| kind.has_decoder());
    let (targets, inputs): (Vec<_>, Vec<_>) = text.feeds.iter().partition(|feed| feed.input.is_target);

    let is_fed = !inputs.is_empty();
    if let Some(mut table) = Table::of(kinds::input_positions(text.config), "token position", is_fed, text, plan) {
        // A checkpoint is held against the table even if no row is.
        table.field(table.beyond(), &Bound::Whole, plan);
        for feed in inputs {
            table.add(feed, plan);
        }
    }

    // Without a decoder, stored targets are as long as the inputs.
    let is_alone = |column: &&super::DataColumn| has_decoder || column.data.column("input_ids").is_none();
    let mut stored: Vec<_> = text.token_targets.iter().filter(is_alone).copied().collect();
    stored.extend(text.data.iter().filter_map(|data| data.column("decoder_input_ids")));
    if targets.is_empty() && stored.is_empty() {
        return;
    }

    let Some(mut table) = Table::of(kinds::decoder_positions(text.config), "target position", true, text, plan) else {
        return;
    };
    for feed in targets {
        table.add(feed, plan);
    }
    for column in stored {
        let field = table.field(table.beyond(), &Bound::Unseen, plan);
        plan.sources.push(column.source(field, Measure::LastPosition { padding: None }));
    }
}

impl<'a> Table<'a> {
    fn of(positions: Positions, noun: &'static str, is_fed: bool, text: &'a Text, plan: &mut Plan) -> Option<Self> {
        let (table, is_certain) = match positions {
            Positions::Unlimited => return None,
            Positions::Table(table) => (table, true),
            _ if !is_fed => return None,
            Positions::Declared(count) => {
                plan.trust(format!(
                    "a model of type {} takes the length that its config declares",
                    quoted(text.model.kind())
                ));
                (kinds::Table { count, spare_rows: 0, padding: None }, false)
            }
            Positions::Unknown => {
                let message = format!("the longest input of model type {} is not known", quoted(text.model.kind()));
                plan.faults.push(Finding::unresolved(message, "give it with --set max_position_embeddings=N"));
                return None;
            }
        };
        Some(Self { text, table, is_certain, noun, fields: Vec::new() })
    }

    fn size(&self) -> i64 {
        self.table.count.size
    }

    fn limit(&self) -> Limit {
        embeddings::limit(self.table.count.clone(), format!("a position table for {} tokens", self.size()), self.text)
    }

    fn beyond(&self) -> Outcome {
        if self.is_certain {
            return self.limit().beyond;
        }
        undecided("this model type is not known, so it may or may not take a longer input")
    }

    fn add(&mut self, feed: &Feed, plan: &mut Plan) {
        let bound = Bound::of(&feed.input.length, self.text);
        if matches!(bound, Bound::Fitted) {
            return;
        }
        if let Some(most) = bound.most().filter(|most| most.size <= self.size()) {
            return plan.note(format!("no input is longer than {}, so each fits the position table", most.size));
        }

        // Padding takes no position where positions follow the pad id.
        if let Bound::Exactly { count, is_padding } = &bound
            && !(*is_padding && self.table.padding.is_some())
        {
            return add_once(self.every_input_too_long(count), plan);
        }
        if let Bound::AtMost(count) = &bound {
            let message = format!("{} allows inputs past {}", count.setting.described(), self.limit().holder);
            let finding =
                Finding::unresolved(message, format!("lower it to {}", self.size())).at(count.setting.places());
            return add_once(finding, plan);
        }

        match &feed.content {
            Content::Ids(_) if !feed.data.has_rows() => self.add_blocks(feed, plan),
            Content::Ids(column) => {
                let field = self.field(self.beyond(), &bound, plan);
                plan.sources.push(column.source(field, Measure::LastPosition { padding: self.table.padding }));
            }
            Content::Text(columns) => self.add_text(feed, columns, &bound, plan),
            Content::Unknown => self.unmeasured(feed, "the text that is tokenised was not found", &bound, plan),
        }
    }

    fn add_blocks(&self, feed: &Feed, plan: &mut Plan) {
        let Some(width) = feed.data.width().filter(|width| *width as i64 > self.size()) else {
            return plan.trust(format!("no block has more than {} tokens", self.size()));
        };

        let message = format!("the rows of {width} ids are longer than {}", self.limit().holder);
        let finding = Finding::unresolved(message, TELL_LENGTH);
        add_once(finding.at([Place::file(&feed.data.first)]), plan);
    }

    fn add_text(&mut self, feed: &Feed, columns: &[String], bound: &Bound, plan: &mut Plan) {
        let Some(tokenizer) = &self.text.tokenizer else {
            return self.unmeasured(feed, "no tokenizer was found in a form that is read", bound, plan);
        };
        let files = match tokenizer.runnable() {
            Ok(files) => files,
            Err(reason) => return self.unmeasured(feed, &reason, bound, plan),
        };

        let cuts_in_time = tokenizer.max_length.as_ref().is_some_and(|own| own.size <= self.size());
        let outcome = match bound {
            // Nearly every script passes `truncation=True`.
            Bound::Unseen if cuts_in_time => {
                plan.trust("your script truncates long texts");
                harmless("training stops in the embedding, unless the script truncates")
            }
            Bound::Unknown => {
                plan.trust("the script joins no rows into longer inputs");
                undecided("training stops in the embedding, unless the script truncates")
            }
            _ => self.beyond(),
        };

        let room = usize::try_from(self.size()).unwrap_or(0);
        let measure = TextMeasure::LastPosition { tokenising: feed.tokenising(files, bound.cut()), room };
        let field = self.field(outcome, bound, plan);
        plan.sources.push(feed.data.text_source(field, columns, measure));
    }

    fn unmeasured(&self, feed: &Feed, reason: &str, bound: &Bound, plan: &mut Plan) {
        if matches!(bound, Bound::Unseen) || (self.text.tokenizer.is_none() && self.text.has_read_labels) {
            plan.note(format!("{reason}, so the length of the text was not measured"));
            return plan.trust(format!("no input has more than {} tokens", self.size()));
        }

        let message = format!("the length of the text in {} is not known: {reason}", paths::shown(&feed.data.first));
        add_once(Finding::unresolved(message, TELL_LENGTH).at([Place::file(&feed.data.first)]), plan);
    }

    fn field(&mut self, outcome: Outcome, bound: &Bound, plan: &mut Plan) -> FieldId {
        let id = match self.fields.iter().find(|(known, _)| *known == outcome) {
            Some((_, id)) => *id,
            None => {
                let limit = Limit { beyond: outcome.clone(), ..self.limit() };
                let mut field = embeddings::field(self.noun, limit, Diagnosis::SequenceTooLong, "", "");
                if self.fields.is_empty() && self.is_certain {
                    field.weights = embeddings::weights(&["position_embeddings", "wpe"], self.table.spare_rows);
                }
                self.fields.push((outcome, plan.add_field(field)));
                self.fields[self.fields.len() - 1].1
            }
        };

        let advice = &mut plan.field_mut(id).advice;
        advice.cause = Some(self.cause(bound));
        advice.help = Some(self.help(bound));
        advice.related.extend(bound.most().into_iter().flat_map(|count| count.setting.places()));
        id
    }

    fn cause(&self, bound: &Bound) -> String {
        let cause = match bound.most() {
            Some(count) => format!("{} lets a row have {} tokens", count.setting.described(), count.size),
            None => "the row is too long".to_owned(),
        };
        if self.table.padding.is_none() {
            return cause;
        }
        format!(
            "{cause}: this model's positions start after its padding id, so the table holds fewer tokens than it has rows"
        )
    }

    fn help(&self, bound: &Bound) -> String {
        match bound {
            Bound::Unseen | Bound::Unknown => {
                format!("truncate to {} tokens; if the script already does, this is no fault", self.size())
            }
            Bound::Whole => format!("pass truncation=True, max_length={} to the tokenizer", self.size()),
            _ => format!("lower {} to {}", bound.most().map_or("it", |count| &count.setting.key), self.size()),
        }
    }

    fn every_input_too_long(&self, count: &ClassCount) -> Finding {
        let limit = self.limit();
        let message = format!("every input has {} tokens, which do not fit {}", count.size, limit.holder);
        let outcome =
            if self.is_certain { crash("training stops in the embedding at the first batch") } else { self.beyond() };

        Finding::of(&label_out_of_range::RULE, message, outcome)
            .diagnosed(Diagnosis::SequenceTooLong)
            .at(count.setting.places())
            .related(limit.setting.places())
            .cause(format!("each is padded or joined to the length of {}", count.setting.described()))
            .help(format!("lower {} to {}", count.setting.key, self.size()))
    }
}

/// Every split meets the same setting.
fn add_once(finding: Finding, plan: &mut Plan) {
    if plan.faults.iter().all(|known| known.message != finding.message) {
        plan.faults.push(finding);
    }
}
