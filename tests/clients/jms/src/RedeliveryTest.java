import static org.junit.jupiter.api.Assertions.*;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import javax.jms.*;
import org.apache.activemq.command.ActiveMQMessage;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The client's less common ways of settling and retrying. */
class RedeliveryTest extends Scenario {
    /** Each of these options makes a transaction acknowledge its messages one at a time. */
    @ParameterizedTest
    @ValueSource(strings = {"nonBlockingRedelivery", "transactedIndividualAck", "messagePrioritySupported"})
    void individualAcknowledgementsInATransactionRollBackAndExceedThePrefetch(String option) throws Exception {
        send(queue, numbers(0, 12));
        Connection connection = connect("jms." + option + "=true", INSTANT_REDELIVERY, prefetch(3));
        Session session = session(connection, TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, numbers(0, 8));
        session.rollback();
        assertSameItems(take(consumer, 12), numbers(0, 12));
        session.commit();
        connection.close();

        expectRemaining(queue);
    }

    @Test
    void listenerThatKeepsFailingSendsItsMessageToTheDeadLetterQueue() throws Exception {
        Connection connection = connect(INSTANT_REDELIVERY, "jms.redeliveryPolicy.maximumRedeliveries=1");
        session(connection, AUTO).createConsumer(queue).setMessageListener(message -> {
            throw new IllegalArgumentException("库存不足");
        });
        send(queue, "poison", tagged());

        assertTrue(expect(deadLetters(), "poison").getStringProperty("dlqDeliveryFailureCause").contains("库存不足"));
    }

    @Test
    void poisonFromADurableSubscriptionNamesItsTopic() throws Exception {
        Session session = session(TRANSACTED, clientId(), "jms.redeliveryPolicy.maximumRedeliveries=0");
        MessageConsumer subscriber = session.createDurableSubscriber(topic, "sub");
        send(topic, "poison", tagged());
        expect(subscriber, "poison");
        session.rollback();

        assertEquals(topic, ((ActiveMQMessage) expect(deadLetters(), "poison")).getOriginalDestination());
    }

    @Test
    void messageThatExpiresInTheClientsBufferIsDeadLettered() throws Exception {
        MessageConsumer consumer = consumer(queue);
        Message stale = send(queue, "stale", 4, 1500, tagged());
        send(queue, "fresh");
        awaitExpiry(stale);

        expect(consumer, "fresh");
        assertEquals(stale.getJMSExpiration(), expect(deadLetters(), "stale").getLongProperty("originalExpiration"));
    }

    @Test
    void expiryInTheBufferDoesNotNarrowTheWindow() throws Exception {
        MessageConsumer consumer = session(CLIENT, prefetch(2)).createConsumer(queue);
        send(queue, numbers(0, 4));
        expect(consumer, numbers(0, 4));
        send(queue, "stale", 4, 1000, tagged());
        Message stale = send(queue, "stale", 4, 1000, tagged());
        send(queue, "fresh");
        awaitExpiry(stale);

        expect(consumer, "fresh");
    }

    @Test
    void consumerClosedBeforeTheCommitStillConsumes() throws Exception {
        send(queue, "consumed", "prefetched");
        Session session = session(TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "consumed");
        consumer.close();
        session.commit();

        assertFalse(expect(consumer(queue), "prefetched").getJMSRedelivered());
    }

    @Test
    void zeroPrefetchPullsInsideATransaction() throws Exception {
        send(queue, numbers(0, 4));
        Connection connection = connect(prefetch(0));
        Session session = session(connection, TRANSACTED);
        expect(session.createConsumer(queue), "0", "1");
        expect(consumer(queue, prefetch(0)), "2");
        session.commit();
        connection.close();

        expect(consumer(queue), "3");
    }

    /** An application server's pool of sessions acknowledges out of order, one message at a time. */
    @Test
    void connectionConsumerSettlesEachMessage() throws Exception {
        Connection connection = connect();
        BlockingQueue<Message> inbox = new LinkedBlockingQueue<>();
        Session session = session(connection, AUTO);
        session.setMessageListener(inbox::add);
        ServerSession pooled = new ServerSession() {
            @Override
            public Session getSession() {
                return session;
            }

            @Override
            public void start() {
                session.run();
            }
        };
        connection.createConnectionConsumer(queue, null, () -> pooled, 2);
        send(queue, numbers(0, 10));

        for (String expected : numbers(0, 10)) {
            assertEquals(expected, text(next(inbox)));
        }
    }
}
