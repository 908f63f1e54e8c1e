import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import com.rabbitmq.client.*;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.parallel.Isolated;

@Isolated
class RecoveryTest extends RabbitScenario {
    @Test
    @Timeout(180)
    void clientRecoversByItselfAfterTheBrokerCrashes() throws Exception {
        ConnectionFactory factory = factory();
        factory.setAutomaticRecoveryEnabled(true);
        factory.setNetworkRecoveryInterval(200);
        Connection connection = factory.newConnection();
        cleanUp.push(connection::abort);
        AtomicBoolean recovered = whenRecovered(connection);

        Channel channel = connection.createChannel();
        channel.confirmSelect();
        channel.queueDeclare(name, true, false, false, null);
        BlockingQueue<Delivery> orders = consume(channel, name);
        channel.exchangeDeclare(name, "fanout");
        String serverNamed = channel.queueDeclare().getQueue();
        channel.queueBind(serverNamed, name, "");
        BlockingQueue<Delivery> events = consume(channel, serverNamed);
        publish(channel, name, "first");
        publish(channel, name, "second");
        channel.waitForConfirmsOrDie(DEADLINE.toMillis());
        take(orders, 2);

        assertEquals(0, new ProcessBuilder("sh", "-c", System.getenv("BROKER_RESTART")).start().waitFor());
        await("the client has recovered", recovered::get);

        List<Delivery> again = take(orders, 2);
        assertEquals(List.of("first", "second"), again.stream().map(RabbitScenario::text).toList());
        assertTrue(again.stream().allMatch(delivery -> delivery.getEnvelope().isRedeliver()));
        channel.basicPublish(name, "", null, "after".getBytes(UTF_8));
        assertEquals("after", text(next(events)));
    }

    private static BlockingQueue<Delivery> consume(Channel channel, String queue) throws Exception {
        BlockingQueue<Delivery> inbox = new LinkedBlockingQueue<>();
        channel.basicConsume(queue, false, (tag, delivery) -> inbox.add(delivery), tag -> { });
        return inbox;
    }

    private static AtomicBoolean whenRecovered(Connection connection) {
        AtomicBoolean recovered = new AtomicBoolean();
        ((Recoverable) connection).addRecoveryListener(new RecoveryListener() {
            @Override
            public void handleRecoveryStarted(Recoverable ignored) {
                recovered.set(false);
            }

            @Override
            public void handleRecovery(Recoverable ignored) {
                recovered.set(true);
            }
        });
        return recovered;
    }
}
