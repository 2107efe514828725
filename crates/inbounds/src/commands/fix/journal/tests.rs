use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::record::StoredPath;
use super::{Past, Store};
use crate::commands::fix::job::Job;
use crate::finding::Problem;
use crate::storage::{list, repair_marker};
use crate::util::paths;

/// The home, a second site with files of its own, and a working directory.
const SITES: [&str; 3] = ["train", "val", "code"];
const FILES: [&str; 3] = ["train/a", "val/b", "train/c.cache"];

fn sites(root: &Path) -> Vec<PathBuf> {
    SITES.iter().map(|site| root.join(site)).collect()
}

fn contents(root: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = sites(root).into_iter().flat_map(|site| list::children(&site)).filter(|path| path.is_file());
    files.map(|path| (paths::name(&path), fs::read(&path).unwrap())).collect()
}

/// Two rounds over three files, one of which is removed.
fn repair(store: &mut Store, root: &Path) -> Result<(), Problem> {
    let [a, b, cache] = FILES.map(|file| root.join(file));
    store.lock(&sites(root)[0])?;

    store.transaction(&sites(root), None, |transaction| {
        transaction.replace(&[Job::prepending(&a, "1"), Job::prepending(&b, "1"), Job::removing(&cache)])?;
        transaction.replace(&[Job::prepending(&a, "2")])?;
        transaction.keep("mapping.csv", "").map(drop)
    })
}

fn undo(store: &mut Store, root: &Path) -> Result<(), Problem> {
    for past in Past::all_at(&root.join("code"))? {
        store.undo(&past)?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Failure {
    Kill,
    Once,
    /// As a full disk does, which also stops the rollback.
    Lasting,
}

fn failing_store(failure: Failure, at: usize) -> Store {
    let mut steps = 0..;
    let mut store = Store::default();

    store.step = Box::new(move || match (steps.next().unwrap(), failure) {
        (step, Failure::Kill) if step == at => std::panic::resume_unwind(Box::new(())),
        (step, _) if step == at || (step > at && failure == Failure::Lasting) => Err(io::ErrorKind::StorageFull.into()),
        _ => Ok(()),
    });
    store
}

type Work = fn(&mut Store, &Path) -> Result<(), Problem>;

/// Fails `work` at each of its steps in turn. After recovery the files are wholly old or wholly new.
fn interrupt_everywhere(failure: Failure, prepare: Work, work: Work) {
    for at in 0.. {
        let folder = tempfile::tempdir().unwrap();
        let root = &folder.path().canonicalize().unwrap();
        sites(root).iter().for_each(|site| fs::create_dir(site).unwrap());
        FILES.iter().for_each(|file| fs::write(root.join(file), paths::name(file.as_ref())).unwrap());

        let old = contents(root);
        let new = BTreeMap::from([("a".to_owned(), b"21a".to_vec()), ("b".to_owned(), b"1b".to_vec())]);
        let is_whole = || [&old, &new].contains(&&contents(root));
        let marked = || sites(root).into_iter().filter(|site| repair_marker::is_unfinished(site)).collect::<Vec<_>>();

        prepare(&mut Store::default(), root).unwrap();
        let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut failing_store(failure, at), root)));
        assert!(is_whole() || marked() == sites(root), "step {at} left a mixture that is not seen from every site");

        // Any one site must be enough to recover from.
        while let Some(site) = marked().get(at % marked().len().max(1)) {
            Store::default().recover(&BTreeSet::from([site.clone()])).unwrap().unwrap();
            assert!(is_whole(), "step {at}");
        }

        undo(&mut Store::default(), root).unwrap();
        assert_eq!(contents(root), old, "step {at}");
        if matches!(outcome, Ok(Ok(()))) {
            return assert!(at > 12, "the steps were not reached");
        }
    }
}

#[test]
fn a_repair_interrupted_at_any_step_is_all_or_nothing() {
    for failure in [Failure::Kill, Failure::Once, Failure::Lasting] {
        interrupt_everywhere(failure, |_, _| Ok(()), repair);
    }
}

#[test]
fn an_undo_interrupted_at_any_step_is_finished_later() {
    interrupt_everywhere(Failure::Kill, repair, undo);
}

#[test]
fn two_fixes_cannot_hold_one_site_or_nested_ones() {
    let folder = tempfile::tempdir().unwrap();
    let outer = folder.path().canonicalize().unwrap();
    let inner = outer.join("labels");
    fs::create_dir(&inner).unwrap();

    let (mut first, mut second) = (Store::default(), Store::default());
    first.lock(&outer).unwrap();
    assert!(second.lock(&outer).unwrap_err().cause.contains("another fix"));

    let above_file = repair_marker::folders_above([&inner]);
    assert!(first.require_alone(&above_file).is_ok());
    second.lock(&inner).unwrap();
    assert!(first.require_alone(&above_file).is_err() && second.require_alone(&above_file).is_err());
}

#[cfg(unix)]
#[test]
fn a_stored_path_moves_with_its_project_but_not_with_another_disk() {
    let moved = |path: &str| StoredPath::new("/home/me/data".as_ref(), path.as_ref()).under("/srv/copy/data".as_ref());

    assert_eq!(moved("/home/me/data/a.csv"), Path::new("/srv/copy/data/a.csv"));
    assert_eq!(moved("/home/me/configs/a.yml"), Path::new("/srv/copy/configs/a.yml"));
    assert_eq!(moved("/mnt/val/b.csv"), Path::new("/mnt/val/b.csv"));
}
