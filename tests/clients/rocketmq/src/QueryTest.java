import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Look-up by key and by either id. */
@SuppressWarnings("deprecation") // The look-ups of the producer and the admin client.
class QueryTest extends Scenario {
    @BeforeEach
    void oneQueue() throws Exception {
        createTopic(1);
    }

    @Test
    void eachOfSeveralKeysFindsItsMessages() throws Exception {
        store(keyed("first", "order-1 客户"));
        store(keyed("second", "order-2 客户"));

        eventually(() -> assertSameItems(List.of("first", "second"), find("客户", 0, Long.MAX_VALUE)));
        assertEquals(List.of("first"), find("order-1", 0, Long.MAX_VALUE));
        assertThrows(MQClientException.class, () -> find("order", 0, Long.MAX_VALUE));
    }

    @Test
    void keyIsLookedUpInOneTopic() throws Exception {
        PRODUCER.send(new Message(unique("other"), "tag", group, new byte[1]));
        store(keyed("mine", group));
        eventually(() -> assertEquals(List.of("mine"), find(group, 0, Long.MAX_VALUE)));
    }

    /** RocketMQ's index keeps whole seconds. */
    @Test
    void keyIsLookedUpWithinATime() throws Exception {
        store(keyed("old", "key"));
        long between = System.currentTimeMillis() + 1100;
        awaitClock(between + 1100);
        store(keyed("new", "key"));

        eventually(() -> assertEquals(List.of("new"), find("key", between, Long.MAX_VALUE)));
        assertEquals(List.of("old"), find("key", 0, between));
    }

    @Test
    void lookUpReturnsNoMoreThanAsked() throws Exception {
        for (String text : numbers(5)) {
            store(keyed(text, "key"));
        }
        eventually(() -> assertEquals(5, find("key", 0, Long.MAX_VALUE).size()));
        assertEquals(3, ADMIN.queryMessage(topic, "key", 3, 0, Long.MAX_VALUE).getMessageList().size());
    }

    @Test
    void messageIdFindsItsMessage() throws Exception {
        store("other");
        String id = store(message(TEXT)).getMsgId();
        eventually(() -> assertEquals(TEXT, text(PRODUCER.viewMessage(topic, id))));
    }

    @Test
    void offsetIdAloneFindsEachMemberOfABatch() throws Exception {
        SendResult result = PRODUCER.send(List.of(message("0"), message("1"), message("2")), queue(0));
        String[] ids = result.getOffsetMsgId().split(",");

        for (int index = 0; index < 3; index++) {
            MessageExt found = Wire.view(ids[index]);
            assertEquals(List.of(topic, String.valueOf(index)), List.of(found.getTopic(), text(found)));
            assertEquals(index, found.getQueueOffset());
            assertEquals(text(found), text(ADMIN.viewMessage(topic, ids[index])));
        }
    }

    private Message keyed(String text, String keys) {
        return new Message(topic, "tag", keys, text.getBytes(UTF_8));
    }

    private List<String> find(String key, long begin, long end) throws Exception {
        return texts(ADMIN.queryMessage(topic, key, 32, begin, end).getMessageList());
    }
}
