import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** STOMP 1.2 with ActiveMQ's destinations and headers. A body is text unless it has a content-length. */
final class StompClient implements Client {
    private final Socket socket;
    private final BlockingQueue<StompFrame> answers = new LinkedBlockingQueue<>();
    private final Map<String, Inbox> subscriptions = new ConcurrentHashMap<>();

    StompClient() throws Exception {
        URI url = URI.create(System.getenv("STOMP_URL"));
        String[] account = url.getUserInfo().split(":");
        socket = new Socket(url.getHost(), url.getPort());
        socket.setTcpNoDelay(true);
        Thread reader = new Thread(this::readFrames);
        reader.setDaemon(true);
        reader.start();
        Map<String, String> headers =
                Map.of("accept-version", "1.2", "host", "/", "login", account[0], "passcode", account[1]);
        exchange(new StompFrame("CONNECT", headers, new byte[0]), "CONNECTED");
    }

    @Override
    public void send(Address to, Letter letter) throws Exception {
        send(destination(to), letter);
    }

    @Override
    public Inbox subscribe(Address from, String selector) throws Exception {
        return subscribe(destination(from), selector == null ? Map.of() : Map.of("selector", selector));
    }

    @Override
    public Inbox borrow(Address from) throws Exception {
        return subscribe(destination(from), Map.of("ack", "client"));
    }

    @Override
    public Inbox request(Address to, Letter letter) throws Exception {
        letter.replyTo = "/temp-queue/replies";
        Inbox replies = subscribe("/temp-queue/replies", Map.of());
        send(to, letter);
        return replies;
    }

    @Override
    public void reply(Letter request, Letter answer) throws Exception {
        send((String) request.replyTo, answer);
    }

    @Override
    public Object replyAddress(String queue) {
        return destination(Address.queue(queue));
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }

    private static String destination(Address address) {
        return (address.isTopic() ? "/topic/" : "/queue/") + address.name();
    }

    private Inbox subscribe(String destination, Map<String, String> options) throws Exception {
        String id = UUID.randomUUID().toString();
        subscriptions.put(id, new Inbox());
        Map<String, String> headers = new HashMap<>(options);
        headers.putAll(Map.of("id", id, "destination", destination, "receipt", id));
        exchange(new StompFrame("SUBSCRIBE", headers, new byte[0]), "RECEIPT");
        return subscriptions.get(id);
    }

    private void send(String destination, Letter letter) throws Exception {
        Map<String, Object> fields = new HashMap<>(letter.properties);
        fields.put("destination", destination);
        fields.put("receipt", "sent");
        fields.put("content-length", letter.isText ? null : letter.body.length);
        fields.put("TAGS", letter.tag);
        fields.put("correlation-id", letter.correlationId);
        fields.put("type", letter.type);
        fields.put("reply-to", letter.replyTo);
        fields.put("priority", letter.priority);
        fields.put("persistent", letter.persistent);
        fields.put("JMSXGroupID", letter.group);
        if (letter.timeToLive != null) {
            fields.put("expires", System.currentTimeMillis() + letter.timeToLive.toMillis());
        }
        fields.put("AMQ_SCHEDULED_DELAY", letter.delay == null ? null : letter.delay.toMillis());
        fields.values().removeIf(Objects::isNull);
        Map<String, String> headers = new HashMap<>();
        fields.forEach((name, value) -> headers.put(name, value.toString()));
        exchange(new StompFrame("SEND", headers, letter.body), "RECEIPT");
    }

    private void exchange(StompFrame frame, String expected) throws Exception {
        socket.getOutputStream().write(frame.encode());
        StompFrame answer = answers.poll(Inbox.DEADLINE_MS, TimeUnit.MILLISECONDS);
        assertNotNull(answer, "no answer to " + frame.command());
        assertEquals(expected, answer.command(), () -> answer.headers() + " " + new String(answer.body(), UTF_8));
    }

    private void readFrames() {
        try {
            DataInputStream input = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
            while (true) {
                StompFrame frame = StompFrame.read(input);
                if (frame.command().equals("MESSAGE")) {
                    subscriptions.get(frame.headers().get("subscription")).add(() -> read(frame));
                } else {
                    answers.add(frame);
                }
            }
        } catch (IOException end) {
            answers.add(new StompFrame("end of connection", Map.of("cause", end.toString()), new byte[0]));
        }
    }

    private static Letter read(StompFrame frame) {
        Map<String, String> headers = frame.headers();
        Letter letter = Letter.of(frame.body());
        letter.isText = !headers.containsKey("content-length");
        letter.id = headers.get("message-id");
        letter.tag = headers.get("TAGS");
        letter.correlationId = headers.get("correlation-id");
        letter.type = headers.get("type");
        letter.replyTo = headers.get("reply-to");
        letter.priority = Integer.parseInt(headers.getOrDefault("priority", "4"));
        letter.persistent = Boolean.parseBoolean(headers.get("persistent"));
        letter.group = headers.get("JMSXGroupID");
        letter.redelivered = Boolean.parseBoolean(headers.get("redelivered"));
        long expires = Long.parseLong(headers.getOrDefault("expires", "0"));
        if (expires != 0) {
            letter.timeToLive = Duration.ofMillis(expires - System.currentTimeMillis());
        }
        letter.properties.putAll(headers);
        return letter;
    }
}
