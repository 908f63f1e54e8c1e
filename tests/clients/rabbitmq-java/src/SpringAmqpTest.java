import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.amqp.AmqpRejectAndDontRequeueException;
import org.springframework.amqp.core.*;
import org.springframework.amqp.rabbit.annotation.EnableRabbit;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.config.SimpleRabbitListenerContainerFactory;
import org.springframework.amqp.rabbit.connection.CachingConnectionFactory;
import org.springframework.amqp.rabbit.connection.CorrelationData;
import org.springframework.amqp.rabbit.core.RabbitAdmin;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.rabbit.listener.AbstractMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.DirectMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.ListenerContainerConsumerFailedEvent;
import org.springframework.amqp.rabbit.listener.SimpleMessageListenerContainer;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;

/** Spring AMQP's template, admin and both kinds of listener container. */
class SpringAmqpTest extends RabbitScenario {
    private final BlockingQueue<String> inbox = new LinkedBlockingQueue<>();
    private CachingConnectionFactory connections;
    private RabbitAdmin admin;
    private RabbitTemplate template;

    @EnableRabbit
    static class Service {
        @RabbitListener(queues = "#{requests.name}")
        String answer(String request) {
            return "re: " + request;
        }
    }

    @BeforeEach
    void connect() throws Exception {
        connections = new CachingConnectionFactory(factory());
        cleanUp.push(connections::destroy);
        admin = new RabbitAdmin(connections);
        template = new RabbitTemplate(connections);
        template.setReplyTimeout(DEADLINE.toMillis());
        template.setReceiveTimeout(DEADLINE.toMillis());
        cleanUp.push(template::stop);
    }

    @ParameterizedTest(name = "temporary reply queues: {0}")
    @ValueSource(booleans = {false, true})
    void annotatedListenerAnswersThroughDeclaredBeans(boolean temporaryReplyQueues) throws Exception {
        startService();
        template.setUseTemporaryReplyQueues(temporaryReplyQueues);

        assertEquals("re: 你好", template.convertSendAndReceive(name, "orders.cn.new", "你好"));
    }

    @Test
    void listenerDeclaresItsQueueAgainAfterItIsDeleted() throws Exception {
        String queue = startService();
        admin.deleteQueue(queue);
        await("the listener is back", () -> consumerCount(queue) == 1);

        assertEquals("re: again", template.convertSendAndReceive(name, "orders.new", "again"));
    }

    @Test
    void confirmsAndReturnsAreCorrelated() throws Exception {
        connections.setPublisherConfirmType(CachingConnectionFactory.ConfirmType.CORRELATED);
        connections.setPublisherReturns(true);
        template.setMandatory(true);
        admin.declareQueue(
                QueueBuilder.durable(name).maxLength(1).overflow(QueueBuilder.Overflow.rejectPublish).build());

        CorrelationData routed = new CorrelationData();
        assertTrue(isAcked(name, routed));
        assertNull(routed.getReturned());
        assertFalse(isAcked(name, new CorrelationData()));
        CorrelationData unroutable = new CorrelationData();
        assertTrue(isAcked(name + ".nowhere", unroutable));
        assertEquals(312, unroutable.getReturned().getReplyCode());
    }

    @ParameterizedTest(name = "direct container: {0}")
    @ValueSource(booleans = {false, true})
    void rejectedMessageIsRetriedThroughAWaitingQueue(boolean direct) throws Exception {
        String waiting = name + ".waiting";
        admin.declareQueue(QueueBuilder.durable(name).deadLetterExchange("").deadLetterRoutingKey(waiting).build());
        admin.declareQueue(
                QueueBuilder.durable(waiting).ttl(50).deadLetterExchange("").deadLetterRoutingKey(name).build());
        AbstractMessageListenerContainer container = direct
                ? new DirectMessageListenerContainer(connections)
                : new SimpleMessageListenerContainer(connections);
        start(container, message -> {
            var deaths = message.getMessageProperties().getXDeathHeader();
            long count = deaths == null ? 0 : (Long) deaths.get(0).get("count");
            inbox.add("deaths: " + count);
            if (count < 2) {
                throw new AmqpRejectAndDontRequeueException("not yet");
            }
        });
        template.convertAndSend(name, "flaky");

        assertEquals(List.of("deaths: 0", "deaths: 1", "deaths: 2"), take(inbox, 3));
    }

    @Test
    void transactedListenerThatFailsTakesBackWhatItSent() throws Exception {
        String out = admin.declareQueue(new Queue(name + ".out"));
        admin.declareQueue(new Queue(name));
        RabbitTemplate transacted = new RabbitTemplate(connections);
        transacted.setChannelTransacted(true);
        SimpleMessageListenerContainer container = new SimpleMessageListenerContainer(connections);
        container.setChannelTransacted(true);
        start(container, message -> {
            boolean redelivered = Boolean.TRUE.equals(message.getMessageProperties().isRedelivered());
            transacted.convertAndSend(out, redelivered ? "second attempt" : "first attempt");
            if (!redelivered) {
                throw new IllegalStateException("the first attempt fails");
            }
        });
        template.convertAndSend(name, "work");

        assertEquals("second attempt", template.receiveAndConvert(out));
    }

    @Test
    void standbyContainerTakesOverFromAnExclusiveOne() throws Exception {
        admin.declareQueue(new Queue(name));
        SimpleMessageListenerContainer active = new SimpleMessageListenerContainer(connections);
        active.setExclusive(true);
        start(active, message -> inbox.add("active: " + new String(message.getBody(), UTF_8)));
        await("the first container consumes", () -> consumerCount(name) == 1);
        BlockingQueue<Boolean> fatal = new LinkedBlockingQueue<>();
        SimpleMessageListenerContainer standby = new SimpleMessageListenerContainer(connections);
        standby.setExclusive(true);
        standby.setRecoveryInterval(100);
        standby.setApplicationEventPublisher(event -> {
            if (event instanceof ListenerContainerConsumerFailedEvent failure) {
                fatal.add(failure.isFatal());
            }
        });
        start(standby, message -> inbox.add("standby: " + new String(message.getBody(), UTF_8)));
        assertFalse(next(fatal));

        template.convertAndSend(name, "1");
        assertEquals("active: 1", next(inbox));
        active.stop();
        template.convertAndSend(name, "2");
        assertEquals("standby: 2", next(inbox));
    }

    @Test
    void adminInspectsPurgesAndDeletes() throws Exception {
        assertNull(admin.getQueueInfo(name));
        admin.declareQueue(QueueBuilder.durable(name).quorum().build());
        template.convertAndSend(name, "one");
        template.convertAndSend(name, "two");
        await("both are in the queue", () -> admin.getQueueInfo(name).getMessageCount() == 2);

        assertEquals(2, admin.purgeQueue(name));
        assertTrue(admin.deleteQueue(name));
        assertNull(admin.getQueueInfo(name));
    }

    /** Starts a context that binds {@link Service}'s anonymous queue to a topic exchange, and returns that queue. */
    private String startService() {
        Queue requests = new AnonymousQueue();
        TopicExchange exchange = new TopicExchange(name);
        SimpleRabbitListenerContainerFactory containers = new SimpleRabbitListenerContainerFactory();
        containers.setConnectionFactory(connections);
        containers.setRecoveryInterval(100L);
        containers.setFailedDeclarationRetryInterval(100L);
        AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext();
        context.registerBean("requests", Queue.class, () -> requests);
        context.registerBean(TopicExchange.class, () -> exchange);
        context.registerBean(Binding.class, () -> BindingBuilder.bind(requests).to(exchange).with("orders.#"));
        context.registerBean(RabbitAdmin.class, () -> admin);
        context.registerBean(
                "rabbitListenerContainerFactory", SimpleRabbitListenerContainerFactory.class, () -> containers);
        context.register(Service.class);
        context.refresh();
        cleanUp.push(context);
        return requests.getName();
    }

    private void start(AbstractMessageListenerContainer container, MessageListener listener) {
        container.setQueueNames(name);
        container.setMessageListener(listener);
        container.afterPropertiesSet();
        container.start();
        cleanUp.push(container::stop);
    }

    private boolean isAcked(String queue, CorrelationData correlation) throws Exception {
        template.convertAndSend("", queue, "body", correlation);
        return correlation.getFuture().get(DEADLINE.toMillis(), MILLISECONDS).ack();
    }

    private long consumerCount(String queue) {
        QueueInformation information = admin.getQueueInfo(queue);
        return information == null ? 0 : information.getConsumerCount();
    }
}
