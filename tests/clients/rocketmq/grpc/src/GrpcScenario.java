import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import java.io.Closeable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageBuilder;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.ProducerBuilder;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.remoting.protocol.subscription.CustomizedRetryPolicy;
import org.apache.rocketmq.remoting.protocol.subscription.GroupRetryPolicy;
import org.apache.rocketmq.remoting.protocol.subscription.SubscriptionGroupConfig;

/** Adds the gRPC SDK's clients. Topics and groups are made as with RocketMQ, through the admin client. */
abstract class GrpcScenario extends Scenario {
    static final ClientServiceProvider SDK = ClientServiceProvider.loadService();
    static final Duration LONG_LEASE = Duration.ofMinutes(10);

    /** The SDK's default is TLS. */
    boolean plain;

    ClientConfiguration configuration() {
        var builder = ClientConfiguration.newBuilder()
                .setEndpoints(System.getenv("GRPC_ENDPOINT"))
                .setRequestTimeout(Duration.ofMillis(TIMEOUT_MS));
        return (plain ? builder.enableSsl(false) : builder).build();
    }

    void createTopic(String type, int queues) throws Exception {
        TopicConfig config = new TopicConfig(topic, queues, queues, READ | WRITE);
        config.setAttributes(Map.of("+message.type", type));
        ADMIN.createAndUpdateTopicConfig(BROKER, config);
        awaitRoute(topic);
    }

    /** A group whose retries come after a second. */
    void createGroup(boolean fifo, int retries) throws Exception {
        CustomizedRetryPolicy everySecond = new CustomizedRetryPolicy();
        everySecond.setNext(new long[] {1000, 1000, 1000, 1000, 1000});
        GroupRetryPolicy policy = new GroupRetryPolicy();
        policy.setCustomizedRetryPolicy(everySecond);
        SubscriptionGroupConfig config = new SubscriptionGroupConfig();
        config.setGroupName(group);
        config.setConsumeMessageOrderly(fifo);
        config.setRetryMaxTimes(retries);
        config.setGroupRetryPolicy(policy);
        ADMIN.createAndUpdateSubscriptionGroupConfig(BROKER, config);
    }

    Producer sdkProducer() throws ClientException {
        return closing(producerBuilder().build());
    }

    ProducerBuilder producerBuilder() {
        return SDK.newProducerBuilder().setClientConfiguration(configuration()).setTopics(topic).setMaxAttempts(1);
    }

    MessageBuilder letter(String text) {
        return SDK.newMessageBuilder().setTopic(topic).setBody(text.getBytes(UTF_8));
    }

    SimpleConsumer simpleConsumer(FilterExpression filter) throws ClientException {
        return closing(SDK.newSimpleConsumerBuilder()
                .setClientConfiguration(configuration())
                .setConsumerGroup(group)
                .setAwaitDuration(Duration.ofSeconds(5))
                .setSubscriptionExpressions(Map.of(topic, filter))
                .build());
    }

    /** Starts a push consumer, and returns what its listener is given. */
    BlockingQueue<MessageView> pushConsumer(Predicate<MessageView> fails) throws ClientException {
        BlockingQueue<MessageView> arrivals = new LinkedBlockingQueue<>();
        closing(SDK.newPushConsumerBuilder()
                .setClientConfiguration(configuration())
                .setConsumerGroup(group)
                .setSubscriptionExpressions(Map.of(topic, FilterExpression.SUB_ALL))
                .setMessageListener(message -> {
                    arrivals.add(message);
                    return fails.test(message) ? ConsumeResult.FAILURE : ConsumeResult.SUCCESS;
                })
                .build());
        return arrivals;
    }

    /** Receives until it has at least this many, and acknowledges none. */
    static List<MessageView> receive(SimpleConsumer consumer, int count, Duration lease) throws Exception {
        List<MessageView> messages = new ArrayList<>();
        await(count + " are received", () -> {
            messages.addAll(consumer.receive(32, lease));
            return messages.size() >= count;
        });
        return messages;
    }

    static List<MessageView> take(BlockingQueue<MessageView> arrivals, int count) throws Exception {
        await(count + " have arrived", () -> arrivals.size() >= count);
        return Stream.generate(arrivals::remove).limit(count).toList();
    }

    static List<String> bodies(List<MessageView> messages) {
        return messages.stream().map(GrpcScenario::body).toList();
    }

    static String body(MessageView message) {
        return UTF_8.decode(message.getBody()).toString();
    }

    /** Closes the client after the test, without waiting: a consumer first sits out its long poll. */
    <C extends Closeable> C closing(C client) {
        afterTest(() -> {
            Thread closer = new Thread(() -> assertDoesNotThrow(client::close));
            closer.setDaemon(true);
            closer.start();
        });
        return client;
    }
}
