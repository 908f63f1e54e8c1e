import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import com.rabbitmq.client.*;
import com.rabbitmq.client.impl.LongStringHelper;
import java.io.IOException;
import java.math.BigDecimal;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** RabbitMQ's own Java client. */
class JavaClientTest extends RabbitScenario {
    private Connection connection;
    private Channel channel;

    @BeforeEach
    void connectAndDeclare() throws Exception {
        connection = factory().newConnection();
        cleanUp.push(connection);
        channel = connection.createChannel();
        channel.queueDeclare(name, true, false, false, null);
    }

    @Test
    void pipelinedPublishesAreEachConfirmedOnceAndDeliveredInOrder() throws Exception {
        List<String> texts = IntStream.range(0, 3000).mapToObj(Integer::toString).toList();
        NavigableSet<Long> unconfirmed = new ConcurrentSkipListSet<>();
        BlockingQueue<String> faults = new LinkedBlockingQueue<>();
        channel.confirmSelect();
        channel.addConfirmListener((number, multiple) -> {
            if (!unconfirmed.remove(number)) {
                faults.add("unexpected ack " + number);
            }
            if (multiple) {
                unconfirmed.headSet(number).clear();
            }
        }, (number, multiple) -> faults.add("nack " + number));
        for (String text : texts) {
            unconfirmed.add(channel.getNextPublishSeqNo());
            publish(channel, name, text);
        }
        channel.waitForConfirmsOrDie(DEADLINE.toMillis());

        assertEquals(Set.of(), unconfirmed);
        assertEquals(List.of(), List.copyOf(faults));
        assertEquals(texts, take(consume(connection.createChannel()), texts.size()));
    }

    @Test
    void propertiesAndEveryHeaderTypeArriveUnchanged() throws Exception {
        Map<String, Object> headers = new HashMap<>(Map.of(
                "boolean", true, "byte", (byte) -1, "short", Short.MIN_VALUE, "int", Integer.MAX_VALUE,
                "long", Long.MIN_VALUE, "float", 1.5f, "double", -2.25e300, "decimal", new BigDecimal("12.34"),
                "time", new Date(1_700_000_000_000L), "文本", LongStringHelper.asLongString("消息")));
        headers.put("void", null);
        headers.put("nested", Map.of("list", List.of(1, Map.of("deep", false))));
        AMQP.BasicProperties sent = new AMQP.BasicProperties.Builder()
                .contentType("text/plain").contentEncoding("identity").headers(headers).deliveryMode(2).priority(3)
                .correlationId("相关").replyTo("replies").expiration("600000").messageId("id-1")
                .timestamp(new Date(1_700_000_000_000L)).type("order").userId("guest").appId("shop").build();
        channel.confirmSelect();
        channel.basicPublish("", name, sent, new byte[0]);
        channel.waitForConfirmsOrDie(DEADLINE.toMillis());

        assertEquals(sent, channel.basicGet(name, true).getProps());
    }

    @ParameterizedTest
    @ValueSource(ints = {8192, 131_072})
    void largeBodyCrossesFramesOfAnySize(int frameMax) throws Exception {
        byte[] body = new byte[5_000_001];
        new Random(frameMax).nextBytes(body);
        ConnectionFactory factory = factory();
        factory.setRequestedFrameMax(frameMax);
        try (Connection framed = factory.newConnection()) {
            Channel sender = framed.createChannel();
            sender.confirmSelect();
            sender.basicPublish("", name, MessageProperties.PERSISTENT_BASIC, body);
            sender.waitForConfirmsOrDie(DEADLINE.toMillis());
            assertArrayEquals(body, sender.basicGet(name, false).getBody());
        }
        await("the message is back", () -> channel.messageCount(name) == 1);
        assertArrayEquals(body, channel.basicGet(name, true).getBody());
    }

    @Test
    void channelsOnManyThreadsShareAConnectionAndKeepTheirOwnOrder() throws Exception {
        List<String> numbers = IntStream.range(0, 100).mapToObj(Integer::toString).toList();
        List<Callable<Void>> publishers = IntStream.range(0, 10).<Callable<Void>>mapToObj(publisher -> () -> {
            try (Channel own = connection.createChannel()) {
                for (String number : numbers) {
                    publish(own, name, publisher + ":" + number);
                }
            }
            return null;
        }).toList();
        ExecutorService threads = Executors.newCachedThreadPool();
        cleanUp.push(threads::shutdown);
        for (Future<Void> publisher : threads.invokeAll(publishers)) {
            publisher.get();
        }

        List<String> received = take(consume(channel), 1000);
        for (int publisher = 0; publisher < publishers.size(); publisher++) {
            String prefix = publisher + ":";
            assertEquals(numbers, received.stream().filter(text -> text.startsWith(prefix))
                    .map(text -> text.substring(prefix.length())).toList());
        }
    }

    @Test
    void unroutableMandatoryMessageReturnsBeforeItsConfirm() throws Exception {
        BlockingQueue<Return> returns = new LinkedBlockingQueue<>();
        channel.addReturnListener(returns::add);
        channel.confirmSelect();
        channel.basicPublish("amq.direct", name, true, MessageProperties.PERSISTENT_BASIC, "lost".getBytes(UTF_8));
        channel.waitForConfirmsOrDie(DEADLINE.toMillis());

        Return returned = returns.remove();
        assertEquals(AMQP.NO_ROUTE, returned.getReplyCode());
        assertEquals(name, returned.getRoutingKey());
        assertEquals("lost", new String(returned.getBody(), UTF_8));
    }

    @Test
    void transactionPublishesOnlyWhatItCommits() throws Exception {
        channel.txSelect();
        publish(channel, name, "rolled back");
        channel.txRollback();
        publish(channel, name, "committed");
        assertEquals(0, channel.messageCount(name));
        channel.txCommit();

        assertEquals("committed", next(consume(connection.createChannel())));
    }

    @Test
    void rpcClientGetsItsAnswerThroughDirectReplyTo() throws Exception {
        channel.basicConsume(name, true, (tag, request) -> {
            AMQP.BasicProperties asked = request.getProperties();
            AMQP.BasicProperties reply =
                    new AMQP.BasicProperties.Builder().correlationId(asked.getCorrelationId()).build();
            channel.basicPublish("", asked.getReplyTo(), reply, ("re: " + text(request)).getBytes(UTF_8));
        }, tag -> { });
        RpcClient client = new RpcClient(new RpcClientParams()
                .channel(connection.createChannel()).exchange("").routingKey(name).timeout((int) DEADLINE.toMillis()));

        assertEquals("re: 一", client.stringCall("一"));
        assertEquals("re: 二", client.stringCall("二"));
    }

    @Test
    void consumerHearsThatItsQueueWasDeleted() throws Exception {
        BlockingQueue<String> cancelled = new LinkedBlockingQueue<>();
        String tag = channel.basicConsume(name, true, (ignored, delivery) -> { }, (CancelCallback) cancelled::add);
        connection.createChannel().queueDelete(name);

        assertEquals(tag, next(cancelled));
    }

    @Test
    void channelErrorNamesItsMethodAndSparesTheConnection() throws Exception {
        IOException error = assertThrows(IOException.class, () -> channel.queueDeclare(name, true, false, true, null));
        ShutdownSignalException signal = assertInstanceOf(ShutdownSignalException.class, error.getCause());
        AMQP.Channel.Close close = assertInstanceOf(AMQP.Channel.Close.class, signal.getReason());

        assertEquals(List.of(406, 50, 10), List.of(close.getReplyCode(), close.getClassId(), close.getMethodId()));
        assertEquals(0, connection.createChannel().messageCount(name));
    }

    @Test
    void wrongPasswordIsAnAuthenticationFailure() throws Exception {
        ConnectionFactory factory = factory();
        factory.setPassword("wrong");
        assertThrows(AuthenticationFailureException.class, factory::newConnection);
    }

    private BlockingQueue<String> consume(Channel consumer) throws IOException {
        BlockingQueue<String> inbox = new LinkedBlockingQueue<>();
        consumer.basicQos(50);
        consumer.basicConsume(name, false, (tag, delivery) -> {
            consumer.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
            inbox.add(text(delivery));
        }, tag -> { });
        return inbox;
    }
}
