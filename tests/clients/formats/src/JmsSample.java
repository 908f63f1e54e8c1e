import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQXAConnection;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTextMessage;
import org.apache.activemq.command.MessageId;
import org.apache.activemq.command.XATransactionId;

/** Every kind of body, a durable subscription, a prepared branch, and a send that must not be stored twice. */
final class JmsSample implements AutoCloseable {
    private static final Map<String, Object> VALUES = Map.of(
            "aBoolean", true, "aByte", (byte) -1, "aShort", (short) 2, "anInt", 3, "aLong", 1L << 40, "aFloat", 0.5f,
            "aDouble", Math.PI, "aString", "值");
    private static final byte[] BYTES = {0, 1, -1};

    private final String half;
    private final ActiveMQConnection connection;
    private final ActiveMQXAConnection xa;
    private final Session session;

    JmsSample(String half) throws JMSException {
        this.half = half;
        // The broker remembers the sequences of those alone that may send again.
        String url = "failover:(" + System.getenv("OPENWIRE_URL") + ")?maxReconnectAttempts=1";
        var factory = new ActiveMQXAConnectionFactory(url);
        factory.setTrustedPackages(List.of("java.lang"));
        factory.setUseCompression(true);
        factory.setXaAckMode(Session.AUTO_ACKNOWLEDGE);
        xa = (ActiveMQXAConnection) factory.createXAConnection();
        connection = (ActiveMQConnection) factory.createConnection();
        connection.setClientID(half);
        connection.start();
        xa.start();
        session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    void write() throws Exception {
        var bytes = session.createBytesMessage();
        bytes.writeBytes(BYTES);
        var map = session.createMapMessage();
        var stream = session.createStreamMessage();
        stream.writeChar('字');
        var text = session.createTextMessage("文本");
        text.setJMSCorrelationID("correlation");
        text.setJMSType("type");
        text.setJMSReplyTo(queue("replies"));
        for (var value : VALUES.entrySet()) {
            map.setObject(value.getKey(), value.getValue());
            text.setObjectProperty(value.getKey(), value.getValue());
        }
        var producer = session.createProducer(null);
        for (Message message : List.of(text, bytes, map, stream, session.createObjectMessage("object"))) {
            producer.send(queue("bodies"), message, DeliveryMode.PERSISTENT, 7, Sample.CENTURIES_MS);
        }
        subscribe().close();
        publish("kept");
        sendWithFixedId();

        producer.send(queue("xa-in"), session.createTextMessage("taken"));
        var branch = xa.createXASession();
        branch.getXAResource().start(xid(), XAResource.TMNOFLAGS);
        assertEquals("taken", text(branch.createConsumer(queue("xa-in"))));
        branch.createProducer(queue("xa-out")).send(branch.createTextMessage("prepared"));
        branch.getXAResource().end(xid(), XAResource.TMSUCCESS);
        branch.getXAResource().prepare(xid());
    }

    void check() throws Exception {
        var bodies = session.createConsumer(queue("bodies"));
        Message text = bodies.receive(Sample.DEADLINE_MS);
        assertEquals(
                List.of("文本", "correlation", "type", queue("replies"), 7, Sample.CENTURIES_MS),
                List.of(text.getBody(String.class), text.getJMSCorrelationID(), text.getJMSType(), text.getJMSReplyTo(),
                        text.getJMSPriority(), text.getJMSExpiration() - text.getJMSTimestamp()));
        for (var value : VALUES.entrySet()) {
            assertEquals(value.getValue(), text.getObjectProperty(value.getKey()));
        }
        // The client's getBody would not inflate it.
        var bytes = (BytesMessage) bodies.receive(Sample.DEADLINE_MS);
        byte[] body = new byte[(int) bytes.getBodyLength()];
        bytes.readBytes(body);
        assertArrayEquals(BYTES, body);
        assertEquals(VALUES, bodies.receive(Sample.DEADLINE_MS).getBody(Map.class));
        assertEquals('字', ((StreamMessage) bodies.receive(Sample.DEADLINE_MS)).readChar());
        assertEquals("object", bodies.receive(Sample.DEADLINE_MS).getBody(String.class));

        // Before the subscriber is back, so that only the stored selector can leave these out.
        publish("unwanted");
        publish("kept too");
        var subscriber = subscribe();
        assertEquals(List.of("kept", "kept too"), List.of(text(subscriber), text(subscriber)));

        sendWithFixedId();
        assertEquals(List.of("once"), drain("resent"));

        XAResource resource = xa.createXASession().getXAResource();
        assertTrue(Arrays.asList(resource.recover(XAResource.TMSTARTRSCAN)).contains(xid()));
        assertEquals(List.of(List.of(), List.of()), List.of(drain("xa-in"), drain("xa-out")));
        resource.commit(xid(), false);
        assertEquals(List.of(List.of(), List.of("prepared")), List.of(drain("xa-in"), drain("xa-out")));
    }

    @Override
    public void close() throws JMSException {
        xa.close();
        connection.close();
    }

    private Queue queue(String name) {
        return new ActiveMQQueue(half + "-" + name);
    }

    private MessageConsumer subscribe() throws JMSException {
        return session.createDurableSubscriber(session.createTopic(half + "-news.>"), "durable", "wanted", true);
    }

    /** From another connection than the subscriber's, which leaves its own messages out. */
    private void publish(String text) throws JMSException {
        Session other = xa.createSession(false, Session.AUTO_ACKNOWLEDGE);
        Message message = other.createTextMessage(text);
        message.setBooleanProperty("wanted", text.startsWith("kept"));
        other.createProducer(other.createTopic(half + "-news.today")).send(message);
    }

    /** What a client that fails over sends again. */
    private void sendWithFixedId() throws JMSException {
        var message = new ActiveMQTextMessage();
        message.setMessageId(new MessageId("ID:" + half + ":1:1:1:7"));
        message.setProducerId(message.getMessageId().getProducerId());
        message.setJMSDestination(queue("resent"));
        message.setPersistent(true);
        message.setText("once");
        connection.syncSendPacket(message);
    }

    private XATransactionId xid() {
        var xid = new XATransactionId();
        xid.setFormatId(1);
        xid.setGlobalTransactionId(half.getBytes(UTF_8));
        xid.setBranchQualifier(BYTES);
        return xid;
    }

    /** Consumes a queue up to a last message that it sends itself. */
    private List<String> drain(String name) throws JMSException {
        session.createProducer(queue(name)).send(session.createTextMessage("end"), DeliveryMode.PERSISTENT, 0, 0);
        var texts = new ArrayList<String>();
        try (var consumer = session.createConsumer(queue(name))) {
            for (String text; !(text = text(consumer)).equals("end"); ) {
                texts.add(text);
            }
        }
        return texts;
    }

    private static String text(MessageConsumer consumer) throws JMSException {
        return consumer.receive(Sample.DEADLINE_MS).getBody(String.class);
    }
}
