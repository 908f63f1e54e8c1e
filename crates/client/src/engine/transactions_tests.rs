use tokio::sync::mpsc;

use super::*;
use crate::config::{Broker, Entry, Kind};
use crate::{Executor, MemoryStore, Message};

/// Commits, and reports each check.
struct Committing(mpsc::UnboundedSender<()>);

impl Executor for Committing {
    type Parameter = ();

    async fn execute(&self, _: &Delivery, (): ()) -> Outcome {
        Outcome::Commit
    }

    async fn check(&self, _: &Delivery) -> Outcome {
        self.0.send(()).unwrap();
        Outcome::Commit
    }
}

#[tokio::test(start_paused = true)]
async fn a_check_that_crosses_the_commit_gets_no_second_one() {
    let (outbox, (reports, checks)) =
        (Outbox::new(Arc::new(Entry::new(Arc::new(Broker::new(Kind::RocketMq))))), mpsc::unbounded_channel());
    let mut executors = Executors::default();
    executors.by_id.insert("pay".into(), Box::new(Committing(reports)));
    let transactions = Transactions::new(outbox.clone(), executors.into(), Arc::new(MemoryStore::default()));
    let half = Envelope { executor: "pay".into(), ..Envelope::outgoing(Message::new("T", "")) };
    let mut routes = Vec::new();
    let broker = async {
        while outbox.wait().await {
            for parcel in outbox.take_out() {
                routes.push(parcel.route);
                outbox.settle([parcel.ticket], Ok(None));
            }
        }
    };
    let client = async {
        assert!(transactions.run(half.clone(), Box::new(())).await.unwrap().is_settled);
        let half = Delivery::from(half);
        transactions.answer_broker(&half).await;
        assert_eq!(checks.len(), 0);
        // A broker that asks this late has lost the commit.
        tokio::time::sleep(CROSSING_TIME).await;
        transactions.answer_broker(&half).await;
        assert_eq!(checks.len(), 1);
        outbox.close();
    };
    tokio::join!(broker, client);
    assert_eq!(routes, [Route::Half, Route::Commit, Route::Commit]);
}
