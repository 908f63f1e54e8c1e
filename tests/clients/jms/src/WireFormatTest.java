import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import java.net.Socket;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The broker may decline any encoding option, so these check that messages get through, not what was agreed. */
class WireFormatTest extends Scenario {
    private static final String SHORT_INACTIVITY =
            "wireFormat.maxInactivityDuration=2000&wireFormat.maxInactivityDurationInitalDelay=3000";

    @ParameterizedTest
    @ValueSource(strings = {
        "wireFormat.tightEncodingEnabled=false",
        "wireFormat.cacheEnabled=false",
        "wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=false&wireFormat.stackTraceEnabled=false",
        "wireFormat.sizePrefixDisabled=true",
    })
    void encodingOptions(String options) throws Exception {
        exercise(connect(options));
    }

    /** Clients in other languages lag behind: the .NET client speaks version 10. */
    @ParameterizedTest
    @ValueSource(ints = {9, 10, 11})
    void olderVersions(int version) throws Exception {
        ActiveMQConnection connection = connect("wireFormat.version=" + version);
        assertEquals(version, connection.getProtocolVersion());
        exercise(connection);
    }

    @Test
    void nioUrl() throws Exception {
        ActiveMQConnection connection = connectTo("nio://" + BROKER.getAuthority());
        assertEquals(12, connection.getProtocolVersion());
        exercise(connection);
    }

    @Test
    void keepAlivesHoldAnIdleConnectionOpen() throws Exception {
        Connection connection = connect(SHORT_INACTIVITY, "jms.watchTopicAdvisories=false");
        MessageConsumer consumer = session(connection, AUTO).createConsumer(queue);
        assertNull(consumer.receive(7500)); // Throws if either side gives up on the other.

        send(queue, "still here");
        expect(consumer, "still here");
    }

    @Test
    void silentClientIsDroppedAndItsMessagesReturn() throws Exception {
        send(queue, "stranded");
        Relay relay = relay();
        expect(session(connectTo(relay.url(), SHORT_INACTIVITY), CLIENT).createConsumer(queue), "stranded");
        relay.abandon();

        assertTrue(expect(consumer(queue), "stranded").getJMSRedelivered());
    }

    @Test
    void samePortAlsoSpeaksStomp() throws Exception {
        MessageConsumer consumer = consumer(queue);
        try (Socket stomp = new Socket(BROKER.getHost(), BROKER.getPort())) {
            stomp.setSoTimeout((int) DEADLINE_MS);
            stomp.getOutputStream().write(
                    ("CONNECT\nlogin:" + USER + "\npasscode:" + PASSWORD + "\n\n\0").getBytes(UTF_8));
            assertEquals("CONNECTED", new String(stomp.getInputStream().readNBytes(9), UTF_8));
            stomp.getOutputStream().write(
                    ("SEND\ndestination:/queue/" + queue.getQueueName() + "\ncolour:red\n\nhello\0").getBytes(UTF_8));
            assertEquals("red", expect(consumer, "hello").getStringProperty("colour"));
        }
    }

    /** Exchanges messages with a default client in both directions, in a transaction, and provokes an error. */
    private void exercise(Connection connection) throws Exception {
        Session session = session(connection, TRANSACTED);
        Message sent = send(queue, "inbound 消息", 6, 600_000, message -> {
            message.setJMSCorrelationID("相关");
            message.setJMSReplyTo(queue("replies"));
            message.setLongProperty("big", Long.MIN_VALUE);
        });
        Message received = expect(session.createConsumer(queue, "big < 0"), "inbound 消息");
        assertEquals(sent.getJMSMessageID(), received.getJMSMessageID());
        assertEquals(sent.getJMSExpiration(), received.getJMSExpiration());
        assertEquals(6, received.getJMSPriority());
        assertEquals("相关", received.getJMSCorrelationID());
        assertEquals(Long.MIN_VALUE, received.getObjectProperty("big"));
        send(session, received.getJMSReplyTo(), "outbound 消息", "again");
        session.commit();
        assertThrows(InvalidDestinationException.class, () -> session.unsubscribe("no such subscription"));
        connection.close();

        expectRemaining(queue);
        expectRemaining(queue("replies"), "outbound 消息", "again");
    }
}
