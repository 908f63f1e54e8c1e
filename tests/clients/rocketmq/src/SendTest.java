import static org.junit.jupiter.api.Assertions.*;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.UtilAll;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Each way to send, and what is stored. */
class SendTest extends Scenario {
    @BeforeEach
    void fourQueues() throws Exception {
        createTopic(4);
    }

    @Test
    void storedMessageHasAllThatWasSent() throws Exception {
        Message sent = message(TEXT, "已支付");
        sent.setKeys(List.of("order-1", "客户-2"));
        sent.setFlag(7);
        sent.putUserProperty("城市", "上海 a=b;c");
        long before = System.currentTimeMillis();
        SendResult result = PRODUCER.send(sent, queue(2));

        MessageExt stored = read(queue(2), 1).get(0);
        assertEquals(List.of(topic, TEXT, "已支付"), List.of(stored.getTopic(), text(stored), stored.getTags()));
        assertEquals("order-1 客户-2", stored.getKeys());
        assertEquals("上海 a=b;c", stored.getUserProperty("城市"));
        assertEquals(CLUSTER, stored.getProperty("CLUSTER"));
        assertEquals(List.of(7, 2, 0), List.of(stored.getFlag(), stored.getQueueId(), stored.getReconsumeTimes()));
        assertEquals(result.getMsgId(), stored.getMsgId());
        assertEquals(result.getOffsetMsgId(), ((MessageClientExt) stored).getOffsetMsgId());
        assertEquals(UtilAll.crc32(stored.getBody()), stored.getBodyCRC());
        assertEquals("/" + BROKER, stored.getStoreHost().toString());
        assertEquals("127.0.0.1", stored.getBornHostString());
        assertTrue(before <= stored.getBornTimestamp() && stored.getBornTimestamp() <= stored.getStoreTimestamp());
        assertTrue(stored.getStoreTimestamp() <= System.currentTimeMillis());
    }

    @Test
    void eachQueueCountsItsOwnOffsetsFromZero() throws Exception {
        for (int number = 0; number < 12; number++) {
            SendResult result = PRODUCER.send(message("any"), queue(number % 4));
            assertEquals(SendStatus.SEND_OK, result.getSendStatus());
            assertEquals(queue(number % 4), result.getMessageQueue());
            assertEquals(number / 4, result.getQueueOffset());
        }
    }

    @Test
    void asynchronousSendsAreEachAnsweredWithTheirOwnOffset() throws Exception {
        Map<Long, String> answers = new ConcurrentHashMap<>();
        List<Throwable> failures = new CopyOnWriteArrayList<>();
        for (String text : numbers(100)) {
            PRODUCER.send(message(text), queue(0), new SendCallback() {
                @Override
                public void onSuccess(SendResult result) {
                    answers.put(result.getQueueOffset(), text);
                }

                @Override
                public void onException(Throwable failure) {
                    failures.add(failure);
                }
            });
        }
        await("all are answered", () -> answers.size() == 100 || !failures.isEmpty());

        assertEquals(List.of(), failures);
        assertEquals(answers, read(queue(0), 100).stream()
                .collect(Collectors.toMap(MessageExt::getQueueOffset, Scenario::text)));
    }

    @Test
    void oneWaySendsAreStored() throws Exception {
        for (String text : numbers(20)) {
            PRODUCER.sendOneway(message(text), queue(0));
        }
        assertSameItems(numbers(20), texts(read(queue(0), 20)));
    }

    @Test
    void batchIsStoredAsSeparateMessagesInOrder() throws Exception {
        store("before");
        List<Message> batch = numbers(5).stream().map(text -> message(text, "tag" + text)).toList();
        SendResult result = PRODUCER.send(batch, queue(0));

        List<MessageExt> stored = read(queue(0), 6).subList(1, 6);
        assertEquals(1, result.getQueueOffset());
        assertEquals(numbers(5), texts(stored));
        assertEquals("tag3", stored.get(3).getTags());
        assertEquals(
                List.of(result.getOffsetMsgId().split(",")),
                stored.stream().map(message -> ((MessageClientExt) message).getOffsetMsgId()).toList());
    }

    @Test
    void messagesOfOneKeyKeepTheirOrderInOneQueue() throws Exception {
        Set<MessageQueue> used = new HashSet<>();
        for (String text : numbers(40)) {
            used.add(PRODUCER.send(message(text), new SelectMessageQueueByHash(), "order-7").getMessageQueue());
        }
        assertEquals(1, used.size());
        assertEquals(numbers(40), texts(read(used.iterator().next(), 40)));
    }

    @Test
    void compressedBodyStaysCompressedInTheBroker() throws Exception {
        send(message(TEXT.repeat(5000)));

        MessageExt stored = read(queue(0), 1).get(0);
        assertEquals(TEXT.repeat(5000), text(stored));
        assertTrue(stored.getStoreSize() < 5000, "stored in " + stored.getStoreSize() + " bytes");
    }

    @Test
    void bodyOfAlmostFourMebibytesPasses() throws Exception {
        byte[] body = new byte[4_190_000];
        new Random(1).nextBytes(body);
        send(new Message(topic, body));

        assertArrayEquals(body, read(queue(0), 1).get(0).getBody());
    }
}
