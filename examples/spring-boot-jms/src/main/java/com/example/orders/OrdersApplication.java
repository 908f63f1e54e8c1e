package com.example.orders;

import jakarta.jms.ConnectionFactory;
import org.springframework.boot.ApplicationRunner;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.jms.autoconfigure.DefaultJmsListenerContainerFactoryConfigurer;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;

/** An ordinary ActiveMQ application. Nothing in it names JunctionMQ. */
@SpringBootApplication
public class OrdersApplication {
    public static void main(String[] args) {
        SpringApplication.run(OrdersApplication.class, args);
    }

    /** Orders each item that the command line names. */
    @Bean
    ApplicationRunner orderArguments(Shop shop) {
        return arguments -> arguments.getNonOptionArgs().forEach(shop::order);
    }

    /** Listeners take a name for a queue unless their factory says otherwise. */
    @Bean
    DefaultJmsListenerContainerFactory topics(
            ConnectionFactory connections, DefaultJmsListenerContainerFactoryConfigurer configurer) {
        DefaultJmsListenerContainerFactory factory = new DefaultJmsListenerContainerFactory();
        configurer.configure(factory, connections);
        factory.setPubSubDomain(true);
        return factory;
    }
}
