import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Sends and receives through {@code failover:} while its brokers are disturbed, and fails if anything is lost.
 *
 * <p>Its argument is the brokers' URLs, with commas between them. It prints "flowing" once messages arrive, and goes on
 * until it reads a line. It then sends some more, and prints "complete" once all have arrived.
 */
public final class Failover {
    private static final int PRODUCERS = 4;
    private static final int LAST_MESSAGES = 100;

    private final ConnectionFactory factory;
    private final List<Connection> connections = new ArrayList<>();
    private final Set<String> received = ConcurrentHashMap.newKeySet();
    private final AtomicInteger numbers = new AtomicInteger();
    private volatile int limit = Integer.MAX_VALUE;

    private Failover(String urls) {
        String options = "?randomize=false&maxReconnectDelay=200";
        factory = new ActiveMQConnectionFactory("admin", "admin", "failover:(" + urls + ")" + options);
    }

    public static void main(String[] args) throws Exception {
        // The client's threads would keep a failed run alive.
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        new Failover(args[0]).run();
    }

    private void run() throws Exception {
        CountDownLatch flowing = new CountDownLatch(LAST_MESSAGES);
        Session session = connect();
        Queue traffic = session.createQueue("traffic");
        session.createConsumer(traffic).setMessageListener(message -> {
            try {
                received.add(((TextMessage) message).getText());
            } catch (JMSException failure) {
                throw new AssertionError(failure);
            }
            flowing.countDown();
        });
        List<Thread> producers = new ArrayList<>();
        for (int count = 0; count < PRODUCERS; count++) {
            Session own = connect();
            producers.add(new Thread(() -> produce(own, traffic)));
        }
        producers.forEach(Thread::start);
        flowing.await();
        System.out.println("flowing");

        System.in.read();
        limit = numbers.get() + LAST_MESSAGES;
        for (Thread producer : producers) {
            producer.join();
        }
        while (received.size() < limit) {
            Thread.sleep(10);
        }
        System.out.println("complete: " + limit);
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

    private void produce(Session session, Queue queue) {
        try {
            MessageProducer producer = session.createProducer(queue);
            for (int number = numbers.getAndIncrement(); number < limit; number = numbers.getAndIncrement()) {
                producer.send(session.createTextMessage(Integer.toString(number)));
            }
        } catch (JMSException failure) {
            throw new AssertionError(failure);
        }
    }
}
