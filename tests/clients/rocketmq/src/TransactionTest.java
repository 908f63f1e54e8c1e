import static org.apache.rocketmq.client.producer.LocalTransactionState.*;
import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Half messages. The broker under test checks back every second, from an age of 2 s, at most five times. */
class TransactionTest extends Scenario {
    @BeforeEach
    void oneQueue() throws Exception {
        createTopic(1);
    }

    @Test
    void onlyCommittedMessagesTakeAnOffset() throws Exception {
        Transactions transactions = answering(UNKNOW);
        transactions.send(message("rolled back"), ROLLBACK_MESSAGE);
        transactions.send(message("undecided"), UNKNOW);
        String id = transactions.send(message(TEXT, "paid"), COMMIT_MESSAGE).getMsgId();

        MessageExt committed = start(consumer()).next();
        assertEquals(List.of(TEXT, "paid", id), List.of(text(committed), committed.getTags(), committed.getMsgId()));
        assertEquals(0, committed.getQueueOffset());
    }

    @Test
    void checkBackCommits() throws Exception {
        Transactions transactions = answering(COMMIT_MESSAGE);
        Message sent = message(TEXT.repeat(1000));
        sent.putUserProperty("订单", "7");
        long time = System.currentTimeMillis();
        transactions.send(sent, UNKNOW);

        assertEquals(TEXT.repeat(1000), text(read(queue(0), 1).get(0)));
        assertTrue(System.currentTimeMillis() - time >= 1990);
        MessageExt checked = transactions.checked.get(0);
        assertEquals(List.of(topic, text(sent)), List.of(checked.getTopic(), text(checked)));
        assertEquals("7", checked.getUserProperty("订单"));
        assertEquals(sent.getTransactionId(), checked.getTransactionId());
    }

    @Test
    void checkBackRollsBack() throws Exception {
        Transactions transactions = answering(ROLLBACK_MESSAGE);
        transactions.send(message("dropped"), UNKNOW);
        await("the broker has asked", () -> !transactions.checked.isEmpty());
        transactions.send(message("kept"), COMMIT_MESSAGE);

        assertEquals(List.of("kept"), texts(read(queue(0), 1)));
    }

    @Test
    void anotherProducerOfTheGroupIsAskedWhenTheSenderIsGone() throws Exception {
        Transactions survivor = answering(COMMIT_MESSAGE);
        survivor.send(message("makes the survivor known"), ROLLBACK_MESSAGE);
        Transactions sender = answering(UNKNOW);
        sender.send(message("orphan"), UNKNOW);
        sender.producer.shutdown();

        assertEquals("orphan", text(read(queue(0), 1).get(0)));
    }

    @Test
    void messageMayAskForALongerImmunity() throws Exception {
        Message patient = message("patient");
        patient.putUserProperty("CHECK_IMMUNITY_TIME_IN_SECONDS", "4");
        long sent = System.currentTimeMillis();
        answering(COMMIT_MESSAGE).send(patient, UNKNOW);

        assertEquals("patient", text(read(queue(0), 1).get(0)));
        assertTrue(System.currentTimeMillis() - sent >= 3990);
    }

    @Test
    void messageThatRunsOutOfChecksIsKeptForTheOperator() throws Exception {
        Transactions transactions = answering(UNKNOW);
        transactions.send(message(topic), UNKNOW);

        MessageQueue givenUp = new MessageQueue("TRANS_CHECK_MAX_TIME_TOPIC", BROKER_NAME, 0);
        eventually(() -> assertTrue(texts(read(givenUp)).contains(topic)));
        int checks = transactions.checked.size();
        assertTrue(1 <= checks && checks <= 5, checks + " checks");
        assertEquals(List.of(), read(queue(0)));
    }

    private Transactions answering(LocalTransactionState answer) throws Exception {
        Transactions transactions = new Transactions(group, answer);
        start(transactions.producer);
        return transactions;
    }
}
