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
            assertEquals("re: " + question, ask(requester, question));
        }
    }

    @Test
    void replyToARequesterThatLeftIsRefused() throws Exception {
        DefaultMQProducer requester = requester();
        assertThrows(RequestTimeoutException.class, () -> requester.request(message("unanswered"), 3000));
        requester.shutdown();

        Message reply = MessageUtil.createReplyMessage(read(queue(0), 1).get(0), new byte[1]);
        assertRefused(Wire.ERROR, () -> PRODUCER.send(reply));
    }

    /** With a callback, since the blocking call of 5.3.3 gives up as soon as the request is stored. */
    private String ask(DefaultMQProducer requester, String question) throws Exception {
        CompletableFuture<Message> reply = new CompletableFuture<>();
        requester.request(message(question), new RequestCallback() {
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
        return text(reply.get());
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
