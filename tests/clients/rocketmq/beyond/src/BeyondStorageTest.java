import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.rocketmq.client.producer.LocalTransactionState.*;
import static org.junit.jupiter.api.Assertions.*;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** What outlasts a crash, and the rewriting of the log. */
@Isolated
@SuppressWarnings("deprecation") // The pull consumer, and the look-ups.
class BeyondStorageTest extends BeyondScenario {
    @Test
    void topicsMessagesOffsetsAndTimersSurviveACrash() throws Exception {
        createTopic(topic, 3, READ | WRITE);
        SendResult sent = store(new Message(topic, "tag", "客户", TEXT.getBytes(UTF_8)));
        store("unread");
        Wire.pull(group, topic);
        assertEquals(Wire.SUCCESS, Wire.commitOffset(group, topic, 1).getCode());
        Message timed = message("timed");
        timed.setDelayTimeSec(3);
        send(timed);

        restartWith("");

        assertEquals(3, ADMIN.examineTopicRouteInfo(topic).getQueueDatas().get(0).getReadQueueNums());
        assertEquals(1, storedOffset());
        assertEquals(List.of("unread", "timed"), start(consumer()).texts(2));
        assertFound(sent);
    }

    @Test
    void halfMessagesAndTheirDecisionsSurviveACrash() throws Exception {
        createTopic(1);
        Transactions sender = new Transactions(group, UNKNOW);
        start(sender.producer);
        sender.send(message("rolled back"), ROLLBACK_MESSAGE);
        sender.send(message("committed"), COMMIT_MESSAGE);
        sender.send(message("undecided"), UNKNOW);
        read(queue(0), 1);
        sender.producer.shutdown();

        restartWith("");

        Transactions successor = new Transactions(group, COMMIT_MESSAGE);
        start(successor.producer).send(new Message(unique("other"), new byte[1]));
        assertEquals(List.of("committed", "undecided"), texts(read(queue(0), 2)));
        assertEquals(Set.of("undecided"), Set.copyOf(texts(successor.checked)));
    }

    @Test
    void messageIsFoundAfterItsSegmentIsCompacted() throws Exception {
        createTopic(1);
        SendResult sent = store(new Message(topic, "tag", "客户", TEXT.getBytes(UTF_8)));
        Path segment;
        try (Stream<Path> files = Files.walk(Path.of(System.getenv("BROKER_DATA")))) {
            segment = files.filter(file -> file.toString().endsWith(".log")).max(Comparator.naturalOrder()).get();
        }
        AmqpClient amqp = (AmqpClient) connect(Protocol.AMQP);
        // Segments hold 32 MiB, and the newest two that hold anything live are left alone.
        for (int count = 0; count < 34; count++) {
            send(message("keeps its segment"));
            amqp.send(Address.queue(topic), Letter.of(new byte[4 << 20]));
        }
        amqp.channel.queueDelete(topic);
        await("its segment has gone", () -> !Files.exists(segment));

        assertFound(sent);
        restartWith("");
        assertFound(sent);
    }

    private void assertFound(SendResult sent) throws Exception {
        assertEquals(TEXT, text(Wire.view(sent.getOffsetMsgId())));
        assertEquals(TEXT, text(PRODUCER.viewMessage(topic, sent.getMsgId())));
        assertEquals(List.of(TEXT), texts(ADMIN.queryMessage(topic, "客户", 32, 0, Long.MAX_VALUE).getMessageList()));
    }
}
