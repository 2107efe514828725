//! Which masks nnU-Net reads, and what it sees in them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::config::Node;
use crate::finding::{Finding, Place};
use crate::formats::mask;
use crate::frameworks::shared::image_suffix;
use crate::plan::*;
use crate::project::CHECK_ALONE;
use crate::project::Described;
use crate::project::search::sniff::glance;
use crate::util::paths;
use crate::util::words::quoted;

const READABLE: [&str; 6] = [".nii.gz", ".nii", ".png", ".bmp", ".tif", ".tiff"];
/// Each case has a file for each channel, and the first stands for it.
const FIRST_CHANNEL: &str = "_0000";

pub struct Reader<'a> {
    field: FieldId,
    ending: &'a str,
}

impl<'a> Reader<'a> {
    pub fn new(field: FieldId, ending: &'a str) -> Described<Self> {
        if !READABLE.iter().any(|readable| ending.ends_with(&readable[1..])) {
            let message = format!("masks that end with {} are in a format that is not read", quoted(ending));
            return Err(
                Finding::unresolved(message, "run nnUNetv2_plan_and_preprocess --verify_dataset_integrity").into()
            );
        }
        Ok(Self { field, ending })
    }

    pub fn configured(&self, root: &Path, config: &Node, plan: &mut Plan) -> Described<Vec<Source>> {
        if let Some(cases) = config.given("dataset") {
            return self.listed(root, cases);
        }

        let images = Walk::flat(&root.join("imagesTr"), &[&format!("{FIRST_CHANNEL}{}", self.ending)]).exact_case();
        let labels = self.walk(&root.join("labelsTr"));
        let pairing = Pairing { images, labels, list: None, orphans: Orphans::Unread, missing: Defect::MissingMask };

        plan.faults.extend(misnamed_images(&pairing));
        Ok(vec![self.source(Files::Paired(pairing))])
    }

    pub fn given(&self, folder: &Path) -> Source {
        self.source(Files::Each(self.walk(folder)))
    }

    /// `dataset` names each case's files. A folder is read if they are all that it holds.
    fn listed(&self, root: &Path, cases: &Node) -> Described<Vec<Source>> {
        let mut by_folder: BTreeMap<PathBuf, BTreeSet<PathBuf>> = BTreeMap::new();
        for case in cases.map().into_iter().flat_map(|cases| cases.values()) {
            let file = paths::tidy(&root.join(case.text_at("label").unwrap_or_default()));
            by_folder.entry(paths::folder_of(&file)).or_default().insert(paths::name(&file).into());
        }

        let mut sources = Vec::new();
        for (folder, names) in by_folder {
            if BTreeSet::from_iter(self.walk(&folder).names().0) != names {
                let message =
                    format!("the cases in dataset.json are not exactly the files of {}", paths::shown(&folder));
                return Err(Finding::unresolved(message, CHECK_ALONE).at(cases.origin.place()).into());
            }
            sources.push(self.given(&folder));
        }
        Ok(sources)
    }

    fn walk(&self, folder: &Path) -> Walk {
        Walk::flat(folder, &[self.ending]).exact_case()
    }

    fn source(&self, files: Files) -> Source {
        let pixels = if self.has_palettes(files.path()) { Pixels::Grey } else { Pixels::Stored };

        Source::new("train", self.field, files, Format::Mask(pixels))
            .on(&[Defect::MissingMask], crash("preprocessing stops at this case"))
            .on(&[Defect::ColourMask], crash("each channel's values are taken for labels"))
            .on(&[Defect::FractionalLabel], silent("--verify_dataset_integrity refuses it, and otherwise it is cut"))
    }

    /// Pictures are opened with scikit-image, which gives a palette's colours in place of its indices.
    fn has_palettes(&self, folder: &Path) -> bool {
        let first = glance(folder).0.into_iter().find(|file| ["png", "bmp"].contains(&paths::extension(file).as_str()));
        first.is_some_and(|file| mask::read(&file).is_ok_and(|mask| mask.palette.is_some() && !mask.bilevel))
    }
}

fn misnamed_images(pairing: &Pairing) -> Option<Finding> {
    let image = image_suffix::passed_over(pairing)?;
    let (folder, suffix) = (paths::shown(&pairing.images.folder), quoted(&pairing.images.suffixes[0]));

    let finding = Finding::invalid(format!("no image in {folder} ends with {suffix}"), crash("planning finds no case"));
    Some(
        finding
            .at([Place::file(image)])
            .help("name each image CASE_0000 and the file_ending, and its mask CASE and the same"),
    )
}
