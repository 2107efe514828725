//! What every framework needs from the request: paths, overrides and the class count.

mod catalogue;
pub mod checkpoint;
mod class_count;
mod data;
mod elsewhere;
pub mod hub;
pub mod installed;
pub mod launch;
pub mod misfit;
mod modules;
mod overrides;
pub mod request;
mod roots;
mod scripts;
pub mod search;
pub mod settings_file;
mod splits;
mod target;
mod trainings;

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use self::catalogue::Catalogue;
use self::checkpoint::Checkpoint;
use self::elsewhere::Relocation;
pub use self::elsewhere::{is_elsewhere, mapping_advice};
use self::launch::Launch;
use self::modules::Modules;
pub use self::overrides::Override;
use self::request::Request;
pub use self::splits::{is_split_name, named_split, split_of};
pub use self::target::Target;
pub use self::trainings::{assume_labels_stay, describe_training, unfollowed_write};
use crate::config::includes::Chain;
use crate::config::rewrites;
use crate::finding::Finding;
use crate::plan::Plan;
use crate::storage::notebook::is_notebook;
use crate::util::paths;

/// The help where a project is not modelled. `check` completes it with the command, if it finds labels.
pub const CHECK_ALONE: &str = "check the labels alone";

/// An error is what stopped the description of a project.
pub type Described<T = ()> = Result<T, Box<Finding>>;

pub struct Project<'a> {
    pub request: &'a Request,
    pub catalogue: &'static Catalogue,
    pub launch: Launch,
    /// The config, script or folder that is being checked.
    pub target: Option<PathBuf>,
    pub checkpoint: Option<Checkpoint<'a>>,
    /// Where training may be started from, the likeliest first.
    roots: Vec<PathBuf>,
    /// Where copies of another machine's folders are looked for, and those that were used.
    folders_below: OnceCell<Vec<PathBuf>>,
    relocations: RefCell<Vec<Relocation>>,
    /// Whether `launch` is a command inside the script or the notebook that the user named.
    pub is_inner_launch: bool,
    /// Whether it is described only to learn which labels it leads to.
    pub is_trial: bool,
    modules: Rc<Modules>,
}

impl<'a> Project<'a> {
    pub fn new(request: &'a Request, catalogue: &'static Catalogue) -> Self {
        let launch = Launch::parse(&request.launch, catalogue);
        Self {
            request,
            catalogue,
            launch,
            target: None,
            checkpoint: None,
            roots: vec![PathBuf::from(".")],
            folders_below: OnceCell::new(),
            relocations: RefCell::default(),
            is_inner_launch: false,
            is_trial: false,
            modules: Rc::default(),
        }
    }

    /// A project for one of the things in this one's folder that could be meant.
    pub fn trial<'b>(&self, request: &'b Request) -> Project<'b> {
        Project { is_trial: true, modules: self.modules.clone(), ..Project::new(request, self.catalogue) }
    }

    /// The target, for a framework that cannot do without a config file.
    pub fn config(&self) -> Described<&Path> {
        match &self.target {
            Some(target) if rewrites::is_file(target) => Ok(target),
            _ => Err(Finding::unresolved(
                "no config was found for this framework",
                "give `check` the path of the config or script",
            )
            .into()),
        }
    }

    /// The target, if it has this extension. A notebook counts as `py`.
    pub fn target_file(&self, extension: &str) -> Option<&Path> {
        let fits = |target: &&Path| paths::extension(target) == extension || (extension == "py" && is_notebook(target));
        self.target.as_deref().filter(fits)
    }

    pub fn target_folder(&self) -> Option<&Path> {
        self.target.as_deref().filter(|target| target.is_dir())
    }
}

/// Reports the files of a chain that could not be read, and says whether there were none.
pub fn is_whole(chain: &Chain, plan: &mut Plan) -> bool {
    plan.faults.extend(chain.problems.iter().map(Finding::unreadable));
    chain.problems.is_empty()
}
