import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Delivery;
import com.rabbitmq.client.MessageProperties;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;

/** What the tests of the Java client and of Spring AMQP share: names, clean-up and waiting. */
abstract class RabbitScenario {
    static final Duration DEADLINE = Duration.ofSeconds(20);

    /** Unique to this run of this test. */
    final String name = "订单-" + UUID.randomUUID();

    final Deque<AutoCloseable> cleanUp = new ArrayDeque<>();

    @AfterEach
    void runCleanUp() throws Exception {
        for (AutoCloseable step : cleanUp) {
            step.close();
        }
    }

    static ConnectionFactory factory() throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(System.getenv("AMQP_URL"));
        factory.setAutomaticRecoveryEnabled(false);
        return factory;
    }

    static void publish(Channel channel, String queue, String text) throws IOException {
        channel.basicPublish("", queue, MessageProperties.PERSISTENT_TEXT_PLAIN, text.getBytes(UTF_8));
    }

    static String text(Delivery delivery) {
        return new String(delivery.getBody(), UTF_8);
    }

    static <T> T next(BlockingQueue<T> inbox) throws InterruptedException {
        return take(inbox, 1).get(0);
    }

    static <T> List<T> take(BlockingQueue<T> inbox, int count) throws InterruptedException {
        List<T> items = new ArrayList<>();
        while (items.size() < count) {
            T item = inbox.poll(DEADLINE.toMillis(), TimeUnit.MILLISECONDS);
            assertNotNull(item, () -> items.size() + " of " + count + " arrived before the deadline");
            items.add(item);
        }
        return items;
    }

    static void await(String what, Callable<Boolean> condition) throws Exception {
        Instant deadline = Instant.now().plus(DEADLINE);
        while (!condition.call()) {
            assertTrue(Instant.now().isBefore(deadline), "timed out waiting until " + what);
            Thread.sleep(20);
        }
    }
}
