//! Finds where a small edit goes in a script: an argument, the end of a list, an import.

use std::path::Path;

use ruff_python_ast::visitor::{Visitor, walk_expr};
use ruff_python_ast::{Expr, ExprCall, ModModule, Stmt};
use ruff_text_size::{Ranged, TextRange};

use crate::config::{ConfigFile, Origin};
use crate::finding::{Action, Slot, Span};

/// The expression that a value came from, in its script.
pub struct Written {
    file: ConfigFile,
    module: ModModule,
    span: Span,
}

/// A name that new code needs.
#[derive(Clone, Copy)]
pub struct Import {
    pub module: &'static str,
    pub name: &'static str,
}

struct Search<'a> {
    written: &'a Written,
    found: Option<&'a Expr>,
}

impl<'a> Visitor<'a> for Search<'a> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        if self.written.span_of(expression.range()) == self.written.span {
            self.found = Some(expression);
        } else if self.found.is_none() {
            walk_expr(self, expression);
        }
    }
}

impl Written {
    pub fn at(origin: &Origin) -> Option<Self> {
        let Origin::File { path, span, .. } = origin else { return None };
        let file = ConfigFile::read(path).ok().filter(|file| file.cells.is_none())?;
        let module = super::syntax::parse(&file).ok()?;
        Some(Self { file, module, span: *span })
    }

    fn span_of(&self, range: TextRange) -> Span {
        self.file.span(range.into())
    }

    fn expression(&self) -> Option<&Expr> {
        let mut search = Search { written: self, found: None };
        search.visit_body(&self.module.body);
        search.found
    }

    fn call(&self) -> Option<&ExprCall> {
        self.expression()?.as_call_expr()
    }

    /// The code of one of this call's arguments.
    pub fn argument(&self, position: usize, keyword: &str) -> Option<&str> {
        let argument = self.call()?.arguments.find_argument_value(keyword, position)?;
        // Other text might not be written back in the file's own encoding.
        Some(&self.file.text[argument.range()]).filter(|code| code.is_ascii())
    }

    /// Puts `code` in place of this call.
    pub fn replacing_call(&self, code: &str, imports: &[Import]) -> Option<Vec<Action>> {
        self.edit(self.call()?.range(), code, imports)
    }

    pub fn replacing_argument(&self, position: usize, keyword: &str, name: Import) -> Option<Vec<Action>> {
        let argument = self.call()?.arguments.find_argument_value(keyword, position)?;
        self.edit(argument.range(), name.name, &[name])
    }

    /// Puts `text`, which needs no escapes, between the quotes of this string.
    pub fn replacing_string(&self, text: &str) -> Option<Vec<Action>> {
        let literal = self.expression()?.as_string_literal_expr()?.as_single_part_string()?;
        self.edit(literal.content_range(), text, &[])
    }

    /// Makes this string the only item of a tuple.
    pub fn as_tuple(&self) -> Option<Vec<Action>> {
        let range = self.expression()?.as_string_literal_expr()?.range();
        let (before, after) = (&self.file.text[..range.start().into()], &self.file.text[range.end().into()..]);
        let (start, end) = (TextRange::empty(range.start()), TextRange::empty(range.end()));

        // Brackets after a name are a call's.
        let opens = before.trim_end().strip_suffix('(').is_some_and(|rest| rest.trim_end().ends_with(['=', ':']));
        if opens && after.trim_start().starts_with(')') {
            return self.edit(end, ",", &[]);
        }
        Some([self.edit(start, "(", &[])?, self.edit(end, ",)", &[])?].concat())
    }

    /// Adds `code` to this list. It must be written out with all of its `length` items, and not grown later.
    pub fn appending(&self, length: usize, code: &str, imports: &[Import]) -> Option<Vec<Action>> {
        let list = self.expression()?.as_list_expr().filter(|list| list.elts.len() == length)?;
        let Some(last) = list.elts.last() else { return self.edit(list.range(), &format!("[{code}]"), imports) };

        // An item's own brackets are not part of its range.
        let text = &self.file.text;
        if !text[usize::from(last.end())..].trim_start().starts_with([',', ']', '#']) {
            return None;
        }

        let indent = text[..usize::from(last.start())].rsplit('\n').next()?;
        let gap =
            if indent.trim().is_empty() { format!("{}{indent}", self.file.line_ending()) } else { " ".to_owned() };
        self.edit(TextRange::empty(last.end()), &format!(",{gap}{code}"), imports)
    }

    fn edit(&self, range: TextRange, code: &str, imports: &[Import]) -> Option<Vec<Action>> {
        let mut actions = vec![write(&self.file.path, self.span_of(range), code)];

        let earlier: Vec<_> = self.module.body.iter().filter(|statement| statement.end() <= range.start()).collect();
        for import in imports.iter().filter(|import| !earlier.iter().any(|statement| import.is_made_by(statement))) {
            let line = format!("from {} import {}{}", import.module, import.name, self.file.line_ending());
            actions.push(write(&self.file.path, self.place_for(import, &earlier)?, &line));
        }
        Some(actions)
    }

    /// The line after the last import from the same package, which comes after whatever must be set up for it.
    fn place_for(&self, import: &Import, earlier: &[&Stmt]) -> Option<Span> {
        let package = import.module.split('.').next()?;
        let is_of_package = |statement: &&&Stmt| {
            matches!(statement, Stmt::Import(_) | Stmt::ImportFrom(_))
                && self.file.text[statement.range()].contains(package)
        };
        let end = usize::from(earlier.iter().rfind(is_of_package)?.end());

        let (rest_of_line, _) = self.file.text[end..].split_once('\n')?;
        let is_alone = rest_of_line.trim().is_empty() || rest_of_line.trim().starts_with('#');
        is_alone.then(|| Span::at(self.file.offset(end + rest_of_line.len() + 1)))
    }
}

impl Import {
    fn is_made_by(&self, statement: &Stmt) -> bool {
        let Stmt::ImportFrom(from) = statement else { return false };
        from.names.iter().any(|alias| alias.name.as_str() == self.name && alias.asname.is_none())
    }
}

/// The whole text goes before an empty value, so that insertions at one place are told apart and not compared as counts.
fn write(path: &Path, span: Span, text: &str) -> Action {
    Action::Write(Slot { path: path.to_owned(), span, before: text.to_owned(), after: String::new() }, String::new())
}
