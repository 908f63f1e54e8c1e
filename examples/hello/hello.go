// Hello sends a message and receives it, with RocketMQ's client.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

func main() {
	rlog.SetLogLevel("fatal")
	// Without a resolver, the client asks a host on the internet for its name server.
	nameServer := primitive.NewPassthroughResolver([]string{cmp.Or(os.Getenv("NAMESRV_ADDR"), "127.0.0.1:9876")})

	sender, err := rocketmq.NewProducer(producer.WithNsResolver(nameServer))
	check(err)
	check(sender.Start())
	// This creates the topic, and returns once the message is on disk.
	_, err = sender.SendSync(context.Background(), primitive.NewMessage("hello-go", []byte("Hello from Go")))
	check(err)

	bodies := make(chan string, 1)
	receiver, err := rocketmq.NewPushConsumer(consumer.WithNsResolver(nameServer), consumer.WithGroupName("hello"))
	check(err)
	check(receiver.Subscribe("hello-go", consumer.MessageSelector{},
		func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			bodies <- string(messages[0].Body)
			return consumer.ConsumeSuccess, nil
		}))
	check(receiver.Start())
	fmt.Println(<-bodies)

	check(receiver.Shutdown())
	check(sender.Shutdown())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
