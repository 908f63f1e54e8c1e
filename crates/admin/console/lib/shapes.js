// The parts of the API's answers that the console reads. docs/openapi.yaml describes them in full.

/**
 * @template T
 * @typedef {{items: T[], page: number, page_size: number, page_count: number, item_count: number, filtered_count: number, total_count: number}} Paged
 */

/**
 * @typedef {Record<string, unknown>} Fields
 * @typedef {{vhost: string, name: string}} Named
 * @typedef {{rate: number, samples?: {sample: number, timestamp: number}[]}} Details
 * @typedef {Partial<Record<`${"publish" | "deliver_get" | "redeliver" | "publish_in" | "publish_out"}_details`, Details>>} MessageStats
 * @typedef {{message_stats?: MessageStats}} Measured
 *
 * @typedef {object} Depths
 * @property {number} messages
 * @property {number} messages_ready
 * @property {number} messages_unacknowledged
 * @property {Details} [messages_ready_details]
 * @property {Details} [messages_unacknowledged_details]
 */

/**
 * @typedef {object} Overview
 * @property {string} product_version
 * @property {MessageStats} message_stats
 * @property {Depths} queue_totals
 * @property {{connections: number, consumers: number, queues: number}} object_totals
 * @property {(Measured & {name: string, connections: number, producers: number, consumers: number})[]} protocols
 * @property {{protocol: string, ip_address: string, port: number}[]} listeners
 *
 * @typedef {object} BrokerNode
 * @property {string} name
 * @property {number} uptime
 * @property {number} mem_used
 * @property {number} mem_limit
 * @property {number} fd_used
 * @property {number} fd_total
 * @property {number} disk_free
 * @property {number} disk_free_limit
 * @property {boolean} disk_free_alarm
 * @property {boolean} running Of another node than the one that answers, only this and the name are given.
 * @property {SqlStore | null} store
 *
 * @typedef {object} SqlStore
 * @property {string} database
 * @property {"sync" | "journal"} mode
 * @property {number} lag_ms
 * @property {number} lag_bytes
 * @property {string | null} outage
 * @property {string[]} standbys
 * @property {string[]} set_aside
 *
 * @typedef {object} ClusterNode
 * @property {number} number
 * @property {string} name
 * @property {string} address
 * @property {"leader" | "follower" | "starting" | "candidate" | "down"} role
 * @property {boolean} votes
 * @property {number | null} lag_bytes
 * @property {string | null} version
 * @property {string | null} problem
 *
 * @typedef {{nodes: ClusterNode[]}} Cluster
 */

/**
 * @typedef {Named & Measured & {type: string, durable: boolean, auto_delete: boolean, arguments: Fields, policy?: string, effective_policy_definition?: Fields}} Declared
 * @typedef {Declared & {internal: boolean, feeds_topic: boolean, subscribers?: string[]}} Exchange
 * @typedef {Declared & Depths & QueueFields} Queue
 *
 * @typedef {object} QueueFields
 * @property {boolean} exclusive
 * @property {boolean} paused
 * @property {number} consumers
 * @property {number} message_bytes
 * @property {Consumer[]} consumer_details
 * @property {{topics: string[], selector: string | null} | null} subscription
 *
 * @typedef {object} Binding
 * @property {string} vhost
 * @property {string} source
 * @property {string} destination
 * @property {"queue" | "exchange"} destination_type
 * @property {string} routing_key
 * @property {Fields} arguments
 * @property {string} properties_key
 */

/**
 * @typedef {Named & Measured & ConnectionFields} Connection
 *
 * @typedef {object} ConnectionFields
 * @property {string} protocol
 * @property {string} user
 * @property {string} state
 * @property {number} connected_at
 * @property {string | null} ssl_protocol
 * @property {string | null} user_provided_name
 * @property {number} consumers
 * @property {Fields} client_properties
 *
 * @typedef {object} Consumer
 * @property {string} consumer_tag
 * @property {Named} queue
 * @property {{name: string, connection_name: string, user: string}} channel_details
 * @property {string} protocol
 * @property {boolean} active
 * @property {number} prefetch_count
 * @property {number} messages_unacknowledged
 *
 * @typedef {Measured & {vhost: string, user: string, protocol: string, connection_details: {name: string}, destination: string, destination_type: string, last_published: number}} Producer
 */

/**
 * @typedef {Named & TopicFields} Topic
 * @typedef {{partition: number, first: number, end: number, first_arrived: number | null, last_arrived: number | null}} Partition
 * @typedef {Topic & {offsets: Partition[], readers: {name: string, kind: string, lag: number}[]}} TopicDetail
 *
 * @typedef {object} TopicFields
 * @property {"rocketmq" | "jms"} kind
 * @property {boolean} system
 * @property {boolean} readable
 * @property {boolean} writable
 * @property {number} partitions
 * @property {number} messages
 * @property {number} message_bytes
 * @property {number} published
 * @property {number} groups
 * @property {number} subscribers
 * @property {number | null} retention_ms
 * @property {number | null} retention_bytes
 */

/**
 * @typedef {Named & GroupFields} Group
 * @typedef {{client_id: string, address: string, mode: string, subscriptions: {topic: string, filter: string}[], queues: {topic: string, partition: number}[]}} GroupMember
 * @typedef {{topic: string, partition: number, offset: number | null, end: number, lag: number, oldest_arrived: number | null}} GroupOffset
 * @typedef {{time: number, refused: boolean, members: GroupMember[]}} Conflict
 * @typedef {Group & {selector: string | null, members: GroupMember[], offsets: GroupOffset[], last_conflict: Conflict | null}} GroupDetail
 * @typedef {{replayed: number, skipped: number}} ResetResult
 *
 * @typedef {object} GroupFields
 * @property {"group" | "durable"} kind
 * @property {string | null} client_id
 * @property {string | null} subscription
 * @property {string[]} topics
 * @property {number} lag
 * @property {number} in_flight
 * @property {number} consumers
 * @property {number} dead_letters
 * @property {boolean} paused
 * @property {boolean} conflict
 */

/**
 * @typedef {{name: string, reason: string, cause: string | null, count: number, time: number}} Death
 * @typedef {{items: Message[], next: string | null, examined: number, total_count: number}} MessagePage
 * @typedef {{done: number, examined: number, remaining: number, problems: {reason: string}[], next: string | null, stopped: string | null}} ActionResult
 * @typedef {Named & {kind: "queue" | "topic", messages: number, sources: string[]}} DeadLetterPlace
 * @typedef {{delayed: number, half: number, xa_branches: number}} HeldCounts
 * @typedef {Named & Record<"sends" | "acknowledges", {name: string, messages: number}[]>} XaBranch
 *
 * @typedef {object} Message
 * @property {string} number
 * @property {string} protocol
 * @property {string | null} id
 * @property {string[]} keys
 * @property {string} tag
 * @property {string} exchange
 * @property {number} arrived
 * @property {Fields} headers
 * @property {Fields} properties
 * @property {string} payload
 * @property {string} payload_encoding
 * @property {number} payload_bytes
 * @property {boolean} truncated
 * @property {string | null} unreadable
 * @property {Death[]} deaths
 * @property {string} state
 * @property {{connection: string, user: string, consumer: string | null} | null} holder
 * @property {number} returns
 * @property {number | null} partition
 * @property {number | null} offset
 * @property {number | null} due
 * @property {{name: string} | null} destination
 * @property {{cron: string | null} | null} schedule
 * @property {string | null} producer_group
 */

/**
 * @typedef {{user: string, address: string, protocol: string}} Actor
 * @typedef {{items: FoundMessage[], truncated: boolean, history_enabled: boolean, history_age: number}} Findings
 *
 * @typedef {object} FoundMessage
 * @property {string} vhost
 * @property {string} number
 * @property {string | null} id
 * @property {string[]} keys
 * @property {string} protocol
 * @property {number} published_at
 * @property {string} exchange
 * @property {string} routing_key
 * @property {number} size
 * @property {Place[]} places
 * @property {Message | null} message
 *
 * @typedef {object} Place
 * @property {string} kind
 * @property {string} name
 * @property {number | null} from
 * @property {string} number
 * @property {number | null} partition
 * @property {number | null} offset
 * @property {number} entered_at
 * @property {string} state
 * @property {number | null} since
 * @property {number | null} due_at
 * @property {string | null} reason
 * @property {string | null} cause
 * @property {Actor | null} client
 * @property {{time: number, event: string, client: Actor | null}[]} events
 */

/**
 * @typedef {`${"free" | "used" | "live" | "reclaimable" | "reserved" | "checkpoint" | "history" | "history_limit"}_bytes`} DiskPart
 * @typedef {Named & {kind: string, messages: number, live_bytes: number, pinned_bytes: number}} DiskHolder
 * @typedef {{totals: Record<DiskPart, number> | null, holders: DiskHolder[], holder_count: number}} DiskUse
 * @typedef {Actor & {id: number, time: number, action: string, vhost: string | null, object: string, detail: Fields}} AuditEntry
 * @typedef {Named & {pattern: string, "apply-to": string, priority: number, definition: Fields}} Policy
 * @typedef {{name: string, tags: string[], source: "stored" | "configuration" | "builtin", has_password: boolean, access_keys: string[]}} User
 * @typedef {{vhost: string, user: string, configure: string, write: string, read: string, implied?: boolean}} Permission
 * @typedef {Depths & Measured & {name: string, description: string, configured: boolean}} Vhost
 */

export {};
