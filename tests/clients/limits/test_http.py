"""The limits of the HTTP API, and of what an operator defines through it."""

import pytest

from limits_rig import KIB, MIB, is_closed, until

HEAD = "{} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\n{}\r\n\r\n"


def test_each_limit_admits_its_value_and_names_it_to_one_more(rig):
    rig.declare("q")

    def get(path, parameter, value=lambda n: n):
        return lambda n: rig.http("GET", path, params={"page": 1, parameter: value(n)})

    def send(method, path, body):
        return lambda n: rig.http(method, path, json=body(n))

    def user(password="word", tags=()):
        return {"password": password, "tags": list(tags)}

    def patterns(n):
        return {"configure": "", "write": "", "read": "a" * n}

    def samples(n):
        return rig.http("GET", "overview", params={"lengths_age": n, "lengths_incr": 1})

    delete = "queues/%2F/q/messages/actions/delete"
    cases = [
        (500, get("queues", "page_size")),
        (4096, get("queues", "name", lambda n: "n" * n)),
        (256, get("queues", "columns", lambda n: ",".join("c" * n))),
        (1000, get("queues/%2F/q/messages", "limit")),
        (10_000, get("disk", "limit")),
        (200, get("find?q=x", "limit")),
        (4096, get("find", "q", lambda n: "q" * n)),
        (2000, samples),
        (1000, send("POST", delete, lambda n: {"numbers": list(map(str, range(n)))})),
        (255, lambda n: rig.http("PUT", f"queues/%2F/{'q' * n}")),
        (1024, send("PUT", "users/u", lambda n: user(password="p" * n))),
        (64, send("PUT", "users/u", lambda n: user(tags=map(str, range(n))))),
        (1024, send("PUT", "users/u/access-keys/k", lambda n: {"secret": "s" * n})),
        (32 * KIB, send("PUT", "permissions/%2F/u", patterns)),
        (4096, send("PUT", "vhosts/v", lambda n: {"description": "d" * n})),
    ]
    for limit, attempt in cases:
        admitted, refused = attempt(limit), attempt(limit + 1)
        assert admitted.ok, admitted.text
        assert refused.status_code == 400, refused.request.path_url[:80]
        assert str(limit) in refused.json()["reason"]


@pytest.mark.broker(memory_mib=300)
@pytest.mark.parametrize(
    ("route", "limit"),
    [
        ("PUT /api/queues/%2F/q", MIB),
        ("POST /api/exchanges/%2F/amq.direct/publish", 32 * MIB),
        ("POST /api/definitions", 64 * MIB),
    ],
)
def test_the_body_of_a_request(rig, route, limit):
    connection = rig.dial("MANAGEMENT_URL")
    head = HEAD.format(route, f"Connection: close\r\nContent-Length: {limit + 1}")
    connection.sendall(head.encode() + b" " * (limit + 1))
    answer = connection.makefile("rb").read().decode()
    assert answer.startswith("HTTP/1.1 413")


def test_the_head_of_a_request(rig):
    connection = rig.dial("MANAGEMENT_URL")
    connection.sendall(HEAD.format("GET /api/overview", "X: " + "x" * 64 * KIB).encode()[:-4])
    assert connection.recv(12) == b"HTTP/1.1 431"


def test_nesting_of_json(rig):
    for depth, cause in ((65, "64"), (100_000, "recursion limit")):
        body = '{"arguments":' + '{"a":' * depth + "1" + "}" * (depth + 1)
        refused = rig.http("PUT", "queues/%2F/q", data=body)
        assert refused.status_code == 400
        assert cause in refused.json()["reason"]


def test_the_cost_of_a_given_hash(rig):
    def put(memory_kib, passes):
        costs = f"$argon2id$v=19$m={memory_kib},t={passes},p=1$c2FsdHNhbHQ${'A' * 43}"
        body = {"password_hash": costs, "hashing_algorithm": "argon2id", "tags": []}
        return rig.http("PUT", "users/u", json=body)

    assert put(128 * KIB, 10).ok
    for refused in (put(128 * KIB + 1, 10), put(128 * KIB, 11)):
        assert "128 MiB" in refused.json()["reason"]


def test_the_settings_of_one_object(rig):
    refused = rig.http("PUT", "vhosts/v", json={"tags": ["t" * 250] * 65})
    assert "64 tags" in refused.json()["reason"]
    policy = {"pattern": "^q$", "definition": {"queue-mode": "x" * 256 * KIB}}
    assert rig.http("PUT", "policies/%2F/p", json=policy).status_code == 400


@pytest.mark.large
def test_policies_of_one_vhost(rig):
    policy = {"vhost": "/", "pattern": "^q$", "definition": {"max-length": 1}}
    policies = [policy | {"name": str(number)} for number in range(4096)]
    assert rig.http("POST", "definitions", json={"policies": policies}).ok
    assert "at most 4096 policies" in rig.http("PUT", "policies/%2F/more", json=policy).text


@pytest.mark.broker(memory_mib=300)
@pytest.mark.large
def test_vhosts(rig):
    vhosts = [{"name": str(number)} for number in range(9999)]
    assert rig.http("POST", "definitions", json={"vhosts": vhosts}).ok
    assert "its limit of 10000 vhosts" in rig.http("PUT", "vhosts/more").text


def test_one_login_too_many_ends_the_oldest(rig):
    account = {"username": "guest", "password": "guest"}
    tokens = [rig.http("POST", "login", json=account).json()["token"] for _ in range(257)]

    def status(token):
        def bearer(request):
            request.headers["Authorization"] = f"Bearer {token}"
            return request

        return rig.http("GET", "whoami", auth=bearer).status_code

    assert [status(token) for token in (tokens[0], tokens[1], tokens[-1])] == [401, 200, 200]


def test_connections(rig):
    connections = [rig.dial("MANAGEMENT_URL") for _ in range(513)]
    until(lambda: is_closed(connections[-1]), "the last is closed")
    assert "refusing connections: 512 are open" in rig.log.read_text()
    connections[0].sendall(HEAD.format("GET /healthz", "X: x").encode())
    assert connections[0].recv(12) == b"HTTP/1.1 200"
