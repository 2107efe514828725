//! Makes a renumbering whole: the other splits, the lists of class names, and the record of old and new ids.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::Draft;
use crate::commands::fix::job::Work;
use crate::commands::fix::journal::Earlier;
use crate::commands::fix::mapping::{Row, Split};
use crate::commands::fix::names::{self, Fate, NameList};
use crate::commands::fix::relatives::{self, Kinship, Relative};
use crate::commands::fix::renumber::{Renumber, values_in};
use crate::finding::{InFile, Problem};
use crate::scan::Tally;
use crate::util::paths;
use crate::util::words::{self, listed};

impl Draft<'_> {
    pub fn add_renumbering(&mut self, mut renumber: Renumber) -> Result<(), Problem> {
        let inputs = self.inputs;
        let gives_new_ids = !renumber.pairs().is_empty();

        let mut kin = Vec::new();
        if gives_new_ids {
            kin = self.settle(relatives::find(inputs, &renumber, &self.history)?);
            kin.iter().for_each(|relative| renumber.extend(&relative.tally));
            self.settle_arrays(&renumber);
        }
        let renumber = Arc::new(renumber);

        for id in &renumber.sources {
            let source = inputs.source(*id);
            let (left, files): (Vec<_>, Vec<_>) =
                inputs.files_of(source).into_iter().partition(|file| inputs.options.leaves(file));
            if let Some(file) = left.first().filter(|_| !source.dormant) {
                self.refuse(file, "--leave names it, but training reads it, so it must be numbered as the others are");
            }

            let work = Work::renumbering(&source.format, &renumber, inputs.tally(*id));
            self.add_work(work, source.files.path(), &files)?;
        }
        for relative in &kin {
            let work = Work::renumbering(&relative.format, &renumber, &relative.tally);
            self.add_work(work, &relative.path, &relative.files)?;
        }

        if gives_new_ids {
            self.add_names_and_mapping(&renumber, &kin)?;
        }
        Ok(())
    }

    /// Gives the relatives that are renumbered too, and refuses if there is one that the user must decide on.
    fn settle(&mut self, relatives: Vec<Relative>) -> Vec<Relative> {
        let (mut certain, mut doubted, mut copies) = (Vec::new(), Vec::new(), Vec::new());
        for relative in relatives {
            match &relative.kinship {
                Kinship::Certain => certain.push(relative),
                Kinship::Doubted => doubted.push(relative.path),
                Kinship::Copy => copies.push(paths::shown(&relative.path)),
                Kinship::Unfit(reason) => {
                    let flag = words::command(["--leave", &paths::shown(relative.blamed())]);
                    let cause = format!(
                        "it belongs with the labels, but {reason}. Correct that, or keep it as it is with {flag}"
                    );
                    self.refuse(relative.blamed(), &cause);
                }
            }
        }

        if let Some(first) = doubted.first() {
            let cause = format!(
                "{} may share the numbering. Renumber each too with --data PATH, or keep it as it is with --leave PATH",
                listed(doubted.iter().map(|path| paths::shown(path)))
            );
            self.refuse(first, &cause);
        }
        if !certain.is_empty() {
            self.notes.push(format!(
                "also renumbered, though not checked: {}. --leave PATH keeps one as it is",
                listed(certain.iter().map(Relative::described))
            ));
        }
        if !copies.is_empty() {
            self.notes.push(format!("taken for a backup, and left with the old ids: {}", listed(copies)));
        }
        certain
    }

    /// `--column` picks one array of an archive, whose other splits would keep the old ids.
    fn settle_arrays(&mut self, renumber: &Renumber) {
        for (file, arrays) in relatives::arrays::left_out(self.inputs, renumber) {
            let cause = format!(
                "--column leaves out {}, which may share the numbering. Without --column, every array that is named \
                like labels, as y_test is, is renumbered. Save any other in a file of its own",
                listed(arrays.iter().map(|name| words::quoted(name)))
            );
            self.refuse(&file, &cause);
        }
    }

    fn add_names_and_mapping(&mut self, renumber: &Arc<Renumber>, kin: &[Relative]) -> Result<(), Problem> {
        let labels: Vec<_> = self.jobs.values().filter(|job| job.changes_labels()).collect();
        let mut lists = names::find(self.inputs, renumber, &labels);
        let nearby = names::nearby::search(self.inputs, renumber, &labels, &lists);
        lists.retain(|list| !self.inputs.options.leaves(&list.path));
        lists.extend(nearby.lists);
        self.notes.extend(nearby.notes);
        self.refuse_over_names(&nearby.doubted);

        let mut names: BTreeMap<_, _> = renumber.declared.clone();
        for list in &lists {
            for (old, name) in self.add_names(list, renumber)? {
                names.entry(old).or_insert(name);
            }
        }
        self.notes.extend(renumber.merges(|old| names.get(&old).cloned()));

        let inputs = self.inputs;
        let sources = renumber.sources.iter().map(|id| (inputs.source(*id), inputs.tally(*id)));
        let mut splits: Vec<_> =
            sources.map(|(source, tally)| (source.files.path(), source.split.as_str(), tally)).collect();
        splits.extend(kin.iter().map(|relative| (relative.path.as_path(), relative.split.as_str(), &relative.tally)));
        for (path, name, tally) in splits.into_iter().filter(|(path, ..)| path.exists() && !inputs.options.leaves(path))
        {
            self.mapping.insert(path.to_owned(), mapped_split(name, tally, renumber, &names));
        }
        Ok(())
    }

    fn refuse_over_names(&mut self, files: &[PathBuf]) {
        let Some(first) = files.first() else { return };

        let shown: Vec<_> = files.iter().map(|file| paths::shown(file)).collect();
        let flags = words::command(shown.iter().flat_map(|file| ["--leave", file]));
        let cause = format!(
            "{} may name the classes by their old ids. Pass {flags}, and then correct any that is about these labels",
            listed(&shown)
        );
        self.refuse(first, &cause);
    }

    /// Has a list follow its ids if it should, and gives the name that it has for each old id.
    fn add_names(&mut self, list: &NameList, renumber: &Arc<Renumber>) -> Result<BTreeMap<i64, String>, Problem> {
        let file = list.path.canonicalize().in_file(&list.path)?;
        if renumber.is_asked && self.history.earlier(&file, |map| renumber.repeats(map))? != Earlier::Never {
            return Ok(BTreeMap::new());
        }

        let flag = words::command(["--leave", &paths::shown(&list.path)]);
        match list.fate(renumber) {
            Fate::Follows(order) => {
                match list.edits(&order)? {
                    Some(edits) if edits.is_empty() => {}
                    Some(edits) => self.job(&list.path)?.rename(edits, renumber),
                    None => {
                        let cause = format!(
                            "its class names would no longer match, and fix cannot move them. Pass {flag}, and then move them yourself"
                        );
                        self.refuse(&list.path, &cause);
                    }
                }
                Ok(list.by_id())
            }
            Fate::Overruled(renamed) => {
                let path = paths::shown(&list.path);
                self.notes.push(format!("the names in {path} stay where they are, so {}", listed(renamed)));
                Ok(list.by_id())
            }
            Fate::FitsAfterwards => {
                if let Some((old, name)) = list.class_made_background(renumber) {
                    let cause = format!(
                        "class {old} would become {name}, which it names as no class. Name every class there, or pass \
                        {flag} if it is not about these labels"
                    );
                    self.refuse(&list.path, &cause);
                }
                if list.outnumbers_compacted(renumber) {
                    let cause = format!(
                        "it names more classes than the labels use, so closing the gaps may give labels the names of \
                        other classes. Use --strategy shift if the ids count from 1, or give each id with --map \
                        OLD=NEW, or pass {flag} and correct the names yourself"
                    );
                    self.refuse(&list.path, &cause);
                }

                let by_new = list.by_id();
                let name_of = |old: &i64| Some((*old, by_new.get(&renumber.new_id(*old)?)?.clone()));
                Ok(renumber.used.iter().filter_map(name_of).collect())
            }
        }
    }
}

fn mapped_split(name: &str, tally: &Tally, renumber: &Renumber, names: &BTreeMap<i64, String>) -> Split {
    let mut split = Split { name: name.to_owned(), rows: BTreeMap::new(), removed: BTreeSet::new() };
    let own: BTreeMap<_, _> = tally.categories.iter().map(|category| (category.id, &category.name)).collect();

    for old in values_in(tally).into_iter().chain(renumber.table.keys().copied()) {
        let name = own.get(&old).copied().or(names.get(&old)).cloned().unwrap_or_default();
        if let Some(new) = renumber.new_id(old) {
            split.rows.insert(old, Row { new, name });
        } else {
            split.removed.insert(old);
        }
    }
    split
}
