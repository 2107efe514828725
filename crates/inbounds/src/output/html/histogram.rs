//! The geometry of a split's class histogram.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::finding::SplitSummary;
use crate::util::words::{clipped, number, printable};

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 120.0;
/// With more valid indices than this, neighbours share a bar.
const MOST_BARS: i64 = 130;
/// Indices out of range get a bar each, however far out they are. Beyond this many on a side, the last takes the rest.
const MOST_OUTSIDE: usize = 8;
const MOST_LABELLED: usize = 14;

#[derive(Default)]
struct Bar {
    label: String,
    name: String,
    count: u64,
    faulty: bool,
    is_outside: bool,
}

pub fn chart(split: &SplitSummary, limit: Option<i64>) -> Option<Value> {
    let classes: Vec<_> = split
        .classes
        .iter()
        .filter_map(|((_, index), class)| Some(((*index)?, class)))
        .filter(|(_, class)| !class.ignored || class.faulty)
        .collect();
    let size = limit
        .or(classes.iter().map(|(index, _)| index.saturating_add(1)).max())
        .filter(|_| !classes.is_empty())?
        .max(1);
    let per_bar = (size - 1) / MOST_BARS + 1;
    let label = |first: i64| {
        if per_bar == 1 {
            first.to_string()
        } else {
            format!("{first} to {}", first.saturating_add(per_bar - 1).min(size - 1))
        }
    };
    let mut bars: BTreeMap<_, _> = (0..size)
        .step_by(per_bar as usize)
        .map(|first| (first, Bar { label: label(first), ..Bar::default() }))
        .collect();
    let mut by_distance = classes;
    by_distance.sort_by_key(|(index, _)| index.unsigned_abs());
    for (index, class) in by_distance.into_iter().filter(|(index, class)| class.count > 0 || (0..size).contains(index))
    {
        let is_outside = !(0..size).contains(&index);
        let side: Vec<_> = if index < 0 {
            bars.range(..0).rev().map(|(key, _)| *key).collect()
        } else {
            bars.range(size..).map(|(key, _)| *key).collect()
        };
        let key =
            if is_outside { side.get(MOST_OUTSIDE - 1).copied().unwrap_or(index) } else { index - index % per_bar };
        let bar = bars.entry(key).or_default();
        if is_outside {
            (bar.label, bar.is_outside) = (if key == index { key.to_string() } else { format!("{key}…") }, true);
        }
        if key == index && (is_outside || per_bar == 1) {
            bar.name = printable(&clipped(&class.name, 40));
        }
        (bar.count, bar.faulty) = (bar.count + class.count, bar.faulty || class.faulty);
    }
    let tallest = bars.values().map(|bar| bar.count).max()?.max(1) as f64;
    // Bars out of range stay wide enough to see among a thousand others.
    let weight = |bar: &Bar| if bar.is_outside { (bars.len() as f64 / 18.0).max(1.0) } else { 1.0 };
    let (unit, is_few) = (WIDTH / bars.values().map(weight).sum::<f64>(), bars.len() <= MOST_LABELLED);
    let (mut x, mut limit_x, mut drawn) = (0.0, WIDTH, Vec::new());
    let tenth = |value: f64| (value * 10.0).round() / 10.0;
    for (key, bar) in &bars {
        let (width, height) = (
            unit * weight(bar),
            if bar.count == 0 { 0.0 } else { (HEIGHT * (bar.count as f64 / tallest).sqrt()).max(3.0) },
        );
        limit_x = if *key >= size { limit_x.min(x) } else { limit_x };
        drawn.push(json!({
            "x": tenth(x + 0.1 * width), "y": tenth(HEIGHT - height), "width": tenth(0.8 * width), "height": tenth(height), "middle": tenth(x + width / 2.0),
            "label": bar.label, "name": bar.name, "count": number(bar.count), "faulty": bar.faulty,
            "tick": (is_few || bar.is_outside || *key == 0).then(|| if bar.is_outside { bar.label.clone() } else { key.to_string() }),
            "counted": is_few || bar.is_outside,
            "caption": is_few.then(|| clipped(&bar.name, (width / 7.0) as usize)),
        }));
        x += width;
    }
    Some(json!({"bars": drawn, "limit": limit, "limit_x": tenth(limit_x), "per_bar": per_bar}))
}
