import static org.junit.jupiter.api.Assertions.*;

import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Clients of different protocols share queues, topics and conversations. */
class DeliveryTest extends CrossScenario {
    @EachDirection
    void requestIsAnsweredOnATemporaryQueue(Protocol from, Protocol to) throws Exception {
        expectAnswer(to, connect(from).request(queue, question()));
    }

    @ParameterizedTest
    @EnumSource(names = {"JMS", "STOMP"})
    void requestIsAnsweredThroughDirectReplyTo(Protocol service) throws Exception {
        expectAnswer(service, amqp().request(queue, question(), "amq.rabbitmq.reply-to"));
    }

    @EachDirection
    void selectorReadsAnotherProtocolsHeaders(Protocol from, Protocol to) throws Exception {
        Client sender = connect(from);
        for (String city : List.of("北京", "上海")) {
            for (int priority : List.of(2, 7)) {
                Letter letter = Letter.of(city + priority);
                letter.properties.put("city", city);
                letter.priority = priority;
                letter.type = "order";
                sender.send(queue, letter);
            }
        }

        Inbox inbox = connect(to).subscribe(queue, "city = '上海' AND JMSPriority < 5 AND JMSType = 'order'");
        assertEquals("上海2", inbox.next().text());
    }

    @EachDirection
    void messageLeftUnacknowledgedGoesToAnotherProtocol(Protocol first, Protocol second) throws Exception {
        Client borrower = connect(first);
        borrower.send(queue, Letter.of("work"));
        assertFalse(borrower.borrow(queue).next().redelivered);
        Inbox inbox = connect(second).subscribe(queue);
        borrower.close();

        Letter again = inbox.next();
        assertEquals("work", again.text());
        assertTrue(again.redelivered);
    }

    @Test
    void consumersOfAllProtocolsShareAQueue() throws Exception {
        List<Inbox> inboxes = new ArrayList<>();
        for (Protocol protocol : Protocol.values()) {
            inboxes.add(connect(protocol).subscribe(queue));
        }
        Set<String> unseen = new HashSet<>();
        for (Protocol protocol : Protocol.values()) {
            Client sender = connect(protocol);
            for (int n = 0; n < 10; n++) {
                unseen.add(protocol + " " + n);
                sender.send(queue, Letter.of(protocol + " " + n));
            }
        }
        await("all have arrived", () -> inboxes.stream().mapToInt(Inbox::size).sum() >= unseen.size());

        for (Inbox inbox : inboxes) {
            assertNotEquals(0, inbox.size());
            for (String text : inbox.texts(inbox.size())) {
                assertTrue(unseen.remove(text), text + " came twice");
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"JMS", "STOMP"})
    void amqpBindingFiltersByTag(Protocol from) throws Exception {
        AmqpClient amqp = amqp();
        amqp.channel.exchangeDeclare(name, "topic", true);
        Inbox inbox = amqp.consume(amqp.bind(name, "paid.*"));
        Client sender = connect(from);
        for (String tag : List.of("new.eu", "paid.eu")) {
            sender.send(topic, Letter.of(tag).with(letter -> letter.tag = tag));
        }

        assertEquals("paid.eu", inbox.next().text());
    }

    @ParameterizedTest
    @EnumSource(names = {"JMS", "STOMP"})
    void headersExchangeRoutesByProperty(Protocol from) throws Exception {
        AmqpClient amqp = amqp();
        amqp.channel.exchangeDeclare(name, "headers", true);
        String bound = amqp.channel.queueDeclare().getQueue();
        amqp.channel.queueBind(bound, name, "", Map.of("city", "上海"));
        Client sender = connect(from);
        for (String city : List.of("北京", "上海")) {
            sender.send(topic, Letter.of(city).with(letter -> letter.properties.put("city", city)));
        }

        assertEquals("上海", amqp.consume(bound).next().text());
    }

    @ParameterizedTest
    @EnumSource(names = {"AMQP", "STOMP"})
    void durableSubscriberCollectsFromOtherProtocolsWhileOffline(Protocol from) throws Exception {
        Session session = jms().session;
        Topic events = session.createTopic(name);
        session.createDurableSubscriber(events, "audit").close();
        connect(from).send(topic, Letter.of("while away"));

        assertEquals("while away", JmsClient.listen(session.createDurableSubscriber(events, "audit")).next().text());
    }

    @Test
    void jmsTransactionReachesAmqpOnlyWhenCommitted() throws Exception {
        Inbox inbox = amqp().subscribe(queue);
        Session session = jms().connection.createSession(true, Session.SESSION_TRANSACTED);
        var producer = session.createProducer(session.createQueue(name));
        producer.send(session.createTextMessage("rolled back"));
        session.rollback();
        producer.send(session.createTextMessage("committed"));
        session.commit();

        assertEquals("committed", inbox.next().text());
    }

    private static Letter question() {
        return Letter.of("几点").with(letter -> letter.correlationId = "call-1");
    }

    private void expectAnswer(Protocol protocol, Inbox replies) throws Exception {
        Client service = connect(protocol);
        Letter request = service.subscribe(queue).next();
        Letter reply = Letter.of("re: " + request.text());
        reply.correlationId = request.correlationId;
        service.reply(request, reply);

        Letter answer = replies.next();
        assertEquals("re: 几点", answer.text());
        assertEquals("call-1", answer.correlationId);
    }
}
