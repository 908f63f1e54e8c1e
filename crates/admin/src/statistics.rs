//! Counts in RabbitMQ's shape: a total `x`, and in `x_details` its rate and, if they are asked for, its samples.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use junctionmq_core::Count::{self, *};
use junctionmq_core::Meter;
use junctionmq_message::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::extract::{Query, flag};
use crate::{ApiError, ApiResult, App};

const MAX_SAMPLES: u64 = 2000;

/// Figures by their names, each the sum of some counts.
pub type Figures = [(&'static str, &'static [Count])];

pub const DEPTHS: &Figures =
    &[("messages", &[Ready, Unsettled]), ("messages_ready", &[Ready]), ("messages_unacknowledged", &[Unsettled])];
pub const OF_QUEUE: &Figures = TRAFFIC.split_at(9).0;
pub const OF_EXCHANGE: &Figures = &[("publish_in", &[Published]), ("publish_out", &[Routed])];
pub const OF_PRODUCER: &Figures = TRAFFIC.split_at(1).0;
pub const TRAFFIC: &Figures = &[
    ("publish", &[Published]),
    ("deliver", &[Delivered]),
    ("deliver_no_ack", &[DeliveredAuto]),
    ("get", &[Got]),
    ("get_no_ack", &[GotAuto]),
    ("get_empty", &[GotNothing]),
    ("deliver_get", &[Delivered, DeliveredAuto, Got, GotAuto]),
    ("redeliver", &[Redelivered]),
    ("ack", &[Acknowledged]),
    ("confirm", &[Confirmed]),
    ("return_unroutable", &[Returned]),
    ("unroutable", &[Unroutable]),
];

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Wishes {
    lengths_age: u32,
    lengths_incr: u32,
    msg_rates_age: u32,
    msg_rates_incr: u32,
    #[serde(deserialize_with = "flag")]
    disable_stats: bool,
    #[serde(deserialize_with = "flag")]
    enable_queue_totals: bool,
}

/// The statistics that a request asks for, and the time that they are taken at.
#[derive(Debug, Clone, Copy)]
pub struct Statistics {
    wishes: Wishes,
    pub now: Timestamp,
}

impl FromRequestParts<App> for Statistics {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> ApiResult<Self> {
        let Query::<Wishes>(wishes) = Query::from_request_parts(parts, app).await?;
        for (age, step) in [(wishes.lengths_age, wishes.lengths_incr), (wishes.msg_rates_age, wishes.msg_rates_incr)] {
            if u64::from(age) > u64::from(step) * MAX_SAMPLES {
                return Err(ApiError::bad_request(format!(
                    "an age needs an increment that gives at most {MAX_SAMPLES} samples"
                )));
            }
        }
        Ok(Self { wishes, now: app.operator().now() })
    }
}

impl Statistics {
    /// For a list, whose size must not be multiplied by samples.
    pub fn without_samples(self) -> Self {
        Self { wishes: Wishes { lengths_age: 0, msg_rates_age: 0, ..self.wishes }, ..self }
    }

    pub fn are_wanted(&self) -> bool {
        !self.wishes.disable_stats
    }

    /// How far back a report's history must reach.
    pub fn since(&self) -> Timestamp {
        let Wishes { lengths_age, lengths_incr, msg_rates_age, msg_rates_incr, .. } = self.wishes;
        let reach = |age: u32, step: u32| if age == 0 { 0 } else { u64::from(age) + u64::from(step) };
        self.now.saturating_sub(1000 * reach(lengths_age, lengths_incr).max(reach(msg_rates_age, msg_rates_incr)))
    }

    /// The three depths, as members of an object.
    pub fn depths(&self, meter: &Meter) -> Value {
        match self.wishes {
            Wishes { disable_stats: false, .. } => {
                self.figures(meter, DEPTHS, self.wishes.lengths_age, self.wishes.lengths_incr)
            }
            Wishes { enable_queue_totals: true, .. } => {
                DEPTHS.iter().map(|(name, counts)| (*name, total(meter, counts))).collect()
            }
            _ => json!({}),
        }
    }

    /// `message_stats`, as the member of an object.
    pub fn traffic(&self, meter: &Meter, figures: &Figures) -> Value {
        let stats = || self.figures(meter, figures, self.wishes.msg_rates_age, self.wishes.msg_rates_incr);
        if self.are_wanted() { json!({ "message_stats": stats() }) } else { json!({}) }
    }

    /// The value that a list is sorted by, for the paths that name a depth or a rate.
    pub fn field(&self, meter: &Meter, figures: &Figures, path: &str) -> Option<Value> {
        let counts = |figures: &Figures, name| figures.iter().find(|figure| figure.0 == name).map(|figure| figure.1);
        match path.strip_prefix("message_stats.").and_then(|path| path.strip_suffix("_details.rate")) {
            Some(name) => counts(figures, name).map(|counts| self.rate(meter, counts).into()),
            None => counts(DEPTHS, path).map(|counts| total(meter, counts).into()),
        }
    }

    fn rate(&self, meter: &Meter, counts: &[Count]) -> f64 {
        tenths(counts.iter().map(|count| meter.rate(*count, self.now)).sum())
    }

    fn figures(&self, meter: &Meter, figures: &Figures, age: u32, step: u32) -> Value {
        let mut object = Map::new();
        for (name, counts) in figures {
            let mut details = json!({ "rate": self.rate(meter, counts) });
            if age > 0 {
                crate::json::extend(&mut details, self.samples(meter, counts, age.into(), step.into()));
            }
            object.insert((*name).into(), total(meter, counts).into());
            object.insert(format!("{name}_details"), details);
        }
        object.into()
    }

    /// Newest first, at whole multiples of the step, so that two readings agree on what they both cover.
    fn samples(&self, meter: &Meter, counts: &[Count], age: u64, step: u64) -> Value {
        let newest = self.now - self.now % (1000 * step);
        let sample = |time| counts.iter().map(|count| meter.at(*count, time, self.now)).sum::<f64>().round().max(0.0);
        let samples: Vec<_> = (0..=age / step)
            .map(|back| newest.saturating_sub(1000 * step * back))
            .map(|time| (time, sample(time)))
            .collect();
        let (first, last) = (samples[samples.len() - 1], samples[0]);
        let shown = samples.iter().map(|(time, value)| json!({ "sample": *value as u64, "timestamp": time }));
        json!({
            "samples": shown.collect::<Value>(),
            "avg": tenths(samples.iter().map(|(_, value)| value).sum::<f64>() / samples.len() as f64),
            "avg_rate": tenths((last.1 - first.1) * 1000.0 / (last.0 - first.0).max(1) as f64),
        })
    }
}

pub fn total(meter: &Meter, counts: &[Count]) -> u64 {
    counts.iter().map(|count| meter.total(*count)).sum()
}

pub fn tenths(number: f64) -> f64 {
    // Adding zero turns -0 into 0.
    (number * 10.0).round() / 10.0 + 0.0
}
