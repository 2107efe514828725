//! Gathers what the general rules and every framework know, for the layers below, which know no framework.

use std::sync::LazyLock;

use crate::project::Catalogue;
use crate::{frameworks, rules};

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(gather);

pub fn get() -> &'static Catalogue {
    &CATALOGUE
}

fn gather() -> Catalogue {
    let mut catalogue = Catalogue { rules: rules::ALL.to_vec(), launch_signs: Vec::new(), include_keys: Vec::new() };
    catalogue.rules.push(&super::rehearse::RULE);

    for framework in frameworks::ALL {
        catalogue.rules.extend(framework.rules);
        catalogue.launch_signs.extend(framework.launch);
        catalogue.include_keys.extend(framework.include_key);
    }

    // The sort is stable, so a framework's rules follow the general ones of their topic.
    catalogue.rules.sort_by_key(|rule| rule.topic);
    catalogue
}
