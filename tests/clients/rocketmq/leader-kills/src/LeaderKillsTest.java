import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.rabbitmq.client.Address;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.MessageProperties;
import jakarta.jms.Session;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The three brokers' own Java clients send and receive at once, while a cluster's leader is killed again and again. */
class LeaderKillsTest {
    private static final int KILLS = 5;
    /** How many messages each client gets through between two kills. */
    private static final int STRETCH = 100;

    private final List<AutoCloseable> opened = new ArrayList<>();

    /** Returns once the broker has confirmed the message. */
    interface Sender {
        void send(long number) throws Exception;
    }

    /** One client's numbered messages. A send that fails is not tried again, and may or may not arrive. */
    static final class Flow {
        final String client;
        final Set<Long> confirmed = ConcurrentHashMap.newKeySet();
        final Set<Long> received = ConcurrentHashMap.newKeySet();
        final AtomicLong sent = new AtomicLong();
        final AtomicLong longestPauseNanos = new AtomicLong();
        volatile boolean sending = true;
        Thread thread;

        Flow(String client) {
            this.client = client;
        }

        Flow start(Sender sender) {
            thread = new Thread(() -> {
                for (long last = 0; sending; ) {
                    try {
                        sender.send(sent.incrementAndGet());
                        confirmed.add(sent.get());
                        long now = System.nanoTime();
                        longestPauseNanos.accumulateAndGet(last == 0 ? 0 : now - last, Math::max);
                        last = now;
                    } catch (Exception refused) {
                        pause();
                    }
                }
            });
            thread.setDaemon(true);
            thread.start();
            return this;
        }

        void receive(byte[] body) {
            received.add(Long.parseLong(new String(body, UTF_8)));
        }
    }

    @Test
    @Timeout(300)
    void clientsCarryOnAndLoseNothingWhenTheLeaderIsKilled() throws Exception {
        List<Flow> flows = List.of(rocketMq(), activeMq(), rabbitMq());
        for (int kills = 0; kills <= KILLS; kills++) {
            if (kills > 0) {
                assertEquals(0, new ProcessBuilder("sh", "-c", System.getenv("BROKER_RESTART")).start().waitFor());
            }
            for (Flow flow : flows) {
                int sent = flow.confirmed.size() + STRETCH;
                int received = flow.received.size() + STRETCH;
                await(flow.client + " goes on", () -> flow.confirmed.size() >= sent && flow.received.size() >= received);
            }
        }
        flows.forEach(flow -> flow.sending = false);
        for (Flow flow : flows) {
            flow.thread.join();
            await(flow.client + " has every confirmed message", () -> flow.received.containsAll(flow.confirmed));
            assertTrue(new TreeSet<>(flow.received).last() <= flow.sent.get());
            System.out.printf(
                    "%s: %d confirmed, none lost; the longest pause between two confirms was %d ms%n",
                    flow.client, flow.confirmed.size(), flow.longestPauseNanos.get() / 1_000_000);
        }
    }

    private Flow activeMq() throws Exception {
        Flow flow = new Flow("ActiveMQ");
        String url = "failover:(" + System.getenv("OPENWIRE_URLS") + ")";
        var connection = new ActiveMQConnectionFactory(url).createConnection();
        opened.add(connection);
        connection.start();
        Session receiving = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        receiving.createConsumer(receiving.createQueue("jms")).setMessageListener(message -> {
            try {
                flow.receive(message.getBody(String.class).getBytes(UTF_8));
            } catch (jakarta.jms.JMSException unreadable) {
                throw new IllegalStateException(unreadable);
            }
        });
        Session sending = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        var producer = sending.createProducer(sending.createQueue("jms"));
        return flow.start(number -> producer.send(sending.createTextMessage(Long.toString(number))));
    }

    private Flow rabbitMq() throws Exception {
        Flow flow = new Flow("RabbitMQ");
        var factory = new ConnectionFactory();
        factory.setNetworkRecoveryInterval(200);
        var nodes = Arrays.stream(System.getenv("AMQP_URLS").split(",")).map(URI::create);
        var connection = factory.newConnection(nodes.map(url -> new Address(url.getHost(), url.getPort())).toList());
        opened.add(connection);
        var receiving = connection.createChannel();
        receiving.queueDeclare("amqp", true, false, false, null);
        receiving.basicQos(100);
        receiving.basicConsume(
                "amqp",
                (tag, delivery) -> {
                    flow.receive(delivery.getBody());
                    receiving.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
                },
                tag -> {});
        var sending = connection.createChannel();
        sending.confirmSelect();
        // waitForConfirms would report success if the channel recovered between the publish and that call.
        Set<Long> acknowledged = ConcurrentHashMap.newKeySet();
        sending.addConfirmListener(
                (tag, multiple) -> {
                    synchronized (acknowledged) {
                        acknowledged.add(tag);
                        acknowledged.notifyAll();
                    }
                },
                (tag, multiple) -> {});
        return flow.start(number -> {
            acknowledged.clear();
            sending.basicPublish("", "amqp", MessageProperties.PERSISTENT_BASIC, bodyOf(number));
            synchronized (acknowledged) {
                for (int waits = 0; acknowledged.isEmpty(); waits++) {
                    failUnless(sending.isOpen() && waits < 500);
                    acknowledged.wait(20);
                }
            }
        });
    }

    private Flow rocketMq() throws Exception {
        Flow flow = new Flow("RocketMQ");
        var producer = new DefaultMQProducer("failover-senders");
        var consumer = new DefaultMQPushConsumer("failover-readers");
        for (var client : List.of(producer, consumer)) {
            client.setNamesrvAddr(System.getenv("NAMESRV_ADDRS").replace(',', ';'));
            // A client learns of a new master only by asking for the route, which it does every 30 s by default.
            client.setPollNameServerInterval(500);
            client.setHeartbeatBrokerInterval(1000);
        }
        producer.start();
        opened.add(producer::shutdown);
        Sender sender = number -> failUnless(
                producer.send(new Message("failover", bodyOf(number))).getSendStatus() == SendStatus.SEND_OK);
        // This creates the topic, and has time to load the client's classes.
        producer.send(new Message("failover", bodyOf(0)), 60_000);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe("failover", "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            messages.forEach(message -> flow.receive(message.getBody()));
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
        opened.add(consumer::shutdown);
        return flow.start(sender);
    }

    @AfterEach
    void closeClients() throws Exception {
        for (AutoCloseable client : opened) {
            client.close();
        }
    }

    private static byte[] bodyOf(long number) {
        return Long.toString(number).getBytes(UTF_8);
    }

    private static void failUnless(boolean mayBeConfirmed) throws java.io.IOException {
        if (!mayBeConfirmed) {
            throw new java.io.IOException("the message was not confirmed");
        }
    }

    private static void await(String what, BooleanSupplier condition) {
        for (long deadline = System.nanoTime() + 60_000_000_000L; !condition.getAsBoolean(); pause()) {
            assertTrue(System.nanoTime() < deadline, "waited in vain until " + what);
        }
    }

    private static void pause() {
        java.util.concurrent.locks.LockSupport.parkNanos(20_000_000);
    }
}
