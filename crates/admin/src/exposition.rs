//! Prometheus's text format.

use std::fmt::{Display, Write};

/// A metric that RabbitMQ lacks is given with its whole name.
fn prefix(name: &str) -> &'static str {
    if name.starts_with("junctionmq_") { "" } else { "rabbitmq_" }
}

#[derive(Default)]
pub struct Page(pub String);

impl Page {
    pub fn head(&mut self, name: &str, kind: &str, help: &str) {
        let prefix = prefix(name);
        writeln!(self.0, "# TYPE {prefix}{name} {kind}\n# HELP {prefix}{name} {help}")
            .expect("a string takes every write");
    }

    pub fn sample(&mut self, name: &str, labels: &[(&str, &str)], value: impl Display) {
        let escaped = |text: &str| text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        let labels = Vec::from_iter(labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))));
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        writeln!(self.0, "{}{name}{labels} {value}", prefix(name)).expect("a string takes every write");
    }

    pub fn family<'a, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = ([(&'a str, &'a str); N], impl Display)>,
    ) {
        self.head(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help);
        samples.into_iter().for_each(|(labels, value)| self.sample(name, &labels, value));
    }

    pub fn single(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, help, [([], value)]);
    }
}
