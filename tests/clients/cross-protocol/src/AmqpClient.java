import com.rabbitmq.client.*;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;

/** RabbitMQ's Java client. It declares what it uses, before or after other protocols have used the same name. */
final class AmqpClient implements Client {
    final Connection connection;
    final Channel channel;

    AmqpClient() throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(System.getenv("AMQP_URL"));
        factory.setAutomaticRecoveryEnabled(false);
        connection = factory.newConnection();
        channel = connection.createChannel();
        channel.confirmSelect();
    }

    @Override
    public void send(Address to, Letter letter) throws Exception {
        declare(to);
        if (to.isTopic()) {
            publish(to.name(), Objects.requireNonNullElse(letter.tag, ""), letter);
        } else {
            publish("", to.name(), letter);
        }
    }

    @Override
    public Inbox subscribe(Address from, String selector) throws Exception {
        declare(from);
        String queue = from.isTopic() ? bind(from.name(), "#") : from.name();
        return consume(queue, true, selector == null ? Map.of() : Map.of("x-selector", selector));
    }

    @Override
    public Inbox borrow(Address from) throws Exception {
        declare(from);
        return consume(from.name(), false, Map.of());
    }

    @Override
    public Inbox request(Address to, Letter letter) throws Exception {
        return request(to, letter, channel.queueDeclare().getQueue());
    }

    Inbox request(Address to, Letter letter, String replyQueue) throws Exception {
        Inbox replies = consume(replyQueue);
        letter.replyTo = replyQueue;
        send(to, letter);
        return replies;
    }

    @Override
    public void reply(Letter request, Letter answer) throws Exception {
        publish("", (String) request.replyTo, answer);
    }

    @Override
    public Object replyAddress(String queue) {
        return queue;
    }

    @Override
    public void close() {
        connection.abort();
    }

    /** Binds a new temporary queue and returns its name. */
    String bind(String exchange, String key) throws IOException {
        String queue = channel.queueDeclare().getQueue();
        channel.queueBind(queue, exchange, key);
        return queue;
    }

    Inbox consume(String queue) throws IOException {
        return consume(queue, true, Map.of());
    }

    void publish(String exchange, String key, Letter letter) throws Exception {
        // JMS puts "ID:" before any id that lacks it, so one that has it reads the same everywhere.
        letter.id = Objects.requireNonNullElse(letter.id, "ID:" + UUID.randomUUID());
        publish(exchange, key, properties(letter), letter.body);
    }

    void publish(String exchange, String key, AMQP.BasicProperties properties, byte[] body) throws Exception {
        channel.basicPublish(exchange, key, properties, body);
        channel.waitForConfirmsOrDie(Inbox.DEADLINE_MS);
    }

    private void declare(Address address) throws IOException {
        if (address.isTopic()) {
            channel.exchangeDeclare(address.name(), "topic", true);
        } else {
            channel.queueDeclare(address.name(), true, false, false, Map.of("x-max-priority", 9));
        }
    }

    private Inbox consume(String queue, boolean autoAck, Map<String, Object> arguments) throws IOException {
        Inbox inbox = new Inbox();
        channel.basicConsume(queue, autoAck, arguments, (tag, delivery) -> inbox.add(() -> read(delivery)), tag -> { });
        return inbox;
    }

    private static AMQP.BasicProperties properties(Letter letter) {
        Map<String, Object> headers = new HashMap<>(letter.properties);
        if (letter.group != null) {
            headers.put("JMSXGroupID", letter.group);
        }
        if (letter.delay != null) {
            headers.put("x-deliver-after", letter.delay.toMillis());
        }
        return new AMQP.BasicProperties.Builder()
                .contentType(letter.isText ? "text/plain" : null)
                .messageId(letter.id)
                .correlationId(letter.correlationId)
                .type(letter.type)
                .replyTo((String) letter.replyTo)
                .priority(letter.priority)
                .deliveryMode(letter.persistent ? 2 : 1)
                .expiration(letter.timeToLive == null ? null : Long.toString(letter.timeToLive.toMillis()))
                .headers(headers)
                .build();
    }

    private static Letter read(Delivery delivery) {
        AMQP.BasicProperties properties = delivery.getProperties();
        Letter letter = Letter.of(delivery.getBody());
        letter.isText = "text/plain".equals(properties.getContentType());
        letter.id = properties.getMessageId();
        letter.tag = delivery.getEnvelope().getRoutingKey();
        letter.correlationId = properties.getCorrelationId();
        letter.type = properties.getType();
        letter.replyTo = properties.getReplyTo();
        letter.priority = Objects.requireNonNullElse(properties.getPriority(), 4);
        letter.persistent = Objects.equals(properties.getDeliveryMode(), 2);
        letter.redelivered = delivery.getEnvelope().isRedeliver();
        if (properties.getExpiration() != null) {
            letter.timeToLive = Duration.ofMillis(Long.parseLong(properties.getExpiration()));
        }
        if (properties.getHeaders() != null) {
            properties.getHeaders().forEach((name, value) ->
                    letter.properties.put(name, value instanceof LongString ? value.toString() : value));
        }
        letter.group = (String) letter.properties.get("JMSXGroupID");
        return letter;
    }
}
