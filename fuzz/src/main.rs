//! Every fuzz target in one binary, so that there is one link. `TARGET` picks one.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use inbounds::internals::{TARGETS, Target, on_any_panic};

static CHOSEN: LazyLock<(Target, PathBuf)> = LazyLock::new(|| {
    let wanted = std::env::var("TARGET").unwrap_or_default();
    let Some((_, target)) = TARGETS.iter().find(|(name, _)| *name == wanted) else {
        let names: Vec<_> = TARGETS.iter().map(|(name, _)| *name).collect();
        eprintln!("set TARGET to one of: {}", names.join(", "));
        std::process::exit(2);
    };
    // Under `target`, because libFuzzer exits without running destructors.
    let folder = PathBuf::from(format!("{}/target/scratch/{}", env!("CARGO_MANIFEST_DIR"), std::process::id()));
    std::fs::create_dir_all(&folder).expect("the target folder is writable");
    on_any_panic(|panic| {
        eprintln!("{panic}");
        // A library's panic unwinds: either the scan contains it, or libfuzzer-sys aborts.
        if !panic.location().is_some_and(|location| location.file().contains("/registry/src/")) {
            std::process::abort();
        }
    });
    (*target, folder)
});

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&CHOSEN); }, |bytes: &[u8]| {
    let (target, folder) = &*CHOSEN;
    target(bytes, folder);
});
