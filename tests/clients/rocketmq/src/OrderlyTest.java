import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.Test;

/** Queue locks, and the consumers that rely on them. */
class OrderlyTest extends Scenario {
    @Test
    void lockHasOneOwnerInEachGroup() throws Exception {
        createTopic(2);
        assertTrue(lock(group, "first", 0));
        assertTrue(lock(group, "first", 0), "its owner renews it");
        assertFalse(lock(group, "second", 0));
        assertTrue(lock(group, "second", 1));
        assertTrue(lock(unique("other"), "second", 0));

        request(Wire.UNLOCK, group, "second", 0);
        assertFalse(lock(group, "second", 0), "only its owner releases it");
        request(Wire.UNLOCK, group, "first", 0);
        assertTrue(lock(group, "second", 0));
    }

    @Test
    void eachQueueIsConsumedInOrder() throws Exception {
        createTopic(4);
        spread(80, 4);
        Arrivals arrivals = orderly(consumer(), message -> false);

        int[] next = {0, 1, 2, 3};
        for (int count = 0; count < 80; count++) {
            MessageExt message = arrivals.next();
            assertEquals(String.valueOf(next[message.getQueueId()]), text(message));
            next[message.getQueueId()] += 4;
        }
        assertFalse(lock(group, "intruder", 0));
    }

    @Test
    void failingMessageHoldsItsQueueUntilItIsDeadLettered() throws Exception {
        createTopic(1);
        store("poison", "next");
        DefaultMQPushConsumer consumer = consumer();
        consumer.setMaxReconsumeTimes(2);
        Arrivals arrivals = orderly(consumer, message -> text(message).equals("poison"));

        assertEquals(List.of("poison", "poison", "poison", "next"), arrivals.texts(4));
        assertEquals("poison", text(deadLetter()));
    }

    private Arrivals orderly(DefaultMQPushConsumer consumer, Predicate<MessageExt> fails) throws Exception {
        Arrivals arrivals = new Arrivals();
        consumer.registerMessageListener(arrivals.orderly(fails));
        startListening(consumer);
        return arrivals;
    }

    private boolean lock(String group, String client, int queue) throws Exception {
        return new String(request(Wire.LOCK, group, client, queue).getBody(), UTF_8).contains(topic);
    }

    private RemotingCommand request(int code, String group, String client, int queue) throws Exception {
        String body = """
                {"consumerGroup":"%s","clientId":"%s","mqSet":[{"brokerName":"%s","queueId":%d,"topic":"%s"}]}"""
                .formatted(group, client, BROKER_NAME, queue, topic);
        return Wire.call(BROKER, code, Map.of(), body.getBytes(UTF_8));
    }
}
