import java.io.IOException;
import java.util.function.BooleanSupplier;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.remoting.protocol.subscription.SubscriptionGroupConfig;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/** RocketMQ's classic client, which reconnects by itself. The topic and the group have the flow's name. */
final class Remoting implements Protocol {
    private DefaultMQProducer producer;
    private DefaultMQPushConsumer consumer;

    Remoting(String name) throws Exception {
        createOrderedTopicAndGroup(name);
    }

    static void createOrderedTopicAndGroup(String name) throws Exception {
        DefaultMQAdminExt admin = configure(new DefaultMQAdminExt(60_000), "admin");
        admin.start();
        String broker = admin.examineBrokerClusterInfo().getBrokerAddrTable().get("broker-a").selectBrokerAddr();
        admin.createAndUpdateTopicConfig(broker, new TopicConfig(name, 1, 1));
        var group = new SubscriptionGroupConfig();
        group.setGroupName(name);
        group.setConsumeMessageOrderly(true);
        admin.createAndUpdateSubscriptionGroupConfig(broker, group);
        admin.shutdown();
    }

    @Override
    public void send(Flow flow, BooleanSupplier goOn) throws Exception {
        if (producer == null) {
            producer = configure(new DefaultMQProducer(flow.name + "-senders"), "producer");
            producer.setRetryTimesWhenSendFailed(0);
            producer.setCompressMsgBodyOverHowmuch(Integer.MAX_VALUE);
            producer.start();
        }
        while (goOn.getAsBoolean()) {
            flow.send(body -> {
                SendStatus status = producer.send(new Message(flow.name, body)).getSendStatus();
                if (status != SendStatus.SEND_OK) {
                    throw new IOException(status.name());
                }
            });
        }
    }

    @Override
    public void receive(Flow flow, BooleanSupplier goOn) throws Exception {
        if (consumer == null) {
            consumer = configure(new DefaultMQPushConsumer(flow.name), "consumer");
            consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
            consumer.subscribe(flow.name, "*");
            consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
                // The protocol has no mark for a repeat.
                messages.forEach(message -> flow.receive(message.getBody(), true));
                return ConsumeOrderlyStatus.SUCCESS;
            });
            consumer.start();
        }
        while (goOn.getAsBoolean()) {
            Thread.sleep(1000);
        }
    }

    private static <C extends ClientConfig> C configure(C client, String instance) {
        client.setNamesrvAddr(System.getenv("NAMESRV_ADDR"));
        client.setInstanceName(instance);
        client.setHeartbeatBrokerInterval(2000);
        return client;
    }
}
