use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Message;
use crate::config::{Broker, Kind};
use crate::message::Envelope;

/// It has 2 resends and a timeout of 10 s.
fn outbox() -> Arc<Outbox> {
    Outbox::new(Arc::new(Entry::new(Arc::new(Broker::new(Kind::RabbitMq)))))
}

fn put(outbox: &Outbox) -> Option<Pending> {
    outbox.put(Route::Topic, Envelope::outgoing(Message::new("T", "")).into()).now_or_never().map(Result::unwrap)
}

fn lost() -> Error {
    ErrorKind::Unreachable.because("cable cut")
}

#[tokio::test(start_paused = true)]
async fn a_timeout_tells_a_message_that_went_out_from_one_that_did_not() {
    let outbox = outbox();
    let went_out = put(&outbox).unwrap();
    outbox.take_out();
    let stayed = put(&outbox).unwrap();
    outbox.rewind(&lost());
    let (went_out, stayed) = tokio::select! {
        both = async { (went_out.await.unwrap_err(), stayed.await.unwrap_err()) } => both,
        () = outbox.expire() => unreachable!(),
    };
    assert_eq!(format!("{went_out:?}"), "Unconfirmed: no confirmation within 10s: cable cut");
    assert_eq!(format!("{stayed:?}"), "Unreachable: not sent within 10s: cable cut");
    assert!(outbox.take_out().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_full_outbox_waits_and_does_not_time_out_while_the_broker_keeps_confirming() {
    let outbox = outbox();
    let all =
        Vec::from_iter(std::iter::from_fn(|| tokio::task::unconstrained(async { put(&outbox) }).now_or_never()?));
    assert_eq!(all.len(), PLACES);
    let confirming = async {
        for (ticket, pending) in (0..5).zip(all) {
            tokio::time::sleep(Duration::from_secs(9)).await;
            outbox.settle([ticket], Ok(None));
            pending.await.unwrap();
        }
    };
    tokio::select! {
        () = confirming => assert!(put(&outbox).is_some()),
        () = outbox.expire() => unreachable!(),
    }
}

#[derive(Debug, Clone)]
enum Event {
    Put,
    Take,
    Confirm(usize),
    Lose,
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_message_succeeds_exactly_when_it_was_confirmed_and_goes_out_in_order(
        events in prop::collection::vec(
            prop_oneof![Just(Event::Put), Just(Event::Take), (0..8_usize).prop_map(Event::Confirm), Just(Event::Lose)],
            0..80,
        ),
    ) {
        let (outbox, mut pendings, mut confirmed) = (outbox(), Vec::new(), Vec::new());
        let (mut in_flight, mut newest, mut sends) = (Vec::new(), None, BTreeMap::<u64, u32>::new());
        for event in events {
            match event {
                Event::Put => pendings.push(put(&outbox).unwrap()),
                Event::Take => for Parcel { ticket, .. } in outbox.take_out() {
                    prop_assert!(newest.replace(ticket) < Some(ticket) && !confirmed.contains(&ticket));
                    *sends.entry(ticket).or_default() += 1;
                    in_flight.push(ticket);
                },
                Event::Confirm(place) if place < in_flight.len() => {
                    confirmed.push(in_flight.remove(place));
                    outbox.settle(confirmed.last().copied(), Ok(None));
                }
                Event::Confirm(_) => {}
                Event::Lose => {
                    outbox.rewind(&lost());
                    (in_flight, newest) = (Vec::new(), None);
                }
            }
        }
        for (ticket, pending) in (0..).zip(pendings) {
            let sends = sends.get(&ticket).copied().unwrap_or(0);
            let expected = match confirmed.contains(&ticket) {
                true => Some(Ok(())),
                false => (sends == 3 && !in_flight.contains(&ticket)).then_some(Err(ErrorKind::Unconfirmed)),
            };
            prop_assert!(sends <= 3);
            prop_assert_eq!(pending.now_or_never().map(|answer| answer.map(drop).map_err(|error| error.kind())), expected);
        }
    }
}
