use super::code_edit;
use super::training::{Family, Training};
use crate::config::python::edit::{Import, Written};
use crate::config::{Call, Node};
use crate::finding::{Finding, Outcome, Rule, Topic, crash};

pub static RULE: Rule = Rule {
    name: "incompatible-component",
    topic: Topic::Settings,
    summary: "A loss, callback or metric does not go with the model",
    explanation: "The run stops on the first batch or at the first validation. `fix` replaces the call or the metric's name.",
    defects: &[],
};

/// Stands for an argument that only the user can give.
const BLANK: &str = "...";

/// What must be of the model's own family.
#[derive(Clone, Copy)]
enum Component {
    Loss,
    Callback,
}

impl Component {
    fn noun(self) -> &'static str {
        match self {
            Self::Loss => "loss",
            Self::Callback => "callback",
        }
    }

    fn when_foreign(self) -> Outcome {
        match self {
            Self::Loss => crash("the first batch stops with a ValueError"),
            Self::Callback => crash("the first validation batch raises"),
        }
    }

    fn class_for(self, family: Family) -> Import {
        let (module, name) = match (self, family) {
            (Self::Loss, Family::YoloX) => ("super_gradients.training.losses", "YoloXDetectionLoss"),
            (Self::Loss, Family::PpYoloE) => ("super_gradients.training.losses", "PPYoloELoss"),
            (Self::Callback, Family::YoloX) => {
                ("super_gradients.training.models.detection_models.yolo_base", "YoloXPostPredictionCallback")
            }
            (Self::Callback, Family::PpYoloE) => {
                ("super_gradients.training.models.detection_models.pp_yolo_e", "PPYoloEPostPredictionCallback")
            }
        };
        Import { module, name }
    }

    /// The arguments for `family`'s own class, taken over from the other family's call where that has them.
    fn arguments_for(self, family: Family, old: Option<&Written>) -> String {
        let given = |position, keyword, default| old.and_then(|old| old.argument(position, keyword)).unwrap_or(default);

        match (self, family) {
            (Self::Loss, Family::YoloX) => {
                format!("strides=[8, 16, 32], num_classes={}", given(0, "num_classes", BLANK))
            }
            (Self::Loss, Family::PpYoloE) => {
                format!("num_classes={}, use_static_assigner=False", given(1, "num_classes", BLANK))
            }
            (Self::Callback, Family::YoloX) => format!(
                "conf={}, iou={}, max_predictions={}",
                given(0, "score_threshold", "0.01"),
                given(1, "nms_threshold", "0.7"),
                given(3, "max_predictions", "300")
            ),
            (Self::Callback, Family::PpYoloE) => format!(
                "score_threshold={}, nms_threshold={}, nms_top_k=1000, max_predictions={}",
                given(0, "conf", "0.001"),
                given(1, "iou", "0.6"),
                given(4, "max_predictions", "300")
            ),
        }
    }
}

pub fn check(training: &Training) -> Vec<Finding> {
    let mut findings = Vec::new();

    if let Some(loss) = training.param("loss") {
        findings.extend(of_another_family(training, Component::Loss, loss));
    }
    for metric in training.detection_metrics() {
        if let Some(callback) = metric.arg(1, "post_prediction_callback") {
            findings.extend(of_another_family(training, Component::Callback, callback));
        }
    }

    findings.extend(watches_no_metric(training));
    findings
}

fn of_another_family(training: &Training, component: Component, node: &Node) -> Option<Finding> {
    let (model, name) = (training.model_name()?, node.kind_name()?);
    let family = Family::of(model)?;
    if Family::of(name)? == family {
        return None;
    }

    // Arguments that come through `**` would be lost with the call.
    let old = node.call().filter(|call| !call.open).and_then(|call| Written::at(&call.origin));
    let class = component.class_for(family);
    let code = format!("{}({})", class.name, component.arguments_for(family, old.as_ref()));
    let actions = if code.contains(BLANK) { None } else { old.and_then(|old| old.replacing_call(&code, &[class])) };

    let message = format!("{name} is not a {} for {model}", component.noun());
    let remedy = code_edit(format!("replace it with {code}"), actions);
    Some(Finding::of(&RULE, message, component.when_foreign()).at(node.origin.place()).remedy(remedy))
}

/// Only names of the form `mAP@range` are judged, and only if every metric's range is known.
fn watches_no_metric(training: &Training) -> Option<Finding> {
    let watched = training.param("metric_to_watch")?;
    let (name, range) = watched.text()?.split_once('@')?;

    let mut produced = Vec::new();
    for metric in training.metrics() {
        produced.push(iou_range(metric.call()?)?);
    }
    let first = produced.first()?;

    let digits = |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>();
    if range.contains('_') || produced.iter().any(|known| digits(known) == digits(range)) {
        return None;
    }

    let right = format!("{name}@{first}");
    let is_plain = right.chars().all(|c| c.is_ascii_alphanumeric() || "@.:_ ".contains(c));
    let actions = Written::at(&watched.origin).and_then(|written| written.replacing_string(&right));

    let outcome = crash("the first batch stops with a ValueError about metric_to_watch");
    let finding = Finding::of(&RULE, format!("no metric produces {name}@{range}"), outcome)
        .at(watched.origin.place())
        .remedy(code_edit(format!("write \"metric_to_watch\": \"{right}\""), if is_plain { actions } else { None }));
    Some(finding)
}

fn iou_range(metric: &Call) -> Option<&'static str> {
    match metric.short_name() {
        "DetectionMetrics_050" => Some("0.50"),
        "DetectionMetrics_075" => Some("0.75"),
        "DetectionMetrics_050_095" => Some("0.50:0.95"),
        "DetectionMetrics" if metric.arg(3, "iou_thres").is_none() => Some("0.50:0.95"),
        _ => None,
    }
}
