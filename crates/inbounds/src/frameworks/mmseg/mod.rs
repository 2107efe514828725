//! MMSegmentation, where every head's loss sees the same masks.

use std::collections::BTreeMap;
use std::path::Path;

use super::shared::openmmlab::Config;
use crate::config::Node;
use crate::finding::{Finding, Remedy, Repair, Strategy};
use crate::frameworks::Framework;
use crate::plan::*;
use crate::project::{Described, Project};
use crate::rules::class_count_mismatch;

pub const FRAMEWORK: Framework = Framework {
    name: "mmseg",
    recognise: |target| super::shared::openmmlab::scope(target) == Some("mmseg"),
    describe,
    rules: &[],
};

/// A line for each built-in dataset: its name, image suffix, mask suffix, `reduce_zero_label`, and class names.
const BUILT_IN: &str = include_str!("datasets.tsv");
const VOID: i64 = 255;

struct Defaults {
    suffixes: [&'static str; 2],
    reduces_zero: bool,
    names: Vec<&'static str>,
}

fn defaults(kind: &str) -> Option<Defaults> {
    let fields: Vec<_> = BUILT_IN
        .lines()
        .map(|line| line.split('\t'))
        .find_map(|mut fields| (fields.next()? == kind).then(|| fields.collect()))?;
    Some(Defaults { suffixes: [fields[0], fields[1]], reduces_zero: fields[2] == "true", names: fields[3..].to_vec() })
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let config = Config::read(project, plan)?;
    let mut heads = config.parts(&["decode_head", "auxiliary_head", "kernel_generate_head"]);
    // The detail head of STDC learns boundaries, and an iterative head only wraps another.
    heads.retain(|(_, head)| {
        !matches!(head.get("type").and_then(Node::kind_name), Some("STDCHead" | "IterativeDecodeHead"))
    });
    let mut field = Field::classes(None);
    for (path, head) in &heads {
        let count = config.size(path, head, "num_classes", plan);
        let limit = count.map(|(size, setting)| limit(head, size, setting, &mut field, plan));
        field.limits.extend(limit);
    }
    if heads.is_empty() {
        let given = project.class_count("model.decode_head.num_classes", None, None, plan);
        field.limits.extend(given.map(|(size, setting)| Limit::head(size, setting, out_of_bounds()).ignoring(VOID)));
    }
    warn_of_padding(&config, &field, plan);
    let (position, datasets) = (plan.next_field(), config.datasets(plan));
    for (split, dataset) in &datasets {
        match source(&config, (split, position), dataset, None, &mut field, plan) {
            Some(source) => plan.sources.push(Source { dormant: *split == "test", ..source }),
            None => config.unmodelled(split, dataset, plan),
        }
    }
    let (blank, mut faults) = (Node::empty_map(), Plan::default());
    project.add_data(plan, |split, path| {
        let source = source(
            &config,
            (split, position),
            datasets.first().map_or(&blank, |(_, dataset)| dataset),
            Some(path),
            &mut field,
            &mut faults,
        );
        source.ok_or_else(|| {
            Box::new(Finding::unresolved(
                "the dataset's settings are not known without running code",
                "check the masks directly with --num-classes N",
            ))
        })
    })?;
    plan.add_field(field);
    Ok(())
}

/// Padding is in no file, and whether a crop is padded depends on the random transforms before it.
fn warn_of_padding(config: &Config, field: &Field, plan: &mut Plan) {
    let Some(preprocessor) = config.tree.given("model.data_preprocessor") else { return };
    let padding = preprocessor.int_at("seg_pad_val").unwrap_or(VOID);
    let fails = |limit: &Limit| !(0..limit.size).contains(&padding) && !limit.ignored.contains(&padding);
    if field.limits.iter().any(fails)
        || field.advice.exception.as_ref().is_some_and(|exception| exception.index == padding)
    {
        let finding = Finding::invalid(
            format!("crops are padded with {padding}, which the loss does not accept"),
            harmless("training stops with an index out of bounds if a crop is ever padded"),
        );
        plan.faults.push(
            finding
                .at(preprocessor.origin.place())
                .help("make seg_pad_val the heads' ignore_index, and remove any class_weight"),
        );
    }
}

fn out_of_bounds() -> Outcome {
    crash("training stops in the cross-entropy loss with \"Target is out of bounds\"")
}

fn limit(head: &Node, size: i64, setting: Setting, field: &mut Field, plan: &mut Plan) -> Limit {
    let ignored = head.int_at("ignore_index").unwrap_or(VOID);
    let losses = head.given("loss_decode").map_or(&[][..], Node::one_or_many);
    let kind = |loss: &Node| loss.get("type").and_then(Node::kind_name).unwrap_or("CrossEntropyLoss").to_owned();
    let beyond = match !losses.is_empty() && losses.iter().all(|loss| kind(loss) == "DiceLoss") {
        true => silent("the Dice loss clamps these pixels into no class"),
        false => out_of_bounds(),
    };
    let is_binary = size == 1 && losses.iter().any(|loss| loss.truth_at("use_sigmoid") == Some(true));
    let mut limit = Limit::head(size, setting, beyond).ignoring(ignored);
    limit.ignored.extend(is_binary.then_some(1));
    match head.given("out_channels").map(|node| (head.int_at("out_channels"), node)) {
        Some((Some(1), node)) if size > 1 => {
            if size > 2 {
                limit = limit.zone(2..=size - 1, crash("the binary loss stops with an AssertionError"));
            }
            field.advice.cause = Some("with out_channels=1 the head tells only 0 from 1".to_owned());
            field.advice.help = Some(
                "store the foreground as 1, or remove out_channels and use_sigmoid and count every class".to_owned(),
            );
            field.advice.related.extend(node.origin.place());
        }
        Some((Some(channels), node)) if channels == size => {
            field.advice.followers.push(Setting::of("out_channels", node))
        }
        _ => {}
    }
    // Heads that classify masks have one more output, for "no object".
    if head
        .get("type")
        .and_then(Node::kind_name)
        .is_some_and(|kind| kind.starts_with("Mask") || kind.starts_with("SideAdapter"))
    {
        return limit.background_at_size();
    }
    let softmax =
        losses.iter().filter(|loss| kind(loss) == "CrossEntropyLoss" && loss.truth_at("use_sigmoid") != Some(true));
    for (node, weights) in
        softmax.filter_map(|loss| Some((loss.given("class_weight")?, loss.given("class_weight")?.list()?)))
    {
        if weights.len() as i64 != size {
            let finding = Finding::of(
                &class_count_mismatch::RULE,
                format!("class_weight has {} entries for {size} classes", weights.len()),
                crash("the loss raises a RuntimeError on the first batch"),
            );
            plan.faults.push(
                finding.at(node.origin.place()).related(limit.setting.places()).help("give one weight for each class"),
            );
        }
        // Nobody else can choose a weight for a new class.
        limit.setting.slot = None;
        field.advice.help.get_or_insert_with(|| "a larger head needs more entries in class_weight too".to_owned());
        if !(0..size).contains(&ignored) {
            let consequence =
                "the loss looks up class_weight for ignored pixels too, and stops with an index out of bounds";
            limit = limit.zone(ignored..=ignored, crash(consequence));
            field.advice.exception = Some(Exception {
                index: ignored,
                cause: "class_weight cannot be combined with ignored pixels, padding included".to_owned(),
                remedy: Remedy::new(
                    Strategy::Correct,
                    "remove class_weight, or patch the loss to skip ignored pixels",
                    "without the weights, every class counts alike",
                    Repair::ByHand,
                ),
            });
            field.advice.related.extend(node.origin.place().map(|place| place.noted("the weights are set here")));
        }
    }
    limit
}

fn source(
    config: &Config,
    (split, position): (&str, FieldId),
    dataset: &Node,
    given: Option<&Path>,
    field: &mut Field,
    plan: &mut Plan,
) -> Option<Source> {
    let kind = dataset.get("type").and_then(Node::kind_name).unwrap_or_default();
    let defaults = defaults(kind).or_else(|| given.and(defaults("BaseSegDataset")))?;
    let walk = |folder: &str, suffix: &str, default: &'static str| {
        Some(
            Walk::deep(&config.path(dataset, folder)?, &[dataset.given(suffix).map_or(Some(default), Node::text)?])
                .exact_case(),
        )
    };
    let files = match given {
        Some(folder) => Files::Each(Walk::deep(folder, &MASK_SUFFIXES)),
        None => Files::Paired(Pairing {
            images: walk("data_prefix.img_path", "img_suffix", defaults.suffixes[0])?,
            labels: dataset.given("data_prefix.seg_map_path").and(walk(
                "data_prefix.seg_map_path",
                "seg_map_suffix",
                defaults.suffixes[1],
            ))?,
            list: dataset
                .given("ann_file")
                .filter(|file| file.truth() != Some(false))
                .map_or(Some(None), |_| config.path(dataset, "ann_file").map(|file| Some(ImageList::Stems(file))))?,
            orphans: Orphans::Unread,
            missing: Defect::MissingMask,
        }),
    };
    let mut source = Source::new(split, position, files, Format::Mask(Pixels::Stored))
        .step(Step::LowestByte)
        .on(
            &[Defect::ColourMask, Defect::GreyAsColour],
            crash("the target has one dimension too many, and the loss raises a RuntimeError"),
        )
        .on(
            &[Defect::MissingMask, Defect::MissingImage, Defect::CorruptImage],
            crash("the loader raises when it reaches this image"),
        );
    let chosen = dataset.given("reduce_zero_label");
    let reduces = chosen.map_or(Some(defaults.reduces_zero), Node::truth)?;
    if reduces {
        source = source.step(Step::ReduceZero(
            chosen.filter(|_| !defaults.reduces_zero).map(|node| Setting::of("reduce_zero_label", node)),
        ));
    }
    let transforms =
        dataset.get("pipeline").and_then(Node::list).unwrap_or_default().iter().filter(|_| split != "test");
    for node in transforms
        .filter_map(|transform| transform.given("reduce_zero_label"))
        .filter(|node| node.truth() == Some(!reduces))
    {
        let setting = Setting::of("the transform's reduce_zero_label", node);
        if !plan
            .faults
            .iter()
            .any(|fault| fault.locations.first().map(|place| place.span) == node.origin.place().map(|place| place.span))
        {
            let finding = Finding::invalid(
                "reduce_zero_label differs between the dataset and its transform",
                crash("loading the first mask stops with an AssertionError"),
            );
            plan.faults
                .push(finding.at_first(setting.places()).remedy(setting.set_to("None", "the dataset's value applies")));
        }
    }
    let Some(classes) = config.classes(dataset) else { return Some(source) };
    let names = classes.texts()?;
    if split == "train" {
        (field.names, field.names_setting) = (names.clone(), Some(Setting::of("metainfo.classes", &classes)));
    }
    if defaults.names.is_empty() || names == defaults.names {
        return Some(source);
    }
    if let Some(foreign) = names.iter().find(|name| !defaults.names.contains(&name.as_str())) {
        let finding = Finding::invalid(
            format!("{} is not a class of {kind}", crate::util::words::quoted(foreign)),
            crash("the dataset raises a ValueError at the start"),
        );
        plan.faults.extend(
            (split == "train")
                .then(|| finding.at(classes.origin.place()).help("use BaseSegDataset for classes of your own")),
        );
        return Some(source);
    }
    let table: BTreeMap<_, _> = (0..)
        .zip(&defaults.names)
        .map(|(index, name)| (index, names.iter().position(|kept| kept == name).map_or(VOID, |at| at as i64)))
        .collect();
    Some(source.step(Step::Replace(table)))
}
