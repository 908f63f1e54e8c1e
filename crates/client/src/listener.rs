//! What a listener answers, and what happens when it has failed too often.

use std::fmt::Display;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::Delivery;

/// What a listener says of a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// The group is done with it.
    Commit,
    /// It comes to the group again after the retry interval, if it has retries left.
    Retry,
}

/// What a listener may return: an [`Answer`], or a `Result` of one, whose error is logged and means retry.
pub trait IntoAnswer {
    /// The answer, or the cause of a failure.
    fn into_answer(self) -> Result<Answer, String>;
}

impl IntoAnswer for Answer {
    fn into_answer(self) -> Result<Answer, String> {
        Ok(self)
    }
}

impl<E: Display> IntoAnswer for Result<Answer, E> {
    fn into_answer(self) -> Result<Answer, String> {
        self.map_err(|error| error.to_string())
    }
}

/// A message that has no retries left.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Exhausted {
    /// The name of the subscriber that failed on it.
    pub subscriber: String,
    /// The message.
    pub message: Delivery,
    /// Why its last delivery failed.
    pub cause: String,
}

/// What an exhausted handler wants done with its message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Disposal {
    /// Log it, and keep it in the group's dead-letter queue.
    Park,
    /// Acknowledge it. The handler has taken care of it.
    Discard,
}

/// It fails with the cause.
pub(crate) type Listener = Box<dyn Fn(Delivery) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;
pub(crate) type ExhaustedHandler = Arc<dyn Fn(Exhausted) -> BoxFuture<'static, Disposal> + Send + Sync>;

pub(crate) fn erase<F>(listener: impl Fn(Delivery) -> F + Send + Sync + 'static) -> Listener
where
    F: Future<Output: IntoAnswer> + Send + 'static,
{
    Box::new(move |delivery| {
        let answer = listener(delivery);
        Box::pin(async move {
            match answer.await.into_answer()? {
                Answer::Commit => Ok(()),
                Answer::Retry => Err("the listener asked for a retry".into()),
            }
        })
    })
}
