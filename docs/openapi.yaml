openapi: 3.1.0
info:
  title: JunctionMQ HTTP API
  version: 0.1.0
  description: >-
    A superset of the routes of RabbitMQ's API that its tools use; operating.md has what all routes share. A summary
    ends with the tag or permission that the route needs beyond the tag management. A refusal's body is an Error, and
    401 stands for a missing tag or permission too. Times are milliseconds since 1970.
servers:
  - url: http://127.0.0.1:15672
security:
  - password: []
  - token: []
paths:
  # The broker, its topology and its clients
  /healthz:
    get:
      summary: Whether the broker serves
      security: []
      responses:
        "200": { description: "role is leader" }
        "503": { description: "role is starting" }
  /metrics:
    get:
      summary: Sums in Prometheus's format (monitoring). The metrics listener needs no login
      responses:
        "200": { description: "The metrics" }
  /metrics/{view}:
    parameters:
      - { name: view, in: path, required: true, schema: { type: string } }
    get:
      summary: The view per-object, or detailed (monitoring)
      parameters:
        - { name: family, in: query, description: "In detailed, a family to include. It may repeat", schema: { type: string } }
        - { name: vhost, in: query, description: "In detailed, a vhost to include. It may repeat", schema: { type: string } }
      responses:
        "200": { description: "The metrics" }
        "404": { description: "No such view" }
  /api/overview:
    get:
      summary: Totals and rates of the caller's vhosts, and the listeners
      parameters:
        - { name: lengths_age, in: query, description: "Adds samples of the depths for so many seconds", schema: { type: integer } }
        - { name: lengths_incr, in: query, description: "The seconds between them", schema: { type: integer } }
        - { name: msg_rates_age, in: query, description: "The same for the counters", schema: { type: integer } }
        - { name: msg_rates_incr, in: query, description: "The seconds between them", schema: { type: integer } }
      responses:
        "200": { description: Found, content: { application/json: { schema: { $ref: "#/components/schemas/Overview" } } } }
  /api/cluster-name:
    get:
      summary: The cluster's name
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: object } } } }
  /api/nodes:
    get:
      summary: The nodes, of which there is one (monitoring)
      parameters: &list-options
        - { name: page, in: query, description: "From 1. The array becomes a Page", schema: { type: integer } }
        - { name: page_size, in: query, description: "100 by default, and 500 at most", schema: { type: integer } }
        - { name: name, in: query, description: "With page: a part of the name, in any letter case", schema: { type: string } }
        - { name: use_regex, in: query, description: "name is a regular expression", schema: { type: boolean } }
        - { name: sort, in: query, description: "The dotted path of a field", schema: { type: string } }
        - { name: sort_reverse, in: query, description: "Last first", schema: { type: boolean } }
        - { name: columns, in: query, description: "The dotted paths to keep, between commas", schema: { type: string } }
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Node" } } } } }
  /api/nodes/{name}:
    parameters:
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: One node (monitoring)
      responses:
        "200": { description: Found, content: { application/json: { schema: { $ref: "#/components/schemas/Node" } } } }
        "404": { description: "It does not exist" }
  /api/nodes/{name}/memory:
    parameters:
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: Its resident memory (monitoring)
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: object } } } }
        "404": { description: "It does not exist" }
  /api/feature-flags:
    get:
      summary: Always empty, for the tools that ask
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { type: object } } } } }
  /api/federation-links:
    get:
      summary: Always empty, for the tools that ask
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { type: object } } } } }
  /api/shovels:
    get:
      summary: Always empty, for the tools that ask
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { type: object } } } } }
  /api/health/checks/{check}:
    parameters:
      - { name: check, in: path, required: true, schema: { type: string } }
    get:
      summary: alarms, local-alarms, virtual-hosts, is-in-service, ready-to-serve-clients or node-is-quorum-critical
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: object } } } }
        "503": { description: "The check failed; the body has the reason" }
  /api/health/checks/port-listener/{port}:
    parameters:
      - { name: port, in: path, required: true, schema: { type: string } }
    get:
      summary: Whether a listener has this port
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: object } } } }
        "503": { description: "The check failed; the body has the reason" }
  /api/health/checks/protocol-listener/{names}:
    parameters:
      - { name: names, in: path, required: true, schema: { type: string } }
    get:
      summary: Whether listeners speak these protocols
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: object } } } }
        "503": { description: "The check failed; the body has the reason" }
  /api/aliveness-test/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: Passes a message through a queue of its own
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: object } } } }
        "503": { description: "The check failed; the body has the reason" }
  /api/queues:
    get:
      summary: The queues of the caller's vhosts
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Queue" } } } } }
  /api/queues/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: The queues of one vhost
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Queue" } } } } }
  /api/queues/{vhost}/{name}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: One queue, with its consumers
      parameters:
        - { name: lengths_age, in: query, description: "Adds samples of the depths for so many seconds", schema: { type: integer } }
        - { name: lengths_incr, in: query, description: "The seconds between them", schema: { type: integer } }
        - { name: msg_rates_age, in: query, description: "The same for the counters", schema: { type: integer } }
        - { name: msg_rates_incr, in: query, description: "The seconds between them", schema: { type: integer } }
      responses:
        "200": { description: Found, content: { application/json: { schema: { $ref: "#/components/schemas/Queue" } } } }
        "404": { description: "It does not exist" }
    put:
      summary: Declare a queue (configure)
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/Declaration" } } } }
      responses:
        "201": { description: "Created" }
        "204": { description: "It was there" }
        "400": { description: "It is there with other settings" }
    delete:
      summary: Delete a queue (configure)
      parameters:
        - { name: if-empty, in: query, description: "Only if no message waits", schema: { type: boolean } }
        - { name: if-unused, in: query, description: "Only if it has no consumer", schema: { type: boolean } }
      responses:
        "204": { description: "Deleted" }
        "400": { description: "A condition does not hold" }
        "404": { description: "It does not exist" }
  /api/queues/{vhost}/{name}/contents:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    delete:
      summary: Purge a queue (read)
      responses:
        "204": { description: "Purged" }
        "404": { description: "It does not exist" }
  /api/queues/{vhost}/{name}/get:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    post:
      summary: Take messages, as a consumer would (read)
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/GetRequest" } } } }
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Got" } } } } }
        "404": { description: "It does not exist" }
  /api/queues/{vhost}/{name}/bindings:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: The bindings that lead to a queue
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Binding" } } } } }
  /api/exchanges:
    get:
      summary: The exchanges of the caller's vhosts
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Exchange" } } } } }
  /api/exchanges/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: The exchanges of one vhost
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Exchange" } } } } }
  /api/exchanges/{vhost}/{name}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: One exchange. The default one is amq.default here
      responses:
        "200": { description: Found, content: { application/json: { schema: { $ref: "#/components/schemas/Exchange" } } } }
        "404": { description: "It does not exist" }
    put:
      summary: Declare an exchange (configure)
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/Declaration" } } } }
      responses:
        "201": { description: "Created" }
        "204": { description: "It was there" }
        "400": { description: "It is there with other settings" }
    delete:
      summary: Delete an exchange (configure)
      parameters:
        - { name: if-unused, in: query, description: "Only if it has no binding", schema: { type: boolean } }
      responses:
        "204": { description: "Deleted" }
        "404": { description: "It does not exist" }
  /api/exchanges/{vhost}/{name}/publish:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    post:
      summary: Publish a message, and wait until it is on disk (write)
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/PublishRequest" } } } }
      responses:
        "200": { description: Found, content: { application/json: { schema: { properties: { routed: { type: boolean } } } } } }
        "404": { description: "It does not exist" }
  /api/exchanges/{vhost}/{name}/bindings/source:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: The bindings from an exchange
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Binding" } } } } }
  /api/exchanges/{vhost}/{name}/bindings/destination:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: The bindings to an exchange
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Binding" } } } } }
  /api/bindings:
    get:
      summary: The bindings of the caller's vhosts
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Binding" } } } } }
  /api/bindings/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: The bindings of one vhost
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Binding" } } } } }
  /api/bindings/{vhost}/e/{source}/{kind}/{destination}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: source, in: path, required: true, schema: { type: string } }
      - { name: kind, in: path, required: true, schema: { type: string } }
      - { name: destination, in: path, required: true, schema: { type: string } }
    get:
      summary: The bindings between two ends. kind is q for a queue and e for an exchange
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Binding" } } } } }
    post:
      summary: Bind them (read on the source, write on the destination)
      requestBody: { content: { application/json: { schema: { properties: { routing_key: { type: string }, arguments: { type: object } } } } } }
      responses:
        "201": { description: "Location ends in the key" }
        "404": { description: "It does not exist" }
  /api/bindings/{vhost}/e/{source}/{kind}/{destination}/{key}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: source, in: path, required: true, schema: { type: string } }
      - { name: kind, in: path, required: true, schema: { type: string } }
      - { name: destination, in: path, required: true, schema: { type: string } }
      - { name: key, in: path, required: true, schema: { type: string } }
    get:
      summary: The binding with this properties_key
      responses:
        "200": { description: Found, content: { application/json: { schema: { $ref: "#/components/schemas/Binding" } } } }
        "404": { description: "It does not exist" }
    delete:
      summary: Remove it
      responses:
        "204": { description: "Removed" }
        "404": { description: "It does not exist" }
  /api/connections:
    get:
      summary: The connections of every protocol. Without monitoring, the caller's own
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Connection" } } } } }
  /api/connections/{name}:
    parameters:
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: One connection
      responses:
        "200": { description: Found, content: { application/json: { schema: { $ref: "#/components/schemas/Connection" } } } }
        "404": { description: "It does not exist" }
    delete:
      summary: Close it, with the header X-Reason as the cause. Another user's needs an administrator
      responses:
        "204": { description: "Closed" }
        "404": { description: "It does not exist" }
  /api/connections/{name}/channels:
    parameters:
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: Its channels
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Channel" } } } } }
  /api/connections/{name}/consumers:
    parameters:
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: Its consumers
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Consumer" } } } } }
  /api/connections/{name}/producers:
    parameters:
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: What it sends to
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Producer" } } } } }
  /api/connections/username/{user}:
    parameters:
      - { name: user, in: path, required: true, schema: { type: string } }
    get:
      summary: A user's connections
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Connection" } } } } }
    delete:
      summary: Close them
      responses:
        "204": { description: "Closed" }
  /api/vhosts/{vhost}/connections:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: The connections in one vhost
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Connection" } } } } }
  /api/vhosts/{vhost}/channels:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: The channels in one vhost
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Channel" } } } } }
  /api/channels:
    get:
      summary: The channels
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Channel" } } } } }
  /api/channels/{channel}:
    parameters:
      - { name: channel, in: path, required: true, schema: { type: string } }
    get:
      summary: One channel, with its consumers
      responses:
        "200": { description: Found, content: { application/json: { schema: { $ref: "#/components/schemas/Channel" } } } }
        "404": { description: "It does not exist" }
  /api/consumers:
    get:
      summary: The consumers of queues
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Consumer" } } } } }
  /api/consumers/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: Those of one vhost
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Consumer" } } } } }
  /api/producers:
    get:
      summary: Each connection and what it sends to
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Producer" } } } } }
  /api/producers/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: Those of one vhost
      parameters: *list-options
      responses:
        "200": { description: Found, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Producer" } } } } }

  # Users, vhosts and permissions
  /api/login:
    post:
      summary: Trade a password, in the body or as Basic credentials, for a token to send as a Bearer
      security: []
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/LoginRequest" } } } }
      responses:
        "200": { description: "Logged in", content: { application/json: { schema: { $ref: "#/components/schemas/Login" } } } }
        "401": { description: "error is not_authenticated for wrong credentials, and not_authorized for a user with no tag of the API. Neither carries a challenge" }
    delete:
      summary: End the request's token
      responses:
        "204": { description: "Logged out" }
  /api/whoami:
    get:
      summary: The caller
      responses:
        "200": { description: "Found", content: { application/json: { schema: { $ref: "#/components/schemas/Whoami" } } } }
  /api/users:
    get:
      summary: Every user. Takes the options of a list (administrator)
      responses:
        "200": { description: "In order of name", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/User" } } } } }
  /api/users/without-permissions:
    get:
      summary: The users who may enter no vhost (administrator)
      responses:
        "200": { description: "In order of name", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/User" } } } } }
  /api/users/bulk-delete:
    post:
      summary: Delete several stored users. Unknown ones are passed over (administrator)
      requestBody: { content: { application/json: { schema: { type: object, required: [users], properties: { users: { type: array, items: { type: string } } } } } } }
      responses:
        "204": { description: "Deleted" }
        "400": { description: "One is not stored, and none was deleted" }
  /api/users/{user}:
    parameters:
      - { name: user, in: path, required: true, schema: { type: string } }
    get:
      summary: One user (administrator)
      responses:
        "200": { description: "Found", content: { application/json: { schema: { $ref: "#/components/schemas/User" } } } }
        "404": { description: "No such user" }
    put:
      summary: Create a stored user, or change one (administrator)
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/UserRequest" } } } }
      responses:
        "201": { description: "Created" }
        "204": { description: "Replaced" }
        "400": { description: "A bad name, tag or hash, or a user of the configuration file" }
    delete:
      summary: Delete a stored user with its permissions, limits and keys, and close its connections (administrator)
      responses:
        "204": { description: "Deleted" }
        "400": { description: "It is built in, or in the configuration file" }
        "404": { description: "No such user" }
  /api/users/{user}/permissions:
    parameters:
      - { name: user, in: path, required: true, schema: { type: string } }
    get:
      summary: A user's permissions (administrator)
      responses:
        "200": { description: "Found", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Permission" } } } } }
        "404": { description: "No such user" }
  /api/users/{user}/topic-permissions:
    parameters:
      - { name: user, in: path, required: true, schema: { type: string } }
    get:
      summary: A user's topic permissions (administrator)
      responses:
        "200": { description: "Found", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/TopicPermission" } } } } }
        "404": { description: "No such user" }
  /api/access-keys:
    get:
      summary: Every RocketMQ access key, without its secret (administrator)
      responses:
        "200": { description: "In order of key", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/AccessKey" } } } } }
  /api/users/{user}/access-keys:
    parameters:
      - { name: user, in: path, required: true, schema: { type: string } }
    get:
      summary: A user's access keys, without their secrets (administrator)
      responses:
        "200": { description: "Found", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/AccessKey" } } } } }
        "404": { description: "No such user" }
  /api/users/{user}/access-keys/{key}:
    parameters:
      - { name: user, in: path, required: true, schema: { type: string } }
      - { name: key, in: path, required: true, schema: { type: string } }
    get:
      summary: One access key, without its secret (administrator)
      responses:
        "200": { description: "Found", content: { application/json: { schema: { $ref: "#/components/schemas/AccessKey" } } } }
        "404": { description: "No such user or key" }
    put:
      summary: Give the user a key, or replace its secret (administrator)
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/AccessKeyRequest" } } } }
      responses:
        "201": { description: "Created" }
        "204": { description: "Replaced" }
        "400": { description: "An unknown or built-in user, a bad secret, or another user's key" }
    delete:
      summary: Delete a key, and close the connections that sign with it (administrator)
      responses:
        "204": { description: "Deleted" }
        "400": { description: "It is in the configuration file" }
        "404": { description: "No such user or key" }
  /api/vhosts:
    get:
      summary: The caller's vhosts; with the tag monitoring, all. Takes the options of a list
      responses:
        "200": { description: "In order of name", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Vhost" } } } } }
  /api/vhosts/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: One vhost
      responses:
        "200": { description: "Found", content: { application/json: { schema: { $ref: "#/components/schemas/Vhost" } } } }
        "404": { description: "No such vhost" }
    put:
      summary: Create a vhost, in which the caller may then do everything, or change the given fields (administrator)
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/VhostRequest" } } } }
      responses:
        "201": { description: "Created" }
        "204": { description: "Replaced" }
        "400": { description: "A bad name or field" }
    delete:
      summary: Delete a vhost with all that it holds, and close its connections (administrator)
      responses:
        "204": { description: "Deleted" }
        "400": { description: "It is /, or in the configuration file" }
        "404": { description: "No such vhost" }
  /api/vhosts/{vhost}/permissions:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: The permissions in a vhost (administrator)
      responses:
        "200": { description: "Found", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Permission" } } } } }
        "404": { description: "No such vhost" }
  /api/vhosts/{vhost}/topic-permissions:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: The topic permissions in a vhost (administrator)
      responses:
        "200": { description: "Found", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/TopicPermission" } } } } }
        "404": { description: "No such vhost" }
  /api/permissions:
    get:
      summary: Every permission (administrator)
      responses:
        "200": { description: "In order of vhost and user", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Permission" } } } } }
  /api/permissions/{vhost}/{user}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: user, in: path, required: true, schema: { type: string } }
    get:
      summary: What a user may do in a vhost (administrator)
      responses:
        "200": { description: "Found", content: { application/json: { schema: { $ref: "#/components/schemas/Permission" } } } }
        "404": { description: "No such permission" }
    put:
      summary: Set it. It holds on open connections when the answer comes (administrator)
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/Permission" } } } }
      responses:
        "201": { description: "Created" }
        "204": { description: "Replaced" }
        "400": { description: "A bad pattern, or an unknown vhost or user" }
    delete:
      summary: Take the vhost from the user, and close its connections there (administrator)
      responses:
        "204": { description: "Deleted" }
        "400": { description: "It is implied" }
        "404": { description: "No such permission" }
  /api/topic-permissions:
    get:
      summary: Every topic permission (administrator)
      responses:
        "200": { description: "In order of vhost, user and exchange", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/TopicPermission" } } } } }
  /api/topic-permissions/{vhost}/{user}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: user, in: path, required: true, schema: { type: string } }
    get:
      summary: A user's topic permissions in a vhost (administrator)
      responses:
        "200": { description: "Found", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/TopicPermission" } } } } }
        "404": { description: "There are none" }
    put:
      summary: Set those at the body's exchange (administrator)
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/TopicPermission" } } } }
      responses:
        "201": { description: "Created" }
        "204": { description: "Replaced" }
        "400": { description: "A bad pattern, or an unknown vhost or user" }
    delete:
      summary: Delete them all (administrator)
      responses:
        "204": { description: "Deleted" }
        "404": { description: "There are none" }
  /api/topic-permissions/{vhost}/{user}/{exchange}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: user, in: path, required: true, schema: { type: string } }
      - { name: exchange, in: path, required: true, schema: { type: string } }
    get:
      summary: Those at one exchange (administrator)
      responses:
        "200": { description: "Found", content: { application/json: { schema: { $ref: "#/components/schemas/TopicPermission" } } } }
        "404": { description: "There are none" }
    delete:
      summary: Delete those at one exchange (administrator)
      responses:
        "204": { description: "Deleted" }
        "404": { description: "There are none" }
  /api/vhost-limits:
    get:
      summary: The limits of the caller's vhosts
      responses:
        "200": { description: "Those that have any", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/VhostLimits" } } } } }
  /api/vhost-limits/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: The limits of one vhost
      responses:
        "200": { description: "One item, or none", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/VhostLimits" } } } } }
        "404": { description: "No such vhost" }
  /api/vhost-limits/{vhost}/{limit}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: limit, in: path, required: true, schema: { type: string } }
    put:
      summary: Set max-connections or max-queues. A negative value is no limit (administrator)
      requestBody: { content: { application/json: { schema: { type: object, required: [value], properties: { value: { type: integer } } } } } }
      responses:
        "204": { description: "Set" }
        "400": { description: "No such limit" }
        "404": { description: "No such vhost" }
    delete:
      summary: Clear it (administrator)
      responses:
        "204": { description: "Deleted" }
        "404": { description: "No such vhost" }
  /api/user-limits:
    get:
      summary: The limits of every user (administrator)
      responses:
        "200": { description: "Those that have any", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/UserLimits" } } } } }
  /api/user-limits/{user}:
    parameters:
      - { name: user, in: path, required: true, schema: { type: string } }
    get:
      summary: The limits of one user (administrator)
      responses:
        "200": { description: "One item, or none", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/UserLimits" } } } } }
        "404": { description: "No such user" }
  /api/user-limits/{user}/{limit}:
    parameters:
      - { name: user, in: path, required: true, schema: { type: string } }
      - { name: limit, in: path, required: true, schema: { type: string } }
    put:
      summary: Set max-connections or max-channels. A negative value is no limit (administrator)
      requestBody: { content: { application/json: { schema: { type: object, required: [value], properties: { value: { type: integer } } } } } }
      responses:
        "204": { description: "Set" }
        "400": { description: "No such limit" }
        "404": { description: "No such user" }
    delete:
      summary: Clear it (administrator)
      responses:
        "204": { description: "Deleted" }
        "404": { description: "No such user" }

  # Policies and definitions
  /api/policies:
    get:
      summary: The policies of every vhost that the caller sees
      responses:
        "200": { description: In order of vhost and name, content: { application/json: { schema: { $ref: "#/components/schemas/Policies" } } } }
  /api/policies/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: The policies of one vhost
      responses:
        "200": { description: In order of name, content: { application/json: { schema: { $ref: "#/components/schemas/Policies" } } } }
        "404": { description: No such vhost }
  /api/policies/{vhost}/{name}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: One policy
      responses:
        "200": { description: The policy, content: { application/json: { schema: { $ref: "#/components/schemas/Policy" } } } }
        "404": { description: No such policy }
    put:
      summary: Create or replace it (policymaker). It is in force when the answer comes
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Policy" } } } }
      responses:
        "201": { description: Created }
        "204": { description: Replaced }
        "400": { description: "A bad pattern, key or value, or an empty definition" }
    delete:
      summary: Delete it (policymaker)
      responses:
        "204": { description: Deleted }
        "404": { description: No such policy }
  /api/operator-policies:
    get:
      summary: The operator policies of every vhost that the caller sees
      responses:
        "200": { description: In order of vhost and name, content: { application/json: { schema: { $ref: "#/components/schemas/Policies" } } } }
  /api/operator-policies/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: The operator policies of one vhost
      responses:
        "200": { description: In order of name, content: { application/json: { schema: { $ref: "#/components/schemas/Policies" } } } }
        "404": { description: No such vhost }
  /api/operator-policies/{vhost}/{name}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: One operator policy
      responses:
        "200": { description: The operator policy, content: { application/json: { schema: { $ref: "#/components/schemas/Policy" } } } }
        "404": { description: No such operator policy }
    put:
      summary: Create or replace it (administrator). It is in force when the answer comes
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Policy" } } } }
      responses:
        "201": { description: Created }
        "204": { description: Replaced }
        "400": { description: "A bad pattern, key or value, or an empty definition" }
    delete:
      summary: Delete it (administrator)
      responses:
        "204": { description: Deleted }
        "404": { description: No such operator policy }
  /api/definitions:
    get:
      summary: Export users, vhosts, policies and topology (administrator). Access keys and messages are left out
      responses:
        "200": { description: The definitions, content: { application/json: { schema: { $ref: "#/components/schemas/Definitions" } } } }
    post:
      summary: Merge definitions (administrator). Users, permissions, policies, topics and groups are replaced; queues and exchanges stay
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Definitions" } } } }
      responses:
        "204": { description: Merged }
        "400": { description: An entry is wrong. Those before it stay }
  /api/definitions/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: Export one vhost's policies and topology, without its name (administrator)
      responses:
        "200": { description: The definitions, content: { application/json: { schema: { $ref: "#/components/schemas/Definitions" } } } }
        "404": { description: No such vhost }
    post:
      summary: Merge policies and topology into this vhost, whichever they name (administrator)
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Definitions" } } } }
      responses:
        "204": { description: Merged }
        "400": { description: An entry is wrong. Those before it stay }
        "404": { description: No such vhost }
  /api/import:
    post:
      summary: Add the definitions that are missing, replace none, and report on each (administrator)
      parameters:
        - { name: dry_run, in: query, description: Report and change nothing, schema: { type: boolean } }
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Definitions" } } } }
      responses:
        "200": { description: What became of each entry, content: { application/json: { schema: { $ref: "#/components/schemas/ImportReport" } } } }
        "400": { description: The body is not a set of definitions }

  # Messages, topics and groups
  /api/queues/{vhost}/{name}/messages:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: Browse a queue's or stream's messages
      description: >-
        Consumes nothing and marks nothing. Needs `read`.
      parameters:
        - { name: query, in: query, style: form, explode: true, schema: { $ref: "#/components/schemas/BrowseQuery" } }
      responses:
        "200":
          description: One page.
          content: { application/json: { schema: { $ref: "#/components/schemas/MessagePage" } } }
        "400": { description: "A bad selector or cursor." }
        "404": { description: "No such place." }
  /api/queues/{vhost}/{name}/messages/{number}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
      - { name: number, in: path, required: true, schema: { type: string } }
    get:
      summary: Show one of a queue's or stream's messages
      parameters:
        - { name: truncate, in: query, schema: { type: integer, default: 65536 }, description: "The most bytes of the body to show." }
      responses:
        "200":
          description: The message.
          content: { application/json: { schema: { $ref: "#/components/schemas/BrowsedMessage" } } }
        "404": { description: "It is not there, or not any more." }
    delete:
      summary: Delete one message
      responses:
        "204": { description: "It is gone." }
        "404": { description: "It is not there." }
        "409": { description: "A consumer or a transaction holds it." }
  /api/queues/{vhost}/{name}/messages/{number}/body:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
      - { name: number, in: path, required: true, schema: { type: string } }
    get:
      summary: Download the whole body
      responses:
        "200":
          description: The body, inflated if its client compressed it.
          content: { application/octet-stream: {} }
        "404": { description: "It is not there." }
  /api/queues/{vhost}/{name}/messages/actions/{action}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
      - { name: action, in: path, required: true, schema: { enum: [delete, move, copy, redrive] } }
    post:
      summary: Act on a queue's or stream's messages
      description: >-
        Needs `read` here and `write` on each target. `redrive` returns each dead letter to the one queue or group
        that it came from, with its retry count reset. A stream takes only `copy` and `redrive`.
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/MessageAction" } } }
      responses:
        "200":
          description: What was done. Look at `skipped` and `stopped` too.
          content: { application/json: { schema: { $ref: "#/components/schemas/MessageActionResult" } } }
        "400": { description: "A bad selector or cursor, or an action that this place does not take." }
        "404": { description: "No such place or target." }
  /api/topics/{vhost}/{name}/messages:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: Browse a topic's messages
      description: >-
        Consumes nothing and marks nothing. Needs `read`.
      parameters:
        - { name: query, in: query, style: form, explode: true, schema: { $ref: "#/components/schemas/BrowseQuery" } }
      responses:
        "200":
          description: One page.
          content: { application/json: { schema: { $ref: "#/components/schemas/MessagePage" } } }
        "400": { description: "A bad selector or cursor." }
        "404": { description: "No such place." }
  /api/topics/{vhost}/{name}/messages/{number}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
      - { name: number, in: path, required: true, schema: { type: string } }
    get:
      summary: Show one of a topic's messages
      parameters:
        - { name: truncate, in: query, schema: { type: integer, default: 65536 }, description: "The most bytes of the body to show." }
      responses:
        "200":
          description: The message.
          content: { application/json: { schema: { $ref: "#/components/schemas/BrowsedMessage" } } }
        "404": { description: "It is not there, or not any more." }
    delete:
      summary: Delete one message of a dead-letter topic
      responses:
        "204": { description: "It is gone." }
        "404": { description: "It is not there." }
        "409": { description: "A consumer or a transaction holds it." }
  /api/topics/{vhost}/{name}/messages/{number}/body:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
      - { name: number, in: path, required: true, schema: { type: string } }
    get:
      summary: Download the whole body
      responses:
        "200":
          description: The body, inflated if its client compressed it.
          content: { application/octet-stream: {} }
        "404": { description: "It is not there." }
  /api/topics/{vhost}/{name}/messages/actions/{action}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
      - { name: action, in: path, required: true, schema: { enum: [delete, move, copy, redrive] } }
    post:
      summary: Act on a topic's messages
      description: >-
        As for a queue. Only a topic of dead letters takes `delete` and `move`.
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/MessageAction" } } }
      responses:
        "200":
          description: What was done. Look at `skipped` and `stopped` too.
          content: { application/json: { schema: { $ref: "#/components/schemas/MessageActionResult" } } }
        "400": { description: "A bad selector or cursor, or an action that this place does not take." }
        "404": { description: "No such place or target." }
  /api/held/{vhost}/{kind}/messages:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: kind, in: path, required: true, schema: { enum: [delayed, half] } }
    get:
      summary: Browse the delayed or half messages
      description: >-
        Consumes nothing and marks nothing. Needs `read`.
      parameters:
        - { name: query, in: query, style: form, explode: true, schema: { $ref: "#/components/schemas/BrowseQuery" } }
      responses:
        "200":
          description: One page.
          content: { application/json: { schema: { $ref: "#/components/schemas/MessagePage" } } }
        "400": { description: "A bad selector or cursor." }
        "404": { description: "No such place." }
  /api/held/{vhost}/{kind}/messages/{number}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: kind, in: path, required: true, schema: { enum: [delayed, half] } }
      - { name: number, in: path, required: true, schema: { type: string } }
    get:
      summary: Show one of the delayed or half messages
      parameters:
        - { name: truncate, in: query, schema: { type: integer, default: 65536 }, description: "The most bytes of the body to show." }
      responses:
        "200":
          description: The message.
          content: { application/json: { schema: { $ref: "#/components/schemas/BrowsedMessage" } } }
        "404": { description: "It is not there, or not any more." }
    delete:
      summary: Cancel a delayed message, or roll a half message back
      responses:
        "204": { description: "It is gone." }
        "404": { description: "It is not there." }
        "409": { description: "A consumer or a transaction holds it." }
  /api/held/{vhost}/{kind}/messages/{number}/body:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: kind, in: path, required: true, schema: { enum: [delayed, half] } }
      - { name: number, in: path, required: true, schema: { type: string } }
    get:
      summary: Download the whole body
      responses:
        "200":
          description: The body, inflated if its client compressed it.
          content: { application/octet-stream: {} }
        "404": { description: "It is not there." }
  /api/held/{vhost}/{kind}/messages/actions/{action}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: kind, in: path, required: true, schema: { enum: [delayed, half] } }
      - { name: action, in: path, required: true, schema: { enum: [release, delete] } }
    post:
      summary: Act on the delayed or half messages
      description: >-
        `release` sends a delayed message now, or commits a half message; a repeating schedule sends one copy and goes
        on. `delete` cancels or rolls back. Both need `read` and `write` on the message's destination.
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/MessageAction" } } }
      responses:
        "200":
          description: What was done. Look at `skipped` and `stopped` too.
          content: { application/json: { schema: { $ref: "#/components/schemas/MessageActionResult" } } }
        "400": { description: "A bad selector or cursor, or an action that this place does not take." }
        "404": { description: "No such place or target." }
  /api/held/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: Count the held messages
      responses:
        "200":
          description: The counts.
          content: { application/json: { schema: { $ref: "#/components/schemas/HeldCounts" } } }
  /api/queues/{vhost}/{name}/paused:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: Whether delivery to a queue's consumers is paused
      responses:
        "200":
          description: The state.
          content: { application/json: { schema: { type: object, properties: { paused: { type: boolean } } } } }
    put:
      summary: Pause delivery to a queue's consumers
      description: >-
        Consumers stay connected and keep what they hold. Messages still arrive and expire. It outlives a restart.
        Needs `configure`.
      responses:
        "204": { description: "It is paused." }
        "404": { description: "No such name." }
    delete:
      summary: Resume delivery
      responses:
        "204": { description: "It is not paused." }
        "404": { description: "No such name." }
  /api/dead-letters:
    get:
      summary: List the queues and topics that take dead letters, in every vhost of the caller
      description: >-
        Takes the paging parameters of every list.
      responses:
        "200":
          description: The list.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/DeadLetterPlace" } } } }
  /api/dead-letters/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: List the queues and topics that take dead letters
      description: >-
        Takes the paging parameters of every list.
      responses:
        "200":
          description: The list.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/DeadLetterPlace" } } } }
  /api/xa-branches:
    get:
      summary: List the prepared XA branches, in every vhost of the caller
      description: >-
        Takes the paging parameters of every list.
      responses:
        "200":
          description: The list.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/XaBranch" } } } }
  /api/xa-branches/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: List the prepared XA branches
      description: >-
        Takes the paging parameters of every list.
      responses:
        "200":
          description: The list.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/XaBranch" } } } }
  /api/xa-branches/{vhost}/{name}/{decision}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
      - { name: decision, in: path, required: true, schema: { enum: [commit, rollback] } }
    post:
      summary: Decide a prepared branch
      description: >-
        Its transaction manager is not told. Needs `write` on the queues that it sends to and `read` on those that it
        takes from.
      responses:
        "204": { description: "It is decided." }
        "404": { description: "No such branch." }
        "409": { description: "A queue has no room for its messages; it stays prepared." }
  /api/topics:
    get:
      summary: List RocketMQ's and JMS's topics, in every vhost of the caller
      description: >-
        Takes the paging parameters of every list.
      responses:
        "200":
          description: The list.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Topic" } } } }
  /api/topics/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: List RocketMQ's and JMS's topics
      description: >-
        Takes the paging parameters of every list.
      responses:
        "200":
          description: The list.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Topic" } } } }
  /api/topics/{vhost}/{name}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: Show a topic, with its partitions and readers
      responses:
        "200":
          description: The topic.
          content: { application/json: { schema: { $ref: "#/components/schemas/TopicDetail" } } }
        "404": { description: "No such topic." }
    put:
      summary: Create or change a topic
      description: >-
        Fields that are left out keep their values. Needs `configure`.
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/TopicSettings" } } }
      responses:
        "201": { description: "Created." }
        "204": { description: "It was there." }
        "400": { description: "A bad name or setting." }
    delete:
      summary: Delete a topic with its messages and offsets
      responses:
        "204": { description: "Deleted." }
        "400": { description: "A system topic, or a JMS topic that has subscribers or bindings." }
        "404": { description: "No such topic." }
  /api/topics/{vhost}/{name}/publish:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    post:
      summary: Send a message to a topic
      description: >-
        Answers once it is on disk. Needs `write`.
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/TopicPublish" } } }
      responses:
        "200":
          description: Where it went.
          content: { application/json: { schema: { $ref: "#/components/schemas/TopicPublished" } } }
        "404": { description: "No such topic." }
  /api/groups:
    get:
      summary: List consumer groups and durable subscribers, in every vhost of the caller
      description: >-
        Takes the paging parameters of every list.
      responses:
        "200":
          description: The list.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Group" } } } }
  /api/groups/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: List consumer groups and durable subscribers
      description: >-
        Takes the paging parameters of every list.
      responses:
        "200":
          description: The list.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Group" } } } }
  /api/groups/{vhost}/{name}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: Show a group, with its progress, members and conflict
      responses:
        "200":
          description: The group.
          content: { application/json: { schema: { $ref: "#/components/schemas/GroupDetail" } } }
        "404": { description: "No such group." }
    delete:
      summary: Delete a group with its offsets, or a durable subscriber with its messages
      responses:
        "204": { description: "Deleted." }
        "404": { description: "No such group." }
        "409": { description: "It has members online." }
  /api/groups/{vhost}/{name}/reset:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    post:
      summary: Have a group read on from a time
      description: >-
        Works with members online. A durable subscriber keeps nothing that it has consumed, so it can only skip ahead.
        Needs `configure` on the group and `read` on its topics.
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/GroupReset" } } }
      responses:
        "200":
          description: What changed.
          content: { application/json: { schema: { $ref: "#/components/schemas/GroupResetResult" } } }
        "400": { description: "The group reads no such topic, or a durable subscriber was asked to go back." }
        "404": { description: "No such group." }
  /api/groups/{vhost}/{name}/paused:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      summary: Whether delivery to a group's members is paused
      responses:
        "200":
          description: The state.
          content: { application/json: { schema: { type: object, properties: { paused: { type: boolean } } } } }
    put:
      summary: Pause delivery to a group's members
      description: >-
        Consumers stay connected and keep what they hold. Messages still arrive and expire. It outlives a restart.
        Needs `configure`.
      responses:
        "204": { description: "It is paused." }
        "404": { description: "No such name." }
    delete:
      summary: Resume delivery
      responses:
        "204": { description: "It is not paused." }
        "404": { description: "No such name." }

  # Finding messages, the disk, audit and backup
  /api/find:
    get:
      summary: Find messages by id or key in every vhost of the caller, and what became of them
      parameters: &find-parameters
        - name: q
          in: query
          required: true
          description: A whole id or one whole key, in its own letter case; at most 4,096 bytes.
          schema: { type: string }
        - name: by
          in: query
          description: What `q` is. Both are tried if this is absent.
          schema: { enum: [id, key] }
        - name: limit
          in: query
          description: The most messages to return.
          schema: { type: integer, minimum: 1, maximum: 200, default: 20 }
      responses: &find-responses
        "200":
          description: The newest matches, newest first. No match is an empty list.
          content: { application/json: { schema: { $ref: "#/components/schemas/Findings" } } }
        "400": { description: "`q` is missing or too long, or `by` or `limit` is wrong." }
  /api/find/{vhost}:
    parameters:
      - { name: vhost, in: path, required: true, schema: { type: string } }
    get:
      summary: Find messages in one vhost
      parameters: *find-parameters
      responses: *find-responses
  /api/cluster:
    get:
      summary: Each node's role and lag (monitoring)
      description: The leader answers. While there is none, the node that is asked answers with what it sees.
      responses:
        "200":
          description: A lone broker has no nodes.
          content:
            application/json:
              schema:
                type: object
                properties:
                  seen_from: { type: [integer, "null"], description: The node that answered. }
                  nodes:
                    type: array
                    items:
                      type: object
                      properties:
                        number: { type: integer }
                        name: { type: string, description: Its name in /api/nodes. }
                        address: { type: string }
                        role: { enum: [leader, follower, candidate, starting, down] }
                        votes: { type: boolean }
                        lag_entries: { type: [integer, "null"], description: The leader's batches that it lacks. }
                        lag_bytes: { type: [integer, "null"], description: "Their size, as far as the log still has them." }
                        version: { type: [string, "null"] }
                        problem: { type: [string, "null"], description: Why it is down. }
  /api/cluster/nodes/{number}:
    parameters:
      - { name: number, in: path, required: true, schema: { type: integer, minimum: 1, maximum: 65535 } }
    put:
      summary: Make a place for a new node, which votes once it has been started and has caught up (administrator)
      requestBody:
        content:
          application/json:
            schema: { type: object, required: [address], properties: { address: { type: string, examples: ["10.0.0.4:7100"] } } }
      responses:
        "201": { description: Added }
        "409": { description: "The number or the address is taken, the cluster has nine nodes, or the broker is in no cluster" }
    delete:
      summary: Take a node out, which stops it (administrator)
      responses:
        "204": { description: Removed }
        "404": { description: "It does not exist" }
        "409": { description: No majority of the other nodes is running }
  /api/disk:
    get:
      summary: What holds the disk
      parameters:
        - name: limit
          in: query
          description: The most holders to list.
          schema: { type: integer, minimum: 1, maximum: 10000, default: 100 }
        - { name: vhost, in: query, description: Lists only this vhost's holders., schema: { type: string } }
      responses:
        "200":
          description: The data folder by purpose, and the largest holders in the caller's vhosts.
          content: { application/json: { schema: { $ref: "#/components/schemas/DiskUse" } } }
  /api/audit:
    get:
      summary: Who changed, purged or deleted what, newest first
      description: >-
        An administrator sees every entry. Other users see the entries of their own vhosts, apart from those about
        users, permissions and the vhost itself, and see the addresses of others only with the `monitoring` tag.
      parameters:
        - { name: page, in: query, schema: { type: integer, minimum: 1, default: 1 } }
        - { name: page_size, in: query, schema: { type: integer, minimum: 1, maximum: 500, default: 100 } }
        - { name: vhost, in: query, schema: { type: string } }
        - { name: user, in: query, schema: { type: string } }
        - name: action
          in: query
          description: A whole action such as `queue.purge`, or either half of one, such as `queue` or `delete`.
          schema: { type: string }
        - { name: name, in: query, description: "A part of the object's name, ignoring case.", schema: { type: string } }
        - { name: since, in: query, description: "The earliest time, in ms since 1970.", schema: { type: integer } }
        - { name: until, in: query, description: The latest time., schema: { type: integer } }
      responses:
        "200":
          description: One page. A page past the last is empty.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/AuditEntry" } }
                  page: { type: integer }
                  page_size: { type: integer }
                  page_count: { type: integer }
                  item_count: { type: integer }
                  filtered_count: { type: integer }
                  total_count: { type: integer, description: The entries that the caller may see. }
  /api/backup:
    get:
      summary: A consistent copy of the data folder (administrator)
      description: >-
        It holds every message that was confirmed before the request, and the users' secrets. Unpacked into an empty
        folder, it is a data folder. The broker ends a download that takes nothing for 60 seconds.
      responses:
        "200":
          description: A tar archive, whose length is in `Content-Length`.
          content: { application/x-tar: {} }
        "409": { description: Another backup is under way. }
        "503": { description: The disk has no room for a copy of the checkpoint. }

components:
  securitySchemes:
    password: { type: http, scheme: basic }
    token: { type: http, scheme: bearer }
  schemas:
    # The broker, its topology and its clients
    Error:
      type: object
      description: The body of every refusal.
      properties:
        error: { type: string }
        reason: { type: string }
    Page:
      type: object
      description: What a list becomes with the parameter page.
      properties:
        items: { type: array, items: { type: object } }
        page: { type: integer }
        page_size: { type: integer }
        page_count: { type: integer }
        item_count: { type: integer }
        filtered_count: { type: integer }
        total_count: { type: integer }
    Rates:
      type: object
      description: Each counter x has its rate, and any samples, in x_details.
      properties:
        publish: { type: integer }
        deliver_get: { type: integer }
        ack: { type: integer }
        redeliver: { type: integer }
        publish_in: { type: integer }
        publish_out: { type: integer }
    Overview:
      type: object
      properties:
        product_name: { type: string }
        product_version: { type: string }
        rabbitmq_version: { type: string }
        cluster_name: { type: string }
        node: { type: string }
        message_stats: { $ref: "#/components/schemas/Rates" }
        queue_totals: { type: object }
        object_totals: { type: object }
        churn_rates: { type: object }
        listeners: { type: array, items: { type: object } }
        protocols: { type: array, items: { type: object } }
    Node:
      type: object
      properties:
        name: { type: string }
        uptime: { type: integer }
        mem_used: { type: integer }
        mem_limit: { type: integer }
        fd_used: { type: integer }
        fd_total: { type: integer }
        disk_free: { type: integer }
        disk_free_limit: { type: integer }
        running: { type: boolean }
        disk_free_alarm: { type: boolean }
        store:
          type: [object, "null"]
          description: The SQL store, if there is one.
          properties:
            database: { type: string, description: Its URL without the password }
            mode: { enum: [sync, journal] }
            epoch: { type: integer, description: Rises with each master }
            lag_ms: { type: integer, description: The age of the oldest change that the database lacks }
            lag_bytes: { type: integer, description: How much of the log it lacks }
            outage: { type: [string, "null"], description: Why it takes no writes }
            standbys: { type: array, items: { type: string } }
            set_aside: { type: array, items: { type: string }, description: Folders whose data it never got }
    Declaration:
      type: object
      description: For a queue, type is classic, quorum or stream. Only an exchange can be internal.
      properties:
        type: { type: string }
        durable: { type: boolean }
        auto_delete: { type: boolean }
        internal: { type: boolean }
        arguments: { type: object }
    Queue:
      type: object
      description: With disable_stats=true, only what was declared.
      properties:
        vhost: { type: string }
        name: { type: string }
        type: { type: string }
        durable: { type: boolean }
        auto_delete: { type: boolean }
        exclusive: { type: boolean }
        paused: { type: boolean }
        arguments: { type: object }
        effective_policy_definition: { type: object }
        policy: { type: [string, "null"] }
        operator_policy: { type: [string, "null"] }
        messages: { type: integer }
        messages_ready: { type: integer }
        messages_unacknowledged: { type: integer }
        message_bytes: { type: integer }
        consumers: { type: integer }
        message_stats: { $ref: "#/components/schemas/Rates" }
        consumer_details: { type: array, items: { $ref: "#/components/schemas/Consumer" } }
    Exchange:
      type: object
      properties:
        vhost: { type: string }
        name: { type: string }
        type: { type: string }
        durable: { type: boolean }
        auto_delete: { type: boolean }
        internal: { type: boolean }
        feeds_topic: { type: boolean }
        arguments: { type: object }
        subscribers: { type: array, items: { type: string } }
        message_stats: { $ref: "#/components/schemas/Rates" }
    Binding:
      type: object
      properties:
        vhost: { type: string }
        source: { type: string }
        destination: { type: string }
        destination_type: { type: string }
        routing_key: { type: string }
        properties_key: { type: string }
        arguments: { type: object }
    PublishRequest:
      type: object
      description: payload_encoding is string or base64. properties are AMQP's, with the headers among them.
      properties:
        routing_key: { type: string }
        payload: { type: string }
        payload_encoding: { type: string }
        properties: { type: object }
    GetRequest:
      type: object
      description: ackmode is ack_requeue_true, ack_requeue_false, reject_requeue_true or reject_requeue_false.
      properties:
        count: { type: integer }
        truncate: { type: integer }
        ackmode: { type: string }
        encoding: { type: string }
    Got:
      type: object
      properties:
        exchange: { type: string }
        routing_key: { type: string }
        payload: { type: string }
        payload_encoding: { type: string }
        payload_bytes: { type: integer }
        message_count: { type: integer }
        redelivered: { type: boolean }
        properties: { type: object }
    Connection:
      type: object
      properties:
        name: { type: string }
        vhost: { type: string }
        user: { type: string }
        protocol: { type: string }
        state: { type: string }
        peer_host: { type: string }
        peer_port: { type: integer }
        connected_at: { type: integer }
        channels: { type: integer }
        consumers: { type: integer }
        ssl: { type: boolean }
        client_properties: { type: object }
        message_stats: { $ref: "#/components/schemas/Rates" }
    Channel:
      type: object
      properties:
        name: { type: string }
        vhost: { type: string }
        user: { type: string }
        number: { type: integer }
        prefetch_count: { type: integer }
        consumer_count: { type: integer }
        messages_unacknowledged: { type: integer }
        confirm: { type: boolean }
        transactional: { type: boolean }
        connection_details: { type: object }
    Consumer:
      type: object
      properties:
        consumer_tag: { type: string }
        protocol: { type: string }
        queue: { type: object }
        channel_details: { type: object }
        arguments: { type: object }
        ack_required: { type: boolean }
        exclusive: { type: boolean }
        active: { type: boolean }
        prefetch_count: { type: integer }
        messages_unacknowledged: { type: integer }
    Producer:
      type: object
      properties:
        vhost: { type: string }
        user: { type: string }
        protocol: { type: string }
        destination: { type: string }
        destination_type: { type: string }
        last_published: { type: integer }
        connection_details: { type: object }
        message_stats: { $ref: "#/components/schemas/Rates" }

    # Users, vhosts and permissions
    LoginRequest:
      type: object
      properties:
        username: { type: string }
        password: { type: string, format: password }
    Login:
      allOf:
        - { $ref: "#/components/schemas/Whoami" }
        - type: object
          properties:
            token: { type: string, description: "It ends with a logout, a restart, or a change of the user's password" }
            expires_at: { type: integer, description: "Eight hours on, in ms since 1970" }
    Whoami:
      type: object
      properties:
        name: { type: string }
        tags: { type: array, items: { type: string } }
        source: { $ref: "#/components/schemas/UserSource" }
        builtin: { type: boolean }
    UserSource: { enum: [stored, configuration, builtin], description: Only what is stored can be changed or deleted }
    User:
      allOf:
        - { $ref: "#/components/schemas/Whoami" }
        - type: object
          properties:
            has_password: { type: boolean }
            password_hash: { type: string, description: Empty unless the user is stored and has a password }
            hashing_algorithm: { $ref: "#/components/schemas/HashingAlgorithm" }
            limits: { type: object, additionalProperties: { type: integer } }
            access_keys: { type: array, items: { type: string } }
    HashingAlgorithm:
      enum: [argon2id, rabbit_password_hashing_sha256, rabbit_password_hashing_sha512, rabbit_password_hashing_md5]
    UserRequest:
      type: object
      description: A field that is left out keeps what a stored user has. With an empty password or hash, no password works
      properties:
        password: { type: string, format: password, description: At most 1024 bytes }
        password_hash: { type: string }
        hashing_algorithm: { $ref: "#/components/schemas/HashingAlgorithm" }
        tags: { $ref: "#/components/schemas/Tags" }
    Tags:
      description: A list, or one text with commas
      oneOf: [{ type: array, items: { type: string } }, { type: string }]
    AccessKey:
      type: object
      properties:
        key: { type: string }
        user: { type: string }
        source: { $ref: "#/components/schemas/UserSource" }
    AccessKeyRequest:
      type: object
      required: [secret]
      properties:
        secret: { type: string, format: password, description: 1 to 1024 bytes. No route gives it back }
    Vhost:
      type: object
      properties:
        name: { type: string }
        description: { type: string }
        tags: { type: array, items: { type: string } }
        default_queue_type: { enum: [classic, quorum, stream] }
        metadata: { type: object, description: "The three fields before it, again" }
        tracing: { const: false }
        configured: { type: boolean, description: "It is /, or in the configuration file, and cannot be deleted" }
    VhostRequest:
      type: object
      properties:
        description: { type: string }
        tags: { $ref: "#/components/schemas/Tags" }
        default_queue_type: { enum: [classic, quorum, stream] }
    Permission:
      type: object
      required: [configure, write, read]
      properties:
        user: { type: string, readOnly: true }
        vhost: { type: string, readOnly: true }
        configure: { type: string, description: An unanchored regular expression. The empty one allows nothing }
        write: { type: string }
        read: { type: string }
        implied: { const: true, readOnly: true, description: Present if a built-in or configured user has this without a stored entry }
    TopicPermission:
      type: object
      required: [exchange, write, read]
      properties:
        user: { type: string, readOnly: true }
        vhost: { type: string, readOnly: true }
        exchange: { type: string }
        write: { type: string, description: "A pattern of routing keys, in which {username} and {vhost} stand for those names" }
        read: { type: string }
    VhostLimits:
      type: object
      properties:
        vhost: { type: string }
        value: { type: object, properties: { max-connections: { type: integer }, max-queues: { type: integer } } }
    UserLimits:
      type: object
      properties:
        user: { type: string }
        value: { type: object, properties: { max-connections: { type: integer }, max-channels: { type: integer } } }

    # Policies and definitions
    Policies: { type: array, items: { $ref: "#/components/schemas/Policy" } }
    Policy:
      type: object
      required: [pattern, definition]
      properties:
        vhost: { type: string, readOnly: true }
        name: { type: string, readOnly: true }
        pattern: { type: string, description: An unanchored regular expression }
        apply-to: { enum: [all, queues, exchanges, classic_queues, quorum_queues, streams], default: all }
        priority: { type: integer, default: 0 }
        definition:
          type: object
          minProperties: 1
          description: >-
            An operator policy takes message-ttl, expires, max-length, max-length-bytes, overflow, delivery-limit and
            message-history. RabbitMQ's storage hints, such as queue-mode, are accepted and have no effect.
          properties:
            message-ttl: { type: integer, minimum: 0, description: Milliseconds }
            expires: { type: integer, minimum: 1, description: Milliseconds }
            max-length: { type: integer, minimum: 0 }
            max-length-bytes: { type: integer, minimum: 0 }
            overflow: { enum: [drop-head, reject-publish, reject-publish-dlx] }
            dead-letter-exchange: { type: string }
            dead-letter-routing-key: { type: string }
            dead-letter-strategy: { enum: [at-most-once, at-least-once] }
            delivery-limit: { type: integer, description: Below 0 is no limit }
            consumer-timeout: { type: integer, minimum: 0, description: Milliseconds }
            max-age: { type: string, examples: [7D] }
            alternate-exchange: { type: string }
            message-history: { type: boolean }
    Definitions:
      type: object
      description: RabbitMQ's format, with three more lists. Every list is optional. An entry names its `vhost` unless the route does.
      properties:
        rabbit_version: { type: string }
        users:
          type: array
          description: "`name`, `tags`, `limits`, and `password` or `password_hash` with `hashing_algorithm`. An import also reads `access_keys`, a map from key to secret."
          items: { type: object }
        vhosts: { type: array, items: { type: object } }
        permissions: { type: array, items: { type: object } }
        topic_permissions: { type: array, items: { type: object } }
        parameters: { type: array, description: The components `operator_policy` and `vhost-limits`, items: { type: object } }
        policies: { $ref: "#/components/schemas/Policies" }
        queues:
          type: array
          description: With `implicit`, a queue adopts its first declaration. With that or `jms_defaults`, it has JMS's priorities and dead-letter queue.
          items: { type: object }
        exchanges: { type: array, description: These may be `implicit` too, items: { type: object } }
        bindings: { type: array, items: { type: object } }
        topics:
          type: array
          items:
            type: object
            required: [name]
            properties:
              name: { type: string }
              read_queues: { type: integer, default: 4 }
              write_queues: { type: integer, default: 4 }
              readable: { type: boolean, default: true }
              writable: { type: boolean, default: true }
              max_age_ms: { type: integer }
              max_bytes: { type: integer }
              attributes: { type: object }
        groups:
          type: array
          items:
            type: object
            required: [name]
            properties:
              name: { type: string }
              settings: { type: object, description: Under RocketMQ's names }
              topics: { type: array, items: { type: string }, description: "Where it has no offset in one of these, it starts with the next message" }
        durable_subscriptions:
          type: array
          items:
            type: object
            required: [client_id, name, topics]
            properties:
              client_id: { type: string }
              name: { type: string }
              topics: { type: array, items: { type: string } }
              selector: { type: string }
              selector_dialect: { enum: [jms, stomp], default: jms }
    ImportReport:
      type: object
      description: Each entry of the request is in one of the first four lists.
      properties:
        created: { $ref: "#/components/schemas/ImportEntries" }
        unchanged: { $ref: "#/components/schemas/ImportEntries" }
        collisions: { $ref: "#/components/schemas/ImportEntries" }
        refused: { $ref: "#/components/schemas/ImportEntries" }
        warnings: { type: array, items: { type: string } }
    ImportEntries:
      type: array
      items:
        type: object
        properties:
          kind: { type: string, examples: [queue, user, operator policy] }
          vhost: { type: string }
          name: { type: string }
          reason: { type: string, description: For a collision or a refusal }

    # Messages, topics and groups
    Message:
      description: A message of any protocol. Times are milliseconds since 1970. A field that does not apply is null.
      type: object
      properties:
        number: { type: string, description: The broker's name for it. A dead letter or a released message has a new one. }
        protocol: { enum: [amqp, openwire, stomp, rocketmq], description: How it was sent. }
        id: { type: [string, "null"], description: The sender's id for it. }
        keys: { type: array, items: { type: string } }
        tag: { type: string, description: The tag or routing key; may be empty. }
        exchange: { type: string, description: The exchange or topic that it was sent to; empty if it went straight to a queue. }
        arrived: { type: integer }
        headers:
          type: object
          description: Only those that it has.
          properties:
            persistent: { type: boolean }
            priority: { type: integer }
            timestamp: { type: integer }
            expires: { type: integer }
            correlation_id: { type: string }
            reply_to: { type: string, description: "A queue's name, or topic://NAME." }
            type: { type: string }
            content_type: { type: string }
            user: { type: string }
            group: { type: string }
        properties: { type: object, description: The application's own headers or properties. }
        body_type: { enum: [text, bytes, map, list, object], description: A map or list is shown as JSON text. }
        payload: { type: string }
        payload_encoding: { enum: [string, base64], description: "`string` if the body is UTF-8 without control characters." }
        payload_bytes: { type: integer, description: The size of the whole body. }
        truncated: { type: boolean }
        unreadable: { type: [string, "null"], description: Why its properties or body could not be decoded; the stored body is then shown. }
        deaths:
          description: Where it was dead-lettered, latest first. A redrive returns it to the first of these.
          type: array
          items: { $ref: "#/components/schemas/Death" }
    Death:
      type: object
      properties:
        kind: { enum: [queue, group, half], description: "`half`: its producer group answered no check." }
        name: { type: string, description: "The queue, consumer group or producer group." }
        exchange: { type: string, description: The exchange or topic that it had been sent to. }
        routing_keys: { type: array, items: { type: string } }
        reason: { enum: [rejected, expired, maxlen, delivery_limit, undecided] }
        cause: { type: [string, "null"], description: What the consumer or the translator said was wrong. }
        count: { type: integer, description: "How often it died there; for a group its deliveries, for `half` its checks." }
        time: { type: integer }
    BrowsedMessage:
      allOf:
        - $ref: "#/components/schemas/Message"
        - type: object
          properties:
            state:
              description: >-
                `in_transaction`: settled in a transaction that has not ended. `leaving`: on its way to the dead
                letters or out of its delay. `stored`: in a stream or topic, whoever has read it.
              enum: [waiting, in_flight, in_transaction, leaving, stored, delayed, half]
            holder:
              description: Who has it in flight.
              type: [object, "null"]
              properties:
                connection: { type: string, description: Its name under /api/connections. }
                protocol: { type: string }
                user: { type: string }
                consumer: { type: [string, "null"], description: The consumer's tag. }
            returns: { type: integer, description: "How often it was returned; if held, its copies or checks so far." }
            partition: { type: [integer, "null"] }
            offset: { type: [integer, "null"], description: In a stream or topic. }
            due: { type: [integer, "null"], description: "When it expires here, is released, or is next checked." }
            destination:
              description: Where a held message will go.
              type: [object, "null"]
              properties: { kind: { enum: [queue, topic] }, name: { type: string } }
            schedule:
              type: [object, "null"]
              properties:
                delay_ms: { type: integer }
                period_ms: { type: integer }
                repeat: { type: integer, description: -1 has no end. }
                cron: { type: [string, "null"] }
            producer_group: { type: [string, "null"], description: Who is asked about a half message. }
    MessageFilter:
      type: object
      properties:
        selector: { type: string, description: "A JMS selector. The tag is TAGS, the keys KEYS, the id JMSMessageID." }
        contains: { type: string, description: Text that the body must hold. }
        origin: { type: string, description: Only dead letters of this queue or group. }
        destination: { type: string, description: Only held messages for this queue or topic. }
        partition: { type: integer, description: Only this partition of a topic. }
        since: { type: integer, description: Only what arrived at or after this time. }
        before: { type: integer, description: Only what arrived before this time. }
        cursor: { type: string, description: The `next` of the previous answer. Repeat the other fields with it. }
    BrowseQuery:
      allOf:
        - $ref: "#/components/schemas/MessageFilter"
        - type: object
          properties:
            limit: { type: integer, default: 50, minimum: 1, maximum: 1000 }
            skip: { type: integer, description: "Jumps over so many messages first, whether they match or not." }
            truncate: { type: integer, default: 1024, description: The most bytes of each body to show. }
    MessagePage:
      description: >-
        A queue comes in the order of delivery, a topic partition by partition, held messages in order of arrival. A
        page looks at 20,000 messages or 64 MiB at most, so it may be short or empty and still have a `next`.
      type: object
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/BrowsedMessage" } }
        next: { type: [string, "null"], description: The cursor of the next page; null at the end. }
        examined: { type: integer }
        total_count: { type: integer, description: "The messages in this place, whatever the filter." }
    MessageAction:
      description: Give `numbers`, a filter, or `all`. Messages that arrive meanwhile are left alone.
      allOf:
        - $ref: "#/components/schemas/MessageFilter"
        - type: object
          properties:
            numbers: { type: array, maxItems: 1000, items: { type: string } }
            all: { type: boolean }
            queue: { type: string, description: The target of `move` and `copy`. }
            limit:
              type: integer
              description: >-
                Answers after looking at so many messages, with a `next` if more remain; 5000 suits a progress bar.
                Without it, one request does everything.
    MessageActionResult:
      type: object
      properties:
        done: { type: integer }
        skipped: { type: integer, description: "Chosen, but left where they are; `problems` says why." }
        problems:
          type: array
          maxItems: 20
          items: { type: object, properties: { reason: { type: string }, count: { type: integer } } }
        stopped: { type: [string, "null"], description: "Why the work cannot go on, such as a full target." }
        examined: { type: integer }
        remaining: { type: integer, description: About how many are still to be looked at. }
        next: { type: [string, "null"], description: The cursor to go on with; null when finished or stopped. }
    HeldCounts:
      type: object
      properties: { delayed: { type: integer }, half: { type: integer }, xa_branches: { type: integer } }
    DeadLetterPlace:
      description: Browse and redrive it under /api/queues or /api/topics, as `kind` says.
      type: object
      properties:
        vhost: { type: string }
        name: { type: string }
        kind: { enum: [queue, topic] }
        messages: { type: integer }
        sources: { type: array, maxItems: 20, items: { type: string }, description: Queues or the group that feed it. }
    XaBranch:
      type: object
      properties:
        vhost: { type: string }
        name: { type: string, description: "The xid as FORMAT:GLOBAL:BRANCH, the last two in hex." }
        sends: { $ref: "#/components/schemas/CountsByName" }
        acknowledges: { $ref: "#/components/schemas/CountsByName" }
    CountsByName:
      description: By queue or topic. Delayed messages count under the empty name.
      type: array
      items: { type: object, properties: { name: { type: string }, messages: { type: integer } } }
    Topic:
      type: object
      properties:
        vhost: { type: string }
        name: { type: string }
        kind:
          enum: [rocketmq, jms]
          description: A `rocketmq` topic stores messages in partitions. A `jms` topic only passes them to subscribers.
        system: { type: boolean, description: "A retry, dead-letter or other topic of the broker's own." }
        partitions: { type: integer, description: 0 for `jms`. }
        messages: { type: integer }
        message_bytes: { type: integer }
        published: { type: integer, description: How many messages have ever entered its partitions. }
        groups: { type: integer }
        subscribers: { type: integer, description: "JMS and STOMP subscribers, durable or not." }
        readable: { type: boolean }
        writable: { type: boolean }
        retention_ms: { type: [integer, "null"], description: What applies; null has no limit. }
        retention_bytes: { type: [integer, "null"] }
    TopicDetail:
      allOf:
        - $ref: "#/components/schemas/Topic"
        - type: object
          properties:
            offsets:
              type: array
              items:
                type: object
                properties:
                  partition: { type: integer }
                  first: { type: integer }
                  end: { type: integer, description: The offset of its next message. }
                  first_arrived: { type: [integer, "null"] }
                  last_arrived: { type: [integer, "null"] }
            readers:
              type: array
              items:
                type: object
                properties:
                  name: { type: string, description: "Under /api/groups, or for `subscriber` under /api/queues." }
                  kind: { enum: [group, durable, subscriber] }
                  lag: { type: integer }
    TopicSettings:
      type: object
      properties:
        kind: { enum: [rocketmq, jms], default: rocketmq }
        partitions: { type: integer, default: 4, minimum: 1, maximum: 1024 }
        readable: { type: boolean }
        writable: { type: boolean }
        retention_ms: { type: integer, description: 0 returns to the broker's setting. }
        retention_bytes: { type: integer, description: 0 returns to the broker's setting. }
    TopicPublish:
      type: object
      required: [payload]
      properties:
        payload: { type: string }
        payload_encoding: { enum: [string, base64], default: string }
        tag: { type: string }
        keys: { type: array, items: { type: string } }
        properties: { type: object, additionalProperties: { type: string } }
        partition: { type: integer }
        delay_ms: { type: integer }
    TopicPublished:
      type: object
      properties:
        routed: { type: boolean, description: False for a JMS topic that no one listens to. }
        id: { type: string }
        number: { type: [string, "null"] }
        partition: { type: [integer, "null"] }
        offset: { type: [integer, "null"] }
    Group:
      type: object
      properties:
        vhost: { type: string }
        name: { type: string, description: "A durable subscriber has its queue's, jms.durable.CLIENT.NAME." }
        kind: { enum: [group, durable] }
        client_id: { type: [string, "null"], description: Of a durable subscriber. }
        subscription: { type: [string, "null"], description: A durable subscriber's own name. }
        topics: { type: array, items: { type: string } }
        lag: { type: integer, description: "Messages that it has not settled, those in flight among them." }
        in_flight: { type: integer, description: Of a group only popped messages are known. }
        consumers: { type: integer, description: Members online. }
        paused: { type: boolean }
        conflict: { type: boolean, description: Its members subscribe differently now. }
        dead_letters: { type: integer, description: The messages in the topic %DLQ%NAME. }
    GroupDetail:
      allOf:
        - $ref: "#/components/schemas/Group"
        - type: object
          properties:
            selector: { type: [string, "null"], description: Of a durable subscriber. }
            offsets:
              type: array
              items:
                type: object
                properties:
                  topic: { type: string }
                  partition: { type: integer }
                  offset: { type: [integer, "null"], description: It has settled everything below. }
                  end: { type: integer }
                  lag: { type: integer }
                  oldest_arrived: { type: [integer, "null"], description: When the first unsettled message arrived. }
            members: { type: array, items: { $ref: "#/components/schemas/GroupMember" } }
            last_conflict:
              description: The latest since the broker started.
              type: [object, "null"]
              properties:
                time: { type: integer }
                refused: { type: boolean, description: The first member was kept out. }
                members: { type: array, items: { $ref: "#/components/schemas/GroupMember" } }
    GroupMember:
      type: object
      properties:
        client_id: { type: string }
        address: { type: string }
        mode: { enum: [clustering, broadcasting, pop, durable] }
        subscriptions:
          type: array
          items: { type: object, properties: { topic: { type: string }, filter: { type: string } } }
        queues:
          description: The partitions that it was the last to pull. Members that pop or broadcast read them all.
          type: array
          items: { type: object, properties: { topic: { type: string }, partition: { type: integer } } }
    GroupReset:
      type: object
      required: [to]
      properties:
        to: { oneOf: [{ type: integer, description: A time. }, { enum: [earliest, latest] }] }
        topic: { type: string, description: "Without it, every topic of the group but its retry topic." }
        dry_run: { type: boolean, description: Changes nothing. }
    GroupResetResult:
      type: object
      properties:
        replayed: { type: integer, description: Messages that come again. }
        skipped: { type: integer, description: Messages that will not come. }
        offsets:
          type: array
          items:
            type: object
            properties:
              topic: { type: string }
              partition: { type: integer }
              from: { type: [integer, "null"] }
              to: { type: integer }

    # Finding messages, the disk, audit and backup
    Findings:
      type: object
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/FoundMessage" } }
        truncated: { type: boolean, description: "There are more matches, or more places, than are shown." }
        history_enabled: { type: boolean, description: Whether a queue with no policy on it keeps history. }
        history_age: { type: integer, description: "How long the answer outlives a message, in ms." }
    FoundMessage:
      type: object
      description: One publish, with the dead letters, retries and other copies that came of it.
      properties:
        vhost: { type: string }
        number: { type: string }
        id: { type: [string, "null"] }
        keys: { type: array, items: { type: string } }
        protocol: { enum: [amqp, openwire, stomp, rocketmq] }
        published_at: { type: integer }
        exchange: { type: string, description: The exchange or topic; empty if it was sent to a queue. }
        routing_key: { type: string }
        size: { type: integer, description: The body's bytes. }
        places:
          type: array
          description: Each place comes after the one that it came from.
          items: { $ref: "#/components/schemas/Place" }
        message:
          description: The message, while some queue or topic that the caller may read still has it.
          oneOf: [{ $ref: "#/components/schemas/Message" }, { type: "null" }]
    Place:
      type: object
      description: One stay of a message in a queue or topic, with a group, or held back.
      properties:
        kind: { enum: [queue, stream, topic, group, delay, half, transaction] }
        name: { type: string, description: "The queue, topic or group; for a held message, where it is bound." }
        from:
          type: [integer, "null"]
          description: The index of the place that it came from. A group's is its topic.
        number: { type: string, description: The message's number here. A dead letter has a new one. }
        partition: { type: [integer, "null"], description: In a topic or group. }
        offset: { type: [integer, "null"], description: "In a stream, topic or group." }
        entered_at: { type: integer }
        state: { $ref: "#/components/schemas/PlaceState" }
        since: { type: [integer, "null"], description: "When it came into this state, if that is known." }
        due_at: { type: [integer, "null"], description: "When it expires, is released, or its lease ends." }
        reason:
          type: [string, "null"]
          description: Why it was dead-lettered.
          enum: [rejected, expired, maxlen, delivery_limit, null]
        cause: { type: [string, "null"], description: What the consumer said was wrong. }
        client: { $ref: "#/components/schemas/Actor" }
        retries: { type: integer, description: How often it came back to be delivered again. }
        events:
          type: array
          description: Oldest first; the latest 50.
          items:
            type: object
            properties:
              time: { type: integer }
              event: { $ref: "#/components/schemas/PlaceState" }
              client: { $ref: "#/components/schemas/Actor" }
    PlaceState:
      description: |
        | State | The message |
        | --- | --- |
        | `waiting` | waits for a consumer |
        | `held` | waits for its time, or for its transaction to end |
        | `stored` | is in a topic or stream, which keeps it whoever reads it |
        | `in_flight` | is with `client`, who has not settled it. As an event: a group's member was given it |
        | `consumed` | was acknowledged by `client` |
        | `retried` | came back from `client`, to be delivered again |
        | `skipped` | was passed over by a group, for its filter or because its offset was set past it |
        | `dead_lettered` | became a dead letter, for `reason` |
        | `rejected` | was refused by `client`, or returned too often, and had nowhere to go |
        | `expired` | ran out of time, and had nowhere to go |
        | `dropped` | was pushed out or refused by a limit on length or size, and had nowhere to go |
        | `purged`, `deleted`, `queue_deleted` | was removed by `client`: with all others, by itself, or with its queue |
        | `moved`, `redriven` | was sent to another queue, or back to where it had died, by `client` |
        | `released`, `cancelled` | was held, and was then let go or called off |
        | `lost` | was transient, and the broker restarted |
        | `gone` | has left, and the record of how has been given up |
      enum:
        [waiting, held, stored, in_flight, consumed, retried, skipped, dead_lettered, rejected, expired, dropped,
         purged, deleted, queue_deleted, moved, redriven, released, cancelled, lost, gone]
    Actor:
      type: [object, "null"]
      properties:
        user: { type: string }
        address: { type: string, description: Host and port. }
        protocol: { type: string }
    DiskUse:
      type: object
      properties:
        totals:
          type: [object, "null"]
          description: Null without the `monitoring` tag. `used_bytes` is the sum of the five that follow it.
          properties:
            free_bytes: { type: integer }
            used_bytes: { type: integer }
            live_bytes: { type: integer, description: The part of the log that holds messages which are still needed. }
            reclaimable_bytes: { type: integer, description: The part of the log that is finished with. }
            reserved_bytes: { type: integer, description: Room that is set aside for writing. }
            checkpoint_bytes: { type: integer, description: The checkpoint file without the history. }
            history_bytes: { type: integer }
            history_limit_bytes: { type: integer }
            segments: { type: integer }
        holder_count: { type: integer, description: "How many holders there are, listed or not." }
        holders:
          type: array
          description: Those with any message, by descending `live_bytes`.
          items:
            type: object
            properties:
              vhost: { type: string }
              kind: { enum: [queue, stream, topic, group, held] }
              name: { type: string, description: Empty for a vhost's held messages. }
              messages: { type: integer }
              live_bytes: { type: integer, description: A message in several queues counts in each. }
              segments: { type: integer, description: The log's files that hold any of its messages. }
              pinned_bytes: { type: integer, description: The size of those files. }
    AuditEntry:
      type: object
      properties:
        id: { type: integer, description: Rises with each entry. }
        time: { type: integer }
        user: { type: string }
        address: { type: [string, "null"], description: Host and port. }
        protocol: { type: string, description: "`HTTP`, or the messaging protocol." }
        action: { type: string, description: "The kind of object and a verb, such as `queue.purge` or `user.put`." }
        vhost: { type: [string, "null"] }
        object: { type: string, description: The object's name. }
        detail: { type: object, description: "Depends on the action. `messages` is how many went." }
