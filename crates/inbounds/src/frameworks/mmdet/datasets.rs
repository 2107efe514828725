//! How the COCO and XML datasets pick their classes by name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::config::Node;
use crate::frameworks::shared::openmmlab::{Config, Dataset, type_of};
use crate::frameworks::shared::{coco_classes, coco_source, fails_at_image, is_on};
use crate::plan::*;
use crate::scan;
use crate::util::words::{listed, quoted};

/// The datasets that read COCO files as `CocoDataset` does.
const COCO_DATASETS: [&str; 7] = [
    "CocoDataset",
    "CityscapesDataset",
    "DeepFashionDataset",
    "iSAIDDataset",
    "Objects365V1Dataset",
    "Objects365V2Dataset",
    "ADE20KInstanceDataset",
];
const CITYSCAPES: [&str; 8] = ["person", "rider", "car", "truck", "bus", "train", "motorcycle", "bicycle"];
const PASS_METAINFO: &str =
    "pass metainfo=dict(classes=...) to every dataset; a variable of that name alone changes nothing";

pub struct Reader<'a> {
    pub config: &'a Config<'a>,
    pub field: FieldId,
}

impl Reader<'_> {
    /// `None` if its type is not modelled, or a setting is not known.
    pub fn configured(&self, dataset: Dataset) -> Option<Source> {
        let kind = type_of(dataset.node)?;
        if matches!(kind, "VOCDataset" | "XMLDataset") {
            return self.xml(dataset);
        }
        if !COCO_DATASETS.contains(&kind) {
            return None;
        }

        let file = self.config.path(dataset.node, "ann_file")?;
        self.coco(dataset, &file, self.config.path(dataset.node, "data_prefix.img"))
    }

    /// A COCO file from `--data`, read with a configured dataset's settings.
    pub fn given(&self, dataset: Dataset, file: &Path) -> Option<Source> {
        self.coco(dataset, file, None)
    }

    fn coco(&self, dataset: Dataset, file: &Path, images: Option<PathBuf>) -> Option<Source> {
        let built_in = match type_of(dataset.node) {
            Some("CocoDataset") => Some(coco_classes::names()),
            Some("CityscapesDataset") => Some(CITYSCAPES.map(str::to_owned).to_vec()),
            _ => None,
        };
        let wanted = self.wanted(dataset.node, built_in)?;

        let drops_empty_images = dataset.split == "train" && is_on(dataset.node, "filter_cfg.filter_empty_gt");
        let rules = CocoRules {
            images,
            skips_orphans: true,
            crowds: Crowds::SkippedIfTrue,
            empty_boxes: EmptyBoxes::UnderOnePixel,
            drops_empty_images,
            required: vec![CocoKey::Bbox, CocoKey::Area],
            ..CocoRules::default()
        };
        let mut source = coco_source(dataset.split, self.field, file, rules)
            .step(Step::NamedCategories(wanted))
            .on(&[Defect::DuplicateAnnotationId], crash("loading stops with \"Annotation ids are not unique\""));

        // The id is only compared, so one of another type is dropped and raises nothing.
        source.reactions.insert(Defect::QuotedLabel, dropped());
        if drops_empty_images {
            source.when_empty = Some(crash("loading stops with \"need at least one array to concatenate\""));
        }
        Some(source)
    }

    fn xml(&self, dataset: Dataset) -> Option<Source> {
        let built_in = (type_of(dataset.node) == Some("VOCDataset")).then(coco_classes::voc_names);
        let wanted = self.wanted(dataset.node, built_in)?;
        let files = self.xml_files(dataset.node)?;

        // The names that the config lacks are numbered after its own, so that they can be counted and shown.
        let present = scan::voc_names(&files);
        let mut names: Vec<_> = wanted.names.into_iter().map(|wanted| wanted.name).collect();
        let others: Vec<_> = present.iter().filter(|name| !names.contains(name)).cloned().collect();

        let size = names.len() as i64;
        let mut entries: BTreeMap<_, _> = (0..size).map(|index| (index, Some(index))).collect();
        let is_deliberate_subset = !wanted.by_default && names.iter().all(|name| present.contains(name));
        if is_deliberate_subset {
            entries.extend((size..).take(others.len()).map(|index| (index, None)));
        }

        let title = format!("the configured classes, which lack {}", listed(others.iter().map(|name| quoted(name))));
        names.extend(others);
        let source = Source::new(dataset.split, self.field, files, Format::Voc { names })
            .step(Step::Table { title, entries, missing: dropped(), switch: None })
            .on(&[Defect::MissingLabelFile, Defect::MissingImage], fails_at_image());
        Some(source)
    }

    fn xml_files(&self, dataset: &Node) -> Option<Files> {
        let root = self.config.path(dataset, "data_prefix.sub_data_root")?;
        let images = root.join(dataset.text_at("img_subdir").unwrap_or("JPEGImages"));
        let labels = root.join(dataset.text_at("ann_subdir").unwrap_or("Annotations"));

        Some(Files::Paired(Pairing {
            images: Walk::flat(&images, &[".jpg"]),
            labels: Walk::flat(&labels, &[".xml"]),
            list: Some(ImageList::Stems(self.config.path(dataset, "ann_file")?)),
            orphans: Orphans::Unread,
            missing: Defect::MissingLabelFile,
        }))
    }

    /// The dataset's own `metainfo`, else the names that are built into its class.
    fn wanted(&self, dataset: &Node, built_in: Option<Vec<String>>) -> Option<Wanted> {
        let Some(classes) = self.config.classes(dataset) else { return Some(self.by_default(built_in?)) };

        let mut names = Vec::new();
        for name in classes.one_or_many() {
            names.push(WantedName { name: name.spelled()?, setting: Setting::of("the name", name) });
        }
        Some(Wanted {
            names,
            as_substrings: classes.text().is_some(),
            by_default: false,
            setting: Setting::of("metainfo.classes", &classes),
            help: PASS_METAINFO.to_owned(),
        })
    }

    fn by_default(&self, names: Vec<String>) -> Wanted {
        let setting = match self.config.tree.get("metainfo") {
            Some(unused) => Setting::of("metainfo, which no dataset uses,", unused),
            None => Setting::default_of("metainfo"),
        };

        let names = names.into_iter().map(|name| WantedName { name, setting: Setting::default() }).collect();
        Wanted { names, as_substrings: false, by_default: true, setting, help: PASS_METAINFO.to_owned() }
    }
}

fn dropped() -> Outcome {
    silent("these boxes are dropped without a message")
}
