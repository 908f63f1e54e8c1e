import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

/** A message in no protocol's terms. A field that is null is left unset. */
final class Letter {
    byte[] body;
    boolean isText;
    String id;
    String tag;
    String correlationId;
    String type;
    /** The reply address, as the receiving client holds it. Only that client can use it. */
    Object replyTo;
    int priority = 4;
    boolean persistent = true;
    Duration timeToLive;
    Duration delay;
    String group;
    boolean redelivered;
    final Map<String, Object> properties = new HashMap<>();

    static Letter of(byte[] body) {
        Letter letter = new Letter();
        letter.body = body;
        return letter;
    }

    static Letter of(String text) {
        return of(text.getBytes(UTF_8)).with(letter -> letter.isText = true);
    }

    Letter with(Consumer<Letter> change) {
        change.accept(this);
        return this;
    }

    String text() {
        return new String(body, UTF_8);
    }
}
