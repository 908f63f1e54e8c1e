import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Sends a message and receives it, with ActiveMQ's JMS client. */
public class Hello {
  public static void main(String[] arguments) throws JMSException {
    String url = System.getenv().getOrDefault("OPENWIRE_URL", "tcp://127.0.0.1:61616");
    try (Connection connection = new ActiveMQConnectionFactory(url).createConnection("admin", "admin")) {
      connection.start();
      Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
      Queue queue = session.createQueue("hello-java");

      // This creates the queue, and returns once the message is on disk.
      session.createProducer(queue).send(session.createTextMessage("Hello from Java"));

      TextMessage message = (TextMessage) session.createConsumer(queue).receive();
      System.out.println(message.getText());
    }
  }
}
