import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A STOMP 1.2 frame. */
record StompFrame(String command, Map<String, String> headers, byte[] body) {
    private static final Pattern ESCAPE = Pattern.compile("\\\\.");
    private static final Map<String, String> UNESCAPED = Map.of("\\\\", "\\", "\\c", ":", "\\n", "\n", "\\r", "\r");

    static StompFrame read(DataInputStream input) throws IOException {
        String command = "";
        while (command.isEmpty()) {
            command = readLine(input);
        }
        Map<String, String> headers = new HashMap<>();
        for (String line = readLine(input); !line.isEmpty(); line = readLine(input)) {
            String[] header = line.split(":", 2);
            headers.putIfAbsent(unescape(header[0]), unescape(header[1]));
        }
        ByteArrayOutputStream body = new ByteArrayOutputStream();
        body.write(input.readNBytes(Integer.parseInt(headers.getOrDefault("content-length", "0"))));
        body.write(readUntil(input, 0));
        return new StompFrame(command, headers, body.toByteArray());
    }

    byte[] encode() {
        StringBuilder head = new StringBuilder(command).append('\n');
        headers.forEach((name, value) -> head.append(escape(name)).append(':').append(escape(value)).append('\n'));
        ByteArrayOutputStream frame = new ByteArrayOutputStream();
        frame.writeBytes(head.append('\n').toString().getBytes(UTF_8));
        frame.writeBytes(body);
        frame.write(0);
        return frame.toByteArray();
    }

    private static String readLine(DataInputStream input) throws IOException {
        return new String(readUntil(input, '\n'), UTF_8);
    }

    private static byte[] readUntil(DataInputStream input, int end) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        for (int next = input.readUnsignedByte(); next != end; next = input.readUnsignedByte()) {
            bytes.write(next);
        }
        return bytes.toByteArray();
    }

    private static String escape(String text) {
        return text.replace("\\", "\\\\").replace(":", "\\c").replace("\n", "\\n").replace("\r", "\\r");
    }

    private static String unescape(String text) {
        return ESCAPE.matcher(text).replaceAll(escape -> Matcher.quoteReplacement(UNESCAPED.get(escape.group())));
    }
}
