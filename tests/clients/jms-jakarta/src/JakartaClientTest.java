import static org.junit.jupiter.api.Assertions.*;

import jakarta.jms.*;
import java.util.UUID;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The 6.x client speaks the same wire version as 5.x. This covers what is its own: jakarta.jms and JMSContext. */
class JakartaClientTest {
    private static final long DEADLINE_MS = 15_000;

    private final ConnectionFactory factory =
            new ActiveMQConnectionFactory("admin", "admin", System.getenv("OPENWIRE_URL"));
    private final JMSContext context = factory.createContext();
    private final String name = "订单." + UUID.randomUUID();
    private final Queue queue = context.createQueue(name);

    @AfterEach
    void close() {
        context.close();
    }

    @Test
    void contextSendsAndReceivesWithASelector() throws Exception {
        context.createProducer().setProperty("amount", 5).send(queue, "small");
        context.createProducer().setProperty("amount", 500).setPriority(7).send(queue, "大额");

        Message received = context.createConsumer(queue, "amount > 100").receive(DEADLINE_MS);
        assertEquals("大额", text(received));
        assertEquals(7, received.getJMSPriority());
    }

    @Test
    void transactedContextPublishesOnlyWhatItCommits() throws Exception {
        try (JMSContext transacted = factory.createContext(JMSContext.SESSION_TRANSACTED)) {
            transacted.createProducer().send(queue, "rolled back");
            transacted.rollback();
            transacted.createProducer().send(queue, "committed");
            transacted.commit();
        }
        assertEquals("committed", text(context.createConsumer(queue).receive(DEADLINE_MS)));
    }

    @Test
    void requestIsAnsweredOnATemporaryQueue() throws Exception {
        TemporaryQueue replies = context.createTemporaryQueue();
        context.createProducer().setJMSReplyTo(replies).send(queue, "ping");
        Message request = context.createConsumer(queue).receive(DEADLINE_MS);
        context.createProducer().send(request.getJMSReplyTo(), "re: " + text(request));

        assertEquals("re: ping", text(context.createConsumer(replies).receive(DEADLINE_MS)));
    }

    @Test
    void durableSubscriberCollectsWhileOffline() throws Exception {
        Topic topic = context.createTopic(name);
        try (Connection connection = factory.createConnection()) {
            connection.setClientID(name);
            connection.start();
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            session.createDurableSubscriber(topic, "audit").close();
            context.createProducer().send(topic, "while away");

            assertEquals("while away", text(session.createDurableSubscriber(topic, "audit").receive(DEADLINE_MS)));
        }
    }

    /** The broker names javax.jms classes, which this client must recognize. */
    @Test
    void brokerErrorsBecomeJakartaExceptions() throws Exception {
        try (Connection first = factory.createConnection(); Connection second = factory.createConnection()) {
            first.setClientID(name);
            assertThrows(InvalidClientIDException.class, () -> second.setClientID(name));
            Session session = first.createSession(false, Session.AUTO_ACKNOWLEDGE);
            assertThrows(InvalidDestinationException.class, () -> session.unsubscribe("unknown"));
        }
    }

    private static String text(Message message) throws JMSException {
        return assertInstanceOf(TextMessage.class, message).getText();
    }
}
