import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.tools.command.MQAdminStartup;
import org.junit.jupiter.api.Test;

/** mqadmin, through its own main method. */
@SuppressWarnings("deprecation") // The pull consumer.
class ToolsTest extends Scenario {
    @Test
    void topicIsCreatedListedAndDeleted() throws Exception {
        assertPrints("create topic to " + BROKER + " success", "updateTopic", "-c", CLUSTER, "-t", topic);
        awaitRoute(topic);
        assertPrints("(?m)^" + topic + "$", "topicList");
        assertPrints("\"readQueueNums\":8", "topicRoute", "-t", topic);

        assertPrints("from NameServer success", "deleteTopic", "-c", CLUSTER, "-t", topic);
        assertRefused(Wire.NO_TOPIC, () -> READER.pull(queue(0), "*", 0, 1));
    }

    @Test
    void updateTopicSetsCountsPermissionsAndType() throws Exception {
        assertPrints("success", "updateTopic", "-b", BROKER, "-t", topic, "-r", "3", "-w", "2", "-p", "4",
                "-a", "+message.type=FIFO");
        awaitRoute(topic);
        assertPrints(row(BROKER_NAME, "\\S+", "3", "2", "4"), "topicRoute", "-t", topic, "-l");
    }

    @Test
    void topicStatusShowsEachQueuesOffsets() throws Exception {
        createTopic(2);
        store("0", "1", "2");
        assertPrints(
                row(BROKER_NAME, "0", "0", "3", "\\d{4}-.*") + "\\s*" + row(BROKER_NAME, "1", "0", "0"),
                "topicStatus", "-t", topic);
    }

    @Test
    void clusterListShowsTheBroker() {
        assertPrints(row(CLUSTER, BROKER_NAME, "0", BROKER, "V5_3_3"), "clusterList");
        assertPrints(row(CLUSTER, BROKER_NAME, "\\d+", "\\d+", "\\d+", "\\d+"), "clusterList", "-m");
    }

    @Test
    void updateSubGroupIsStoredAndCanStopAGroup() throws Exception {
        createTopic(1);
        assertPrints("success", "updateSubGroup", "-c", CLUSTER, "-g", group, "-r", "3", "-s", "false");

        assertEquals(3, ADMIN.examineSubscriptionGroupConfig(BROKER, group).getRetryMaxTimes());
        DefaultMQPullConsumer stopped = configure(new DefaultMQPullConsumer(group));
        stopped.start();
        afterTest(stopped::shutdown);
        assertRefused(Wire.NO_PERMISSION, () -> stopped.pull(queue(0), "*", 0, 1));
    }

    @Test
    void consumerConnectionShowsMembersAndSubscriptions() throws Exception {
        createTopic(1);
        DefaultMQPushConsumer consumer = consumer();
        consumer.subscribe(topic, "paid");
        start(consumer);
        awaitRoute("%RETRY%" + group);

        assertPrints(
                "(?s)" + consumer.getInstanceName() + ".*JAVA\\s+V5_3_3.*" + row(topic, "paid") + ".*CLUSTERING",
                "consumerConnection", "-g", group);
    }

    @Test
    void consumerProgressShowsTheBacklogThatResetOffsetByTimeMakes() throws Exception {
        createTopic(1);
        store("0");
        long time = instantBetween();
        store("1", "2");
        DefaultMQPushConsumer consumer = consumer();
        start(consumer).texts(3);
        consumer.shutdown();
        eventually(() -> assertEquals(3, storedOffset()));
        awaitRoute("%RETRY%" + group);
        assertPrints(row(topic, BROKER_NAME, "0", "3", "3", "0"), "consumerProgress", "-g", group);

        assertPrints(row(BROKER_NAME, "0", "1"), "resetOffsetByTime", "-g", group, "-t", topic, "-s", "" + time);
        assertPrints(row(topic, BROKER_NAME, "0", "3", "1", "2"), "consumerProgress", "-g", group);
    }

    @Test
    void messageIsFoundByEitherIdAndByKey() throws Exception {
        createTopic(1);
        SendResult sent = store(new Message(topic, "paid", "order-1 客户", TEXT.getBytes(UTF_8)));
        eventually(() -> PRODUCER.viewMessage(topic, sent.getMsgId()));

        String details = "(?s)" + row("Topic:", topic) + ".*" + row("Tags:", "\\[paid]");
        assertPrints(details, "queryMsgById", "-t", topic, "-i", sent.getOffsetMsgId());
        assertPrints(details, "queryMsgByUniqueKey", "-t", topic, "-i", sent.getMsgId());
        assertPrints(row(sent.getMsgId(), "0", "0"), "queryMsgByKey", "-t", topic, "-k", "客户");
    }

    @Test
    void orderedTopicIsCreatedAndItsPermissionChanged() throws Exception {
        assertPrints("isOrder=true", "updateTopic", "-c", CLUSTER, "-t", topic, "-w", "2", "-r", "2", "-o", "true");
        awaitRoute(topic);
        assertPrints("from 6 to 4", "updateTopicPerm", "-c", CLUSTER, "-t", topic, "-p", "4");
    }

    @Test
    void brokerShowsItsStatusAndConfiguration() {
        assertPrints(row("brokerVersionDesc", ":", "V5_3_3"), "brokerStatus", "-b", BROKER);
        assertPrints(row("flushDiskType", "=", "SYNC_FLUSH"), "getBrokerConfig", "-b", BROKER);
    }

    @Test
    void groupIsDescribedSwitchedToPopAndDeleted() throws Exception {
        createTopic(1);
        assertPrints("success", "updateSubGroup", "-c", CLUSTER, "-g", group, "-r", "7");
        assertPrints(row("retryMaxTimes", "=", "7"), "getConsumerConfig", "-g", group);
        assertPrints("success", "setConsumeMode", "-c", CLUSTER, "-g", group, "-t", topic, "-m", "POP");
        assertPrints("success", "deleteSubGroup", "-b", BROKER, "-g", group);
        assertNull(ADMIN.getAllSubscriptionGroup(BROKER, TIMEOUT_MS).getSubscriptionGroupTable().get(group));
    }

    @Test
    void messageIsSentAndReadByOffsetAndByTime() throws Exception {
        createTopic(1);
        assertPrints("SEND_OK", "sendMessage", "-t", topic, "-p", "hello", "-c", "paid");
        read(queue(0), 1);
        assertPrints(row("Tags:", "\\[paid]"), "queryMsgByOffset", "-t", topic, "-b", BROKER_NAME, "-i", "0", "-o", "0");
        assertPrints("BODY: hello", "printMsg", "-t", topic);
        assertPrints("BODY: hello", "consumeMessage", "-t", topic);
    }

    @Test
    void consumerIsAskedForItsStateAndToConsumeAgain() throws Exception {
        createTopic(1);
        SendResult sent = store(message("again"));
        DefaultMQPushConsumer consumer = consumer();
        Arrivals arrivals = start(consumer);
        arrivals.texts(1);
        awaitRoute("%RETRY%" + group);
        String client = consumer.buildMQClientId();

        assertPrints("(?s)#Consumer Subscription#.*" + topic, "consumerStatus", "-g", group, "-i", client);
        assertPrints("CR_SUCCESS", "queryMsgById", "-t", topic, "-i", sent.getOffsetMsgId(), "-g", group, "-d", client);
        assertEquals("again", arrivals.texts(1).get(0));
    }

    private static String row(String... cells) {
        return String.join(" +", cells);
    }

    /** One command at a time, since they print to the process's streams. They report failure only in print. */
    private static synchronized void assertPrints(String pattern, String... command) {
        PrintStream out = System.out;
        PrintStream err = System.err;
        ByteArrayOutputStream printed = new ByteArrayOutputStream();
        System.setOut(new PrintStream(printed, true, UTF_8));
        System.setErr(System.out);
        try {
            Stream<String> arguments = Stream.concat(Stream.of(command), Stream.of("-n", NAME_SERVER));
            MQAdminStartup.main(arguments.toArray(String[]::new));
        } finally {
            System.setOut(out);
            System.setErr(err);
        }
        String output = printed.toString(UTF_8);
        boolean matches = Pattern.compile(pattern).matcher(output).find();
        assertTrue(matches && !output.contains("Exception:"), command[0] + " lacks " + pattern + " in:\n" + output);
    }
}
