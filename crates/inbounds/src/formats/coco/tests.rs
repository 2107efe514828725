use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::formats::coco::agreement::{Reading, readings};

fn value() -> impl Strategy<Value = String> {
    let number = prop_oneof![8 => "(0|[1-9][0-9]{0,3})(\\.[0-9]{1,17})?", 1 => "-?(0|[1-9][0-9]{0,22})(\\.0{0,12}[0-9])?([eE][-+]?[0-9])?", 1 => "NaN|-Infinity"];
    let polygon = (prop::collection::vec(number.clone(), 0..24), ", ?")
        .prop_map(|(numbers, comma)| format!("[{}]", numbers.join(&comma)));
    prop_oneof![
        6 => number.clone(),
        2 => "true|false|null",
        2 => r#""([a-z/é ]|\\n|\\u00e9|\}, \{){0,40}""#,
        2 => prop::collection::vec(number, 4).prop_map(|numbers| format!("[{}]", numbers.join(", "))),
        3 => prop::collection::vec(polygon, 0..3).prop_map(|polygons| format!("[{}]", polygons.join(", "))),
        1 => Just(r#"[{"id": 1}, {"id": 2}]"#.to_owned()),
    ]
}

/// Records that share their keys, as real ones do, with values of every kind.
fn document() -> impl Strategy<Value = Vec<u8>> {
    let key = "id|image_id|category_id|bbox|area|iscrowd|segmentation|file_name|width|keypoints|a_key_that_is_longer_than_one_window";
    let parts = (
        prop::collection::vec(key, 1..6),
        prop::collection::vec(prop::collection::vec(value(), 6), 1..12),
        ", ?|,\n  ",
    );
    parts.prop_map(|(keys, rows, comma)| {
        let record = |row: &Vec<String>| {
            let entries: Vec<_> = keys.iter().zip(row).map(|(key, value)| format!("\"{key}\": {value}")).collect();
            format!("{{{}}}", entries.join(&comma))
        };
        let records = rows.iter().map(record).collect::<Vec<_>>().join(&comma);
        format!(r#"{{"info": {{}}, "annotations": [{records}], "other": [1], "images": [{records}]}}"#).into_bytes()
    })
}

fn agreed(bytes: &[u8], block_bytes: usize) -> Reading {
    let [library, fast] = readings(bytes, block_bytes);
    assert_eq!(library, fast, "{}", String::from_utf8_lossy(bytes));
    library
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 400, ..ProptestConfig::default() })]

    #[test]
    fn the_fast_path_and_threads_agree_with_the_library(bytes in document(), block_bytes in 40..3000_usize) {
        let (records, problem) = agreed(&bytes, block_bytes);
        prop_assert!(problem.is_none() && !records.is_empty(), "{problem:?}");
    }

    #[test]
    fn they_agree_on_damaged_files(mut bytes in document(), at: prop::sample::Index, byte in "[0-9.,e \\]\\[{}\"-]") {
        let at = at.index(bytes.len());
        bytes[at] = byte.as_bytes()[0];
        agreed(&bytes, 4096);
    }

    #[test]
    fn a_file_cut_anywhere_is_noticed(bytes in document(), at: prop::sample::Index) {
        prop_assert!(agreed(&bytes[..at.index(bytes.len())], 256).1.is_some());
    }

    #[test]
    fn a_list_of_numbers_is_accepted_only_if_it_is_json(text in "([0-9]{1,3}(\\.[0-9]{1,2})?, ?){0,20}[01., ]{1,5}") {
        let padded = format!("{text}]{:64}", "");
        if let Some((count, end)) = vectors::number_list(padded.as_bytes(), 0) {
            let parsed: Vec<f64> = serde_json::from_str(&format!("[{text}]")).unwrap();
            prop_assert_eq!((count, end), (parsed.len(), text.len()));
        }
    }

    #[test]
    fn coordinates_are_right_to_eight_decimals(text in "(0|[1-9][0-9]{0,9})(\\.[0-9]{1,30})?") {
        let (ours, exact) = (vectors::coordinate(text.as_bytes()), text.parse::<f32>().unwrap());
        prop_assert!((ours - exact).abs() <= 1e-8 + exact * f32::EPSILON);
    }
}

#[test]
fn a_file_that_shrinks_while_it_is_read_is_a_problem() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!(r#"{{"annotations": [{}{{}}]}}"#, r#"{"id": 1}, "#.repeat(200_000))).unwrap();
    let input = Input::open(file.path()).unwrap();
    let mut shrink = |_: Batch| file.as_file().set_len(100).map_err(|error| Problem::io(file.path(), &error));
    assert!(read(&input, Options::new(2), &mut shrink, &|_| {}).problem.unwrap().cause.contains("shorter"));
}
