//! `users`. A secret is never an argument, since other users of the machine can read those.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use hyper::Method;
use serde_json::{Value, json};

use super::{Run, Scope, items, list};
use crate::cli::api::{Api, ApiFlags, Failure, Table, facts};

const COLUMNS: [(&str, &str); 5] = [
    ("name", "/name"),
    ("tags", "/tags"),
    ("source", "/source"),
    ("password", "/has_password"),
    ("access keys", "/access_keys"),
];

#[derive(Args)]
pub struct Users {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Subcommand)]
enum Action {
    /// List the users; this is the default
    List,
    /// Describe a user and its permissions
    Show { name: String },
    /// Add a user who may do everything in the vhost. Asks for the password, or reads a line of standard input
    Add {
        name: String,
        /// Make it an administrator, of every vhost unless one is named
        #[arg(long)]
        admin: bool,
        /// What it may do over HTTP: management, policymaker or monitoring, with commas between them
        #[arg(long, value_delimiter = ',')]
        tags: Vec<String>,
    },
    /// Change a user's password, which is read as for `add`
    Password { name: String },
    /// Set what a user may do in the vhost. Each pattern is a regular expression, and an empty one allows nothing
    Permit {
        name: String,
        /// The names that it may declare and delete
        #[arg(long, value_name = "PATTERN", default_value = "")]
        configure: String,
        /// The names that it may send to
        #[arg(long, value_name = "PATTERN", default_value = "")]
        write: String,
        /// The names that it may consume from
        #[arg(long, value_name = "PATTERN", default_value = "")]
        read: String,
    },
    /// Keep a user out of the vhost
    Revoke { name: String },
    /// Give a user an access key for RocketMQ's clients. Its secret is read as a password is
    AddKey { name: String, key: String },
    /// Delete an access key
    DeleteKey { name: String, key: String },
    /// Delete a user, and close its connections
    Delete { name: String },
}

fn without_hash(mut user: Value) -> Value {
    user.as_object_mut().map(|fields| fields.remove("password_hash"));
    user
}

fn read_secret(what: &str) -> Result<String> {
    let secret = if io::stdin().is_terminal() {
        let first = rpassword::prompt_password(format!("The {what}: "))?;
        ensure!(first == rpassword::prompt_password("Once more: ")?, "the two differ");
        first
    } else {
        io::stdin().lines().next().transpose()?.unwrap_or_default().trim_start_matches('\u{feff}').to_owned()
    };
    ensure!(!secret.is_empty(), Failure::usage(format!("the {what} is empty; type it, or pipe it in as one line")));
    Ok(secret)
}

fn add(scope: &Scope, api: &Api, name: &str, admin: bool, mut tags: Vec<String>) -> Result<()> {
    let is_taken = api.find(&["users", name])?.is_some_and(|user| user["source"] != "builtin");
    ensure!(!is_taken, "the user {name:?} exists; change it with `users password` or `users permit`");
    let vhosts = match &scope.vhost {
        None if admin => api.get(&["vhosts"], &[("columns", "name")])?,
        _ => json!([api.get(&["vhosts", scope.one()], &[("columns", "name")])?]),
    };
    tags.extend(admin.then(|| "administrator".into()));
    // One request, since a stored `guest` or `admin` replaces the very login that this may be using.
    let permission =
        |vhost: &Value| json!({ "user": name, "vhost": vhost["name"], "configure": ".*", "write": ".*", "read": ".*" });
    let user = json!({ "name": name, "password": read_secret("password")?, "tags": tags });
    api.send(
        Method::POST,
        &["definitions"],
        &json!({ "users": [user], "permissions": items(&vhosts).map(permission).collect::<Value>() }),
    )
    .map(drop)
}

impl Run for Users {
    fn run(self, api: &Api, flags: &ApiFlags) -> Result<()> {
        let vhost = self.scope.one();
        let change = |method, path: &[&str], body: Value, text: String| {
            api.send(method, path, &body).and_then(|_| flags.done(text))
        };
        match self.action.unwrap_or(Action::List) {
            Action::List => {
                list(flags, &items(&api.get(&["users"], &[])?).cloned().map(without_hash).collect(), &COLUMNS)
            }
            Action::Show { name } => {
                let mut user = without_hash(api.get(&["users", &name], &[])?);
                user["permissions"] = api.get(&["users", &name, "permissions"], &[])?;
                let columns =
                    [("vhost", "/vhost"), ("configure", "/configure"), ("write", "/write"), ("read", "/read")];
                flags.show(
                    &user,
                    format_args!("{}\n\n{}", facts(&user, &COLUMNS), Table::of(&user["permissions"], &columns)),
                )
            }
            Action::Add { name, admin, tags } => {
                add(&self.scope, api, &name, admin, tags).and_then(|()| flags.done(format!("Added the user '{name}'.")))
            }
            Action::Password { name } => {
                let is_stored = api.get(&["users", &name], &[])?["source"] == "stored";
                ensure!(
                    is_stored,
                    "the user {name:?} is built in or in the configuration file; `users add` replaces a built-in one"
                );
                change(
                    Method::PUT,
                    &["users", &name],
                    json!({ "password": read_secret("password")? }),
                    format!("Changed the password of '{name}'."),
                )
            }
            Action::Permit { name, configure, write, read } => {
                let patterns = json!({ "configure": configure, "write": write, "read": read });
                change(
                    Method::PUT,
                    &["permissions", vhost, &name],
                    patterns,
                    format!("Set the permissions of '{name}' in '{vhost}'."),
                )
            }
            Action::Revoke { name } => change(
                Method::DELETE,
                &["permissions", vhost, &name],
                Value::Null,
                format!("'{name}' may no longer enter '{vhost}'."),
            ),
            Action::AddKey { name, key } => change(
                Method::PUT,
                &["users", &name, "access-keys", &key],
                json!({ "secret": read_secret("secret")? }),
                format!("Stored the access key '{key}'."),
            ),
            Action::DeleteKey { name, key } => change(
                Method::DELETE,
                &["users", &name, "access-keys", &key],
                Value::Null,
                format!("Deleted the access key '{key}'."),
            ),
            Action::Delete { name } => {
                change(Method::DELETE, &["users", &name], Value::Null, format!("Deleted the user '{name}'."))
            }
        }
    }
}
