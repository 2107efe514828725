//! Whether the model, the loss and the metrics of a super-gradients script go together.

use super::incompatible_component;
use crate::config::{Call, Node};
use crate::finding::{Finding, Remedy, Repair, Strategy};
use crate::plan::*;
use crate::rules::class_count_mismatch;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    YoloX,
    PpYoloE,
}

impl Family {
    /// The family of a model, loss or callback, by its name.
    fn of(name: &str) -> Option<Self> {
        let name = name.to_lowercase().replace('_', "");
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match () {
            () if name.contains("pose") => None,
            () if starts(&["yolox", "yolopostprediction"]) => Some(Self::YoloX),
            () => starts(&["ppyoloe", "yolonas"]).then_some(Self::PpYoloE),
        }
    }

    fn loss(self) -> &'static str {
        match self {
            Self::YoloX => "YoloXDetectionLoss(strides=[8, 16, 32], num_classes=...)",
            Self::PpYoloE => "PPYoloELoss(num_classes=..., use_static_assigner=False)",
        }
    }

    fn callback(self) -> &'static str {
        match self {
            Self::YoloX => "YoloXPostPredictionCallback(conf=0.01, iou=0.7)",
            Self::PpYoloE => {
                "PPYoloEPostPredictionCallback(score_threshold=0.01, nms_threshold=0.7, nms_top_k=1000, max_predictions=300)"
            }
        }
    }
}

pub struct Training<'a> {
    model: Option<(&'a str, Family)>,
    params: Option<&'a Node>,
}

/// A repair that is an edit to the script, which only the user should make.
pub fn code_edit(summary: String) -> Remedy {
    Remedy::new(Strategy::Correct, summary, "the labels and the head stay as they are", Repair::ByHand)
}

impl<'a> Training<'a> {
    pub fn new(model: Option<&'a Call>, params: Option<&'a Node>) -> Self {
        let name = model.and_then(|model| model.arg(0, "model_name")?.kind_name());
        Self { model: name.and_then(|name| Some((name, Family::of(name)?))), params }
    }

    fn param(&self, key: &str) -> Option<&'a Node> {
        self.params?.given(key)
    }

    /// An argument of the loss, which is either built or named.
    fn loss_argument(&self, position: usize, keyword: &str) -> Option<&'a Node> {
        match self.param("loss")?.call() {
            Some(call) => call.arg(position, keyword),
            None => self.param("criterion_params")?.get(keyword),
        }
    }

    /// Reports what does not match, and gives the limits that labels must respect.
    pub fn check(&self, count: Option<(i64, Setting)>, plan: &mut Plan) -> Vec<Limit> {
        let loss = self.param("loss");
        let loss_family = loss.and_then(Node::kind_name).and_then(Family::of);
        self.same_family(loss, "loss", Family::loss, "the first batch stops with a ValueError", plan);
        let metrics = self.param("valid_metrics_list").and_then(Node::list).unwrap_or_default();
        let calls: Vec<_> = metrics
            .iter()
            .filter_map(Node::call)
            .filter(|call| call.short_name().starts_with("DetectionMetrics"))
            .collect();
        for metric in &calls {
            self.same_family(
                metric.arg(1, "post_prediction_callback"),
                "callback",
                Family::callback,
                "the first validation batch raises",
                plan,
            );
        }
        if calls.len() == metrics.len() {
            self.watched_metric(&calls, plan);
        }
        let Some((size, setting)) = count else { return Vec::new() };
        let mut head = Limit::head(
            size,
            setting.clone(),
            crash("training stops in the loss's label assignment with an index out of bounds"),
        );
        if loss_family == Some(Family::PpYoloE)
            && self.loss_argument(2, "use_static_assigner").is_none_or(|node| node.truth() == Some(true))
        {
            head = head.background_at_size();
        }
        let mut limits = vec![head.clone()];
        let in_loss =
            loss_family.and_then(|family| self.loss_argument(usize::from(family == Family::YoloX), "num_classes"));
        if let Some((own_size, node)) = in_loss.and_then(|node| Some((node.int()?, node))) {
            let own = Setting::of("the loss's num_classes", node);
            if own_size != size {
                let finding = Finding::of(
                    &class_count_mismatch::RULE,
                    format!("the loss has {own_size} classes and the model {size}"),
                    crash("the first batch stops with a shape error"),
                );
                plan.faults.push(
                    finding
                        .at_first(own.places())
                        .related(setting.places())
                        .remedy(own.set_to(size, "the loss matches the head")),
                );
            }
            limits.push(Limit { setting: own, is_head: false, ..head });
        }
        for (own_size, node) in
            calls.iter().filter_map(|metric| metric.arg(0, "num_cls")).filter_map(|node| Some((node.int()?, node)))
        {
            let limit = Limit::new(
                own_size,
                format!("a metric with num_cls={own_size}"),
                Setting::of("the metric's num_cls", node),
                crash("the metric raises IndexError at the end of validation"),
            );
            limits.push(Limit { evaluation_only: true, ..limit });
        }
        limits
    }

    fn same_family(
        &self,
        part: Option<&Node>,
        kind: &str,
        replacement: fn(Family) -> &'static str,
        consequence: &str,
        plan: &mut Plan,
    ) {
        let (Some((model, family)), Some((part, name))) =
            (self.model, part.and_then(|part| Some((part, part.kind_name()?))))
        else {
            return;
        };
        if Family::of(name).is_some_and(|own| own != family) {
            let finding = Finding::of(
                &incompatible_component::RULE,
                format!("{name} is not a {kind} for {model}"),
                crash(consequence),
            );
            plan.faults.push(
                finding.at(part.origin.place()).remedy(code_edit(format!("replace it with {}", replacement(family)))),
            );
        }
    }

    fn watched_metric(&self, metrics: &[&std::sync::Arc<Call>], plan: &mut Plan) {
        let ranges = metrics.iter().map(|metric| match metric.short_name() {
            "DetectionMetrics_050" => Some("0.50"),
            "DetectionMetrics_075" => Some("0.75"),
            "DetectionMetrics_050_095" => Some("0.50:0.95"),
            "DetectionMetrics" if metric.arg(3, "iou_thres").is_none() => Some("0.50:0.95"),
            _ => None,
        });
        let (Some(ranges), Some(watched)) = (ranges.collect::<Option<Vec<_>>>(), self.param("metric_to_watch")) else {
            return;
        };
        // Only names of the form mAP@range are judged; the rest may be parts of the loss.
        let Some((name, range)) = watched.text().and_then(|text| text.split_once('@')) else { return };
        let digits = |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>();
        if let Some(first) = ranges
            .first()
            .filter(|_| !range.contains('_') && !ranges.iter().any(|known| digits(known) == digits(range)))
        {
            let finding = Finding::of(
                &incompatible_component::RULE,
                format!("no metric produces {name}@{range}"),
                crash("the first batch stops with a ValueError about metric_to_watch"),
            );
            plan.faults.push(
                finding
                    .at(watched.origin.place())
                    .remedy(code_edit(format!("write \"metric_to_watch\": \"{name}@{first}\""))),
            );
        }
    }
}
