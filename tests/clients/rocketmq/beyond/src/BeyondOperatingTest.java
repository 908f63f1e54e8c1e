import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

/** What an operator sees and does through the HTTP API while real clients run. */
class BeyondOperatingTest extends BeyondScenario {
    private final String key = unique("key");
    private final String groupPath = "groups/%2F/" + group;

    private Message keyed() {
        return new Message(topic, "tag", key, TEXT.getBytes(UTF_8));
    }

    private void awaitStates(String... states) throws Exception {
        eventually(() -> assertEquals(List.of(states), look("find?q=" + key, "$.items[0].places.state")));
    }

    @Test
    void aRetriedMessageIsFollowedToItsDeadLetterAndBack() throws Exception {
        createTopic(1);
        AtomicBoolean broken = new AtomicBoolean(true);
        DefaultMQPushConsumer consumer = consumer();
        consumer.setMaxReconsumeTimes(1);
        consumer.registerMessageListener(new Arrivals().retrying(1, message -> broken.get()));
        startListening(consumer);
        awaitRetryQueue(consumer);
        send(keyed());
        awaitStates("stored", "retried", "released", "stored", "dead_lettered", "stored");

        broken.set(false);
        api("POST", "topics/%2F/%25DLQ%25" + group + "/messages/actions/redrive", "{'all': true}");
        awaitStates("stored", "retried", "released", "stored", "dead_lettered", "redriven", "stored", "consumed");
    }

    @Test
    void aGroupIsPausedAndRewoundWhileItsMemberRuns() throws Exception {
        createTopic(1);
        Arrivals arrivals = start(consumer());
        store("first");
        assertEquals("first", text(arrivals.next()));
        assertEquals(topic, look(groupPath, "$.members[0].queues[topic = '" + topic + "'][0].topic"));
        api("PUT", groupPath + "/paused", "");
        send(keyed());
        eventually(() -> assertEquals(1, look(groupPath, "$.lag")));
        awaitStates("stored", "waiting");
        api("DELETE", groupPath + "/paused", "");
        assertEquals(TEXT, text(arrivals.next()));
        awaitStates("stored", "consumed");

        api("POST", groupPath + "/reset", "{'to': 0}");
        assertSameItems(List.of("first", TEXT), arrivals.texts(2));
    }

    @Test
    void aConflictShowsOnItsGroup() throws Exception {
        createTopic(2);
        start(consumer());
        DefaultMQPushConsumer other = consumer();
        other.subscribe(topic, "other");
        start(other);
        eventually(() -> assertEquals(true, look(groupPath, "$.conflict")));
    }

    @Test
    void anImportedGroupGetsTheFirstNewMessage() throws Exception {
        api("POST", "import", "{'topics': [{'name': '" + topic + "'}], 'groups': [{'name': '" + group + "'}]}");
        store("first");
        DefaultMQPushConsumer consumer = consumer();
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_LAST_OFFSET);
        assertEquals("first", text(start(consumer).next()));
    }

    @Test
    void anOperatorCommitsAHalfMessage() throws Exception {
        createTopic(1);
        TransactionMQProducer producer = newProducer(new TransactionMQProducer(unique("producer")));
        producer.setTransactionListener(new TransactionListener() {
            @Override
            public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
                return LocalTransactionState.UNKNOW;
            }

            @Override
            public LocalTransactionState checkLocalTransaction(MessageExt message) {
                return LocalTransactionState.UNKNOW;
            }
        });
        Message message = keyed();
        message.putUserProperty("CHECK_IMMUNITY_TIME_IN_SECONDS", "600");
        start(producer).sendMessageInTransaction(message, null);
        awaitStates("held");
        api("POST", "held/%2F/half/messages/actions/release", "{'destination': '" + topic + "'}");
        awaitStates("released", "stored");
        assertEquals(List.of(TEXT), texts(read(queue(0))));
    }

    @Test
    void anOperatorCommitsABranchWhoseManagerHasGone() throws Exception {
        XATransactionId xid = new XATransactionId();
        xid.setGlobalTransactionId(key.getBytes(UTF_8));
        xid.setBranchQualifier(new byte[] {1});
        String id;
        try (var connection = new ActiveMQXAConnectionFactory(System.getenv("OPENWIRE_URL")).createXAConnection()) {
            var session = connection.createXASession();
            var message = session.createTextMessage(TEXT);
            session.getXAResource().start(xid, XAResource.TMNOFLAGS);
            session.createProducer(session.createQueue(topic)).send(message);
            session.getXAResource().end(xid, XAResource.TMSUCCESS);
            session.getXAResource().prepare(xid);
            id = message.getJMSMessageID();
        }
        assertEquals(List.of("held"), look("find?q=" + id, "$.items[0].places.state"));
        api("POST", "xa-branches/%2F/" + look("xa-branches", "$[0].name") + "/commit", "");
        assertEquals(TEXT, connect(Protocol.AMQP).subscribe(Address.queue(topic)).next().text());
    }
}
