import static org.junit.jupiter.api.Assertions.*;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.consumer.AckCallback;
import org.apache.rocketmq.client.consumer.AckResult;
import org.apache.rocketmq.client.consumer.AckStatus;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.PopCallback;
import org.apache.rocketmq.client.consumer.PopResult;
import org.apache.rocketmq.client.consumer.PopStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.impl.MQClientAPIImpl;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageRequestMode;
import org.apache.rocketmq.remoting.protocol.header.AckMessageRequestHeader;
import org.apache.rocketmq.remoting.protocol.header.ChangeInvisibleTimeRequestHeader;
import org.apache.rocketmq.remoting.protocol.header.PopMessageRequestHeader;
import org.junit.jupiter.api.Test;

/** POP: the broker leases messages, and keeps the group's progress itself. */
@SuppressWarnings("deprecation") // The way to the client's request methods.
class PopTest extends Scenario {
    private static final MQClientAPIImpl API =
            PRODUCER.getDefaultMQProducerImpl().getMqClientFactory().getMQClientAPIImpl();
    private static final long WAIT_MS = 5000;
    private static final long SHORT_LEASE_MS = 5000;
    private static final long LONG_LEASE_MS = 600_000;

    @Test
    void pushConsumersInPopModeShareTheMessages() throws Exception {
        createTopic(4);
        Arrivals arrivals = new Arrivals();
        startPopping(arrivals.accepting());
        startPopping(arrivals.accepting());

        assertSameItems(spread(40, 4), arrivals.texts(40));
    }

    @Test
    void pushConsumerInPopModeGetsAFailedMessageAgain() throws Exception {
        createTopic(1);
        Arrivals arrivals = new Arrivals();
        startPopping(arrivals.retrying(0, message -> message.getReconsumeTimes() == 0));
        String id = send(message(TEXT)).getMsgId();

        assertEquals(0, arrivals.next().getReconsumeTimes());
        MessageExt again = arrivals.next();
        assertEquals(List.of(topic, id, 1), List.of(again.getTopic(), again.getMsgId(), again.getReconsumeTimes()));
    }

    @Test
    void leasedMessageIsInvisibleAndOnlyAnUnacknowledgedOneReturns() throws Exception {
        createTopic(1);
        store("done", "forgotten");
        List<MessageExt> leased = pop("*", SHORT_LEASE_MS, WAIT_MS);
        assertEquals(List.of("done", "forgotten"), texts(leased));
        assertEquals(AckStatus.OK, acknowledge(leased.get(0)).getStatus());
        assertEquals(List.of(), pop("*", SHORT_LEASE_MS, 0));

        List<MessageExt> again = awaitPop();
        assertEquals(List.of("forgotten"), texts(again));
        assertEquals(List.of(topic, 1), List.of(again.get(0).getTopic(), again.get(0).getReconsumeTimes()));
    }

    @Test
    void batchAcknowledgementSettlesEachMessageInIt() throws Exception {
        createTopic(1);
        store("0", "1", "2");
        List<MessageExt> leased = pop("*", SHORT_LEASE_MS, WAIT_MS);
        Answer answer = new Answer();
        API.batchAckMessageAsync(
                BROKER, TIMEOUT_MS, answer, topic, group, List.of(handle(leased.get(0)), handle(leased.get(2))));

        assertEquals(AckStatus.OK, answer.get().getStatus());
        assertEquals(List.of("1"), texts(awaitPop()));
    }

    @Test
    void shortenedLeaseEndsSooner() throws Exception {
        createTopic(1);
        store("kept", "returned");
        MessageExt returned = pop("*", LONG_LEASE_MS, WAIT_MS).get(1);
        ChangeInvisibleTimeRequestHeader request = new ChangeInvisibleTimeRequestHeader();
        request.setConsumerGroup(group);
        request.setTopic(topic);
        request.setQueueId(0);
        request.setOffset(returned.getQueueOffset());
        request.setExtraInfo(handle(returned));
        request.setInvisibleTime(1000L);
        Answer answer = new Answer();
        API.changeInvisibleTimeAsync(BROKER_NAME, BROKER, request, TIMEOUT_MS, answer);

        assertEquals(AckStatus.OK, answer.get().getStatus());
        assertEquals(List.of("returned"), texts(awaitPop()));
    }

    @Test
    void popIsFilteredByTag() throws Exception {
        createTopic(1);
        send(message("skipped", "other"));
        store(message("wanted", "paid"));
        assertEquals(List.of("wanted"), texts(pop("paid", LONG_LEASE_MS, WAIT_MS)));
    }

    private void startPopping(MessageListenerConcurrently listener) throws Exception {
        ADMIN.setMessageRequestMode(BROKER, topic, group, MessageRequestMode.POP, 0, TIMEOUT_MS);
        DefaultMQPushConsumer consumer = consumer();
        consumer.setClientRebalance(false);
        consumer.registerMessageListener(listener);
        startListening(consumer);
        await("the broker has assigned it every queue", () -> consumer.getDefaultMQPushConsumerImpl()
                .getRebalanceImpl().getPopProcessQueueTable().containsKey(queue(-1)));
    }

    private List<MessageExt> awaitPop() throws Exception {
        List<MessageExt> leased = new ArrayList<>();
        await("a lease has ended", () -> leased.addAll(pop("*", LONG_LEASE_MS, WAIT_MS)));
        return leased;
    }

    private List<MessageExt> pop(String tags, long leaseMs, long waitMs) throws Exception {
        PopMessageRequestHeader request = new PopMessageRequestHeader();
        request.setConsumerGroup(group);
        request.setTopic(topic);
        request.setQueueId(-1);
        request.setMaxMsgNums(32);
        request.setInvisibleTime(leaseMs);
        request.setPollTime(waitMs);
        request.setBornTime(System.currentTimeMillis());
        request.setExpType("TAG");
        request.setExp(tags);
        CompletableFuture<PopResult> answer = new CompletableFuture<>();
        API.popMessageAsync(BROKER_NAME, BROKER, request, TIMEOUT_MS, new PopCallback() {
            @Override
            public void onSuccess(PopResult result) {
                answer.complete(result);
            }

            @Override
            public void onException(Throwable failure) {
                answer.completeExceptionally(failure);
            }
        });
        return answer.get().getPopStatus() == PopStatus.FOUND ? answer.get().getMsgFoundList() : List.of();
    }

    private AckResult acknowledge(MessageExt message) throws Exception {
        AckMessageRequestHeader request = new AckMessageRequestHeader();
        request.setConsumerGroup(group);
        request.setTopic(topic);
        request.setQueueId(message.getQueueId());
        request.setOffset(message.getQueueOffset());
        request.setExtraInfo(handle(message));
        Answer answer = new Answer();
        API.ackMessageAsync(BROKER, TIMEOUT_MS, answer, request);
        return answer.get();
    }

    private static String handle(MessageExt message) {
        return message.getProperty("POP_CK");
    }

    private static final class Answer extends CompletableFuture<AckResult> implements AckCallback {
        @Override
        public void onSuccess(AckResult result) {
            complete(result);
        }

        @Override
        public void onException(Throwable failure) {
            completeExceptionally(failure);
        }
    }
}
