use serde_json::{Value, json};

use super::{Facts, explain};
use crate::finding::{Effect, Finding};
use crate::rules::out_of_bounds::RULE;

/// `times` of each value reach an op, and `more` holds the other facts.
fn diagnosed(noun: &str, values: &[i64], times: u64, bound: i64, more: Value) -> Finding {
    let bad: Vec<_> = values.iter().filter(|value| !(0..bound).contains(*value)).collect();
    let mut facts = json!({
        "noun": noun,
        "values": bad.iter().map(|value| json!([value, times])).collect::<Vec<_>>(),
        "seen": values.iter().map(|value| json!([value, times])).collect::<Vec<_>>(),
        "distinct": values.len(),
        "span": [values.iter().min(), values.iter().max()],
    });
    facts.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());

    let facts: Facts = serde_json::from_value(facts).unwrap();
    explain(Finding::new(&RULE, Effect::Crash, ""), &facts, Some(*bad[0] as f64), Some(bound), "")
}

fn assert_all<const N: usize>(table: [(Finding, &str, &str); N]) {
    for (row, (finding, diagnosis, advice)) in table.into_iter().enumerate() {
        let help = finding.help.unwrap();
        assert_eq!(finding.diagnosis.unwrap().name(), diagnosis, "row {row}: {help}");
        assert!(help.contains(advice), "row {row}: {help}");
    }
}

#[test]
fn a_whole_dataset_settles_what_a_few_batches_cannot() {
    let whole = |values: &[i64], times| diagnosed("class", values, times, 3, json!({"whole": true}));
    let part = |values: &[i64], times| diagnosed("class", values, times, 3, json!({}));

    assert_all([
        (whole(&[1, 2, 3], 1), "label-numbering", "`labels - 1`"),
        (part(&[1, 2, 3], 1), "undetermined", "if they run from 1 to 3"),
        (part(&[1, 2, 3], 20), "label-numbering", "`labels - 1`"),
        (whole(&[0, 1, 2, 3], 1), "class-count-too-small", "give the head 4 outputs"),
        (part(&[0, 1, 2, 3], 1), "undetermined", "if only a few do not fit"),
        (part(&[0, 1, 2, 3], 20), "class-count-too-small", "at least 4 outputs"),
        (whole(&[1, 17, 65], 5), "label-numbering", "numpy.unique"),
        (part(&[1, 17], 1), "undetermined", "if they have gaps"),
        (whole(&[0, 1, 99], 5), "undetermined", "if the values are classes"),
        (part(&[-1, 0, 1], 1), "stray-label", "label these samples"),
    ]);
}

#[test]
fn a_class_of_two_samples_may_be_a_slip() {
    let facts = json!({"whole": true, "values": [[3, 2]], "seen": [[0, 20], [1, 20], [2, 20], [3, 2]]});
    assert_all([(diagnosed("class", &[0, 1, 2, 3], 1, 3, facts), "class-count-too-small", "if these few are slips")]);
}

#[test]
fn a_count_is_quoted_only_if_it_is_that_of_the_stored_labels() {
    let cause = |is_rough| {
        let facts = json!({"whole": true, "is_rough": is_rough, "seen": [[0, 300], [1, 300], [2, 300], [9, 1]]});
        diagnosed("class", &[0, 1, 2, 9], 1, 3, facts).cause.unwrap()
    };

    assert!(cause(false).ends_with("the other 900 labels fit"));
    assert!(cause(true).ends_with("the other labels fit"));
}

#[test]
fn a_background_that_the_code_fills_in_is_no_class_of_the_data() {
    let filled =
        |values: &[i64], filler: i64| diagnosed("class", values, 9, 4, json!({"whole": true, "fillers": [filler]}));

    assert_all([
        (filled(&[0, 1, 2, 3, 4], 3), "class-count-too-small", "the class count from 3 to 5"),
        (filled(&[1, 2, 3, 4], 0), "class-count-too-small", "give the head 5 outputs"),
    ]);
}

#[test]
fn an_id_that_the_annotations_do_not_list_is_a_stray_however_small_the_data() {
    let finding = diagnosed("class", &[1, 2, 95, 120], 2, 92, json!({"whole": true, "declared": [1, 2]}));
    assert_all([(finding, "stray-label", "correct these records")]);
}

#[test]
fn a_zero_that_passed_earlier_rules_out_counting_from_one() {
    let finding = diagnosed("class", &[1, 2, 3], 20, 3, json!({"span": [0, 3]}));
    assert_all([(finding, "class-count-too-small", "at least 4")]);
}

#[test]
fn a_void_is_told_from_a_wrong_mask() {
    let masks = |values: &[i64], faulty: u64, companions: u64| {
        let facts =
            json!({"is_mask": true, "ignored": -100, "samples": 8, "faulty_samples": faulty, "companions": companions});
        diagnosed("class", values, 500, 3, facts)
    };

    assert_all([
        (masks(&[0, 1, 2, 255], 7, 3), "ignore-index-mismatch", "`ignore_index=255`"),
        (masks(&[0, 1, 2, 255], 1, 3), "mask-values", "if 255 is a class"),
        (masks(&[0, 255], 8, 1), "mask-values", "if 255 is a class"),
        (masks(&[-1, 0, 1], 8, 2), "ignore-index-mismatch", "`ignore_index=-1`"),
    ]);
}

#[test]
fn one_mask_does_not_show_that_the_head_is_too_small() {
    let masks = |file: &[i64], faulty: u64| {
        let facts = json!({"is_mask": true, "file_values": file, "samples": 8, "faulty_samples": faulty});
        diagnosed("class", &[0, 1, 2], 500, 2, facts)
    };

    assert_all([
        (masks(&[0, 1, 255], 1), "mask-values", "void border"),
        (masks(&[0, 1, 2], 1), "undetermined", "if only a few"),
        (masks(&[0, 1, 2], 6), "class-count-too-small", "at least 3"),
    ]);
}

#[test]
fn a_rare_value_that_shifts_the_others_is_blamed_and_they_are_not() {
    let with_grey_in = |masks: u64| {
        let folder = json!([[0, 20, []], [128, masks, ["b.png"]], [255, 20, []]]);
        let facts = json!({"is_mask": true, "file_values": [0, 255], "folder_values": folder, "masks_in_folder": 20});
        diagnosed("class", &[0, 2], 500, 2, facts)
    };

    assert_all([
        (with_grey_in(1), "mask-values", "replace 128 with a class's own value in b.png;"),
        (with_grey_in(3), "mask-values", "in b.png, among others"),
        (with_grey_in(19), "mask-values", "only if it is a class"),
    ]);
}

#[test]
fn names_give_a_table_its_role() {
    let table = |name: &str, values: &[i64]| {
        diagnosed("id", values, 1, 4, json!({"table_names": [name], "source": "field", "whole": true}))
    };

    assert_all([
        (table("bert.embeddings.word_embeddings", &[1, 9]), "token-id-beyond-vocab", "own vocabulary"),
        (table("bert.embeddings.token_type_embeddings", &[0, 4]), "token-type-id", "token_type_ids"),
        (table("LearnedPositions", &[4]), "sequence-too-long", "inputs at 4"),
        (table("LearnedPositions", &[-4]), "computed-index", "computes"),
        (table("pos_item_embedding", &[1, 2, 3, 4]), "id-beyond-table", "- 1`"),
        (table("userEmbedding", &[3, 70, 900]), "id-beyond-table", "numpy.unique"),
        (table("speakers", &[0, 1, 2, 3, 4, 5]), "id-beyond-table", "6 rows"),
        (table("table", &[-1, 0]), "id-beyond-table", "unknown values"),
    ]);
}

#[test]
fn a_tokenizer_says_what_an_id_is() {
    let with = |length: i64, added: Value| {
        let tokenizer = json!({"variable": "tok", "length": length, "added": added});
        diagnosed("id", &[5, 50], 1, 50, json!({"config": {"vocab_size": 50}, "model": "lm", "tokenizer": tokenizer}))
    };
    let pad = json!([{"id": 50, "text": "[PAD]", "role": "pad_token"}]);

    assert_all([
        (with(51, pad), "token-id-beyond-vocab", "call `lm.resize_token_embeddings(len(tok))`"),
        (with(900, json!([])), "token-id-beyond-vocab", "load the tokenizer that came with the model"),
        (with(50, json!([])), "token-id-beyond-vocab", "`lm.config.vocab_size`"),
    ]);
}
