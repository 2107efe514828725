//! Pascal VOC annotations.

use std::path::Path;

use roxmltree::{Document, Node};

use crate::config::ConfigFile;
use crate::limits;
use crate::place::{Problem, Span};

pub struct Annotation {
    pub image: Option<String>,
    pub size: Option<[f32; 2]>,
    pub objects: Vec<Object>,
}

pub struct Object {
    pub name: String,
    pub name_span: Span,
    pub span: Span,
    /// Left, top, width and height.
    pub bbox: Option<[f32; 4]>,
}

pub fn read(path: &Path) -> Result<Annotation, Problem> {
    parse(&ConfigFile::read(path)?)
}

pub fn parse(file: &ConfigFile) -> Result<Annotation, Problem> {
    if file.text.trim().is_empty() {
        return Err(Problem::new(&file.path, "it is empty"));
    }
    if let Some(at) = too_deep(&file.text) {
        return Err(file.problem(at, format!("it is nested more than {} levels deep", limits::NESTING)));
    }
    let document = Document::parse(&file.text)
        .map_err(|error| Problem::new(&file.path, format!("it is cut short or not valid XML ({error})")))?;
    let root = document.root_element();
    if !root.has_tag_name("annotation") {
        return Err(Problem::new(&file.path, "it is not a Pascal VOC file: its root is not <annotation>"));
    }
    let objects = root.children().filter(|node| node.has_tag_name("object")).map(|object| {
        let name = child(object, "name").and_then(|name| name.first_child());
        let corners = child(object, "bndbox").and_then(|bndbox| numbers(bndbox, ["xmin", "ymin", "xmax", "ymax"]));
        Object {
            name: name.and_then(|name| name.text()).unwrap_or_default().trim().to_owned(),
            name_span: file.span(name.unwrap_or(object).range()),
            span: file.span(object.range()),
            bbox: corners.map(|[left, top, right, bottom]| [left, top, right - left, bottom - top]),
        }
    });
    Ok(Annotation {
        image: child(root, "filename").and_then(|name| name.text()).map(str::to_owned),
        size: child(root, "size").and_then(|size| numbers(size, ["width", "height"])),
        objects: objects.collect(),
    })
}

/// The parser recurses on each level of elements.
fn too_deep(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    text.as_bytes().windows(2).position(|pair| {
        match pair {
            b"</" | b"/>" => depth = depth.saturating_sub(1),
            [b'<', next] if !b"!?".contains(next) => depth += 1,
            _ => {}
        }
        depth > limits::NESTING
    })
}

fn child<'a, 'input>(parent: Node<'a, 'input>, tag: &str) -> Option<Node<'a, 'input>> {
    parent.children().find(|node| node.has_tag_name(tag))
}

fn numbers<const N: usize>(parent: Node, tags: [&str; N]) -> Option<[f32; N]> {
    let values: Option<Vec<f32>> = tags.iter().map(|tag| child(parent, tag)?.text()?.trim().parse().ok()).collect();
    values?.try_into().ok()
}
