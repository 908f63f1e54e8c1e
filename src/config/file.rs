//! Reads the TOML file into a [`Config`].
//!
//! Every mistake is reported with its line. No message quotes a line of the file, since it may hold a password.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;
use std::path::{Path, PathBuf};

use ipnet::IpNet;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::{Config, ConfigError, Listener, PasswordHash, Protocol, Setting, User, advise, choose, suggest, value};

const MAX_FILE_BYTES: u64 = 16 << 20;
const TABLE_KEYS: [&str; 2] = ["listeners", "users"];
const LISTENER_KEYS: &[&str] = &[
    "protocol",
    "address",
    "port",
    "namespace",
    "enabled",
    "tls",
    "tls_certificate",
    "tls_key",
    "tls_client_ca",
    "anonymous_user",
    "anonymous_from",
];
const USER_KEYS: [&str; 5] = ["password", "password_hash", "tags", "access_keys", "vhosts"];

impl Config {
    /// Applies the TOML file at `path`. Relative paths in it start from the file's folder.
    pub fn read_file(&mut self, path: impl AsRef<Path>) -> Result<(), ConfigError> {
        let path = path.as_ref();
        let text = read_text(path).map_err(|cause| ConfigError(format!("cannot read {}: {cause}", path.display())))?;
        self.read_toml(&text, path)
    }

    pub(super) fn read_toml(&mut self, text: &str, path: &Path) -> Result<(), ConfigError> {
        self.read_document(text, path.parent().unwrap_or(Path::new(""))).map_err(|Mistake { span, cause }| {
            let line = 1 + text.bytes().take(span.start).filter(|byte| *byte == b'\n').count();
            ConfigError(format!("{}, line {line}: {cause}", path.display()))
        })
    }

    fn read_document(&mut self, text: &str, folder: &Path) -> Result<(), Mistake> {
        let document = DeTable::parse(text).map_err(|error| Mistake {
            span: error.span().unwrap_or_default(),
            cause: format!("not valid TOML: {}", error.message()),
        })?;
        for entry in entries(document.get_ref()) {
            match entry.key() {
                "listeners" => entry.table()?.iter().try_for_each(|listener| self.read_listener(listener, folder))?,
                "users" => entry.table()?.iter().try_for_each(|user| self.read_user(user))?,
                "vhosts" => self.vhosts = entry.names()?,
                "cluster" if entry.value.get_ref().is_array() => {
                    let members = entry.names()?.join(",").parse();
                    self.cluster.members = Some(members.map_err(|cause: String| entry.bad_value(&cause))?);
                }
                _ => self.read_setting(&entry, folder)?,
            }
        }
        Ok(())
    }

    fn read_setting(&mut self, entry: &Entry<'_>, folder: &Path) -> Result<(), Mistake> {
        let Some(setting) = Setting::find(entry.key()) else { return Err(entry.unknown_at_top()) };
        entry.parse(|text| (setting.apply)(self, text))?;
        let path = match setting.key {
            "data" => Some(&mut self.data),
            "log_file" => Some(&mut self.log.file),
            key => self.tls.file(key),
        };
        anchor(path, folder);
        Ok(())
    }

    fn read_listener(&mut self, table: &Entry<'_>, folder: &Path) -> Result<(), Mistake> {
        let (name, fields) = (table.name()?, table.fields(LISTENER_KEYS)?);
        let protocols = Protocol::ALL.map(|protocol| (protocol.name(), protocol));
        let protocol = match fields.iter().find(|field| field.key() == "protocol") {
            Some(field) => field.parse(|text| choose(text, &protocols))?,
            None => self.listeners.get(&name).map(|listener| listener.protocol).ok_or_else(|| {
                let advice = suggest(&name, self.listeners.keys().map(String::as_str));
                let advice = advice.as_deref().unwrap_or("give it one, like protocol = \"amqp\"");
                table.mistake(format!("the new listener {name:?} has no protocol; {advice}"))
            })?,
        };
        let listener = self.listeners.entry(name).or_insert_with(|| Listener::new(protocol));
        listener.protocol = protocol;
        let has_port = fields.iter().any(|field| field.key() == "port");
        for field in &fields {
            match field.key() {
                "address" => field.parse(|text| set_address(listener, text, has_port))?,
                "port" => listener.port = Some(field.parse(|text| value::number(text, 0..=u16::MAX))?),
                "namespace" => listener.namespace = field.parse(value::name)?,
                "enabled" => listener.enabled = field.parse(value::switch)?,
                "anonymous_user" => listener.anonymous_user = Some(field.parse(value::name)?),
                "anonymous_from" => listener.anonymous_from = field.networks()?,
                key if key.starts_with("tls") => {
                    field.parse(|text| listener.tls.set(key, text))?;
                    anchor(listener.tls.file(key), folder);
                }
                _ => {}
            }
        }
        if listener.anonymous_user.is_some() == listener.anonymous_from.is_empty() {
            return Err(table.mistake("anonymous_user and anonymous_from go together; set both or neither".into()));
        }
        Ok(())
    }

    fn read_user(&mut self, table: &Entry<'_>) -> Result<(), Mistake> {
        let name = table.name()?;
        let mut user = User::new("");
        for field in table.fields(&USER_KEYS)? {
            match (field.key(), field.value.get_ref()) {
                ("password", DeValue::String(password)) => user.password = password.to_string(),
                ("password", _) => return Err(field.mistake("write the password in quotes".into())),
                ("password_hash", _) => {
                    user.password_hash =
                        Some(field.parse(|text| PasswordHash::parse(text, None).map_err(|error| error.text))?)
                }
                ("tags", _) => user.tags = field.names()?,
                ("access_keys", _) => user.access_keys = field.access_keys()?,
                _ => user.vhosts = Some(field.names()?),
            }
        }
        if !user.password.is_empty() && user.password_hash.is_some() {
            return Err(table.mistake(format!("user {name:?} has both a password and a password_hash; keep one")));
        } else if user.password.is_empty() && user.password_hash.is_none() && user.access_keys.is_empty() {
            return Err(table.mistake(format!("user {name:?} has no password; add password = \"...\"")));
        }
        self.users.insert(name, user);
        Ok(())
    }
}

fn anchor(setting: Option<&mut Option<PathBuf>>, folder: &Path) {
    if let Some(Some(path)) = setting {
        *path = folder.join(&path);
    }
}

fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| error.to_string())? as u64 > MAX_FILE_BYTES {
        return Err(format!("a configuration file is at most {} MiB", MAX_FILE_BYTES >> 20));
    }
    String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text; save it as UTF-8".into())
}

fn set_address(listener: &mut Listener, text: &str, has_port: bool) -> Result<(), String> {
    let advice = |_| format!("{text:?} is not an address; write one like 0.0.0.0, 127.0.0.1:5672 or [::1]:5672");
    match text.replacen("localhost:", "127.0.0.1:", 1).parse::<SocketAddr>() {
        Ok(_) if has_port => return Err("the port is given both here and in `port`; keep one".into()),
        Ok(address) => (listener.ip, listener.port) = (Some(address.ip()), Some(address.port())),
        Err(_) => listener.ip = Some(value::ip(text).map_err(advice)?),
    }
    Ok(())
}

struct Mistake {
    span: Range<usize>,
    cause: String,
}

/// A key of the file with its value.
struct Entry<'a> {
    key: &'a Spanned<DeString<'a>>,
    value: &'a Spanned<DeValue<'a>>,
}

/// The entries of `table` as they stand in the file, so that the first mistake is the one reported.
fn entries<'a>(table: &'a DeTable<'a>) -> Vec<Entry<'a>> {
    let mut entries: Vec<_> = table.iter().map(|(key, value)| Entry { key, value }).collect();
    entries.sort_by_key(|entry| entry.key.span().start);
    entries
}

impl<'a> Entry<'a> {
    fn key(&self) -> &'a str {
        self.key.get_ref()
    }

    fn mistake(&self, cause: String) -> Mistake {
        Mistake { span: self.key.span(), cause }
    }

    fn bad_value(&self, cause: &str) -> Mistake {
        self.mistake(format!("{}: {cause}", self.key()))
    }

    /// The key, as the name of a listener or user.
    fn name(&self) -> Result<String, Mistake> {
        value::name(self.key()).map_err(|cause| self.mistake(cause))
    }

    /// Hands a single value to `parse` as the text that a flag would carry.
    fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Mistake> {
        let parsed = match self.value.get_ref() {
            DeValue::String(text) => parse(text),
            DeValue::Integer(number) => parse(&number.to_string()),
            DeValue::Float(number) => parse(number.as_str()),
            DeValue::Boolean(on) => parse(&on.to_string()),
            other => Err(format!("expected one value, found a TOML {}", other.type_str())),
        };
        parsed.map_err(|cause| self.bad_value(&cause))
    }

    fn names(&self) -> Result<Vec<String>, Mistake> {
        let not_a_list = || self.bad_value("expected a list of names in quotes, like [\"orders\", \"billing\"]");
        let items = self.value.get_ref().as_array().ok_or_else(not_a_list)?;
        let name = |item: &Spanned<DeValue<'_>>| {
            value::name(item.get_ref().as_str().ok_or_else(not_a_list)?).map_err(|cause| self.bad_value(&cause))
        };
        items.iter().map(name).collect()
    }

    fn networks(&self) -> Result<Vec<IpNet>, Mistake> {
        let network = |text: String| {
            let parsed = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            parsed.map_err(|_| self.bad_value(&format!("{text:?} is not a network; write one like 10.0.0.0/8")))
        };
        self.names()?.into_iter().map(network).collect()
    }

    /// A mistake here never quotes a value, which may be a secret.
    fn access_keys(&self) -> Result<BTreeMap<String, String>, Mistake> {
        let not_keys = || self.bad_value("expected each key with its secret in quotes, like { shop = \"change me\" }");
        let key = |entry: &Entry<'_>| {
            let secret = entry.value.get_ref().as_str().filter(|secret| !secret.is_empty()).ok_or_else(not_keys)?;
            Ok((entry.name()?, secret.to_owned()))
        };
        self.value.get_ref().as_table().map(entries).ok_or_else(not_keys)?.iter().map(key).collect()
    }

    /// The named tables under `listeners` or `users`.
    fn table(&self) -> Result<Vec<Entry<'a>>, Mistake> {
        let members = self.value.get_ref().as_table().map(entries);
        members
            .filter(|members| members.iter().all(|member| member.value.get_ref().is_table()))
            .ok_or_else(|| self.bad_value(&format!("write each as a table of its own, headed [{}.NAME]", self.key())))
    }

    /// The entries of one listener or user, all of which have a key in `known`.
    fn fields(&self, known: &[&str]) -> Result<Vec<Entry<'a>>, Mistake> {
        let fields = self.value.get_ref().as_table().map(entries).unwrap_or_default();
        let Some(unknown) = fields.iter().find(|field| !known.contains(&field.key())) else { return Ok(fields) };
        let key = unknown.key();
        let advice = if Setting::find(key).is_some() {
            "move this setting above the first [table]".into()
        } else if unknown.value.get_ref().is_table() {
            format!("a name with a dot needs quotes, like \"{}.{}\"", self.key().escape_debug(), key.escape_debug())
        } else {
            advise(key, known)
        };
        Err(unknown.mistake(format!("unknown key {key:?} in {:?}; {advice}", self.key())))
    }

    fn unknown_at_top(&self) -> Mistake {
        let key = self.key();
        let advice = suggest(key, Setting::keys().chain(TABLE_KEYS));
        let advice = advice.as_deref().unwrap_or("`junctionmq serve --help` lists the settings, none in a [table]");
        self.mistake(format!("unknown key {key:?}; {advice}"))
    }
}
