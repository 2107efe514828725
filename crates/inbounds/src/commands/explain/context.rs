//! What the log around the failure says: the traceback, the step, the rank and the launch line.

use std::sync::LazyLock;

use regex::Regex;

use super::signatures::{Family, Signature, Strength};

macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new($text).expect("a valid pattern"));
        &*PATTERN
    }};
}

fn last_number<T: std::str::FromStr>(pattern: &Regex, text: &str) -> Option<T> {
    pattern.captures_iter(text).last()?.iter().skip(1).flatten().next()?.as_str().replace(',', "").parse().ok()
}

/// The value and the bound that an error's text gives.
pub fn numbers(line: &str) -> (Option<i64>, Option<i64>) {
    let value = pattern!(r"(?:Target|[Ii]ndex|value) (-?[0-9]+) (?:is out|which|on a|out of)|id=(-?[0-9]+)");
    let bound = pattern!(
        r"with size ([0-9]+)|(?:tmp[0-9]+|\]\)) < ([0-9]+)|axis_dim=([0-9]+)|tensor of ([0-9]+) elem|range \[0, ([0-9]+)\)"
    );
    (last_number(value, line), last_number(bound, line))
}

pub struct Traceback {
    /// The last frame outside PyTorch, as `path:line`.
    pub frame: Option<String>,
    pub trusted: bool,
    pub reason: &'static str,
    pub text: String,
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

pub fn traceback(before: &str, after: &str, head: &str, signature: &Signature) -> Option<Traceback> {
    let whole = [before, after].concat();
    let error = pattern!(r"[A-Za-z]*Error: |what\(\):");
    let line_start = before.rfind('\n').map_or(0, |at| at + 1);
    let end = error
        .find_at(&whole, line_start)
        .map(|found| found.start())
        .or_else(|| Some(error.find_iter(before).last()?.start()))
        .unwrap_or(0);
    let start = whole[..end].rfind("Traceback (most recent call last)").unwrap_or(end);
    let frame = pattern!(r#"File "([^"\n]+)", line ([0-9]+)|(?m)^(?:File )?(\S+\.py)(?::([0-9]+),)? in "#);
    let frames: Vec<_> =
        frame.captures_iter(&whole[start..end]).filter(|_| !whole[start..end].contains("launch_agent")).collect();
    let Some(last) = frames.last() else {
        let reason = "the process was aborted before Python could print one, and any traceback here is the launcher's";
        return pattern!(r"watchdog thread terminated|terminate called").is_match(&whole).then_some(Traceback {
            frame: None,
            trusted: false,
            reason,
            text: String::new(),
        });
    };
    let source = &whole[start + last.get(0)?.end()..end];
    let source = source.lines().find(|line| line.contains("-> ")).unwrap_or(source);
    let located = frames
        .iter()
        .rev()
        .map(|found| found.iter().skip(1).flatten().map(|part| part.as_str()).collect::<Vec<_>>().join(":"));
    let frame = located.clone().find(|place| !place.replace('\\', "/").contains("/torch/")).or(located.clone().next());
    let message = &whole[end..whole.floor_char_boundary(end + 600)];
    let blocking =
        pattern!(r"CUDA_LAUNCH_BLOCKING=1 +(?:\S+=\S+ +)*(?:python|torchrun|accelerate|yolo)").is_match(head);
    let (trusted, reason) = match () {
        () if signature.strength == Strength::Cpu || !(message.contains("CUDA") || message.contains("cu") || message.contains("HIP")) => (true, "on the CPU an error is raised by the faulty call itself"),
        () if blocking => (true, "the run had CUDA_LAUNCH_BLOCKING=1"),
        () if message.contains("TORCH_USE_CUDA_DSA") && !message.contains("asynchronously") && !message.contains("CUDA_LAUNCH_BLOCKING") => {
            (true, "PyTorch left out its warning about late errors, as it does under CUDA_LAUNCH_BLOCKING=1")
        }
        () if signature.family != Family::Unknown && launches(signature.family).is_match(source) => (true, "its last call is one that starts this kernel"),
        () if pattern!(r"\.item\(|\.cpu\(|\.tolist\(|\.numpy\(|\b(?:int|float|bool)\(|synchronize|assert |nonzero|\.to\(|\.cuda\(|\bif ").is_match(source) => {
            (false, "that line waits for the GPU, so it shows the next synchronisation and not the faulty line")
        }
        () => (false, "kernels run in the background, so the error surfaces at some later call"),
    };
    Some(Traceback { frame, trusted, reason, text: whole[start..end].to_owned() })
}

#[derive(Default)]
pub struct Progress {
    pub epoch: Option<u64>,
    pub step: Option<u64>,
    /// Whether the log shows training starting.
    pub started: bool,
    pub nan_loss: bool,
}

pub fn progress(before: &str, after: &str) -> Progress {
    let recent = &before[before.floor_char_boundary(before.len().saturating_sub(1 << 14))..];
    let step = pattern!(concat!(
        r#"(?i-u)\b(?:iter(?:ation)?|step)(?:\(train\))?["']?[:= ]+["'\[]* *([0-9][0-9,]*[0-9]|[0-9])"#,
        r"|Epoch(?:\(train\)|:)? *\[[0-9]+\] *\[ *([0-9]+)/|\| *([0-9]+)/[0-9]+ \[[0-9:]+<"
    ));
    let epoch = pattern!(r#"(?im-u)\bepoch(?:\(train\))?["']?[:= ]+["'\[]* *([0-9]+)|^ +([0-9]+)/[0-9]+ +[0-9.]+G "#);
    // Bars for loading and scanning count files, not steps.
    let loading = pattern!(r"(?i)loading|scanning|download|\bmap\b.*examples|fetching|caching");
    let training: String = recent.split_inclusive('\n').filter(|line| !loading.is_match(line)).collect();
    Progress {
        epoch: last_number(epoch, &training),
        step: last_number(pattern!(r"training speed: ([0-9]+) iterations"), after)
            .or_else(|| last_number(step, &training)),
        started: pattern!(r"(?i-u)start(?:ing)? training").is_match(recent),
        nan_loss: pattern!(r#"(?i-u)loss["']?[:=] *nan"#).is_match(recent),
    }
}

/// The rank that the launcher blames, else the one on the first failing line or the first after it.
pub fn rank(before: &str, after: &str) -> Option<u32> {
    let own_line = &before[before.rfind('\n').map_or(0, |at| at + 1)..];
    let tagged =
        pattern!(r"\[(?:rank|default) ?([0-9]+)\]|\[Rank ([0-9]+)\]|^ *([0-9]+): |-- Process ([0-9]+) terminated");
    let first = |pattern: &Regex, text: &str| last_number(pattern, pattern.find(text)?.as_str());
    let root_cause = pattern!(r"(?s)Root Cause.*?\brank *: *([0-9]+)");
    first(tagged, own_line)
        .or_else(|| first(pattern!(r"\[rank([0-9]+)\]: *[A-Za-z.]*Error.*(?:assert|bounds|range)"), after))
        .or_else(|| first(root_cause, after))
        .or_else(|| first(tagged, after))
}

/// The words of the first command in the text that starts a Python script.
pub fn launch_line(text: &str) -> Option<Vec<String>> {
    let command = pattern!(concat!(
        r"(?:^|[\s$!>`])((?:[A-Z_]+=\S+ +)*(?:(?:torchrun|python[0-9.]*|accelerate launch|deepspeed) +(?:\S+ +){0,12}?[^\s\x22]+\.py\b",
        r"|yolo +(?:\S+ +){0,3}?train\b)(?:\\ *\n|[^\n`])*)"
    ));
    let line = command.captures(text)?.get(1)?.as_str();
    let line = pattern!(r"\\(?:\s+|$)").replace_all(line, " ").replace('\\', "/");
    let words = shlex::split(&line).unwrap_or_else(|| line.split_whitespace().map(str::to_owned).collect());
    // Pasting joins the command to the sentence after it.
    let is_prose = |pair: &[String]| {
        pair.iter().all(|word| {
            word.chars().all(char::is_alphabetic) && (word.len() == 1 || word.chars().any(char::is_lowercase))
        })
    };
    let script = words.iter().position(|word| word.ends_with(".py") || word == "train").unwrap_or(0);
    let end = (script + 1..words.len()).find(|at| {
        words[*at].starts_with(['|', '>', '&', ';'])
            || words[*at].starts_with("2>")
            || ((!words[at - 1].starts_with('-') || words[at - 1].contains('='))
                && words.get(*at..at + 2).is_some_and(is_prose))
    });
    Some(words[..end.unwrap_or(words.len()).min(200)].to_vec())
}

/// Paths of configs and scripts that the text mentions, configs first.
pub fn config_paths(text: &str) -> Vec<String> {
    let path = pattern!(r"(?:[A-Za-z]:)?[A-Za-z0-9_./\\~-]+\.(?:ya?ml|py)\b");
    let mut paths: Vec<_> = path.find_iter(text).take(2_000).map(|found| found.as_str().to_owned()).collect();
    paths.sort_by_key(|path| path.ends_with(".py") && !path.contains("config"));
    paths.dedup();
    paths
}
