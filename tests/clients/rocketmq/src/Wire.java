import static org.junit.jupiter.api.Assertions.*;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyRemotingClient;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;

/** Single requests through RocketMQ's own transport, for what its clients check first or do not show. */
final class Wire {
    static final int SEND = 10;
    static final int PULL = 11;
    static final int READ_OFFSET = 14;
    static final int COMMIT_OFFSET = 15;
    static final int VIEW = 33;
    static final int SEND_BACK = 36;
    static final int END_TRANSACTION = 37;
    static final int LOCK = 41;
    static final int UNLOCK = 42;

    static final int SUCCESS = 0;
    static final int ERROR = 1;
    static final int UNKNOWN_CODE = 3;
    static final int ILLEGAL_MESSAGE = 13;
    static final int NO_PERMISSION = 16;
    static final int NO_TOPIC = 17;
    static final int NOT_FOUND = 22;
    static final int BAD_FILTER = 23;
    static final int NO_GROUP = 26;
    static final int BAD_PARAMETER = 29;
    static final int GROUP_OFFLINE = 206;

    private static final NettyRemotingClient CLIENT = new NettyRemotingClient(new NettyClientConfig());

    static {
        CLIENT.start();
    }

    private Wire() {
    }

    static RemotingCommand call(String address, int code, Map<String, ?> fields, byte[] body) throws Exception {
        RemotingCommand request = RemotingCommand.createRequestCommand(code, null);
        fields.forEach((name, value) -> request.addExtField(name, value.toString()));
        request.setBody(body);
        return CLIENT.invokeSync(address, request, Scenario.TIMEOUT_MS);
    }

    static RemotingCommand call(int code, Map<String, ?> fields) throws Exception {
        return call(Scenario.BROKER, code, fields, null);
    }

    /** Sends to the topic's first queue, unless the changes to the request's fields say otherwise. */
    static RemotingCommand send(String topic, Map<String, ?> changes, byte[] body) throws Exception {
        Map<String, Object> fields = new HashMap<>(Map.of(
                "producerGroup", "wire", "topic", topic, "defaultTopic", "TBW102", "defaultTopicQueueNums", 4,
                "queueId", 0, "sysFlag", 0, "bornTimestamp", System.currentTimeMillis(), "flag", 0, "properties", ""));
        fields.putAll(changes);
        return call(Scenario.BROKER, SEND, fields, body);
    }

    /** Pulls the first message of the topic's first queue. */
    static RemotingCommand pull(String group, String topic) throws Exception {
        return call(PULL, Map.of(
                "consumerGroup", group, "topic", topic, "queueId", 0, "queueOffset", 0, "maxMsgNums", 1,
                "sysFlag", 4, "commitOffset", 0, "suspendTimeoutMillis", 0, "subscription", "*", "subVersion", 0));
    }

    /** The message that an offset id names, asked for without its topic. */
    static MessageExt view(String offsetId) throws Exception {
        RemotingCommand answer = call(VIEW, Map.of("offset", MessageDecoder.decodeMessageId(offsetId).getOffset()));
        assertEquals(SUCCESS, answer.getCode(), answer.getRemark());
        return MessageDecoder.clientDecode(ByteBuffer.wrap(answer.getBody()), true);
    }

    static RemotingCommand storedOffset(String group, String topic, int queue) throws Exception {
        return call(READ_OFFSET, Map.of("consumerGroup", group, "topic", topic, "queueId", queue));
    }

    static RemotingCommand commitOffset(String group, String topic, long offset) throws Exception {
        var fields = Map.of("consumerGroup", group, "topic", topic, "queueId", 0, "commitOffset", offset);
        return call(COMMIT_OFFSET, fields);
    }
}
