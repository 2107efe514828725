//! Decides what the user means to check, and which framework it belongs to.

use std::path::Path;

use crate::config::ConfigFile;
use crate::finding::{Finding, InFile, Place};
use crate::frameworks::{ALL, Describe, Framework, own_code};
use crate::plan::Plan;
use crate::project::launch::Launch;
use crate::project::request::Request;
use crate::project::{Described, Project, Target, settings_file};
use crate::storage::list;
use crate::util::{paths, words};

const CONFIG_EXTENSIONS: [&str; 4] = ["yaml", "yml", "py", "sh"];

pub fn choose<'a>(
    request: &'a Request,
    catalogue: &'static crate::project::Catalogue,
    plan: &mut Plan,
) -> Described<(Project<'a>, Option<&'static Framework>)> {
    let launched = request.launch.first().filter(|word| Path::new(word).ends_with("yolo")).map(|_| "ultralytics");
    let named = ALL.iter().find(|framework| request.framework.as_deref().or(launched) == Some(framework.name));
    let launch = Launch::parse(&request.launch);
    let mut project = Project::new(request, catalogue, launch);
    let given = request.path.as_deref().map(|path| project.argument(path));
    let Some(path) = given.or_else(|| project.launch.subjects().map(|subject| project.path(subject)).next()) else {
        if !request.launch.is_empty() && named.is_none() && request.data.is_empty() {
            return Err(not_understood(&project));
        }
        return in_folder(project, Path::new("."), named, plan);
    };
    path.metadata().in_file(&path)?;
    let target = Target::new(&path);
    project.aim(&target.path);
    if request.labels.is_some() && named.is_none() {
        return Ok((project, None));
    }
    // A folder of images is a dataset only if no config beside it says more, and masks are not class folders.
    let own = || {
        recognised(&target).filter(|found| named.map_or(found.name != "imagefolder", |named| named.name == found.name))
    };
    match named.filter(|named| !path.is_dir() || named.name == "imagefolder").or_else(own) {
        Some(framework) => Ok((project, Some(framework))),
        None if path.is_dir() => in_folder(project, &path, named, plan),
        None if !CONFIG_EXTENSIONS.contains(&target.extension.as_str()) => Ok((project, None)),
        None => {
            if let Some(problem) = target
                .chains()
                .find_map(|chain| chain.problems.first())
                .cloned()
                .or_else(|| ConfigFile::read(&path).err())
            {
                return Err(problem.into());
            }
            if request.data.is_empty() {
                return Err(not_understood(&project));
            }
            project.target = None;
            Ok((project, None))
        }
    }
}

fn not_understood(project: &Project) -> Box<Finding> {
    let subject = project.target.as_deref().map_or("the launch line".to_owned(), paths::shown);
    let help = "name it with --framework NAME; for your own code, give the labels and --num-classes N, or use `inbounds run -- COMMAND`";
    Box::new(
        Finding::unresolved(format!("no known framework was recognised in {subject}"), help)
            .at(project.target.iter().map(Place::file)),
    )
}

fn in_folder<'a>(
    mut project: Project<'a>,
    folder: &Path,
    named: Option<&'static Framework>,
    plan: &mut Plan,
) -> Described<(Project<'a>, Option<&'static Framework>)> {
    let request = project.request;
    let own = Target::new(folder);
    let explicit = request.path.is_some();
    // Labels and a class count are a whole request, whatever else lies in the working directory.
    let describes_model = request.num_classes.is_some() || request.checkpoint.is_some();
    if !explicit && !request.data.is_empty() && describes_model {
        return Ok((project, named));
    }
    let settings = folder.join(settings_file::NAME);
    if named.is_none() && settings.is_file() && !settings_file::read(&settings, project.catalogue)?.0.fields.is_empty()
    {
        project.aim(&settings);
        return Ok((project, None));
    }
    let wanted = |framework: &&Framework| named.is_none_or(|named| named.name == framework.name);
    let files = list::nearby_files(folder, 4).into_iter().filter(|file| {
        CONFIG_EXTENSIONS.contains(&paths::extension(file).as_str()) || paths::name(file) == "config.json"
    });
    let found: Vec<_> = files
        .take(2_000)
        .map(|file| Target::new(&file))
        .filter_map(|target| Some((recognised(&target).filter(wanted)?, target)))
        .collect();
    let whole: Vec<_> =
        found.iter().filter(|(_, target)| !found.iter().any(|(_, other)| target.is_part_of(other))).collect();
    match whole[..] {
        [] => {
            if explicit || request.data.is_empty() {
                project.aim(folder);
            }
            let are_masks = !request.ignore_index.is_empty() || request.labels.is_some();
            Ok((project, named.or_else(|| recognised(&own).filter(|_| !are_masks))))
        }
        [(framework, target)] => {
            plan.note(format!("checked {}, the one config found", paths::shown(&target.path)));
            project.aim(&target.path);
            Ok((project, Some(*framework)))
        }
        _ => {
            const SHOWN: usize = 20;
            let command = |(framework, target): &&(&Framework, Target)| {
                format!(
                    "\n    {}  # {}",
                    words::command(["inbounds", "check", &paths::shown(&target.path)]),
                    framework.name
                )
            };
            let commands: String =
                whole.iter().take(SHOWN).map(|candidate| command(candidate).replace(['\r', '\u{b}'], " ")).collect();
            let more = if whole.len() > SHOWN { "\n    ..." } else { "" };
            let finding = Finding::unresolved(
                format!("{} configs could be meant", whole.len()),
                format!("choose one:{commands}{more}"),
            );
            Err(Box::new(
                finding
                    .at(whole.iter().take(crate::util::limits::LOCATIONS).map(|(_, target)| Place::file(&target.path))),
            ))
        }
    }
}

fn recognised(target: &Target) -> Option<&'static Framework> {
    ALL.iter().find(|framework| (framework.recognise)(target))
}

pub fn plan(request: &Request, catalogue: &'static crate::project::Catalogue) -> Plan {
    let mut plan = Plan::default();
    let described = choose(request, catalogue, &mut plan).and_then(|(mut project, framework)| {
        plan.framework = framework.map(|framework| framework.name);
        if let Some(path) = &request.checkpoint {
            let shapes = crate::formats::checkpoint::read(path)
                .map_err(|problem| plan.faults.push(Finding::unreadable(&problem)));
            project.checkpoint = shapes.ok().map(|shapes| crate::project::checkpoint::Checkpoint { path, shapes });
        }
        let describe = framework.map_or(own_code::describe as Describe, |framework| framework.describe);
        describe(&project, &mut plan)?;
        project.checkpoint.iter().for_each(|checkpoint| checkpoint.compare(&mut plan));
        Ok(())
    });
    plan.faults.extend(described.err().map(|finding| *finding));
    for limit in plan.fields.iter_mut().filter(|field| field.is_class).flat_map(|field| &mut field.limits) {
        limit.ignored.extend(&request.ignore_index);
        limit.zones.retain(|crate::plan::Zone { indices, .. }| {
            !(indices.start() == indices.end() && request.ignore_index.contains(indices.start()))
        });
    }
    if plan.sources.is_empty() && plan.faults.iter().all(|fault| fault.effect == crate::finding::Effect::Warning) {
        plan.faults.push(Finding::unresolved("no label files were found", "name them with --data PATH"));
    }
    plan
}
