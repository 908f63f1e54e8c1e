import static org.junit.jupiter.api.Assertions.*;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.FilterExpressionType;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Filters, invisible time, retries and FIFO groups. */
class GrpcReceiveTest extends GrpcScenario {
    private static final Duration SHORTEST_LEASE = Duration.ofSeconds(10);

    @ParameterizedTest
    @CsvSource({"TAG, paid || sent", "SQL92, price > 1"})
    void brokerFilters(FilterExpressionType type, String expression) throws Exception {
        createTopic("NORMAL", 1);
        Producer producer = sdkProducer();
        List<String> tags = List.of("new", "lost", "paid", "sent");
        for (String tag : tags) {
            producer.send(letter(tag).setTag(tag).addProperty("price", String.valueOf(tags.indexOf(tag))).build());
        }
        SimpleConsumer consumer = simpleConsumer(new FilterExpression(expression, type));

        assertEquals(List.of("paid", "sent"), bodies(receive(consumer, 2, LONG_LEASE)));
    }

    @Test
    void badFilterAndTooShortALeaseAreRefused() throws Exception {
        createTopic("NORMAL", 1);
        SimpleConsumer consumer = simpleConsumer(FilterExpression.SUB_ALL);
        assertStatus(40011, () -> consumer.receive(1, Duration.ofSeconds(1)));

        SimpleConsumer mistaken = simpleConsumer(new FilterExpression("price >", FilterExpressionType.SQL92));
        assertThrows(ClientException.class, () -> mistaken.receive(1, LONG_LEASE));
    }

    @Test
    void onlyAnUnacknowledgedMessageReturnsAfterItsInvisibleTime() throws Exception {
        SimpleConsumer consumer = consumerOf("done", "forgotten");
        long asked = System.currentTimeMillis();
        List<MessageView> leased = receive(consumer, 2, SHORTEST_LEASE);
        consumer.ack(leased.get(0));

        List<MessageView> again = receive(consumer, 1, LONG_LEASE);
        assertTrue(System.currentTimeMillis() - asked >= 9000);
        assertEquals(List.of("forgotten"), bodies(again));
        assertEquals(List.of(topic, 2), List.of(again.get(0).getTopic(), again.get(0).getDeliveryAttempt()));
        assertStatus(40013, () -> consumer.ack(leased.get(1)));
        consumer.ack(again.get(0));
    }

    @Test
    void invisibleTimeCanBeExtendedAndShortened() throws Exception {
        SimpleConsumer consumer = consumerOf("extended", "shortened", "unchanged");
        List<MessageView> leased = receive(consumer, 3, SHORTEST_LEASE);
        consumer.changeInvisibleDuration(leased.get(0), LONG_LEASE);
        consumer.changeInvisibleDuration(leased.get(1), Duration.ofSeconds(1));

        assertEquals(List.of("shortened", "unchanged"), bodies(receive(consumer, 2, LONG_LEASE)));
        consumer.ack(leased.get(0));
    }

    @Test
    void messageThatASimpleConsumerKeepsReturningIsDeadLettered() throws Exception {
        createGroup(false, 1);
        SimpleConsumer consumer = consumerOf("poison");
        for (int attempt = 1; attempt <= 2; attempt++) {
            MessageView message = receive(consumer, 1, LONG_LEASE).get(0);
            assertEquals(attempt, message.getDeliveryAttempt());
            consumer.changeInvisibleDuration(message, Duration.ofSeconds(1));
        }
        eventually(() -> {
            assertEquals(List.of(), consumer.receive(1, LONG_LEASE));
            ADMIN.examineTopicRouteInfo("%DLQ%" + group);
        });
        assertEquals("poison", text(deadLetter()));
    }

    @Test
    void messageThatAPushConsumerFailsIsRetriedThenDeadLettered() throws Exception {
        createTopic("NORMAL", 1);
        createGroup(false, 1);
        sdkProducer().send(letter("poison").build());

        List<MessageView> attempts = take(pushConsumer(message -> true), 2);
        assertEquals(List.of(1, 2), attempts.stream().map(MessageView::getDeliveryAttempt).toList());
        assertEquals("poison", text(deadLetter()));
    }

    @Test
    void slowPushConsumerKeepsItsMessagePastTheFirstLease() throws Exception {
        sendInOrder("slow", "next");
        BlockingQueue<MessageView> arrivals = pushConsumer(message -> {
            // The work itself takes this long.
            assertDoesNotThrow(() -> Thread.sleep(body(message).equals("slow") ? 35_000 : 0));
            return false;
        });
        assertEquals("slow", body(take(arrivals, 1).get(0)));
        MessageView next = arrivals.poll(2, TimeUnit.MINUTES);
        assertEquals(List.of("next", 1), List.of(body(next), next.getDeliveryAttempt()));
    }

    @Test
    void fifoGroupGetsNothingMoreUntilItAcknowledges() throws Exception {
        sendInOrder("first", "second");
        SimpleConsumer consumer = simpleConsumer(FilterExpression.SUB_ALL);
        List<MessageView> first = consumer.receive(1, LONG_LEASE);
        assertEquals(List.of("first"), bodies(first));
        assertEquals(Optional.of("客户-1"), first.get(0).getMessageGroup());
        assertEquals(List.of(), consumer.receive(1, LONG_LEASE));

        consumer.ack(first.get(0));
        assertEquals(List.of("second"), bodies(receive(consumer, 1, LONG_LEASE)));
    }

    @Test
    void fifoPushConsumerKeepsTheOrderPastADeadLetter() throws Exception {
        sendInOrder("first", "poison", "last");
        BlockingQueue<MessageView> arrivals = pushConsumer(message -> body(message).equals("poison"));

        assertEquals(List.of("first", "poison", "poison", "last"), bodies(take(arrivals, 4)));
        assertEquals("poison", text(deadLetter()));
    }

    private SimpleConsumer consumerOf(String... texts) throws Exception {
        createTopic("NORMAL", 1);
        store(texts);
        return simpleConsumer(FilterExpression.SUB_ALL);
    }

    private void sendInOrder(String... texts) throws Exception {
        createTopic("FIFO", 1);
        createGroup(true, 1);
        Producer producer = sdkProducer();
        for (String text : texts) {
            producer.send(letter(text).setMessageGroup("客户-1").build());
        }
    }

    private static void assertStatus(int code, Executable call) {
        String message = assertThrows(ClientException.class, call).getMessage();
        assertTrue(message.contains("response-code=" + code), message);
    }
}
