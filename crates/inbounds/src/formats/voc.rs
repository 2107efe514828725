//! Pascal VOC annotations.

use std::path::Path;

use roxmltree::{Document, Node};

use crate::config::ConfigFile;
use crate::finding::{Problem, Span};
use crate::util::limits;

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

/// The parser recurses on each level of elements. What looks like a tag in a comment or an attribute is not one.
fn too_deep(text: &str) -> Option<usize> {
    let (mut depth, mut at) = (0_usize, 0);
    while depth <= limits::NESTING {
        at += text[at..].find('<')?;
        let rest = &text[at..];
        let opaque = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>")];
        if let Some((opener, closer)) = opaque.into_iter().find(|(opener, _)| rest.starts_with(opener)) {
            at += opener.len() + rest[opener.len()..].find(closer)?;
            continue;
        }
        let tag = &rest[..tag_end(rest)?];
        depth = if tag.starts_with("</") { depth.saturating_sub(1) } else { depth + usize::from(!tag.ends_with('/')) };
        at += tag.len();
    }
    Some(at)
}

/// The first `>` outside quotes.
fn tag_end(text: &str) -> Option<usize> {
    let mut quote = None;
    text.bytes().position(|byte| {
        match (quote, byte) {
            (None, b'"' | b'\'') => quote = Some(byte),
            (Some(opener), _) if opener == byte => quote = None,
            _ => {}
        }
        quote.is_none() && byte == b'>'
    })
}

fn child<'a, 'input>(parent: Node<'a, 'input>, tag: &str) -> Option<Node<'a, 'input>> {
    parent.children().find(|node| node.has_tag_name(tag))
}

fn numbers<const N: usize>(parent: Node, tags: [&str; N]) -> Option<[f32; N]> {
    let values: Option<Vec<f32>> = tags.iter().map(|tag| child(parent, tag)?.text()?.trim().parse().ok()).collect();
    values?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeating(part: &str) -> Result<Annotation, Problem> {
        parse(&ConfigFile::from_text("a.xml".as_ref(), &format!("<annotation>{}</annotation>", part.repeat(100_000))))
    }

    #[test]
    fn text_that_looks_like_an_end_tag_does_not_hide_nesting() {
        for part in ["<a>", "<a>/>", "<a b='/>'>", "<a><!--></a>-->", "<a><![CDATA[</a>]]>", "<a><?b </a>?>"] {
            assert!(repeating(part).err().unwrap().cause.contains("nested"), "{part}");
        }
    }

    #[test]
    fn text_that_looks_like_a_start_tag_is_not_nesting() {
        assert!(repeating("<a b='>'/><!-- <a> --><a><![CDATA[<a>]]></a>").is_ok());
    }
}
