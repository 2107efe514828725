//! The config objects of yacs and mmengine, which scripts copy and change before they train.

use std::path::Path;
use std::sync::Arc;

use super::calls::Args;
use super::objects::{Obj, Val, mark_inherited};
use super::{Dialect, Interpreter, Locate, Script};
use crate::config::rewrites::Write;
use crate::config::{Call, ConfigFile, Map, Node, Origin};
use crate::finding::Problem;

/// The name of the call that stands for a copy of a yacs config. Its receiver is the original.
pub const CONFIG_COPY: &str = "clone";
/// The name of the call that stands for saving an mmengine config. Its argument is the config.
pub const CONFIG_DUMP: &str = "Config.dump";

/// Gives the config that `Config.fromfile` makes of a file, after these writes.
pub type LoadConfig<'a> = &'a dyn Fn(&Path, &[Write]) -> Option<Node>;

/// Reads a program as `launch` does, with each mmengine config that it loads as a dict that it can change.
pub fn launch_with_configs<'a>(
    path: &Path,
    args: &'a [String],
    environment: Map,
    locate: Locate<'a>,
    load: LoadConfig<'a>,
) -> Result<Script, Problem> {
    let (dialect, locate, load_config) = (Dialect::Program(args), Some(locate), Some(load));
    Interpreter { dialect, environment, locate, load_config, ..Interpreter::default() }.run(ConfigFile::read(path)?)
}

impl Call {
    pub fn makes_yacs_config(&self) -> bool {
        let is_copy = self.name == CONFIG_COPY && self.receiver.as_ref().is_some_and(|of| of.makes_yacs_config());
        is_copy || self.short_name() == "get_cfg" || self.name.ends_with("model_zoo.get_config")
    }
}

/// Whether it is a yacs config, or a section of one.
pub fn is_in_yacs_config(obj: &Obj) -> bool {
    matches!(obj, Obj::Symbol(Some(call), _) if call.makes_yacs_config())
}

impl Interpreter<'_> {
    /// Follows a call that loads or copies a config.
    pub fn config_call(
        &mut self,
        receiver: Option<&Arc<Call>>,
        name: &str,
        args: &Args,
        origin: &Origin,
    ) -> Option<Val> {
        let first = args.positional.first();
        match receiver {
            Some(original) if name == CONFIG_COPY => self.copy_config(original, origin),
            None if name == "copy.deepcopy" && is_in_yacs_config(&first?.obj) => match first?.obj.made_by() {
                Some(original) => self.copy_config(original, origin),
                None => Some(self.record(None, name.to_owned(), args, origin)),
            },
            None if name.ends_with("Config.fromfile") => {
                self.config_from_file(first.or(args.keywords.get("filename"))?)
            }
            _ => None,
        }
    }

    fn copy_config(&mut self, original: &Arc<Call>, origin: &Origin) -> Option<Val> {
        if !original.makes_yacs_config() {
            return None;
        }

        let attributes = self.object(original)?.attributes.clone();
        self.spend(attributes.len() + original.order).then_some(())?;
        let copy = self.record(Some(original.clone()), CONFIG_COPY.to_owned(), &Args::default(), origin);
        self.object_mut(copy.obj.made_by()?).attributes = attributes;
        Some(copy)
    }

    fn config_from_file(&mut self, name: &Val) -> Option<Val> {
        let load = self.load_config?;
        let path = self.located(name.obj.partial_text()?)?;
        self.spend(self.writes.len()).then_some(())?;

        let config = self.thaw(&load(&path, &self.writes)?);
        mark_inherited(&config.obj, 0);
        Some(config)
    }

    /// The methods that an mmengine config has beyond a dict's.
    pub fn config_method(&mut self, config: &Val, name: &str, args: &Args) -> Option<Val> {
        if name == "dump" {
            if let Some(file) = args.positional.first().or(args.keywords.get("file")) {
                let contents = self.freeze(config);
                self.write(&file.obj.shown(), contents, false);
            }
            return Some(self.record(None, CONFIG_DUMP.to_owned(), &Args::of(config.clone()), &config.origin));
        }

        let Obj::Dict(options) = args.obj(0)? else { return None };
        for (path, (_, val)) in options.known()? {
            let mut keys: Vec<_> = path.split('.').map(|key| key.parse().map_or(Obj::text(key), Obj::Int)).collect();
            let last = keys.pop()?;

            let mut owner = config.clone();
            for key in &keys {
                owner = self.item(&owner, key)?;
            }
            self.merge_entry(&owner, last, val);
        }
        Some(Obj::None.at(&Origin::Default))
    }
}
