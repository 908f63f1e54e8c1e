import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Delivery;
import com.rabbitmq.client.MessageProperties;
import java.io.IOException;
import java.net.URI;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** RabbitMQ's client, on the queue that has the flow's name. */
final class Amqp implements Protocol {
    @Override
    public void send(Flow flow, BooleanSupplier goOn) throws Exception {
        try (Connection connection = connect()) {
            Channel channel = open(connection, flow);
            channel.confirmSelect();
            while (goOn.getAsBoolean()) {
                flow.send(body -> {
                    channel.basicPublish("", flow.name, MessageProperties.PERSISTENT_BASIC, body);
                    channel.waitForConfirmsOrDie();
                });
            }
        }
    }

    @Override
    public void receive(Flow flow, BooleanSupplier goOn) throws Exception {
        try (Connection connection = connect()) {
            Channel channel = open(connection, flow);
            var arrivals = new LinkedBlockingQueue<Delivery>();
            channel.basicQos(100);
            channel.basicConsume(flow.name, (tag, delivery) -> arrivals.add(delivery), tag -> {});
            while (goOn.getAsBoolean()) {
                Delivery delivery = arrivals.poll(200, TimeUnit.MILLISECONDS);
                if (delivery != null) {
                    flow.receive(delivery.getBody(), delivery.getEnvelope().isRedeliver());
                    channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
                } else if (!channel.isOpen()) {
                    throw channel.getCloseReason();
                }
            }
        }
    }

    private static Connection connect() throws Exception {
        URI url = URI.create(System.getenv("AMQP_URL"));
        var factory = new ConnectionFactory();
        factory.setHost(url.getHost());
        factory.setPort(url.getPort());
        factory.setAutomaticRecoveryEnabled(false);
        return factory.newConnection();
    }

    private static Channel open(Connection connection, Flow flow) throws IOException {
        Channel channel = connection.createChannel();
        channel.queueDeclare(flow.name, true, false, false, null);
        return channel;
    }
}
