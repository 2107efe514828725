//! An explanation as text and as JSON.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::terminal::{self, BOLD, GREEN, RED};
use crate::commands::explain::{Explanation, Family, Signature, Strength, Traceback};
use crate::finding::Report;
use crate::util::paths;
use crate::util::words::{listed, number, printable};

pub fn text(explanation: &Explanation) -> String {
    let Some(signature) = explanation.signature else {
        return "This log shows no device-side assert, and no other failure that inbounds knows.\n".to_owned();
    };
    if !explanation.shows_fault() {
        return format!("This is not a device-side assert: {}.\n", signature.meaning);
    }

    let lead = if signature.strength == Strength::Disguise { "this may be a device-side assert: " } else { "" };
    let family = signature.family.name();
    let mut text = format!("{RED}error[{family}]{RED:#}{BOLD}: {lead}{}{BOLD:#}\n", signature.meaning);
    for (name, fact) in facts(explanation) {
        if let Some(fact) = fact {
            text += &format!("  = {BOLD}{name}{BOLD:#}: {}\n", printable(&fact));
        }
    }

    text += &causes(explanation);
    text += &last_resort(explanation, signature);
    if let Some(command) = &explanation.rehearse {
        text += &format!("To list every bad sample, with no GPU: {GREEN}{}{GREEN:#}\n", printable(command));
    }

    if !explanation.useless.is_empty() {
        text += "\nWill not help:\n";
        for advice in &explanation.useless {
            text += &format!("  - {advice}\n");
        }
    }
    if let Some(report) = &explanation.check {
        text += &checked(report);
    }
    text
}

fn facts(explanation: &Explanation) -> [(&'static str, Option<String>); 7] {
    let quote = explanation.quote.as_ref().map(|quote| match quote.count {
        0..=2 => quote.line.clone(),
        count => format!("{} ({} times)", quote.line, number(count)),
    });
    [
        ("log", quote),
        ("value", explanation.value.map(|value| value.to_string())),
        ("bound", explanation.bound.map(|bound| bound.to_string())),
        (
            "disguise",
            explanation.disguise.map(|disguise| format!("{}; here the assert is the cause", disguise.meaning)),
        ),
        ("traceback", explanation.traceback.as_ref().map(traceback)),
        ("run", run(explanation)),
        ("timing", explanation.timing().map(str::to_owned)),
    ]
}

fn traceback(traceback: &Traceback) -> String {
    let reason = &traceback.reason;
    match &traceback.frame {
        Some(frame) if traceback.trusted => format!("trust it, it ends at {frame}: {reason}"),
        Some(frame) => format!("do not trust it, though it ends at {frame}: {reason}"),
        None => format!("none of use: {reason}"),
    }
}

/// The framework, how far the run got, and the rank that failed.
fn run(explanation: &Explanation) -> Option<String> {
    let mut reached = Vec::new();
    reached.extend(explanation.progress.epoch.map(|epoch| format!("epoch {epoch}")));
    reached.extend(explanation.progress.step.map(|step| format!("step {step}")));

    let mut parts = Vec::from_iter(explanation.framework.map(str::to_owned));
    if !reached.is_empty() {
        parts.push(format!("last logged at {}", reached.join(", ")));
    }
    if let Some(rank) = explanation.rank {
        parts.push(format!("rank {rank} failed first"));
    }
    (!parts.is_empty()).then(|| parts.join("; "))
}

fn causes(explanation: &Explanation) -> String {
    let confidence = explanation.confidence();
    let mut text = format!("\nLikely causes ({} confidence: {}):\n", confidence.level, confidence.reason);

    for (position, cause) in explanation.causes.iter().enumerate() {
        text += &format!("  {}. {}\n", position + 1, cause.text);

        // Causes that one command tests share its line.
        let next = explanation.causes.get(position + 1);
        if next.is_none_or(|next| next.command != cause.command) {
            text += &format!("     {GREEN}{}{GREEN:#}\n", printable(&cause.command));
        }
    }
    text
}

/// Points to `run`, unless a cause has done so.
fn last_resort(explanation: &Explanation, signature: &Signature) -> String {
    let command = explanation.run_command();
    let run = format!("{GREEN}{}{GREEN:#}", printable(&command));

    if signature.family != Family::Unknown {
        let is_offered = explanation.causes.iter().any(|cause| cause.command == command);
        return if is_offered { String::new() } else { format!("If that finds nothing: {run}\n") };
    }

    let mut text = format!(
        "\nThe log has no kernel line. Kernels print it to standard error, which notebooks hide, so run in a terminal \
        with 2>&1,\nor have the op, value and sample named: {run}\n"
    );
    if signature.strength == Strength::Disguise {
        text +=
            "If that names nothing, look at free GPU memory, and at the versions of the driver and the libraries.\n";
    }
    text
}

fn checked(report: &Report) -> String {
    let splits = report.fields.iter().flat_map(|field| &field.splits);
    let paths: IndexSet<_> = splits.map(|split| paths::shown(&split.path)).collect();
    format!("\n{BOLD}Checked{BOLD:#} {}\n\n{}", printable(&listed(paths)), terminal::without_warnings(report))
}

pub fn json(explanation: &Explanation) -> Value {
    let causes = explanation.causes.iter().map(|cause| json!({"cause": cause.text, "command": cause.command}));
    json!({
        "schema": super::json::SCHEMA,
        "family": explanation.family().name(),
        "framework": explanation.framework,
        "message": explanation.signature.map(|signature| signature.meaning),
        "quote": explanation.quote.as_ref().map(|quote| &quote.line),
        "value": explanation.value,
        "bound": explanation.bound,
        "traceback_trusted": explanation.traceback.as_ref().map(|traceback| traceback.trusted),
        "epoch": explanation.progress.epoch,
        "step": explanation.progress.step,
        "rank": explanation.rank,
        "confidence": explanation.shows_fault().then(|| explanation.confidence().level),
        "causes": causes.collect::<Vec<_>>(),
        "rehearse": explanation.rehearse,
        "will_not_help": explanation.useless,
        "check": explanation.check.as_ref().map(super::json::report),
    })
}
