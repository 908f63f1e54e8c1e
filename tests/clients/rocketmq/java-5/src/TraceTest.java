import static org.junit.jupiter.api.Assertions.*;

import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.junit.jupiter.api.Test;

/** Clients that trace write what they did to a system topic, under each message's id. */
class TraceTest extends Scenario {
    @Test
    void sendAndConsumptionAreFoundByTheMessagesId() throws Exception {
        createTopic(1);
        DefaultMQProducer producer = producer();
        producer.setEnableTrace(true);
        String id = start(producer).send(message("traced")).getMsgId();
        DefaultMQPushConsumer consumer = consumer();
        consumer.setEnableTrace(true);
        start(consumer).texts(1);

        eventually(() -> {
            var found = ADMIN.queryMessage("RMQ_SYS_TRACE_TOPIC", id, 32, 0, Long.MAX_VALUE).getMessageList();
            String traces = String.join("", texts(found));
            assertTrue(traces.contains("Pub\u0001") && traces.contains("SubAfter\u0001"), traces);
        });
    }
}
