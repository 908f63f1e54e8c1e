import static org.junit.jupiter.api.Assertions.*;

import java.nio.file.Files;
import java.nio.file.Path;

/** For what only JunctionMQ does: adds the other protocols' clients, and control of the broker. */
abstract class BeyondScenario extends Scenario {
    /** The test's topic, as the other protocols name it. */
    final Address shared = Address.topic(topic);

    Client connect(Protocol protocol) throws Exception {
        Client client = protocol.connect.call();
        afterTest(() -> assertDoesNotThrow(client::close));
        return client;
    }

    /** Kills the broker, and starts it with this configuration file. Only for isolated tests. */
    static void restartWith(String toml) throws Exception {
        Files.writeString(Path.of(System.getenv("JUNCTIONMQ_CONFIG")), toml);
        assertEquals(0, new ProcessBuilder("sh", "-c", System.getenv("BROKER_RESTART")).start().waitFor());
    }

    /** Restarts the broker with this configuration until the test ends. */
    void configureBroker(String toml) throws Exception {
        afterTest(() -> assertDoesNotThrow(() -> restartWith("")));
        restartWith(toml);
    }
}
