//! Which release trains, and since when each behaviour holds.

use super::runs::Run;
use crate::plan::Plan;
use crate::project::Project;
use crate::project::installed::{self, Version};

// Each is the earliest release seen to behave so, among releases sampled about ten to forty apart.
pub const REJECTS_LARGE_IDS: Version = [8, 0, 32];
pub const REJECTS_ID_AT_SIZE: Version = [8, 3, 70];
pub const SINGLE_CLASS_ALLOWS_ANY_ID: Version = [8, 3, 100];
pub const TOLERATES_ONE_PERCENT: Version = [8, 3, 170];
pub const REJECTS_MIXED_ROWS: Version = [8, 4, 120];
pub const CACHE_NOTICES_EDITS: Version = [8, 4, 160];
pub const READS_BOM_AND_REJECTS_FRACTIONS: Version = [8, 4, 190];
pub const CONVERTS_NC: Version = [8, 4, 190];
pub const REFUSES_NO_LABELS: Version = [8, 4, 190];
pub const MATCHES_FOLDERS_BY_NAME: Version = [8, 4, 190];

const V5_FILE: &str = "utils/general.py";

#[derive(Clone, Copy, PartialEq)]
pub enum Release {
    V5,
    Ultralytics(Version),
}

impl Release {
    pub fn of(project: &Project, run: &Run, plan: &mut Plan) -> Self {
        let is_checkout = !run.is_called() && project.roots().iter().any(|root| root.join(V5_FILE).is_file());
        let is_stated = run.arguments.text_at("code") == Some("yolov5");

        if is_checkout || is_stated || run.v5_launch.is_some() {
            if let Some(script) = run.v5_launch.as_ref().and_then(|launch| launch.script.as_ref())
                && !is_checkout
                && !is_stated
            {
                plan.assume(format!("{script} is YOLOv5's"));
            }
            plan.note("the dataset was read as YOLOv5 reads it");
            return Self::V5;
        }

        Self::Ultralytics(installed::version(project, "ultralytics", plan))
    }

    pub fn is_at_least(self, wanted: Version) -> bool {
        matches!(self, Self::Ultralytics(version) if version >= wanted)
    }
}
