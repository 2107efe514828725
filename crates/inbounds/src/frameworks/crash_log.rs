//! The terms in which a framework tells `explain` how it crashes.

/// The kind of check that failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    ClassTarget,
    Index,
    IndexSelect,
    ScatterGather,
    ProbabilityRange,
    Sampling,
    OtherAssert,
    Unknown,
    None,
}

impl Family {
    pub fn name(self) -> &'static str {
        match self {
            Self::ClassTarget => "class-target",
            Self::Index => "index",
            Self::IndexSelect => "index-select",
            Self::ScatterGather => "scatter-gather",
            Self::ProbabilityRange => "probability-range",
            Self::Sampling => "sampling",
            Self::OtherAssert => "other-assert",
            Self::Unknown => "unknown",
            Self::None => "none",
        }
    }
}

/// Where a bad class label can surface.
pub const BAD_LABEL: &[Family] = &[Family::ClassTarget, Family::Index, Family::ScatterGather, Family::Unknown];

/// The same for a model that also looks labels up in an embedding, as those with denoising queries do.
pub const BAD_EMBEDDED_LABEL: &[Family] =
    &[Family::ClassTarget, Family::Index, Family::ScatterGather, Family::Unknown, Family::IndexSelect];

/// Calls in a traceback that look a position up.
pub const POSITION_LOOKUPS: &[&str] = &["self.wpe(", "position_embeddings(", "position_embedding(", "embed_positions("];
pub const TOKEN_TYPE_LOOKUPS: &[&str] = &["token_type_embeddings("];

/// Texts that give a framework away. Only their letters and comparison signs are matched.
pub struct LogSigns {
    pub tier: Tier,
    pub texts: &'static [&'static str],
}

/// A log often shows several frameworks. The earliest tier wins, and within one the order of [`super::ALL`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// The repository of one model, whose logs also show the framework that it is built on.
    Derived,
    /// A toolkit whose users' logs also name the frameworks that its models and formats come from.
    Toolkit,
    /// Signs that only this framework and those of the earlier tiers leave.
    Distinct,
    /// Signs that a port of the model to another framework leaves too.
    Ported,
    /// A library that the others call into.
    Library,
}

pub struct LikelyCause {
    /// The failures that it would explain.
    pub families: &'static [Family],
    pub next: NextStep,
    pub text: &'static str,
    /// Words in the error or a trusted traceback that move it to the front.
    pub clues: &'static [&'static str],
    /// Whether it is left out without one of them.
    pub needs_clue: bool,
}

/// The command that would confirm a cause.
#[derive(Clone, Copy, PartialEq)]
pub enum NextStep {
    CheckConfig,
    CheckScript,
    CheckModel,
    CheckLabels,
    Run,
}

impl LikelyCause {
    pub const fn new(families: &'static [Family], next: NextStep, text: &'static str) -> Self {
        Self { families, next, text, clues: &[], needs_clue: false }
    }

    pub const fn favoured_by(self, clues: &'static [&'static str]) -> Self {
        Self { clues, ..self }
    }

    pub const fn only_with(self, clues: &'static [&'static str]) -> Self {
        Self { clues, needs_clue: true, ..self }
    }
}
