import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** What the configuration file changes. Each test restarts the broker. */
@Isolated
@SuppressWarnings("deprecation") // The pull consumer.
class BeyondSettingsTest extends BeyondScenario {
    private static final String USERS = """
            vhosts = ["other"]
            [users.shop]
            access_keys = { shop-key = "shop 秘密" }
            [users.stranger]
            access_keys = { stranger-key = "stranger secret" }
            vhosts = ["other"]
            """;

    @Test
    void conflictingMemberIsRefusedAndNothingIsLost() throws Exception {
        configureBroker("refuse_subscription_conflicts = true");
        createTopic(4);
        DefaultMQPushConsumer first = consumer();
        Arrivals arrivals = start(first);
        await("the first has every queue", () -> assigned(first, topic).size() == 4);
        DefaultMQPushConsumer newcomer = consumer();
        newcomer.subscribe(topic, "other");
        start(newcomer);

        assertSameItems(spread(8, 4), arrivals.texts(8));
        assertEquals(1, ADMIN.examineConsumerConnectionInfo(group).getConnectionSet().size());
        assertEquals(List.of(), assigned(newcomer, topic));
    }

    @Test
    void oldMessagesGoAndConsumeFromWhereThenApplies() throws Exception {
        configureBroker("topic_retention_age = \"2s\"");
        createTopic(1);
        SendResult old = store(new Message(topic, "tag", "key", new byte[1]));
        await("it has gone", () -> READER.minOffset(queue(0)) == 1);

        PullResult result = READER.pull(queue(0), "*", 0, 1);
        assertEquals(PullStatus.OFFSET_ILLEGAL, result.getPullStatus());
        assertEquals(1, result.getNextBeginOffset());
        assertEquals(Wire.ERROR, Wire.call(Wire.VIEW, Map.of("offset", offsetOf(old))).getCode());
        assertThrows(MQClientException.class, () -> ADMIN.queryMessage(topic, "key", 1, 0, Long.MAX_VALUE));

        restartWith("");
        store("kept");
        DefaultMQPushConsumer latecomer = consumer();
        latecomer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_LAST_OFFSET);
        Arrivals arrivals = start(latecomer);
        await("the latecomer has its queue", () -> !assigned(latecomer, topic).isEmpty());
        store("new");
        assertEquals("new", text(arrivals.next()));
    }

    @Test
    void topicOverItsSizeLosesItsOldestMessages() throws Exception {
        configureBroker("topic_retention_size = \"10KiB\"");
        createTopic(1);
        for (int count = 0; count < 30; count++) {
            send(new Message(topic, new byte[1024]));
        }
        await("the topic is within its size", () -> READER.minOffset(queue(0)) >= 20);

        List<MessageExt> kept = read(queue(0));
        assertEquals(29, kept.get(kept.size() - 1).getQueueOffset());
    }

    @Test
    void onlyARightSignatureOfAPermittedUserPasses() throws Exception {
        createTopic(1);
        configureBroker("builtin_accounts = false\n" + USERS);
        signing("shop-key", "shop 秘密").send(message(TEXT), queue(0));
        DefaultMQPushConsumer consumer = configure(
                new DefaultMQPushConsumer(group, hook("shop-key", "shop 秘密"), new AllocateMessageQueueAveragely()));
        consumer.subscribe(topic, "*");
        assertEquals(TEXT, text(start(consumer).next()));

        for (DefaultMQProducer refused : List.of(
                PRODUCER, signing("shop-key", "wrong"), signing("unknown", "any"),
                signing("stranger-key", "stranger secret"))) {
            assertRefused(Wire.NO_PERMISSION, () -> refused.send(message("refused"), queue(0)));
        }
        assertRefused(Wire.NO_PERMISSION, () -> READER.pull(queue(0), "*", 0, 1));
        assertEquals(Wire.NO_PERMISSION, Wire.call(Wire.VIEW, Map.of("offset", 1)).getCode());
        assertFalse(Files.readString(Path.of(System.getenv("BROKER_LOG"))).contains("秘密"));
    }

    @Test
    void onLoopbackAnUnknownKeyPassesButAWrongSignatureDoesNot() throws Exception {
        configureBroker(USERS);
        createTopic(1);
        signing("dummy", "dummy").send(message("passes"), queue(0));
        assertRefused(Wire.NO_PERMISSION, () -> signing("shop-key", "wrong").send(message("refused"), queue(0)));

        assertEquals(List.of("passes"), texts(read(queue(0))));
    }

    /** Tries every offset between two of its own, while another vhost and a plain queue store messages. */
    @Test
    void madeUpOffsetReadsNothingOfAnotherVhostOrQueue() throws Exception {
        configureBroker(USERS);
        createTopic(1);
        long before = offsetOf(store(message("before")));
        publishInTheOtherVhost("secret");
        connect(Protocol.AMQP).send(Address.queue(topic), Letter.of("secret"));
        long after = offsetOf(store(message("after")));

        assertTrue(after - before > 2, "the secrets lie between");
        for (long offset = before + 1; offset < Math.min(after, before + 5000); offset++) {
            assertEquals(Wire.ERROR, Wire.call(Wire.VIEW, Map.of("offset", offset)).getCode());
            var sendBack = Map.of("offset", offset, "group", group, "delayLevel", -1, "unitMode", false);
            assertNotEquals(Wire.SUCCESS, Wire.call(Wire.SEND_BACK, sendBack).getCode());
        }
    }

    private void publishInTheOtherVhost(String text) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(System.getenv("AMQP_URL"));
        factory.setVirtualHost("other");
        try (Connection connection = factory.newConnection()) {
            Channel channel = connection.createChannel();
            channel.confirmSelect();
            channel.queueDeclare(topic, true, false, false, null);
            channel.basicPublish("", topic, null, text.getBytes(UTF_8));
            channel.waitForConfirmsOrDie(TIMEOUT_MS);
        }
    }

    private static long offsetOf(SendResult sent) throws Exception {
        return MessageDecoder.decodeMessageId(sent.getOffsetMsgId()).getOffset();
    }
}
