import java.util.ArrayList;
import java.util.List;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.advisory.DestinationSource;
import org.apache.activemq.command.ActiveMQDestination;
import org.junit.jupiter.api.Test;

class AdvisoryTest extends Scenario {
    @Test
    void destinationSourceListsExistingAndNewDestinations() throws Exception {
        send(queue("old"), "creates it");
        ActiveMQConnection connection = connect();
        DestinationSource source = connection.getDestinationSource();
        await("the existing queue is listed", () -> source.getQueues().contains(queue("old")));

        send(queue("new"), "creates it");
        consumer(topic);
        TemporaryQueue temporary = session(AUTO).createTemporaryQueue();
        await("the new queue is listed", () -> source.getQueues().contains(queue("new")));
        await("the topic is listed", () -> source.getTopics().contains(topic));
        await("the temporary queue is listed", () -> source.getTemporaryQueues().contains(temporary));

        connection.destroyDestination((ActiveMQDestination) queue("old"));
        await("the destroyed queue is gone", () -> !source.getQueues().contains(queue("old")));
    }

    /** The client's own advisory consumer has a prefetch of 1000, and acknowledges in batches. */
    @Test
    void announcementsContinuePastThePrefetch() throws Exception {
        ActiveMQConnection watcher = connect();
        Session session = session(AUTO);
        List<TemporaryQueue> temporaries = new ArrayList<>();
        for (int round = 0; round < 1100; round++) {
            temporaries.add(session.createTemporaryQueue());
        }
        await("all are announced",
                () -> temporaries.stream().noneMatch(queue -> watcher.isDeleted((ActiveMQDestination) queue)));
    }
}
