//! Tallies the pixels of one mask.

use super::tally::Within;
use super::{Collector, Item, Key, Spot, images};
use crate::finding::Problem;
use crate::formats::mask::{self, COLOUR};
use crate::plan::{Defect, Pixels};
use crate::util::words::listed;

pub fn scan(item: &Item, pixels: Pixels, collector: &mut Collector) -> Result<(), Problem> {
    let mask = mask::read(&item.path)?;
    let pixel = |position: usize| {
        Spot::within(Within::Pixel((position % mask.width as usize) as u32, (position / mask.width as usize) as u32))
    };
    let bins = mask.histogram();
    let (greys, colours) = bins.split_at(bins.partition_point(|bin| bin.value < COLOUR));
    for bin in greys {
        let seen = if pixels == Pixels::Grey { mask.grey(bin.value) } else { bin.value };
        collector.count(Key { stored: bin.value, seen, skip: None }, bin.count, None, || pixel(bin.first));
    }
    for bin in colours.iter().filter(|_| pixels == Pixels::Grey) {
        collector.count(Key::new(mask.grey(bin.value), None), bin.count, None, || pixel(bin.first));
    }
    if let Some(first) = colours.first() {
        collector.defect(Defect::ColourMask, &pixel(first.first), || {
            listed(bins.iter().map(|bin| mask::spelled(bin.value)))
        });
    } else if mask.channels {
        collector.defect(Defect::GreyAsColour, &Spot::default(), String::new);
    }
    for (found, defect) in [(mask.lossy, Defect::LossyMask), (mask.fractional, Defect::FractionalLabel)] {
        if found {
            collector.defect(defect, &Spot::default(), String::new);
        }
    }
    let image =
        item.image.as_ref().filter(|_| collector.deep).and_then(|image| images::inspect(image, None, collector));
    if let Some([width, height]) = image.filter(|size| *size != [mask.width, mask.height]) {
        let detail = || format!("the mask is {}x{} and its image {width}x{height}", mask.width, mask.height);
        collector.defect(Defect::MaskSize, &Spot::default(), detail);
    }
    Ok(())
}
