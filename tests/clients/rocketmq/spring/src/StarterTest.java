import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.spring.annotation.ConsumeMode;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.spring.annotation.SelectorType;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQLocalRequestCallback;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionState;
import org.apache.rocketmq.spring.core.RocketMQReplyListener;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;

/** An application built on rocketmq-spring-boot-starter, which is told only where the name server is. */
class StarterTest {
    private static final String NAME_SERVER = System.getenv("NAMESRV_ADDR");
    private static final String PREFIX = "spring-" + UUID.randomUUID();
    private static final long DEADLINE_MS = 40_000;

    private static ConfigurableApplicationContext application;
    private static RocketMQTemplate template;

    /** The topics come first, as in production: a consumer notices a new one only after 30 s. */
    @BeforeAll
    @SuppressWarnings("deprecation") // The starter has no admin client.
    static void startApplication() throws Exception {
        DefaultMQProducer creator = new DefaultMQProducer("creator");
        creator.setNamesrvAddr(NAME_SERVER);
        creator.start();
        for (String topic : List.of("orders", "steps", "prices", "payments", "questions", "polled")) {
            creator.createTopic("TBW102", PREFIX + topic, 4, null);
        }
        creator.shutdown();

        application = new SpringApplicationBuilder(
                        Shop.class, Orders.class, Steps.class, Prices.class, Payments.class, Ledger.class, Oracle.class)
                .properties(Map.of(
                        "prefix", PREFIX,
                        "spring.main.banner-mode", "off",
                        "rocketmq.name-server", NAME_SERVER,
                        "rocketmq.producer.group", PREFIX,
                        "rocketmq.producer.send-message-timeout", DEADLINE_MS,
                        "rocketmq.pull-consumer.group", PREFIX + "polled",
                        "rocketmq.pull-consumer.topic", PREFIX + "polled"))
                .run();
        template = application.getBean(RocketMQTemplate.class);
    }

    @AfterAll
    static void stopApplication() {
        application.close();
    }

    @Test
    void listenerGetsObjectsWithItsTag() throws Exception {
        template.convertAndSend(PREFIX + "orders:new", Order.of("ignored"));
        template.convertAndSend(PREFIX + "orders:paid", Order.of("茶"));
        assertEquals("茶", application.getBean(Orders.class).next());
    }

    @Test
    void orderlyListenerKeepsTheOrderOfAKey() throws Exception {
        for (int step = 0; step < 20; step++) {
            template.syncSendOrderly(PREFIX + "steps", "step " + step, "order-7");
        }
        for (int step = 0; step < 20; step++) {
            assertEquals("step " + step, application.getBean(Steps.class).next());
        }
    }

    @Test
    void sqlListenerSelectsByHeader() throws Exception {
        template.syncSend(PREFIX + "prices", MessageBuilder.withPayload("cheap").setHeader("price", 5).build());
        template.syncSend(PREFIX + "prices", MessageBuilder.withPayload("dear").setHeader("price", 50).build());
        assertEquals("dear", application.getBean(Prices.class).next());
    }

    @Test
    void transactionListenerDecidesAtOnceOrWhenAsked() throws Exception {
        for (String outcome : List.of("ROLLBACK", "COMMIT", "UNKNOWN")) {
            Message<String> payment = MessageBuilder.withPayload(outcome).build();
            template.sendMessageInTransaction(PREFIX + "payments", payment, outcome);
        }
        Payments payments = application.getBean(Payments.class);
        assertEquals(Set.of("COMMIT", "UNKNOWN"), Set.of(payments.next(), payments.next()));
    }

    /** With a callback, since the blocking call of the starter's client gives up as soon as the request is stored. */
    @Test
    void replyListenerAnswersARequest() throws Exception {
        CompletableFuture<String> reply = new CompletableFuture<>();
        template.sendAndReceive(PREFIX + "questions", "你好", new RocketMQLocalRequestCallback<String>() {
            @Override
            public void onSuccess(String text) {
                reply.complete(text);
            }

            @Override
            public void onException(Throwable failure) {
                reply.completeExceptionally(failure);
            }
        }, DEADLINE_MS);
        assertEquals("re: 你好", reply.get());
    }

    @Test
    void templatePollsADelayedMessage() {
        long sent = System.currentTimeMillis();
        template.syncSendDelayTimeSeconds(PREFIX + "polled", "later", 3);

        assertEquals(List.of("later"), template.receive(String.class, DEADLINE_MS));
        assertTrue(System.currentTimeMillis() - sent >= 2000);
    }

    /** A bean, since the starter's JSON library reads no records. */
    public static class Order {
        public String item;

        static Order of(String item) {
            Order order = new Order();
            order.item = item;
            return order;
        }
    }

    @EnableAutoConfiguration
    static class Shop {
    }

    abstract static class Collector {
        final BlockingQueue<Object> arrivals = new LinkedBlockingQueue<>();

        Object next() throws InterruptedException {
            return arrivals.poll(DEADLINE_MS, TimeUnit.MILLISECONDS);
        }
    }

    abstract static class TextCollector extends Collector implements RocketMQListener<String> {
        @Override
        public void onMessage(String text) {
            arrivals.add(text);
        }
    }

    @RocketMQMessageListener(topic = "${prefix}orders", consumerGroup = "${prefix}orders", selectorExpression = "paid")
    static class Orders extends Collector implements RocketMQListener<Order> {
        @Override
        public void onMessage(Order order) {
            arrivals.add(order.item);
        }
    }

    @RocketMQMessageListener(
            topic = "${prefix}steps", consumerGroup = "${prefix}steps", consumeMode = ConsumeMode.ORDERLY)
    static class Steps extends TextCollector {
    }

    @RocketMQMessageListener(
            topic = "${prefix}prices", consumerGroup = "${prefix}prices",
            selectorType = SelectorType.SQL92, selectorExpression = "price > 10")
    static class Prices extends TextCollector {
    }

    @RocketMQMessageListener(topic = "${prefix}payments", consumerGroup = "${prefix}payments")
    static class Payments extends TextCollector {
    }

    @RocketMQTransactionListener
    static class Ledger implements RocketMQLocalTransactionListener {
        @Override
        @SuppressWarnings("rawtypes") // The interface's own signature.
        public RocketMQLocalTransactionState executeLocalTransaction(Message message, Object outcome) {
            return RocketMQLocalTransactionState.valueOf((String) outcome);
        }

        @Override
        @SuppressWarnings("rawtypes")
        public RocketMQLocalTransactionState checkLocalTransaction(Message message) {
            return RocketMQLocalTransactionState.COMMIT;
        }
    }

    @RocketMQMessageListener(topic = "${prefix}questions", consumerGroup = "${prefix}questions")
    static class Oracle implements RocketMQReplyListener<String, String> {
        @Override
        public String onMessage(String question) {
            return "re: " + question;
        }
    }
}
