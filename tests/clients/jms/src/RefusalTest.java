import static org.junit.jupiter.api.Assertions.*;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ScheduledMessage;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQTempQueue;
import org.apache.activemq.command.ConsumerId;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.command.SessionId;
import org.junit.jupiter.api.Test;

/** What the broker refuses, and as which exception. The connection stays usable unless its login failed. */
class RefusalTest extends Scenario {
    @Test
    void wrongPasswordIsASecurityException() throws Exception {
        Connection connection = factory(URL).createConnection(USER, "not the password");
        closeLater(connection::close);
        JMSException refusal = assertThrows(JMSSecurityException.class, connection::start);
        assertFalse(refusal.getMessage().contains("not the password"));
    }

    /** The Java client checks selectors itself, so this sends the command as other clients would. */
    @Test
    void badSelectorIsAnInvalidSelectorException() throws Exception {
        ActiveMQConnection connection = connect();
        SessionId unannounced = new SessionId(connection.getConnectionInfo().getConnectionId(), -1);
        ConsumerInfo info = new ConsumerInfo(new ConsumerId(unannounced, 99));
        info.setDestination((ActiveMQDestination) queue);
        info.setSelector("colour = ");
        assertThrows(InvalidSelectorException.class, () -> connection.syncSendPacket(info));

        send(session(connection, AUTO), queue, "still working");
        expectRemaining(queue, "still working");
    }

    @Test
    void sendToAMissingTemporaryQueueIsRefused() throws Exception {
        MessageProducer producer = session(AUTO, "jms.watchTopicAdvisories=false").createProducer(null);
        Destination missing = new ActiveMQTempQueue("ID:" + id + ":1:1");
        assertThrows(JMSException.class, () -> producer.send(missing, sender().createTextMessage("lost")));
    }

    @Test
    void failedAsynchronousSendReachesTheExceptionListener() throws Exception {
        Connection connection = connect("jms.watchTopicAdvisories=false", "jms.useAsyncSend=true");
        BlockingQueue<JMSException> failures = new LinkedBlockingQueue<>();
        connection.setExceptionListener(failures::add);
        Session session = session(connection, AUTO);
        session.createProducer(null).send(new ActiveMQTempQueue("ID:" + id + ":1:1"), session.createTextMessage("lost"));

        assertTrue(next(failures).getMessage().contains(id));
        send(session, queue, "still working");
        expect(consumer(queue), "still working");
    }

    @Test
    void commitFailsAfterAnAsynchronousSendFailed() throws Exception {
        Session session = session(TRANSACTED, "jms.watchTopicAdvisories=false");
        MessageProducer producer = session.createProducer(null);
        producer.send(queue, session.createTextMessage("half"));
        producer.send(new ActiveMQTempQueue("ID:" + id + ":1:1"), session.createTextMessage("lost"));
        assertThrows(JMSException.class, session::commit);

        producer.send(queue, session.createTextMessage("whole"));
        session.commit();
        expectRemaining(queue, "whole");
    }

    /** setProperty goes around the client's own check, which clients in other languages lack. */
    @Test
    void badScheduleIsRefusedAtTheSend() throws Exception {
        ActiveMQMessage message = (ActiveMQMessage) sender().createTextMessage("never");
        message.setProperty(ScheduledMessage.AMQ_SCHEDULED_CRON, "not cron");
        assertThrows(JMSException.class, () -> sender().createProducer(queue).send(message));
        expectRemaining(queue);
    }

    @Test
    void destinationWithAConsumerCannotBeDestroyed() throws Exception {
        send(queue, "discarded");
        ActiveMQConnection connection = connect();
        MessageConsumer consumer = session(connection, CLIENT).createConsumer(queue);
        assertThrows(JMSException.class, () -> connection.destroyDestination((ActiveMQDestination) queue));

        consumer.close();
        connection.destroyDestination((ActiveMQDestination) queue);
        expectRemaining(queue);
    }
}
