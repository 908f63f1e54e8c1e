import static org.apache.activemq.ScheduledMessage.*;
import static org.junit.jupiter.api.Assertions.*;

import javax.jms.*;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.parallel.Isolated;

@Isolated
class RestartTest extends Scenario {
    /** One scenario, so that the suite pays for one restart. */
    @Test
    @Timeout(120)
    void persistentStateSurvivesACrash() throws Exception {
        Connection connection = connect(clientId());
        Session session = session(connection, AUTO);
        session.createDurableSubscriber(topic, "sub").close();
        send(session, topic, "for the offline subscriber");
        send(session, queue, numbers(0, 10));
        expect(session.createConsumer(queue), numbers(0, 4));
        connection.close();

        Session transacted = session(TRANSACTED, "jms.alwaysSyncSend=true");
        send(transacted, queue("transacted"), "committed");
        transacted.commit();
        send(transacted, queue("transacted"), "uncommitted");

        Xid xid = XaBranch.xid(id, 1);
        XaBranch branch = XaBranch.open(this);
        branch.within(xid, () -> send(branch.session(), queue("xa"), "prepared"));
        branch.resource().prepare(xid);

        session = session(AUTO, "jms.alwaysSyncSend=true");
        session.createProducer(queue("volatile"))
                .send(session.createTextMessage("non-persistent"), DeliveryMode.NON_PERSISTENT, 4, 0);
        Message scheduled = session.createTextMessage("scheduled");
        scheduled.setLongProperty(AMQ_SCHEDULED_DELAY, 3000);
        session.createProducer(queue("scheduled")).send(scheduled);

        restartBroker(this);

        expectRemaining(queue, numbers(4, 10));
        expectRemaining(queue("transacted"), "committed");
        expect(session(AUTO, clientId()).createDurableSubscriber(topic, "sub"), "for the offline subscriber");
        expect(consumer(queue("scheduled")), "scheduled");
        expectRemaining(queue("volatile"));

        expectRemaining(queue("xa"));
        XaBranch recovery = XaBranch.open(this);
        assertTrue(recovery.inDoubt(xid));
        recovery.resource().commit(xid, false);
        expect(consumer(queue("xa")), "prepared");
    }

    static void restartBroker(Scenario scenario) throws Exception {
        Process restart = new ProcessBuilder("sh", "-c", System.getenv("BROKER_RESTART")).inheritIO().start();
        assertEquals(0, restart.waitFor(), "exit status of BROKER_RESTART");
        String options = "?maxReconnectDelay=200&maxReconnectAttempts=300&updateURIsSupported=false";
        scenario.connectTo("failover:(" + URL + ")" + options).close();
    }
}
