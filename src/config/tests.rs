use std::path::Path;

use proptest::prelude::*;

use super::*;

const EXAMPLE: &str = include_str!("../../examples/junctionmq.toml");

/// The example file with its indented examples switched on.
fn examples() -> String {
    EXAMPLE.replace("\n#   ", "\n")
}

fn read(text: &str) -> Result<Config, String> {
    let mut config = Config::default();
    config.read_toml(text, Path::new("etc/mq.toml")).and_then(|()| config.validate()).map_err(|error| error.0)?;
    Ok(config)
}

fn with_variables(variables: &[(&str, &str)]) -> Result<Config, String> {
    let mut config = Config::default();
    let variables = variables.iter().map(|(name, value)| (name.into(), value.into()));
    config.read_variables(variables).map_err(|error| error.0)?;
    Ok(config)
}

fn addresses(config: &Config) -> Vec<String> {
    config.addresses().unwrap().iter().map(|(name, address)| format!("{name} {address}")).collect()
}

#[test]
fn the_example_file_changes_nothing_as_it_stands() {
    assert_eq!(read(EXAMPLE), Ok(Config::default()));
}

#[test]
fn the_example_file_is_read_as_it_says() {
    let config = read(&examples()).unwrap();
    assert_eq!(config.data, Some("etc/data".into()));
    assert_eq!(config.log.file, Some("etc/logs/junctionmq.log".into()));
    let (access_keys, vhosts) = ([("shop-app".into(), "change me too".into())].into(), Some(vec!["orders".into()]));
    let tags = vec!["management".into()];
    assert_eq!(config.users["shop"], User { access_keys, vhosts, tags, ..User::new("change me") });
    assert_eq!(config.listeners["orders"].namespace, "orders");
    assert_eq!(
        addresses(&config)[..6],
        [
            "amqp 127.0.0.1:5672",
            "console-redirect 127.0.0.1:8161",
            "http 127.0.0.1:15672",
            "metrics 127.0.0.1:9419",
            "openwire 127.0.0.1:61616",
            "orders 127.0.0.1:61617"
        ]
    );
}

#[test]
fn the_example_file_shows_every_setting_and_the_true_defaults() {
    let uncommented = examples().replace("\n# ", "\n## ").replace("\n#", "\n");
    for key in Setting::keys() {
        assert!(uncommented.contains(&format!("\n{key} = ")), "{key} is missing");
    }
    assert_eq!(read(&uncommented).unwrap(), read(&examples()).unwrap());
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    assert_eq!(read(&format!("\u{feff}{}", examples().replace('\n', "\r\n"))), read(&examples()));
    assert_eq!(read("\u{feff}port_offset = 1_0\r\n").unwrap().port_offset, 10);
}

#[test]
fn access_keys_need_no_password_have_one_owner_and_are_never_quoted() {
    assert_eq!(
        read("[users.a]\naccess_keys = { '钥匙' = 'secret' }").unwrap().users["a"].access_keys["钥匙"],
        "secret"
    );
    let twice = read("[users.a]\naccess_keys = { k = 's' }\n[users.b]\naccess_keys = { k = 't' }").unwrap_err();
    assert_eq!(twice, "users \"a\" and \"b\" both have the access key \"k\"; rename one");
    for keys in ["12345678", "{ k = 12345678 }", "{ k = '' }", "['12345678']"] {
        let error = read(&format!("[users.a]\naccess_keys = {keys}")).unwrap_err();
        assert!(error.contains("line 2: access_keys: expected") && !error.contains("12345678"), "{error}");
    }
}

#[test]
fn the_offset_moves_default_ports_only() {
    let config = read("port_offset = 10\nbind = '::1'\n[listeners.http]\nport = 80\naddress = '0.0.0.0'").unwrap();
    assert_eq!(
        addresses(&config),
        [
            "amqp [::1]:5682",
            "console-redirect [::1]:8171",
            "http 0.0.0.0:80",
            "metrics 127.0.0.1:15702",
            "openwire [::1]:61626",
            "rocketmq [::1]:10921",
            "rocketmq-grpc [::1]:8091",
            "rocketmq-namesrv [::1]:9886",
            "rocketmq-vip [::1]:10919",
            "stomp [::1]:61623"
        ]
    );
}

#[test]
fn names_and_passwords_may_be_chinese() {
    let config = read("vhosts = ['订单']\n[users.'张三']\npassword = '密码'\nvhosts = ['订单']").unwrap();
    assert_eq!(config.users["张三"].password, "密码");
    assert_eq!(config.namespaces().collect::<Vec<_>>(), ["/", "订单"]);
}

#[test]
fn a_mistake_names_its_line_and_the_way_out() {
    let cases = [
        (
            "\nmax_mesage_size = 1",
            r#"etc/mq.toml, line 2: unknown key "max_mesage_size"; did you mean "max_message_size"?"#,
        ),
        ("Port-Offset = 1", r#"did you mean "port_offset"?"#),
        ("[listener.amqp]", r#"did you mean "listeners"?"#),
        ("zzz = 1", "`junctionmq serve --help` lists the settings"),
        ("[listeners.amqp]\nprot = 1", r#"line 2: unknown key "prot" in "amqp"; did you mean "port"?"#),
        ("[listeners.amqp]\nlog_level = 'info'", "move this setting above the first [table]"),
        ("[listeners.ampq]\nport = 1", r#"has no protocol; did you mean "amqp"?"#),
        ("[listeners.x]\nprotocol = 'mqtt'", "use one of amqp, openwire, stomp, auto, http"),
        ("[[listeners]]\nprotocol = 'amqp'", "headed [listeners.NAME]"),
        ("[listeners.x]\nprotocol = 'amqp'", r#"listeners "amqp" and "x" both use 127.0.0.1:5672"#),
        ("[listeners.amqp]\nport = 70000", "not a whole number from 0 to 65535"),
        ("[listeners.amqp]\nport = 1\naddress = '0.0.0.0:2'", "keep one"),
        ("[listeners.amqp]\naddress = 'example.org:2'", "is not an address"),
        ("[listeners.stomp]\nnamespace = 'shop'", r#"unknown vhost "shop"; add it to `vhosts`"#),
        ("vhosts = ['shop']\n[users.a]\npassword = 'p'\nvhosts = ['shpo']", r#"did you mean "shop"?"#),
        ("[users.a]", r#"user "a" has no password"#),
        ("[users.jo.doe]\npassword = 'p'", r#"needs quotes, like "jo.doe""#),
        ("vhosts = 'a'", "expected a list of names"),
        ("port_offset = 4000", "use at most 3919"),
        ("consumer_timeout = 30", "not a time with a unit"),
        ("max_message_size = '2GiB'", "is not from 1.0 KiB to 480.0 MiB"),
        ("log_level = 'warning'", r#"did you mean "warn"?"#),
        ("advertise = 'mq:5672'", "with no scheme or port"),
        ("\n\nbind = 0.0.0.0", "line 3: not valid TOML"),
    ];
    for (text, expected) in cases {
        let error = read(text).unwrap_err();
        assert!(error.contains(expected) && !error.contains('\n'), "{text:?} gave {error:?}");
    }
}

#[test]
fn no_message_shows_a_password() {
    for text in ["password = 271828", "password = \"271828", "password = x271828", "pasword = '271828'"] {
        let error = read(&format!("[users.a]\n{text}")).unwrap_err();
        assert!(!error.contains("271828"), "{error}");
    }
    assert!(!format!("{:?}", read(&examples()).unwrap()).contains("change me"));
}

#[test]
fn variables_take_the_same_values_as_the_file() {
    let variables = [
        ("JUNCTIONMQ_VHOSTS", "a, b"),
        ("JUNCTIONMQ_BUILTIN_ACCOUNTS", "False"),
        ("JUNCTIONMQ_MAX_MESSAGE_SIZE", "1 mib\r"),
        ("JUNCTIONMQ_CONSUMER_TIMEOUT", "0"),
        ("JUNCTIONMQ_BIND", ""),
    ];
    let file = "vhosts = ['a', 'b']\nbuiltin_accounts = false\nmax_message_size = 1048576\nconsumer_timeout = 0";
    assert_eq!(with_variables(&variables), Ok(read(file).unwrap()));
}

#[test]
fn a_mistyped_variable_is_refused_and_an_unrelated_one_is_not() {
    assert_eq!(
        with_variables(&[("JUNCTIONMQ_LOG_LEVL", "debug")]).unwrap_err(),
        "JUNCTIONMQ_LOG_LEVL: unknown variable; did you mean JUNCTIONMQ_LOG_LEVEL?"
    );
    let unrelated = ["PORT", "SERVICE_HOST", "PORT_5672_TCP", "URL", "CONFIG", "BIN"];
    for name in unrelated.map(|name| format!("JUNCTIONMQ_{name}")) {
        assert_eq!(with_variables(&[(&name, "x")]), Ok(Config::default()));
    }
}

proptest! {
    #[test]
    fn a_damaged_file_is_read_or_refused_in_one_line(
        at in 0..examples().len(),
        cut in 0..40usize,
        insert in "\\PC{0,4}",
    ) {
        let whole = examples();
        let text = format!("{}{insert}{}", &whole[..at], &whole[(at + cut).min(whole.len())..]);
        prop_assert!(read(&text).err().is_none_or(|error| !error.contains('\n')));
    }
}
