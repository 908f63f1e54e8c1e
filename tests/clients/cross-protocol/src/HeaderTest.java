import static org.junit.jupiter.api.Assertions.*;

import java.math.BigDecimal;
import java.time.Duration;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Each header keeps its value and its effect in every other protocol. */
class HeaderTest extends CrossScenario {
    @EachDirection
    void correlationTypeAndReplyAddress(Protocol from, Protocol to) throws Exception {
        Client sender = connect(from);
        Client receiver = connect(to);
        Letter sent = Letter.of("order");
        sent.correlationId = "相关:1";
        sent.type = "订单.created";
        sent.replyTo = sender.replyAddress(name + ".replies");
        sender.send(queue, sent);

        Letter received = receiver.subscribe(queue).next();
        assertEquals("相关:1", received.correlationId);
        assertEquals("订单.created", received.type);
        assertEquals(receiver.replyAddress(name + ".replies"), received.replyTo);
    }

    @EachDirection
    void headersLeftUnsetStayUnset(Protocol from, Protocol to) throws Exception {
        Letter received = pass(from, to, Letter.of("bare"));
        assertNull(received.correlationId);
        assertNull(received.type);
        assertNull(received.replyTo);
        assertNull(received.timeToLive);
        assertNull(received.group);
        assertFalse(received.redelivered);
    }

    /** A STOMP sender chooses no id, so the broker does. */
    @ParameterizedTest
    @EnumSource
    void everyProtocolSeesTheSameId(Protocol from) throws Exception {
        Inbox amqp = amqp().subscribe(topic);
        Inbox jms = jms().subscribe(topic);
        Inbox stomp = connect(Protocol.STOMP).subscribe(topic);
        Letter sent = Letter.of("event");
        connect(from).send(topic, sent);

        String id = jms.next().id;
        if (from != Protocol.STOMP) {
            assertEquals(sent.id, id);
        }
        assertEquals(id, amqp.next().id);
        assertEquals(id, stomp.next().id);
    }

    /** JMS clients drop a message whose id they have already seen, and AMQP senders may repeat or omit ids. */
    @Test
    void jmsReceivesEveryAmqpMessageWhateverItsId() throws Exception {
        Inbox inbox = jms().subscribe(queue);
        AmqpClient sender = amqp();
        sender.send(queue, Letter.of("1").with(letter -> letter.id = "order-7"));
        sender.send(queue, Letter.of("2").with(letter -> letter.id = "order-7"));
        sender.publish("", name, null, new byte[] {'3'});
        sender.publish("", name, null, new byte[] {'4'});

        assertEquals("ID:order-7", inbox.next().id);
        assertEquals("2", inbox.next().text());
        assertNotEquals(inbox.next().id, inbox.next().id);
    }

    @EachDirection
    void tagIsTheRoutingKeyAndThePropertyTags(Protocol from, Protocol to) throws Exception {
        Inbox inbox = connect(to).subscribe(topic);
        connect(from).send(topic, Letter.of("event").with(letter -> letter.tag = "已支付.eu"));

        assertEquals("已支付.eu", inbox.next().tag);
    }

    @ParameterizedTest
    @EnumSource(names = {"JMS", "STOMP"})
    void tagSentToAQueueIsTheRoutingKey(Protocol from) throws Exception {
        Letter sent = Letter.of("order").with(letter -> letter.tag = "已支付");

        assertEquals("已支付", pass(from, Protocol.AMQP, sent).tag);
    }

    /** Every dead letter has such headers, in x-death. */
    @ParameterizedTest
    @EnumSource(names = {"JMS", "STOMP"})
    void amqpHeaderTypesThatJmsLacksDoNotSpoilTheMessage(Protocol to) throws Exception {
        Letter sent = Letter.of("order");
        sent.properties.putAll(Map.of(
                "table", Map.of("list", List.of(1, "二")), "price", new BigDecimal("12.34"),
                "time", new Date(1_700_000_000_000L), "raw", new byte[] {0, -1}, "city", "上海"));
        sent.properties.put("void", null);

        Letter received = pass(Protocol.AMQP, to, sent);
        assertEquals("上海", received.properties.get("city"));
        assertEquals("12.34", received.properties.get("price").toString());
        assertTrue(received.properties.get("table").toString().contains("二"));
    }

    @Test
    void correlationIdTooLongForAnAmqpPropertyArrivesWholeInAHeader() throws Exception {
        Letter sent = Letter.of("order").with(letter -> letter.correlationId = "长".repeat(100));

        Letter received = pass(Protocol.JMS, Protocol.AMQP, sent);
        assertNull(received.correlationId);
        assertEquals(sent.correlationId, received.properties.get("x-correlation-id"));
    }

    @Test
    void repeatingJmsScheduleReachesAmqpEachTime() throws Exception {
        Inbox inbox = amqp().subscribe(queue);
        Letter sent = Letter.of("tick");
        sent.properties.putAll(Map.of("AMQ_SCHEDULED_PERIOD", 100L, "AMQ_SCHEDULED_REPEAT", 2));
        jms().send(queue, sent);

        assertEquals(List.of("tick", "tick", "tick"), inbox.texts(3));
    }

    @EachDirection
    void propertiesKeepTheirTypesExceptInStomp(Protocol from, Protocol to) throws Exception {
        Map<String, Object> properties = Map.of(
                "KEYS", "order-1 客户-2", "名字", "a:b\nc\\d", "boolean", true, "byte", (byte) -1, "short", Short.MIN_VALUE,
                "int", Integer.MAX_VALUE, "long", Long.MIN_VALUE, "float", 1.5f, "double", -2.25);
        Letter received = pass(from, to, Letter.of("order").with(letter -> letter.properties.putAll(properties)));

        boolean asText = from == Protocol.STOMP || to == Protocol.STOMP;
        properties.forEach((key, value) ->
                assertEquals(asText ? value.toString() : value, received.properties.get(key), key));
    }

    @EachDirection
    void urgentMessagesComeFirst(Protocol from, Protocol to) throws Exception {
        Client sender = connect(from);
        for (int priority : List.of(4, 0, 9, 5)) {
            sender.send(queue, Letter.of("order").with(letter -> letter.priority = priority));
        }

        Inbox inbox = connect(to).subscribe(queue);
        for (int priority : List.of(9, 5, 4, 0)) {
            assertEquals(priority, inbox.next().priority);
        }
    }

    @EachDirection
    void persistence(Protocol from, Protocol to) throws Exception {
        Inbox inbox = connect(to).subscribe(queue);
        Client sender = connect(from);
        for (boolean persistent : List.of(true, false)) {
            sender.send(queue, Letter.of("order").with(letter -> letter.persistent = persistent));
            assertEquals(persistent, inbox.next().persistent);
        }
    }

    @EachDirection
    void expiredMessageIsWithheldAndALiveOneKeepsItsExpiry(Protocol from, Protocol to) throws Exception {
        Client sender = connect(from);
        sender.send(queue, Letter.of("stale").with(letter -> letter.timeToLive = Duration.ofMillis(100)));
        long expired = System.currentTimeMillis() + 200;
        sender.send(queue, Letter.of("fresh").with(letter -> letter.timeToLive = Duration.ofHours(1)));
        await("the first has expired", () -> System.currentTimeMillis() > expired);

        Letter received = connect(to).subscribe(queue).next();
        assertEquals("fresh", received.text());
        assertEquals(3570, received.timeToLive.toSeconds(), 30.0);
    }

    @EachDirection
    void delayHoldsOnlyItsOwnMessage(Protocol from, Protocol to) throws Exception {
        Inbox inbox = connect(to).subscribe(queue);
        Client sender = connect(from);
        sender.send(queue, Letter.of("tomorrow").with(letter -> letter.delay = Duration.ofDays(1)));
        long sent = System.currentTimeMillis();
        sender.send(queue, Letter.of("soon").with(letter -> letter.delay = Duration.ofSeconds(1)));

        assertEquals("soon", inbox.next().text());
        assertTrue(System.currentTimeMillis() - sent >= 999);
    }

    @ParameterizedTest
    @EnumSource(names = {"JMS", "STOMP"})
    void delayedMessageExchangeHoldsForOtherProtocols(Protocol to) throws Exception {
        AmqpClient sender = amqp();
        sender.channel.exchangeDeclare(name, "x-delayed-message", true, false, Map.of("x-delayed-type", "fanout"));
        Inbox inbox = connect(to).subscribe(topic);
        long sent = System.currentTimeMillis();
        sender.publish(name, "", Letter.of("soon").with(letter -> letter.properties.put("x-delay", 1000)));

        assertEquals("soon", inbox.next().text());
        assertTrue(System.currentTimeMillis() - sent >= 999);
    }

    @EachDirection
    void groupStaysWithOneConsumer(Protocol from, Protocol to) throws Exception {
        Inbox first = connect(to).subscribe(queue);
        Inbox second = connect(to).subscribe(queue);
        Client sender = connect(from);
        List<String> texts = Stream.of(1, 2, 3, 4, 5, 6).map(String::valueOf).toList();
        for (String text : texts) {
            sender.send(queue, Letter.of(text).with(letter -> letter.group = "客户-1"));
        }
        await("all have arrived", () -> first.size() + second.size() == texts.size());

        Inbox owner = first.size() > 0 ? first : second;
        for (String text : texts) {
            Letter received = owner.next();
            assertEquals(List.of(text, "客户-1"), List.of(received.text(), received.group));
        }
    }
}
