import static org.junit.jupiter.api.Assertions.*;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullCallback;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Pull and lite pull consumers, long polling, and offsets. */
@SuppressWarnings("deprecation") // The pull consumer, and commitSync, for which 4.9 has nothing else.
class PullTest extends Scenario {
    @BeforeEach
    void twoQueues() throws Exception {
        createTopic(2);
    }

    @Test
    void pullReturnsARangeAndWhereToGoOn() throws Exception {
        store("0", "1", "2", "3", "4");
        PullResult result = READER.pull(queue(0), "*", 1, 3);

        assertEquals(List.of("1", "2", "3"), texts(result.getMsgFoundList()));
        assertEquals(
                List.of(4L, 0L, 5L),
                List.of(result.getNextBeginOffset(), result.getMinOffset(), result.getMaxOffset()));
    }

    @ParameterizedTest(name = "queue {0} from {1}: {2}")
    @CsvSource({"0, 2, NO_NEW_MSG, 2", "0, 9, OFFSET_ILLEGAL, 2", "1, 0, NO_NEW_MSG, 0", "1, 9, OFFSET_ILLEGAL, 0"})
    void pullAtOrPastTheEnd(int queue, long offset, PullStatus status, long next) throws Exception {
        store("0", "1");
        PullResult result = READER.pull(queue(queue), "*", offset, 32);

        assertEquals(status, result.getPullStatus());
        assertEquals(next, result.getNextBeginOffset());
    }

    @Test
    void waitingPullIsAnsweredByTheFirstMatch() throws Exception {
        CompletableFuture<PullResult> answer = new CompletableFuture<>();
        READER.pullBlockIfNotFound(queue(0), "wanted", 0, 32, new PullCallback() {
            @Override
            public void onSuccess(PullResult result) {
                answer.complete(result);
            }

            @Override
            public void onException(Throwable failure) {
                answer.completeExceptionally(failure);
            }
        });
        awaitClock(System.currentTimeMillis() + 1000);
        assertFalse(answer.isDone(), "answered while the queue was empty");
        store(message("match", "wanted"));

        assertEquals(List.of("match"), texts(answer.get(10, TimeUnit.SECONDS).getMsgFoundList()));
    }

    @Test
    void waitingPullEndsEmptyAfterItsTime() throws Exception {
        DefaultMQPullConsumer consumer = configure(new DefaultMQPullConsumer(group));
        consumer.start();
        afterTest(consumer::shutdown);
        consumer.setBrokerSuspendMaxTimeMillis(1500);
        long asked = System.currentTimeMillis();

        assertEquals(PullStatus.NO_NEW_MSG, consumer.pullBlockIfNotFound(queue(0), "*", 0, 32).getPullStatus());
        assertTrue(System.currentTimeMillis() - asked >= 1490);
    }

    @Test
    void offsetsAreFoundByTime() throws Exception {
        long start = instantBetween();
        store("0", "1");
        long middle = instantBetween();
        store("2");

        assertEquals(0, READER.searchOffset(queue(0), start));
        assertEquals(2, READER.searchOffset(queue(0), middle));
        assertEquals(3, READER.searchOffset(queue(0), instantBetween()));
        assertEquals(0, READER.searchOffset(queue(1), middle));
        assertEquals(read(queue(0)).get(0).getStoreTimestamp(), READER.earliestMsgStoreTime(queue(0)));
    }

    @Test
    void committedOffsetBelongsToItsGroupAndMayMoveBack() throws Exception {
        store("0", "1", "2");
        assertEquals(Wire.SUCCESS, Wire.pull(group, topic).getCode(), "its first pull creates the group");
        for (long offset : List.of(3L, 1L)) {
            assertEquals(Wire.SUCCESS, Wire.commitOffset(group, topic, offset).getCode());
            assertEquals(offset, storedOffset());
        }
        var stranger = Map.of("consumerGroup", unique("g"), "topic", topic, "queueId", 0, "setZeroIfNotFound", false);
        assertEquals(Wire.NOT_FOUND, Wire.call(Wire.READ_OFFSET, stranger).getCode());
    }

    @Test
    void litePullGoesOnFromItsGroupsCommit() throws Exception {
        store("0", "1");
        DefaultLitePullConsumer first = lite();
        first.subscribe(topic, "*");
        first.start();
        assertEquals(List.of("0", "1"), poll(first, 2));
        first.commitSync();
        first.shutdown();
        eventually(() -> assertEquals(2, storedOffset()));
        store("2");

        DefaultLitePullConsumer second = lite();
        second.subscribe(topic, "*");
        second.start();
        assertEquals(List.of("2"), poll(second, 1));
    }

    @Test
    void litePullSeeksInAnAssignedQueue() throws Exception {
        store("0", "1", "2", "3");
        DefaultLitePullConsumer consumer = lite();
        consumer.start();
        consumer.assign(List.of(queue(0)));
        assertEquals(numbers(4), poll(consumer, 4));

        consumer.seek(queue(0), 2);
        assertEquals(List.of("2", "3"), poll(consumer, 2));
    }

    private DefaultLitePullConsumer lite() {
        DefaultLitePullConsumer consumer = configure(new DefaultLitePullConsumer(group));
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.setAutoCommit(false);
        afterTest(consumer::shutdown);
        return consumer;
    }

    private static List<String> poll(DefaultLitePullConsumer consumer, int count) throws Exception {
        List<MessageExt> messages = new ArrayList<>();
        await(count + " are polled", () -> {
            messages.addAll(consumer.poll(100));
            return messages.size() >= count;
        });
        return texts(messages);
    }
}
