import static org.junit.jupiter.api.Assertions.*;

import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A body comes back in the codec that its producer chose. */
class CompressionTest extends Scenario {
    @ParameterizedTest
    @EnumSource
    void bodyRoundTrips(CompressionType codec) throws Exception {
        createTopic(1);
        DefaultMQProducer producer = producer();
        producer.setCompressType(codec);
        start(producer).send(message(TEXT.repeat(1000)));

        MessageExt stored = read(queue(0), 1).get(0);
        assertEquals(TEXT.repeat(1000), text(stored));
        assertEquals(codec.getCompressionFlag(), stored.getSysFlag() & 0x700);
    }
}
