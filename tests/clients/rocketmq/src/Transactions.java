import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** A producer's listener: each send names its own outcome, and every check-back gets one answer. */
final class Transactions implements TransactionListener {
    final List<MessageExt> checked = new CopyOnWriteArrayList<>();
    final TransactionMQProducer producer;

    private final LocalTransactionState answer;

    Transactions(String group, LocalTransactionState answer) {
        this.answer = answer;
        producer = Scenario.newProducer(new TransactionMQProducer(group));
        producer.setTransactionListener(this);
    }

    SendResult send(Message message, LocalTransactionState outcome) throws MQClientException {
        return producer.sendMessageInTransaction(message, outcome);
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object outcome) {
        return (LocalTransactionState) outcome;
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        checked.add(message);
        return answer;
    }
}
