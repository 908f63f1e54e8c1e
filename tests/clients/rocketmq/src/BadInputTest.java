import static org.junit.jupiter.api.Assertions.*;

import java.net.Socket;
import java.net.SocketException;
import java.net.URI;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Requests that the clients would not make get RocketMQ's code and a remark, and harm nothing. */
@SuppressWarnings("deprecation") // The pull consumer.
class BadInputTest extends Scenario {
    @BeforeEach
    void oneQueue() throws Exception {
        createTopic(1);
    }

    @Test
    void unknownCodeIsNotSupported() throws Exception {
        for (String server : List.of(NAME_SERVER, BROKER)) {
            assertAnswer(Wire.UNKNOWN_CODE, Wire.call(server, 9999, Map.of(), null));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"two words", "a.b", "订单", "a/b"})
    void topicNameWithOtherCharactersIsRefused(String name) throws Exception {
        assertAnswer(Wire.BAD_PARAMETER, Wire.send(name, Map.of(), new byte[1]));
        assertRefused(Wire.NO_TOPIC, () -> ADMIN.examineTopicRouteInfo(name));
    }

    @Test
    void topicNameHasAtMost127Characters() throws Exception {
        String longest = (topic + "%|_" + "x".repeat(127)).substring(0, 127);
        assertEquals(Wire.SUCCESS, Wire.send(longest, Map.of(), new byte[1]).getCode());
        assertAnswer(Wire.BAD_PARAMETER, Wire.send(longest + "x", Map.of(), new byte[1]));
    }

    @Test
    void groupWithABadNameCannotPull() throws Exception {
        for (String name : List.of("two words", "g".repeat(256))) {
            assertAnswer(Wire.NO_GROUP, Wire.pull(name, topic));
        }
    }

    @Test
    void systemTopicTakesNoSends() throws Exception {
        assertAnswer(Wire.NO_PERMISSION, Wire.send("SCHEDULE_TOPIC_XXXX", Map.of(), new byte[1]));
    }

    @Test
    void oversizedMessageIsRefusedAndNotStored() throws Exception {
        assertAnswer(Wire.ILLEGAL_MESSAGE, Wire.send(topic, Map.of(), new byte[4 * 1024 * 1024 + 1]));
        String properties = "name\u0001" + "v".repeat(33_000) + "\u0002";
        assertAnswer(Wire.ILLEGAL_MESSAGE, Wire.send(topic, Map.of("properties", properties), new byte[1]));

        assertEquals(0, send(message("first")).getQueueOffset());
    }

    @Test
    void queueThatTheTopicLacksIsRefused() throws Exception {
        assertAnswer(Wire.BAD_PARAMETER, Wire.send(topic, Map.of("queueId", 5), new byte[1]));
        assertRefused(Wire.BAD_PARAMETER, () -> READER.pull(queue(5), "*", 0, 1));
    }

    @Test
    void offsetThatNamesNoMessageFindsNone() throws Exception {
        assertAnswer(Wire.ERROR, Wire.call(Wire.VIEW, Map.of("offset", Long.MAX_VALUE / 2)));
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource({
        "longer than 16 MiB, 7fffffff000000027b7d000000000000",
        "header longer than its frame, 0000000c00ffffff7b7d000000000000",
        "header that is not JSON, 0000000c000000086e6f74206a736f6e",
        "binary header cut short, 0000000c010000080000000000000000",
    })
    void malformedFrameClosesItsConnectionAlone(String what, String hex) throws Exception {
        for (String server : List.of(NAME_SERVER, BROKER)) {
            URI address = URI.create("tcp://" + server);
            try (Socket socket = new Socket(address.getHost(), address.getPort())) {
                socket.setSoTimeout(TIMEOUT_MS);
                socket.getOutputStream().write(HexFormat.of().parseHex(hex));
                assertEquals(-1, socket.getInputStream().read(), what);
            } catch (SocketException closed) {
                // RocketMQ closes without lingering.
                assertEquals("Connection reset", closed.getMessage());
            }
        }
        assertEquals(0, send(message("still served")).getQueueOffset());
    }

    private static void assertAnswer(int code, RemotingCommand answer) {
        assertEquals(code, answer.getCode(), answer.getRemark());
        assertFalse(answer.getRemark().isBlank());
    }
}
