//! Which release trains, and since when each behaviour holds.

use super::V5_DATA_FLAG;
use super::arguments::Arguments;
use crate::plan::Plan;
use crate::project::Project;
use crate::project::installed::{self, Version};

// Each is the earliest release seen to behave so, among releases sampled about ten to forty apart.
pub const REJECTS_ID_AT_SIZE: Version = [8, 3, 70];
pub const SINGLE_CLASS_ALLOWS_ANY_ID: Version = [8, 3, 100];
pub const TOLERATES_ONE_PERCENT: Version = [8, 3, 170];
pub const REJECTS_MIXED_ROWS: Version = [8, 4, 120];
pub const CACHE_NOTICES_EDITS: Version = [8, 4, 160];
pub const READS_BOM_AND_REJECTS_FRACTIONS: Version = [8, 4, 190];
pub const MATCHES_FOLDERS_BY_NAME: Version = [8, 4, 190];

#[derive(Clone, Copy, PartialEq)]
pub enum Release {
    V5,
    Ultralytics(Version),
}

impl Release {
    pub fn of(project: &Project, arguments: &Arguments, plan: &mut Plan) -> Self {
        if project.launch.value(&[V5_DATA_FLAG]).is_some()
            || project.path("utils/general.py").is_file()
            || arguments.all.text_at("code") == Some("yolov5")
        {
            plan.note("the dataset was read as YOLOv5 reads it");
            return Self::V5;
        }

        Self::Ultralytics(installed::version(project, "ultralytics", plan))
    }

    pub fn is_at_least(self, wanted: Version) -> bool {
        matches!(self, Self::Ultralytics(version) if version >= wanted)
    }
}
