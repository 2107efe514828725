//! Finds the traceback of a failure, and judges whether it shows the faulty line.

use regex::{Captures, Regex};

use super::last_line_start;
use crate::commands::explain::{Family, Signature, Strength};

/// Enough of an error for the hints that PyTorch prints after it.
const MESSAGE_BYTES: usize = 600;

pub struct Traceback {
    /// The last frame outside PyTorch, as `path:line`.
    pub frame: Option<String>,
    pub trusted: bool,
    pub reason: &'static str,
    pub text: String,
}

/// Whether the last frame is the call that failed, and why.
enum Trust {
    Yes(&'static str),
    No(&'static str),
}

/// `before` and `after` meet at the failure, and `head` is the start of the log.
pub fn traceback(before: &str, after: &str, head: &str, signature: &Signature) -> Option<Traceback> {
    let whole = [before, after].concat();
    let end = error_start(&whole, before).unwrap_or(0);
    let start = whole[..end].rfind("Traceback (most recent call last)").unwrap_or(end);
    let text = &whole[start..end];

    let frame = pattern!(r#"File "([^"\n]+)", line ([0-9]+)|(?m)^(?:File )?(\S+\.py)(?::([0-9]+),)? in "#);
    let is_launchers = text.contains("launch_agent");
    let frames: Vec<_> = if is_launchers { Vec::new() } else { frame.captures_iter(text).collect() };
    let Some(last) = frames.last() else { return aborted(&whole) };

    // IPython shows several lines of source, and marks the one that ran.
    let source = &text[last.get(0)?.end()..];
    let source = source.lines().find(|line| line.contains("-> ")).unwrap_or(source);
    let message = &whole[end..whole.floor_char_boundary(end + MESSAGE_BYTES)];
    let (trusted, reason) = match trust(signature, message, source, head) {
        Trust::Yes(reason) => (true, reason),
        Trust::No(reason) => (false, reason),
    };

    let outside_torch = frames.iter().rev().map(place).find(|place| !place.replace('\\', "/").contains("/torch/"));
    let frame = outside_torch.unwrap_or_else(|| place(last));
    Some(Traceback { frame: Some(frame), trusted, reason, text: text.to_owned() })
}

/// The first error on or after the failing line, else the last before it.
fn error_start(whole: &str, before: &str) -> Option<usize> {
    let error = pattern!(r"[A-Za-z]*Error: |what\(\):");
    let found = error.find_at(whole, last_line_start(before)).or_else(|| error.find_iter(before).last())?;
    Some(found.start())
}

fn place(frame: &Captures) -> String {
    let parts: Vec<_> = frame.iter().skip(1).flatten().map(|part| part.as_str()).collect();
    parts.join(":")
}

fn aborted(log: &str) -> Option<Traceback> {
    if !pattern!(r"watchdog thread terminated|terminate called").is_match(log) {
        return None;
    }

    let reason = "the process was aborted before Python could print one, and any traceback here is the launcher's";
    Some(Traceback { frame: None, trusted: false, reason, text: String::new() })
}

/// `source` is the line of the last frame.
fn trust(signature: &Signature, message: &str, source: &str, head: &str) -> Trust {
    let is_from_gpu = ["CUDA", "cu", "HIP"].iter().any(|sign| message.contains(sign));
    if signature.strength == Strength::Cpu || !is_from_gpu {
        return Trust::Yes("on the CPU an error is raised by the faulty call itself");
    }

    if pattern!(r"CUDA_LAUNCH_BLOCKING=1 +(?:\S+=\S+ +)*(?:python|torchrun|accelerate|yolo)").is_match(head) {
        return Trust::Yes("the run had CUDA_LAUNCH_BLOCKING=1");
    }

    let warns_of_delay = message.contains("asynchronously") || message.contains("CUDA_LAUNCH_BLOCKING");
    if message.contains("TORCH_USE_CUDA_DSA") && !warns_of_delay {
        return Trust::Yes("PyTorch left out its warning about late errors, as it does under CUDA_LAUNCH_BLOCKING=1");
    }

    if signature.family != Family::Unknown && launches(signature.family).is_match(source) {
        return Trust::Yes("its last call is one that starts this kernel");
    }

    let waits = pattern!(concat!(
        r"\.item\(|\.cpu\(|\.tolist\(|\.numpy\(|\b(?:int|float|bool)\(",
        r"|synchronize|assert |nonzero|\.to\(|\.cuda\(|\bif "
    ));
    if waits.is_match(source) {
        return Trust::No("that line waits for the GPU, so it shows the next synchronisation and not the faulty line");
    }
    Trust::No("kernels run in the background, so the error surfaces at some later call")
}

/// What the source of a line that launches such a kernel looks like.
fn launches(family: Family) -> &'static Regex {
    match family {
        Family::ClassTarget => pattern!(r"nll_loss|cross_entropy"),
        Family::IndexSelect => pattern!(r"embedding\(|index_select"),
        Family::ScatterGather => pattern!(r"gather|scatter|one_hot|embedding\("),
        Family::ProbabilityRange => pattern!(r"binary_cross_entropy\(|bernoulli"),
        Family::Sampling => pattern!(r"multinomial"),
        _ => pattern!(r"masked_scatter|repeat_interleave|index_add|index_copy"),
    }
}
