//! Gathers what the general rules and every framework know, for the layers below, which know no framework.

use std::sync::LazyLock;

use crate::project::Catalogue;
use crate::rules;

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| Catalogue { rules: rules::ALL.to_vec() });

pub fn get() -> &'static Catalogue {
    &CATALOGUE
}
