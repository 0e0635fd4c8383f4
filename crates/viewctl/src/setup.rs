//! The settings, and what commands make from them: rules, post ids and connections.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use common::Fault;
use common::kafka::{Probe, Publisher};
use common::settings::Settings;
use event::MAX_ID_BYTES;
use rules::Rules;

pub struct Setup {
    pub settings: Settings,
}

impl Setup {
    pub fn load(file: Option<&Path>) -> Result<Self> {
        Ok(Setup { settings: Settings::load(file)? })
    }

    /// The rules in `file`, or else those that Nazar applies.
    pub fn rules(&self, file: Option<&Path>) -> Result<Rules> {
        load_rules(file.or(self.settings.nazar.rules.as_deref()))
    }

    /// The ids under which Nazar counts these posts.
    pub fn post_ids(&self, typed: &[String]) -> Result<Vec<String>> {
        let rules = self.rules(None)?;
        typed.iter().map(|post| post_id(&rules, post)).collect()
    }

    pub fn probe(&self) -> Result<Probe, Fault> {
        Probe::new(&self.settings.kafka, &self.settings.nazar.group)
    }

    pub async fn publisher(&self, topic: &str) -> Result<Publisher, Fault> {
        Publisher::connect(&self.settings.kafka, &self.probe()?, topic).await
    }
}

pub fn load_rules(file: Option<&Path>) -> Result<Rules> {
    Ok(file.map(nazar::rules_file::load).transpose()?.unwrap_or_default())
}

pub fn post_id(rules: &Rules, typed: &str) -> Result<String> {
    ensure!(!typed.is_empty(), "the post id is empty");
    let post = rules.tidy_post(typed);
    ensure!(post.len() <= MAX_ID_BYTES, "the post id is {} bytes; the limit is {MAX_ID_BYTES}", post.len());
    Ok(post.into_owned())
}

pub fn field_reader(rules: &Rules, field: &str) -> Result<rules::Probe> {
    rules.probe(field).map_err(|why| anyhow!("the field {field:?} {why}"))
}
