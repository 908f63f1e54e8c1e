// Package scenarios drives a broker with Apache's Go client.
//
// Every client gets a passthrough resolver. The default one asks a host on the internet first.
package scenarios

import (
	"context"
	"crypto/rand"
	"log"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/admin"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

const (
	deadline = 45 * time.Second
	text     = "plain é 消息 \U0001F600"
)

var (
	nameServer = primitive.NewPassthroughResolver([]string{os.Getenv("NAMESRV_ADDR")})
	tools      admin.Admin
)

func TestMain(m *testing.M) {
	if os.Getenv("NAMESRV_ADDR") == "" {
		log.Fatal("NAMESRV_ADDR is not set; run scripts/test rocketmq-go")
	}
	rlog.SetLogLevel("fatal")
	var err error
	if tools, err = admin.NewAdmin(admin.WithResolver(nameServer)); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// scenario gives a test a topic and a group of its own, and shuts down the clients that it starts.
type scenario struct {
	*testing.T
	topic, group string
	producer     rocketmq.Producer
}

// begin creates the topic, with this many queues, by sending a message that no consumer is shown.
func begin(t *testing.T, queues int) *scenario {
	t.Parallel()
	s := &scenario{T: t, topic: unique("topic"), group: unique("group")}
	var err error
	s.producer, err = rocketmq.NewProducer(producerOptions(producer.WithDefaultTopicQueueNums(queues),
		producer.WithQueueSelector(firstQueue{}))...)
	s.check(err)
	s.start(s.producer)
	s.send(s.message(opening))
	return s
}

const opening = "creates the topic"

// firstQueue sends to queue 0, unless the sharding key is the number of another.
type firstQueue struct{}

func (firstQueue) Select(message *primitive.Message, queues []*primitive.MessageQueue, _ string) *primitive.MessageQueue {
	id, _ := strconv.Atoi(message.GetShardingKey())
	return queues[id]
}

func producerOptions(more ...producer.Option) []producer.Option {
	return append(more, producer.WithNsResolver(nameServer), producer.WithInstanceName(unique("client")),
		producer.WithGroupName(unique("producer")), producer.WithRetry(0), producer.WithSendMsgTimeout(deadline))
}

func (s *scenario) consumerOptions(more ...consumer.Option) []consumer.Option {
	return append(more, consumer.WithNsResolver(nameServer), consumer.WithInstance(unique("client")),
		consumer.WithGroupName(s.group), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
}

type client interface {
	Start() error
	Shutdown() error
}

func (s *scenario) start(c client) {
	s.Helper()
	s.check(c.Start())
	s.Cleanup(func() { s.check(c.Shutdown()) })
}

// awaitRoute returns the topic's queues once the name server knows it. A consumer does not start before that.
func (s *scenario) awaitRoute(topic string) []*primitive.MessageQueue {
	s.Helper()
	for end := time.Now().Add(deadline); ; time.Sleep(50 * time.Millisecond) {
		queues, err := tools.FetchPublishMessageQueues(s.Context(), topic)
		if err == nil {
			return queues
		}
		if time.Now().After(end) {
			s.Fatal(err)
		}
	}
}

func (s *scenario) message(body string) *primitive.Message {
	return primitive.NewMessage(s.topic, []byte(body))
}

func (s *scenario) send(messages ...*primitive.Message) *primitive.SendResult {
	s.Helper()
	result, err := s.producer.SendSync(s.Context(), messages...)
	s.check(err)
	equal(s, primitive.SendOK, result.Status)
	return result
}

// listener decides what becomes of a message.
type listener func(context.Context, *primitive.MessageExt) consumer.ConsumeResult

func accept(context.Context, *primitive.MessageExt) consumer.ConsumeResult {
	return consumer.ConsumeSuccess
}

// arrivals is what a push consumer has been given.
type arrivals struct {
	s        *scenario
	messages chan *primitive.MessageExt
}

func (s *scenario) subscribe(selector consumer.MessageSelector, decide listener, more ...consumer.Option) arrivals {
	s.Helper()
	s.awaitRoute(s.topic)
	arrived := arrivals{s, make(chan *primitive.MessageExt, 1000)}
	push, err := rocketmq.NewPushConsumer(s.consumerOptions(more...)...)
	s.check(err)
	s.check(push.Subscribe(s.topic, selector,
		func(ctx context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			if string(batch[0].Body) == opening {
				return consumer.ConsumeSuccess, nil
			}
			arrived.messages <- batch[0]
			return decide(ctx, batch[0]), nil
		}))
	s.start(push)
	return arrived
}

func (s *scenario) subscribeToAll(more ...consumer.Option) arrivals {
	s.Helper()
	return s.subscribe(consumer.MessageSelector{}, accept, more...)
}

func (a arrivals) next() *primitive.MessageExt {
	a.s.Helper()
	select {
	case message := <-a.messages:
		return message
	case <-time.After(deadline):
		a.s.Fatal("no message before the deadline")
		return nil
	}
}

func (a arrivals) bodies(count int) []string {
	a.s.Helper()
	var bodies []string
	for range count {
		bodies = append(bodies, string(a.next().Body))
	}
	return bodies
}

// expect takes as many messages as it is given bodies, in any order.
func (a arrivals) expect(bodies ...string) {
	a.s.Helper()
	got := a.bodies(len(bodies))
	if !slices.Equal(slices.Sorted(slices.Values(bodies)), slices.Sorted(slices.Values(got))) {
		a.s.Fatalf("expected %q, got %q", bodies, got)
	}
}

func (s *scenario) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func equal[T comparable](s *scenario, expected, got T) {
	s.Helper()
	if expected != got {
		s.Fatalf("expected %v, got %v", expected, got)
	}
}

func unique(prefix string) string {
	return prefix + "-" + rand.Text()[:12]
}
