import java.util.concurrent.Future;
import javax.jms.*;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.parallel.Isolated;

@Isolated
class ResendAcrossRestartTest extends Scenario {
    @Test
    @Timeout(120)
    void sendWhoseResponseWasLostInACrashIsStoredOnce() throws Exception {
        Relay relay = relay();
        Session session = session(connectTo(Relay.failover(relay)), AUTO);
        MessageProducer producer = session.createProducer(queue);
        relay.loseBrokerTraffic();
        Future<?> sending = inBackground(() -> {
            producer.send(session.createTextMessage("resent"));
            producer.send(session.createTextMessage("next"));
            return null;
        });
        Connection observer = connect();
        expect(session(observer, CLIENT).createConsumer(queue), "resent");
        observer.close();

        RestartTest.restartBroker(this);

        result(sending);
        expectRemaining(queue, "resent", "next");
    }
}
