import java.time.Duration;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;

/** RocketMQ's gRPC SDK, which reconnects by itself. The topic and the FIFO group have the flow's name. */
final class Grpc implements Protocol {
    private static final ClientServiceProvider SDK = ClientServiceProvider.loadService();
    private static final ClientConfiguration CONFIGURATION =
            ClientConfiguration.newBuilder().setEndpoints(System.getenv("GRPC_ENDPOINT")).build();

    private Producer producer;
    private SimpleConsumer consumer;

    Grpc(String name) throws Exception {
        Remoting.createOrderedTopicAndGroup(name);
    }

    @Override
    public void send(Flow flow, BooleanSupplier goOn) throws Exception {
        if (producer == null) {
            producer = SDK.newProducerBuilder()
                    .setClientConfiguration(CONFIGURATION)
                    .setTopics(flow.name)
                    .setMaxAttempts(1)
                    .build();
        }
        while (goOn.getAsBoolean()) {
            flow.send(body -> producer.send(
                    SDK.newMessageBuilder().setTopic(flow.name).setMessageGroup("all").setBody(body).build()));
        }
    }

    @Override
    public void receive(Flow flow, BooleanSupplier goOn) throws Exception {
        if (consumer == null) {
            consumer = SDK.newSimpleConsumerBuilder()
                    .setClientConfiguration(CONFIGURATION)
                    .setConsumerGroup(flow.name)
                    .setAwaitDuration(Duration.ofSeconds(5))
                    .setSubscriptionExpressions(Map.of(flow.name, FilterExpression.SUB_ALL))
                    .build();
        }
        while (goOn.getAsBoolean()) {
            for (MessageView message : consumer.receive(32, Duration.ofSeconds(10))) {
                byte[] body = new byte[message.getBody().remaining()];
                message.getBody().get(body);
                flow.receive(body, message.getDeliveryAttempt() > 1);
                consumer.ack(message);
            }
        }
    }
}
