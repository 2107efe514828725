//! Searches the draws of a crop and a resize for one that keeps an instance's box and none of the pixels it needs.
//!
//! The model one-hot encodes the map up to its largest id, so a box with id T fails when no pixel with an id of T or
//! more is left. A window that holds a solid block of such pixels, as wide as the resize's largest step, keeps one
//! in every draw. That test clears most images at once, and only the windows that fail it are tried exactly.

use std::ops::{Range, RangeInclusive};

use crate::formats::mask::byte_histogram;
use crate::plan::{Augmentation, Crop};

/// The work after which an image is given up as undecided.
const BUDGET: usize = 20_000_000;

pub struct Plane {
    pub width: usize,
    pub height: usize,
    ids: Vec<u8>,
    counts: [u64; 256],
}

impl Plane {
    pub fn new(width: usize, height: usize, ids: Vec<u8>) -> Self {
        let mut counts = [0; 256];
        byte_histogram(&ids).iter().for_each(|bin| counts[bin.value as usize] = bin.count);
        Self { width, height, ids, counts }
    }

    pub fn top(&self) -> i64 {
        self.counts.iter().rposition(|count| *count > 0).unwrap_or(0) as i64
    }

    pub fn pixels_of(&self, id: i64) -> u64 {
        self.counts.get(id as usize).copied().unwrap_or(0)
    }

    fn reaches(&self, x: usize, y: usize, id: i64) -> bool {
        i64::from(self.ids[y * self.width + x]) >= id
    }

    fn is_solid(&self, x: usize, y: usize, side: usize, id: i64) -> bool {
        (y..y + side).all(|y| (x..x + side).all(|x| self.reaches(x, y, id)))
    }
}

#[derive(Clone, Copy)]
pub struct Instance {
    pub row: usize,
    pub id: i64,
    pub x: [i64; 2],
    pub y: [i64; 2],
}

impl Instance {
    pub fn survives_whole(&self, plane: &Plane) -> bool {
        let whole = |length| Axis { start: 0, length, output: length };
        whole(plane.width).keeps(self.x) && whole(plane.height).keeps(self.y)
    }
}

/// One side of a window, and the size it is resized to.
#[derive(Clone, Copy)]
struct Axis {
    start: usize,
    length: usize,
    output: usize,
}

impl Axis {
    /// Boxes are integers throughout, so scaling truncates.
    fn keeps(self, edges: [i64; 2]) -> bool {
        let scale = self.output as f64 / self.length as f64;
        let [low, high] =
            edges.map(|edge| (((edge as f64 - self.start as f64) * scale) as i64).clamp(0, self.output as i64));
        high > low
    }

    /// Pillow's nearest neighbour adds the step again and again, which rounds unlike a multiplication.
    fn samples(self) -> Vec<usize> {
        let step = self.length as f64 / self.output as f64;
        let positions = std::iter::successors(Some(step / 2.0), |position| Some(position + step));
        let mut samples: Vec<_> =
            positions.take(self.output).map(|at| self.start + (at as usize).min(self.length - 1)).collect();
        samples.dedup();
        samples
    }
}

pub struct Draw {
    x: Axis,
    y: Axis,
    cropped: bool,
}

impl std::fmt::Display for Draw {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { x, y, cropped } = self;
        let crop = if *cropped {
            format!("the {}x{} crop at x={}, y={}", x.length, y.length, x.start, y.start)
        } else {
            format!("the {}x{} image", x.length, y.length)
        };
        write!(f, "keeps its box and no pixel when {crop} is resized to {}x{}", x.output, y.output)
    }
}

pub enum Search {
    Safe,
    Lost(Instance, Draw),
    Undecided,
}

/// The widths and heights that a crop may have.
fn crop_sizes(crop: Crop, width: usize, height: usize) -> [RangeInclusive<usize>; 2] {
    [(width, 1), (height, 0)].map(|(side, axis)| {
        let fit = |size: f64| (size as usize).clamp(1, side);
        let share = |factor: f64| fit(side as f64 * factor + 0.5);
        match crop {
            Crop::None => side..=side,
            Crop::Relative(factors) => share(factors[axis])..=share(factors[axis]),
            Crop::RelativeRange(factors) => share(f64::from(factors[axis] as f32))..=side,
            Crop::Absolute(sizes) => fit(sizes[axis])..=fit(sizes[axis]),
            Crop::AbsoluteRange([least, most]) => fit(least)..=fit(most.max(least)),
        }
    })
}

fn resized(width: usize, height: usize, short_side: u32, longest_side: u32) -> [usize; 2] {
    if short_side == 0 {
        return [width, height];
    }
    let (size, scale) = (f64::from(short_side), f64::from(short_side) / width.min(height) as f64);
    let sides = if height < width { [scale * width as f64, size] } else { [size, scale * height as f64] };
    let longer = sides[0].max(sides[1]);
    let shrink = if longer > f64::from(longest_side) { f64::from(longest_side) / longer } else { 1.0 };
    sides.map(|side| ((side * shrink + 0.5) as usize).max(1))
}

/// No draw skips this many source pixels in a row.
fn largest_step(augmentation: &Augmentation, width: usize, height: usize) -> usize {
    let step = |short_side: &u32| {
        let scale = (f64::from(*short_side) / width.min(height) as f64)
            .min(f64::from(augmentation.longest_side) / width.max(height) as f64);
        // The margin covers the rounding of the output size.
        if *short_side == 0 || scale >= 1.0 { 1 } else { (1.5 / scale).ceil() as usize }
    };
    augmentation.short_sides.iter().map(step).max().unwrap_or(1)
}

/// Counts the solid blocks that lie inside any window, in constant time.
struct Blocks {
    sums: Vec<u32>,
    stride: usize,
    side: usize,
}

impl Blocks {
    fn new(plane: &Plane, id: i64, side: usize) -> Self {
        let stride = plane.width + 1;
        let mut sums = vec![0; stride * (plane.height + 1)];
        // How many rows, ending at this one, have a full run that ends in each column.
        let mut stacked = vec![0; plane.width];
        for (y, row) in plane.ids.chunks_exact(plane.width).enumerate() {
            let (above, below) = sums[y * stride..].split_at_mut(stride);
            let (mut run, mut found) = (0, 0);
            for (((pixel, stacked), above), sum) in row.iter().zip(&mut stacked).zip(&above[1..]).zip(&mut below[1..]) {
                run = if i64::from(*pixel) >= id { run + 1 } else { 0 };
                *stacked = if run >= side { *stacked + 1 } else { 0 };
                found += u32::from(*stacked >= side);
                *sum = above + found;
            }
        }
        Self { sums, stride, side }
    }

    #[inline]
    fn any_in(&self, x: usize, y: usize, width: usize, height: usize) -> bool {
        let at = |x: usize, y: usize| self.sums[y * self.stride + x];
        let (left, top) = (x + self.side - 1, y + self.side - 1);
        width.min(height) >= self.side
            && at(x + width, y + height) + at(left, top) > at(left, y + height) + at(x + width, top)
    }
}

/// Where a window of this length may start so as to overlap a box.
fn starts(edges: [i64; 2], length: usize, side: usize) -> Range<usize> {
    let last = (side - length + 1) as i64;
    edges[0].saturating_sub(length as i64 - 1).clamp(0, last) as usize..edges[1].clamp(0, last) as usize
}

pub fn search(plane: &Plane, instances: &mut [Instance], augmentation: &Augmentation) -> Search {
    let [widths, heights] = crop_sizes(augmentation.crop, plane.width, plane.height);
    let (width, height) = (*widths.start(), *heights.start());
    let step = largest_step(augmentation, *widths.end(), *heights.end());
    let mut searcher = Searcher { plane, augmentation, work: 0 };
    instances.sort_by_key(|instance| std::cmp::Reverse(instance.id));
    for instance in instances.iter().filter(|instance| instance.id > 0) {
        // The part of the image that every window covers. What holds for this id holds for all lower ones.
        let core = |least: usize, side: usize| side - least..(least + 1).saturating_sub(step);
        if core(height, plane.height).any(|y| core(width, plane.width).any(|x| plane.is_solid(x, y, step, instance.id)))
        {
            break;
        }
        let blocks = Blocks::new(plane, instance.id, step);
        if (0..=plane.height - height).all(|y| (0..=plane.width - width).all(|x| blocks.any_in(x, y, width, height))) {
            break;
        }
        // Without shrinking, a window that loses the instance contains a smallest window that does.
        let [widths, heights] =
            if step == 1 { [width..=width, height..=height] } else { [widths.clone(), heights.clone()] };
        let pixels = if step == 1 { None } else { Some(Blocks::new(plane, instance.id, 1)) };
        for (height, width) in heights.flat_map(|height| widths.clone().map(move |width| (height, width))) {
            if let Some(draw) = searcher.windows(instance, [width, height], &blocks, pixels.as_ref().unwrap_or(&blocks))
            {
                return Search::Lost(*instance, draw);
            }
            if searcher.work > BUDGET {
                return Search::Undecided;
            }
        }
    }
    Search::Safe
}

struct Searcher<'a> {
    plane: &'a Plane,
    augmentation: &'a Augmentation,
    work: usize,
}

impl Searcher<'_> {
    fn windows(
        &mut self,
        instance: &Instance,
        [width, height]: [usize; 2],
        blocks: &Blocks,
        pixels: &Blocks,
    ) -> Option<Draw> {
        let plane = self.plane;
        for top in starts(instance.y, height, plane.height) {
            for left in starts(instance.x, width, plane.width) {
                self.work += 1;
                if blocks.any_in(left, top, width, height) {
                    continue;
                }
                for short_side in &self.augmentation.short_sides {
                    let output = resized(width, height, *short_side, self.augmentation.longest_side);
                    let x = Axis { start: left, length: width, output: output[0] };
                    let y = Axis { start: top, length: height, output: output[1] };
                    self.work += 4;
                    if x.keeps(instance.x) && y.keeps(instance.y) && !self.samples_any(x, y, instance.id, pixels) {
                        return Some(Draw { x, y, cropped: !matches!(self.augmentation.crop, Crop::None) });
                    }
                }
                if self.work > BUDGET {
                    return None;
                }
            }
        }
        None
    }

    fn samples_any(&mut self, x: Axis, y: Axis, id: i64, pixels: &Blocks) -> bool {
        if !pixels.any_in(x.start, y.start, x.length, y.length) {
            return false;
        }
        self.work += x.output + y.output;
        let columns: Vec<_> =
            x.samples().into_iter().filter(|column| pixels.any_in(*column, y.start, 1, y.length)).collect();
        let mut rows = y.samples().into_iter().filter(|row| pixels.any_in(x.start, *row, x.length, 1));
        rows.any(|row| columns.iter().any(|column| self.plane.reaches(*column, row, id)))
    }
}
