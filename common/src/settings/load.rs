//! Reads the file, then the environment over it.

use std::io::Read;
use std::path::Path;

use config::{Config, ConfigError, Environment, File, FileFormat};

use super::Settings;

/// Every mistake found, one per line.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct BadSettings(pub Vec<String>);

impl From<String> for BadSettings {
    fn from(mistake: String) -> Self {
        BadSettings(vec![mistake])
    }
}

impl Settings {
    pub fn load(file: Option<&Path>) -> Result<Self, BadSettings> {
        let text = |os: std::ffi::OsString| os.to_string_lossy().into_owned();
        Self::load_with(file, std::env::vars_os().map(|(name, value)| (text(name), text(value))))
    }

    /// As [`Settings::load`], with these variables in place of the process's.
    pub fn load_with(
        file: Option<&Path>,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, BadSettings> {
        let variables: config::Map<_, _> =
            variables.into_iter().filter(|(name, _)| is_setting(name)).collect();
        let source = |key: &str| {
            let variable = format!("VIEWS_{}", key.to_uppercase().replace('.', "__"));
            let set = variables
                .keys()
                .find(|name| **name == variable || name.starts_with(&format!("{variable}__")));
            set.cloned().or(file.map(|file| file.display().to_string())).unwrap_or_else(|| "settings".into())
        };

        let environment =
            Environment::with_prefix("VIEWS").prefix_separator("_").separator("__").ignore_empty(true);
        let layers = Config::builder()
            .add_source(File::from_str(&file.map(read).transpose()?.unwrap_or_default(), FileFormat::Toml))
            .add_source(environment.source(Some(variables.clone())));

        let mut mistakes = Vec::new();
        let unknown = |path: serde_ignored::Path<'_>| {
            let key = path.to_string().replace(".?", "");
            mistakes.push((key, "there is no such setting; docs/configuration.md lists them".to_owned()));
        };
        match layers.build().and_then(|layers| serde_ignored::deserialize::<_, _, Settings>(layers, unknown))
        {
            Ok(mut settings) => {
                mistakes.extend(settings.complete(file.and_then(Path::parent).unwrap_or(Path::new(""))));
                if mistakes.is_empty() {
                    return Ok(settings);
                }
            }
            Err(error) => mistakes.push(explain(error)),
        }
        Err(BadSettings(mistakes.iter().map(|(key, why)| format!("{}: {key}: {why}", source(key))).collect()))
    }
}

/// Kubernetes gives every pod variables such as `VIEWS_NAZAR_PORT` for a Service named `views-nazar`.
fn is_setting(variable: &str) -> bool {
    let from_kubernetes =
        !variable.contains("__") && (variable.contains("_PORT") || variable.contains("_SERVICE_"));
    variable.starts_with("VIEWS_") && variable != "VIEWS_CONFIG" && !from_kubernetes
}

/// The file's text, once it is known to be TOML. The parser's own message would quote the line, secret and all.
fn read(file: &Path) -> Result<String, String> {
    let mut text = String::new();
    std::fs::File::open(file)
        .and_then(|bytes| {
            encoding_rs_io::DecodeReaderBytesBuilder::new()
                .strip_bom(true)
                .build(bytes)
                .read_to_string(&mut text)
        })
        .map_err(|error| format!("{}: {error}", file.display()))?;
    match text.parse::<toml::Table>() {
        Ok(_) => Ok(text),
        Err(error) => {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
            Err(format!("{}:{line}: {}", file.display(), error.message()))
        }
    }
}

/// The key and what is wrong with it, without the value, which may be a secret in the wrong place.
fn explain(error: ConfigError) -> (String, String) {
    match error {
        ConfigError::Type { key, expected, .. } => {
            (key.unwrap_or_default(), format!("it has to be {expected}"))
        }
        ConfigError::At { key, error, .. } => (key.unwrap_or_default(), explain(*error).1),
        ConfigError::Message(message) if message.starts_with("invalid type: ") => {
            let expected = message.rsplit(", expected ").next().unwrap_or_default();
            let expected = if expected.starts_with("struct ") { "a table" } else { expected };
            (String::new(), format!("it has to be {expected}"))
        }
        other => (String::new(), other.to_string()),
    }
}
