import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.function.Executable;

/**
 * Gives each test a topic and a group of its own, and shuts down the clients that it starts.
 *
 * <p>The protocol's classes moved between 4.9 and 5.x, so the shared sources never name them.
 */
@SuppressWarnings("deprecation") // The pull consumer, and the way to a push consumer's queues.
abstract class Scenario {
    static final String NAME_SERVER = System.getenv("NAMESRV_ADDR");
    static final Duration DEADLINE = Duration.ofSeconds(40);
    static final int TIMEOUT_MS = 15_000;
    static final int READ = 4;
    static final int WRITE = 2;
    static final String TEXT = "plain é 消息 \uD83D\uDE00";

    static final DefaultMQAdminExt ADMIN = configure(new DefaultMQAdminExt(TIMEOUT_MS));
    static final DefaultMQProducer PRODUCER = newProducer(new DefaultMQProducer("shared-producer"));
    static final DefaultMQPullConsumer READER = configure(new DefaultMQPullConsumer(unique("reader")));
    static final String CLUSTER;
    static final String BROKER_NAME;
    static final String BROKER;

    static {
        try {
            ADMIN.start();
            PRODUCER.start();
            READER.start();
            var broker = ADMIN.examineBrokerClusterInfo().getBrokerAddrTable().values().iterator().next();
            CLUSTER = broker.getCluster();
            BROKER_NAME = broker.getBrokerName();
            BROKER = broker.getBrokerAddrs().get(0L);
        } catch (Exception failure) {
            throw new IllegalStateException("no broker behind the name server " + NAME_SERVER, failure);
        }
    }

    final String topic = unique("topic");
    final String group = unique("group");

    private final Deque<Runnable> shutdowns = new ConcurrentLinkedDeque<>();

    @AfterEach
    void shutDownClients() {
        while (!shutdowns.isEmpty()) {
            shutdowns.pop().run();
        }
    }

    void afterTest(Runnable shutdown) {
        shutdowns.push(shutdown);
    }

    static String unique(String prefix) {
        return prefix + "-" + UUID.randomUUID().toString().substring(0, 13);
    }

    /** Gives the client connections of its own and short timers. Rebalancing keeps its 20 s, so notices matter. */
    static <C extends ClientConfig> C configure(C client) {
        client.setNamesrvAddr(NAME_SERVER);
        client.setInstanceName(unique("client"));
        client.setMqClientApiTimeout(TIMEOUT_MS);
        client.setHeartbeatBrokerInterval(1000);
        client.setPollNameServerInterval(5000);
        client.setPersistConsumerOffsetInterval(500);
        return client;
    }

    /** A producer that never resends, so that no failure is hidden. */
    static <P extends DefaultMQProducer> P newProducer(P producer) {
        producer.setSendMsgTimeout(TIMEOUT_MS);
        producer.setRetryTimesWhenSendFailed(0);
        producer.setRetryTimesWhenSendAsyncFailed(0);
        return configure(producer);
    }

    <P extends DefaultMQProducer> P start(P producer) throws Exception {
        producer.start();
        afterTest(producer::shutdown);
        return producer;
    }

    DefaultMQProducer producer() {
        return newProducer(new DefaultMQProducer(unique("producer")));
    }

    /** A member of the group that takes the whole topic from its start. */
    DefaultMQPushConsumer consumer() throws Exception {
        DefaultMQPushConsumer consumer = configure(new DefaultMQPushConsumer(group));
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.setConsumeThreadMin(1);
        consumer.setAwaitTerminationMillisWhenShutdown(TIMEOUT_MS);
        consumer.subscribe(topic, "*");
        return consumer;
    }

    static DefaultMQPushConsumer broadcasting(DefaultMQPushConsumer consumer) {
        consumer.setMessageModel(Enum.valueOf(consumer.getMessageModel().getDeclaringClass(), "BROADCASTING"));
        return consumer;
    }

    /** Starts the consumer, and accepts every message. */
    Arrivals start(DefaultMQPushConsumer consumer) throws Exception {
        Arrivals arrivals = new Arrivals();
        consumer.registerMessageListener(arrivals.accepting());
        startListening(consumer);
        return arrivals;
    }

    /** Starts a consumer that already has its listener. */
    void startListening(DefaultMQPushConsumer consumer) throws Exception {
        consumer.start();
        afterTest(consumer::shutdown);
    }

    /** The ids of the topic's queues that the consumer reads, in order. */
    static List<Integer> assigned(DefaultMQPushConsumer consumer, String topic) {
        return consumer.getDefaultMQPushConsumerImpl().getRebalanceImpl().getProcessQueueTable().keySet().stream()
                .filter(queue -> queue.getTopic().equals(topic))
                .map(MessageQueue::getQueueId)
                .sorted()
                .toList();
    }

    /** The consumer's first heartbeat creates the retry topic, which it might otherwise notice 20 s later. */
    void awaitRetryQueue(DefaultMQPushConsumer consumer) throws Exception {
        awaitRoute("%RETRY%" + group);
        await("the consumer reads its retry topic", () -> {
            consumer.getDefaultMQPushConsumerImpl().doRebalance();
            return !assigned(consumer, "%RETRY%" + group).isEmpty();
        });
    }

    void createTopic(int queues) throws Exception {
        createTopic(topic, queues, READ | WRITE);
    }

    static void createTopic(String name, int queues, int permissions) throws Exception {
        ADMIN.createAndUpdateTopicConfig(BROKER, new TopicConfig(name, queues, queues, permissions));
        awaitRoute(name);
    }

    static void awaitRoute(String topic) throws Exception {
        eventually(() -> ADMIN.examineTopicRouteInfo(topic));
    }

    MessageQueue queue(int id) {
        return new MessageQueue(topic, BROKER_NAME, id);
    }

    Message message(String text) {
        return new Message(topic, text.getBytes(UTF_8));
    }

    Message message(String text, String tag) {
        return new Message(topic, tag, text.getBytes(UTF_8));
    }

    /** Sends to the first queue. */
    SendResult send(Message message) throws Exception {
        SendResult result = PRODUCER.send(message, queue(0));
        assertEquals(SendStatus.SEND_OK, result.getSendStatus());
        return result;
    }

    /** Sends to the first queue, and returns once all can be read. RocketMQ indexes a message after it answers. */
    void store(String... texts) throws Exception {
        for (String text : texts) {
            store(message(text));
        }
    }

    SendResult store(Message message) throws Exception {
        SendResult result = send(message);
        await("the message is in its queue", () -> READER.maxOffset(queue(0)) > result.getQueueOffset());
        return result;
    }

    /** Sends the numbers below the count to the queues in turn, and returns them as text. */
    List<String> spread(int count, int queues) throws Exception {
        for (int number = 0; number < count; number++) {
            PRODUCER.send(message(String.valueOf(number)), queue(number % queues));
        }
        return numbers(count);
    }

    static List<String> numbers(int count) {
        return IntStream.range(0, count).mapToObj(String::valueOf).toList();
    }

    /** All that the queue holds now. */
    static List<MessageExt> read(MessageQueue queue) throws Exception {
        List<MessageExt> messages = new ArrayList<>();
        PullResult result = READER.pull(queue, "*", READER.minOffset(queue), 32);
        while (result.getPullStatus() == PullStatus.FOUND) {
            messages.addAll(result.getMsgFoundList());
            result = READER.pull(queue, "*", result.getNextBeginOffset(), 32);
        }
        return messages;
    }

    /** All that the queue holds once it holds at least this many. */
    static List<MessageExt> read(MessageQueue queue, int count) throws Exception {
        await(queue + " holds " + count, () -> READER.maxOffset(queue) >= count);
        return read(queue);
    }

    /** The group's first dead letter. */
    MessageExt deadLetter() throws Exception {
        awaitRoute("%DLQ%" + group);
        return read(new MessageQueue("%DLQ%" + group, BROKER_NAME, 0), 1).get(0);
    }

    /** The group's stored offset in the first queue. */
    long storedOffset() throws Exception {
        return Long.parseLong(Wire.storedOffset(group, topic, 0).getExtFields().get("offset"));
    }

    static String text(Message message) {
        return new String(message.getBody(), UTF_8);
    }

    static List<String> texts(List<? extends Message> messages) {
        return messages.stream().map(Scenario::text).toList();
    }

    static void assertSameItems(List<String> expected, List<String> actual) {
        assertEquals(expected.stream().sorted().toList(), actual.stream().sorted().toList());
    }

    /** Asserts the code of the answer that made the call fail, however the client wrapped it. */
    static void assertRefused(int code, Executable call) {
        Exception failure = assertThrows(Exception.class, call);
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            if (cause instanceof MQBrokerException refusal && refusal.getResponseCode() == code
                    || cause instanceof MQClientException wrapped && wrapped.getResponseCode() == code) {
                return;
            }
        }
        fail("expected the code " + code, failure);
    }

    /** A time that is after everything stored so far, and before everything stored later. */
    static long instantBetween() throws Exception {
        long instant = System.currentTimeMillis() + 1;
        awaitClock(instant + 1);
        return instant;
    }

    static void awaitClock(long epochMs) throws Exception {
        await("the clock has moved on", () -> System.currentTimeMillis() >= epochMs);
    }

    static void await(String what, Callable<Boolean> condition) throws Exception {
        long deadline = System.nanoTime() + DEADLINE.toNanos();
        while (!condition.call()) {
            assertTrue(System.nanoTime() < deadline, "timed out waiting until " + what);
            Thread.sleep(50);
        }
    }

    /** Repeats the checks until they pass. At the deadline their last failure is the test's. */
    static void eventually(Executable checks) throws Exception {
        long deadline = System.nanoTime() + DEADLINE.toNanos();
        while (true) {
            try {
                checks.execute();
                return;
            } catch (Throwable failure) {
                if (System.nanoTime() > deadline) {
                    throw new AssertionError("at the deadline: " + failure, failure);
                }
            }
            Thread.sleep(100);
        }
    }
}
