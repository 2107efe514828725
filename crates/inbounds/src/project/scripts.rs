//! Reads the project's scripts and notebooks, and finds the files that they name.

use std::path::{Path, PathBuf};

use super::launch::Launch;
use super::splits::split_named_in;
use super::{Described, Project, Target};
use crate::config::python::{self, Script};
use crate::config::{Call, ConfigFile, Node, UNKNOWN_WORD, path_in, rewrites};
use crate::finding::Finding;
use crate::plan::Plan;
use crate::storage::{list, locate};
use crate::util::paths;

/// How deep a folder that a script downloads to is looked for.
const DOWNLOAD_DEPTH: usize = 3;
const FOLDERS_SEARCHED: usize = 200;
const CELLS_NAMED: usize = 3;

impl Project<'_> {
    /// What a script or a notebook does when it is started with the launch line.
    pub fn script(&self, path: &Path, plan: &mut Plan) -> Described<Script> {
        Ok(Self::noted(self.evaluate(path)?, path, plan))
    }

    /// The same with [tracing](python::trace).
    pub fn traced_script(&self, path: &Path, plan: &mut Plan) -> Described<Script> {
        refuse_rewritten(path)?;
        let file = ConfigFile::read(path)?;
        let script = python::traced(file, &self.launch.args, self.launch.variables(), &|text| self.located(text))?;
        Ok(Self::noted(script, path, plan))
    }

    /// Says what was taken for granted or passed over in it.
    fn noted(script: Script, path: &Path, plan: &mut Plan) -> Script {
        if script.calls().any(|call| call.is_uncalled && call.trains()) {
            plan.assume(format!("something calls the function that trains in {}", paths::shown(path)));
        }

        let mut places: Vec<_> = script.skipped.iter().take(CELLS_NAMED).map(|problem| problem.place()).collect();
        locate::locate(places.iter_mut());
        for (problem, place) in script.skipped.iter().zip(places) {
            let cell = place.cell.map_or("a cell".to_owned(), |number| format!("cell {number}"));
            plan.note(format!("passed over {cell} of {problem}"));
        }
        if script.skipped.len() > CELLS_NAMED {
            plan.note(format!("passed over {} cells in all", script.skipped.len()));
        }
        script
    }

    /// The Python script that the launch line starts, if it is here.
    pub fn launched_script(&self) -> Option<PathBuf> {
        let script = self.path(self.launch.script.as_ref()?);
        (python::is_code(&script) && script.is_file()).then_some(script)
    }

    /// A path on the launch line. YOLOv5 also looks for a bare name among its datasets.
    pub fn launched_path(&self, text: &str) -> PathBuf {
        let (path, kept) = (self.located(text), self.root().join("data").join(text));
        if !path.exists() && !text.contains('/') && kept.is_file() { paths::relative(&kept) } else { path }
    }

    fn evaluate(&self, path: &Path) -> Described<Script> {
        refuse_rewritten(path)?;
        Ok(python::launch(path, &self.launch.args, self.launch.variables(), &|text| self.located(text))?)
    }

    /// The file or folder that an argument of a call names, unless that is wholly unknown.
    pub fn script_path(&self, call: &Call, argument: &Node) -> Option<PathBuf> {
        let text = path_in(&call.folder, argument.partial_text()?);
        let path = self.located(&text);
        (path.exists() || !text.contains(UNKNOWN_WORD)).then_some(path)
    }

    /// A path that a script uses. If it leads nowhere, its end is looked for under `--data`, and where its start is
    /// unknown, in the folders nearby.
    pub fn located(&self, text: &str) -> PathBuf {
        let Some((_, tail)) = text.rsplit_once(UNKNOWN_WORD) else {
            let path = self.path(text);
            return if path.exists() { path } else { self.under_data(&paths::written(text)).unwrap_or(path) };
        };

        let tail = paths::written(tail.trim_start_matches(['/', '\\']));
        let found = if self.has_data() { self.under_data(&tail) } else { self.only_nearby(&tail) };
        found.unwrap_or_else(|| paths::written(text))
    }

    /// The longest end of a path that lies in a `--data` folder, or that is a `--data` path.
    fn under_data(&self, path: &Path) -> Option<PathBuf> {
        let parts: Vec<_> = path.iter().filter(|part| !["/", ".", ".."].iter().any(|sign| part == sign)).collect();
        let data = self.data();
        // One split never stands in for another.
        let split = split_named_in(path);
        let fits =
            |found: &PathBuf| found.exists() && (split.is_none() || split_named_in(&paths::absolute(found)) == split);

        for skipped in 0..parts.len() {
            let tail: PathBuf = parts[skipped..].iter().collect();
            // The folder above counts only for a tail that starts with the given name.
            let is_named = |given: &&PathBuf| paths::absolute(given).ends_with(parts[skipped]);
            let above = data.iter().filter(is_named).map(|given| paths::tidy(&given.join("..")));
            if let Some(found) = data.iter().cloned().chain(above).map(|root| root.join(&tail)).find(fits) {
                return Some(paths::relative(&found));
            }
        }
        None
    }

    fn only_nearby(&self, tail: &Path) -> Option<PathBuf> {
        tail.file_name()?;

        let (mut level, mut found) = (vec![self.root().to_owned()], Vec::new());
        for _ in 0..DOWNLOAD_DEPTH {
            found.extend(level.iter().map(|folder| folder.join(tail)).filter(|path| path.exists()));

            let entries = level.iter().flat_map(|folder| list::readable_entries(folder).take(FOLDERS_SEARCHED));
            let folders = entries.filter(|entry| !entry.is_hidden() && entry.is_folder()).map(|entry| entry.path());
            level = folders.filter(|folder| !folder.ends_with("runs")).take(FOLDERS_SEARCHED).collect();
        }
        let [only] = <[PathBuf; 1]>::try_from(found).ok()?;
        Some(paths::relative(&only))
    }

    /// The training commands inside the shell script or the notebook that is checked.
    /// A file that a framework takes as it is has none.
    pub fn inner_launches(&self, is_recognised: impl Fn(&Target) -> bool) -> Vec<Launch> {
        let Some(path) = &self.request.path else { return self.launch.within_shell_script(self.catalogue) };
        let path = self.argument(path);
        if !self.request.launch.is_empty() || is_recognised(&Target::new(&path, self.catalogue)) {
            return Vec::new();
        }
        if !python::is_code(&path) {
            let script = Some(path.to_string_lossy().into_owned());
            return Launch { script, ..Launch::default() }.within_shell_script(self.catalogue);
        }

        let mut project = Self::new(self.request, self.catalogue);
        project.aim(&path);
        let Ok(script) = project.evaluate(&path) else { return Vec::new() };

        let mut launches = Launch::within_python(&script, self.catalogue);
        for launch in &mut launches {
            // A folder of Colab's or Kaggle's that has no copy here stands for the notebook's own.
            let folder = Some(project.path(&launch.folder)).filter(|folder| folder.is_dir());
            launch.folder = folder.as_deref().unwrap_or(project.root()).to_string_lossy().into_owned();
        }
        launches
    }

    /// Makes one of the inner launches the launch line.
    pub fn enter(&mut self, launch: Launch) -> Described {
        let script = launch.script.clone().unwrap_or_default();
        if launch.folder.contains(UNKNOWN_WORD) || launch.has_unknown_option(self.catalogue) {
            let message = format!("the folder or the arguments of {script} are not known without running the script");
            return Err(Finding::unresolved(message, "give the line as it is run: inbounds check -- COMMAND").into());
        }

        self.launch = launch;
        self.is_inner_launch = true;
        (self.target, self.roots) = (None, vec![PathBuf::from(".")]);
        self.start_in_launch_folder();
        Ok(())
    }

    /// The path that the user named, unless what is checked is a command inside it.
    pub fn named_path(&self) -> Option<&Path> {
        self.request.path.as_deref().filter(|_| !self.is_inner_launch)
    }
}

/// A program's values are told apart by their places, and a text that another script writes has only one.
fn refuse_rewritten(script: &Path) -> Described {
    rewrites::latest(script).map_or(Ok(()), |write| Err(write.unfollowed().into()))
}
