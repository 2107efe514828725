//! Tallies a COCO file, skipping the records that its loader would.
//!
//! One pass is enough for nearly every file. A second follows when a record's fate turned out to depend on records
//! after it: images listed last, a repeated annotation id, or an image that the loader filters out.

mod annotations;
mod chain;
mod refusals;
mod shapes;
mod tables;

use std::path::{Path, PathBuf};

use self::annotations::{Hindsight, Pass};
pub use self::tables::Images;
use super::listing::Presence;
use super::{Collector, Scanner, Spot, images};
use crate::finding::Problem;
use crate::formats::coco::{self, Batch, Options, Outline, Section};
use crate::plan::{CocoRules, Defect};
use crate::storage::input::Input;
use crate::util::paths;
use crate::util::words::quoted;

pub fn scan(path: &Path, rules: &CocoRules, scanner: &Scanner, collector: &mut Collector) -> Result<Images, Problem> {
    let input = Input::open(path)?;
    let fresh = |images: Images, hindsight: Option<Hindsight>| {
        let mut own = Collector::new(scanner.deep);
        own.begin(0, path, None, true);
        own.encoding(&input);
        Pass::new(path, rules, images, hindsight, own)
    };
    let mut pass = fresh(Images::default(), None);
    let mut outline = read(&input, scanner, &mut pass);
    if let Some(hindsight) = pass.hindsight(&outline) {
        pass = fresh(std::mem::take(&mut pass.images), Some(hindsight));
        outline = read(&input, scanner, &mut pass);
    }
    let folder = pass.image_folder();
    let Pass { images, collector: mut own, .. } = pass;
    own.tally.milestones = outline.milestones;
    let has = |section| outline.sections.contains(&section);
    let labelless = own.tally.total == 0 && own.tally.defects.contains_key(&Defect::EmptyLabel);
    let problem = outline.problem.or_else(|| match () {
        () if !has(Section::Annotations) && !has(Section::Images) => {
            Some(Problem::new(path, "it is not COCO: it has no \"annotations\""))
        }
        () => labelless.then(|| Problem::new(path, "none of its annotations has a \"category_id\"")),
    });
    match problem {
        Some(_) if outline.is_superseded => own.tally = super::Tally::default(),
        Some(_) => {
            own.tally.defects.retain(|defect, _| !matches!(defect, Defect::EmptyLabel | Defect::OrphanAnnotation))
        }
        None => review_images(&images, folder.as_deref(), rules, scanner, &mut own),
    }
    collector.tally.merge(own.finish());
    problem.map_or(Ok(images), Err)
}

fn read(input: &Input, scanner: &Scanner, pass: &mut Pass) -> Outline {
    let options = Options { measure_polygons: scanner.deep, ..Options::new(scanner.jobs) };
    scanner.progress.set_length(input.len);
    scanner.progress.set_position(0);
    let mut visit = |batch: Batch| {
        pass.visit(&batch);
        Ok(())
    };
    coco::read(input, options, &mut visit, &|bytes| scanner.progress.inc(bytes))
}

/// Looks for the images where exporters put them.
fn find_images(file: &Path, images: &Images) -> Option<PathBuf> {
    let (folder, stem) = (paths::folder_of(file), paths::stem(file));
    let (split, parent) = (stem.rsplit('_').next().unwrap_or(&stem), folder.join(".."));
    let roots = [folder.clone(), folder.join("images"), parent.join("images"), parent.join("data"), parent];
    let mut candidates = roots.iter().flat_map(|root| [paths::tidy(root), paths::tidy(&root.join(split))]);
    candidates.find(|folder| images.rows.iter().take(20).any(|row| folder.join(&*images.name(row)).is_file()))
}

/// What can be said of the images once all annotations are known.
fn review_images(
    images: &Images,
    folder: Option<&Path>,
    rules: &CocoRules,
    scanner: &Scanner,
    collector: &mut Collector,
) {
    collector.tally.images = images.rows.len() as u64;
    images.report(collector);
    let used = || images.rows.iter().filter(|row| row.annotations > 0 || !rules.drops_empty_images);
    let (mut presence, mut present, mut absent) = (Presence::default(), Vec::new(), Vec::new());
    for row in used().take_while(|_| folder.is_some_and(Path::is_dir)) {
        let exists = folder.is_some_and(|folder| presence.exists(&folder.join(&*images.name(row))));
        if exists { present.push(row) } else { absent.push(row) }
    }
    let Some(folder) = folder.filter(|_| !present.is_empty()) else {
        if used().next().is_some() {
            collector.defect(Defect::NoImages, &folder.map(Spot::file).unwrap_or_default(), String::new);
        }
        return;
    };
    for row in absent {
        collector.defect_at(
            Defect::MissingImage,
            None,
            || row.spot(),
            || quoted(&paths::shown(&folder.join(&*images.name(row)))),
        );
    }
    if scanner.deep {
        collector
            .tally
            .merge(images::inspect_all(scanner, &present, |row| (folder.join(&*images.name(row)), row.size())));
    }
}
