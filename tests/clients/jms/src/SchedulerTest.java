import static org.apache.activemq.ScheduledMessage.*;
import static org.junit.jupiter.api.Assertions.*;

import java.time.ZonedDateTime;
import java.time.temporal.ChronoUnit;
import java.util.HashSet;
import java.util.Set;
import javax.jms.*;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class SchedulerTest extends Scenario {
    private static final Topic MANAGEMENT = new ActiveMQTopic(AMQ_SCHEDULER_MANAGEMENT_DESTINATION);
    /** How much earlier than asked a delivery may seem, for clock granularity. */
    private static final long SLACK_MS = 50;

    @Test
    void delayHoldsAMessageBackWithoutBlockingOthers() throws Exception {
        MessageConsumer consumer = consumer(queue);
        Message sent = send(queue, "delayed", message -> {
            message.setLongProperty(AMQ_SCHEDULED_DELAY, 2500);
            message.setIntProperty("order", 17);
        });
        send(queue, "immediate");

        Message received = expect(consumer, "immediate", "delayed");
        assertNotBefore(sent.getJMSTimestamp() + 2500);
        assertEquals(17, received.getIntProperty("order"));
        assertNotNull(received.getStringProperty(AMQ_SCHEDULED_ID));
    }

    @Test
    void periodAndRepeatDeliverOneCopyMoreThanTheRepeatCount() throws Exception {
        MessageConsumer subscriber = consumer(topic);
        Message sent = send(topic, "tick", message -> {
            message.setLongProperty(AMQ_SCHEDULED_DELAY, 200);
            message.setLongProperty(AMQ_SCHEDULED_PERIOD, 600);
            message.setIntProperty(AMQ_SCHEDULED_REPEAT, 2);
        });

        Set<String> messageIds = new HashSet<>();
        for (int copy = 0; copy < 3; copy++) {
            messageIds.add(expect(subscriber, "tick").getJMSMessageID());
            assertNotBefore(sent.getJMSTimestamp() + 200 + copy * 600);
        }
        assertEquals(3, messageIds.size());
        assertNull(subscriber.receive(1500), "a fourth copy");
    }

    /** Cron counts in minutes, so this reads the due time from the scheduler instead of waiting for it. */
    @Test
    void cronJobIsListedAtItsDueTimeAndCanBeRemoved() throws Exception {
        ZonedDateTime due = ZonedDateTime.now().plusMinutes(20).truncatedTo(ChronoUnit.MINUTES);
        long dueAt = due.toInstant().toEpochMilli();
        send(queue, "hourly", message -> {
            tagged().apply(message);
            message.setStringProperty(AMQ_SCHEDULED_CRON, due.getMinute() + " * * * *");
        });

        expectRemaining(queue);
        expectNothing(listJobs(0, dueAt - 1000));
        removeJob(expect(listJobs(dueAt - 1000, dueAt + 59_000), "hourly"));
        expectNothing(listJobs(dueAt - 1000, dueAt + 59_000));
    }

    @Test
    @Timeout(90)
    void cronJobFiresOnTheMinute() throws Exception {
        MessageConsumer consumer = consumer(queue);
        Message sent = send(queue, "minute", message -> message.setStringProperty(AMQ_SCHEDULED_CRON, "* * * * *"));

        Message received = consumer.receive(61_000 + DEADLINE_MS);
        assertEquals("minute", text(received));
        removeJob(received);
        assertNotBefore((sent.getJMSTimestamp() / 60_000 + 1) * 60_000);
    }

    /** Asks for the jobs due in the interval, and returns a consumer of those that belong to this scenario. */
    private MessageConsumer listJobs(long from, long to) throws JMSException {
        TemporaryQueue replyTo = sender().createTemporaryQueue();
        MessageConsumer jobs = sender().createConsumer(replyTo, "scenario = '" + id + "'");
        send(MANAGEMENT, "", message -> {
            message.setStringProperty(AMQ_SCHEDULER_ACTION, AMQ_SCHEDULER_ACTION_BROWSE);
            message.setStringProperty(AMQ_SCHEDULER_ACTION_START_TIME, Long.toString(from));
            message.setStringProperty(AMQ_SCHEDULER_ACTION_END_TIME, Long.toString(to));
            message.setJMSReplyTo(replyTo);
        });
        return jobs;
    }

    private void removeJob(Message job) throws JMSException {
        send(MANAGEMENT, "", message -> {
            message.setStringProperty(AMQ_SCHEDULER_ACTION, AMQ_SCHEDULER_ACTION_REMOVE);
            message.setStringProperty(AMQ_SCHEDULED_ID, job.getStringProperty(AMQ_SCHEDULED_ID));
        });
    }

    private static void assertNotBefore(long dueAt) {
        long early = dueAt - System.currentTimeMillis();
        assertTrue(early <= SLACK_MS, "delivered " + early + " ms early");
    }
}
