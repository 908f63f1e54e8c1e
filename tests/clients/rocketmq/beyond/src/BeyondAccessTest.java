import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.*;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import javax.net.ssl.TrustManagerFactory;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQSslConnectionFactory;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.StaticSessionCredentialsProvider;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Stored users' permissions, and TLS, with the Java clients of OpenWire and of RocketMQ's two protocols. */
@SuppressWarnings("deprecation") // The pull consumer.
class BeyondAccessTest extends BeyondScenario {
    private static final ClientServiceProvider SDK = ClientServiceProvider.loadService();
    private static final String SECRET = "secret";

    /** Also its access key. */
    private final String user = unique("user");

    private record Case(String right, String name, Executable action) {}

    @Test
    void jmsNeedsEachPermission() throws Exception {
        addUser();
        Session session =
                session(new ActiveMQConnectionFactory(user, SECRET, System.getenv("OPENWIRE_URL") + "?jms.alwaysSyncSend=true"));
        Destination queue = session.createQueue(topic);
        Destination news = session.createTopic(topic);
        checkEach(
                refusal -> assertInstanceOf(JMSSecurityException.class, refusal),
                new Case("configure", "first use of a queue",
                        () -> session.createProducer(queue).send(session.createMessage())),
                new Case("configure", "first use of a topic",
                        () -> session.createProducer(news).send(session.createMessage())),
                new Case("write", "send to a queue", () -> session.createProducer(queue).send(session.createMessage())),
                new Case("write", "send to a topic", () -> session.createProducer(news).send(session.createMessage())),
                new Case("read", "consume", () -> session.createConsumer(queue).close()),
                new Case("read", "browse",
                        () -> session.createBrowser(session.createQueue(topic)).getEnumeration().hasMoreElements()),
                new Case("read", "subscribe", () -> session.createConsumer(news).close()),
                new Case("read", "subscribe durably",
                        () -> session.createDurableSubscriber(session.createTopic(topic), "s").close()));
    }

    @Test
    void remotingNeedsEachPermission() throws Exception {
        addUser();
        createTopic(1);
        DefaultMQProducer producer = signing(user, SECRET);
        DefaultMQPullConsumer reader = configure(new DefaultMQPullConsumer(group, hook(user, SECRET)));
        DefaultMQAdminExt admin = configure(new DefaultMQAdminExt(hook(user, SECRET), TIMEOUT_MS));
        reader.start();
        admin.start();
        afterTest(reader::shutdown);
        afterTest(admin::shutdown);
        checkEach(
                refusal -> assertRefused(Wire.NO_PERMISSION, () -> { throw refusal; }),
                new Case("configure", "create a topic",
                        () -> admin.createAndUpdateTopicConfig(BROKER, new TopicConfig(unique("new")))),
                new Case("configure", "delete a group", () -> admin.deleteSubscriptionGroup(BROKER, unique("old"))),
                new Case("write", "send", () -> producer.send(message(TEXT), queue(0))),
                new Case("read", "pull", () -> reader.pull(queue(0), "*", 0, 1)));
    }

    @Test
    void grpcNeedsEachPermission() throws Exception {
        addUser();
        createTopic(1);
        var configuration = ClientConfiguration.newBuilder()
                .setEndpoints(System.getenv("GRPC_ENDPOINT"))
                .setRequestTimeout(Duration.ofMillis(TIMEOUT_MS))
                .setCredentialProvider(new StaticSessionCredentialsProvider(user, SECRET))
                .build();
        var producer =
                SDK.newProducerBuilder().setClientConfiguration(configuration).setTopics(topic).setMaxAttempts(1).build();
        var consumer = SDK.newSimpleConsumerBuilder()
                .setClientConfiguration(configuration)
                .setConsumerGroup(group)
                .setAwaitDuration(Duration.ofSeconds(5))
                .setSubscriptionExpressions(Map.of(topic, FilterExpression.SUB_ALL))
                .build();
        afterTest(() -> assertAll(producer::close, consumer::close));
        var letter = SDK.newMessageBuilder().setTopic(topic).setBody(TEXT.getBytes(UTF_8));
        checkEach(
                refusal -> assertEquals("ForbiddenException", refusal.getClass().getSimpleName()),
                new Case("write", "send", () -> producer.send(letter.build())),
                new Case("read", "receive", () -> consumer.receive(1, Duration.ofMinutes(1))));
    }

    @Test
    void jmsSpeaksTls() throws Exception {
        KeyStore trusted = KeyStore.getInstance("PKCS12");
        trusted.load(null, null);
        try (var pem = Files.newInputStream(Path.of(System.getenv("JUNCTIONMQ_TLS_CERTIFICATE")))) {
            trusted.setCertificateEntry("broker", CertificateFactory.getInstance("X.509").generateCertificate(pem));
        }
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(trusted);
        var factory = new ActiveMQSslConnectionFactory(System.getenv("OPENWIRE_URL").replace("tcp:", "ssl:"));
        factory.setKeyAndTrustManagers(null, trust.getTrustManagers(), null);
        Session session = session(factory);
        session.createProducer(session.createQueue(topic)).send(session.createTextMessage(TEXT));
        assertEquals(TEXT,
                ((TextMessage) session.createConsumer(session.createQueue(topic)).receive(TIMEOUT_MS)).getText());
    }

    @Test
    void remotingSpeaksTls() throws Exception {
        addUser();
        createTopic(1);
        DefaultMQProducer producer = newProducer(new DefaultMQProducer(unique("producer"), hook(user, SECRET)));
        producer.setUseTLS(true);
        start(producer).send(message(TEXT), queue(0));
        assertEquals(List.of(TEXT), texts(read(queue(0))));
        assertEquals(true, look("connections/username/" + user, "$[0].ssl"));
    }

    /** Each case fails without its right, and then works on the same connection once the user has it. */
    private void checkEach(Consumer<Exception> isRefusal, Case... cases) throws Exception {
        for (Case one : cases) {
            permitAllBut(one.right);
            isRefusal.accept(assertThrows(Exception.class, one.action, one.name));
            permitAllBut("");
            assertDoesNotThrow(one.action, one.name);
        }
    }

    private void addUser() throws Exception {
        api("PUT", "users/" + user, "{'password': '" + SECRET + "'}");
        api("PUT", "users/" + user + "/access-keys/" + user, "{'secret': '" + SECRET + "'}");
        permitAllBut("");
    }

    private void permitAllBut(String right) throws Exception {
        String patterns = "{'configure': '.*', 'write': '.*', 'read': '.*'}";
        api("PUT", "permissions/%2F/" + user, patterns.replace("'" + right + "': '.*'", "'" + right + "': '^other$'"));
    }

    private Session session(ActiveMQConnectionFactory factory) throws Exception {
        Connection connection = factory.createConnection();
        afterTest(() -> assertDoesNotThrow(connection::close));
        connection.setClientID(unique("client"));
        connection.start();
        return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }
}
