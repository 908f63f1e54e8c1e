import static org.junit.jupiter.api.Assertions.assertInstanceOf;

import jakarta.jms.*;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.UUID;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ScheduledMessage;
import org.apache.activemq.command.ActiveMQMessage;

/** ActiveMQ's JMS client. */
final class JmsClient implements Client {
    final ActiveMQConnection connection;
    final Session session;

    JmsClient() throws JMSException {
        ActiveMQConnectionFactory factory =
                new ActiveMQConnectionFactory("admin", "admin", System.getenv("OPENWIRE_URL"));
        factory.setAlwaysSyncSend(true);
        // Otherwise the client would hide an expired message that the broker delivered.
        factory.setConsumerExpiryCheckEnabled(false);
        connection = (ActiveMQConnection) factory.createConnection();
        connection.setClientID(UUID.randomUUID().toString());
        connection.start();
        session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    @Override
    public void send(Address to, Letter letter) throws JMSException {
        send(destination(to), letter);
    }

    @Override
    public Inbox subscribe(Address from, String selector) throws JMSException {
        return listen(newSession(Session.AUTO_ACKNOWLEDGE).createConsumer(destination(from), selector));
    }

    @Override
    public Inbox borrow(Address from) throws JMSException {
        return listen(newSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(destination(from)));
    }

    @Override
    public Inbox request(Address to, Letter letter) throws JMSException {
        TemporaryQueue replies = session.createTemporaryQueue();
        letter.replyTo = replies;
        send(to, letter);
        return listen(newSession(Session.AUTO_ACKNOWLEDGE).createConsumer(replies));
    }

    @Override
    public void reply(Letter request, Letter answer) throws JMSException {
        send((Destination) request.replyTo, answer);
    }

    @Override
    public Object replyAddress(String queue) throws JMSException {
        return session.createQueue(queue);
    }

    @Override
    public void close() throws IOException {
        try {
            connection.close();
        } catch (JMSException failure) {
            throw new IOException(failure);
        }
    }

    void send(Address to, Message message) throws JMSException {
        session.createProducer(destination(to)).send(message);
    }

    Destination destination(Address address) throws JMSException {
        return address.isTopic() ? session.createTopic(address.name()) : session.createQueue(address.name());
    }

    static Inbox listen(MessageConsumer consumer) throws JMSException {
        Inbox inbox = new Inbox();
        consumer.setMessageListener(message -> inbox.add(() -> read((ActiveMQMessage) message)));
        return inbox;
    }

    private Session newSession(int mode) throws JMSException {
        return connection.createSession(false, mode);
    }

    private void send(Destination to, Letter letter) throws JMSException {
        Message message = letter.isText ? session.createTextMessage(letter.text()) : bytes(letter.body);
        message.setJMSCorrelationID(letter.correlationId);
        message.setJMSType(letter.type);
        message.setJMSReplyTo((Destination) letter.replyTo);
        for (Map.Entry<String, Object> property : letter.properties.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        if (letter.tag != null) {
            message.setStringProperty("TAGS", letter.tag);
        }
        if (letter.group != null) {
            message.setStringProperty("JMSXGroupID", letter.group);
        }
        if (letter.delay != null) {
            message.setLongProperty(ScheduledMessage.AMQ_SCHEDULED_DELAY, letter.delay.toMillis());
        }
        try (MessageProducer producer = session.createProducer(to)) {
            int mode = letter.persistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
            producer.send(message, mode, letter.priority, letter.timeToLive == null ? 0 : letter.timeToLive.toMillis());
        }
        letter.id = message.getJMSMessageID();
    }

    private BytesMessage bytes(byte[] body) throws JMSException {
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(body);
        return message;
    }

    private static Letter read(ActiveMQMessage message) throws JMSException, IOException {
        Letter letter = message instanceof TextMessage text ? Letter.of(text.getText()) : Letter.of(content(message));
        letter.id = message.getJMSMessageID();
        letter.tag = message.getStringProperty("TAGS");
        letter.correlationId = message.getJMSCorrelationID();
        letter.type = message.getJMSType();
        letter.replyTo = message.getJMSReplyTo();
        letter.priority = message.getJMSPriority();
        letter.persistent = message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT;
        letter.group = message.getStringProperty("JMSXGroupID");
        letter.redelivered = message.getJMSRedelivered();
        if (message.getJMSExpiration() != 0) {
            letter.timeToLive = Duration.ofMillis(message.getJMSExpiration() - System.currentTimeMillis());
        }
        for (String name : message.getProperties().keySet()) {
            letter.properties.put(name, message.getObjectProperty(name));
        }
        return letter;
    }

    private static byte[] content(Message message) throws JMSException {
        BytesMessage bytes = assertInstanceOf(BytesMessage.class, message);
        byte[] body = new byte[(int) bytes.getBodyLength()];
        bytes.readBytes(body);
        return body;
    }
}
