import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.Message;
import org.apache.rocketmq.client.apis.message.MessageId;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.SendReceipt;
import org.apache.rocketmq.client.apis.producer.Transaction;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Each type of message that a producer sends. */
class GrpcSendTest extends GrpcScenario {
    @ParameterizedTest(name = "plain: {0}")
    @ValueSource(booleans = {false, true})
    void messageArrivesWithAllThatWasSent(boolean withoutTls) throws Exception {
        plain = withoutTls;
        createTopic("NORMAL", 1);
        SendReceipt receipt = sdkProducer()
                .send(letter(TEXT).setTag("已支付").setKeys("order-1", "客户").addProperty("城市", "上海").build());

        MessageView received = receive(simpleConsumer(FilterExpression.SUB_ALL), 1, LONG_LEASE).get(0);
        assertEquals(List.of(topic, TEXT), List.of(received.getTopic(), body(received)));
        assertEquals(receipt.getMessageId(), received.getMessageId());
        assertEquals(Optional.of("已支付"), received.getTag());
        assertEquals(Set.of("order-1", "客户"), Set.copyOf(received.getKeys()));
        assertEquals("上海", received.getProperties().get("城市"));
        assertEquals(1, received.getDeliveryAttempt());
    }

    @Test
    void asynchronousSendsReachAPushConsumerFromEveryQueue() throws Exception {
        createTopic("NORMAL", 4);
        Producer producer = sdkProducer();
        for (var receipt : numbers(40).stream().map(text -> producer.sendAsync(letter(text).build())).toList()) {
            receipt.get();
        }
        assertSameItems(numbers(40), bodies(take(pushConsumer(message -> false), 40)));
    }

    @Test
    void messagesCrossBetweenGrpcAndRemoting() throws Exception {
        createTopic("NORMAL", 1);
        String compressed = TEXT.repeat(1000);
        String remotingId = store(message(compressed, "old")).getMsgId();
        MessageId grpcId = sdkProducer().send(letter(TEXT).setTag("new").build()).getMessageId();

        MessageView old = receive(simpleConsumer(new FilterExpression("old")), 1, LONG_LEASE).get(0);
        assertEquals(List.of(compressed, remotingId), List.of(body(old), old.getMessageId().toString()));
        var fresh = read(queue(0), 2).get(1);
        assertEquals(List.of(TEXT, "new", grpcId.toString()), List.of(text(fresh), fresh.getTags(), fresh.getMsgId()));
    }

    @Test
    void delayedMessageWaitsForItsTime() throws Exception {
        createTopic("DELAY", 1);
        Producer producer = sdkProducer();
        SimpleConsumer consumer = simpleConsumer(FilterExpression.SUB_ALL);
        long due = System.currentTimeMillis() + 4000;
        producer.send(letter("in an hour").setDeliveryTimestamp(due + 3_600_000).build());
        producer.send(letter("soon").setDeliveryTimestamp(due).build());

        List<MessageView> received = receive(consumer, 1, LONG_LEASE);
        // RocketMQ rounds down to a second.
        assertTrue(System.currentTimeMillis() >= due - 1000);
        assertEquals(List.of("soon"), bodies(received));
        assertEquals(Optional.of(due), received.get(0).getDeliveryTimestamp());
    }

    @Test
    void transactionIsCommittedRolledBackOrCheckedBack() throws Exception {
        createTopic("TRANSACTION", 1);
        List<String> checked = new CopyOnWriteArrayList<>();
        Producer producer = closing(producerBuilder()
                .setTransactionChecker(message -> {
                    checked.add(body(message));
                    boolean known = body(message).equals("orphan");
                    return known ? TransactionResolution.COMMIT : TransactionResolution.UNKNOWN;
                })
                .build());
        begin(producer, "rolled back").rollback();
        begin(producer, "undecided");
        begin(producer, "committed").commit();
        begin(producer, "orphan");

        List<MessageView> received = receive(simpleConsumer(FilterExpression.SUB_ALL), 2, LONG_LEASE);
        assertEquals(List.of("committed", "orphan"), bodies(received));
        await("the undecided one is checked too", () -> checked.contains("undecided"));
    }

    @Test
    void bodyOverTheBrokersLimitIsRefused() throws Exception {
        createTopic("NORMAL", 1);
        Producer producer = sdkProducer();
        // The client enforces the limit that the broker's settings gave it.
        Message tooLarge = letter("replaced").setBody(new byte[4_200_000]).build();
        String refusal = assertThrows(Exception.class, () -> producer.send(tooLarge)).getMessage();
        assertTrue(refusal.contains("4194304"), refusal);

        producer.send(letter("replaced").setBody(new byte[3_000_000]).build());
        MessageView received = receive(simpleConsumer(FilterExpression.SUB_ALL), 1, LONG_LEASE).get(0);
        assertEquals(3_000_000, received.getBody().remaining());
    }

    private Transaction begin(Producer producer, String text) throws ClientException {
        Transaction transaction = producer.beginTransaction();
        producer.send(letter(text).build(), transaction);
        return transaction;
    }
}
