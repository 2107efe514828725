use super::Rule;

pub static RULE: Rule = Rule {
    name: "unresolved-setting",
    summary: "A setting that the check needs is not known without running code",
    explanation: "The class count, the model or the data's location comes from something that is not read statically. The \
        finding names the flag that supplies it, and the verdict is never `clean`.",
    ..Rule::BLANK
};
