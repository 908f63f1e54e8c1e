package scenarios

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/admin"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

func TestMessageArrivesWithAllThatWasSent(t *testing.T) {
	s := begin(t, 4)
	sent := s.message(text).WithTag("已支付").WithKeys([]string{"order-1", "客户"}).WithShardingKey("2")
	sent.WithProperty("城市", "上海")
	result := s.send(sent)

	got := s.subscribeToAll().next()
	equal(s, text, string(got.Body))
	equal(s, "已支付", got.GetTags())
	equal(s, sent.GetKeys(), got.GetKeys())
	equal(s, "上海", got.GetProperty("城市"))
	equal(s, 2, got.Queue.QueueId)
	equal(s, result.MsgID, got.MsgId)
	equal(s, result.OffsetMsgID, got.OffsetMsgId)
}

func TestEachWayToSend(t *testing.T) {
	s := begin(t, 1)
	answered := make(chan error, 1)
	s.check(s.producer.SendAsync(s.Context(),
		func(_ context.Context, _ *primitive.SendResult, err error) { answered <- err }, s.message("asynchronous")))
	s.check(<-answered)
	s.check(s.producer.SendOneWay(s.Context(), s.message("one-way")))
	s.send(s.message("batch 1"), s.message("batch 2"))
	compressed := strings.Repeat(text, 300)
	s.send(s.message(compressed))

	s.subscribeToAll().expect("asynchronous", "one-way", "batch 1", "batch 2", compressed)
}

func TestFilters(t *testing.T) {
	for _, selector := range []consumer.MessageSelector{
		{Type: consumer.TAG, Expression: "paid || sent"},
		{Type: consumer.SQL92, Expression: "price > 1"},
	} {
		t.Run(string(selector.Type), func(t *testing.T) {
			s := begin(t, 1)
			for price, tag := range []string{"new", "lost", "paid", "sent"} {
				message := s.message(tag).WithTag(tag)
				message.WithProperty("price", strconv.Itoa(price))
				s.send(message)
			}
			s.subscribe(selector, accept).expect("paid", "sent")
		})
	}
}

func TestOrderlyConsumerKeepsTheOrder(t *testing.T) {
	s := begin(t, 2)
	var sent []string
	for number := range 30 {
		sent = append(sent, strconv.Itoa(number))
		s.send(s.message(sent[number]).WithShardingKey("1"))
	}
	got := s.subscribeToAll(consumer.WithConsumerOrder(true), consumer.WithRebalanceLockInterval(time.Second)).bodies(30)
	equal(s, strings.Join(sent, " "), strings.Join(got, " "))
}

func TestEveryBroadcastMemberGetsEveryMessage(t *testing.T) {
	s := begin(t, 2)
	s.send(s.message("news"))
	for range 2 {
		s.subscribeToAll(consumer.WithConsumerModel(consumer.BroadCasting)).expect("news")
	}
}

func TestDelayLevelHoldsAMessage(t *testing.T) {
	s := begin(t, 1)
	sent := time.Now()
	s.send(s.message("delayed").WithDelayTimeLevel(2))

	s.subscribeToAll().expect("delayed")
	equal(s, true, time.Since(sent) > 4990*time.Millisecond)
}

func TestFailedMessageIsRetriedThenDeadLettered(t *testing.T) {
	s := begin(t, 1)
	// The client looks for a new retry topic only every 30 s, so an earlier member's heartbeat creates it.
	earlier, err := rocketmq.NewPushConsumer(s.consumerOptions()...)
	s.check(err)
	s.awaitRoute(s.topic)
	s.check(earlier.Subscribe(s.topic, consumer.MessageSelector{},
		func(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			return consumer.ConsumeSuccess, nil
		}))
	s.check(earlier.Start())
	s.awaitRoute("%RETRY%" + s.group)
	s.check(earlier.Shutdown())
	s.send(s.message("poison"))

	failing := s.subscribe(consumer.MessageSelector{}, func(ctx context.Context, _ *primitive.MessageExt) consumer.ConsumeResult {
		retry, _ := primitive.GetConcurrentlyCtx(ctx)
		retry.DelayLevelWhenNextConsume = 1
		return consumer.ConsumeRetryLater
	}, consumer.WithMaxReconsumeTimes(1))
	equal(s, 0, failing.next().ReconsumeTimes)
	equal(s, 1, failing.next().ReconsumeTimes)

	operator := &scenario{T: t, topic: "%DLQ%" + s.group, group: unique("operator")}
	operator.subscribeToAll().expect("poison")
}

// byBody lets a message's body name its outcome, and commits on a check-back.
type byBody map[string]primitive.LocalTransactionState

func (outcomes byBody) ExecuteLocalTransaction(message *primitive.Message) primitive.LocalTransactionState {
	return outcomes[string(message.Body)]
}

func (byBody) CheckLocalTransaction(*primitive.MessageExt) primitive.LocalTransactionState {
	return primitive.CommitMessageState
}

func TestTransactionsCommitAtOnceOrOnACheckBack(t *testing.T) {
	s := begin(t, 1)
	s.awaitRoute(s.topic)
	outcomes := byBody{
		"rolled back": primitive.RollbackMessageState,
		"committed":   primitive.CommitMessageState,
		"checked":     primitive.UnkonwnState,
	}
	transactions, err := rocketmq.NewTransactionProducer(outcomes, producerOptions()...)
	s.check(err)
	s.start(transactions)
	for _, body := range []string{"rolled back", "committed", "checked"} {
		_, err := transactions.SendMessageInTransaction(s.Context(), s.message(body))
		s.check(err)
	}

	s.subscribeToAll().expect("committed", "checked")
}

func TestPullConsumerReadsFromAnOffset(t *testing.T) {
	s := begin(t, 1)
	s.send(s.message("second"))
	queue := s.awaitRoute(s.topic)[0]
	pull, err := rocketmq.NewPullConsumer(s.consumerOptions()...)
	s.check(err)
	s.check(pull.Subscribe(s.topic, consumer.MessageSelector{}))
	s.start(pull)

	result, err := pull.PullFrom(s.Context(), queue, 1, 32)
	s.check(err)
	equal(s, primitive.PullFound, result.Status)
	equal(s, "second", string(result.GetMessageExts()[0].Body))
	equal(s, 2, result.NextBeginOffset)
}

func TestAdminCreatesAndListsATopic(t *testing.T) {
	s := begin(t, 1)
	s.send(s.message("names the broker"))
	broker := s.subscribeToAll().next().StoreHost
	created := unique("created")
	s.check(tools.CreateTopic(s.Context(), admin.WithTopicCreate(created), admin.WithBrokerAddrCreate(broker),
		admin.WithReadQueueNums(3), admin.WithWriteQueueNums(3)))

	equal(s, 3, len(s.awaitRoute(created)))
	topics, err := tools.FetchAllTopicList(s.Context())
	s.check(err)
	equal(s, true, slices.Contains(topics.TopicList, created))
}
