//! Who may log in: the users of the simple plugin, or those of JAAS's properties files.

use std::collections::{BTreeMap, BTreeSet};

use super::xml::Element;
use super::{Broker, names};
use crate::definitions::User;
use crate::read::{Plan, ReadError};

/// The groups of each user.
pub type Accounts = BTreeMap<String, BTreeSet<String>>;

const MAKE_USERS: &str = "make each user with `junctionmq users`";
const ANONYMOUS: &str =
    "clients without credentials may connect from loopback only, unless their listener maps a network to a user";
/// The passwords that ActiveMQ comes with.
const STOCK_PASSWORDS: [&str; 4] = ["admin", "manager", "password", "user"];

pub fn is_authentication(plugin: &Element) -> bool {
    let kinds = ["simpleAuthenticationPlugin", "jaasAuthenticationPlugin", "jaasDualAuthenticationPlugin"];
    kinds.iter().any(|kind| plugin.is(kind))
}

pub fn read(broker: &Broker<'_>, plan: &mut Plan) -> Result<Accounts, ReadError> {
    let mut logins = BTreeMap::new();
    let plugins: Vec<_> = broker.section("plugins").filter(|plugin| is_authentication(plugin)).collect();
    for plugin in &plugins {
        if plugin.is("simpleAuthenticationPlugin") {
            read_simple(broker, plugin, &mut logins, plan);
        } else {
            read_jaas(broker, plugin, &mut logins, plan)?;
        }
    }
    if plugins.is_empty() {
        plan.leave_out("access without a login", ANONYMOUS);
    }
    let mut accounts = Accounts::new();
    for (name, Login { password, groups }) in logins {
        if password.starts_with("ENC(") || password.is_empty() {
            let cause = if password.is_empty() { "empty" } else { "encrypted" };
            plan.leave_out(
                format!("user {name:?}, whose password is {cause}"),
                "write the password in clear in a copy of the file, and import that",
            );
            continue;
        }
        if STOCK_PASSWORDS.contains(&password.as_str()) {
            plan.warn(format!("user {name:?} has a password that ActiveMQ ships with; change it"));
        }
        plan.definitions.users.push(User { name: name.clone(), password: Some(password), ..User::default() });
        accounts.insert(name, groups);
    }
    Ok(accounts)
}

struct Login {
    password: String,
    groups: BTreeSet<String>,
}

fn read_simple(broker: &Broker<'_>, plugin: &Element, logins: &mut BTreeMap<String, Login>, plan: &mut Plan) {
    if plugin.setting("anonymousAccessAllowed").is_some_and(|flag| broker.shown(flag).eq_ignore_ascii_case("true")) {
        plan.leave_out("anonymousAccessAllowed", ANONYMOUS);
    }
    let users: Vec<_> = plugin.all().filter(|element| element.is("authenticationUser")).collect();
    if users.is_empty() {
        plan.leave_out("the users of simpleAuthenticationPlugin, which has no <authenticationUser>", MAKE_USERS);
    }
    for user in users {
        let written = |name| user.setting(name).unwrap_or_default();
        let subject = format!("user {:?}", broker.shown(written("username")));
        let mut resolve = |name| broker.resolve(written(name), &subject, plan);
        let Some(name) = resolve("username") else { continue };
        let Some((password, groups)) = resolve("password").zip(resolve("groups")) else { continue };
        logins.insert(name, Login { password, groups: names(&groups).map(Into::into).collect() });
    }
}

fn read_jaas(
    broker: &Broker<'_>,
    plugin: &Element,
    logins: &mut BTreeMap<String, Login>,
    plan: &mut Plan,
) -> Result<(), ReadError> {
    if plugin.is("jaasDualAuthenticationPlugin") {
        plan.leave_out("logins by client certificate", MAKE_USERS);
    }
    let domain = broker.shown(plugin.setting("configuration").unwrap_or("activemq-domain"));
    let config = broker.placeholders.open("login.config")?;
    let modules = config.map(|file| modules(&file.text, &domain)).unwrap_or_default();
    if modules.is_empty() {
        let what = format!("the users of the JAAS configuration {domain:?}, which no login.config defines");
        plan.leave_out(what, "put login.config and its files beside activemq.xml, and import again");
    }
    for module in modules {
        let class = module[0].rsplit('.').next().unwrap_or_default();
        if class != "PropertiesLoginModule" {
            plan.leave_out(
                format!("the JAAS module {class}"),
                if class == "GuestLoginModule" { ANONYMOUS } else { MAKE_USERS },
            );
            continue;
        }
        let mut read = |option: &str| {
            let key = format!("org.apache.activemq.jaas.properties.{option}");
            let named = module.windows(2).find(|pair| pair[0] == key).map(|pair| pair[1].clone());
            let name = named.unwrap_or_else(|| format!("{option}s.properties"));
            let file = broker.placeholders.open(&name)?;
            if file.is_none() {
                plan.leave_out(format!("the {option}s in {name}, which is missing"), "put it beside activemq.xml");
            }
            file.map_or(Ok(BTreeMap::new()), |file| file.properties())
        };
        let (users, groups) = (read("user")?, read("group")?);
        logins.extend(users.into_iter().map(|(name, password)| (name, Login { password, groups: BTreeSet::new() })));
        for (group, members) in &groups {
            for member in names(members) {
                logins.entry(member.into()).and_modify(|login| _ = login.groups.insert(group.clone()));
            }
        }
    }
    Ok(())
}

/// The words of each module in one domain of a `login.config`: its class, its flag, and then names and values in turn.
fn modules(config: &str, domain: &str) -> Vec<Vec<String>> {
    let words = words(config);
    let start = words.windows(2).position(|pair| pair == [domain, "{"]).map_or(words.len(), |at| at + 2);
    let block = words[start..].split(|word| *word == "}").next().unwrap_or_default();
    let modules = block.split(|word| *word == ";").filter(|module| !module.is_empty());
    modules
        .map(|module| module.iter().filter(|word| **word != "=").map(|word| word.trim_matches('"').into()).collect())
        .collect()
}

fn words(mut text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    loop {
        text = text.trim_start();
        let through = |skip: usize, end: &str| text[skip..].find(end).map_or(text.len(), |at| skip + at + end.len());
        let (length, is_word) = match text.as_bytes() {
            [] => return words,
            [b'/', b'/', ..] => (through(2, "\n"), false),
            [b'/', b'*', ..] => (through(2, "*/"), false),
            [b'"', ..] => (through(1, "\""), true),
            [b'{' | b'}' | b';' | b'=', ..] => (1, true),
            _ => (text.find(|next: char| next.is_whitespace() || "{};=\"".contains(next)).unwrap_or(text.len()), true),
        };
        words.extend(is_word.then_some(&text[..length]));
        text = &text[length..];
    }
}
