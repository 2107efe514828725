//! From a request to its plan.

use std::path::Path;

use super::discover;
use crate::commands::catalogue;
use crate::finding::Finding;
use crate::formats;
use crate::frameworks::{self, own_code};
use crate::plan::{Plan, Zone};
use crate::project::checkpoint::{Checkpoint, Head};
use crate::project::request::Request;
use crate::project::{Described, Project, describe_training, is_elsewhere, mapping_advice};

/// Whatever stops the description becomes a fault, and what was described until then is still checked.
pub fn plan(request: &Request) -> Plan {
    plan_of(Project::new(request, catalogue::get()))
}

pub fn plan_of(mut project: Project) -> Plan {
    let (request, mut plan) = (project.request, Plan::default());
    if let Err(finding) = describe(&mut project, &mut plan) {
        plan.faults.push(*finding);
    }
    if let [launcher] = &plan.several[..] {
        return for_launcher(&Request { path: Some(launcher.clone()), ..request.clone() }, plan);
    }

    project.place_listed_images(&mut plan);
    project.report_copies(&mut plan);
    advise_on_absent_files(&mut plan);
    refuse_own_columns(request, &mut plan);
    ignore_indices(&request.ignore_index, &mut plan);

    if plan.sources.is_empty() {
        project.report_no_labels(&mut plan);
    } else {
        project.report_unread_data(&mut plan);
    }
    plan
}

/// The plan of the one launcher that a search found, with what that search said.
fn for_launcher(request: &Request, search: Plan) -> Plan {
    let mut plan = plan(request);
    plan.notes.splice(..0, search.notes);
    search.assumes.into_iter().for_each(|clause| plan.assume(clause));
    plan
}

fn describe(project: &mut Project, plan: &mut Plan) -> Described {
    let launches = project.inner_launches(|target| frameworks::recognised(target).is_some());
    if launches.is_empty() {
        return describe_run(project, plan);
    }

    for mut launch in launches {
        let writes = std::mem::take(&mut launch.writes);
        describe_training(plan, &writes, |plan| {
            project.enter(launch)?;
            describe_run(project, plan)
        });
    }
    Ok(())
}

fn describe_run(project: &mut Project, plan: &mut Plan) -> Described {
    let request = project.request;
    let framework = discover::choose(project, plan)?;
    plan.framework = framework.map(|framework| framework.name);

    if let Some(path) = &request.checkpoint {
        let head = framework.map_or(Head::OwnModel, |framework| framework.head);
        project.checkpoint = read_checkpoint(path, head, plan);
    }

    match framework {
        Some(framework) => (framework.describe)(project, plan)?,
        None => own_code::describe(project, plan)?,
    }

    if let Some(checkpoint) = &project.checkpoint {
        checkpoint.compare(plan);
    }
    Ok(())
}

fn read_checkpoint<'a>(path: &'a Path, head: Head, plan: &mut Plan) -> Option<Checkpoint<'a>> {
    match formats::checkpoint::read(path) {
        Ok(shapes) => Some(Checkpoint { path, shapes, head }),
        Err(problem) => {
            plan.faults.push(Finding::unreadable(&problem));
            None
        }
    }
}

fn advise_on_absent_files(plan: &mut Plan) {
    for fault in plan.faults.iter_mut().filter(|fault| fault.help.is_none()) {
        if let Some(place) = fault.locations.first().filter(|place| is_elsewhere(&place.path) && !place.path.exists()) {
            fault.help = Some(format!("the path is another machine's; {}", mapping_advice(&place.path)));
        }
    }
}

/// A framework reads one column of labels, against its own limit.
fn refuse_own_columns(request: &Request, plan: &mut Plan) {
    if let Some(framework) = plan.framework
        && (request.columns.len() > 1 || request.columns.iter().any(|column| column.size.is_some()))
    {
        let message = format!("{framework} takes one --column, without a size");
        plan.faults
            .push(Finding::unresolved(message, "to check columns against limits of your own, name the table itself"));
    }
}

/// Applies `--ignore-index`, which overrules what a framework says of that one index.
fn ignore_indices(ignored: &[i64], plan: &mut Plan) {
    let is_overruled = |zone: &Zone| ignored.iter().any(|&index| zone.indices == (index..=index));

    for field in plan.fields.iter_mut().filter(|field| field.is_class) {
        field.ignore(ignored);
        for limit in &mut field.limits {
            limit.zones.retain(|zone| !is_overruled(zone));
        }
    }
}
