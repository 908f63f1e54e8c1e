import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import java.util.Map;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Delay levels and timers. A timer is a property, so 4.9 can set one too. */
class DelayTest extends Scenario {
    @BeforeEach
    void oneQueue() throws Exception {
        createTopic(1);
    }

    @Test
    void eachLevelIsAcceptedAndTheShortOnesArriveInTurn() throws Exception {
        // A level above the last counts as the last.
        for (int level = 19; level >= 3; level--) {
            send(atLevel(level));
        }
        for (int level : List.of(2, 1)) {
            send(atLevel(level));
        }

        List<MessageExt> arrived = read(queue(0), 3);
        assertSameItems(List.of("1", "2", "3"), texts(arrived));
        Map<String, Integer> delaysMs = Map.of("1", 1000, "2", 5000, "3", 10_000);
        for (MessageExt message : arrived) {
            assertTrue(message.getStoreTimestamp() - message.getBornTimestamp() >= delaysMs.get(text(message)));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS"})
    void timerHoldsOnlyItsOwnMessage(String property) throws Exception {
        long sent = System.currentTimeMillis();
        long value = Map.of("TIMER_DELAY_SEC", 4L, "TIMER_DELAY_MS", 4000L).getOrDefault(property, sent + 4000);
        send(timed("tomorrow", "TIMER_DELAY_SEC", 86_400));
        send(message("now"));
        String id = send(timed("soon", property, value)).getMsgId();

        List<MessageExt> arrived = read(queue(0), 2);
        // RocketMQ rounds down to a second.
        assertTrue(System.currentTimeMillis() - sent >= 3000);
        assertEquals(List.of("now", "soon"), texts(arrived));
        assertEquals(List.of(id, "timed"), List.of(arrived.get(1).getMsgId(), arrived.get(1).getTags()));
    }

    @Test
    void timeInThePastIsNow() throws Exception {
        send(timed("late", "TIMER_DELIVER_MS", System.currentTimeMillis() - 60_000));
        assertEquals(List.of("late"), texts(read(queue(0), 1)));
    }

    @Test
    void timerThatIsNoNumberIsRefused() {
        Message message = message("never");
        MessageAccessor.putProperty(message, "TIMER_DELAY_MS", "soon");
        assertRefused(Wire.ILLEGAL_MESSAGE, () -> send(message));
    }

    private Message atLevel(int level) {
        Message message = message(String.valueOf(level));
        message.setDelayTimeLevel(level);
        return message;
    }

    private Message timed(String text, String property, long value) {
        Message message = message(text, "timed");
        MessageAccessor.putProperty(message, property, String.valueOf(value));
        return message;
    }
}
