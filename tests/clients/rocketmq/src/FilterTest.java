import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tag expressions and SQL92. */
@SuppressWarnings("deprecation") // The pull consumer.
class FilterTest extends Scenario {
    @BeforeEach
    void fourOrders() throws Exception {
        createTopic(1);
        send(order("a", "paid", Map.of("price", "5", "city", "上海", "urgent", "true")));
        send(order("b", "sent", Map.of("price", "12.5", "city", "Lyon", "urgent", "false")));
        send(order("c", "已取消", Map.of("price", "100", "city", "O'Fallon")));
        store(order("d", null, Map.of()));
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource({"*, abcd", "paid, a", "paid||已取消, ac", "' sent || paid ', ab", "PAID, ''"})
    void tagExpression(String expression, String expected) throws Exception {
        assertEquals(expected, matches(MessageSelector.byTag(expression)));
    }

    /** Clients filter by tag too, but only a broker that does can answer a pull of one with the third message. */
    @Test
    void brokerSkipsOtherTags() throws Exception {
        assertEquals(List.of("c"), texts(READER.pull(queue(0), "已取消", 0, 1).getMsgFoundList()));

        PullResult none = READER.pull(queue(0), "absent", 0, 1);
        assertEquals(PullStatus.NO_MATCHED_MSG, none.getPullStatus());
        assertEquals(4, none.getNextBeginOffset());
    }

    @Test
    void tagsWithOneHashAreToldApart() throws Exception {
        send(message("e", "Aa"));
        store(message("f", "BB"));
        assertEquals("f", matches(MessageSelector.byTag("BB")));
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            price > 10.0                            | bc
            price = 5                               | a
            price BETWEEN 5.0 AND 12.5              | ab
            price IS NULL                           | d
            price IS NOT NULL AND NOT (price < 6.0) | bc
            urgent = TRUE                           | a
            city = '上海' OR city = 'O''Fallon'     | ac
            city <> 'Lyon' AND city IS NOT NULL     | ac
            city IN ('Lyon', 'Oslo')                | b
            city CONTAINS 'all'                     | c
            city STARTSWITH 'L'                     | b
            city ENDSWITH 'on'                      | bc
            TAGS in ('paid', 'sent') and price > 6.0 | b
            missing = 'x'                           | ""
            """)
    void sql(String expression, String expected) throws Exception {
        // The client sends SQL only once a heartbeat has told it the broker's version.
        eventually(() -> matches(MessageSelector.bySql("price IS NULL")));
        assertEquals(expected, matches(MessageSelector.bySql(expression)));
    }

    @ParameterizedTest(name = "SQL: {0}")
    @ValueSource(booleans = {false, true})
    void pushConsumerIsFilteredByItsSubscription(boolean sql) throws Exception {
        DefaultMQPushConsumer consumer = consumer();
        consumer.subscribe(topic, sql ? MessageSelector.bySql("city = 'Lyon'") : MessageSelector.byTag("sent"));
        Arrivals arrivals = start(consumer);
        assertEquals("b", text(arrivals.next()));

        send(order("e", "paid", Map.of("city", "Oslo")));
        send(order("f", "sent", Map.of("city", "Lyon")));
        assertEquals("f", text(arrivals.next()));
    }

    @ParameterizedTest
    @ValueSource(strings = {"price >", "(price > 1", "city = 'open"})
    void consumerWithBadSqlDoesNotStart(String expression) throws Exception {
        DefaultMQPushConsumer consumer = consumer();
        consumer.subscribe(topic, MessageSelector.bySql(expression));
        afterTest(consumer::shutdown);

        assertRefused(Wire.BAD_FILTER, () -> start(consumer));
    }

    private Message order(String text, String tag, Map<String, String> properties) {
        Message message = message(text, tag);
        properties.forEach(message::putUserProperty);
        return message;
    }

    private String matches(MessageSelector selector) throws Exception {
        List<MessageExt> found = READER.pull(queue(0), selector, 0, 32).getMsgFoundList();
        return found == null ? "" : String.join("", texts(found));
    }
}
