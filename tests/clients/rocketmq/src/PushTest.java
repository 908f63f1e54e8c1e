import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.common.UtilAll;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Where a push consumer starts, and how it goes on. */
class PushTest extends Scenario {
    @Test
    void everyGroupGetsEveryMessage() throws Exception {
        createTopic(4);
        DefaultMQPushConsumer other = consumer();
        other.setConsumerGroup(unique("other"));
        List<Arrivals> groups = List.of(start(consumer()), start(other));
        List<String> sent = spread(100, 4);

        for (Arrivals arrivals : groups) {
            assertSameItems(sent, arrivals.texts(100));
        }
    }

    @Test
    void everyBroadcastMemberGetsEveryMessage() throws Exception {
        createTopic(4);
        List<Arrivals> members = List.of(start(broadcasting(consumer())), start(broadcasting(consumer())));
        List<String> sent = spread(20, 4);

        for (Arrivals arrivals : members) {
            assertSameItems(sent, arrivals.texts(20));
        }
    }

    @Test
    void groupGoesOnWhereItStopped() throws Exception {
        createTopic(1);
        store("0", "1");
        DefaultMQPushConsumer first = consumer();
        assertEquals(List.of("0", "1"), start(first).texts(2));
        first.shutdown();
        eventually(() -> assertEquals(2, storedOffset()));
        store("2");

        assertEquals("2", text(start(consumer()).next()));
    }

    /** The broker answers 0 for a group without an offset while the queue's first message is recent. */
    @ParameterizedTest
    @EnumSource(names = {"CONSUME_FROM_FIRST_OFFSET", "CONSUME_FROM_LAST_OFFSET", "CONSUME_FROM_TIMESTAMP"})
    void newGroupReadsAYoungTopicFromItsStart(ConsumeFromWhere where) throws Exception {
        createTopic(1);
        store("early");
        DefaultMQPushConsumer consumer = consumer();
        consumer.setConsumeFromWhere(where);

        assertEquals("early", text(start(consumer).next()));
    }

    /** A broadcast member keeps its offsets to itself, so its setting always applies. */
    @ParameterizedTest
    @CsvSource({"CONSUME_FROM_FIRST_OFFSET, old", "CONSUME_FROM_TIMESTAMP, recent", "CONSUME_FROM_LAST_OFFSET, new"})
    void memberWithoutOffsetsStartsWhereItAsks(ConsumeFromWhere where, String first) throws Exception {
        createTopic(1);
        store("old");
        long second = (System.currentTimeMillis() / 1000 + 1) * 1000;
        awaitClock(second);
        store("recent");
        DefaultMQPushConsumer consumer = broadcasting(consumer());
        consumer.setConsumeFromWhere(where);
        consumer.setConsumeTimestamp(UtilAll.timeMillisToHumanString3(second));
        Arrivals arrivals = start(consumer);
        await("the consumer has its queue", () -> !assigned(consumer, topic).isEmpty());
        send(message("new"));

        assertEquals(first, text(arrivals.next()));
    }

    @Test
    void resetByTimeReplaysToARunningGroup() throws Exception {
        createTopic(1);
        store("0");
        long time = instantBetween();
        store("1", "2");
        Arrivals arrivals = start(consumer());
        assertEquals(numbers(3), arrivals.texts(3));
        eventually(() -> assertEquals(3, storedOffset()));

        assertEquals(Map.of(queue(0), 1L), ADMIN.resetOffsetByTimestamp(topic, group, time, true));
        // RocketMQ applies the reset when the waiting pull ends, which this message brings about.
        send(message("3"));
        assertEquals(List.of("1", "2", "3"), arrivals.texts(3));
    }

    @Test
    void resetByTimeWaitsForAStoppedGroup() throws Exception {
        createTopic(1);
        store("0", "1");
        long time = instantBetween();
        store("2");
        DefaultMQPushConsumer consumer = consumer();
        start(consumer).texts(3);
        consumer.shutdown();
        eventually(() -> assertEquals(3, storedOffset()));

        ADMIN.resetOffsetByTimestamp(topic, group, time, true);
        assertEquals("2", text(start(consumer()).next()));
    }
}
