//! What every back end shares: waiting for confirms, running work within a bound, retrying, checking and reconnecting.
//!
//! A back end only moves messages. It takes them from an [`Outbox`], gives them to a [`Dispatcher`], and learns from a
//! [`Ledger`] which to acknowledge.

mod dispatch;
mod ledger;
mod link;
mod outbox;
mod subscriber;
mod transactions;

use std::panic::AssertUnwindSafe;

pub use dispatch::{Dispatcher, Handler, Job, Step};
use futures_util::FutureExt;
pub use ledger::{Ledger, Unsettled};
pub use link::{Backoff, Running, keep_open};
pub use outbox::{Outbox, Parcel, Pending, Route};
pub use subscriber::Subscriber;
pub use transactions::{Executors, Transactions};

/// Runs the application's code. A panic becomes its text.
async fn unwinding<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("panicked: {}", text.unwrap_or("with no message"))
    })
}
