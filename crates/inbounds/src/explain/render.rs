//! An explanation as text and as JSON.

use serde_json::{Value, json};

use super::signatures::{Family, Strength};
use super::{Explanation, causes};
use crate::output::terminal::{BOLD, GREEN, RED};
use crate::output::{self, terminal};
use crate::words::{listed, number, printable};

impl Explanation {
    /// How far the evidence goes.
    fn confidence(&self) -> (&'static str, &'static str) {
        let modelled = self.causes.first().is_some_and(|(cause, _)| cause.framework.is_some());
        match (self.signature.map(|signature| signature.strength), modelled) {
            (Some(Strength::Assertion | Strength::Cpu), true) => {
                ("high", "the failed check is certain, and the first cause is the likeliest for it in this framework")
            }
            (Some(Strength::Assertion | Strength::Cpu | Strength::KernelLine), _) => {
                ("medium", "the failed check is certain; the causes are ranked by this log, then by public reports")
            }
            (Some(Strength::Disguise), _) => ("low", "this may not be an assert at all"),
            (Some(Strength::KernelFile), _) => ("medium", "only the kernel's name is in the log, not its assertion"),
            (_, true) => ("low", "no kernel is named, so this rests on the framework alone"),
            _ => ("low", "no kernel is named, so these are only the commonest causes"),
        }
    }

    fn timing(&self) -> Option<&'static str> {
        match (self.progress.step, self.progress.epoch) {
            _ if self.progress.nan_loss => {
                Some("the loss was already NaN, which points at divergence and not at a label")
            }
            (_, Some(2..)) => Some(
                "every stored label had been seen by then, which points at a random augmentation or a value that the model computes",
            ),
            (Some(2..), _) => Some("earlier batches passed, which points at rare labels or samples"),
            (Some(_), _) => Some("a crash at the start points at settings, or at labels that are wrong throughout"),
            _ => self.progress.started.then_some("no step was logged, and a crash at the start points at settings"),
        }
    }
}

pub fn text(explanation: &Explanation) -> String {
    let Some(signature) = explanation.signature else {
        return "This log shows no device-side assert, and no other failure that inbounds knows.\n".to_owned();
    };
    if signature.family == Family::None {
        return format!("This is not a device-side assert: {}.\n", signature.meaning);
    }
    let lead = if signature.strength == Strength::Disguise { "this may be a device-side assert: " } else { "" };
    let mut text =
        format!("{RED}error[{}]{RED:#}{BOLD}: {lead}{}{BOLD:#}\n", signature.family.name(), signature.meaning);
    let mut fact = |name: &str, value: Option<String>| {
        text.extend(value.map(|value| format!("  = {BOLD}{name}{BOLD:#}: {}\n", printable(&value))))
    };
    fact(
        "log",
        explanation
            .quote
            .as_ref()
            .map(|(line, count)| if *count > 2 { format!("{line} ({} times)", number(*count)) } else { line.clone() }),
    );
    fact("value", explanation.value.map(|value| value.to_string()));
    fact("bound", explanation.bound.map(|bound| bound.to_string()));
    fact(
        "disguise",
        explanation.disguise.map(|disguise| format!("{}; here the assert is the cause", disguise.meaning)),
    );
    fact(
        "traceback",
        explanation.traceback.as_ref().map(|traceback| match (&traceback.frame, traceback.trusted) {
            (Some(frame), true) => format!("trust it, it ends at {frame}: {}", traceback.reason),
            (Some(frame), false) => format!("do not trust it, though it ends at {frame}: {}", traceback.reason),
            (None, _) => format!("none of use: {}", traceback.reason),
        }),
    );
    let numbered = [("epoch", explanation.progress.epoch), ("step", explanation.progress.step)]
        .map(|(unit, count)| count.map(|count| format!("{unit} {count}")));
    let reached: Vec<_> = numbered.into_iter().flatten().collect();
    let reached = (!reached.is_empty()).then(|| format!("last logged at {}", reached.join(", ")));
    let run: Vec<_> = [
        explanation.framework.map(str::to_owned),
        reached,
        explanation.rank.map(|rank| format!("rank {rank} failed first")),
    ]
    .into_iter()
    .flatten()
    .collect();
    fact("run", (!run.is_empty()).then(|| run.join("; ")));
    fact("timing", explanation.timing().map(str::to_owned));
    let (level, reason) = explanation.confidence();
    text += &format!("\nLikely causes ({level} confidence: {reason}):\n");
    for (position, (cause, command)) in explanation.causes.iter().enumerate() {
        text += &format!("  {}. {}\n", position + 1, cause.text);
        if explanation.causes.get(position + 1).is_none_or(|(_, next)| next != command) {
            text += &format!("     {GREEN}{}{GREEN:#}\n", printable(command));
        }
    }
    let run = printable(&causes::run_command(&explanation.launch));
    if signature.family == Family::Unknown {
        text += "\nThe log has no kernel line. Kernels print it to standard error, which notebooks hide, so run in a terminal with 2>&1,\n";
        text += &format!("or have the op, value and sample named: {GREEN}{run}{GREEN:#}\n");
        if signature.strength == Strength::Disguise {
            text += "If that names nothing, look at free GPU memory, and at the versions of the driver and the libraries.\n";
        }
    } else if !explanation.causes.iter().any(|(_, command)| command.starts_with("inbounds run")) {
        text += &format!("If that finds nothing: {GREEN}{run}{GREEN:#}\n");
    }
    if !explanation.useless.is_empty() {
        text += "\nWill not help:\n";
        text.extend(explanation.useless.iter().map(|advice| format!("  - {advice}\n")));
    }
    if let Some(report) = &explanation.check {
        let splits = report.fields.iter().flat_map(|field| &field.splits);
        let paths = listed(splits.map(|split| crate::paths::shown(&split.path)).collect::<indexmap::IndexSet<_>>());
        text += &format!("\n{BOLD}Checked{BOLD:#} {}\n\n{}", printable(&paths), terminal::without_warnings(report));
    }
    text
}

pub fn json(explanation: &Explanation) -> Value {
    let causes = explanation.causes.iter().map(|(cause, command)| json!({"cause": cause.text, "command": command}));
    json!({
        "schema": output::json::SCHEMA,
        "family": explanation.family().name(),
        "framework": explanation.framework,
        "message": explanation.signature.map(|signature| signature.meaning),
        "quote": explanation.quote.as_ref().map(|(line, _)| line),
        "value": explanation.value,
        "bound": explanation.bound,
        "traceback_trusted": explanation.traceback.as_ref().map(|traceback| traceback.trusted),
        "epoch": explanation.progress.epoch,
        "step": explanation.progress.step,
        "rank": explanation.rank,
        "confidence": (explanation.family() != Family::None).then(|| explanation.confidence().0),
        "causes": causes.collect::<Vec<_>>(),
        "will_not_help": explanation.useless,
        "check": explanation.check.as_ref().map(output::json::report),
    })
}
