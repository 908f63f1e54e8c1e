import java.util.concurrent.Callable;

/** The protocols that share queues and topics. */
enum Protocol {
    AMQP(AmqpClient::new),
    JMS(JmsClient::new),
    STOMP(StompClient::new);

    final Callable<Client> connect;

    Protocol(Callable<Client> connect) {
        this.connect = connect;
    }
}
