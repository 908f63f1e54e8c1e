import static org.junit.jupiter.api.Assertions.*;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.consumer.AllocateMessageQueueStrategy;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragelyByCircle;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Members divide a topic's queues as soon as the broker tells them of a change. */
@SuppressWarnings("deprecation") // The way to a consumer's connections.
class RebalanceTest extends Scenario {
    private static final List<Integer> ALL = IntStream.range(0, 16).boxed().toList();

    @BeforeEach
    void sixteenQueues() throws Exception {
        createTopic(16);
    }

    @Test
    void averageAllocationGivesEachARun() throws Exception {
        Arrivals arrivals = new Arrivals();
        List<DefaultMQPushConsumer> members = join(3, new AllocateMessageQueueAveragely(), arrivals);
        awaitSplit(members, List.of(ALL.subList(0, 6), ALL.subList(6, 11), ALL.subList(11, 16)));

        assertSameItems(spread(32, 16), arrivals.texts(32));
    }

    @Test
    void allocationByCircleDealsThemOut() throws Exception {
        awaitSplit(
                join(3, new AllocateMessageQueueAveragelyByCircle(), new Arrivals()),
                List.of(List.of(0, 3, 6, 9, 12, 15), List.of(1, 4, 7, 10, 13), List.of(2, 5, 8, 11, 14)));
    }

    @ParameterizedTest(name = "says goodbye: {0}")
    @ValueSource(booleans = {true, false})
    void queuesOfAMemberThatLeavesPassToTheOther(boolean saysGoodbye) throws Exception {
        List<DefaultMQPushConsumer> members = join(2, new AllocateMessageQueueAveragely(), new Arrivals());
        awaitSplit(members, List.of(ALL.subList(0, 8), ALL.subList(8, 16)));

        if (saysGoodbye) {
            members.get(0).shutdown();
        } else {
            members.get(0).getDefaultMQPushConsumerImpl().getmQClientFactory().getMQClientAPIImpl().shutdown();
        }
        awaitSplit(members.subList(1, 2), List.of(ALL));
    }

    /** The members, in the order of their client ids. */
    private List<DefaultMQPushConsumer> join(int count, AllocateMessageQueueStrategy strategy, Arrivals arrivals)
            throws Exception {
        List<DefaultMQPushConsumer> members = new ArrayList<>();
        while (members.size() < count) {
            DefaultMQPushConsumer member = consumer();
            member.setAllocateMessageQueueStrategy(strategy);
            member.registerMessageListener(arrivals.accepting());
            startListening(member);
            await("the new member has queues", () -> !assigned(member, topic).isEmpty());
            members.add(member);
        }
        members.sort(Comparator.comparing(DefaultMQPushConsumer::buildMQClientId));
        return members;
    }

    private void awaitSplit(List<DefaultMQPushConsumer> members, List<List<Integer>> split) throws Exception {
        eventually(() -> assertEquals(split, members.stream().map(member -> assigned(member, topic)).toList()));
    }
}
