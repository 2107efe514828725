//! Ranks the likely causes of an assertion, and gives the command that tests each.
//!
//! The order follows a model-labelled survey of 105 public reports, which is a guide and not a random sample.

use super::Explanation;
use crate::frameworks;
use crate::frameworks::crash_log::Family::{
    ClassTarget, Index, IndexSelect, OtherAssert, ProbabilityRange, Sampling, ScatterGather, Unknown,
};
use crate::frameworks::crash_log::{BAD_LABEL, LikelyCause, NextStep, POSITION_LOOKUPS, TOKEN_TYPE_LOOKUPS};
use crate::util::words;

const SHOWN: usize = 3;

/// The causes that belong to no framework.
static GENERAL: &[LikelyCause] = &[
    LikelyCause::new(
        &[Index, ScatterGather],
        NextStep::Run,
        "the tensor is empty, as when an image has no boxes or a filter removed every row",
    )
    .only_with(&["with size 0"]),
    LikelyCause::new(
        &[ClassTarget],
        NextStep::CheckLabels,
        "the padding or void label, such as 255 or -1, is not the one that the loss ignores",
    )
    .favoured_by(&["Target 255 ", "Target -1 ", "Target -100 "]),
    LikelyCause::new(
        &[ClassTarget, Unknown],
        NextStep::CheckLabels,
        "a mask holds values that are not class indices: 0 and 255, JPEG noise or smoothed edges",
    )
    .favoured_by(&["Target 255 "]),
    LikelyCause::new(
        BAD_LABEL,
        NextStep::CheckLabels,
        "the labels count from 1 or have gaps, or the head has too few classes",
    )
    .favoured_by(&["Target ", "nll_loss_forward_reduce", "nll_loss_forward_no_reduce", "cunn_ClassNLLCriterion"]),
    LikelyCause::new(&[IndexSelect], NextStep::Run, "an input is longer than the position table")
        .favoured_by(POSITION_LOOKUPS),
    LikelyCause::new(
        &[IndexSelect, ScatterGather, Unknown],
        NextStep::Run,
        "a token, speaker, item or node id is past its table",
    ),
    LikelyCause::new(&[IndexSelect], NextStep::Run, "token_type_ids holds a 1 for a model with one type row")
        .favoured_by(TOKEN_TYPE_LOOKUPS),
    LikelyCause::new(&[Index], NextStep::Run, "a box or a point became a grid cell outside the grid"),
    LikelyCause::new(
        &[Index, ScatterGather, OtherAssert],
        NextStep::Run,
        "the code computes a bad index or count from valid input",
    ),
    LikelyCause::new(
        &[ProbabilityRange],
        NextStep::Run,
        "the model's output became NaN, often under fp16 or a high learning rate; a sigmoid does not prevent that",
    ),
    LikelyCause::new(
        &[ProbabilityRange],
        NextStep::Run,
        "logits or a 0/255 mask are given to BCELoss; use BCEWithLogitsLoss, with targets from 0 to 1",
    )
    .favoured_by(&["target_val", "elements of target"]),
    LikelyCause::new(
        &[Sampling],
        NextStep::Run,
        "the logits are NaN or infinite, through fp16 or a temperature near 0",
    ),
    LikelyCause::new(&[Sampling], NextStep::Run, "a whole row is masked with minus infinity, so its softmax is NaN"),
];

/// A likely cause, and the command that tests it.
pub struct Suggestion {
    pub text: &'static str,
    pub command: String,
    pub is_frameworks_own: bool,
}

/// A cause that fits the log.
struct Candidate {
    cause: &'static LikelyCause,
    is_frameworks_own: bool,
    is_clued: bool,
}

pub fn ranked(explanation: &Explanation) -> Vec<Suggestion> {
    let framework = explanation.framework.and_then(frameworks::named);
    let own = fitting(framework.map_or(&[], |framework| framework.causes), explanation);
    let mut general = fitting(GENERAL, explanation);
    general.retain(|cause| !is_superseded(cause, &own));

    let mut candidates = Vec::new();
    for (causes, is_frameworks_own) in [(general, false), (own, true)] {
        for cause in causes {
            candidates.push(Candidate { cause, is_frameworks_own, is_clued: is_clued(cause, explanation) });
        }
    }

    // What is specific to this framework or this log comes first. The sort is stable, so the survey breaks ties.
    candidates.sort_by_key(|candidate| {
        let is_specific = candidate.is_frameworks_own || candidate.cause.needs_clue;
        (!is_specific, !candidate.is_clued)
    });

    let suggestion = |candidate: &Candidate| Suggestion {
        text: candidate.cause.text,
        command: command(candidate.cause.next, explanation),
        is_frameworks_own: candidate.is_frameworks_own,
    };
    candidates.iter().take(SHOWN).map(suggestion).collect()
}

fn fitting(causes: &'static [LikelyCause], explanation: &Explanation) -> Vec<&'static LikelyCause> {
    let fits = |cause: &&LikelyCause| {
        cause.families.contains(&explanation.family()) && (!cause.needs_clue || is_clued(cause, explanation))
    };
    causes.iter().filter(fits).collect()
}

fn is_clued(cause: &LikelyCause, explanation: &Explanation) -> bool {
    let has_clue = |text: &str| cause.clues.iter().any(|clue| text.contains(clue));

    explanation.quote.as_ref().is_some_and(|quote| has_clue(&quote.line))
        || explanation.traceback.as_ref().is_some_and(|traceback| traceback.trusted && has_clue(&traceback.text))
}

/// Whether the framework's own causes already say what this general one would.
fn is_superseded(general: &LikelyCause, own: &[&LikelyCause]) -> bool {
    // Neither a cause that the log itself shows nor a bug in the code is ruled out by knowing the framework.
    if general.needs_clue || general.families.contains(&OtherAssert) {
        return false;
    }

    let accounts_for_labels = own.iter().any(|cause| cause.next != NextStep::CheckModel);
    let shares_a_clue = own.iter().flat_map(|cause| cause.clues).any(|clue| general.clues.contains(clue));
    accounts_for_labels || shares_a_clue
}

fn command(next: NextStep, explanation: &Explanation) -> String {
    let launch = &explanation.launch;
    match next {
        NextStep::CheckConfig | NextStep::CheckScript if !launch.is_empty() => {
            format!("inbounds check -- {}", words::command(launch))
        }
        NextStep::CheckConfig => "inbounds check YOUR_CONFIG".to_owned(),
        NextStep::CheckScript => "inbounds check YOUR_SCRIPT.py".to_owned(),
        NextStep::CheckModel => "inbounds check MODEL_FOLDER --data TRAINING_FILE".to_owned(),
        NextStep::CheckLabels => match explanation.bound {
            Some(bound) if bound > 0 => format!("inbounds check YOUR_LABELS --num-classes {bound}"),
            _ => "inbounds check YOUR_LABELS --num-classes N".to_owned(),
        },
        NextStep::Run => explanation.run_command(),
    }
}
