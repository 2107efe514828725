//! `inbounds.toml`. A file that any release accepted must stay readable, so keys are only ever added.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::Catalogue;
use crate::config::ConfigFile;
use crate::finding::Problem;
use crate::project::request::{LabelKind, Request};
use crate::util::paths;

pub const NAME: &str = "inbounds.toml";
pub const VERSION: i64 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(rename = "version")]
    _version: i64,
    #[serde(default, rename = "field")]
    pub fields: Vec<FieldSettings>,
    #[serde(default)]
    pub rules: RuleSettings,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FieldSettings {
    pub name: Option<String>,
    /// Paths by split, relative to the file.
    pub sources: indexmap::IndexMap<String, Paths>,
    pub labels: Option<LabelKind>,
    pub column: Option<String>,
    pub limit: Option<Spanned<i64>>,
    /// The checkpoint's tensor that has a row for each value.
    pub tensor: Option<String>,
    #[serde(default)]
    pub ignore: Vec<i64>,
    #[serde(default)]
    pub offset: i64,
    #[serde(default)]
    pub map: BTreeMap<String, i64>,
    #[serde(default)]
    pub names: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a path or a list of paths")]
pub enum Paths {
    One(String),
    Many(Vec<String>),
}

impl Paths {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(path) => std::slice::from_ref(path),
            Self::Many(paths) => paths,
        }
    }
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
pub struct RuleSettings {
    pub select: Vec<String>,
    pub ignore: Vec<String>,
    pub strict: bool,
}

/// The file that a request names, else the one in the folder that it names, else the one here.
pub fn find(request: &Request) -> Option<PathBuf> {
    let given = request
        .path
        .as_deref()
        .map(|path| if paths::extension(path) == "toml" { path.to_owned() } else { path.join(NAME) });
    given.into_iter().chain([PathBuf::from(NAME)]).find(|file| file.is_file()).map(|file| paths::tidy(&file))
}

pub fn read(path: &Path, catalogue: &Catalogue) -> Result<(Settings, ConfigFile), Problem> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Option<i64>,
    }
    let file = ConfigFile::read(path)?;
    let invalid = |error: toml::de::Error| file.problem(error.span().map_or(0, |span| span.start), error.message());
    match toml::from_str::<Versioned>(&file.text).map_err(invalid)?.version {
        Some(VERSION) => {}
        Some(other) => {
            return Err(Problem::new(
                path,
                format!("it has version {other}, and this inbounds reads version {VERSION}; upgrade inbounds"),
            ));
        }
        None => return Err(Problem::new(path, format!("it must start with `version = {VERSION}`"))),
    }
    let settings: Settings = toml::from_str(&file.text).map_err(invalid)?;
    if let Some(unknown) =
        settings.rules.select.iter().chain(&settings.rules.ignore).find(|name| catalogue.rule(name).is_none())
    {
        return Err(Problem::new(path, format!("there is no rule named {unknown:?}; `inbounds rule` lists them")));
    }
    Ok((settings, file))
}
