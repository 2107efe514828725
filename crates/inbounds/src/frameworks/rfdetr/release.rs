//! How each release counts and numbers the categories of a COCO file.

use crate::frameworks::shared::coco_index::{Category, CocoIndex};
use crate::project::installed::Version;

const READS_TEST_SPLIT: Version = [1, 2, 0];
const LEAVES_OUT_PARENTS: Version = [1, 4, 0];
const MAY_SKIP_TEST_SPLIT: Version = [1, 4, 2];
const RENUMBERS: Version = [1, 5, 0];
const MAY_LACK_PARENTS: Version = [1, 5, 1];
const COUNTS_LEAVES: Version = [1, 5, 2];
const TAKES_NUM_CLASSES: Version = [1, 6, 0];
const COUNTS_AGAIN: Version = [1, 6, 3];
const SHARES_NUMBERING: Version = [1, 9, 2];

/// The head of the pretrained models, without its spare output.
const COCO_CLASSES: usize = 90;
/// The supercategories that stand for none.
const PLACEHOLDERS: [&str; 3] = ["", "none", "null"];

#[derive(Clone, Copy)]
pub struct Release(pub Version);

impl Release {
    /// The last release of each way to size the head for ids as they are stored, the later first, and what ended it.
    pub const BEFORE_RENUMBERING: [(Self, &str); 2] =
        [(Self(MAY_SKIP_TEST_SPLIT), "1.5"), (Self(READS_TEST_SPLIT), "1.4")];

    pub fn renumbers(self) -> bool {
        self.0 >= RENUMBERS
    }

    /// Whether the training file's numbering applies to every split.
    pub fn shares_numbering(self) -> bool {
        self.0 >= SHARES_NUMBERING
    }

    pub fn takes_num_classes(self) -> bool {
        self.0 >= TAKES_NUM_CLASSES
    }

    pub fn needs_supercategories(self) -> bool {
        (READS_TEST_SPLIT..MAY_LACK_PARENTS).contains(&self.0)
    }

    pub fn opens_test_split(self, run_test: Option<bool>) -> bool {
        if self.0 < MAY_SKIP_TEST_SPLIT {
            return self.0 >= READS_TEST_SPLIT;
        }
        run_test.unwrap_or(!self.takes_num_classes())
    }

    /// The size that it gives the head. Where it takes `num_classes`, that is without the spare output.
    pub fn class_count(self, file: &CocoIndex) -> usize {
        let all = &file.categories;
        let children =
            all.iter().filter(|category| category.supercategory.as_deref().is_some_and(|parent| parent != "none"));
        let or_all = |count: usize| if count == 0 { all.len() } else { count };

        match self.0 {
            version if version < LEAVES_OUT_PARENTS => all.len(),
            version if version < MAY_LACK_PARENTS => children.count() + 1,
            version if version < COUNTS_LEAVES => or_all(children.count()) + 1,
            version if version < TAKES_NUM_CLASSES => {
                or_all(all.iter().filter(|category| !all.iter().any(|child| is_parent(category, child))).count()) + 1
            }
            version if version < COUNTS_AGAIN => COCO_CLASSES,
            version if version < SHARES_NUMBERING => all.len(),
            _ => classes(file).len(),
        }
    }
}

/// The categories that take an index in the latest releases: all but the parents that no annotation has.
pub fn classes(file: &CocoIndex) -> Vec<&Category> {
    let all = &file.categories;
    let only_groups = |category: &Category| {
        !file.annotated.contains(&category.id)
            && all.iter().any(|child| is_parent(category, child) && child.name != category.name)
    };

    let kept: Vec<_> = all.iter().filter(|category| !only_groups(category)).collect();
    if kept.is_empty() { all.iter().collect() } else { kept }
}

fn is_parent(category: &Category, child: &Category) -> bool {
    child.supercategory.as_ref() == Some(&category.name) && !PLACEHOLDERS.contains(&category.name.as_str())
}
