import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.impl.MQClientManager;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** Three messages with keys, of which a group has read the first, and a half message. */
final class RocketMqSample implements TransactionListener {
    static void write(String half) throws Exception {
        var producer = producer(half);
        for (int number = 0; number < 3; number++) {
            producer.send(message(half, number), queue(half), Sample.DEADLINE_MS);
        }
        Message undecided = new Message(half + "-topic", "undecided".getBytes(UTF_8));
        undecided.putUserProperty("CHECK_IMMUNITY_TIME_IN_SECONDS", Long.toString(Sample.CENTURIES_MS / 1000));
        producer.sendMessageInTransaction(undecided, null);
        producer.shutdown();
    }

    static void check(String half) throws Exception {
        var consumer = configure(new DefaultLitePullConsumer(half + "-pullers"), half);
        consumer.setAutoCommit(false);
        consumer.setPullBatchSize(2);
        consumer.start();
        consumer.assign(List.of(queue(half)));
        List<MessageExt> unread = consumer.poll(Sample.DEADLINE_MS);
        assertEquals(List.of(1L, 2L), unread.stream().map(MessageExt::getQueueOffset).toList());
        assertEquals(List.of(essence(message(half, 1)), essence(message(half, 2))), essences(unread));
        consumer.shutdown();

        var producer = producer(half);
        var admin = MQClientManager.getInstance().getOrCreateMQClientInstance(producer).getMQAdminImpl();
        var found = admin.queryMessage(half + "-topic", "key-0", 32, 0, Long.MAX_VALUE).getMessageList();
        assertEquals(List.of(essence(message(half, 0))), essences(found));
        producer.shutdown();
    }

    /** Its body is long enough for the client to compress. */
    private static Message message(String half, int number) {
        byte[] body = ("正文" + number).repeat(1000).getBytes(UTF_8);
        Message message = new Message(half + "-topic", "tag-" + number, "key-" + number, body);
        message.putUserProperty("city", "杭州");
        return message;
    }

    private static List<String> essence(Message message) {
        String body = new String(message.getBody(), UTF_8);
        return List.of(message.getTags(), message.getKeys(), message.getProperty("city"), body);
    }

    private static List<List<String>> essences(List<MessageExt> messages) {
        return messages.stream().map(RocketMqSample::essence).toList();
    }

    private static MessageQueue queue(String half) {
        return new MessageQueue(half + "-topic", "broker-a", 1);
    }

    private static TransactionMQProducer producer(String half) throws Exception {
        var producer = configure(new TransactionMQProducer(half + "-senders"), half);
        producer.setTransactionListener(new RocketMqSample());
        producer.setSendMsgTimeout((int) Sample.DEADLINE_MS);
        producer.start();
        return producer;
    }

    private static <C extends ClientConfig> C configure(C client, String instance) {
        client.setNamesrvAddr(System.getenv("NAMESRV_ADDR"));
        client.setMqClientApiTimeout((int) Sample.DEADLINE_MS);
        client.setInstanceName(instance);
        return client;
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
        return LocalTransactionState.UNKNOW;
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        return LocalTransactionState.UNKNOW;
    }
}
