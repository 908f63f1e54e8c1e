package com.example.orders;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.jms.config.JmsListenerEndpointRegistry;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.test.annotation.DirtiesContext;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;

@SpringBootTest
@DirtiesContext // stops the listeners before the broker stops
@ExtendWith(OutputCaptureExtension.class)
@Timeout(60)
class OrdersApplicationTest {
    @RegisterExtension
    static final JunctionMq BROKER = new JunctionMq();

    @Autowired
    Shop shop;

    @Autowired
    JmsListenerEndpointRegistry listeners;

    @DynamicPropertySource
    static void useTheBroker(DynamicPropertyRegistry properties) {
        properties.add("spring.activemq.broker-url", () -> BROKER.url("openwire"));
    }

    @Test
    void orderOnTheQueueReachesBothSubscribersOfTheTopic(CapturedOutput output) {
        // A topic keeps nothing for a subscriber that has yet to arrive.
        for (String id : List.of("billing", "tracking")) {
            var container = (DefaultMessageListenerContainer) listeners.getListenerContainer(id);
            await().until(container::isRegisteredWithDestination);
        }

        shop.order("teapot");

        await().untilAsserted(() -> assertThat(output).contains("billed teapot", "tracking teapot"));
    }

    @Test
    void requestIsAnswered() {
        assertThat(shop.stockOf("茶壶")).isEqualTo("茶壶 is in stock");
    }
}
