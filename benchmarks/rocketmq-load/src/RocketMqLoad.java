import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.LongAdder;
import org.HdrHistogram.Histogram;
import org.HdrHistogram.Recorder;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;

/**
 * Loads a broker through RocketMQ's client. Each producer has its own connection, and waits for the broker's answer to
 * each 1 KiB message. One push consumer receives them all. Apart from a send's timeout, the settings are the defaults.
 *
 * <p>Arguments: producers, seconds to warm up, seconds to measure. The system property rocketmq.namesrv.addr names the
 * name server. After each period it prints the number of messages received so far, and the p50 and p99 of that period's
 * sends in nanoseconds. It fails unless every message is received.
 */
public final class RocketMqLoad {
    private static final String TOPIC = "load";
    private static final int QUEUES = 16;
    private static final int TIMEOUT_MS = 120_000;

    private final LongAdder sent = new LongAdder();
    private final LongAdder received = new LongAdder();
    private final Recorder sendNanos = new Recorder(3);
    private volatile boolean sending = true;

    public static void main(String[] args) {
        // The client's threads would keep the program alive.
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            System.exit(1);
        });
        try {
            new RocketMqLoad().run(Integer.parseInt(args[0]), Double.parseDouble(args[1]), Double.parseDouble(args[2]));
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
        System.exit(0);
    }

    @SuppressWarnings("deprecation") // The only way to create a topic without the tools.
    private void run(int producers, double warmUpSeconds, double measuredSeconds) throws Exception {
        connect("creator").createTopic("TBW102", TOPIC, QUEUES, null);
        consume();
        List<Thread> threads = new ArrayList<>();
        for (int number = 0; number < producers; number++) {
            DefaultMQProducer producer = connect("producer-" + number);
            threads.add(new Thread(() -> produce(producer)));
        }
        threads.forEach(Thread::start);
        awaitReceived(1);
        for (double seconds : List.of(warmUpSeconds, measuredSeconds)) {
            Thread.sleep(Math.round(seconds * 1000));
            Histogram sends = sendNanos.getIntervalHistogram();
            System.out.println(
                    received.sum() + " " + sends.getValueAtPercentile(50) + " " + sends.getValueAtPercentile(99));
        }

        sending = false;
        for (Thread thread : threads) {
            thread.join();
        }
        awaitReceived(sent.sum());
        if (received.sum() != sent.sum()) {
            throw new AssertionError(sent + " messages were sent and " + received + " received");
        }
    }

    private static DefaultMQProducer connect(String name) throws MQClientException {
        DefaultMQProducer producer = new DefaultMQProducer(name);
        producer.setInstanceName(name);
        producer.setSendMsgTimeout(TIMEOUT_MS);
        producer.start();
        return producer;
    }

    private void consume() throws MQClientException {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("consumer");
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(TOPIC, "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (batch, context) -> {
            received.add(batch.size());
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
    }

    private void produce(DefaultMQProducer producer) {
        byte[] body = new byte[1024];
        new Random(1).nextBytes(body);
        try {
            while (sending) {
                long began = System.nanoTime();
                SendStatus status = producer.send(new Message(TOPIC, body)).getSendStatus();
                sendNanos.recordValue(System.nanoTime() - began);
                if (status != SendStatus.SEND_OK) {
                    throw new AssertionError("a send was answered with " + status);
                }
                sent.increment();
            }
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
    }

    private void awaitReceived(long count) throws InterruptedException {
        for (int waitedMs = 0; received.sum() < count; waitedMs += 10) {
            if (waitedMs > TIMEOUT_MS) {
                throw new AssertionError("only " + received + " of " + count + " messages were received");
            }
            Thread.sleep(10);
        }
    }
}
