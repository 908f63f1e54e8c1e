//! Tables and progress. Names come from the broker's clients, so none reaches a terminal as it is.

use std::fmt::{self, Write};
use std::time::Duration;

use comfy_table::{Cell, CellAlignment, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;

/// Whether a terminal would act on the character: move, change colour, or turn the direction of the text.
fn acts(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, escape: impl Fn(char, &mut String) -> fmt::Result) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        if acts(character) { escape(character, &mut out).expect("a string takes all") } else { out.push(character) }
    }
    out
}

/// The text on one line, with each control character written as its escape.
pub fn harmless(text: &str) -> String {
    escaped(text, |character, out| write!(out, "{}", character.escape_default()))
}

/// JSON that also escapes the control characters that JSON allows in a string.
pub(super) fn json(value: &Value) -> String {
    escaped(&value.to_string(), |character, out| write!(out, "\\u{:04x}", u32::from(character)))
}

/// A value as [harmless] text: a string without quotes, a list between commas, and `-` for nothing.
pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Bool(flag) => if *flag { "yes" } else { "no" }.into(),
        Value::String(text) => harmless(text),
        Value::Array(items) if items.is_empty() => "-".into(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        Value::Number(_) | Value::Object(_) => json(value),
    }
}

/// Milliseconds since 1970 as the local time, and anything else as it is.
pub fn time(value: &Value) -> Value {
    let time = value.as_i64().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    time.map_or(value.clone(), |time| {
        time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T%.3f").to_string().into()
    })
}

/// One object, with a line for each of the fields that [`Table::of`] would make columns of.
pub fn facts(object: &Value, fields: &[(&str, &str)]) -> String {
    let width = fields.iter().map(|(title, _)| title.len()).max().unwrap_or(0);
    let line =
        |(title, field): &(&str, &str)| format!("{title:width$}  {}", cell(object.pointer(field).unwrap_or_default()));
    fields.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Columns that line up, with one line for each row. Numbers stand to the right.
pub struct Table(comfy_table::Table);

impl Table {
    pub fn new<'a>(titles: impl IntoIterator<Item = &'a str>) -> Self {
        let mut table = comfy_table::Table::new();
        table.load_preset(presets::NOTHING).set_header(titles.into_iter().map(str::to_uppercase));
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        Self(table)
    }

    /// A row for each item of a JSON array. A column is its title, and the JSON pointer of its field.
    pub fn of(items: &Value, columns: &[(&str, &str)]) -> Self {
        let mut table = Self::new(columns.iter().map(|(title, _)| *title));
        for item in items.as_array().into_iter().flatten() {
            table.row(columns.iter().map(|(_, field)| item.pointer(field).cloned().unwrap_or_default()));
        }
        table
    }

    pub fn row(&mut self, values: impl IntoIterator<Item = impl Into<Value>>) {
        let values: Vec<Value> = values.into_iter().map(Into::into).collect();
        for (column, _) in self.0.column_iter_mut().zip(&values).filter(|(_, value)| value.is_number()) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        self.0.add_row(values.iter().map(|value| Cell::new(cell(value))));
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.trim_fmt())
    }
}

/// Shows on standard error, if that is a terminal, that work goes on. It clears itself when it is dropped.
pub struct Progress(pub ProgressBar);

impl Progress {
    /// For work whose steps cannot be seen.
    pub fn waiting(what: &'static str) -> Self {
        Self::start(what, None, "{spinner} {msg} {elapsed}")
    }

    /// `template` is indicatif's.
    pub fn start(what: &'static str, total: Option<u64>, template: &str) -> Self {
        let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = bar.with_style(style).with_message(what).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(120));
        Self(bar)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn columns_line_up_with_wide_text_and_escapes() {
        let items = json!([{"name": "订单", "ready": 1200, "tags": ["a", "b"]}, {"name": "x\u{1b}\n", "ready": 7}]);
        let table = Table::of(&items, &[("name", "/name"), ("ready", "/ready"), ("tags", "/tags")]).to_string();
        let expected = ["NAME       READY  TAGS", "订单        1200  a, b", r"x\u{1b}\n      7  -"];
        assert_eq!(table.lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn json_keeps_its_value_and_holds_no_control_character() {
        let value = json!({"name": "单\u{9b}\u{202e}\u{7f}\n"});
        assert_eq!(super::json(&value), r#"{"name":"单\u009b\u202e\u007f\n"}"#);
        assert_eq!(serde_json::from_str::<Value>(&super::json(&value)).unwrap(), value);
    }
}
