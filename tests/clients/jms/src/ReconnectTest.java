import static org.junit.jupiter.api.Assertions.*;

import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import javax.jms.*;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;

/** A failover: client that comes back while the broker still takes its old socket for alive. */
class ReconnectTest extends Scenario {
    @Test
    void newSocketTakesOverTheClientIdAndTheSubscription() throws Exception {
        Relay relay = relay();
        MessageConsumer subscriber =
                session(connectTo(Relay.failover(relay), clientId()), AUTO).createDurableSubscriber(topic, "sub");
        abandonAndAwaitReconnect(relay);

        send(topic, "after");
        expect(subscriber, "after");
    }

    @Test
    void temporaryQueueIsRestored() throws Exception {
        Relay relay = relay();
        Session session = session(connectTo(Relay.failover(relay)), AUTO);
        TemporaryQueue temporary = session.createTemporaryQueue();
        MessageConsumer consumer = session.createConsumer(temporary);
        abandonAndAwaitReconnect(relay);
        // This returns only once the broker has everything that the client replayed before it.
        session.createConsumer(queue);

        send(session(AUTO, "jms.watchTopicAdvisories=false"), temporary, "reply");
        expect(consumer, "reply");
    }

    @Test
    void waitingPullIsReplayed() throws Exception {
        Relay relay = relay();
        ActiveMQConnection connection = connectTo(Relay.failover(relay), prefetch(0));
        FutureTask<Message> waiting = new FutureTask<>(session(connection, AUTO).createConsumer(queue)::receive);
        Thread receiver = new Thread(waiting);
        receiver.start();
        // The client forgets a pull that it makes while it is disconnected.
        await("the pull is out", () -> receiver.getState() == Thread.State.WAITING);
        abandonAndAwaitReconnect(relay);
        session(connection, AUTO).createConsumer(queue("barrier"));

        send(queue, "pulled");
        assertEquals("pulled", text(result(waiting)));
    }

    @Test
    void resentCompositeSendReachesEachQueueOnce() throws Exception {
        Relay relay = relay();
        Session session = session(connectTo(Relay.failover(relay)), AUTO);
        MessageProducer producer = session.createProducer(new ActiveMQQueue(id + ".a," + id + ".b"));
        relay.loseBrokerTraffic();
        Future<?> sending = inBackground(() -> {
            producer.send(session.createTextMessage("resent"));
            return null;
        });
        await("the broker has the message", () -> browse(queue("b"), null).contains("resent"));
        relay.cut();

        result(sending);
        expectRemaining(queue("a"), "resent");
        expectRemaining(queue("b"), "resent");
    }

    @Test
    void preparedBranchIsNotStoredAgainByItsReplay() throws Exception {
        Relay relay = relay();
        Xid xid = XaBranch.xid(id, 1);
        XaBranch branch = preparedBranch(relay, xid);
        abandonAndAwaitReconnect(relay);

        branch.resource().commit(xid, false);
        expectRemaining(queue, "a", "b");
    }

    @Test
    void branchWhoseCommitWasNotAnsweredIsStoredOnce() throws Exception {
        Relay relay = relay();
        Xid xid = XaBranch.xid(id, 1);
        XaBranch branch = preparedBranch(relay, xid);
        relay.loseBrokerTraffic();
        Future<?> committing = inBackground(() -> {
            branch.resource().commit(xid, false);
            return null;
        });
        await("the broker has committed", () -> browse(queue, null).contains("b"));
        relay.cut();

        result(committing);
        expectRemaining(queue, "a", "b");
    }

    private XaBranch preparedBranch(Relay relay, Xid xid) throws Exception {
        XaBranch branch = XaBranch.openAt(this, Relay.failover(relay));
        branch.within(xid, () -> send(branch.session(), queue, "a", "b"));
        branch.resource().prepare(xid);
        return branch;
    }

    private static void abandonAndAwaitReconnect(Relay relay) throws Exception {
        int before = relay.connections();
        relay.abandon();
        await("the client has reconnected", () -> relay.connections() > before);
    }
}
