package com.example.orders;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Runs an empty broker on free ports for one test class, in place of an embedded ActiveMQ. It needs only JUnit 5.13
 * or later, so it can be copied into another project:
 *
 * <pre>{@code @RegisterExtension static final JunctionMq BROKER = new JunctionMq();}</pre>
 *
 * <p>The program is the one that the system property {@code junctionmq.binary} names, or else {@code junctionmq} on
 * the path.
 */
final class JunctionMq implements BeforeAllCallback, AutoCloseable {
    private final Map<String, String> urls = new HashMap<>();
    private Path folder;
    private Process process;

    /** The address of a listener: "openwire", "amqp", "stomp" or "http". */
    String url(String listener) {
        return Objects.requireNonNull(urls.get(listener), "the broker has no listener " + listener);
    }

    @Override
    public void beforeAll(ExtensionContext context) throws IOException {
        folder = Files.createTempDirectory("junctionmq");
        // JUnit closes what is in the store last, so the broker outlives the application under test.
        context.getStore(ExtensionContext.Namespace.create(JunctionMq.class)).put(this, this);
        Path log = folder.resolve("log");
        String binary = System.getProperty("junctionmq.binary", "junctionmq");
        process = new ProcessBuilder(binary, "serve", "--data", folder.resolve("data").toString(), "--free-ports")
                .redirectError(log.toFile())
                .start();

        // It prints a line "NAME URL" for each listener, then "Ready."
        BufferedReader output = process.inputReader();
        for (String line = output.readLine(); !"Ready.".equals(line); line = output.readLine()) {
            if (line == null) {
                throw new IOException("the broker did not start: " + Files.readString(log));
            }
            String[] words = line.strip().split("\\s+");
            if (words.length > 1 && words[1].contains("://")) {
                urls.put(words[0], words[1]);
            }
        }
    }

    @Override
    public void close() throws IOException {
        if (process != null) {
            process.destroyForcibly().onExit().orTimeout(1, TimeUnit.MINUTES).join();
        }
        try (Stream<Path> paths = Files.walk(folder)) {
            for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(path);
            }
        }
    }
}
