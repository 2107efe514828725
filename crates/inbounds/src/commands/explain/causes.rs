//! The likely causes of each family of assertion, and the command that tests each.
//!
//! The order follows a model-labelled survey of 105 public reports, which is a guide and not a random sample.

use super::Explanation;
use super::signatures::Family::{self, *};
use crate::util::words;

const SHOWN: usize = 3;

pub struct Cause {
    pub framework: Option<&'static str>,
    families: &'static [Family],
    pub text: &'static str,
    next: Next,
    /// Words in the error or a trusted traceback that move it to the front.
    clues: &'static [&'static str],
    /// Whether it is left out without one of them.
    needs_clue: bool,
}

impl Cause {
    const GENERAL: Self =
        Self { framework: Option::None, families: &[], text: "", next: Next::Run, clues: &[], needs_clue: false };
}

const POSITIONS: &[&str] = &["self.wpe(", "position_embeddings(", "position_embedding(", "embed_positions("];
const TOKEN_TYPES: &[&str] = &["token_type_embeddings("];

#[derive(Clone, Copy)]
enum Next {
    Config,
    Script,
    Model,
    Labels,
    Run,
}

static CAUSES: &[Cause] = &[
    Cause {
        families: &[Index, ScatterGather],
        text: "the tensor is empty, as when an image has no boxes or a filter removed every row",
        clues: &["with size 0"],
        needs_clue: true,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("entityseg"),
        families: &[Index, Unknown],
        text: "a crop or resize removed every pixel of an instance and kept its box, so its id is past the one-hot map",
        next: Next::Config,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("mlperf-retinanet"),
        families: &[Index, Unknown],
        text: "the category ids run from 1 to 264 against 264 outputs, as FiftyOne exports them since 1.0.1",
        next: Next::Config,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("rtdetr"),
        families: &[ClassTarget, Index, ScatterGather, Unknown, IndexSelect],
        text: "a category id equals num_classes: with remap_mscoco_category off, ids are used as they are and must count from 0",
        next: Next::Config,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("rtdetr"),
        families: &[ClassTarget, Index, ScatterGather, Unknown, IndexSelect],
        text: "num_classes or remap_mscoco_category is overridden by another included file",
        next: Next::Config,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("timesformer"),
        families: &[ClassTarget, Index, ScatterGather, Unknown],
        text: "the labels in train.csv count from 1, or MODEL.NUM_CLASSES is too small",
        next: Next::Config,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("super-gradients"),
        families: &[ClassTarget, Index, ScatterGather, Unknown],
        text: "the transforms lack DetectionTargetsFormatTransform, so a box's left edge is taken for its class",
        next: Next::Script,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("super-gradients"),
        families: &[ClassTarget, Index, ScatterGather, Unknown],
        text: "a class id is not below num_classes, as with labelImg's preset classes",
        next: Next::Script,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("detectron2"),
        families: &[ClassTarget, Index, ScatterGather, Unknown],
        text: "NUM_CLASSES is smaller than the list of categories, or a mask holds a value that is no class",
        next: Next::Config,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("torchvision"),
        families: &[ClassTarget, Index, ScatterGather, Unknown],
        text: "num_classes does not count the background, so the last id does not fit",
        next: Next::Script,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("ultralytics"),
        families: &[ClassTarget, Index, ScatterGather, Unknown],
        text: "a class id equals the number of names on an old release, or a stale labels.cache holds old ids",
        next: Next::Config,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("mmdet"),
        families: &[ClassTarget, Index, ScatterGather, Unknown, IndexSelect],
        text: "a head's num_classes is smaller than the list in metainfo",
        next: Next::Config,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("mmseg"),
        families: &[ClassTarget, Index, ScatterGather, Unknown],
        text: "a mask value is not below num_classes in the decode or the auxiliary head, or class_weight meets the ignored 255",
        next: Next::Config,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("imagefolder"),
        families: &[ClassTarget, Index, ScatterGather, Unknown],
        text: "there are more class folders than outputs, perhaps through a hidden one such as .ipynb_checkpoints",
        next: Next::Labels,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("transformers"),
        families: &[ClassTarget],
        text: "a target token id is not below vocab_size, or the labels are padded with something other than -100",
        next: Next::Model,
        clues: &["ForCausalLMLoss", "ForMaskedLMLoss", "shift_labels", "masked_lm_loss"],
        needs_clue: true,
    },
    Cause {
        framework: Some("transformers"),
        families: &[IndexSelect, ScatterGather],
        text: "token_type_ids holds a value that is not below type_vocab_size (RoBERTa has one type)",
        next: Next::Model,
        clues: TOKEN_TYPES,
        needs_clue: true,
    },
    Cause {
        framework: Some("transformers"),
        families: &[ClassTarget],
        text: "a label is -1 or not below num_labels; only -100 is ignored",
        next: Next::Model,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("transformers"),
        families: &[IndexSelect, ScatterGather, Index, Unknown],
        text: "a token id is past vocab_size, because tokens were added or the tokenizer is another model's",
        next: Next::Model,
        ..Cause::GENERAL
    },
    Cause {
        framework: Some("transformers"),
        families: &[IndexSelect, ScatterGather, Index, Unknown],
        text: "an input is longer than the position table (RoBERTa's 514 positions hold 512 tokens)",
        clues: POSITIONS,
        next: Next::Model,
        ..Cause::GENERAL
    },
    Cause {
        families: &[ClassTarget],
        text: "the padding or void label, such as 255 or -1, is not the one that the loss ignores",
        clues: &["Target 255 ", "Target -1 ", "Target -100 "],
        next: Next::Labels,
        ..Cause::GENERAL
    },
    Cause {
        families: &[ClassTarget, Unknown],
        text: "a mask holds values that are not class indices: 0 and 255, JPEG noise or smoothed edges",
        clues: &["Target 255 "],
        next: Next::Labels,
        ..Cause::GENERAL
    },
    Cause {
        families: &[ClassTarget, Index, ScatterGather, Unknown],
        text: "the labels count from 1 or have gaps, or the head has too few classes",
        clues: &["Target ", "nll_loss_forward_reduce", "nll_loss_forward_no_reduce", "cunn_ClassNLLCriterion"],
        next: Next::Labels,
        ..Cause::GENERAL
    },
    Cause {
        families: &[IndexSelect],
        text: "an input is longer than the position table",
        clues: POSITIONS,
        ..Cause::GENERAL
    },
    Cause {
        families: &[IndexSelect, ScatterGather, Unknown],
        text: "a token, speaker, item or node id is past its table",
        ..Cause::GENERAL
    },
    Cause {
        families: &[IndexSelect],
        text: "token_type_ids holds a 1 for a model with one type row",
        clues: TOKEN_TYPES,
        next: Next::Run,
        ..Cause::GENERAL
    },
    Cause { families: &[Index], text: "a box or a point became a grid cell outside the grid", ..Cause::GENERAL },
    Cause {
        families: &[Index, ScatterGather, OtherAssert],
        text: "the code computes a bad index or count from valid input",
        ..Cause::GENERAL
    },
    Cause {
        families: &[ProbabilityRange],
        text: "the model's output became NaN, often under fp16 or a high learning rate; a sigmoid does not prevent that",
        ..Cause::GENERAL
    },
    Cause {
        families: &[ProbabilityRange],
        text: "logits or a 0/255 mask are given to BCELoss; use BCEWithLogitsLoss, with targets from 0 to 1",
        clues: &["target_val", "elements of target"],
        ..Cause::GENERAL
    },
    Cause {
        families: &[Sampling],
        text: "the logits are NaN or infinite, through fp16 or a temperature near 0",
        ..Cause::GENERAL
    },
    Cause {
        families: &[Sampling],
        text: "a whole row is masked with minus infinity, so its softmax is NaN",
        ..Cause::GENERAL
    },
];

/// A likely cause, and the command that tests it.
pub struct Suggestion {
    pub text: &'static str,
    pub command: String,
    pub is_frameworks_own: bool,
}

pub fn ranked(explanation: &Explanation) -> Vec<Suggestion> {
    let trusted = explanation.traceback.iter().filter(|traceback| traceback.trusted).map(|traceback| &traceback.text);
    let evidence: Vec<_> = explanation.quote.iter().map(|quote| &quote.line).chain(trusted).collect();
    let is_clued = |cause: &Cause| cause.clues.iter().any(|clue| evidence.iter().any(|text| text.contains(clue)));
    let applies = |cause: &&Cause| {
        (!cause.needs_clue || is_clued(cause))
            && cause.families.contains(&explanation.family())
            && cause.framework.is_none_or(|name| explanation.framework == Some(name))
    };
    let mut causes: Vec<_> = CAUSES.iter().filter(applies).collect();
    let framework_labels = causes.iter().any(|cause| cause.framework.is_some() && !matches!(cause.next, Next::Model));
    let covered: Vec<_> =
        causes.iter().filter(|cause| cause.framework.is_some()).flat_map(|cause| cause.clues).collect();
    causes.retain(|cause| {
        let is_repeat = cause.clues.iter().any(|clue| covered.contains(&clue));
        cause.framework.is_some()
            || cause.needs_clue
            || cause.families.contains(&OtherAssert)
            || !(framework_labels || is_repeat)
    });
    causes.sort_by_key(|cause| (cause.framework.is_none() && !cause.needs_clue, !is_clued(cause)));
    let launch = &explanation.launch;
    let command = |cause: &Cause| match cause.next {
        Next::Config | Next::Script if !launch.is_empty() => format!("inbounds check -- {}", words::command(launch)),
        Next::Config => "inbounds check YOUR_CONFIG".to_owned(),
        Next::Script => "inbounds check YOUR_SCRIPT.py".to_owned(),
        Next::Model => "inbounds check MODEL_FOLDER --data TRAINING_FILE".to_owned(),
        Next::Labels => format!(
            "inbounds check YOUR_LABELS --num-classes {}",
            explanation.bound.filter(|bound| *bound > 0).map_or("N".to_owned(), |bound| bound.to_string())
        ),
        Next::Run => explanation.run_command(),
    };
    causes
        .into_iter()
        .take(SHOWN)
        .map(|cause| Suggestion {
            text: cause.text,
            command: command(cause),
            is_frameworks_own: cause.framework.is_some(),
        })
        .collect()
}
