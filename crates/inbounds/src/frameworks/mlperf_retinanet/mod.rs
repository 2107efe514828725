//! The RetinaNet benchmark of MLPerf Training, in which `--dataset` alone picks the class count.

use std::path::Path;

use super::{Framework, torchvision};
use crate::config::{ConfigFile, Map, Node, shell};
use crate::finding::Finding;
use crate::plan::*;
use crate::project::launch::{Launch, UNKNOWN_WORD};
use crate::project::{Described, Project};

pub const FRAMEWORK: Framework = Framework {
    name: "mlperf-retinanet",
    recognise: |target| {
        let labels = |name: &str| target.path.join("train/labels").join(name).is_file();
        (target.mentions("sh", &["DATASET_DIR"]) && target.mentions("sh", &["DGX", "EXTRA_PARAMS", "NUMEPOCHS"]))
            || (target.mentions("py", &["openimages-mlperf"]) && target.mentions("py", &["--data-path"]))
            || labels("openimages-mlperf.json")
            || labels("openimages.json")
    },
    describe,
    rules: &[],
};

const DEFAULT_DATASET: &str = "openimages-mlperf";

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let script = project.target.as_deref().filter(|target| crate::util::paths::extension(target) == "sh");
    let mut variables = match script.filter(|script| !script.ends_with("run_and_time.sh")) {
        Some(script) => shell::read(&ConfigFile::read(script)?, Map::new()).variables,
        None => Map::new(),
    };
    let mut variable = |name: &str| {
        let given = project.option(name, &[]).map(|text| {
            Node::new(crate::config::Value::Str(text.to_owned()), crate::config::Origin::flag(format!("--set {name}")))
        });
        given.or_else(|| variables.shift_remove(name)).or_else(|| {
            Some(Node::new(
                crate::config::Value::Str(project.variable(name)?),
                crate::config::Origin::flag(format!("${name}")),
            ))
        })
    };
    let (folder, params) = (variable("DATASET_DIR"), variable("EXTRA_PARAMS"));
    let text = |node: &Node| node.text().unwrap_or(UNKNOWN_WORD).to_owned();
    let extra = Launch {
        args: params
            .iter()
            .flat_map(|node| text(node).split_whitespace().map(str::to_owned).collect::<Vec<_>>())
            .collect(),
        ..Launch::default()
    };
    if let Some(unknown) = params.as_ref().filter(|node| node.is_unknown()) {
        return Err(Box::new(
            Finding::unresolved(
                "EXTRA_PARAMS is not known without running the script",
                "give it with --set EXTRA_PARAMS='...'",
            )
            .at(unknown.origin.place()),
        ));
    }
    let root = match (
        project.target.as_deref().filter(|target| target.is_dir()),
        extra.value(&["--data-path"]).or(project.option("data-path", &["--data-path", "--data_dir"])),
    ) {
        (Some(root), _) => root.to_owned(),
        (None, Some(given)) => project.path(given),
        (None, None) => project.path(&folder.as_ref().map_or(
            if script.is_some() { "/datasets/open-images-v6-mlperf" } else { "/datasets/open-images-v6" }.to_owned(),
            text,
        )),
    };
    let only_full = !root.join("train/labels/openimages-mlperf.json").exists()
        && root.join("train/labels/openimages.json").exists()
        && project.target.as_ref() == Some(&root);
    let (dataset, setting) =
        match (project.option("dataset", &["--dataset"]), extra.value(&["--dataset"]).zip(params.as_ref())) {
            (Some(dataset), _) => (dataset, Setting::flag(&format!("--dataset {dataset}"))),
            (None, Some((dataset, params))) => (dataset, Setting::of(&format!("--dataset {dataset}"), params)),
            (None, None) if only_full => {
                ("openimages", Setting::flag("--dataset openimages (assumed from the file's name)"))
            }
            (None, None) => (DEFAULT_DATASET, Setting::default_of("--dataset openimages-mlperf")),
        };
    let size = match dataset {
        DEFAULT_DATASET => 264,
        "openimages" => 601,
        "coco" => 91,
        other => {
            return Err(Box::new(
                Finding::invalid(
                    format!("--dataset {other} is not one of the benchmark's"),
                    crash("train.py refuses it"),
                )
                .at_first(setting.places()),
            ));
        }
    };
    let (size, setting) = project
        .given_count()
        .unwrap_or((size, Setting { key: "the head's size".to_owned(), ..Setting::flag(&setting.described()) }));
    let hint = (dataset != "coco").then(|| "FiftyOne exports them so since 1.0.1".to_owned());
    let field = plan.add_field(Field {
        advice: Advice { one_based_hint: hint, ..Advice::default() },
        ..Field::classes([torchvision::retinanet_head(size, setting)])
    });
    let source = |split: &str, file: &Path, images| {
        torchvision::reference_loader(split, field, file, images, dataset == "coco", &[])
    };
    for (split, open_images, coco) in [("train", "train", "train2017"), ("val", "validation", "val2017")] {
        plan.sources.push(match dataset {
            "coco" => source(split, &root.join(format!("annotations/instances_{coco}.json")), Some(root.join(coco))),
            _ => source(
                split,
                &root.join(format!("{open_images}/labels/{dataset}.json")),
                Some(root.join(open_images).join("data")),
            ),
        });
    }
    project.add_data(plan, |split, path| Ok(source(split, path, None)))
}
