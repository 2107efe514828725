use super::code_edit;
use super::transforms::{FORMAT_TRANSFORM, Fault};
use crate::config::python::edit::{Import, Written};
use crate::config::{Node, Origin};
use crate::finding::{Action, Finding, Place, Remedy, Rule, Topic};
use crate::plan::{Defect, Plan, Suspicion, crash, silent};

pub static RULE: Rule = Rule {
    name: "missing-format-transform",
    topic: Topic::Settings,
    summary: "Boxes reach the loss in the wrong column order or unit",
    explanation: "super-gradients datasets give `x1, y1, x2, y2, class`, and its losses read `class, cx, cy, w, h`. Without \
        `DetectionTargetsFormatTransform` at the end of the transforms, a box's left edge is taken for its class. \
        `fix` adds the call to a list that is written out, or corrects its `output_format`.",
    defects: &[],
};

const REPAIR: &str = "end the transforms of both datasets with
    DetectionTargetsFormatTransform(input_dim=..., output_format=LABEL_CXCYWH)
using the size that you rescale to, and these imports:
    from super_gradients.training.transforms.transforms import DetectionTargetsFormatTransform
    from super_gradients.training.datasets.data_formats.default_formats import LABEL_CXCYWH";

/// A dataset whose transforms have a fault.
pub struct Misformatted {
    pub fault: Fault,
    pub origin: Origin,
    pub transforms: Option<Node>,
}

const TRANSFORM: Import = Import { module: "super_gradients.training.transforms.transforms", name: FORMAT_TRANSFORM };
const RIGHT_FORMAT: Import =
    Import { module: "super_gradients.training.datasets.data_formats.default_formats", name: "LABEL_CXCYWH" };

impl Misformatted {
    /// `None` unless one call or one name is all that its list lacks.
    fn edit(&self) -> Option<Vec<Action>> {
        if !matches!(self.fault, Fault::WrongOrder | Fault::Normalised) {
            return None;
        }

        let list = self.transforms.as_ref()?;
        let items = list.list()?;
        let is_format =
            |item: &&Node| item.kind_name() == Some(FORMAT_TRANSFORM) || item.get(FORMAT_TRANSFORM).is_some();
        match items.iter().find(is_format) {
            Some(item) => Written::at(&item.call()?.origin)?.replacing_argument(2, "output_format", RIGHT_FORMAT),
            None => {
                let code = format!("{FORMAT_TRANSFORM}(output_format={})", RIGHT_FORMAT.name);
                Written::at(&list.origin)?.appending(items.len(), &code, &[TRANSFORM, RIGHT_FORMAT])
            }
        }
    }
}

/// Every dataset is edited, or none.
fn remedy(datasets: &[&Misformatted]) -> Remedy {
    let edits: Option<Vec<_>> = datasets.iter().map(|dataset| dataset.edit()).collect();
    match edits {
        Some(edits) => {
            let summary = format!("end the transforms with {FORMAT_TRANSFORM}(output_format={})", RIGHT_FORMAT.name);
            code_edit(summary, Some(edits.concat()))
        }
        None => code_edit(REPAIR, None),
    }
}

/// One finding for each kind of fault, however many datasets have it.
pub fn report(datasets: &[Misformatted], plan: &mut Plan) {
    for fault in [Fault::WrongOrder, Fault::Normalised, Fault::Twice, Fault::RescaledAfter] {
        let affected: Vec<_> = datasets.iter().filter(|dataset| dataset.fault == fault).collect();
        let places: Vec<_> = affected.iter().filter_map(|dataset| dataset.origin.place()).collect();
        if places.is_empty() {
            continue;
        }

        let finding = finding(fault, places).remedy(remedy(&affected));
        if fault == Fault::WrongOrder {
            // Whether it crashes as well depends on where the boxes lie.
            let outcome = crash("the loss stops in one_hot, after a false message about running out of memory");
            plan.suspicions.push(Suspicion { finding, defect: Defect::BoxEdgeAsClass, outcome });
        } else {
            plan.faults.push(finding);
        }
    }
}

fn finding(fault: Fault, places: Vec<Place>) -> Finding {
    let (message, consequence) = match fault {
        Fault::WrongOrder => (
            "the loss will take each box's left edge for its class",
            "the model is trained on box edges in place of classes",
        ),
        Fault::Normalised => {
            ("the loss will misread the boxes' coordinates", "the loss takes them for centres and sizes in pixels")
        }
        Fault::Twice => ("the format transform is applied twice", "every box is filtered out"),
        Fault::RescaledAfter => {
            ("DetectionRescale comes after the format transform", "this version scales the class id along with the box")
        }
    };

    Finding::of(&RULE, message, silent(consequence))
        .at(places.into_iter().map(|place| place.noted(format!("must end with one {FORMAT_TRANSFORM}"))))
        .cause("datasets give x1, y1, x2, y2, class, and the loss reads class, cx, cy, w, h in pixels")
}
