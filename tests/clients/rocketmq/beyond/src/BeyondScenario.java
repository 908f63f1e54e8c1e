import static org.junit.jupiter.api.Assertions.*;

import com.alibaba.fastjson.JSON;
import com.alibaba.fastjson.JSONPath;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.remoting.RPCHook;

/** For what only JunctionMQ does: adds the other protocols' clients, and control of the broker. */
abstract class BeyondScenario extends Scenario {
    /** The test's topic, as the other protocols name it. */
    final Address shared = Address.topic(topic);

    Client connect(Protocol protocol) throws Exception {
        Client client = protocol.connect.call();
        afterTest(() -> assertDoesNotThrow(client::close));
        return client;
    }

    DefaultMQProducer signing(String key, String secret) throws Exception {
        return start(newProducer(new DefaultMQProducer(unique("producer"), hook(key, secret))));
    }

    static RPCHook hook(String key, String secret) {
        return new AclClientRPCHook(new SessionCredentials(key, secret));
    }

    /** Calls the HTTP API, and returns the JSON of its answer. The body has single quotes for double ones. */
    static Object api(String method, String path, String body) throws Exception {
        URI url = URI.create(System.getenv("MANAGEMENT_URL"));
        HttpRequest request = HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + url.getPort() + "/api/" + path))
                .header("Authorization", "Basic " + Base64.getEncoder().encodeToString(url.getUserInfo().getBytes()))
                .method(method, HttpRequest.BodyPublishers.ofString(body.replace('\'', '"')))
                .build();
        var response = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
        assertEquals(2, response.statusCode() / 100, response::body);
        return JSON.parse(response.body());
    }

    /** The part of a GET's answer at a JSONPath. */
    static Object look(String path, String part) throws Exception {
        return JSONPath.eval(api("GET", path, ""), part);
    }

    /** Kills the broker, and starts it with this configuration file. Only for isolated tests. */
    static void restartWith(String toml) throws Exception {
        Files.writeString(Path.of(System.getenv("JUNCTIONMQ_CONFIG")), toml);
        assertEquals(0, new ProcessBuilder("sh", "-c", System.getenv("BROKER_RESTART")).start().waitFor());
    }

    /** Restarts the broker with this configuration until the test ends. */
    void configureBroker(String toml) throws Exception {
        afterTest(() -> assertDoesNotThrow(() -> restartWith("")));
        restartWith(toml);
    }
}
