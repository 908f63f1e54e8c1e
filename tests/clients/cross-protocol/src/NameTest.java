import static org.junit.jupiter.api.Assertions.*;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.ShutdownSignalException;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** JMS and STOMP create the names that they use, and AMQP declares them. Either may come first. */
class NameTest extends CrossScenario {
    @ParameterizedTest
    @EnumSource(names = {"JMS", "STOMP"})
    void implicitQueueAdoptsItsFirstDeclareAndNoOther(Protocol creator) throws Exception {
        Client sender = connect(creator);
        sender.send(queue, Letter.of("routine"));
        sender.send(queue, Letter.of("urgent").with(letter -> letter.priority = 9));
        AmqpClient amqp = amqp();
        Map<String, Object> arguments = Map.of("x-max-length", 100);

        assertEquals(2, amqp.channel.queueDeclare(name, true, false, false, arguments).getMessageCount());
        assertEquals(2, amqp.channel.queueDeclare(name, true, false, false, arguments).getMessageCount());
        assertEquals(List.of("urgent", "routine"), amqp.consume(name).texts(2));
        assertInequivalent(() -> amqp.channel.queueDeclare(name, true, false, false, Map.of("x-max-length", 5)));
    }

    @Test
    void adoptedQueueKeepsTheDeadLetterQueueThatTheDeclareLeavesOut() throws Exception {
        jms().send(queue, Letter.of("poison").with(letter -> letter.type = name));
        AmqpClient amqp = amqp();
        amqp.channel.queueDeclare(name, true, false, false, null);
        amqp.channel.basicReject(amqp.channel.basicGet(name, false).getEnvelope().getDeliveryTag(), false);

        assertEquals("poison", deadLetters().next().text());
    }

    @Test
    void adoptedQueueUsesTheDeadLetterQueueThatTheDeclareNames() throws Exception {
        JmsClient jms = jms();
        jms.send(queue, Letter.of("keeps"));
        String dead = name + ".dead";
        Inbox inbox = jms.subscribe(Address.queue(dead));
        amqp().channel.queueDeclare(name, true, false, false,
                Map.of("x-dead-letter-exchange", "", "x-dead-letter-routing-key", dead));
        jms.send(queue, Letter.of("spoils").with(letter -> letter.timeToLive = Duration.ofMillis(300)));

        assertEquals("spoils", inbox.next().text());
    }

    @ParameterizedTest
    @EnumSource(names = {"JMS", "STOMP"})
    void implicitTopicAdoptsItsFirstDeclareAndNoOther(Protocol creator) throws Exception {
        Client subscriber = connect(creator);
        Inbox inbox = subscriber.subscribe(topic);
        AmqpClient amqp = amqp();
        amqp.channel.exchangeDeclare(name, "fanout", true);
        Inbox bound = amqp.consume(amqp.bind(name, "a fanout ignores this"));
        subscriber.send(topic, Letter.of("event"));

        assertEquals("event", inbox.next().text());
        assertEquals("event", bound.next().text());
        assertInequivalent(() -> amqp.channel.exchangeDeclare(name, "direct", true));
    }

    @ParameterizedTest
    @EnumSource(names = {"JMS", "STOMP"})
    void declaredQueueIsUsedAsItIs(Protocol protocol) throws Exception {
        amqp().channel.queueDeclare(name, true, false, false, Map.of("x-max-length", 2));
        Client client = connect(protocol);
        for (int priority : List.of(1, 2, 3)) {
            client.send(queue, Letter.of("priority " + priority).with(letter -> letter.priority = priority));
        }

        assertEquals(List.of("priority 2", "priority 3"), client.subscribe(queue).texts(2));
    }

    @ParameterizedTest
    @ValueSource(strings = {"direct", "fanout", "topic", "headers"})
    void subscriptionTakesEverythingFromAnExchangeOfAnyType(String type) throws Exception {
        AmqpClient amqp = amqp();
        amqp.channel.exchangeDeclare(name, type, true);
        List<Inbox> inboxes = List.of(jms().subscribe(topic), connect(Protocol.STOMP).subscribe(topic));
        List<String> keys = List.of("a", "b.c", "");
        for (String key : keys) {
            amqp.publish(name, key, Letter.of(key));
        }

        for (Inbox inbox : inboxes) {
            assertEquals(keys, inbox.texts(keys.size()));
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"JMS", "STOMP"})
    void wildcardMatchesExchangesDeclaredBeforeAndAfter(Protocol protocol) throws Exception {
        AmqpClient amqp = amqp();
        amqp.channel.exchangeDeclare(name + ".before", "direct", true);
        Inbox inbox = connect(protocol).subscribe(Address.topic(name + ".*"));
        amqp.channel.exchangeDeclare(name + ".after", "fanout", true);
        amqp.publish(name + ".before", "key", Letter.of("before"));
        amqp.publish(name + ".after", "key", Letter.of("after"));

        assertEquals(List.of("before", "after"), inbox.texts(2));
    }

    private static void assertInequivalent(Executable declare) {
        ShutdownSignalException signal = (ShutdownSignalException) assertThrows(IOException.class, declare).getCause();
        assertEquals(AMQP.PRECONDITION_FAILED, ((AMQP.Channel.Close) signal.getReason()).getReplyCode());
    }
}
