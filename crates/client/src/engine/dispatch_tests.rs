use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::time::sleep;

use super::*;
use crate::Message;
use crate::engine::Unsettled;
use crate::message::Envelope;

/// A body says how long its work takes, and how often it fails first.
#[derive(Default)]
struct Recorder {
    running: Mutex<(usize, usize)>,
    done: Mutex<Vec<(String, u64)>>,
}

impl Handler for Recorder {
    async fn handle(&self, job: &Job) -> Step {
        let &[work_ms, failures] = job.delivery.body() else { unreachable!() };
        let count = |change: isize| {
            let (now, most) = &mut *self.running.lock();
            *now = now.strict_add_signed(change);
            *most = *now.max(most);
        };
        count(1);
        sleep(Duration::from_millis(work_ms.into())).await;
        count(-1);
        if job.delivery.retries() < failures.into() {
            return Step::Wait(job.delivery.changed(|envelope| envelope.retries += 1), Duration::from_millis(30));
        }
        self.done.lock().push((job.delivery.order_key.clone(), job.tag));
        Step::Settle
    }
}

fn envelope(key: &str, work_ms: u8, failures: u8) -> Envelope {
    Envelope::outgoing(Message::new("T", vec![work_ms, failures]).with_order_key(key))
}

fn start(workers: usize) -> (Arc<Dispatcher>, Arc<Recorder>) {
    let (dispatcher, recorder) = (Dispatcher::new(true), Arc::<Recorder>::default());
    (0..workers).for_each(|_| drop(tokio::spawn(dispatcher.clone().work(recorder.clone()))));
    (dispatcher, recorder)
}

async fn settle_all(unsettled: &mut Unsettled) {
    while unsettled.count() > 0 {
        timeout(Duration::from_secs(3600), unsettled.changed()).await.expect("the workers stalled");
        unsettled.take_settled();
    }
}

#[tokio::test(start_paused = true)]
async fn deliveries_of_a_lost_connection_are_dropped_and_free_their_key() {
    let ((dispatcher, recorder), mut lost, mut live) = (start(2), Unsettled::default(), Unsettled::default());
    dispatcher.push([lost.add(1, envelope("a", 0, 200)), lost.add(2, envelope("a", 0, 0))]);
    sleep(Duration::from_millis(45)).await;
    drop(lost);
    dispatcher.push([live.add(7, envelope("a", 0, 0))]);
    settle_all(&mut live).await;
    assert_eq!(*recorder.done.lock(), [("a".to_owned(), 7)]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

    #[test]
    fn every_job_is_done_once_within_the_bound_and_in_the_order_of_its_key(
        jobs in prop::collection::vec(("[abc]?", 0..50_u8, 0..3_u8), 1..60),
        workers in 1..6_usize,
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let recorder = runtime.block_on(async {
            let ((dispatcher, recorder), mut unsettled) = (start(workers), Unsettled::default());
            for (tag, (key, work_ms, failures)) in (0..).zip(&jobs) {
                dispatcher.push([unsettled.add(tag, envelope(key, *work_ms, *failures))]);
            }
            settle_all(&mut unsettled).await;
            prop_assert!(dispatcher.state.lock().taken.is_empty());
            Ok(recorder)
        })?;
        let done = recorder.done.lock();
        prop_assert!(done.len() == jobs.len() && recorder.running.lock().1 <= workers);
        for key in ["a", "b", "c"] {
            prop_assert!(done.iter().filter(|(of, _)| of == key).is_sorted());
        }
    }
}
