import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.GetResponse;
import jakarta.jms.*;
import java.io.ByteArrayInputStream;
import java.io.ObjectInputStream;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.activemq.command.ActiveMQBytesMessage;
import org.apache.activemq.util.ByteSequence;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Each kind of body, as the other protocols receive it. */
class BodyTest extends CrossScenario {
    private static final ObjectMapper JSON = new ObjectMapper();

    @EachDirection
    void text(Protocol from, Protocol to) throws Exception {
        Inbox inbox = connect(to).subscribe(queue);
        Client sender = connect(from);
        for (String text : List.of(TEXT, "", TEXT.repeat(20_000))) {
            sender.send(queue, Letter.of(text));
            Letter received = inbox.next();
            assertTrue(received.isText);
            assertEquals(text, received.text());
        }
    }

    @EachDirection
    void bytes(Protocol from, Protocol to) throws Exception {
        byte[] large = new byte[3_000_000];
        new Random(1).nextBytes(large);
        Inbox inbox = connect(to).subscribe(queue);
        Client sender = connect(from);
        for (byte[] body : List.of(new byte[] {0, -1, '\n', 0}, new byte[0], large)) {
            sender.send(queue, Letter.of(body));
            Letter received = inbox.next();
            assertFalse(received.isText);
            assertArrayEquals(body, received.body);
        }
    }

    @ParameterizedTest(name = "{0} is text: {1}")
    @CsvSource({
        "text/plain, true",
        "Text/XML; charset=utf-8, true",
        "application/json, true",
        "application/octet-stream, false",
        "application/x-java-serialized-object, false",
        ", false",
    })
    void contentTypeDecidesBetweenTextMessageAndBytesMessage(String contentType, boolean isText) throws Exception {
        Letter received = publishToJms(contentType, TEXT.getBytes(UTF_8));
        assertEquals(isText, received.isText);
        assertEquals(TEXT, received.text());
    }

    @Test
    void textThatIsNotUtf8ReachesJmsAsBytes() throws Exception {
        byte[] body = "消息".getBytes("GBK");
        Letter received = publishToJms("text/plain", body);
        assertFalse(received.isText);
        assertArrayEquals(body, received.body);
    }

    @Test
    void mapBecomesAJsonObject() throws Exception {
        JmsClient sender = jms();
        MapMessage map = sender.session.createMapMessage();
        Map<String, Object> entries =
                Map.of("名字", "a \"b\"\n", "count", 7, "big", Long.MIN_VALUE, "price", 9.5, "paid", true);
        for (Map.Entry<String, Object> entry : entries.entrySet()) {
            map.setObject(entry.getKey(), entry.getValue());
        }

        assertEquals(entries, JSON.readValue(bodyFromJms(sender, map, "application/json"), Object.class));
    }

    @Test
    void streamBecomesAJsonArray() throws Exception {
        JmsClient sender = jms();
        StreamMessage stream = sender.session.createStreamMessage();
        List<Object> items = Arrays.asList(false, 4, Long.MAX_VALUE, 7.25, TEXT, null);
        for (Object item : items) {
            stream.writeObject(item);
        }

        assertEquals(items, JSON.readValue(bodyFromJms(sender, stream, "application/json"), Object.class));
    }

    @Test
    void objectStaysSerialized() throws Exception {
        JmsClient sender = jms();
        byte[] body =
                bodyFromJms(sender, sender.session.createObjectMessage(TEXT), "application/x-java-serialized-object");

        assertEquals(TEXT, new ObjectInputStream(new ByteArrayInputStream(body)).readObject());
    }

    @ParameterizedTest
    @EnumSource(names = {"AMQP", "STOMP"})
    void compressedBodiesAreInflated(Protocol to) throws Exception {
        String text = TEXT.repeat(500);
        JmsClient sender = jms();
        sender.connection.setUseCompression(true);
        sender.send(queue, Letter.of(text));
        sender.send(queue, Letter.of(text.getBytes(UTF_8)));
        MapMessage map = sender.session.createMapMessage();
        map.setInt("count", 7);
        sender.send(queue, map);

        Inbox inbox = connect(to).subscribe(queue);
        assertEquals(List.of(text, text), inbox.texts(2));
        assertEquals(Map.of("count", 7), JSON.readValue(inbox.next().body, Object.class));
    }

    @ParameterizedTest
    @EnumSource(names = {"AMQP", "STOMP"})
    void bodyThatCannotBeTranslatedIsDeadLetteredWithTheReason(Protocol to) throws Exception {
        JmsClient sender = jms();
        ActiveMQBytesMessage corrupt = new ActiveMQBytesMessage();
        corrupt.setContent(new ByteSequence(new byte[] {0, 0, 0, 9, 'n', 'o', 't', ' ', 'z', 'l', 'i', 'b'}));
        corrupt.setCompressed(true);
        corrupt.setJMSType(name);
        sender.send(queue, corrupt);
        sender.send(queue, Letter.of("next"));

        assertEquals("next", connect(to).subscribe(queue).next().text());
        Queue deadLetters = sender.session.createQueue("ActiveMQ.DLQ");
        Message dead =
                sender.session.createConsumer(deadLetters, "JMSType = '" + name + "'").receive(Inbox.DEADLINE_MS);
        assertNotNull(dead, "no dead letter");
        assertFalse(dead.getStringProperty("dlqDeliveryFailureCause").isBlank());
    }

    private Letter publishToJms(String contentType, byte[] body) throws Exception {
        Inbox inbox = jms().subscribe(queue);
        amqp().publish("", name, new AMQP.BasicProperties.Builder().contentType(contentType).build(), body);
        return inbox.next();
    }

    /** The body as AMQP and STOMP both receive it, AMQP with this content type. */
    private byte[] bodyFromJms(JmsClient sender, Message message, String contentType) throws Exception {
        Inbox stomp = connect(Protocol.STOMP).subscribe(topic);
        AmqpClient amqp = amqp();
        String bound = amqp.bind(name, "#");
        sender.send(topic, message);

        GetResponse received = amqp.channel.basicGet(bound, true);
        assertEquals(contentType, received.getProps().getContentType());
        assertArrayEquals(received.getBody(), stomp.next().body);
        return received.getBody();
    }
}
