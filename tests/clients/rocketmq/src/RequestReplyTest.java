import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.exception.RequestTimeoutException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.RequestCallback;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A reply goes through the broker to the producer that asked. */
@SuppressWarnings("deprecation") // The one call that makes a producer connect without sending.
class RequestReplyTest extends Scenario {
    @BeforeEach
    void oneQueue() throws Exception {
        createTopic(1);
    }

    @Test
    void eachRequesterGetsItsOwnReplies() throws Exception {
        respond();
        for (DefaultMQProducer requester : List.of(requester(), requester())) {
            String question = TEXT + requester.getProducerGroup();
            // Without a queue, the client of 5.3.3 stops waiting as soon as the request is stored.
            assertEquals("re: " + question, text(requester.request(message(question), queue(0), DEADLINE.toMillis())));
        }
    }

    @Test
    void replyReachesACallback() throws Exception {
        respond();
        CompletableFuture<Message> reply = new CompletableFuture<>();
        requester().request(message("later"), new RequestCallback() {
            @Override
            public void onSuccess(Message message) {
                // 5.x also calls this without a message, once the request is stored.
                if (message != null) {
                    reply.complete(message);
                }
            }

            @Override
            public void onException(Throwable failure) {
                reply.completeExceptionally(failure);
            }
        }, DEADLINE.toMillis());

        assertEquals("re: later", text(reply.get()));
    }

    @Test
    void replyToARequesterThatLeftIsRefused() throws Exception {
        DefaultMQProducer requester = requester();
        assertThrows(RequestTimeoutException.class, () -> requester.request(message("unanswered"), 3000));
        requester.shutdown();

        Message reply = MessageUtil.createReplyMessage(read(queue(0), 1).get(0), new byte[1]);
        assertRefused(Wire.ERROR, () -> PRODUCER.send(reply));
    }

    /** A producer that the broker knows from its heartbeat. */
    private DefaultMQProducer requester() throws Exception {
        DefaultMQProducer producer = start(producer());
        producer.fetchPublishMessageQueues(topic);
        producer.maxOffset(queue(0));
        eventually(() -> ADMIN.examineProducerConnectionInfo(producer.getProducerGroup(), topic));
        return producer;
    }

    private void respond() throws Exception {
        DefaultMQPushConsumer responder = consumer();
        responder.registerMessageListener((MessageListenerConcurrently) (batch, context) -> {
            byte[] answer = ("re: " + text(batch.get(0))).getBytes(UTF_8);
            assertDoesNotThrow(() -> PRODUCER.send(MessageUtil.createReplyMessage(batch.get(0), answer)));
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        startListening(responder);
    }
}
