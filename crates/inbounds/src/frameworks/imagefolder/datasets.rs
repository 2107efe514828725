//! The class folders that a script loads.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::library::{Library, timm_split};
use crate::config::python::{self, Script};
use crate::config::{Call, Node};
use crate::finding::Finding;
use crate::frameworks::shared::class_folders;
use crate::plan::Plan;
use crate::project::{Described, Project, misfit, split_of};
use crate::storage::list;
use crate::util::paths;

/// A script that sets one of these on a dataset chooses its labels itself.
const LABEL_ATTRIBUTES: [&str; 3] = ["samples", "imgs", "target_transform"];

pub struct Dataset<'a> {
    pub call: &'a Arc<Call>,
    pub library: Library,
    /// Several where `--data` stands in for a folder that is not known.
    pub folders: Vec<PathBuf>,
}

pub fn is_dataset(script: &Script, call: &Call) -> bool {
    let is_stock = |name: &str| name.starts_with("torchvision.") && name.ends_with(".ImageFolder");
    let is_timms = call.name.starts_with("timm.") && ["create_dataset", "ImageDataset"].contains(&call.short_name());
    is_timms || is_stock(&call.name) || script.class_of(call).is_some_and(|own| own.bases.iter().any(|it| is_stock(it)))
}

pub fn all<'a>(project: &Project, script: &'a Script, plan: &mut Plan) -> Described<Vec<Dataset<'a>>> {
    let mut datasets = Vec::new();
    for call in script.calls().filter(|call| is_dataset(script, call)) {
        let dataset = dataset(project, script, call)?;
        if relabels(script, call) {
            let help = match &dataset.folders[..] {
                [] => misfit::REHEARSE.to_owned(),
                folders => format!("check the folders alone: {}", project.request.labels_command(folders)),
            };
            let finding = Finding::unresolved("the script changes the labels that the folders give", help);
            return Err(finding.at(call.origin.place()).into());
        }
        datasets.push(dataset);
    }

    let found: Vec<_> = datasets.iter().flat_map(|dataset| dataset.folders.clone()).collect();
    for dataset in datasets.iter_mut().filter(|dataset| dataset.folders.is_empty()) {
        if found.is_empty() && project.has_data() {
            plan.assume("the script loads the folders that --data names");
            dataset.folders =
                super::given_folders(project).iter().flat_map(|root| class_folders::splits(root)).collect();
        } else {
            plan.faults.extend(not_found(project, dataset.call));
        }
    }
    Ok(datasets)
}

fn dataset<'a>(project: &Project, script: &Script, call: &'a Arc<Call>) -> Described<Dataset<'a>> {
    let path = |argument: Option<&Node>| project.script_path(call, argument?).filter(|path| path.exists());
    if !call.name.starts_with("timm.") {
        let inherited = script.calls().find(|inner| inner.name == "__init__" && inner.is_method_of(call));
        let root = path(inherited.unwrap_or(call).arg(0, "root"));
        return Ok(Dataset { call, library: Library::Torchvision, folders: Vec::from_iter(root) });
    }

    let folder = if call.short_name() == "create_dataset" {
        let split = call.arg(2, "split").map_or(Some("validation"), Node::text);
        path(call.arg(1, "root")).zip(split).map(|(root, split)| timm_split(&root, split).unwrap_or(root))
    } else {
        path(call.arg(0, "root"))
    };
    let class_map = call.kwargs.get("class_map").filter(|file| file.truth() == Some(true));
    Ok(Dataset { call, library: Library::timm(path(class_map))?, folders: Vec::from_iter(folder) })
}

fn relabels(script: &Script, dataset: &Arc<Call>) -> bool {
    let transform = dataset.kwargs.get("target_transform");
    let finds_its_own = script.class_of(dataset).is_some_and(|own| own.methods.iter().any(|it| it == "find_classes"));

    transform.is_some_and(|transform| transform.truth() != Some(false))
        || finds_its_own
        || python::assignments(&script.events, dataset).any(|(path, _)| LABEL_ATTRIBUTES.contains(&path))
}

/// A test split is often loaded only to be predicted, so it may be absent.
fn not_found(project: &Project, call: &Call) -> Option<Finding> {
    let root = call.arg(usize::from(call.short_name() == "create_dataset"), "root");
    if root.and_then(Node::partial_text).is_some_and(|text| split_of(text.as_ref()) == "test") {
        return None;
    }

    let message = match root.and_then(|root| project.script_path(call, root)) {
        Some(path) => format!("{} does not exist", paths::shown(&path)),
        None => "the dataset's folder is not known without running the script".to_owned(),
    };
    Some(Finding::unresolved(message, "name the dataset's folder with --data PATH").at(call.origin.place()))
}

impl Dataset<'_> {
    /// The names of the folders in its first one, hidden ones too.
    pub fn classes(&self) -> Option<Vec<String>> {
        Some(classes_in(self.folders.first()?))
    }
}

pub fn classes_in(folder: &Path) -> Vec<String> {
    list::children(folder).iter().filter(|child| child.is_dir()).map(|class| paths::name(class)).collect()
}
