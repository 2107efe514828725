//! Decides what the user means to check, and which framework it belongs to.

use std::path::{Path, PathBuf};

use super::candidates::{self, CONFIG_EXTENSIONS, Candidate};
use super::datasets;
use crate::config::{ConfigFile, rewrites};
use crate::finding::{Finding, InFile, Place};
use crate::frameworks::{self, Framework, Subject};
use crate::plan::Plan;
use crate::project::launch::LaunchSign;
use crate::project::request::Request;
use crate::project::search::{self, sniff::Hints};
use crate::project::{CHECK_ALONE, Described, Project, Target, settings_file};
use crate::util::{limits, paths};

/// More than this that all have their data are a collection, such as a framework's stock configs.
const MOST_CHECKED: usize = 8;
const CHOICES_SHOWN: usize = 20;

/// `None` stands for the user's own code.
type Choice = Option<&'static Framework>;

/// Aims the project at what is to be checked, and gives its framework.
pub fn choose(project: &mut Project, plan: &mut Plan) -> Described<Choice> {
    let request = project.request;
    let named = named_framework(project);

    let Some(path) = named_path(project) else {
        if !request.launch.is_empty() && named.is_none() && !project.has_data() {
            return Err(not_understood(project).into());
        }
        return in_folder(project, Path::new("."), named, plan);
    };

    if !rewrites::is_file(&path) {
        path.metadata().in_file(&path)?;
    }
    let target = Target::new(&path, project.catalogue);
    project.aim(&target.path);

    if request.labels.is_some() && named.is_none() {
        return Ok(None);
    }
    if let Some(framework) = owner(&target, named) {
        return Ok(Some(framework));
    }
    if path.is_dir() {
        return in_folder(project, &path, named, plan);
    }
    if CONFIG_EXTENSIONS.contains(&target.extension.as_str()) {
        set_config_aside(project, &target, &path)?;
        return Ok(by_layout_of_data(project, plan));
    }
    Ok(None)
}

/// `--framework`, else the one framework whose program starts the launch line.
fn named_framework(project: &Project) -> Choice {
    if let Some(name) = &project.request.framework {
        return frameworks::named(name);
    }

    let command = Path::new(project.launch.script.as_ref()?);
    let is_command = |sign: &LaunchSign| matches!(sign, LaunchSign::Program(name) if command.ends_with(name));
    let owners: Vec<_> = frameworks::ALL.iter().filter(|framework| framework.launch.iter().any(is_command)).collect();
    match owners[..] {
        [only] => Some(only),
        _ => None,
    }
}

fn named_path(project: &Project) -> Option<PathBuf> {
    if let Some(path) = project.named_path() {
        // A program's own line says which of a folder's configs it trains with.
        let launched = project.launch.subject(project.catalogue).map(|subject| path.join(subject));
        let is_chosen = |config: &PathBuf| named_framework(project).is_some() && config.is_file();
        return Some(launched.filter(is_chosen).unwrap_or_else(|| project.argument_or_model(path)));
    }

    // A script that a framework knows says more than a file or a folder that one of its flags names.
    let subject = project.launched_path(project.launch.subject(project.catalogue)?);
    let is_owned = |path: &Path| owner(&Target::new(path, project.catalogue), None).is_some();
    match project.launched_script() {
        Some(script) if subject.exists() && !is_owned(&subject) && is_owned(&script) => Some(script),
        _ => Some(subject),
    }
}

/// The framework that takes the target as it is, with no search inside it.
fn owner(target: &Target, named: Choice) -> Choice {
    let Some(named) = named else {
        // A folder of images is a dataset only if no config inside it says more.
        return frameworks::recognised(target)
            .filter(|found| found.subject != Subject::DataLayout || !target.path.is_dir());
    };

    if !target.path.is_dir() || named.subject == Subject::DataLayout {
        return Some(named);
    }
    frameworks::recognised(target).filter(|found| found.name == named.name)
}

/// A config of no known framework is of no use, but `--data` can still be checked without it.
fn set_config_aside(project: &mut Project, target: &Target, path: &Path) -> Described {
    if let Some(problem) = target.chains().find_map(|chain| chain.problems.first()) {
        return Err(problem.clone().into());
    }
    ConfigFile::read(path)?;

    if !project.has_data() {
        return Err(not_understood(project).into());
    }
    project.target = None;
    Ok(())
}

fn in_folder(project: &mut Project, folder: &Path, named: Choice, plan: &mut Plan) -> Described<Choice> {
    let request = project.request;

    // Labels and a class count are a whole request, whatever else lies in the working directory.
    let has_only_data = request.path.is_none() && project.has_data();
    let has_sizes = request.columns.iter().any(|column| column.size.is_some());
    if has_only_data && (request.num_classes.is_some() || request.checkpoint.is_some() || has_sizes) {
        return Ok(named.or_else(|| by_layout_of_data(project, plan)));
    }

    let settings = folder.join(settings_file::NAME);
    if named.is_none() && settings.is_file() {
        let (stated, _) = settings_file::read(&settings, project.catalogue)?;
        if !stated.fields.is_empty() {
            project.aim(&settings);
            return Ok(None);
        }
    }

    // A launcher that names no config says nothing that the search around it does not find.
    if project.is_trial && project.target.is_none() {
        return Ok(named);
    }

    // Only own code has a limit for each column.
    let found = if has_sizes { Vec::new() } else { candidates::meant_in(project, folder, named, plan) };
    if !found.is_empty() {
        return among(project, found, "config", plan);
    }
    if has_only_data {
        return Ok(named.or_else(|| by_layout(project, folder, plan)).or_else(|| by_layout_of_data(project, plan)));
    }

    // A program that a script starts names its dataset by itself.
    project.aim(folder);
    if may_go_by_layout(project) && !(project.is_inner_launch && named.is_some()) {
        let below = datasets::below(project, folder, named);
        if !below.is_empty() {
            let framework = among(project, below, "dataset", plan)?;
            assume_layout(project, framework, plan);
            return Ok(framework);
        }
    }
    Ok(named.or_else(|| by_layout(project, folder, plan)))
}

/// Aims at the one that was found. Several stop the description, but `check` goes on to take each.
/// So does a launcher, for which the plan is begun again.
fn among(project: &mut Project, found: Vec<Candidate>, noun: &str, plan: &mut Plan) -> Described<Choice> {
    if let [only] = &found[..] {
        plan.note(format!("checked {}, the one {noun} found", paths::shown(&only.target.path)));
        if !only.is_launcher {
            project.aim(&only.target.path);
            return Ok(only.framework);
        }
    }

    let is_checkable = |candidate: &Candidate| candidate.framework.is_some() && !candidate.data.is_empty();
    if found.len() <= MOST_CHECKED && found.iter().all(is_checkable) {
        plan.several = found.iter().map(|candidate| paths::relative(&candidate.target.path)).collect();
    }
    Err(ambiguous(project.request, &found, noun).into())
}

/// These flags say that the labels are masks or tables, and so that folders are not classes.
fn may_go_by_layout(project: &Project) -> bool {
    let request = project.request;
    request.ignore_index.is_empty() && request.labels.is_none() && request.columns.is_empty()
}

fn by_layout(project: &Project, folder: &Path, plan: &mut Plan) -> Choice {
    if !may_go_by_layout(project) {
        return None;
    }

    let framework = frameworks::recognised(&Target::new(folder, project.catalogue));
    assume_layout(project, framework, plan);
    framework
}

/// For `--data` that holds nothing but a folder for each class.
fn by_layout_of_data(project: &Project, plan: &mut Plan) -> Choice {
    let hints = Hints { kind: None, column: None, names: &[], dtype: project.request.dtype };
    let layout = |path: &Path| {
        let framework = frameworks::recognised(&Target::new(path, project.catalogue))?;
        let is_layout = framework.subject == Subject::DataLayout && path.is_dir();
        (is_layout && search::labels_in(path, &hints, &mut Plan::default()).is_err()).then_some(framework)
    };

    let data = project.data();
    let layouts: Option<Vec<_>> = data.iter().map(|path| layout(path)).collect();
    let framework = layouts?.pop().filter(|_| may_go_by_layout(project));
    assume_layout(project, framework, plan);
    framework
}

/// Folders alone do not show which loader reads them.
fn assume_layout(project: &Project, framework: Choice, plan: &mut Plan) {
    let request = project.request;
    let is_guessed = request.framework.is_none() && request.launch.is_empty();
    if is_guessed && framework.is_some_and(|framework| framework.subject == Subject::DataLayout) {
        plan.assume("your loader makes a class of each folder");
    }
}

fn not_understood(project: &Project) -> Finding {
    let subject = project.target.as_deref().map_or("the launch line".to_owned(), paths::shown);
    let help = format!("name its framework with --framework NAME, or {CHECK_ALONE}");

    Finding::unresolved(format!("no known framework was recognised in {subject}"), help)
        .at(project.target.iter().map(Place::file))
}

fn ambiguous(request: &Request, candidates: &[Candidate], noun: &str) -> Finding {
    let mut help = "choose one:".to_owned();
    for Candidate { framework, target, .. } in candidates.iter().take(CHOICES_SHOWN) {
        let command = request.check_command(&target.path).replace(['\r', '\u{b}'], " ");
        help += &format!("\n    {command}  # {}", framework.map_or("your own code", |framework| framework.name));
    }
    if candidates.len() > CHOICES_SHOWN {
        help += "\n    ...";
    }

    let mut message = format!("{} {noun}s could be meant", candidates.len());
    if candidates.iter().all(|candidate| candidate.data.is_empty()) {
        message += ", and the data of none was found";
    }
    let places = candidates.iter().take(limits::LOCATIONS).map(|candidate| Place::file(&candidate.target.path));
    Finding::unresolved(message, help).at(places)
}
