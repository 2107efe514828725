//! Hugging Face Transformers, and the trainers built on it.
//!
//! `recipes` reads what starts training into a `Job`, `model` finds that job's files, and `text`, `vision` or
//! `image_folders` plans it.

mod folder;
mod image_folders;
mod job;
mod kinds;
mod model;
mod recipes;
mod text;
mod vision;

use std::path::Path;

use self::folder::{ADAPTER_CONFIG, CONFIG};
use self::job::{Handling, Job};
use self::model::Model;
use super::crash_log::Family::{ClassTarget, Index, IndexSelect, ScatterGather, Unknown};
use super::crash_log::{Fault, LikelyCause, LogSigns, NextStep, Tier};
use super::{Framework, Subject};
use crate::config::{ConfigFile, Node};
use crate::plan::{ClassCount, Plan};
use crate::project::checkpoint::Head;
use crate::project::launch::{LaunchSign, Names};
use crate::project::{Described, Project, Target, describe_training};
use crate::util::paths;

pub const FRAMEWORK: Framework = Framework {
    name: "transformers",
    subject: Subject::Project,
    recognise,
    describe,
    launch: &[
        LaunchSign::Flag("--config_name", Names::Model),
        LaunchSign::Flag("--model_name_or_path", Names::Model),
        LaunchSign::Program("llamafactory-cli"),
        LaunchSign::Program("axolotl"),
        // The stem of the module `axolotl.cli.train`.
        LaunchSign::Program("axolotl.cli"),
    ],
    include_key: None,
    head: Head::Strict,
    log_signs: &[
        // Its port of RT-DETR shows that project's signs too.
        LogSigns { tier: Tier::Distinct, texts: &["transformers/models/rt_detr"] },
        LogSigns {
            tier: Tier::Library,
            texts: &[
                "transformers/models",
                "transformers/modeling",
                "transformers/trainer.py",
                "transformers/generation",
                "transformers/pipelines",
            ],
        },
    ],
    causes: CAUSES,
    rules: &[],
};

const CAUSES: &[LikelyCause] = &[
    LikelyCause::new(
        &[ClassTarget],
        NextStep::CheckModel,
        "a target token id is not below vocab_size, because tokens were added and the model was not resized",
    )
    .about(Fault::Id)
    .only_with(&["ForCausalLMLoss", "ForMaskedLMLoss", "shift_labels", "masked_lm_loss"]),
    LikelyCause::new(
        &[ClassTarget, Unknown],
        NextStep::CheckModel,
        "a label is not below num_labels: it was left at 2, or the labels count from 1 or have gaps",
    ),
    LikelyCause::new(
        &[IndexSelect, ScatterGather, Index, Unknown],
        NextStep::CheckModel,
        "a token id is past vocab_size, because a pad or other token was added, or the tokenizer is another model's",
    )
    .about(Fault::Id),
    LikelyCause::new(
        &[IndexSelect, ScatterGather, Index, Unknown],
        NextStep::CheckModel,
        "an input is longer than the position table (RoBERTa's 514 positions hold 512 tokens)",
    )
    .about(Fault::Length)
    .only_with(&["roberta", "camembert"]),
    LikelyCause::new(
        &[IndexSelect, ScatterGather, Unknown],
        NextStep::CheckModel,
        "token_type_ids holds a value that is not below type_vocab_size (RoBERTa has one type)",
    )
    .about(Fault::TokenType),
];

fn recognise(target: &Target) -> bool {
    let holds = |name: &str, key: &str| {
        let file = if paths::name(&target.path) == name { target.path.clone() } else { target.path.join(name) };
        mentions(&file, key)
    };
    holds(CONFIG, "\"model_type\"") || holds(ADAPTER_CONFIG, "\"peft_type\"") || recipes::recognise(target)
}

fn mentions(file: &Path, text: &str) -> bool {
    ConfigFile::read(file).is_ok_and(|file| file.text.contains(text))
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    for mut job in recipes::jobs(project, plan)? {
        let writes = std::mem::take(&mut job.writes);
        describe_training(plan, &writes, |plan| describe_job(project, job, plan));
    }
    Ok(())
}

fn describe_job(project: &Project, job: Job, plan: &mut Plan) -> Described {
    let model = Model::read(project, job)?;
    // Reading a tokenizer takes long, and would lead to no labels.
    if project.is_trial && !model.data.iter().any(|data| data.path.exists()) {
        return Ok(());
    }

    if matches!(model.job.handling, Handling::Assumed | Handling::Unfollowed) {
        plan.assume("your script passes the data to this model as it is stored");
    }

    if model.is_for("ForObjectDetection") {
        vision::detection(&model, plan);
    } else if model.is_for("ForSemanticSegmentation") {
        vision::segmentation(&model, plan);
    } else if model.is_for("ForImageClassification") && image_folders::are_read(&model) {
        image_folders::describe(&model, plan)?;
    } else {
        text::describe(&model, plan);
    }
    Ok(())
}

/// The rows of a table. The weights have that many too, so editing the number would only stop them loading.
fn rows(config: &Node, key: &str) -> Option<ClassCount> {
    let count = ClassCount::of(key, config.given(key)?)?;
    Some(ClassCount::new(count.size, count.setting.read_only()))
}
