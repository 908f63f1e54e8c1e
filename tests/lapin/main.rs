//! The embedded broker, as an application that uses lapin sees it.
//!
//! The runtimes have threads because stopping a broker blocks one, while lapin has to answer its `connection.close`.

mod beyond_rabbitmq;
mod lifecycle;
mod messaging;
mod support;
