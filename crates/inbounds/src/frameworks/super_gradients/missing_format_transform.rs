use super::code_edit;
use super::transforms::{FORMAT_TRANSFORM, Fault};
use crate::config::Origin;
use crate::finding::{Finding, Place, Rule, Topic};
use crate::plan::{Defect, Plan, Suspicion, crash, silent};

pub static RULE: Rule = Rule {
    name: "missing-format-transform",
    topic: Topic::Settings,
    summary: "Boxes reach the loss in the wrong column order or unit",
    explanation: "super-gradients datasets give `x1, y1, x2, y2, class`, and its losses read `class, cx, cy, w, h`. Without \
        `DetectionTargetsFormatTransform` at the end of the transforms, a box's left edge is taken for its class. \
        The repair is code, which `fix` prints.",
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
}

/// One finding for each kind of fault, however many datasets have it.
pub fn report(datasets: &[Misformatted], plan: &mut Plan) {
    for fault in [Fault::WrongOrder, Fault::Normalised, Fault::Twice, Fault::RescaledAfter] {
        let affected = datasets.iter().filter(|dataset| dataset.fault == fault);
        let places: Vec<_> = affected.filter_map(|dataset| dataset.origin.place()).collect();
        if places.is_empty() {
            continue;
        }

        let finding = finding(fault, places);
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
        .remedy(code_edit(REPAIR))
}
