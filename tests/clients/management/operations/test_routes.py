"""Who may use each route. The table of routes is the OpenAPI file."""

import re
import time
from pathlib import Path
from urllib.parse import quote

import pytest
import requests
import yaml

from mgmt import User, get_body, publish_body

ROOT = Path(__file__).parents[4]
PATHS = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())["paths"]
ROUTES = [
    (method.upper(), path, operation)
    for path, item in PATHS.items()
    for method, operation in item.items()
    if method != "parameters" and operation.get("security") != []
]
# A user who has every tag but this one and those that include it.
OTHER_TAGS = {
    "monitoring": "management,policymaker",
    "policymaker": "management,monitoring",
    "administrator": "management,monitoring,policymaker",
}
# Fits every route that takes a body, so that only the caller is at fault.
BODY = (
    publish_body("q")
    | get_body()
    | {
        "pattern": "",
        "definition": {"max-length": 1},
        "to": "latest",
        "all": True,
        "queue": "other",
    }
)


def send(api, method, path, vhost, headers=None):
    kind = "delayed" if "/held/" in path else "q"
    values = {
        "vhost": vhost,
        "kind": kind,
        "number": "1",
        "port": "1",
        "action": "delete",
        "decision": "commit",
    }
    url = api.base_url + re.sub(
        r"{(\w+)}", lambda name: quote(values.get(name[1], "x"), safe=""), path
    )
    with requests.Session() as http:
        http.trust_env = False
        auth = api.user and (api.user.name, api.user.password)
        return http.request(
            method, url, params={"q": "x"}, json=BODY, auth=auth, headers=headers, timeout=10
        )


@pytest.fixture(scope="module")
def own(module_sandbox):
    return module_sandbox.vhost()


@pytest.fixture(scope="module")
def callers(module_sandbox, api, own):
    users = {tags: module_sandbox.user(own, tags) for tags in ["", *OTHER_TAGS.values()]}
    users["stranger"] = module_sandbox.user(module_sandbox.vhost(), "management,policymaker")
    return {name: api.as_user(user) for name, user in users.items()}


def test_the_description_has_every_route_of_the_source():
    source = "".join(path.read_text() for path in (ROOT / "crates/admin/src").rglob("*.rs"))
    served = set(re.findall(r'\.route\(\s*"(/api/[^"]+)"', source))
    assert len(served) > 80
    assert served <= PATHS.keys()


@pytest.mark.parametrize(
    ("method", "path", "operation"), ROUTES, ids=[f"{m} {p}" for m, p, _ in ROUTES]
)
def test_a_route_refuses_whoever_lacks_a_login_a_tag_or_the_vhost(
    api, callers, own, method, path, operation
):
    refused = [api.as_user(None), callers[""]]
    refused += [
        callers[others] for tag, others in OTHER_TAGS.items() if f"({tag})" in operation["summary"]
    ]
    if "{vhost}" in path:
        refused.append(callers["stranger"])
    for caller in refused:
        assert send(caller, method, path, own).status_code == 401, caller.user
    if method != "GET":
        for foreign in ({"Origin": "http://elsewhere.test"}, {"Sec-Fetch-Site": "cross-site"}):
            assert send(api, method, path, own, foreign).status_code == 403


RIGHTS = [
    ("configure", "PUT", "queues q", {}),
    ("configure", "DELETE", "queues q", None),
    ("configure", "PUT", "queues q paused", None),
    ("configure", "PUT", "exchanges e", {"type": "topic"}),
    ("configure", "DELETE", "exchanges e", None),
    ("configure", "PUT", "topics t", {"partitions": 2}),
    ("configure", "DELETE", "topics t", None),
    ("configure", "PUT", "groups g paused", None),
    ("configure", "POST", "groups g reset", {"to": "latest", "topic": "t"}),
    ("configure", "DELETE", "groups g", None),
    ("write", "POST", "exchanges e publish", publish_body("k")),
    ("write", "POST", "topics t publish", {"payload": "x"}),
    ("write", "POST", "bindings e e q q", {}),
    ("write", "POST", "queues q messages actions move", {"all": True, "queue": "other"}),
    ("write", "POST", "queues q messages actions copy", {"all": True, "queue": "other"}),
    ("read", "POST", "bindings e e q q", {}),
    ("read", "POST", "queues q get", get_body()),
    ("read", "DELETE", "queues q contents", None),
    ("read", "GET", "queues q messages", None),
    ("read", "POST", "queues q messages actions delete", {"all": True}),
    ("read", "POST", "queues q messages actions redrive", {"all": True}),
    ("read", "GET", "topics t messages", None),
]


@pytest.mark.parametrize(
    ("right", "method", "path", "body"), RIGHTS, ids=[" ".join(row[:3]) for row in RIGHTS]
)
def test_a_route_needs_its_permission(api, sandbox, vhost, right, method, path, body):
    topology = {
        "queues": [{"name": "q"}, {"name": "other"}],
        "exchanges": [{"name": "e", "type": "topic"}],
        "groups": [{"name": "g"}],
    }
    api.call("POST", "definitions", vhost, body=topology)
    api.put("topics", vhost, "t")
    kind, *rest = path.split()
    lacking = api.as_user(sandbox.user(vhost, "management", **{right: ""}))
    response = lacking.request(method, kind, vhost, *rest, body=body)
    assert (response.status_code, response.json()["reason"].split()[0]) == (401, right)
    api.as_user(sandbox.user(vhost, "management")).call(method, kind, vhost, *rest, body=body)


def test_no_list_shows_anything_of_another_vhost(api, sandbox, vhost, callers):
    api.declare_queue(
        vhost,
        "hidden-name",
        {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "hidden-name"},
    )
    api.put("topics", vhost, "hidden-name")
    api.publish(vhost, "hidden-name", properties={"message_id": "x"})
    sandbox.channel(vhost).basic_consume("hidden-name", print)
    lists = [path for method, path, _ in ROUTES if method == "GET" and "{" not in path]
    assert sum("hidden-name" in send(api, "GET", path, vhost).text for path in lists) >= 9
    for caller in (callers["stranger"], callers["management,monitoring"]):
        assert [
            path for path in lists if "hidden-name" in send(caller, "GET", path, vhost).text
        ] == []


@pytest.mark.parametrize(
    "header", [{"Host": "elsewhere.test"}, {"X-Forwarded-For": "192.0.2.1"}, {"Forwarded": "for=x"}]
)
def test_only_a_real_user_may_come_through_a_proxy_or_another_name(api, callers, own, header):
    assert send(api, "GET", "/api/overview", own, header).status_code == 401
    assert send(callers["stranger"], "GET", "/api/overview", own, header).status_code == 200


def test_failed_logins_are_slowed_and_the_right_password_still_works(api, sandbox):
    user, started = sandbox.user(tags="management"), time.monotonic()
    for _ in range(3):
        assert api.as_user(User(user.name, "wrong")).status("GET", "whoami") == 401
    assert time.monotonic() - started >= 0.25 + 0.5 + 1
    assert api.as_user(user).get("whoami")["name"] == user.name


def test_a_token_ends_with_its_logout_or_a_new_password(api, sandbox, own):
    user, anyone = sandbox.user(tags="management"), api.as_user(None)
    login = {"username": user.name, "password": user.password}
    first, second = (
        {"Authorization": "Bearer " + anyone.call("POST", "login", body=login).json()["token"]}
        for _ in range(2)
    )

    def statuses():
        return [
            send(anyone, "GET", "/api/whoami", own, token).status_code for token in (first, second)
        ]

    send(anyone, "DELETE", "/api/login", own, first)
    assert statuses() == [401, 200]
    api.put("users", user.name, password="another")
    assert statuses() == [401, 401]
