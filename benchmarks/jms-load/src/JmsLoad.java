import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import javax.jms.*;
import org.HdrHistogram.Histogram;
import org.HdrHistogram.Recorder;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Loads a broker through ActiveMQ's client with its default settings. Each pair has a queue and two connections.
 * A producer waits for the broker's answer to each persistent 1 KiB message, and a consumer acknowledges each.
 *
 * <p>Arguments: URL, pairs, seconds to warm up, seconds to measure. After each period it prints the number of messages
 * received so far, and the p50 and p99 of that period's sends in nanoseconds. It fails unless every message is received.
 */
public final class JmsLoad {
    private static final long DRAIN_TIMEOUT_S = 120;

    private final ConnectionFactory factory;
    private final List<Connection> connections = new ArrayList<>();
    private final LongAdder received = new LongAdder();
    private final Recorder sendNanos = new Recorder(3);
    private volatile boolean sending = true;

    private JmsLoad(String url) {
        factory = new ActiveMQConnectionFactory("admin", "admin", url);
    }

    public static void main(String[] args) throws Exception {
        // The client's threads would keep a failed run alive.
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            System.exit(1);
        });
        new JmsLoad(args[0]).run(Integer.parseInt(args[1]), Double.parseDouble(args[2]), Double.parseDouble(args[3]));
    }

    private void run(int pairs, double warmUpSeconds, double measuredSeconds) throws Exception {
        ExecutorService threads = Executors.newFixedThreadPool(pairs);
        List<Future<Long>> producers = new ArrayList<>();
        for (int pair = 0; pair < pairs; pair++) {
            Session consumer = connect();
            Queue queue = consumer.createQueue("load." + pair);
            consumer.createConsumer(queue).setMessageListener(message -> received.increment());
            Session producer = connect();
            producers.add(threads.submit(() -> produce(producer, queue)));
        }
        for (double seconds : new double[] {warmUpSeconds, measuredSeconds}) {
            Thread.sleep((long) (seconds * 1000));
            Histogram sends = sendNanos.getIntervalHistogram();
            System.out.println(
                    received.sum() + " " + sends.getValueAtPercentile(50) + " " + sends.getValueAtPercentile(99));
        }

        sending = false;
        long sent = 0;
        for (Future<Long> producer : producers) {
            sent += producer.get(DRAIN_TIMEOUT_S, TimeUnit.SECONDS);
        }
        threads.shutdown();
        awaitReceived(sent);
        for (Connection connection : connections) {
            connection.close();
        }
    }

    private Session connect() throws JMSException {
        Connection connection = factory.createConnection();
        connections.add(connection);
        connection.start();
        return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    private long produce(Session session, Queue queue) throws JMSException {
        byte[] body = new byte[1024];
        new Random(1).nextBytes(body);
        MessageProducer producer = session.createProducer(queue);
        producer.setDeliveryMode(DeliveryMode.PERSISTENT);
        long sent = 0;
        for (; sending; sent++) {
            BytesMessage message = session.createBytesMessage();
            message.writeBytes(body);
            long began = System.nanoTime();
            producer.send(message);
            sendNanos.recordValue(System.nanoTime() - began);
        }
        return sent;
    }

    private void awaitReceived(long sent) throws InterruptedException {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(DRAIN_TIMEOUT_S);
        while (received.sum() < sent && System.nanoTime() < deadline) {
            Thread.sleep(10);
        }
        if (received.sum() != sent) {
            throw new AssertionError(sent + " messages were sent and " + received.sum() + " received");
        }
    }
}
