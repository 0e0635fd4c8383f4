//! `deploy/` and `docker-compose.yml`, as far as they can be run without a container engine.

mod cluster;
mod compose;
mod container;
mod kubernetes;

use serde_json::Value;

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// An array's items, or none where the field is left out.
fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
