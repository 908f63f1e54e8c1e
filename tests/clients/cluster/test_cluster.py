"""Three real processes. Random faults and the rules of forming are in the simulation."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
from contextlib import closing, suppress

import pika
import pytest
import requests

from brokers import ROOT, JunctionMQ, binary, free_offset
from clusters import Cluster, Node
from remoting import COMMIT_OFFSET, NOTHING_NEW, QUERY_OFFSET, SUCCESS, UNAVAILABLE, Remoting

pytestmark = pytest.mark.timeout(120)
BODIES = [f"订单 {number}".encode() for number in range(20)]


@pytest.fixture
def cluster(request):
    with Cluster(request.node.originalname) as running:
        yield running
        assert b"panicked at" not in running.log.read_bytes()
        assert running.secret not in running.log.read_text()


def connect(node, login="guest:guest"):
    url = node.addresses()["AMQP_URL"].replace("guest:guest", login)
    return closing(pika.BlockingConnection(pika.URLParameters(url)))


def publish(node, bodies=BODIES, **properties):
    with connect(node) as connection:
        channel = connection.channel()
        channel.queue_declare("orders", durable=True)
        channel.confirm_delivery()
        for body in bodies:
            persistent = {"delivery_mode": 2} | properties
            channel.basic_publish("", "orders", body, pika.BasicProperties(**persistent))


def drain(node, login="guest:guest"):
    with connect(node, login) as connection:
        channel = connection.channel()
        return list(iter(lambda: channel.basic_get("orders", auto_ack=True)[2], None))


def http(node, path, method="GET", **options):
    with requests.Session() as session:
        session.trust_env = False
        url = node.addresses()["MANAGEMENT_URL"] + path
        return session.request(method, url, timeout=30, **options)


def command(node, *words):
    url = ["--url", node.addresses()["MANAGEMENT_URL"]]
    return subprocess.run([binary("debug"), *words, *url], capture_output=True, text=True)


def roles(node):
    nodes = json.loads(command(node, "cluster", "--json").stdout)["nodes"]
    return {other["number"]: other["role"] for other in nodes}


def refusal(node, *flags):
    """What a start that must fail says last."""
    environment = os.environ | node.environment
    ended = subprocess.run(
        [*node.command(), *flags], env=environment, capture_output=True, text=True, timeout=60
    )
    assert ended.returncode == 1
    return ended.stderr.splitlines()[-1]


def name_server(node):
    return Remoting(node.addresses()["NAMESRV_ADDR"])


def broker_address(node):
    host, port = node.addresses()["NAMESRV_ADDR"].split(":")
    return f"{host}:{int(port) - 9876 + 10911}"


def test_everything_durable_outlives_the_leader(cluster):
    leader, follower = cluster.leader(), cluster.follower()
    assert http(follower, "/api/users/ann", "PUT", json={"password": "pw", "tags": ""}).ok
    rights = {"configure": ".*", "write": ".*", "read": ".*"}
    assert http(follower, "/api/permissions/%2F/ann", "PUT", json=rights).ok
    publish(follower, [b"settled"])
    assert drain(follower) == [b"settled"]
    publish(follower)
    publish(follower, [b"transient"], delivery_mode=1)
    publish(follower, [b"held"], headers={"x-deliver-after": 3000})
    leader.kill()
    successor, received = cluster.leader(besides=leader), []
    cluster.wait_for(
        "held message", lambda: received.extend(drain(successor, "ann:pw")) or b"held" in received
    )
    assert received == [*BODIES, b"held"]
    assert drain(successor) == []


def test_a_follower_relays_with_the_clients_own_address_and_closes_when_the_epoch_ends(cluster):
    leader, follower = cluster.leader(), cluster.follower()
    host, port = follower.addresses()["STOMP_URL"].rpartition("@")[2].split(":")
    with socket.create_connection((host, int(port)), 30, ("127.0.0.7", 0)) as client:
        client.sendall(b"CONNECT\naccept-version:1.2\n\n\0")
        assert client.recv(4096).startswith(b"CONNECTED")
        [seen] = http(follower, "/api/connections").json()
        assert (seen["peer_host"], seen["peer_port"]) == client.getsockname()
        assert seen["port"] == int(port)
        leader.process.send_signal(signal.SIGSTOP)
        with suppress(ConnectionResetError):
            assert client.recv(4096) == b""


def test_a_leader_that_was_paused_confirms_nothing_more_and_follows(cluster):
    leader = cluster.leader()
    publish(leader)
    stale = pika.BlockingConnection(pika.URLParameters(leader.addresses()["AMQP_URL"])).channel()
    stale.confirm_delivery()
    leader.process.send_signal(signal.SIGSTOP)
    publish(cluster.leader(besides=leader), [b"meanwhile"])
    leader.process.send_signal(signal.SIGCONT)
    with pytest.raises(pika.exceptions.AMQPConnectionError):
        stale.basic_publish("", "orders", b"stale", pika.BasicProperties(delivery_mode=2))
    cluster.settle()
    assert drain(leader) == [*BODIES, b"meanwhile"]


def test_every_name_server_shows_master_and_slaves_and_a_slave_passes_writes_on(cluster):
    leader, follower = cluster.leader(), cluster.follower()
    with Remoting(broker_address(follower)) as slave, Remoting(broker_address(leader)) as master:
        assert slave.send("paid", b"first") == SUCCESS
        for node in cluster.nodes:
            with name_server(node) as names:
                brokers = names.brokers("paid")
            assert (sorted(brokers), brokers["0"]) == (["0", "1", "2"], broker_address(leader))
            assert set(brokers.values()) == set(map(broker_address, cluster.nodes))

        slave.begin_pull("paid", 1, wait_ms=30_000, commit=1)
        assert master.send("paid", b"second") == SUCCESS
        code, _, body = slave.response()
        assert (code, b"second" in body) == (SUCCESS, True)
        place = {"consumerGroup": "readers", "topic": "paid", "queueId": 0}
        cluster.wait_for("commit", lambda: master.call(QUERY_OFFSET, **place)[1]["offset"] == "1")
        assert slave.call(COMMIT_OFFSET, commitOffset=2, **place)[0] == SUCCESS
        assert master.call(QUERY_OFFSET, **place)[1]["offset"] == "2"


def test_a_node_without_a_leader_serves_pulls_and_says_why_it_takes_nothing(cluster):
    leader, follower = cluster.leader(), cluster.follower()
    with Remoting(broker_address(leader)) as master, Remoting(broker_address(follower)) as slave:
        assert master.send("paid", b"first") == SUCCESS
        assert slave.pull("paid", 0, wait_ms=30_000)[0] == SUCCESS
    for node in cluster.nodes:
        if node is not follower:
            node.kill()
    cluster.wait_for("candidate", lambda: follower.role() == "candidate")
    cluster.wait_for("loss", lambda: list(roles(follower).values()).count("down") == 2)

    with name_server(follower) as names, Remoting(broker_address(follower)) as slave:
        cluster.wait_for("route", lambda: names.brokers("paid") == {"1": broker_address(follower)})
        code, _, body = slave.pull("paid", 0)
        assert (code, b"first" in body) == (SUCCESS, True)
        code, fields, _ = slave.pull("paid", 7)
        assert (code, fields["nextBeginOffset"]) == (NOTHING_NEW, "7")
        assert slave.send("paid", b"refused") == UNAVAILABLE
    assert http(follower, "/healthz").status_code == 503
    assert "no leader" in http(follower, "/api/queues").json()["reason"]
    assert http(follower, "/").ok
    with pytest.raises(pika.exceptions.AMQPConnectionError):
        connect(follower)


def test_the_api_and_the_metrics_show_roles_and_count_a_queue_once(cluster):
    leader, follower = cluster.leader(), cluster.follower()
    publish(follower)
    assert roles(follower) == {node.number: node.role() for node in cluster.nodes}
    assert [node["running"] for node in http(follower, "/api/nodes").json()] == [True] * 3
    pages = [http(node, "/metrics").text for node in (leader, follower)]
    assert [f"rabbitmq_queue_messages {len(BODIES)}" in page for page in pages] == [True, False]
    assert f'junctionmq_cluster_node_info{{node="{leader.number}",role="leader"}} 1' in pages[1]

    check = "/api/health/checks/node-is-quorum-critical"
    assert http(leader, check).ok
    follower.kill()
    cluster.wait_for("failed check", lambda: http(leader, check).status_code == 503)
    publish(leader)
    table = command(leader, "cluster").stdout.splitlines()
    lagging = next(line.split() for line in table if " down " in line)
    assert int(lagging[4]) >= len(BODIES)


def test_a_rolling_restart_hands_over_and_repeats_nothing(cluster):
    publish(cluster.follower())
    for _ in cluster.nodes:
        leader = cluster.leader()
        leader.finish()
        leader.start()
        cluster.settle()
    assert cluster.log.read_text().count("handing over") == 3
    with connect(cluster.follower()) as connection:
        assert not connection.channel().basic_get("orders")[0].redelivered


def test_a_wiped_node_and_a_damaged_one_each_come_back_with_one_command(cluster):
    publish(cluster.leader())
    wiped = cluster.follower()
    wiped.kill()
    shutil.rmtree(wiped.data)
    wiped.start()
    cluster.settle()

    damaged = next(it for it in cluster.nodes if it.role() == "follower" and it is not wiped)
    damaged.finish()
    check = [binary("debug"), "check", "--data", damaged.data]
    assert subprocess.check_output(check, text=True).endswith("is sound.\n")
    with max(damaged.data.glob("*.log")).open("r+b") as segment:
        segment.seek(1024 + 70)
        segment.write(b"damage")
    assert "--rejoin" in subprocess.run(check, capture_output=True, text=True).stderr
    assert "--rejoin" in refusal(damaged)
    damaged.flags.append("--rejoin")
    damaged.start()
    cluster.settle()

    first = cluster.leader()
    first.kill()
    assert drain(cluster.leader(besides=first)) == BODIES


def test_a_lone_broker_becomes_the_first_node_with_its_data():
    group = Cluster("first-node")
    with JunctionMQ("lone") as lone:
        publish(lone)
        lone.kill()
        shutil.copytree(lone.data, group.nodes[1].data)
    with group:
        group.nodes[1].kill()
        assert drain(group.leader(besides=group.nodes[1])) == BODIES


def test_the_command_adds_and_removes_a_node(cluster):
    publish(cluster.leader())
    fourth, old = Node("added", 4, cluster.secret), cluster.follower()
    cluster.nodes.append(fourth)
    fourth.flags = ["--cluster", ",".join(node.entry for node in cluster.nodes)]
    assert f"junctionmq cluster add {fourth.entry}" in refusal(fourth)
    assert " ".join(fourth.flags) in command(old, "cluster", "add", fourth.entry).stdout
    assert "duplicate" in command(old, "cluster", "add", "4=127.0.0.1:1").stderr
    fourth.start()
    cluster.settle()

    assert command(fourth, "cluster", "remove", str(old.number)).returncode == 0
    assert old.process.wait(30) == 1
    assert command(fourth, "cluster", "remove", "9").returncode == 6
    assert sorted(roles(fourth).values()) == ["follower", "follower", "leader"]
    first = cluster.leader()
    first.kill()
    cluster.leader(besides=first)
    assert drain(fourth) == BODIES


def test_a_wrong_start_is_refused_with_its_cause(cluster):
    node = cluster.follower()
    other = next(it for it in cluster.nodes if it is not node)
    twin = ["--data", str(node.folder / "twin"), "--free-ports"]
    assert "duplicate" in refusal(node, *twin)
    node.finish()
    assert "disagrees" in refusal(node, "--cluster", f"{node.flags[1]},4=127.0.0.1:1")
    assert "duplicate" in refusal(node, "--cluster", f"{node.flags[1]},1=127.0.0.1:1")
    assert "--store cannot be used" in refusal(node, "--store", "postgres://127.0.0.1:1/mq")
    node.environment = {"JUNCTIONMQ_CLUSTER_SECRET": ""}
    assert "JUNCTIONMQ_CLUSTER_SECRET" in refusal(node)
    node.environment = {"JUNCTIONMQ_CLUSTER_SECRET": "wrong"}
    assert "secret is wrong" in refusal(node)
    other.finish()
    assert f"data folder of node {node.number}" in refusal(other, "--data", str(node.data))


def test_garbage_on_the_cluster_port_harms_nothing_and_tls_carries_clients(monkeypatch):
    monkeypatch.setenv("JUNCTIONMQ_CLUSTER_TLS", "true")
    with Cluster("garbage") as cluster:
        garbage = random.Random(1)
        for node in cluster.nodes * 20:
            start = garbage.choice([b"", b"JMQ-PEER", b"GET / HTTP/1.1\r\n\r\n"])
            with socket.create_connection(("127.0.0.1", node.spare_port)) as port:
                port.sendall(start + garbage.randbytes(garbage.randrange(5000)))
        publish(cluster.follower(), [*BODIES, bytes(3 << 20)])
        assert drain(cluster.follower()) == [*BODIES, bytes(3 << 20)]
        cluster.finish()


def test_the_example_starts_three_nodes(tmp_path):
    given = {"PORT_OFFSET": str(free_offset((0, 100, 200))), "BROKER_BINARY": str(binary("debug"))}
    script = [ROOT / "examples/cluster/start", tmp_path]
    with subprocess.Popen(script, env=os.environ | given, stdout=subprocess.PIPE, text=True) as run:
        try:
            said = "".join(iter(run.stdout.readline, "\n"))
        finally:
            run.terminate()
            run.communicate()
    assert (said.count("leader"), said.count("follower")) == (1, 2)
