import static org.junit.jupiter.api.Assertions.*;

import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import javax.jms.*;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;

/** Features of consumers, in the combinations that applications use. */
class ConsumerOptionTest extends Scenario {
    @Test
    void consumerOfHigherPriorityIsServedFirst() throws Exception {
        MessageConsumer low = consumer(queue);
        MessageConsumer high = consumer(queue("main?consumer.priority=10"));
        send(queue, numbers(0, 6));

        expect(high, numbers(0, 6));
        expectNothing(low);
    }

    @Test
    void browserWithoutPrefetchReachesTheEnd() throws Exception {
        send(queue, numbers(0, 3));
        Enumeration<?> messages = session(AUTO, prefetch(0)).createBrowser(queue).getEnumeration();

        assertEquals(3, result(inBackground(() -> Collections.list(messages))).size());
    }

    @Test
    void browserSeesWhatAConsumerHoldsUnacknowledged() throws Exception {
        send(queue, "held", "prefetched");
        expect(session(CLIENT).createConsumer(queue), "held");

        assertEquals(List.of("held", "prefetched"), browse(queue, null));
    }

    @Test
    void topicSubscriberWithoutPrefetchPulls() throws Exception {
        MessageConsumer subscriber = consumer(topic, prefetch(0));
        send(topic, "a", "b");

        expect(subscriber, "a", "b");
        assertNull(result(inBackground(subscriber::receiveNoWait)));
    }

    @Test
    void compositeConsumerWithoutPrefetchPullsFromEachQueue() throws Exception {
        send(queue("a"), "from a");
        send(queue("b"), "from b");
        MessageConsumer consumer = consumer(new ActiveMQQueue(id + ".a," + id + ".b"), prefetch(0));

        assertSameItems(take(consumer, 2), "from a", "from b");
        assertNull(result(inBackground(() -> consumer.receive(100))));
    }

    @Test
    void negativeGroupSequenceEndsTheOwnership() throws Exception {
        MessageConsumer consumer = consumer(queue);
        for (int sequence : new int[] {1, -1, 1}) {
            send(queue, "grouped", message -> {
                message.setStringProperty("JMSXGroupID", "g");
                message.setIntProperty("JMSXGroupSeq", sequence);
            });
            assertEquals(sequence == 1, next(consumer).getBooleanProperty("JMSXGroupFirstForConsumer"));
        }
    }

    @Test
    void durableWildcardCollectsFromTopicsCreatedWhileOffline() throws Exception {
        Connection connection = connect(clientId());
        session(connection, AUTO).createDurableSubscriber(topic("price.>"), "sub");
        connection.close();
        send(topic("price.new"), "missed nothing");

        MessageConsumer subscriber = session(AUTO, clientId()).createDurableSubscriber(topic("price.>"), "sub");
        assertEquals(topic("price.new"), expect(subscriber, "missed nothing").getJMSDestination());
    }

    @Test
    void virtualTopicCopyNamesItsQueueAndItsTopic() throws Exception {
        Queue billing = new ActiveMQQueue("Consumer.billing.VirtualTopic." + id);
        Topic virtual = new ActiveMQTopic("VirtualTopic." + id);
        MessageConsumer consumer = consumer(billing);
        send(virtual, "order");

        ActiveMQMessage copy = (ActiveMQMessage) expect(consumer, "order");
        assertEquals(billing, copy.getJMSDestination());
        assertEquals(virtual, copy.getOriginalDestination());
    }

    @Test
    void nonPersistentBacklogSurvivesASlowConsumer() throws Exception {
        MessageConsumer consumer = consumer(queue, prefetch(5));
        Session session = session(AUTO);
        MessageProducer producer = session.createProducer(queue);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        for (String text : numbers(0, 3000)) {
            producer.send(session.createTextMessage(text));
        }

        expect(consumer, numbers(0, 3000));
    }
}
