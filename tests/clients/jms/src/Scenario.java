import static org.junit.jupiter.api.Assertions.*;

import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.Enumeration;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.AfterEach;

/**
 * What every scenario shares: connections that are closed afterwards, destination names of its own,
 * and assertions that wait up to a deadline. An "option" is one key=value pair of a client URL.
 */
abstract class Scenario {
    static final String URL = Objects.requireNonNull(System.getenv("OPENWIRE_URL"), "OPENWIRE_URL is not set");
    static final String USER = "admin";
    static final String PASSWORD = "admin";
    static final URI BROKER = URI.create(URL);

    /** How long to wait for something that must happen. */
    static final long DEADLINE_MS = 15_000;
    /** How long to watch for something that must not happen, where no marker message can prove it. */
    static final long QUIET_MS = 400;

    static final int AUTO = Session.AUTO_ACKNOWLEDGE;
    static final int CLIENT = Session.CLIENT_ACKNOWLEDGE;
    static final int TRANSACTED = Session.SESSION_TRANSACTED;
    static final String INSTANT_REDELIVERY =
            "jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";

    private static final String MARKER = "end of queue";

    /** Sets headers or properties on a message before it is sent. */
    interface Edit {
        void apply(Message message) throws JMSException;
    }

    /** Unique to this run of this scenario, and valid as one segment of a destination name. */
    final String id = "t" + UUID.randomUUID().toString().replace("-", "").substring(0, 16);
    final Queue queue = queue("main");
    final Topic topic = topic("main");

    private final Deque<AutoCloseable> resources = new ConcurrentLinkedDeque<>();
    private Session sender;

    @AfterEach
    void closeResources() {
        for (AutoCloseable resource : resources) {
            try {
                resource.close();
            } catch (Exception alreadyBroken) {
                // Many scenarios break their connections on purpose.
            }
        }
    }

    void closeLater(AutoCloseable resource) {
        resources.push(resource);
    }

    // Destinations and connections

    Queue queue(String name) {
        return new ActiveMQQueue(id + "." + name);
    }

    Topic topic(String name) {
        return new ActiveMQTopic(id + "." + name);
    }

    static String url(String base, String... options) {
        return options.length == 0 ? base : base + (base.contains("?") ? "&" : "?") + String.join("&", options);
    }

    static String prefetch(int messages) {
        return "jms.prefetchPolicy.all=" + messages;
    }

    /** The option that sets this scenario's client id. */
    String clientId() {
        return "jms.clientID=" + id;
    }

    static ActiveMQConnectionFactory factory(String url) {
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(USER, PASSWORD, url);
        factory.setCloseTimeout((int) DEADLINE_MS);
        return factory;
    }

    ActiveMQConnection connect(String... options) throws JMSException {
        return connectTo(URL, options);
    }

    ActiveMQConnection connectTo(String base, String... options) throws JMSException {
        ActiveMQConnection connection = (ActiveMQConnection) factory(url(base, options)).createConnection();
        closeLater(connection::close);
        connection.start();
        return connection;
    }

    static Session session(Connection connection, int mode) throws JMSException {
        return connection.createSession(mode == TRANSACTED, mode);
    }

    /** A session on a new connection. */
    Session session(int mode, String... options) throws JMSException {
        return session(connect(options), mode);
    }

    /** An auto-acknowledging consumer on a new connection. */
    MessageConsumer consumer(Destination destination, String... options) throws JMSException {
        return session(AUTO, options).createConsumer(destination);
    }

    /** A consumer of the dead letters that {@link #tagged} marked as this scenario's. */
    MessageConsumer deadLetters() throws JMSException {
        return session(AUTO).createConsumer(new ActiveMQQueue("ActiveMQ.DLQ"), "scenario = '" + id + "'");
    }

    Edit tagged() {
        return message -> message.setStringProperty("scenario", id);
    }

    Relay relay() throws IOException {
        Relay relay = new Relay(BROKER.getHost(), BROKER.getPort());
        closeLater(relay);
        return relay;
    }

    // Sending

    /** The session behind the {@code send} methods. Each of its sends waits for the broker's answer. */
    Session sender() throws JMSException {
        if (sender == null) {
            sender = session(AUTO, "jms.alwaysSyncSend=true");
        }
        return sender;
    }

    void send(Destination to, String... texts) throws JMSException {
        send(sender(), to, texts);
    }

    static void send(Session session, Destination to, String... texts) throws JMSException {
        MessageProducer producer = session.createProducer(to);
        for (String text : texts) {
            producer.send(session.createTextMessage(text));
        }
        producer.close();
    }

    Message send(Destination to, String text, Edit edit) throws JMSException {
        return send(to, text, Message.DEFAULT_PRIORITY, Message.DEFAULT_TIME_TO_LIVE, edit);
    }

    Message send(Destination to, String text, int priority, long timeToLive, Edit edit) throws JMSException {
        Message message = sender().createTextMessage(text);
        edit.apply(message);
        MessageProducer producer = sender().createProducer(to);
        producer.send(message, DeliveryMode.PERSISTENT, priority, timeToLive);
        producer.close();
        return message;
    }

    /** The texts "from" up to but excluding "to". */
    static String[] numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(Integer::toString).toArray(String[]::new);
    }

    static byte[] randomBytes(int length) {
        byte[] bytes = new byte[length];
        new Random(length).nextBytes(bytes);
        return bytes;
    }

    // Receiving

    static String text(Message message) throws JMSException {
        return assertInstanceOf(TextMessage.class, message).getText();
    }

    static int deliveryCount(Message message) throws JMSException {
        return message.getIntProperty("JMSXDeliveryCount");
    }

    static Message next(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(DEADLINE_MS);
        assertNotNull(message, "no message before the deadline");
        return message;
    }

    static <T> T next(BlockingQueue<T> inbox) throws InterruptedException {
        T item = inbox.poll(DEADLINE_MS, TimeUnit.MILLISECONDS);
        assertNotNull(item, "nothing arrived before the deadline");
        return item;
    }

    static List<String> take(MessageConsumer consumer, int count) throws JMSException {
        List<String> texts = new ArrayList<>();
        while (texts.size() < count) {
            texts.add(text(next(consumer)));
        }
        return texts;
    }

    /** Asserts that exactly these texts arrive next, in order, and returns the last message. */
    static Message expect(MessageConsumer consumer, String... texts) throws JMSException {
        Message message = null;
        for (String text : texts) {
            message = consumer.receive(DEADLINE_MS);
            assertNotNull(message, "no message before the deadline, expected '" + text + "'");
            assertEquals(text, text(message));
        }
        return message;
    }

    static void expectNothing(MessageConsumer consumer) throws JMSException {
        assertNull(consumer.receive(QUIET_MS), "unexpected message");
    }

    /** Consumes the queue up to a marker sent now, and asserts that it held exactly these texts. */
    void expectRemaining(Queue from, String... texts) throws JMSException {
        assertEquals(List.of(texts), drain(from));
    }

    /** Consumes the queue up to a marker sent now. The queue must have no other consumer. */
    List<String> drain(Queue from) throws JMSException {
        send(from, MARKER, 0, Message.DEFAULT_TIME_TO_LIVE, message -> { });
        Connection connection = connect();
        MessageConsumer consumer = session(connection, AUTO).createConsumer(from);
        List<String> texts = new ArrayList<>();
        for (String text = text(next(consumer)); !MARKER.equals(text); text = text(next(consumer))) {
            texts.add(text);
        }
        connection.close();
        return texts;
    }

    List<String> browse(Queue from, String selector) throws JMSException {
        QueueBrowser browser = sender().createBrowser(from, selector);
        List<String> texts = new ArrayList<>();
        for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements(); ) {
            texts.add(text((Message) messages.nextElement()));
        }
        browser.close();
        return texts;
    }

    static void assertSameItems(List<String> actual, String... expected) {
        List<String> sorted = new ArrayList<>(actual);
        Collections.sort(sorted);
        assertEquals(List.of(expected).stream().sorted().toList(), sorted);
    }

    // Waiting

    static void await(String what, Callable<Boolean> condition) throws Exception {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(DEADLINE_MS);
        while (!condition.call()) {
            assertTrue(System.nanoTime() < deadline, "timed out waiting until " + what);
            Thread.sleep(20);
        }
    }

    static void awaitExpiry(Message message) throws Exception {
        await("the message has expired", () -> System.currentTimeMillis() > message.getJMSExpiration() + 50);
    }

    static <T> Future<T> inBackground(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
        return task;
    }

    static <T> T result(Future<T> work) throws Exception {
        return work.get(DEADLINE_MS, TimeUnit.MILLISECONDS);
    }
}
