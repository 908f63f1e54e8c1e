import static org.junit.jupiter.api.Assertions.*;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Where JunctionMQ is stricter or more exact than RocketMQ, with its default settings. */
class BeyondRulesTest extends BeyondScenario {
    @BeforeEach
    void oneQueue() throws Exception {
        createTopic(1);
    }

    @Test
    void subscriptionConflictIsLoggedWithItsMembers() throws Exception {
        List<String> expected = new ArrayList<>(List.of("subscribe differently", group, topic));
        for (String tag : List.of("已支付", "shipped")) {
            DefaultMQPushConsumer member = consumer();
            member.subscribe(topic, tag);
            start(member);
            expected.addAll(List.of(member.getInstanceName(), tag));
        }
        Path log = Path.of(System.getenv("BROKER_LOG"));
        await("one line names " + expected,
                () -> Files.readAllLines(log).stream().anyMatch(line -> expected.stream().allMatch(line::contains)));
    }

    @Test
    void timerIsNotRoundedDown() throws Exception {
        long due = (System.currentTimeMillis() / 1000 + 1) * 1000 + 900;
        Message message = message("exact");
        message.setDeliverTimeMs(due);
        send(message);

        read(queue(0), 1);
        assertTrue(System.currentTimeMillis() >= due);
    }

    @Test
    void membersOfABatchKeepTheIdsThatTheirSenderWasGiven() throws Exception {
        SendResult result = PRODUCER.send(List.of(message("0"), message("1")), queue(0));
        assertEquals(
                List.of(result.getMsgId().split(",")), read(queue(0), 2).stream().map(MessageExt::getMsgId).toList());
    }

    @ParameterizedTest(name = "{0}, then {1}")
    @CsvSource({"8, 8, 1", "8, 12, 1", "12, 8, 0"})
    void firstDecisionOnAHalfMessageStands(int first, int second, int delivered) throws Exception {
        String properties = "TRAN_MSG\u0001true\u0002PGROUP\u0001" + group + "\u0002";
        var fields = Map.of("producerGroup", group, "sysFlag", 4, "properties", properties);
        var half = Wire.send(topic, fields, new byte[1]);
        String id = half.getExtFields().get("msgId");
        for (int decision : List.of(first, second)) {
            Wire.call(Wire.END_TRANSACTION, Map.of(
                    "producerGroup", group, "commitOrRollback", decision, "msgId", id, "fromTransactionCheck", false,
                    "commitLogOffset", MessageDecoder.decodeMessageId(id).getOffset(),
                    "tranStateTableOffset", half.getExtFields().get("queueOffset")));
        }
        assertEquals(delivered, send(message("after")).getQueueOffset());
    }
}
