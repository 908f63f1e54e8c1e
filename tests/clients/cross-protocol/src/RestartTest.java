import static org.junit.jupiter.api.Assertions.*;

import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.parallel.Isolated;

@Isolated
class RestartTest extends CrossScenario {
    /** One test, so that the suite pays for one restart. */
    @Test
    @Timeout(120)
    void storedMessagesAreTranslatedAfterACrash() throws Exception {
        for (Protocol from : Protocol.values()) {
            Client sender = connect(from);
            for (Protocol to : Protocol.values()) {
                sender.send(queueOf(from, to), Letter.of("transient").with(letter -> letter.persistent = false));
                sender.send(queueOf(from, to), Letter.of(TEXT).with(letter -> letter.properties.put("城市", "上海")));
            }
        }
        jms().send(queue, Letter.of("in a queue that nobody declared"));
        closeClients();

        assertEquals(0, new ProcessBuilder("sh", "-c", System.getenv("BROKER_RESTART")).start().waitFor());

        for (Protocol to : Protocol.values()) {
            Client receiver = connect(to);
            for (Protocol from : Protocol.values()) {
                Letter received = receiver.subscribe(queueOf(from, to)).next();
                assertEquals(TEXT, received.text(), from + " to " + to);
                assertEquals("上海", received.properties.get("城市"), from + " to " + to);
            }
        }
        var adopted = amqp().channel.queueDeclare(name, true, false, false, Map.of("x-max-length", 5));
        assertEquals(1, adopted.getMessageCount());
    }

    private Address queueOf(Protocol from, Protocol to) {
        return Address.queue(name + "." + from + "." + to);
    }
}
