//! The built-in and standard-library functions that configs lean on.

use std::sync::Arc;

use super::calls::Args;
use super::objects::{Entries, Obj, Val};
use super::{Dialect, Event, Interpreter};
use crate::config::{Call, Node, Origin, Value};
use crate::util::paths;

pub fn join_paths<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    parts.into_iter().fold(String::new(), |joined, part| match part.as_bytes() {
        [b'/', ..] | [_, b':', ..] => part.to_owned(),
        _ if joined.is_empty() || joined.ends_with(['/', '\\']) => joined + part,
        _ => format!("{joined}/{part}"),
    })
}

pub fn dirname(path: &str) -> &str {
    &path[..path.rfind(['/', '\\']).unwrap_or(0)]
}

pub fn environment(name: &str) -> Option<Val> {
    let value = std::env::var_os(name).filter(|_| !name.is_empty())?;
    Some(Obj::text(value.to_string_lossy()).at(&Origin::flag(format!("${name}"))))
}

impl Interpreter<'_> {
    pub fn builtin(&mut self, name: &str, args: &Args) -> Option<Val> {
        let first = args.positional.first();
        let text = || first?.obj.as_text();
        let texts = || args.positional.iter().map(|val| val.obj.as_text()).collect::<Option<Vec<_>>>();
        self.spend(texts().iter().flatten().map(|text| text.len() / 8).sum()).then_some(())?;
        let obj = match name {
            "len" => Obj::Int(first?.obj.len()? as i64),
            "str" | "os.fspath" => Obj::text(first?.obj.spelled()?),
            "bool" => Obj::Bool(first?.obj.truth()?),
            "float" => Obj::Float(first?.obj.as_float().or_else(|| text()?.trim().parse().ok())?),
            "int" => match &first?.obj {
                Obj::Str(text) => Obj::Int(text.trim().parse().ok()?),
                other => Obj::Int(other.as_int().or_else(|| Some(other.as_float()? as i64))?),
            },
            "round" if args.positional.len() == 1 => Obj::Int(first?.obj.as_float()?.round_ties_even() as i64),
            "dict" | "collections.OrderedDict" | "types.SimpleNamespace" | "argparse.Namespace" => {
                let entries = self.entries(args)?;
                self.dict(entries)
            }
            "list" | "tuple" => {
                let items = first.map_or(Some(Vec::new()), |val| self.items(val))?;
                self.list(items)
            }
            "sorted" if args.keywords.is_empty() => {
                let mut items = self.items(first?)?;
                let sortable = items.iter().all(|item| item.obj.as_text().is_some() || item.obj.as_int().is_some());
                sortable.then_some(())?;
                items.sort_by_key(|item| (item.obj.as_int(), item.obj.as_text().map(str::to_owned)));
                self.list(items)
            }
            "min" | "max" | "sum" if args.keywords.is_empty() => {
                let items = if args.positional.len() == 1 { self.items(first?)? } else { args.positional.clone() };
                let mut numbers = items.iter().map(|item| item.obj.as_int()).collect::<Option<Vec<_>>>()?.into_iter();
                Obj::Int(match name {
                    "min" => numbers.min()?,
                    "max" => numbers.max()?,
                    _ => numbers.try_fold(0, i64::checked_add)?,
                })
            }
            "range" => {
                let numbers: Vec<_> = args.positional.iter().map(|val| val.obj.as_int()).collect::<Option<_>>()?;
                let (start, stop, step) = match numbers[..] {
                    [stop] => (0, stop, 1),
                    [start, stop] => (start, stop, 1),
                    [start, stop, step @ (1..)] => (start, stop, step),
                    _ => return None,
                };
                // A long range is a training loop, not a list of classes.
                (stop.checked_sub(start)? / step <= 30_000).then_some(())?;
                self.list(
                    (start..stop).step_by(step as usize).map(|number| Obj::Int(number).at(&Origin::Default)).collect(),
                )
            }
            "enumerate" => {
                let start =
                    args.positional.get(1).or(args.keywords.get("start")).map_or(Some(0), |val| val.obj.as_int())?;
                let items = self.items(first?)?;
                let numbers = (0..items.len() as i64).map(|n| Obj::Int(n.wrapping_add(start)).at(&Origin::Default));
                self.zipped(vec![numbers.collect(), items])
            }
            "zip" => {
                let columns = args.positional.iter().map(|val| self.items(val)).collect::<Option<_>>()?;
                self.zipped(columns)
            }
            "copy.deepcopy" => return Some(self.deep_copy(first?)),
            "copy.copy" => return self.method(first?, "copy", &Args::default()),
            "os.path.join" => Obj::text(join_paths(texts()?)),
            "os.path.dirname" => Obj::text(dirname(text()?)),
            "os.path.expanduser" => Obj::text(text()?),
            "os.path.abspath" | "os.path.realpath" => {
                Obj::text(paths::absolute(&paths::written(text()?)).to_string_lossy())
            }
            "os.getcwd" => Obj::text("."),
            "pathlib.Path" => Obj::Path(join_paths(texts()?).into()),
            "pathlib.Path.cwd" => Obj::Path(".".into()),
            "pathlib.Path.home" => Obj::Path("~".into()),
            "os.getenv" | "os.environ.get" => return environment(text()?).or_else(|| args.positional.get(1).cloned()),
            _ => return None,
        };
        Some(obj.at(&Origin::Default))
    }

    pub fn zipped(&mut self, columns: Vec<Vec<Val>>) -> Obj {
        let rows = (0..columns.iter().map(Vec::len).min().unwrap_or(0))
            .map(|row| self.list(columns.iter().map(|column| column[row].clone()).collect()).at(&Origin::Default))
            .collect();
        self.list(rows)
    }

    /// The arguments of `dict` or `update`.
    pub fn entries(&mut self, args: &Args) -> Option<Entries> {
        let mut entries = Entries::new();
        match args.positional.first() {
            _ if args.open => return None,
            None => {}
            Some(Val { obj: Obj::Dict(dict), .. }) => entries = dict.known()?,
            Some(pairs) => {
                for pair in self.items(pairs)? {
                    let [key, val] = <[Val; 2]>::try_from(self.items(&pair)?).ok()?;
                    entries.insert(key.obj.spelled()?, (key.obj, val));
                }
            }
        }
        entries.extend(args.keywords.iter().map(|(key, val)| (key.clone(), (Obj::text(key), val.clone()))));
        Some(entries)
    }

    /// What `parser.parse_args()` gives for the options that the script was seen to add.
    pub fn parsed_arguments(&mut self, parser: &Arc<Call>) -> Option<Val> {
        let Dialect::Program(words) = self.dialect else { return None };
        let options = self.events.iter().filter_map(|event| match event {
            Event::Call(call) if call.is_method_of(parser) && call.name == "add_argument" => option_value(call, words),
            _ => None,
        });
        let parsed = Node::new(Value::Map(options.collect()), Origin::Default);
        Some(self.thaw(&parsed))
    }
}

fn option_value(option: &Call, words: &[String]) -> Option<(String, Node)> {
    let flags: Vec<_> = option.args.iter().filter_map(Node::text).filter(|flag| flag.starts_with('-')).collect();
    let long = flags.iter().find(|flag| flag.starts_with("--")).or(flags.first())?;
    let name = option.keyword("dest").and_then(Node::text).unwrap_or(long.trim_start_matches('-')).replace('-', "_");
    let given = words.iter().enumerate().rev().find_map(|(at, word)| {
        let (flag, attached) = word.split_once('=').map_or((word.as_str(), None), |(flag, value)| (flag, Some(value)));
        flags.contains(&flag).then(|| attached.or(words.get(at + 1).map(String::as_str)))
    });
    let kind = option.keyword("type").map(Node::kind_name);
    let value = match (option.keyword("action").and_then(Node::text), given) {
        (Some("store_true"), _) => Value::Bool(given.is_some()),
        (Some("store_false"), _) => Value::Bool(given.is_none()),
        (None, None) => {
            let absent = if option.keyword("required").is_some() { Value::Unknown } else { Value::Null };
            return Some((
                name,
                option.keyword("default").cloned().unwrap_or(Node::new(absent, option.origin.clone())),
            ));
        }
        (None, Some(Some(text))) if option.keyword("nargs").is_none() => match kind {
            Some(Some("int")) => text.parse().map_or(Value::Unknown, Value::Int),
            None | Some(Some("str" | "Path")) => Value::Str(text.to_owned()),
            _ => Value::Unknown,
        },
        _ => Value::Unknown,
    };
    Some((name, Node::new(value, Origin::flag(long))))
}
