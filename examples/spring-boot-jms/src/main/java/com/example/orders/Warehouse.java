package com.example.orders;

import org.apache.activemq.command.ActiveMQTopic;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsMessagingTemplate;
import org.springframework.stereotype.Component;

/** Consumes from queues, and announces each shipment on a topic. */
@Component
class Warehouse {
    private final JmsMessagingTemplate jms;

    Warehouse(JmsMessagingTemplate jms) {
        this.jms = jms;
    }

    @JmsListener(destination = "orders")
    void ship(String item) {
        jms.convertAndSend(new ActiveMQTopic("shipments"), item);
    }

    @JmsListener(destination = "stock")
    String stockOf(String item) {
        return item + " is in stock";
    }
}
