type View = import("preact").ComponentChildren;

/** The parts of the HTTP API's JSON that the UI reads. */
declare namespace Api {
  type Value = string | number | boolean | null | Value[] | Table;
  interface Table {
    [name: string]: Value;
  }
  interface Page<T> {
    items: T[];
    page: number;
    page_count: number;
    page_size: number;
    filtered_count: number;
    total_count: number;
  }
  interface Details {
    rate: number;
    samples?: { timestamp: number; sample: number }[];
  }
  type Counter = "publish" | "publish_in" | "publish_out" | "deliver_get" | "ack" | "redeliver";
  interface Counted {
    message_stats?: Partial<Record<`${Counter}_details`, Details>>;
  }
  interface Depth {
    messages: number;
    messages_ready: number;
    messages_unacknowledged: number;
    messages_details?: Details;
    messages_ready_details?: Details;
    messages_unacknowledged_details?: Details;
  }
  interface Named {
    vhost: string;
    name: string;
  }
  interface Overview extends Counted {
    warren_version: string;
    cluster_name: string;
    alarms: string[];
    queue_totals: Depth;
    object_totals: Record<"queues" | "exchanges" | "connections" | "channels" | "consumers", number>;
    listeners?: { protocol: string; port: number }[];
  }
  interface Node {
    name: string;
    uptime: number;
    mem_used: number;
    mem_limit: number;
    mem_alarm: boolean;
    disk_free: number;
    disk_free_limit: number;
    disk_free_alarm: boolean;
    role: "single" | "leader" | "follower" | "learner" | "invited";
    address: string;
    running: boolean;
    in_sync: boolean;
    condition: string;
    lag: number;
    lag_bytes: number;
    sockets_used: number;
    warren_version: string;
  }
  interface Cluster {
    name: string;
    clustered: boolean;
    leader: string;
    term: number;
    majority: number;
    spare: number;
    nodes: Node[];
  }
  interface Retention {
    max_age_ms: number;
    max_bytes: number;
    compact: boolean;
  }
  interface Stream extends Named {
    kafka: boolean;
    partitions: number;
    messages: number;
    bytes: number;
    retention: Retention;
    configs?: Table;
  }
  interface Partition {
    stream: string;
    partition: number;
    queue: string;
    first_offset: number;
    next_offset: number;
    messages: number;
    bytes: number;
    segments: number;
  }
  interface Group extends Named {
    state: string;
    assignor: string;
    streams: string[];
    lag: number;
    members: number;
    member_details?: Member[];
  }
  interface Member {
    id: string;
    instance_id?: string;
    client_id: string;
    host: string;
    partitions: number;
    lag: number;
  }
  interface GroupOffset {
    stream: string;
    partition: number;
    queue: string;
    offset: number;
    next_offset: number;
    lag: number;
    committed_at?: number;
    member?: string;
  }
  interface Attention extends Named {
    kind: string;
    detail: string;
  }
  interface Declared extends Named, Counted {
    type: string;
    durable: boolean;
    auto_delete: boolean;
    exclusive?: boolean;
    internal?: boolean;
    arguments: Table;
    policy?: string;
    operator_policy?: string;
    effective_policy_definition?: Table;
    messages_delayed?: number;
  }
  interface Queue extends Declared, Depth {
    consumers: number;
    consumer_details?: Consumer[];
    message_bytes: number;
    oldest_message_age_ms: number;
    messages_dead_lettering: number;
    discarded?: Record<string, number>;
    dead_lettered?: Record<string, number>;
    refused: number;
    /** These two are set on a stream. */
    partition?: Partition;
    retention?: Retention;
    dead_letter_exchange?: string;
    dead_letter_routing_key?: string;
  }
  interface Exchange extends Declared {
    unroutable: number;
    unroutable_keys?: { routing_key: string; at: number }[];
    alternate_exchange?: string;
  }
  interface Binding {
    vhost: string;
    source: string;
    destination: string;
    destination_type: "queue" | "exchange";
    routing_key: string;
    arguments?: Table;
    properties_key: string;
  }
  interface Explanation {
    queues: string[];
    hops: (Omit<Binding, "vhost" | "properties_key"> & { via: "binding" | "default" | "alternate" })[];
    dead_ends: string[];
  }
  interface Consumer {
    consumer_tag: string;
    queue: Named;
    channel_details: { name: string; connection_name: string; user: string };
    prefetch_count: number;
    ack_required: boolean;
    exclusive: boolean;
    active: boolean;
  }
  interface Connection extends Named, Counted {
    user_provided_name?: string;
    protocol: string;
    node: string;
    user: string;
    state: string;
    channels: number;
    connected_at: number;
    ssl: boolean;
    timeout: number;
    client_properties?: { product?: Value; version?: Value } & Table;
    recv_oct_details?: Details;
    send_oct_details?: Details;
  }
  interface Channel extends Named, Counted {
    user: string;
    number: number;
    connection_details: { name: string };
    confirm: boolean;
    transactional: boolean;
    consumer_count: number;
    consumer_details?: Consumer[];
    prefetch_count: number;
    messages_unacknowledged: number;
    messages_unconfirmed: number;
  }
  interface Death {
    queue?: Value;
    reason?: Value;
    count?: Value;
    time?: Value;
    exchange?: Value;
    "routing-keys"?: Value;
  }
  interface Message {
    id: string;
    state: "ready" | "delayed" | "unacked";
    offset?: number;
    redelivered: boolean;
    delivery_count: number;
    arrived_at: number;
    exchange: string;
    routing_key: string;
    properties: { headers?: Table } & Table;
    payload: string;
    payload_encoding: "string" | "base64";
    payload_bytes: number;
  }
  interface Messages {
    items: Message[];
    next: string;
    scanned: number;
  }
  interface User {
    name: string;
    tags: string[];
    password_hash?: string;
    hashing_algorithm?: string;
  }
  interface VHost extends Partial<Depth>, Counted {
    name: string;
    description?: string;
    protected_from_deletion?: boolean;
    tags?: string[];
    default_queue_type?: string;
  }
  interface Permission {
    user: string;
    vhost: string;
    /** Set in a topic permission, which has no `configure`. */
    exchange?: string;
    configure?: string;
    write: string;
    read: string;
  }
  interface Policy extends Named {
    pattern: string;
    "apply-to": string;
    priority: number;
    definition: Table;
  }
  interface Shovel extends Named {
    state: "starting" | "running" | "paused" | "terminated";
    blocked_status: "running" | "blocked";
    reason?: string;
    owner?: string;
    forwarded: number;
    unroutable: number;
    src_uri: string;
    src_queue?: string;
    src_exchange?: string;
    src_exchange_key?: string;
    dest_uri: string;
    dest_queue?: string;
    dest_exchange?: string;
    dest_exchange_key?: string;
  }
  interface Preview {
    queues: string[];
    exchanges: string[];
    queue_count: number;
    exchange_count: number;
  }
  interface Limits {
    vhost?: string;
    user?: string;
    value: Record<string, number>;
  }
}

interface JSON {
  rawJSON(source: string): object;
}
