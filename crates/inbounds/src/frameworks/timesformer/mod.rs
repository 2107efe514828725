//! TimeSformer and PySlowFast.

mod too_few_outputs;

use std::path::{Path, PathBuf};

use super::Framework;
use super::shared::yacs;
use crate::config::{Node, Origin};
use crate::finding::Finding;
use crate::plan::*;
use crate::project::{Described, Project};
use crate::storage::input::Input;
use crate::storage::text::decode;

pub const FRAMEWORK: Framework = Framework {
    name: "timesformer",
    recognise: |target| {
        !target.has("DATASETS")
            && ["TRAIN.DATASET", "DATA.PATH_TO_DATA_DIR", "TIMESFORMER"].iter().any(|key| target.has(key))
    },
    describe,
    rules: &[&too_few_outputs::RULE],
};

const COUNT: &str = "MODEL.NUM_CLASSES";
const SEPARATOR: &str = "DATA.PATH_LABEL_SEPARATOR";
const TOP_K: i64 = 5;

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let file = project.config()?;
    let (mut config, whole) = yacs::load(file, plan);
    yacs::overrides(project, plan).into_iter().for_each(|(key, value)| config.set(&key, value));
    let enabled = |key: &str, default: bool| config.truth_at(key).unwrap_or(default);
    let mut default = yacs::absent(COUNT, file);
    // A second MODEL block replaces the first whole, so the count in the first is lost.
    default.overridden = config
        .get("MODEL")
        .map(|model| model.overridden.iter().filter(|origin| origin.path() == model.origin.path()).cloned().collect())
        .unwrap_or_default();
    let count = project.class_count(COUNT, config.get(COUNT), whole.then_some((400, default)), plan);
    if let Some((size, setting)) = count
        .as_ref()
        .filter(|(size, _)| *size < TOP_K && !enabled("DATA.MULTI_LABEL", false) && !enabled("DETECTION.ENABLE", false))
    {
        let outcome = crash("the first batch stops with \"selected index k out of range\"");
        let finding = Finding::of(
            &too_few_outputs::RULE,
            format!("top-5 accuracy needs 5 outputs, and the head has {size}"),
            outcome,
        );
        plan.faults.push(
            finding
                .at_first(setting.places())
                .cause("top-5 accuracy is always computed")
                .remedy(setting.set_to(TOP_K, "the spare outputs are never trained, and do no harm")),
        );
    }
    let limit = count.map(|(size, setting)| match enabled("MIXUP.ENABLED", false) {
        true => Limit::head(size, setting, crash("training stops in mixup's one-hot scatter when the clip is drawn")),
        false => Limit::head(
            size,
            setting,
            crash("training stops in the cross-entropy loss with \"t >= 0 && t < n_classes\" when the clip is drawn"),
        )
        .zone(-100..=-100, silent("-100 is the loss's ignore_index, so these clips teach nothing")),
    });
    let field = plan.add_field(Field { noun: "label".to_owned(), ..Field::classes(limit) });
    let lists = Lists {
        config: &config,
        field,
        lenient: is_slowfast(project, &config, plan),
        prefix: config
            .text_at("DATA.PATH_PREFIX")
            .filter(|prefix| !prefix.is_empty())
            .map_or(project.root().to_owned(), |prefix| project.path(prefix)),
    };
    let given_folder = project.data().into_iter().find(|path| path.is_dir());
    let folder = given_folder
        .clone()
        .unwrap_or_else(|| project.path(config.text_at("DATA.PATH_TO_DATA_DIR").unwrap_or_default()));
    if !folder.is_dir() && project.request.data.is_empty() {
        let finding = Finding::unresolved(
            format!("the data folder {} does not exist", crate::util::paths::shown(&folder)),
            "give it with --set DATA.PATH_TO_DATA_DIR=FOLDER",
        );
        return Err(Box::new(finding.at(config.get("DATA.PATH_TO_DATA_DIR").and_then(|node| node.origin.place()))));
    }
    for (split, stage) in [("train", "TRAIN"), ("val", "TRAIN"), ("test", "TEST")] {
        let (key, dormant) = (format!("{stage}.DATASET"), !enabled(&format!("{stage}.ENABLE"), true));
        let source = match config.text_at(&key).unwrap_or("kinetics").to_lowercase().as_str() {
            "kinetics" => lists.kinetics(split, &folder.join(format!("{split}.csv"))),
            "ssv2"
                if split == "test"
                    && plan
                        .sources
                        .iter()
                        .any(|source| !source.dormant && matches!(source.format, Format::Templates { .. })) =>
            {
                continue;
            }
            "ssv2" => lists.ssv2(split, &folder),
            _ if dormant => continue,
            other => {
                project.unlocated(
                    plan,
                    format!("the {other} dataset layout is not modelled"),
                    &config.get(&key).map_or(Origin::Default, |node| node.origin.clone()),
                );
                continue;
            }
        };
        if source.files.path().exists()
            || (!dormant && (split == "train" || plan.sources.iter().all(|source| !source.files.path().exists())))
        {
            plan.sources.push(Source { dormant, ..source });
        } else if !dormant && project.request.data.is_empty() {
            plan.faults.push(missing_list(&source, &config, file));
        }
    }
    if given_folder.is_none() {
        project.add_data(plan, |split, path| Ok(lists.kinetics(split, path)))?;
    }
    offer_separator(&config, file, plan);
    Ok(())
}

/// Where every list uses one separator that is not the configured one, the repair is to configure it.
fn offer_separator(config: &Node, file: &Path, plan: &mut Plan) {
    let mut used = plan.sources.iter().map(|source| separator_in(source.files.path()));
    let Some(separator) = used.next().flatten().filter(|first| used.all(|other| other == Some(*first))) else { return };
    if config.text_at(SEPARATOR).unwrap_or(" ") == separator {
        return;
    }
    let setting =
        config.get(SEPARATOR).map_or_else(|| yacs::absent(SEPARATOR, file), |node| Setting::of(SEPARATOR, node));
    let remedy = setting.set_to(serde_json::Value::from(separator), "the lists are read as they are written");
    for source in &mut plan.sources {
        source.remedies.extend([Defect::OtherSeparator, Defect::MalformedRow].map(|defect| (defect, remedy.clone())));
    }
}

/// The separator that splits each of a list's first lines in two.
fn separator_in(list: &Path) -> Option<&'static str> {
    const HEAD: usize = 1 << 16;
    let head = Input::open(list).ok()?.read(0, HEAD).ok()?;
    let whole = if head.len() < HEAD { head.len() } else { head.iter().rposition(|byte| *byte == b'\n')? };
    let text = decode(&head[..whole]);
    let lines = || text.lines().map(str::trim_end).filter(|line| !line.is_empty());
    [",", "\t", ";", " "].into_iter().find(|separator| lines().all(|line| line.matches(separator).count() == 1))
}

fn missing_list(source: &Source, config: &Node, file: &Path) -> Finding {
    let when = if source.split == "test" {
        "the run fails after all of training, when the test stage opens it"
    } else {
        "the run fails before the first step"
    };
    let finding =
        Finding::invalid(format!("{} does not exist", crate::util::paths::shown(source.files.path())), crash(when))
            .at([crate::finding::Place::file(file)]);
    match config
        .text_at("TRAIN.DATASET")
        .filter(|dataset| source.split == "test" && !dataset.eq_ignore_ascii_case("kinetics"))
    {
        Some(dataset) => {
            let setting = config
                .get("TEST.DATASET")
                .map_or_else(|| yacs::absent("TEST.DATASET", file), |node| Setting::of("TEST.DATASET", node));
            finding
                .cause("TEST.DATASET is still kinetics")
                .remedy(setting.set_to(dataset, "the test stage reads the training layout"))
        }
        None => finding.help("add the list, or turn its stage off"),
    }
}

/// The two code bases share their configs, and differ in how they split a line.
fn is_slowfast(project: &Project, config: &Node, plan: &mut Plan) -> bool {
    if config.get("TIMESFORMER").is_some()
        || config.text_at("MODEL.MODEL_NAME") == Some("vit_base_patch16_224")
        || project.path("timesformer").is_dir()
    {
        return false;
    }
    let slowfast = project.launch.has("--opts")
        || project.path("slowfast").is_dir()
        || project.option("code", &[]) == Some("slowfast");
    plan.note(if slowfast {
        "lists were read as PySlowFast reads them"
    } else {
        "lists were read as TimeSformer reads them; for PySlowFast, add --set code=slowfast"
    });
    slowfast
}

struct Lists<'a> {
    config: &'a Node,
    field: FieldId,
    lenient: bool,
    prefix: PathBuf,
}

impl Lists<'_> {
    fn kinetics(&self, split: &str, file: &Path) -> Source {
        let separator = self.config.text_at(SEPARATOR).filter(|text| !text.is_empty()).unwrap_or(" ").to_owned();
        let rules =
            ClipRules { separator, prefix: self.prefix.clone(), lenient: self.lenient, swaps_missing: split != "test" };
        let mut source = Source::new(split, self.field, Files::One(file.to_owned()), Format::ClipList(rules));
        if self.lenient {
            source = source
                .on(
                    &[Defect::OtherSeparator, Defect::BlankLine],
                    silent("the whole line is taken for a path with label 0"),
                )
                .on(&[Defect::FieldCount], silent("the path is cut at the separator, so the clip is never found"));
        }
        if split != "test" {
            source =
                source.on(&[Defect::Bom], silent("it becomes part of the first path, so that clip is never found")).on(
                    &[Defect::MissingImage],
                    harmless("another clip is drawn in its place, so its label never reaches the loss"),
                );
        }
        source
            .on(&[Defect::Bom, Defect::MissingImage], crash("the test stage fails on a clip that it cannot open"))
            .on(
                &[
                    Defect::OtherSeparator,
                    Defect::BlankLine,
                    Defect::TrailingSpace,
                    Defect::MalformedRow,
                    Defect::NotUtf8,
                ],
                crash("the loader stops while it reads the list"),
            )
            .on(
                &[
                    Defect::HeaderRow,
                    Defect::TextLabel,
                    Defect::FloatLabel,
                    Defect::FractionalLabel,
                    Defect::EmptyLabel,
                ],
                crash("the loader stops with a ValueError from int()"),
            )
            .when_empty(crash("the loader stops with an AttributeError about _split_idx"))
    }

    fn ssv2(&self, split: &str, folder: &Path) -> Source {
        let (videos, frames) = if split == "train" { ("train", "train") } else { ("validation", "val") };
        let format = Format::Templates {
            videos: folder.join(format!("something-something-v2-{videos}.json")),
            frames: folder.join(format!("{frames}.csv")),
        };
        let refused = [
            Defect::MissingKey,
            Defect::FieldCount,
            Defect::Bom,
            Defect::NotUtf8,
            Defect::TextLabel,
            Defect::EmptyLabel,
        ];
        Source::new(split, self.field, Files::One(folder.join("something-something-v2-labels.json")), format)
            .on(&refused, crash("the loader stops while it reads the lists"))
            .on(&[Defect::OrphanAnnotation], silent("the video is dropped without a message"))
    }
}
