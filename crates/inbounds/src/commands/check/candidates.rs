//! Finds a folder's configs and training scripts, and tells which of them the user means.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::handover::SIGNS_OF_TRAINING;
use super::planning;
use crate::frameworks::{self, Framework};
use crate::plan::{Files, Pairing, Plan, Source};
use crate::project::request::Request;
use crate::project::search::names::is_left_by_a_run;
use crate::project::search::sniff::glance;
use crate::project::{Project, Target};
use crate::storage::list;
use crate::util::paths;
use crate::util::words::listed;

pub const CONFIG_EXTENSIONS: [&str; 5] = ["yaml", "yml", "py", "sh", "ipynb"];
const SEARCH_DEPTH: usize = 4;
const CONFIGS_TRIED: usize = 2_000;
const LAUNCHERS_TRIED: usize = 20;
/// The names under which trainers save a run's arguments, with the folder that they went to.
const SAVED_ARGUMENTS: [&str; 2] = ["args.yaml", "opt.yaml"];
/// What trainers write beside their copy of the config.
const RUN_FILES: [&str; 6] =
    ["events.out.tfevents", "last_checkpoint", "metrics.json", "results.csv", "trainer_state.json", "log.txt"];

/// Something in a folder that could be checked.
pub struct Candidate {
    /// `None` stands for the user's own code.
    pub framework: Option<&'static Framework>,
    pub target: Target,
    /// Those of its label files and folders that are here.
    pub data: BTreeSet<PathBuf>,
    /// Whether it names any labels, here or not, or else looks like something that is trained.
    may_train: bool,
    /// Whether it is a shell script or a notebook that starts training with a command.
    pub is_launcher: bool,
}

impl Candidate {
    /// Labels that are checked as they lie.
    pub fn of_data(framework: Option<&'static Framework>, target: Target) -> Self {
        Self { data: BTreeSet::from([target.path.clone()]), ..Self::new(framework, target) }
    }

    fn new(framework: Option<&'static Framework>, target: Target) -> Self {
        Self { framework, target, data: BTreeSet::new(), may_train: true, is_launcher: false }
    }
}

/// The user's own configs before a run's copies, and of each, those with data before those without.
pub fn meant_in(project: &Project, folder: &Path, named: Option<&Framework>, plan: &mut Plan) -> Vec<Candidate> {
    let mut found = configs_in(project, folder, named);
    if found.len() < 2 {
        return found;
    }

    // A base that another config includes is never trained by itself.
    let mut included = BTreeSet::new();
    for Candidate { target, .. } in &found {
        let files = target.chains().flat_map(|chain| &chain.files);
        included.extend(files.filter(|file| **file != target.path).cloned());
    }
    if found.iter().any(|candidate| !included.contains(&candidate.target.path)) {
        found.retain(|candidate| !included.contains(&candidate.target.path));
    }

    let (mut copies, mut own): (Vec<_>, Vec<_>) = found.into_iter().partition(|found| is_a_runs_copy(found, folder));
    look_for_data(project, &mut own);
    // Helpers and scripts for inference import a framework too.
    if own.iter().any(|candidate| candidate.may_train) {
        own.retain(|candidate| candidate.may_train);
    }
    if own.iter().all(|candidate| candidate.data.is_empty()) {
        look_for_data(project, &mut copies);
        if own.is_empty() || copies.iter().any(|copy| !copy.data.is_empty()) {
            own.append(&mut copies);
        }
    }
    if !copies.is_empty() {
        plan.note(format!("passed over what earlier runs left: {}", names(&copies)));
    }

    let (ready, absent): (Vec<_>, Vec<_>) = own.into_iter().partition(|candidate| !candidate.data.is_empty());
    if ready.is_empty() {
        return wholes(absent);
    }

    let (meant, absent) = (wholes(ready), wholes(absent));
    if !absent.is_empty() {
        plan.note(format!("did not check {}, whose data was not found", names(&absent)));
        plan.assume(format!("you train with {} as it stands", names(&meant)));
    }
    meant
}

fn configs_in(project: &Project, folder: &Path, named: Option<&Framework>) -> Vec<Candidate> {
    let may_be_config = |file: &PathBuf| {
        CONFIG_EXTENSIONS.contains(&paths::extension(file).as_str()) || paths::name(file) == "config.json"
    };

    let (mut candidates, mut others) = (Vec::new(), Vec::new());
    for file in list::nearby_files(folder, SEARCH_DEPTH).into_iter().filter(may_be_config).take(CONFIGS_TRIED) {
        let target = Target::new(&file, project.catalogue);
        match frameworks::recognised(&target) {
            Some(framework) => candidates.push(Candidate::new(Some(framework), target)),
            None if may_launch(&target) => others.push(target),
            None => {}
        }
    }

    // A launcher's own command may lead here, and must not start the search for launchers again.
    let request = project.request;
    if request.launch.is_empty() && request.path.as_deref().is_none_or(Path::is_dir) {
        candidates.extend(others.into_iter().take(LAUNCHERS_TRIED).filter_map(|target| launcher(project, target)));
    }

    let is_wanted = |framework: &Framework| named.is_none_or(|named| named.name == framework.name);
    candidates.retain(|candidate| candidate.framework.is_some_and(is_wanted));
    candidates
}

fn may_launch(target: &Target) -> bool {
    let is_notebook = paths::extension(&target.path) == "ipynb";
    target.mentions("sh", &["train"]) || (is_notebook && target.mentions("py", &["train"]))
}

/// Only one whose command leads to data counts, since its overrides then decide the verdict.
fn launcher(project: &Project, target: Target) -> Option<Candidate> {
    let request = Request { path: Some(target.path.clone()), ..project.request.clone() };
    let plan = planning::plan_of(project.trial(&request));
    let (framework, data) = (frameworks::named(plan.framework?), data_of(&plan));
    (!data.is_empty()).then(|| Candidate { data, is_launcher: true, ..Candidate::new(framework, target) })
}

fn is_a_runs_copy(candidate: &Candidate, root: &Path) -> bool {
    let path = &candidate.target.path;
    let inner = path.strip_prefix(paths::tidy(root)).unwrap_or(path);
    let mut folders = inner.ancestors().skip(1).filter(|folder| folder.file_name().is_some()).peekable();
    if folders.peek().is_none() {
        return false;
    }

    let is_run_file = |file: &PathBuf| RUN_FILES.iter().any(|start| paths::name(file).starts_with(start));
    let is_code = ["py", "ipynb", "sh"].contains(&candidate.target.extension.as_str());
    let is_saved_arguments = SAVED_ARGUMENTS.contains(&paths::name(path).as_str()) && candidate.target.has("save_dir");
    is_saved_arguments
        || folders.any(is_left_by_a_run)
        || is_dumped_by_mmengine(candidate)
        || (!is_code && glance(&paths::folder_of(path)).0.iter().any(is_run_file))
}

/// mmengine puts the whole config in the run's folder, beside a folder of logs for each start.
fn is_dumped_by_mmengine(candidate: &Candidate) -> bool {
    let has_logs =
        || glance(&paths::folder_of(&candidate.target.path)).1.iter().any(|start| start.join("vis_data").is_dir());
    candidate.target.mentions("py", &["\nwork_dir = "]) && has_logs()
}

/// Describes each, without reading its labels.
fn look_for_data(project: &Project, candidates: &mut [Candidate]) {
    for candidate in candidates.iter_mut().filter(|candidate| !candidate.is_launcher) {
        let Some(framework) = candidate.framework else { continue };
        let (mut trial, mut plan) = (project.trial(project.request), Plan::default());
        trial.aim(&candidate.target.path);

        // What stopped it is reported if it is the one that is checked.
        let _ = (framework.describe)(&trial, &mut plan);
        candidate.data = data_of(&plan);

        let target = &candidate.target;
        candidate.may_train = !plan.sources.is_empty()
            || target.extension != "py"
            || paths::stem(&target.path).contains("train")
            || target.mentions("py", &SIGNS_OF_TRAINING);
    }
}

fn data_of(plan: &Plan) -> BTreeSet<PathBuf> {
    let present = plan.sources.iter().filter(|source| is_present(source));
    present.map(|source| paths::absolute(source.files.path())).collect()
}

fn is_present(source: &Source) -> bool {
    match &source.files {
        Files::Paired(Pairing { images, labels, list: None, .. }) => images.folder.exists() || labels.folder.exists(),
        files => files.path().exists(),
    }
}

/// Without the configs that a script among them names, and whose data is checked with that script.
fn wholes(candidates: Vec<Candidate>) -> Vec<Candidate> {
    let is_part = |part: &Candidate, whole: &Candidate| {
        whole.target.names(&part.target) && !part.target.names(&whole.target) && part.data.is_subset(&whole.data)
    };
    let are_parts: Vec<_> = candidates.iter().map(|part| candidates.iter().any(|whole| is_part(part, whole))).collect();

    // Scripts that name one another in a ring are all kept.
    let is_ring = !are_parts.contains(&false);
    candidates.into_iter().zip(are_parts).filter(|(_, is_part)| is_ring || !is_part).map(|(whole, _)| whole).collect()
}

fn names(candidates: &[Candidate]) -> String {
    listed(candidates.iter().map(|candidate| paths::shown(&candidate.target.path)))
}
