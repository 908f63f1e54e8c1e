import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.util.function.BooleanSupplier;
import org.apache.activemq.ActiveMQConnectionFactory;

/** ActiveMQ's client, on the queue that has the flow's name. It sends in transactions. */
final class OpenWire implements Protocol {
    @Override
    public void send(Flow flow, BooleanSupplier goOn) throws Exception {
        try (Connection connection = connect()) {
            Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
            var producer = session.createProducer(session.createQueue(flow.name));
            while (goOn.getAsBoolean()) {
                flow.send(body -> {
                    BytesMessage message = session.createBytesMessage();
                    message.writeBytes(body);
                    producer.send(message);
                    session.commit();
                });
            }
        }
    }

    @Override
    public void receive(Flow flow, BooleanSupplier goOn) throws Exception {
        try (Connection connection = connect()) {
            Session session = connection.createSession(false, Session.CLIENT_ACKNOWLEDGE);
            var consumer = session.createConsumer(session.createQueue(flow.name));
            connection.start();
            while (goOn.getAsBoolean()) {
                if (consumer.receive(200) instanceof BytesMessage message) {
                    byte[] body = new byte[(int) message.getBodyLength()];
                    message.readBytes(body);
                    flow.receive(body, message.getJMSRedelivered());
                    message.acknowledge();
                }
            }
        }
    }

    private static Connection connect() throws JMSException {
        return new ActiveMQConnectionFactory(System.getenv("OPENWIRE_URL")).createConnection();
    }
}
