package com.example.orders;

import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.stereotype.Component;

/** Two subscribers to one topic. Each gets every shipment. */
@Component
class Subscribers {
    private static final Logger LOG = LoggerFactory.getLogger(Subscribers.class);

    @JmsListener(id = "billing", destination = "shipments", containerFactory = "topics")
    void bill(String item) {
        LOG.info("billed {}", item);
    }

    @JmsListener(id = "tracking", destination = "shipments", containerFactory = "topics")
    void track(String item) {
        LOG.info("tracking {}", item);
    }
}
