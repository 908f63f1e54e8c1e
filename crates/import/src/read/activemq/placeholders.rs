//! Spring's `${name}` and `${name:default}`, and the files that give them values.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::xml::Element;
use crate::read::{File, Plan, ReadError, Variables};

/// How many placeholders one value may come to, with those within them. This also ends a circle.
const MAX_LOOKUPS: usize = 256;
const MAX_VALUE_BYTES: usize = 64 << 10;

pub struct Placeholders<'a> {
    /// The folder of `activemq.xml`.
    folder: PathBuf,
    properties: BTreeMap<String, String>,
    variables: &'a Variables,
    /// The environment wins over the files.
    variables_first: bool,
}

impl<'a> Placeholders<'a> {
    /// Knows what ActiveMQ's start script defines, and the environment.
    pub fn new(folder: &Path, variables: &'a Variables) -> Self {
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
        let home = folder.parent().unwrap_or(&folder);
        let places = [("conf", &*folder), ("home", home), ("base", home), ("data", &home.join("data"))];
        let properties = places.map(|(name, path)| (format!("activemq.{name}"), path.display().to_string())).into();
        Self { folder, properties, variables, variables_first: false }
    }

    /// Adds the properties of each placeholder bean in a file.
    pub fn load(&mut self, root: &Element, plan: &mut Plan) -> Result<(), ReadError> {
        let is_configurer =
            |bean: &&Element| bean.kind().ends_with("PlaceholderConfigurer") || bean.is("property-placeholder");
        for bean in root.all().filter(is_configurer) {
            self.variables_first |= !bean.kind().ends_with("PropertyPlaceholderConfigurer")
                || bean.setting("systemPropertiesModeName").is_some_and(|mode| mode.ends_with("OVERRIDE"));
            let inline =
                bean.named("prop").filter_map(|prop| Some((prop.attribute("key")?.into(), prop.text.trim().into())));
            self.properties.extend(inline);
            let attributes = ["location", "locations"].into_iter().filter_map(|name| bean.attribute(name));
            let lists = attributes.chain(bean.values("location")).chain(bean.values("locations"));
            for location in lists.flat_map(|list| list.split(',')).map(str::trim) {
                match self.open(location)? {
                    Some(file) => self.properties.extend(file.properties()?),
                    None => plan.leave_out(
                        format!("the properties file {location}, which is missing"),
                        "put it beside activemq.xml and import again",
                    ),
                }
            }
        }
        Ok(())
    }

    /// Reads one of Spring's resources. A copy beside `activemq.xml` comes first, as the files are often carried to
    /// another machine together.
    pub fn open(&self, location: &str) -> Result<Option<File>, ReadError> {
        let location = self.resolve(location).unwrap_or_else(|_| location.into()).replace('\\', "/");
        let path = Path::new(
            ["file:", "classpath:"].iter().find_map(|scheme| location.strip_prefix(scheme)).unwrap_or(&location),
        );
        let (named, beside) = (self.folder.join(path), path.file_name().map(|name| self.folder.join(name)));
        let within = named.starts_with(&self.folder).then(|| named.clone());
        let mut places = within.into_iter().chain(beside).chain([named]);
        places.find_map(|path| File::read_if_present(&path).transpose()).transpose()
    }

    /// The text with its placeholders replaced, or else the name of one that has no value.
    pub fn resolve(&self, text: &str) -> Result<String, String> {
        self.replace(text, &mut 0)
    }

    fn replace(&self, mut text: &str, lookups: &mut usize) -> Result<String, String> {
        let mut out = String::new();
        while let Some((before, inner, after)) = split(text) {
            let (name, default) = split_default(inner);
            *lookups += 1;
            if *lookups > MAX_LOOKUPS || out.len() > MAX_VALUE_BYTES {
                return Err(name.into());
            }
            let name = self.replace(name, lookups)?;
            let value = self.value(&name).or(default).ok_or(name)?;
            out.extend([before, &self.replace(value, lookups)?]);
            text = after;
        }
        Ok(out + text)
    }

    fn value(&self, name: &str) -> Option<&str> {
        let (property, variable) = (self.properties.get(name), self.variables.get(name));
        if self.variables_first { variable.or(property) } else { property.or(variable) }.map(String::as_str)
    }
}

/// The offset of the first `wanted` that is outside braces.
fn outside_braces(text: &str, wanted: u8) -> Option<usize> {
    let mut depth = 0_usize;
    text.bytes().position(|byte| {
        let found = depth == 0 && byte == wanted;
        depth = (depth + usize::from(byte == b'{')).saturating_sub(usize::from(byte == b'}'));
        found
    })
}

/// What stands before, within and after the first placeholder.
fn split(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("${")?;
    let end = outside_braces(rest, b'}')?;
    Some((before, &rest[..end], &rest[end + 1..]))
}

fn split_default(inner: &str) -> (&str, Option<&str>) {
    outside_braces(inner, b':').map_or((inner, None), |colon| (&inner[..colon], Some(&inner[colon + 1..])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_and_names_may_hold_placeholders_and_a_circle_ends() {
        let pairs = [("env", "prod"), ("prod.pass", "p:${env}"), ("loop", "${loop}${loop}")];
        let variables = pairs.map(|(name, value)| (name.into(), value.into())).into();
        let resolve = |text| Placeholders::new(Path::new("/conf"), &variables).resolve(text);
        assert_eq!(resolve("<${${env}.pass:none}>").unwrap(), "<p:prod>");
        assert_eq!(resolve("${a:${b:tcp://h:1}} ${c:} $5 ${open").unwrap(), "tcp://h:1  $5 ${open");
        assert_eq!(resolve("x${missing}").unwrap_err(), "missing");
        assert_eq!(resolve("${loop}").unwrap_err(), "loop");
    }
}
