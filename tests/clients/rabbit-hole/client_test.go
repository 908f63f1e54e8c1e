// Package client drives the HTTP API with rabbit-hole, the typed client behind RabbitMQ's Terraform provider.
package client

import (
	"net/http"
	"net/url"
	"os"
	"reflect"
	"testing"

	hole "github.com/michaelklishin/rabbit-hole/v3"
)

const vhost = "rabbit-hole/订单"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal(t *testing.T, got, expected any) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Errorf("expected %#v, got %#v", expected, got)
	}
}

// connect makes a vhost that lasts as long as the test.
func connect(t *testing.T) *hole.Client {
	address := must(url.Parse(os.Getenv("MANAGEMENT_URL")))
	password, _ := address.User.Password()
	client := must(hole.NewTLSClient("http://"+address.Host, address.User.Username(), password, &http.Transport{}))
	must(client.PutVhost(vhost, hole.VhostSettings{Description: "a test's", Tags: hole.VhostTags{"a", "b"}}))
	t.Cleanup(func() { must(client.DeleteVhost(vhost)) })
	return client
}

func TestTheBrokerIsRead(t *testing.T) {
	client := connect(t)
	overview := must(client.Overview())
	equal(t, must(client.GetNode(overview.Node)).IsRunning, true)
	equal(t, len(must(client.ListNodes())), 1)
	equal(t, must(client.Whoami()).Name, "guest")
	equal(t, must(client.GetVhost(vhost)).Tags, hole.VhostTags{"a", "b"})
	equal(t, must(client.HealthCheckAlarms()).Status, "ok")
	equal(t, len(must(client.ListConnections()))+len(must(client.ListChannels()))+len(must(client.ListConsumers())), 0)
}

func TestTopologyReadsBackAsItWasWritten(t *testing.T) {
	client := connect(t)
	must(client.DeclareExchange(vhost, "e", hole.ExchangeSettings{Type: "topic", Durable: true}))
	must(client.DeclareQueue(vhost, "q", hole.QueueSettings{Type: "quorum", Durable: true, Arguments: map[string]any{"x-max-length": 5}}))
	queue := must(client.GetQueue(vhost, "q"))
	equal(t, []any{queue.Type, queue.Durable, queue.Arguments["x-max-length"]}, []any{"quorum", true, 5.0})
	equal(t, must(client.GetExchange(vhost, "e")).Type, "topic")
	equal(t, must(client.PagedListQueuesWithParametersIn(vhost, url.Values{"page": {"1"}})).TotalCount, 1)

	binding := hole.BindingInfo{Source: "e", Destination: "q", DestinationType: "queue", RoutingKey: "a.# 单", Arguments: map[string]any{"k": "v"}}
	must(client.DeclareBinding(vhost, binding))
	listed := must(client.ListExchangeBindingsWithSource(vhost, "e"))
	equal(t, listed[0].RoutingKey, binding.RoutingKey)
	must(client.DeleteBinding(vhost, listed[0]))
	equal(t, len(must(client.ListExchangeBindingsWithSource(vhost, "e"))), 0)

	must(client.PutPolicy(vhost, "p", hole.Policy{Pattern: "^q$", ApplyTo: "queues", Priority: 2, Definition: hole.PolicyDefinition{"message-ttl": 1000}}))
	equal(t, must(client.GetPolicy(vhost, "p")).Definition, hole.PolicyDefinition{"message-ttl": 1000.0})
	equal(t, len(*must(client.ListVhostDefinitions(vhost)).Queues), 1)
	equal(t, must(client.PurgeQueue(vhost, "q")).StatusCode, http.StatusNoContent)
}

func TestAccessReadsBackAsItWasWritten(t *testing.T) {
	client := connect(t)
	must(client.PutUser("hole", hole.UserSettings{Password: "word", Tags: hole.UserTags{"monitoring"}}))
	defer client.DeleteUser("hole")
	equal(t, must(client.GetUser("hole")).Tags, hole.UserTags{"monitoring"})
	must(client.UpdatePermissionsIn(vhost, "hole", hole.Permissions{Configure: "^(?!amq\\.)", Write: ".*", Read: ""}))
	equal(t, must(client.GetPermissionsIn(vhost, "hole")).Configure, "^(?!amq\\.)")
	must(client.UpdateTopicPermissionsIn(vhost, "hole", hole.TopicPermissions{Exchange: "amq.topic", Write: "^a", Read: "^b"}))
	equal(t, must(client.GetTopicPermissionsIn(vhost, "hole"))[0].Read, "^b")
	must(client.PutVhostLimits(vhost, hole.VhostLimitsValues{"max-queues": 3}))
	equal(t, must(client.GetVhostLimits(vhost))[0].Value, hole.VhostLimitsValues{"max-queues": 3})
	equal(t, len(*must(client.ListDefinitions()).Users) > 0, true)
}
