import static org.junit.jupiter.api.Assertions.*;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import org.apache.rocketmq.example.quickstart.Consumer;
import org.apache.rocketmq.example.quickstart.Producer;
import org.junit.jupiter.api.Test;

/** RocketMQ's quickstart programs as published, each in a JVM of its own. */
class QuickstartTest extends Scenario {
    @Test
    void consumerPrintsAllThatTheProducerSent() throws Exception {
        Process producer = launch(Producer.class);
        long sent = producer.inputReader().lines().filter(line -> line.contains("sendStatus=SEND_OK")).count();
        assertEquals(Producer.MESSAGE_COUNT, sent);
        assertEquals(0, producer.waitFor());
        awaitRoute(Producer.TOPIC);

        long received = launch(Consumer.class).inputReader().lines()
                .filter(line -> line.contains("Receive New Messages"))
                .map(line -> line.substring(line.indexOf("body=")))
                .distinct()
                .limit(sent)
                .count();
        assertEquals(sent, received);
    }

    /** With this JVM's options, which keep a client on loopback. */
    private Process launch(Class<?> program) throws IOException {
        List<String> command = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/java"));
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), program.getName()));
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        afterTest(process::destroyForcibly);
        return process;
    }
}
