//! Where Ultralytics looks for a split's labels, and what each release does with a bad row.

use std::path::{Path, PathBuf};

use super::stale_cache;
use crate::config::Node;
use crate::finding::{Finding, Place};
use crate::plan::*;
use crate::project::installed::Version;
use crate::project::{Described, Project};
use crate::scan::listing::labels_for;
use crate::util::paths;

// Each is the earliest release seen to behave so, among releases sampled about ten to forty apart.
const REJECTS_ID_AT_SIZE: Version = [8, 3, 70];
const SINGLE_CLASS_ALLOWS_ANY_ID: Version = [8, 3, 100];
const TOLERATES_ONE_PERCENT: Version = [8, 3, 170];
const REJECTS_MIXED_ROWS: Version = [8, 4, 120];
const CACHE_NOTICES_EDITS: Version = [8, 4, 160];
const READS_BOM_AND_REJECTS_FRACTIONS: Version = [8, 4, 190];
pub const MATCHES_FOLDERS_BY_NAME: Version = [8, 4, 190];

const SUFFIXES: [&str; 13] =
    [".avif", ".bmp", ".dng", ".heic", ".heif", ".jp2", ".jpeg", ".jpg", ".mpo", ".png", ".tif", ".tiff", ".webp"];

#[derive(Clone, Copy, PartialEq)]
pub enum Release {
    V5,
    Ultralytics(Version),
}

impl Release {
    pub fn is_at_least(self, wanted: Version) -> bool {
        matches!(self, Self::Ultralytics(version) if version >= wanted)
    }
}

pub struct Dataset<'a> {
    pub file: &'a Path,
    pub config: &'a Node,
    pub release: Release,
    pub rows: Rows,
    pub single: bool,
}

fn dropped() -> Outcome {
    silent("the whole image is left out as corrupt, good boxes included, with one log line")
}

pub fn describe(
    project: &Project,
    dataset: &Dataset,
    (size, setting, names): (i64, Setting, Vec<String>),
    plan: &mut Plan,
) -> Described {
    let Dataset { config, release, .. } = *dataset;
    let root = root(project, dataset, plan);
    let mut located = Vec::new();
    for (split, node) in [
        ("train", config.given("train")),
        ("val", config.given("val").or(config.given("validation"))),
        ("test", config.given("test")),
    ] {
        if node.is_none() && split != "test" {
            plan.faults.push(
                Finding::invalid(
                    format!("the dataset has no `{split}` key"),
                    crash("the dataset check raises before any data is read"),
                )
                .at([Place::file(dataset.file)]),
            );
        }
        for item in node.map_or(&[][..], Node::one_or_many) {
            let text = item.text().unwrap_or_default().replace('\\', "/");
            let retried = text.strip_prefix("../").filter(|_| node.is_some_and(|node| node.list().is_none()));
            let mut candidates = [Some(text.as_str()), retried]
                .into_iter()
                .flatten()
                .map(|text| paths::relative(&root.join(project.request.mapped(text))));
            match candidates.find(|path| path.exists() || labels_for(path, false).is_dir()) {
                Some(path) => located.push((split, path)),
                None if split == "test" => {}
                None => plan.faults.push(missing(project, config, item, &root.join(&text))),
            }
        }
    }
    let caches: Vec<_> = located
        .iter()
        .flat_map(|(_, path)| [labels_for(path, false).with_extension("cache"), path.with_extension("cache")])
        .filter(|cache| cache.is_file())
        .collect();
    let stale = if release.is_at_least(CACHE_NOTICES_EDITS) { &[][..] } else { &caches };
    let trusts_cache = stale.iter().any(|cache| was_made_here_without_rejects(cache, &root));
    if !stale.is_empty() {
        let finding = Finding::of(
            &stale_cache::RULE,
            "this release does not notice every change to labels that it has cached",
            harmless("it may train on the labels as they were"),
        );
        plan.faults.push(
            finding
                .at(stale.iter().map(Place::file))
                .help("delete the cache after any change to the labels or the names"),
        );
    }
    let in_assigner =
        |why: &str| crash(format!("{why}, and training stops in the assigner with \"index out of bounds\""));
    let limit = Limit { gate: true, ..Limit::head(size, setting.clone(), dropped()) };
    let (limit, bound) = match release {
        _ if dataset.single && (release == Release::V5 || release.is_at_least(SINGLE_CLASS_ALLOWS_ANY_ID)) => {
            (None, i64::MAX)
        }
        Release::V5 => (
            Some(limit.zone(size..=i64::MAX, crash("train.py stops at the start with \"Label class exceeds nc\""))),
            i64::MAX,
        ),
        _ if trusts_cache => (
            Some(limit.zone(size..=i64::MAX, in_assigner("the cache from before the change lets it through"))),
            i64::MAX,
        ),
        _ if release.is_at_least(REJECTS_ID_AT_SIZE) => (Some(limit), size),
        _ if dataset.single => (Some(limit.ignoring(size)), size.saturating_add(1)),
        _ => {
            (Some(limit.zone(size..=size, in_assigner("this release's scan lets it through"))), size.saturating_add(1))
        }
    };
    let any_id = limit.is_none();
    let limit =
        limit.unwrap_or_else(|| Limit { gate: true, ..Limit::head(1, Setting::flag("single_cls=True"), dropped()) });
    let field = plan.add_field(Field {
        names: if any_id { Vec::new() } else { names },
        names_setting: Some(setting),
        ..Field::classes([limit])
    });
    plan.num_classes = if dataset.single { Some(1) } else { plan.num_classes };
    plan.caches = caches;
    let source = |split: &str, path: &Path| {
        let source = Source { dormant: split == "test", ..source(project, dataset, split, field, path, bound) };
        if any_id { source.step(Step::Merged) } else { source }
    };
    plan.sources.extend(located.iter().map(|(split, path)| source(split, path)));
    project.add_data(plan, |split, path| Ok(source(split, path)))
}

/// A relative `path` is tried against the working directory and then the datasets folder, never the YAML's own.
fn root(project: &Project, dataset: &Dataset, plan: &mut Plan) -> PathBuf {
    let Some(text) = dataset.config.text_at("path").filter(|text| !text.is_empty()) else {
        let own = paths::folder_of(dataset.file);
        let from_here = |text: &str| !own.join(text).exists() && project.path(text).exists();
        return if dataset.release == Release::V5 && dataset.config.text_at("train").is_some_and(from_here) {
            project.root().to_owned()
        } else {
            own
        };
    };
    let settings = std::env::home_dir()
        .and_then(|home| crate::config::json::read(&home.join(".config/Ultralytics/settings.json")).ok());
    let datasets = settings
        .and_then(|settings| Some(paths::written(settings.text_at("datasets_dir")?)))
        .into_iter()
        .chain(["datasets", "../datasets"].map(|folder| project.root().join(folder)));
    let path = project.request.mapped(text);
    let found =
        [project.root().to_owned()].into_iter().chain(datasets).map(|base| base.join(&path)).find(|root| root.is_dir());
    let train = |root: &PathBuf| dataset.config.text_at("train").is_none_or(|train| root.join(train).exists());
    let beside = paths::folder_of(dataset.file).join(&path);
    if !found.as_ref().is_some_and(train) && beside.is_dir() && train(&beside) {
        plan.note(format!(
            "`path` is not relative to the YAML, so training must start in {}",
            paths::shown(&paths::folder_of(dataset.file))
        ));
        return beside;
    }
    found.unwrap_or(path)
}

fn missing(project: &Project, config: &Node, node: &Node, path: &Path) -> Finding {
    let message = format!("{} does not exist", paths::shown(path));
    // Data that is to be downloaded, or lies on another machine, is not known to be missing where training runs.
    let elsewhere = config.get("download").is_some()
        || !project.request.data.is_empty()
        || paths::relative(path).is_absolute()
        || config.text_at("path").is_some_and(|root| !project.path(root).exists());
    let finding = match elsewhere {
        true => Finding::unresolved(message, "fetch the data, or give its place with --map-path FROM=TO"),
        false => {
            Finding::invalid(message, crash("the dataset check raises FileNotFoundError")).help("correct the path")
        }
    };
    finding.at(node.origin.place())
}

/// The cache is a pickle and is not loaded. It names its images in full, and keeps the messages of its scan.
fn was_made_here_without_rejects(cache: &Path, root: &Path) -> bool {
    let bytes = crate::storage::input::read_whole(cache, crate::util::limits::RECORD_BYTES as u64).unwrap_or_default();
    let holds = |text: &[u8]| memchr::memmem::find(&bytes, text).is_some();
    holds(paths::absolute(root).as_os_str().as_encoded_bytes()) && !holds(b"exceeds dataset class count")
}

fn source(project: &Project, dataset: &Dataset, split: &str, field: FieldId, path: &Path, bound: i64) -> Source {
    let since = |version| dataset.release.is_at_least(version);
    let always = [
        Defect::FieldCount,
        Defect::OtherSeparator,
        Defect::TextLabel,
        Defect::EmptyLabel,
        Defect::NonFinite,
        Defect::NotNormalised,
        Defect::KeypointCount,
        Defect::NotUtf8,
    ];
    let by_release = [
        since(REJECTS_MIXED_ROWS).then_some(Defect::MixedGeometry),
        Some(if since(READS_BOM_AND_REJECTS_FRACTIONS) { Defect::FractionalLabel } else { Defect::Bom }),
    ];
    let dropping: Vec<_> = always.into_iter().chain(by_release.into_iter().flatten()).collect();
    let tolerance = if since(TOLERATES_ONE_PERCENT) { 0.01 } else { 0.0 };
    let rules = YoloRules {
        rows: dataset.rows,
        tolerance,
        dropping: dropping.clone(),
        drops_image: true,
        bound: Some(bound),
        ..YoloRules::default()
    };
    let (images, list) =
        if path.is_file() { (project.root(), Some(ImageList::Paths(path.to_owned()))) } else { (path, None) };
    let pairing = Pairing {
        images: Walk::deep(images, &SUFFIXES),
        labels: Walk::deep(&labels_for(path, false), &[".txt"]),
        list,
        orphans: Orphans::Unread,
        missing: Defect::MissingLabelFile,
    };
    Source::new(split, field, Files::Paired(pairing), Format::Yolo(rules))
        .on(&[&dropping[..], &[Defect::CorruptImage, Defect::SmallImage, Defect::MissingImage]].concat(), dropped())
        .on(&[Defect::NoPolygon], crash("the dataset raises a ValueError at the start"))
        .on(&[Defect::MixedGeometry], silent("this release reads the box rows as polygons of two points"))
        .on(&[Defect::FractionalLabel], silent("it is cut to a whole number"))
        .when_empty(crash("the dataset raises at the start, since no labelled image is left"))
}
