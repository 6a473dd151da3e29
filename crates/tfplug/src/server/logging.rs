//! Sends `tracing` events to standard error as the JSON lines that the CLI merges into its own log.

use std::io::{self, Write};
use std::{env, fmt};

use serde_json::{Map, Value as Json};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

pub fn install(crates: impl Iterator<Item = &'static str>) {
    let setting = ["TF_LOG_PROVIDER", "TF_LOG"]
        .into_iter()
        .filter_map(|name| env::var(name).ok())
        .find(|value| !value.is_empty());
    // Like the CLI, take "JSON" and any unknown word to mean everything.
    let level = setting.map_or(LevelFilter::OFF, |setting| setting.parse().unwrap_or(LevelFilter::TRACE));
    let crates: Vec<_> = crates.chain([env!("CARGO_CRATE_NAME")]).collect();
    let filter = filter_fn(move |event| {
        *event.level() <= level && event.target().split("::").next().is_some_and(|name| crates.contains(&name))
    });
    let subscriber = tracing_subscriber::registry().with(JsonLines.with_filter(filter.with_max_level_hint(level)));
    // A subscriber that the provider has installed itself stays.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

struct JsonLines;

impl<S: Subscriber> Layer<S> for JsonLines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line(Map::new());
        line.0.insert("@level".to_owned(), event.metadata().level().as_str().to_lowercase().into());
        line.0.insert("@module".to_owned(), event.metadata().target().into());
        event.record(&mut line);
        let _ = io::stderr().write_all(format!("{}\n", Json::Object(line.0)).as_bytes());
    }
}

struct Line(Map<String, Json>);

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        let name = if field.name() == "message" { "@message" } else { field.name() };
        self.0.insert(name.to_owned(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
