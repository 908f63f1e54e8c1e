import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.TopicConfig;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What the name server and the broker say about topics and clients. */
@SuppressWarnings("deprecation") // The pull consumer, and namespaces as a prefix.
class RouteTest extends Scenario {
    @Test
    void clusterAndRouteNameTheSameBrokerAtTheAddressThatWasReached() throws Exception {
        createTopic(3);
        var route = ADMIN.examineTopicRouteInfo(topic);

        assertEquals(Map.of(CLUSTER, Set.of(BROKER_NAME)), ADMIN.examineBrokerClusterInfo().getClusterAddrTable());
        assertEquals(Map.of(0L, BROKER), route.getBrokerDatas().get(0).getBrokerAddrs());
        assertTrue(BROKER.startsWith("127.0.0.1:"), BROKER);
        assertEquals(Set.of(queue(0), queue(1), queue(2)), READER.fetchSubscribeMessageQueues(topic));
    }

    @Test
    void askingForARouteCreatesNothing() throws Exception {
        assertRefused(Wire.NO_TOPIC, () -> ADMIN.examineTopicRouteInfo(topic));
        assertFalse(ADMIN.fetchAllTopicList().getTopicList().contains(topic));
    }

    @ParameterizedTest(name = "asks for {0}, gets {1}")
    @CsvSource({"4, 4", "2, 2", "16, 8"})
    void firstSendCreatesTheTopic(int asked, int created) throws Exception {
        DefaultMQProducer producer = producer();
        producer.setDefaultTopicQueueNums(asked);
        start(producer).send(message("first"));

        awaitQueues(created, created, READ | WRITE);
        assertTrue(ADMIN.fetchAllTopicList().getTopicList().contains(topic));
        assertEquals("first", text(start(consumer()).next()));
    }

    @Test
    void updateChangesQueueCountsAndPermissionsAndKeepsMessages() throws Exception {
        createTopic(2);
        store("kept");
        ADMIN.createAndUpdateTopicConfig(BROKER, new TopicConfig(topic, 6, 4, READ));

        awaitQueues(6, 4, READ);
        assertEquals(List.of("kept"), texts(read(queue(0))));
    }

    @Test
    void addedQueuesTakeMessages() throws Exception {
        createTopic(1);
        store("old");
        createTopic(4);
        PRODUCER.send(message("new"), queue(3));

        assertEquals(List.of("new"), texts(read(queue(3), 1)));
    }

    @Test
    void writeOnlyTopicRefusesPulls() throws Exception {
        createTopic(topic, 1, WRITE);
        send(message("hidden"));
        assertRefused(Wire.NO_PERMISSION, () -> READER.pull(queue(0), "*", 0, 1));
    }

    @Test
    void deletedTopicLosesItsRouteAndItsMessages() throws Exception {
        createTopic(1);
        store("gone");
        ADMIN.deleteTopicInBroker(Set.of(BROKER), topic);
        Wire.call(NAME_SERVER, 216, Map.of("topic", topic), null);

        assertRefused(Wire.NO_TOPIC, () -> READER.pull(queue(0), "*", 0, 1));
        createTopic(1);
        store("new");
        assertEquals(List.of("new"), texts(read(queue(0))));
    }

    @Test
    void heartbeatsShowWhoIsConnected() throws Exception {
        createTopic(1);
        DefaultMQPushConsumer consumer = consumer();
        consumer.subscribe(topic, "paid || sent");
        start(consumer);
        DefaultMQProducer producer = start(producer());
        producer.send(message("any"));

        eventually(() -> {
            var consumers = ADMIN.examineConsumerConnectionInfo(group);
            var producers = ADMIN.examineProducerConnectionInfo(producer.getProducerGroup(), topic);
            assertEquals(consumer.buildMQClientId(), consumers.getConnectionSet().iterator().next().getClientId());
            assertEquals(Set.of("paid", "sent"), consumers.getSubscriptionTable().get(topic).getTagsSet());
            assertEquals(producer.buildMQClientId(), producers.getConnectionSet().iterator().next().getClientId());
        });
        consumer.shutdown();
        eventually(() -> assertRefused(Wire.GROUP_OFFLINE, () -> ADMIN.examineConsumerConnectionInfo(group)));
    }

    @Test
    void vipChannelServesProducersAndConsumers() throws Exception {
        createTopic(1);
        DefaultMQProducer producer = producer();
        producer.setVipChannelEnabled(true);
        DefaultMQPushConsumer consumer = consumer();
        consumer.setVipChannelEnabled(true);
        start(producer).send(message("important"));

        assertEquals("important", text(start(consumer).next()));
    }

    @Test
    void clientNamespaceIsAPrefixOfTheTopic() throws Exception {
        createTopic("shop%" + topic, 1, READ | WRITE);
        DefaultMQProducer producer = producer();
        producer.setNamespace("shop");
        start(producer).send(message("inside"));
        DefaultMQPushConsumer consumer = configure(new DefaultMQPushConsumer(group));
        consumer.setNamespace("shop");
        consumer.subscribe(topic, "*");

        assertEquals(topic, start(consumer).next().getTopic());
        assertRefused(Wire.NO_TOPIC, () -> ADMIN.examineTopicRouteInfo(topic));
    }

    private void awaitQueues(int read, int write, int permissions) throws Exception {
        eventually(() -> {
            var queues = ADMIN.examineTopicRouteInfo(topic).getQueueDatas().get(0);
            assertEquals(
                    List.of(read, write, permissions),
                    List.of(queues.getReadQueueNums(), queues.getWriteQueueNums(), queues.getPerm()));
        });
    }
}
