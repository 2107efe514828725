//! The values of `--cfg-options`, as mmengine's `DictAction` reads them.

use crate::config::{Node, Origin, Value, python};

pub fn parse(text: &str, origin: &Origin) -> Node {
    let text = text.trim_matches(['\'', '"']).replace(' ', "");
    Node::new(value(&text, origin), Origin::Default).with_origin(origin)
}

/// Commas make a list, and what is not a literal is a string.
fn value(text: &str, origin: &Origin) -> Value {
    if let Some(literal) = python::literal(text) {
        return literal;
    }
    if let Ok(truth) = text.to_lowercase().parse() {
        return Value::Bool(truth);
    }

    let items = match text.strip_prefix(['[', '(']).and_then(|rest| rest.strip_suffix([']', ')'])) {
        Some(inside) => inside,
        None if text.contains(',') => text,
        None => return Value::Str(text.to_owned()),
    };
    if items.contains(['[', '(']) {
        return Value::Unknown;
    }
    Value::List(items.split(',').filter(|item| !item.is_empty()).map(|item| parse(item, origin)).collect())
}
