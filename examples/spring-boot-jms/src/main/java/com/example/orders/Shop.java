package com.example.orders;

import org.springframework.jms.core.JmsMessagingTemplate;
import org.springframework.stereotype.Service;

/** Sends to the warehouse's queues. */
@Service
class Shop {
    private final JmsMessagingTemplate jms;

    Shop(JmsMessagingTemplate jms) {
        this.jms = jms;
    }

    void order(String item) {
        jms.convertAndSend("orders", item);
    }

    /** Asks the warehouse, and waits for its answer on a temporary queue. */
    String stockOf(String item) {
        return jms.convertSendAndReceive("stock", item, String.class);
    }
}
