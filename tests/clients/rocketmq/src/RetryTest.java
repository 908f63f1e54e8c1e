import static org.junit.jupiter.api.Assertions.*;

import java.util.Collections;
import java.util.List;
import java.util.function.Predicate;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A message that its consumer fails comes again, and in the end goes to the group's dead-letter topic. */
class RetryTest extends Scenario {
    @BeforeEach
    void oneQueue() throws Exception {
        createTopic(1);
    }

    @Test
    void firstRetryComesAfterTenSecondsAndHoldsNothingUp() throws Exception {
        Arrivals arrivals = failing(16, 0, message -> text(message).equals("flaky") && message.getReconsumeTimes() < 1);
        long sent = System.currentTimeMillis();
        store("flaky", "fine");

        assertEquals(List.of("flaky", "fine", "flaky"), arrivals.texts(3));
        assertTrue(System.currentTimeMillis() - sent >= 9990);
    }

    @Test
    void messageKeepsItsIdentityThroughRetriesAndAsADeadLetter() throws Exception {
        Arrivals arrivals = failing(2, 1, message -> true);
        Message sent = message(TEXT, "paid");
        sent.putUserProperty("城市", "上海");
        String id = send(sent).getMsgId();

        for (int attempt = 0; attempt <= 2; attempt++) {
            MessageExt again = arrivals.next();
            assertEquals(attempt, again.getReconsumeTimes());
            assertEquals(List.of(topic, id, "paid"), List.of(again.getTopic(), again.getMsgId(), again.getTags()));
        }
        MessageExt dead = deadLetter();
        assertEquals(List.of(TEXT, id, "上海"), List.of(text(dead), dead.getMsgId(), dead.getUserProperty("城市")));
        assertEquals(List.of("%DLQ%" + group, topic), List.of(dead.getTopic(), dead.getProperty("RETRY_TOPIC")));
        assertNotNull(dead.getProperty("ORIGIN_MESSAGE_ID"));
        assertEquals(3, dead.getReconsumeTimes());
    }

    @Test
    void negativeLevelSkipsTheRetries() throws Exception {
        failing(16, -1, message -> true);
        send(message("hopeless"));
        assertEquals(1, deadLetter().getReconsumeTimes());
    }

    @Test
    void retryIsOnlyForTheGroupThatFailed() throws Exception {
        DefaultMQPushConsumer other = consumer();
        other.setConsumerGroup(unique("other"));
        Arrivals content = start(other);
        Arrivals failed = failing(16, 1, message -> message.getReconsumeTimes() == 0);
        send(message("first"));
        assertEquals(List.of("first", "first"), failed.texts(2));
        send(message("second"));

        assertEquals(List.of("first", "second"), content.texts(2));
    }

    @Test
    void compressedBodySurvivesARetry() throws Exception {
        Arrivals arrivals = failing(16, 1, message -> message.getReconsumeTimes() == 0);
        send(message(TEXT.repeat(1000)));
        assertEquals(Collections.nCopies(2, TEXT.repeat(1000)), arrivals.texts(2));
    }

    private Arrivals failing(int retries, int delayLevel, Predicate<MessageExt> fails) throws Exception {
        Arrivals arrivals = new Arrivals();
        DefaultMQPushConsumer consumer = consumer();
        consumer.setMaxReconsumeTimes(retries);
        consumer.registerMessageListener(arrivals.retrying(delayLevel, fails));
        startListening(consumer);
        awaitRetryQueue(consumer);
        return arrivals;
    }
}
