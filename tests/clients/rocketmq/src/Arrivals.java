import static org.junit.jupiter.api.Assertions.assertNotNull;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.common.message.MessageExt;

/** What one or more listeners have been given. */
final class Arrivals {
    private final BlockingQueue<MessageExt> messages = new LinkedBlockingQueue<>();

    MessageListenerConcurrently accepting() {
        return retrying(0, message -> false);
    }

    /** Asks for the failing messages again after the delay level, where 0 leaves the delay to the broker. */
    MessageListenerConcurrently retrying(int delayLevel, Predicate<MessageExt> fails) {
        return (batch, context) -> {
            messages.addAll(batch);
            context.setDelayLevelWhenNextConsume(delayLevel);
            return fails.test(batch.get(0))
                    ? ConsumeConcurrentlyStatus.RECONSUME_LATER
                    : ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        };
    }

    MessageListenerOrderly orderly(Predicate<MessageExt> fails) {
        return (batch, context) -> {
            messages.addAll(batch);
            context.setSuspendCurrentQueueTimeMillis(10);
            return fails.test(batch.get(0))
                    ? ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT
                    : ConsumeOrderlyStatus.SUCCESS;
        };
    }

    MessageExt next() throws InterruptedException {
        MessageExt message = messages.poll(Scenario.DEADLINE.toMillis(), TimeUnit.MILLISECONDS);
        assertNotNull(message, "no message before the deadline");
        return message;
    }

    List<String> texts(int count) throws InterruptedException {
        List<String> texts = new ArrayList<>();
        while (texts.size() < count) {
            texts.add(Scenario.text(next()));
        }
        return texts;
    }
}
