//! Gathers what the general rules and every framework know, for the layers below, which know no framework.

use std::sync::LazyLock;

use crate::rules;
use crate::settings_file::Catalogue;

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| Catalogue { rules: rules::ALL.to_vec() });

pub fn get() -> &'static Catalogue {
    &CATALOGUE
}
