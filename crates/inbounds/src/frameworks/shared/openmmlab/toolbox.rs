//! Makes a framework of what one toolbox adds to the shared reading.

use super::scripts::{self, Training};
use super::{Config, Scope, scope};
use crate::frameworks::crash_log::{LikelyCause, LogSigns};
use crate::frameworks::{Framework, Subject};
use crate::plan::Plan;
use crate::project::checkpoint::Head;
use crate::project::launch::LaunchSign;
use crate::project::{Described, Project, Target, describe_training};

/// The parts of a config in which two trainings may differ to any effect on the verdict.
const DECIDING_KEYS: [&str; 6] =
    ["model", "train_dataloader", "val_dataloader", "val_evaluator", "custom_hooks", "data"];

pub struct Toolbox {
    pub scope: Scope,
    /// Its Python packages, of which a project may hold an edited copy. The first is its name.
    pub packages: &'static [&'static str],
    /// The dataset classes that a class of the user's may derive from and still be read as.
    pub bases: &'static [&'static str],
    /// The names of a stock dataset class that is modelled, which may be none.
    pub stock_names: fn(&str) -> Option<Vec<String>>,
    /// Fills in the plan for one training.
    pub describe_config: fn(&Config, &mut Plan) -> Described,
    pub log_signs: &'static [LogSigns],
    pub causes: &'static [LikelyCause],
}

/// The two functions are the toolbox's own methods, since a function pointer cannot hold the toolbox.
pub const fn framework(
    toolbox: &Toolbox,
    recognise: fn(&Target) -> bool,
    describe: fn(&Project, &mut Plan) -> Described,
) -> Framework {
    Framework {
        name: toolbox.packages[0],
        subject: Subject::Project,
        recognise,
        describe,
        // All take their config as the first argument, of a script or of `mim train`.
        launch: &[LaunchSign::Program("mim")],
        include_key: None,
        head: Head::Skipped,
        log_signs: toolbox.log_signs,
        causes: toolbox.causes,
        rules: &[],
    }
}

impl Toolbox {
    pub fn recognise(&self, target: &Target) -> bool {
        scope(target) == Some(self.scope)
    }

    pub fn describe(&self, project: &Project, plan: &mut Plan) -> Described {
        let file = project.config()?;
        if !scripts::is_driver(&Target::new(file, project.catalogue)) {
            return (self.describe_config)(&Config::of_file(project, self, plan)?, plan);
        }

        let driver = scripts::Driver::read(project, file)?;
        let mut seen: Vec<Training> = Vec::new();
        for call in driver.starts()? {
            describe_training(plan, driver.script.writes_before(call), |plan| {
                let training = driver.training(call, self.scope, plan)?;

                // A sweep trains many times on the same labels.
                let is_repeat = |earlier: &Training| {
                    earlier.folder == training.folder && earlier.config.is_alike_at(&training.config, &DECIDING_KEYS)
                };
                if seen.iter().any(is_repeat) {
                    return Ok(());
                }
                seen.push(training.clone());

                (self.describe_config)(&Config::new(project, self, training, Some(&driver.script), plan)?, plan)
            });
        }
        Ok(())
    }
}
