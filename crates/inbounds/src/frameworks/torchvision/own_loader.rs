//! The user's own `Dataset`. It is not run: its text is searched for the usual ways of making a label.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use regex::Regex;

use crate::config::python::{self, Script};
use crate::config::{Call, ConfigFile, Node, Value};
use crate::finding::Finding;
use crate::frameworks::shared::coco_index::CocoIndex;
use crate::frameworks::shared::own_coco_source;
use crate::plan::*;
use crate::project::request::LabelKind;
use crate::project::search::sniff::{Hints, glance, kind_of_file};
use crate::project::{Described, Project, misfit, search, split_of};
use crate::scan;
use crate::util::{paths, words};

const STOCK_DATASETS: [&str; 3] = ["CocoDetection", "VOCDetection", "COCO"];
/// An index past this in a table of names is no class's.
const MOST_NAMES: i64 = 100_000;

/// A count with one more for the background, which is no label.
const COUNTS: &str = r"len\([^()]*\)|\b(?:num|n)_?class\w*";
const ONE_CLASS: &str = r"labels?\W*=\s*torch\.ones\(|labels?\.append\(1\)";
const ADDS_ONE: &str = r#"(?:category_id["']\]|\.index\(.*\)|(?:class|cls|label)\w*(?:\[[^\]]*\]|\])?)\)*\s*\+\s*1\b"#;
const TAKES_ONE: &str = r#"category_id["']\]\)*\s*-\s*1\b"#;
const CONVERTS: &str = r"\bint\(.*cat";
const LOOKS_UP: &str = r#"(?:\w\[|\.get\(|\.index\()(?:int\()?(?:\w+\[["']category_id["']\]|cat\w*_id\b)|(?:2|_to_)(?:label|idx|index|class|contig)\w*\[|(?:label|cat|class)\w*_map\w*\["#;
const NUMBERS_FROM_ONE: &str = r"(?i)\+\s*1\b.*enumerate\(.*cat|enumerate\(.*cat.*(?:, |start=)1\)";
const NUMBERS_FROM_ZERO: &str = r"(?i):\s*\w+\s+for .*enumerate\(.*cat";
/// A dict from each category to its position: its name, the position, any `+ 1`, the counter, and what is counted.
const POSITIONS: &str = r#"(\w+)\s*=\s*\{\s*\w+(?:\[["']id["']\])?\s*:\s*(\w+)\s*(\+\s*1)?\s+for\s+(\w+)\s*,\s*\w+\s+in\s+enumerate\(([^{}\n]*?)(,\s*(?:start\s*=\s*)?1)?\)\s*\}"#;
const ALL_CATEGORIES: &str =
    r#"(?:sorted\(|list\()*[\w.]+(?:\.getCatIds\(\)|\.cats(?:\.keys\(\))?|\[["']categories["']\])\)*"#;
const SHIFTS_FOUND: &str = r"[\])]\s*[-+]\s*1\b";
const READS_BOX: &str = r#"\[["']bbox["']\]\s*[^=\s]"#;
const TESTS_FOR_BOX: &str = r#"["']bbox["']\s+(?:not\s+)?in\b|\.get\(["']bbox|\bexcept\b"#;
const FILTERS_BOXES: &str = r"(?i)\b(?:[wh]|width|height|area|[xy]_?(?:max|min|[12])\w*)\s*[<>=]=?\s*(?:[01]\b|[xy])|\]\s*[<>]|sanitize|clamp|remove_small";

pub struct OwnLoader<'a> {
    script: Option<&'a Script>,
    datasets: Vec<&'a Arc<Call>>,
    /// The source of their classes.
    text: String,
    pub labels: Vec<(Files, Format)>,
}

/// The calls that make a dataset.
pub fn datasets(script: &Script) -> impl Iterator<Item = &Arc<Call>> {
    script.calls().filter(|call| {
        let is_own = script.class_of(call).is_some_and(|class| class.methods.iter().any(|name| name == "__getitem__"));
        is_own || STOCK_DATASETS.contains(&call.short_name())
    })
}

impl<'a> OwnLoader<'a> {
    /// Of the datasets that are made in this stretch of the script's events.
    pub fn read(project: &Project, script: Option<&'a Script>, made: Range<usize>, plan: &mut Plan) -> Described<Self> {
        let mut loader = Self { script, datasets: Vec::new(), text: String::new(), labels: Vec::new() };
        if let Some(script) = script {
            loader.datasets.extend(datasets(script).filter(|call| made.contains(&call.order)));
            let classes = loader.datasets.iter().filter_map(|call| script.class_of(call));
            loader.text.extend(classes.map(|class| class.source.as_str()));
        }

        loader.text = Regex::new(COUNTS).expect("a valid pattern").replace_all(&loader.text, "0").into_owned();

        let named = project.target_file("json").map(PathBuf::from).into_iter().chain(project.data());
        let paths: Vec<_> =
            if project.has_data() || script.is_none() { named.collect() } else { loader.named(project) };
        for path in paths {
            if let Some(finding) = misfit::other_json(&path).filter(|_| paths::extension(&path) == "json") {
                return Err(finding.into());
            }

            // A file that is named is COCO's unless it is plainly something else, so that its damage is reported.
            let kind = (paths::extension(&path) == "json").then_some(LabelKind::Coco).or(project.request.labels);
            loader.labels.extend(search::labels_in(&path, &Hints { kind, ..Hints::default() }, plan)?);
        }
        Ok(loader)
    }

    /// The label files and folders among the arguments and attributes of the datasets.
    fn named(&self, project: &Project) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for (dataset, node) in self.values() {
            let Some(path) = project.script_path(dataset, node) else { continue };
            let is_labels = match path.is_dir() {
                true => glance(&path).0.iter().any(|file| kind_of_file(file) == Some(LabelKind::Voc)),
                false => kind_of_file(&path) == Some(LabelKind::Coco),
            };
            if is_labels && !found.contains(&path) {
                found.push(path);
            }
        }
        found
    }

    fn values(&self) -> impl Iterator<Item = (&'a Arc<Call>, &'a Node)> {
        let events = self.script.map_or(&[][..], |script| &script.events);
        self.datasets.iter().flat_map(move |dataset| {
            let attributes = python::assignments(events, dataset).map(|(_, value)| value);
            attributes.chain(&dataset.args).chain(dataset.kwargs.values()).map(move |value| (*dataset, value))
        })
    }

    fn has(&self, pattern: &str) -> bool {
        Regex::new(pattern).expect("a valid pattern").is_match(&self.text)
    }

    /// Gives `len(coco.cats) + 1` and its like their value.
    pub fn counted(&self, count: &Node) -> Node {
        let (measure, added) = match count.call() {
            Some(sum) if sum.name == "+" => (&sum.args[0], sum.args[1].int().unwrap_or(0)),
            _ => (count, 0),
        };
        let measured = measure.call().filter(|call| call.name == "len").and_then(|call| call.args.first());
        let name = measured.and_then(|it| it.part().map(|(_, path)| path).or(it.call().map(|call| &*call.name)));

        let is_categories =
            |name: &str| ["cats", "getCatIds", "loadCats", "categories"].iter().any(|it| name.ends_with(it));
        let training = self.labels.iter().find(|(files, _)| split_of(files.path()) == "train");
        match training.filter(|_| name.is_some_and(is_categories)).and_then(|(files, _)| CocoIndex::read(files.path()))
        {
            Some(index) => {
                Node::new(Value::Int(added.saturating_add(index.categories.len() as i64)), count.origin.clone())
            }
            None => count.clone(),
        }
    }

    pub fn describe(&self, field: FieldId, plan: &mut Plan) -> Described {
        for (files, format) in &self.labels {
            let split = split_of(files.path());
            let source = match format {
                Format::Coco(_) => self.coco(own_coco_source(split, field, files.path()), plan)?,
                Format::Voc { .. } => self.voc(Source::new(split, field, files.clone(), format.clone()), plan)?,
                Format::Yolo(_) => self.stored(Source::new(split, field, files.clone(), format.clone()), plan),
                _ => return Err(self.not_followed(&format!("makes labels of {}", paths::shown(files.path())), plan)),
            };

            // The model checks every box that it is given.
            let passes_boxes_on = !self.text.is_empty() && source.trains && !self.has(FILTERS_BOXES);
            let refused = crash("the model raises \"All bounding boxes should have positive height and width\"");
            plan.sources.push(if passes_boxes_on { source.on(&[Defect::EmptyBox], refused) } else { source });
        }
        Ok(())
    }

    fn stored(&self, source: Source, plan: &mut Plan) -> Source {
        let (step, clause) = if self.has(ONE_CLASS) {
            (Some(Step::Constant(1)), "gives every object the label 1")
        } else if self.has(ADDS_ONE) {
            (Some(Step::Offset(1)), "adds 1 to each stored id")
        } else if self.has(TAKES_ONE) {
            (Some(Step::Offset(-1)), "takes 1 from each stored id")
        } else {
            (None, "passes the ids and boxes on as stored")
        };

        plan.assume(format!("your dataset {clause}"));
        Source { steps: Vec::from_iter(step), ..source }
    }

    fn coco(&self, mut source: Source, plan: &mut Plan) -> Described<Source> {
        let is_stock = |name: &str| name.ends_with("CocoDetection");
        let class = |call: &Call| self.script.and_then(|script| script.class_of(call));
        let derives = |call: &Call| class(call).is_some_and(|class| class.bases.iter().any(|base| is_stock(base)));
        if self.datasets.iter().any(|call| is_stock(&call.name) || derives(call)) {
            source = source.refusing(Defect::TextImageId, crash("CocoDetection raises KeyError, as it splits the id"));
        }

        source = source.on(&[Defect::Bom, Defect::NotUtf8], crash("Python's json module refuses the file"));
        if self.has(READS_BOX) && !self.has(TESTS_FOR_BOX) {
            if let Format::Coco(rules) = &mut source.format {
                rules.required.push(CocoKey::Bbox);
            }
            source = source.on(&[Defect::MissingKey], crash("the dataset raises when it reaches this record"));
        }

        if !self.has(LOOKS_UP) {
            if !self.has(CONVERTS) && !self.has(ONE_CLASS) {
                source = source.on(&[Defect::QuotedLabel], crash("torch.tensor raises, because the id is a string"));
            }
            return Ok(self.stored(source, plan));
        }

        let first = match (self.has(NUMBERS_FROM_ONE), self.has(NUMBERS_FROM_ZERO)) {
            (true, _) => 1,
            (false, true) if !self.has(r"\]\)*\s*\+\s*1\b") => 0,
            _ => self.numbered_outside().ok_or_else(|| self.not_followed("renumbers the categories", plan))?,
        };
        plan.assume(format!("your dataset numbers the categories from {first}, in the order of their ids"));

        let missing = crash("the dataset raises KeyError");
        Ok(source.step(Step::SortedCategories { left_out: Vec::new(), missing }).step(Step::Offset(first)))
    }

    /// Where positions start, if the script numbers all the categories in a dict whose name the dataset uses.
    fn numbered_outside(&self) -> Option<i64> {
        let files = self.script?.files.iter().filter_map(|path| ConfigFile::read(path).ok());
        let code: String = files.map(|file| file.text + "\n").collect();
        let matches = |pattern: String, text: &str| Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(text));

        let mut firsts = Vec::new();
        for found in Regex::new(POSITIONS).expect("a valid pattern").captures_iter(&code) {
            if found[2] != found[4] || !self.has(&format!(r"\b{}(?:\[|\.get\()", &found[1])) {
                continue;
            }

            let counted = &found[5];
            let is_all = matches(format!("^{ALL_CATEGORIES}$"), counted)
                || matches(format!(r"(?m)^\s*{}\s*=\s*{ALL_CATEGORIES}\s*(?:#|$)", regex::escape(counted)), &code);
            firsts.push(is_all.then(|| i64::from(found.get(3).is_some()) + i64::from(found.get(6).is_some()))?);
        }

        firsts.dedup();
        let [first] = firsts[..] else { return None };
        (!self.has(SHIFTS_FOUND)).then_some(first)
    }

    fn not_followed(&self, what: &str, plan: &Plan) -> Box<Finding> {
        let mut command = vec!["inbounds".to_owned(), "check".to_owned()];
        for (files, _) in &self.labels {
            command.extend(["--data".to_owned(), paths::as_argument(&paths::shown(files.path()))]);
        }
        command.extend(["--num-classes".to_owned(), plan.num_classes.map_or("N".to_owned(), |size| size.to_string())]);

        let help = format!("if it passes them on as stored, check them alone: {}", words::command(command));
        Finding::unresolved(format!("how your dataset {what} is not known without running it"), help).into()
    }

    fn voc(&self, mut source: Source, plan: &mut Plan) -> Described<Source> {
        let mut stored: Vec<_> = self.labels.iter().flat_map(|(files, _)| scan::voc_names(files)).collect();
        stored.sort();
        stored.dedup();
        if stored.iter().all(|name| name.parse::<i64>().is_ok()) {
            return Ok(self.stored(source, plan));
        }

        let table = self.table_of(&stored).filter(|_| !self.has(ONE_CLASS));
        let is_listed = table.is_some();
        if !is_listed && stored.len() > 1 && !self.has(ONE_CLASS) {
            return Err(self.not_followed("numbers the names", plan));
        }

        source.format = Format::Voc { names: table.unwrap_or(stored) };
        if self.has(ONE_CLASS) {
            return Ok(self.stored(source, plan));
        }

        // A list that the dataset is not seen to search may only be for showing, and leave the background out.
        let starts_with_class = matches!(&source.format, Format::Voc { names } if !is_background(&names[0]));
        if self.has(ADDS_ONE)
            || !is_listed
            || (starts_with_class && !self.has(r"\.index\(|\w\[\w*(?:name|label|cl|\.text)"))
        {
            source = source.step(Step::Offset(1));
        }
        plan.assume(if is_listed {
            "your dataset numbers the names as the script lists them"
        } else {
            "your dataset gives every object the label 1"
        });
        Ok(source)
    }

    /// The names by index, from a dict or a list that has some of those stored. A dataset's own comes first.
    fn table_of(&self, stored: &[String]) -> Option<Vec<String>> {
        let globals = self.script?.globals.map()?.values();
        let mut tables: Vec<_> = self.values().map(|(_, value)| value).collect();
        tables.sort_by_key(|table| table.map().is_none());

        let mut others: Vec<_> = globals.collect();
        others.sort_by_key(|table| table.map().is_none());
        let has_some = |names: &Vec<String>| names.iter().any(|name| stored.contains(name));
        tables.into_iter().chain(others).filter_map(by_index).find(has_some)
    }
}

fn by_index(table: &Node) -> Option<Vec<String>> {
    let Some(map) = table.map() else { return table.texts() };

    let mut names = Vec::new();
    for (name, index) in map {
        let index = index.int().filter(|index| (0..MOST_NAMES).contains(index))? as usize;
        names.resize(names.len().max(index + 1), String::new());
        // Names that share an index cannot be listed.
        names[index].is_empty().then_some(())?;
        names[index].clone_from(name);
    }
    Some(names)
}

fn is_background(name: &str) -> bool {
    let name = name.to_lowercase();
    name.contains("background") || ["", "_", "bg", "none"].contains(&name.as_str())
}
