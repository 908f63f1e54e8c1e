import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.AfterEach;

/** Gives each test a queue and a topic of its own, and closes the clients that it opens. */
abstract class CrossScenario {
    /** ActiveMQ's client garbles characters above U+FFFF in properties and maps, so only bodies have one. */
    static final String TEXT = "plain é 消息 \uD83D\uDE00";

    final String name = "订单." + UUID.randomUUID();
    final Address queue = Address.queue(name);
    final Address topic = Address.topic(name);

    private final List<Client> clients = new ArrayList<>();

    @AfterEach
    void closeClients() throws IOException {
        for (Client client : clients) {
            client.close();
        }
        clients.clear();
    }

    Client connect(Protocol protocol) throws Exception {
        Client client = protocol.connect.call();
        clients.add(client);
        return client;
    }

    AmqpClient amqp() throws Exception {
        return (AmqpClient) connect(Protocol.AMQP);
    }

    JmsClient jms() throws Exception {
        return (JmsClient) connect(Protocol.JMS);
    }

    /** The messages in ActiveMQ.DLQ whose type is this test's name. */
    Inbox deadLetters() throws Exception {
        return jms().subscribe(Address.queue("ActiveMQ.DLQ"), "JMSType = '" + name + "'");
    }

    /** Sends the letter through the queue, and returns it as it arrives. */
    Letter pass(Protocol from, Protocol to, Letter letter) throws Exception {
        connect(from).send(queue, letter);
        return connect(to).subscribe(queue).next();
    }

    static void await(String what, Callable<Boolean> condition) throws Exception {
        for (long waited = 0; !condition.call(); waited += 20) {
            assertTrue(waited < Inbox.DEADLINE_MS, "timed out waiting until " + what);
            Thread.sleep(20);
        }
    }
}
