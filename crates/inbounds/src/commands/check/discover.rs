//! Decides what the user means to check, and which framework it belongs to.

use std::path::{Path, PathBuf};

use crate::config::ConfigFile;
use crate::finding::{Finding, InFile, Place};
use crate::frameworks::{self, Framework, Subject};
use crate::plan::Plan;
use crate::project::launch::LaunchSign;
use crate::project::request::Request;
use crate::project::{Described, Project, Target, settings_file};
use crate::storage::list;
use crate::util::{limits, paths, words};

const CONFIG_EXTENSIONS: [&str; 4] = ["yaml", "yml", "py", "sh"];
const SEARCH_DEPTH: usize = 4;
const CONFIGS_TRIED: usize = 2_000;
const CHOICES_SHOWN: usize = 20;

/// `None` stands for the user's own code.
type Choice = Option<&'static Framework>;

/// A config that was found in a folder.
struct Candidate {
    framework: &'static Framework,
    target: Target,
}

/// Aims the project at what is to be checked, and gives its framework.
pub fn choose(project: &mut Project, plan: &mut Plan) -> Described<Choice> {
    let request = project.request;
    let named = named_framework(request);

    let Some(path) = named_path(project) else {
        if !request.launch.is_empty() && named.is_none() && !project.has_data() {
            return Err(not_understood(project).into());
        }
        return in_folder(project, Path::new("."), named, plan);
    };

    path.metadata().in_file(&path)?;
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
    }
    Ok(None)
}

/// `--framework`, else the one framework whose program starts the launch line.
fn named_framework(request: &Request) -> Choice {
    if let Some(name) = &request.framework {
        return frameworks::named(name);
    }

    let command = Path::new(request.launch.first()?);
    let is_command = |sign: &LaunchSign| matches!(sign, LaunchSign::Program(name) if command.ends_with(name));
    let owners: Vec<_> = frameworks::ALL.iter().filter(|framework| framework.launch.iter().any(is_command)).collect();
    match owners[..] {
        [only] => Some(only),
        _ => None,
    }
}

fn named_path(project: &Project) -> Option<PathBuf> {
    match &project.request.path {
        Some(path) => Some(project.argument(path)),
        None => Some(project.path(project.launch.subject(project.catalogue)?)),
    }
}

/// The framework that takes the target as it is, with no search inside it.
fn owner(target: &Target, named: Choice) -> Choice {
    let Some(named) = named else {
        // A folder of images is a dataset only if no config inside it says more.
        return frameworks::recognised(target).filter(|found| found.subject != Subject::DataLayout);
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
    if has_only_data && (request.num_classes.is_some() || request.checkpoint.is_some()) {
        return Ok(named);
    }

    let settings = folder.join(settings_file::NAME);
    if named.is_none() && settings.is_file() {
        let (stated, _) = settings_file::read(&settings, project.catalogue)?;
        if !stated.fields.is_empty() {
            project.aim(&settings);
            return Ok(None);
        }
    }

    let found = configs_in(project, folder, named);
    let is_whole = |candidate: &&Candidate| !found.iter().any(|other| candidate.target.is_part_of(&other.target));
    let whole: Vec<_> = found.iter().filter(is_whole).collect();
    match whole[..] {
        [] => {
            if !has_only_data {
                project.aim(folder);
            }
            Ok(named.or_else(|| by_layout(project, folder)))
        }
        [only] => {
            plan.note(format!("checked {}, the one config found", paths::shown(&only.target.path)));
            project.aim(&only.target.path);
            Ok(Some(only.framework))
        }
        _ => Err(ambiguous(&whole).into()),
    }
}

fn configs_in(project: &Project, folder: &Path, named: Choice) -> Vec<Candidate> {
    let may_be_config = |file: &PathBuf| {
        CONFIG_EXTENSIONS.contains(&paths::extension(file).as_str()) || paths::name(file) == "config.json"
    };

    let mut candidates = Vec::new();
    for file in list::nearby_files(folder, SEARCH_DEPTH).into_iter().filter(may_be_config).take(CONFIGS_TRIED) {
        let target = Target::new(&file, project.catalogue);
        if let Some(framework) = frameworks::recognised(&target)
            && named.is_none_or(|named| named.name == framework.name)
        {
            candidates.push(Candidate { framework, target });
        }
    }
    candidates
}

fn by_layout(project: &Project, folder: &Path) -> Choice {
    // These flags say that the images are masks, and so that their folders are not classes.
    if !project.request.ignore_index.is_empty() || project.request.labels.is_some() {
        return None;
    }
    frameworks::recognised(&Target::new(folder, project.catalogue))
}

fn not_understood(project: &Project) -> Finding {
    let subject = project.target.as_deref().map_or("the launch line".to_owned(), paths::shown);
    let help = "name it with --framework NAME; for your own code, give the labels and --num-classes N";

    Finding::unresolved(format!("no known framework was recognised in {subject}"), help)
        .at(project.target.iter().map(Place::file))
}

fn ambiguous(candidates: &[&Candidate]) -> Finding {
    let mut help = "choose one:".to_owned();
    for Candidate { framework, target } in candidates.iter().take(CHOICES_SHOWN) {
        let command = words::command(["inbounds", "check", &paths::shown(&target.path)]);
        help += &format!("\n    {}  # {}", command.replace(['\r', '\u{b}'], " "), framework.name);
    }
    if candidates.len() > CHOICES_SHOWN {
        help += "\n    ...";
    }

    let places = candidates.iter().take(limits::LOCATIONS).map(|candidate| Place::file(&candidate.target.path));
    Finding::unresolved(format!("{} configs could be meant", candidates.len()), help).at(places)
}
