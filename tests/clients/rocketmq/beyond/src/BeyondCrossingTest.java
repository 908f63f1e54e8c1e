import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import jakarta.jms.MapMessage;
import jakarta.jms.StreamMessage;
import java.io.ByteArrayInputStream;
import java.io.ObjectInputStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Messages between RocketMQ and each other protocol, through a topic of one name. */
@SuppressWarnings("deprecation") // The look-up of the admin client.
class BeyondCrossingTest extends BeyondScenario {
    @BeforeEach
    void oneQueue() throws Exception {
        createTopic(1);
    }

    @ParameterizedTest
    @EnumSource
    void headersReachRocketMq(Protocol from) throws Exception {
        Client sender = connect(from);
        Letter sent = Letter.of(TEXT);
        sent.tag = "已支付";
        sent.correlationId = "相关:1";
        sent.type = "订单.created";
        sent.replyTo = sender.replyAddress("replies");
        sent.group = "客户-1";
        sent.properties.putAll(Map.of("KEYS", "order-1 客户", "城市", "上海", "count", 7, "paid", true, "price", 9.5));
        sender.send(shared, sent);

        MessageExt received = first();
        assertEquals(List.of(TEXT, "已支付"), List.of(text(received), received.getTags()));
        assertEquals("order-1 客户", received.getKeys());
        Map.of("CORRELATION_ID", "相关:1", "TYPE", "订单.created", "REPLY_TO", "replies", "__SHARDINGKEY", "客户-1",
                        "城市", "上海", "count", "7", "paid", "true", "price", "9.5")
                .forEach((name, value) -> assertEquals(value, received.getProperty(name), name));
        // A STOMP sender chooses no id.
        if (from != Protocol.STOMP) {
            assertEquals(sent.id, received.getMsgId());
        }
        assertEquals(List.of(TEXT), texts(ADMIN.queryMessage(topic, "客户", 32, 0, Long.MAX_VALUE).getMessageList()));
    }

    @ParameterizedTest
    @EnumSource
    void headersLeaveRocketMq(Protocol to) throws Exception {
        Client receiver = connect(to);
        Inbox inbox = receiver.subscribe(shared);
        Message sent = new Message(topic, "已支付", "order-1 客户", TEXT.getBytes(UTF_8));
        Map.of("CORRELATION_ID", "相关:1", "TYPE", "订单.created", "REPLY_TO", "replies", "__SHARDINGKEY", "客户-1",
                        "contentType", "text/plain", "count", "7")
                .forEach((name, value) -> MessageAccessor.putProperty(sent, name, value));
        String id = send(sent).getMsgId();

        Letter received = inbox.next();
        assertEquals(List.of(TEXT, "已支付", "客户-1"), List.of(received.text(), received.tag, received.group));
        assertEquals(List.of("相关:1", "订单.created"), List.of(received.correlationId, received.type));
        assertEquals(receiver.replyAddress("replies"), received.replyTo);
        assertEquals("order-1 客户", received.properties.get("KEYS"));
        assertEquals("7", received.properties.get("count"));
        // JMS puts "ID:" before any id that lacks it.
        assertEquals(id, received.id.replaceFirst("^ID:", ""));
        assertTrue(received.isText && received.persistent);
    }

    @ParameterizedTest
    @EnumSource
    void bytesPassBothWays(Protocol other) throws Exception {
        byte[] body = {0, -1, '\n', 1, 2};
        Client client = connect(other);
        client.send(shared, Letter.of(body));
        assertArrayEquals(body, first().getBody());

        Inbox inbox = client.subscribe(shared);
        send(new Message(topic, body));
        Letter received = inbox.next();
        assertArrayEquals(body, received.body);
        assertFalse(received.isText);
    }

    @ParameterizedTest
    @EnumSource
    void compressedBodyIsInflatedForEveryOtherProtocol(CompressionType codec) throws Exception {
        List<Inbox> inboxes = new ArrayList<>();
        for (Protocol to : Protocol.values()) {
            inboxes.add(connect(to).subscribe(shared));
        }
        DefaultMQProducer producer = producer();
        producer.setCompressType(codec);
        start(producer).send(message(TEXT.repeat(1000)));

        for (Inbox inbox : inboxes) {
            assertEquals(TEXT.repeat(1000), inbox.next().text());
        }
    }

    @Test
    void jmsBodiesArriveAsJsonOrStayOpaque() throws Exception {
        JmsClient jms = (JmsClient) connect(Protocol.JMS);
        MapMessage map = jms.session.createMapMessage();
        map.setInt("数量", 7);
        StreamMessage stream = jms.session.createStreamMessage();
        stream.writeBoolean(true);
        stream.writeString("茶");
        jms.send(shared, map);
        jms.send(shared, stream);
        jms.connection.setUseCompression(true);
        jms.send(shared, Letter.of(TEXT.repeat(100)));
        jms.send(shared, jms.session.createObjectMessage(TEXT));

        List<MessageExt> received = read(queue(0), 4);
        assertEquals(List.of("{\"数量\":7}", "[true,\"茶\"]", TEXT.repeat(100)), texts(received.subList(0, 3)));
        assertEquals(TEXT, new ObjectInputStream(new ByteArrayInputStream(received.get(3).getBody())).readObject());
    }

    @ParameterizedTest
    @EnumSource
    void delayHoldsAMessageBothWays(Protocol other) throws Exception {
        Client client = connect(other);
        long sent = System.currentTimeMillis();
        client.send(shared, Letter.of("in").with(letter -> letter.delay = Duration.ofSeconds(1)));
        assertEquals("in", text(first()));
        assertTrue(System.currentTimeMillis() - sent >= 999);

        Inbox inbox = client.subscribe(shared);
        Message out = message("out");
        out.setDelayTimeLevel(1);
        sent = System.currentTimeMillis();
        send(out);
        assertEquals("out", inbox.next().text());
        assertTrue(System.currentTimeMillis() - sent >= 999);
    }

    @ParameterizedTest
    @EnumSource
    void orderingGroupStaysInOneQueue(Protocol from) throws Exception {
        createTopic(4);
        Client sender = connect(from);
        for (String text : numbers(8)) {
            sender.send(shared, Letter.of(text).with(letter -> letter.group = "客户-1"));
        }
        List<List<String>> queues = new ArrayList<>();
        for (int id = 0; id < 4; id++) {
            queues.add(texts(read(queue(id))));
        }
        assertTrue(queues.contains(numbers(8)), queues.toString());
    }

    @Test
    void boundQueueGetsOnlyItsTagAndOnlyWhatIsCommitted() throws Exception {
        AmqpClient amqp = (AmqpClient) connect(Protocol.AMQP);
        Inbox inbox = amqp.consume(amqp.bind(topic, "paid"));
        Transactions transactions = new Transactions(group, LocalTransactionState.UNKNOW);
        start(transactions.producer);
        send(message("other tag", "new"));
        transactions.send(message("rolled back", "paid"), LocalTransactionState.ROLLBACK_MESSAGE);
        transactions.send(message("committed", "paid"), LocalTransactionState.COMMIT_MESSAGE);

        assertEquals("committed", inbox.next().text());
    }

    @Test
    void sqlFilterReadsTheTypedHeadersOfAmqp() throws Exception {
        Client amqp = connect(Protocol.AMQP);
        for (int price : List.of(5, 50)) {
            amqp.send(shared, Letter.of("costs " + price).with(letter -> letter.properties.put("price", price)));
        }
        DefaultMQPushConsumer consumer = consumer();
        consumer.subscribe(topic, MessageSelector.bySql("price > 10"));
        assertEquals("costs 50", text(start(consumer).next()));
    }

    @Test
    void messageThatRocketMqCannotCarryIsDeadLettered() throws Exception {
        AmqpClient amqp = (AmqpClient) connect(Protocol.AMQP);
        amqp.send(shared, Letter.of(topic).with(letter -> letter.properties.put("separator", "a\u0002b")));
        amqp.send(shared, Letter.of("next"));

        assertEquals("next", text(start(consumer()).next()));
        assertEquals(topic, connect(Protocol.JMS).subscribe(Address.queue("ActiveMQ.DLQ")).next().text());
    }

    private MessageExt first() throws Exception {
        return read(queue(0), 1).get(0);
    }
}
