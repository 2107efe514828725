use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::*;
use crate::storage::list;

fn contents(root: &Path) -> BTreeMap<String, Vec<u8>> {
    list::children(root)
        .iter()
        .filter(|path| path.is_file())
        .map(|path| (paths::name(path), fs::read(path).unwrap()))
        .collect()
}

/// Two rounds over three files, one of which is removed.
fn repair(store: &mut Store) -> Result<(), Problem> {
    let root = store.root.clone();
    store.transaction(&[], |transaction| {
        let cache = Job::removing(root.join("c"));
        transaction.replace(&[Job::prepending(root.join("a"), "1"), Job::prepending(root.join("b"), "1"), cache])?;
        transaction.replace(&[Job::prepending(root.join("a"), "2")])?;
        transaction.keep("mapping.csv", "").map(drop)
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Failure {
    Kill,
    Once,
    /// As a full disk does, which also stops the rollback.
    Lasting,
}

/// Fails `work` at each of its steps in turn. After recovery the files are wholly old or wholly new.
fn interrupt_everywhere(failure: Failure, prepare: fn(&mut Store), work: fn(&mut Store) -> Result<(), Problem>) {
    for at in 0.. {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        ["a", "b", "c"].iter().for_each(|name| fs::write(root.join(name), name).unwrap());
        let old = contents(root);
        let new = BTreeMap::from([("a".to_owned(), b"21a".to_vec()), ("b".to_owned(), b"1b".to_vec())]);
        let mut store = Store::lock(root).unwrap();
        prepare(&mut store);
        let mut steps = 0..;
        store.step = Box::new(move || match (steps.next().unwrap(), failure) {
            (step, Failure::Kill) if step == at => std::panic::resume_unwind(Box::new(())),
            (step, _) if step == at || (step > at && failure == Failure::Lasting) => {
                Err(io::ErrorKind::StorageFull.into())
            }
            _ => Ok(()),
        });
        let finished = matches!(catch_unwind(AssertUnwindSafe(|| work(&mut store))), Ok(Ok(())));
        drop(store);
        let is_whole = |root| [&old, &new].contains(&&contents(root));
        assert!(
            is_whole(root) || repair_marker::is_unfinished(root),
            "step {at} left a mixture that check would not notice"
        );
        let mut store = Store::lock(root).unwrap();
        store.recover().unwrap();
        assert!(is_whole(root) && !repair_marker::is_unfinished(root), "step {at}");
        store.undo().unwrap();
        assert_eq!(contents(root), old, "step {at}");
        if finished {
            return assert!(at > 6, "the steps were not reached");
        }
    }
}

#[test]
fn a_repair_interrupted_at_any_step_is_all_or_nothing() {
    [Failure::Kill, Failure::Once, Failure::Lasting]
        .into_iter()
        .for_each(|failure| interrupt_everywhere(failure, |_| {}, repair));
}

#[test]
fn an_undo_interrupted_at_any_step_is_finished_later() {
    interrupt_everywhere(Failure::Kill, |store| repair(store).unwrap(), |store| store.undo().map(drop));
}

#[test]
fn two_fixes_cannot_run_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let _first = Store::lock(folder.path()).unwrap();
    assert!(Store::lock(folder.path()).err().unwrap().cause.contains("another fix"));
}
