// Shop is a RocketMQ application for the console's tests.
//
//	shop send TOPIC KEY BODY
//	shop refuse|accept TOPIC GROUP    prints each message's keys, until its standard input ends
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

// The default resolver asks a host on the internet first.
var nameServer = primitive.NewPassthroughResolver([]string{os.Getenv("NAMESRV_ADDR")})

func main() {
	if os.Getenv("NAMESRV_ADDR") == "" {
		log.Fatal("NAMESRV_ADDR is not set; run scripts/test console")
	}
	rlog.SetLogLevel("fatal")
	if os.Args[1] == "send" {
		send(os.Args[2], os.Args[3], os.Args[4])
	} else {
		consume(os.Args[2], os.Args[3], os.Args[1] == "accept")
	}
}

func send(topic, key, body string) {
	sender, err := rocketmq.NewProducer(producer.WithNsResolver(nameServer))
	check(err)
	check(sender.Start())
	_, err = sender.SendSync(context.Background(), primitive.NewMessage(topic, []byte(body)).WithKeys([]string{key}).WithTag("paid"))
	check(err)
	check(sender.Shutdown())
}

func consume(topic, group string, accepts bool) {
	push, err := rocketmq.NewPushConsumer(consumer.WithNsResolver(nameServer), consumer.WithGroupName(group),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset), consumer.WithMaxReconsumeTimes(0))
	check(err)
	check(push.Subscribe(topic, consumer.MessageSelector{},
		func(_ context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			fmt.Println(batch[0].GetKeys())
			if accepts {
				return consumer.ConsumeSuccess, nil
			}
			return consumer.ConsumeRetryLater, nil
		}))
	check(push.Start())
	_, err = io.Copy(io.Discard, os.Stdin)
	check(err)
	check(push.Shutdown())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
