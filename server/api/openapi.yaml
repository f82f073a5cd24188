openapi: 3.1.0
info:
  title: Warren management API
  version: "1"
  description: >-
    RabbitMQ's management API, with Warren's own routes under /api/warren/.
    Each name is escaped as one path segment, and times are Unix milliseconds.
    x-user-tag is the least tag that a user needs for an operation.
servers:
  - url: ..
security:
  - password: []
paths:
  /healthz:
    get:
      summary: Say whether the broker can write to its disk
      x-user-tag: none
      security: []
      responses: &probe {"200": {description: It can}, "503": {description: It cannot}}
  /readyz:
    get:
      summary: Say whether clients may be sent here
      x-user-tag: none
      security: []
      responses: *probe
  /metrics:
    get:
      summary: Get metrics for Prometheus
      x-user-tag: monitoring
      responses: {"200": {description: The file, content: {text/plain: {}}}, default: {$ref: "#/components/responses/Error"}}
  /api/openapi.yaml:
    get:
      summary: Get this description
      x-user-tag: none
      security: []
      responses: {"200": {description: The file, content: {application/yaml: {}}}, default: {$ref: "#/components/responses/Error"}}
  /api/overview:
    get:
      summary: Get totals and rates
      x-user-tag: management
      parameters: &rated [{$ref: "#/components/parameters/columns"}, {$ref: "#/components/parameters/ratesAge"}, {$ref: "#/components/parameters/ratesStep"}, {$ref: "#/components/parameters/lengthsAge"}, {$ref: "#/components/parameters/lengthsStep"}]
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/whoami:
    get:
      summary: Get the user of the request
      x-user-tag: management
      responses: &WhoAmI
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/WhoAmI"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/cluster-name:
    get:
      summary: Get the cluster's name
      x-user-tag: management
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/ClusterName"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Set the cluster's name
      x-user-tag: administrator
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/ClusterName"}}}}
      responses: &done {"204": {description: Done}, default: {$ref: "#/components/responses/Error"}}
  /api/nodes:
    get:
      summary: List nodes
      x-user-tag: monitoring
      parameters: &list [{$ref: "#/components/parameters/columns"}, {$ref: "#/components/parameters/sort"}, {$ref: "#/components/parameters/reverse"}, {$ref: "#/components/parameters/filter"}, {$ref: "#/components/parameters/regex"}, {$ref: "#/components/parameters/page"}, {$ref: "#/components/parameters/size"}]
      responses:
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Node"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Node"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/nodes/{name}:
    parameters: &name [{$ref: "#/components/parameters/name"}]
    get:
      summary: Get a node
      x-user-tag: monitoring
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Node"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/feature-flags:
    get:
      summary: List feature flags
      x-user-tag: management
      parameters: *list
      responses:
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/FeatureFlag"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/FeatureFlag"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/aliveness-test/{vhost}:
    parameters: &vhost [{$ref: "#/components/parameters/vhost"}]
    get:
      summary: Check that the broker can write to its disk
      x-user-tag: management
      responses: &Health
        "200": {description: Passed, content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
        "503": {description: Failed, content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/healthchecks/node:
    get:
      summary: Check that the broker can write to its disk
      x-user-tag: management
      responses: *Health
  /api/health/checks/alarms:
    get:
      summary: Check that no alarm is raised
      x-user-tag: management
      responses: &AlarmsHealth
        "200": {description: Passed, content: {application/json: {schema: {$ref: "#/components/schemas/AlarmsHealth"}}}}
        "503": {description: Failed, content: {application/json: {schema: {$ref: "#/components/schemas/AlarmsHealth"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/health/checks/local-alarms:
    get:
      summary: Check that the node that was asked has no alarm
      x-user-tag: management
      responses: *AlarmsHealth
  /api/health/checks/virtual-hosts:
    get:
      summary: Check that the broker can write to its disk
      x-user-tag: management
      responses: *Health
  /api/health/checks/node-is-quorum-critical:
    get:
      summary: Check that a majority would be left without the node that was asked
      x-user-tag: management
      responses: *Health
  /api/health/checks/is-in-service:
    get:
      summary: Check that the broker can write to its disk
      x-user-tag: none
      security: []
      responses: *Health
  /api/health/checks/ready-to-serve-clients:
    get:
      summary: Check that the broker can write to its disk
      x-user-tag: none
      security: []
      responses: *Health
  /api/health/checks/port-listener/{port}:
    parameters: [{$ref: "#/components/parameters/port"}]
    get:
      summary: Check that a port is served
      x-user-tag: management
      responses:
        "200": {description: Passed, content: {application/json: {schema: {$ref: "#/components/schemas/PortHealth"}}}}
        "503": {description: Failed, content: {application/json: {schema: {$ref: "#/components/schemas/PortHealth"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/health/checks/protocol-listener/{protocols}:
    parameters: [{$ref: "#/components/parameters/protocols"}]
    get:
      summary: Check that protocols are served
      x-user-tag: management
      responses:
        "200": {description: Passed, content: {application/json: {schema: {$ref: "#/components/schemas/ProtocolHealth"}}}}
        "503": {description: Failed, content: {application/json: {schema: {$ref: "#/components/schemas/ProtocolHealth"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/health/checks/certificate-expiration/{within}/{unit}:
    parameters: [{$ref: "#/components/parameters/within"}, {$ref: "#/components/parameters/unit"}]
    get:
      summary: Check that no certificate expires soon
      x-user-tag: management
      responses: *Health
  /api/vhosts:
    get:
      summary: List vhosts
      x-user-tag: management
      parameters: &rated-list [{$ref: "#/components/parameters/columns"}, {$ref: "#/components/parameters/sort"}, {$ref: "#/components/parameters/reverse"}, {$ref: "#/components/parameters/filter"}, {$ref: "#/components/parameters/regex"}, {$ref: "#/components/parameters/page"}, {$ref: "#/components/parameters/size"}, {$ref: "#/components/parameters/ratesAge"}, {$ref: "#/components/parameters/ratesStep"}, {$ref: "#/components/parameters/lengthsAge"}, {$ref: "#/components/parameters/lengthsStep"}]
      responses:
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/VHost"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/VHost"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/vhosts/{vhost}:
    parameters: *vhost
    get:
      summary: Get a vhost
      x-user-tag: administrator
      parameters: *rated
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/VHost"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Create or describe a vhost
      x-user-tag: administrator
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/VHostMetadata"}}}}
      responses: &stored {"201": {description: Created}, "204": {description: It was there}, default: {$ref: "#/components/responses/Error"}}
    delete:
      summary: Delete a vhost with all that is in it
      x-user-tag: administrator
      responses: *done
  /api/vhosts/{vhost}/deletion/protection:
    parameters: *vhost
    post:
      summary: Protect a vhost from deletion
      x-user-tag: administrator
      responses: *done
    delete:
      summary: Lift that protection
      x-user-tag: administrator
      responses: *done
  /api/vhosts/{vhost}/permissions:
    parameters: *vhost
    get:
      summary: List permissions
      x-user-tag: administrator
      parameters: *list
      responses: &Permission-list
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Permission"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Permission"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/vhosts/{vhost}/topic-permissions:
    parameters: *vhost
    get:
      summary: List topic permissions
      x-user-tag: administrator
      parameters: *list
      responses: &TopicPermission-list
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/TopicPermission"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/TopicPermission"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/vhosts/{vhost}/connections:
    parameters: *vhost
    get:
      summary: List connections
      x-user-tag: management
      parameters: *rated-list
      responses: &Connection-list
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Connection"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Connection"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/vhosts/{vhost}/channels:
    parameters: *vhost
    get:
      summary: List channels
      x-user-tag: management
      parameters: *rated-list
      responses: &Channel-list
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Channel"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Channel"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/users:
    get:
      summary: List users
      x-user-tag: administrator
      parameters: *list
      responses: &User-list
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/User"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/User"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/users/without-permissions:
    get:
      summary: List users who may enter no vhost
      x-user-tag: administrator
      parameters: *list
      responses: *User-list
  /api/users/bulk-delete:
    post:
      summary: Delete several users
      x-user-tag: administrator
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/UserNames"}}}}
      responses: *done
  /api/users/{user}:
    parameters: &user [{$ref: "#/components/parameters/user"}]
    get:
      summary: Get a user
      x-user-tag: administrator
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Create or replace a user
      x-user-tag: administrator
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
      responses: *stored
    delete:
      summary: Delete and disconnect a user
      x-user-tag: administrator
      responses: *done
  /api/users/{user}/permissions:
    parameters: *user
    get:
      summary: List permissions
      x-user-tag: administrator
      parameters: *list
      responses: *Permission-list
  /api/users/{user}/topic-permissions:
    parameters: *user
    get:
      summary: List topic permissions
      x-user-tag: administrator
      parameters: *list
      responses: *TopicPermission-list
  /api/permissions:
    get:
      summary: List permissions
      x-user-tag: administrator
      parameters: *list
      responses: *Permission-list
  /api/permissions/{vhost}/{user}:
    parameters: &vhost-user [{$ref: "#/components/parameters/vhost"}, {$ref: "#/components/parameters/user"}]
    get:
      summary: Get a permission
      x-user-tag: administrator
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Permission"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Set a permission
      x-user-tag: administrator
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Permission"}}}}
      responses: *stored
    delete:
      summary: Shut a user out of a vhost
      x-user-tag: administrator
      responses: *done
  /api/topic-permissions:
    get:
      summary: List topic permissions
      x-user-tag: administrator
      parameters: *list
      responses: *TopicPermission-list
  /api/topic-permissions/{vhost}/{user}:
    parameters: *vhost-user
    get:
      summary: List a user's topic permissions in a vhost
      x-user-tag: administrator
      parameters: *list
      responses: *TopicPermission-list
    put:
      summary: Set a topic permission
      x-user-tag: administrator
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/TopicPermission"}}}}
      responses: *stored
    delete:
      summary: Delete topic permissions
      x-user-tag: administrator
      responses: *done
  /api/topic-permissions/{vhost}/{user}/{exchange}:
    parameters: [{$ref: "#/components/parameters/vhost"}, {$ref: "#/components/parameters/user"}, {$ref: "#/components/parameters/exchange"}]
    delete:
      summary: Delete topic permissions
      x-user-tag: administrator
      responses: *done
  /api/vhost-limits:
    get:
      summary: List limits of vhosts
      x-user-tag: management
      parameters: *list
      responses: &LimitSet-list
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/LimitSet"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/LimitSet"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/vhost-limits/{vhost}:
    parameters: *vhost
    get:
      summary: List limits of vhosts
      x-user-tag: management
      parameters: *list
      responses: *LimitSet-list
  /api/vhost-limits/{vhost}/{name}:
    parameters: &vhost-name [{$ref: "#/components/parameters/vhost"}, {$ref: "#/components/parameters/name"}]
    put:
      summary: Set a limit
      x-user-tag: administrator
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/LimitValue"}}}}
      responses: *done
    delete:
      summary: Lift a limit
      x-user-tag: administrator
      responses: *done
  /api/user-limits:
    get:
      summary: List limits of users
      x-user-tag: management
      parameters: *list
      responses: *LimitSet-list
  /api/user-limits/{user}:
    parameters: *user
    get:
      summary: List limits of users
      x-user-tag: management
      parameters: *list
      responses: *LimitSet-list
  /api/user-limits/{user}/{name}:
    parameters: [{$ref: "#/components/parameters/user"}, {$ref: "#/components/parameters/name"}]
    put:
      summary: Set a limit
      x-user-tag: administrator
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/LimitValue"}}}}
      responses: *done
    delete:
      summary: Lift a limit
      x-user-tag: administrator
      responses: *done
  /api/exchanges:
    get:
      summary: List exchanges
      x-user-tag: management
      parameters: &topology-list [{$ref: "#/components/parameters/columns"}, {$ref: "#/components/parameters/sort"}, {$ref: "#/components/parameters/reverse"}, {$ref: "#/components/parameters/filter"}, {$ref: "#/components/parameters/regex"}, {$ref: "#/components/parameters/page"}, {$ref: "#/components/parameters/size"}, {$ref: "#/components/parameters/ratesAge"}, {$ref: "#/components/parameters/ratesStep"}, {$ref: "#/components/parameters/lengthsAge"}, {$ref: "#/components/parameters/lengthsStep"}, {$ref: "#/components/parameters/nostats"}]
      responses: &Exchange-list
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Exchange"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Exchange"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/exchanges/{vhost}:
    parameters: *vhost
    get:
      summary: List exchanges
      x-user-tag: management
      parameters: *topology-list
      responses: *Exchange-list
  /api/exchanges/{vhost}/{name}:
    parameters: *vhost-name
    get:
      summary: Get an exchange
      x-user-tag: management
      parameters: *rated
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Exchange"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Declare an exchange
      x-user-tag: management
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/ExchangeDefinition"}}}}
      responses: *stored
    delete:
      summary: Delete an exchange
      x-user-tag: management
      parameters: [{$ref: "#/components/parameters/ifUnused"}]
      responses: *done
  /api/exchanges/{vhost}/{name}/bindings/source:
    parameters: *vhost-name
    get:
      summary: List bindings from an exchange
      x-user-tag: management
      parameters: *list
      responses: &Binding-list
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Binding"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Binding"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/exchanges/{vhost}/{name}/bindings/destination:
    parameters: *vhost-name
    get:
      summary: List bindings to an exchange
      x-user-tag: management
      parameters: *list
      responses: *Binding-list
  /api/exchanges/{vhost}/{name}/publish:
    parameters: *vhost-name
    post:
      summary: Publish a message
      x-user-tag: management
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Publish"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Published"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/queues:
    get:
      summary: List queues
      x-user-tag: management
      parameters: *topology-list
      responses: &Queue-list
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Queue"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Queue"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/queues/{vhost}:
    parameters: *vhost
    get:
      summary: List queues
      x-user-tag: management
      parameters: *topology-list
      responses: *Queue-list
  /api/queues/{vhost}/{name}:
    parameters: *vhost-name
    get:
      summary: Get a queue
      x-user-tag: management
      parameters: *rated
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Declare a queue
      x-user-tag: management
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/QueueDefinition"}}}}
      responses: *stored
    delete:
      summary: Delete a queue
      x-user-tag: management
      parameters: [{$ref: "#/components/parameters/ifEmpty"}, {$ref: "#/components/parameters/ifUnused"}]
      responses: *done
  /api/queues/{vhost}/{name}/bindings:
    parameters: *vhost-name
    get:
      summary: List bindings to a queue
      x-user-tag: management
      parameters: *list
      responses: *Binding-list
  /api/queues/{vhost}/{name}/contents:
    parameters: *vhost-name
    delete:
      summary: Purge a queue
      x-user-tag: management
      responses: *done
  /api/queues/{vhost}/{name}/get:
    parameters: *vhost-name
    post:
      summary: Take messages from a queue
      x-user-tag: management
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Get"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Got"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/bindings:
    get:
      summary: List bindings
      x-user-tag: management
      parameters: *list
      responses: *Binding-list
  /api/bindings/{vhost}:
    parameters: *vhost
    get:
      summary: List bindings
      x-user-tag: management
      parameters: *list
      responses: *Binding-list
  /api/bindings/{vhost}/e/{source}/{kind}/{destination}:
    parameters: [{$ref: "#/components/parameters/vhost"}, {$ref: "#/components/parameters/source"}, {$ref: "#/components/parameters/kind"}, {$ref: "#/components/parameters/destination"}]
    get:
      summary: List bindings between two ends
      x-user-tag: management
      parameters: *list
      responses: *Binding-list
    post:
      summary: Add a binding
      x-user-tag: management
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Binding"}}}}
      responses: {"201": {description: Bound, headers: {Location: {schema: {type: string}}}}, default: {$ref: "#/components/responses/Error"}}
  /api/bindings/{vhost}/e/{source}/{kind}/{destination}/{key}:
    parameters: [{$ref: "#/components/parameters/vhost"}, {$ref: "#/components/parameters/source"}, {$ref: "#/components/parameters/kind"}, {$ref: "#/components/parameters/destination"}, {$ref: "#/components/parameters/key"}]
    get:
      summary: Get a binding
      x-user-tag: management
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Binding"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Delete a binding
      x-user-tag: management
      responses: *done
  /api/policies:
    get:
      summary: List policies
      x-user-tag: management
      parameters: *list
      responses: &Policy-list
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Policy"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Policy"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/policies/{vhost}:
    parameters: *vhost
    get:
      summary: List policies
      x-user-tag: management
      parameters: *list
      responses: *Policy-list
  /api/policies/{vhost}/{name}:
    parameters: *vhost-name
    get:
      summary: Get a policy
      x-user-tag: management
      responses: &Policy
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Set a policy
      x-user-tag: policymaker
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}}
      responses: *stored
    delete:
      summary: Delete a policy
      x-user-tag: policymaker
      responses: *done
  /api/operator-policies:
    get:
      summary: List operator policies
      x-user-tag: management
      parameters: *list
      responses: *Policy-list
  /api/operator-policies/{vhost}:
    parameters: *vhost
    get:
      summary: List operator policies
      x-user-tag: management
      parameters: *list
      responses: *Policy-list
  /api/operator-policies/{vhost}/{name}:
    parameters: *vhost-name
    get:
      summary: Get an operator policy
      x-user-tag: management
      responses: *Policy
    put:
      summary: Set an operator policy
      x-user-tag: administrator
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}}
      responses: *stored
    delete:
      summary: Delete an operator policy
      x-user-tag: administrator
      responses: *done
  /api/parameters:
    get:
      summary: List shovels, operator policies and vhosts' limits as parameters
      x-user-tag: policymaker
      parameters: *list
      responses: &Parameter-list
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Parameter"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Parameter"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/parameters/{component}:
    parameters: [{$ref: "#/components/parameters/component"}]
    get:
      summary: List shovels, operator policies and vhosts' limits as parameters
      x-user-tag: policymaker
      parameters: *list
      responses: *Parameter-list
  /api/parameters/{component}/{vhost}:
    parameters: [{$ref: "#/components/parameters/component"}, {$ref: "#/components/parameters/vhost"}]
    get:
      summary: List shovels, operator policies and vhosts' limits as parameters
      x-user-tag: policymaker
      parameters: *list
      responses: *Parameter-list
  /api/parameters/{component}/{vhost}/{name}:
    parameters: [{$ref: "#/components/parameters/component"}, {$ref: "#/components/parameters/vhost"}, {$ref: "#/components/parameters/name"}]
    get:
      summary: Get a parameter
      x-user-tag: policymaker
      responses: &Parameter
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Parameter"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Set a shovel, whose value is a ShovelDefinition; or, as an administrator, a parameter of operator_policy or vhost-limits
      x-user-tag: policymaker
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Parameter"}}}}
      responses: *stored
    delete:
      summary: Delete a shovel; or, as an administrator, any parameter
      x-user-tag: policymaker
      responses: *done
  /api/global-parameters:
    get:
      summary: List global parameters
      x-user-tag: policymaker
      parameters: *list
      responses: *Parameter-list
  /api/global-parameters/{name}:
    parameters: *name
    get:
      summary: Get a global parameter
      x-user-tag: policymaker
      responses: *Parameter
    put:
      summary: Set a global parameter
      x-user-tag: policymaker
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Parameter"}}}}
      responses: *stored
    delete:
      summary: Delete a global parameter
      x-user-tag: policymaker
      responses: *done
  /api/connections:
    get:
      summary: List connections
      x-user-tag: management
      parameters: *rated-list
      responses: *Connection-list
  /api/connections/{connection}:
    parameters: &connection [{$ref: "#/components/parameters/connection"}]
    get:
      summary: Get a connection
      x-user-tag: management
      parameters: *rated
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Connection"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Close connections
      x-user-tag: management
      parameters: [{$ref: "#/components/parameters/reason"}]
      responses: *done
  /api/connections/{connection}/channels:
    parameters: *connection
    get:
      summary: List channels
      x-user-tag: management
      parameters: *rated-list
      responses: *Channel-list
  /api/connections/username/{user}:
    parameters: *user
    get:
      summary: List connections
      x-user-tag: management
      parameters: *rated-list
      responses: *Connection-list
    delete:
      summary: Close connections
      x-user-tag: management
      parameters: [{$ref: "#/components/parameters/reason"}]
      responses: *done
  /api/channels:
    get:
      summary: List channels
      x-user-tag: management
      parameters: *rated-list
      responses: *Channel-list
  /api/channels/{name}:
    parameters: *name
    get:
      summary: Get a channel
      x-user-tag: management
      parameters: *rated
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Channel"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/consumers:
    get:
      summary: List consumers
      x-user-tag: management
      parameters: *list
      responses: &Consumer-list
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Consumer"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Consumer"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/consumers/{vhost}:
    parameters: *vhost
    get:
      summary: List consumers
      x-user-tag: management
      parameters: *list
      responses: *Consumer-list
  /api/definitions:
    get:
      summary: Export definitions
      x-user-tag: administrator
      parameters: [{$ref: "#/components/parameters/download"}]
      responses: &Definitions
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Definitions"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: "Import definitions, all or none"
      x-user-tag: administrator
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Definitions"}}, multipart/form-data: {schema: {type: object, properties: {file: {contentMediaType: application/json}}}}}}
      responses: *done
  /api/definitions/{vhost}:
    parameters: *vhost
    get:
      summary: Export definitions
      x-user-tag: administrator
      parameters: [{$ref: "#/components/parameters/download"}]
      responses: *Definitions
    post:
      summary: "Import definitions, all or none"
      x-user-tag: administrator
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Definitions"}}, multipart/form-data: {schema: {type: object, properties: {file: {contentMediaType: application/json}}}}}}
      responses: *done
  /api/shovels:
    get:
      summary: List the status of shovels, for a policymaker or a monitoring user
      x-user-tag: management
      parameters: *list
      responses: &Shovel-list
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Shovel"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Shovel"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/shovels/{vhost}:
    parameters: *vhost
    get:
      summary: List the status of a vhost's shovels, for a policymaker or a monitoring user
      x-user-tag: management
      parameters: *list
      responses: *Shovel-list
  /api/shovels/vhost/{vhost}/{name}:
    parameters: *vhost-name
    get:
      summary: Get the status of a shovel, for a policymaker or a monitoring user
      x-user-tag: management
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Shovel"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Delete a shovel
      x-user-tag: policymaker
      responses: *done
  /api/shovels/vhost/{vhost}/{name}/restart:
    parameters: *vhost-name
    delete:
      summary: Restart a shovel
      x-user-tag: policymaker
      responses: *done
  /api/warren/shovels/{vhost}/{name}/paused:
    parameters: *vhost-name
    put:
      summary: Pause a shovel
      x-user-tag: policymaker
      responses: *done
    delete:
      summary: Resume a shovel, as its owner or an administrator
      x-user-tag: policymaker
      responses: *done
  /api/warren/session:
    post:
      summary: Sign in and get a cookie
      x-user-tag: none
      security: []
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Credentials"}}}}
      responses: *WhoAmI
    delete:
      summary: Sign out
      x-user-tag: none
      security: []
      responses: *done
  /api/warren/attention:
    get:
      summary: "List what needs attention, worst first"
      x-user-tag: management
      parameters: *list
      responses: &Attention-list
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Attention"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Attention"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/warren/attention/{vhost}:
    parameters: *vhost
    get:
      summary: "List what needs attention, worst first"
      x-user-tag: management
      parameters: *list
      responses: *Attention-list
  /api/warren/queues/{vhost}/{name}/messages:
    parameters: *vhost-name
    get:
      summary: Browse and search messages without consuming them
      x-user-tag: management
      parameters: [{$ref: "#/components/parameters/cursor"}, {$ref: "#/components/parameters/offset"}, {$ref: "#/components/parameters/time"}, {$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/search"}, {$ref: "#/components/parameters/truncate"}]
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/PeekPage"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/warren/queues/{vhost}/{name}/move:
    parameters: *vhost-name
    post:
      summary: Move or delete messages
      x-user-tag: management
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Move"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Moved"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/warren/queues/{vhost}/{name}/import:
    parameters: *vhost-name
    post:
      summary: Put messages from another broker straight into a queue
      x-user-tag: administrator
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Import"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Imported"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/warren/exchanges/{vhost}/{name}/explain:
    parameters: *vhost-name
    post:
      summary: Show where a message would go
      x-user-tag: management
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Explain"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/warren/policies/{vhost}/preview:
    parameters: *vhost
    post:
      summary: Show what a policy would apply to
      x-user-tag: management
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/PolicyPreview"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/warren/cluster:
    get:
      summary: "Get the leader, and each node with its role, health and lag"
      x-user-tag: monitoring
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/warren/cluster/nodes/{name}:
    parameters: *name
    put:
      summary: "Add a node, before it is started"
      x-user-tag: administrator
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/NewNode"}}}}
      responses: *stored
    delete:
      summary: "Remove a node"
      x-user-tag: administrator
      responses: *done
  /api/warren/streams:
    get:
      summary: "List streams, with partitions counted under their super stream"
      x-user-tag: management
      parameters: *list
      responses:
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Stream"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Stream"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/warren/streams/{vhost}:
    parameters: *vhost
    get:
      summary: "List streams, with partitions counted under their super stream"
      x-user-tag: management
      parameters: *list
      responses:
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Stream"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Stream"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/warren/groups:
    get:
      summary: "List Kafka consumer groups"
      x-user-tag: management
      parameters: *list
      responses:
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Group"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Group"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/warren/groups/{vhost}:
    parameters: *vhost
    get:
      summary: "List Kafka consumer groups"
      x-user-tag: management
      parameters: *list
      responses:
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Group"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Group"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/warren/streams/{vhost}/{name}:
    parameters: *vhost-name
    get:
      summary: "Get a stream"
      x-user-tag: management
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Stream"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: "Create a stream as a Kafka client would"
      x-user-tag: management
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/NewStream"}}}}
      responses: {"201": {description: Created}, default: {$ref: "#/components/responses/Error"}}
    delete:
      summary: "Delete a stream with all its partitions"
      x-user-tag: management
      responses: *done
  /api/warren/streams/{vhost}/{name}/partitions:
    parameters: *vhost-name
    get:
      summary: "List a stream's partitions"
      x-user-tag: management
      parameters: *list
      responses:
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Partition"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Partition"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/warren/streams/{vhost}/{name}/groups:
    parameters: *vhost-name
    get:
      summary: "List the groups that read a stream, with their lag in it"
      x-user-tag: management
      parameters: *list
      responses:
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/Group"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/Group"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/warren/groups/{vhost}/{name}:
    parameters: *vhost-name
    get:
      summary: "Get a group with its members"
      x-user-tag: management
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Group"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: "Delete a group that has no member"
      x-user-tag: management
      responses: *done
  /api/warren/groups/{vhost}/{name}/offsets:
    parameters: *vhost-name
    get:
      summary: "List a group's offsets and lag"
      x-user-tag: management
      parameters: *list
      responses:
        "200": {description: Success, content: {application/json: {schema: {oneOf: [{type: array, items: {$ref: "#/components/schemas/GroupOffset"}}, {allOf: [{$ref: "#/components/schemas/Page"}], properties: {items: {type: array, items: {$ref: "#/components/schemas/GroupOffset"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/warren/groups/{vhost}/{name}/reset:
    parameters: *vhost-name
    post:
      summary: "Move a group that has no member"
      x-user-tag: management
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Reset"}}}}
      responses: *done
  /api/warren/backup:
    get:
      summary: Get an archive of the data directory
      x-user-tag: administrator
      responses: {"200": {description: The file, content: {application/x-tar: {}}}, default: {$ref: "#/components/responses/Error"}}
components:
  securitySchemes:
    password: {type: http, scheme: basic, description: The cookie from /api/warren/session does as well.}
  responses:
    Error: {description: A refusal, content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
  parameters:
    vhost: {name: vhost, in: path, required: true, schema: {type: string}, description: The name of a vhost.}
    name: {name: name, in: path, required: true, schema: {type: string}, description: The name of the object. The default exchange is amq.default.}
    user: {name: user, in: path, required: true, schema: {type: string}, description: The name of a user.}
    exchange: {name: exchange, in: path, required: true, schema: {type: string}, description: The name of an exchange.}
    port: {name: port, in: path, required: true, schema: {type: string}, description: A port number.}
    protocols: {name: protocols, in: path, required: true, schema: {type: string}, description: "Names with commas, such as amqp."}
    within: {name: within, in: path, required: true, schema: {type: string}, description: A number of units.}
    unit: {name: unit, in: path, required: true, schema: {type: string}, description: "days, weeks, months or years."}
    source: {name: source, in: path, required: true, schema: {type: string}, description: The name of an exchange.}
    kind: {name: kind, in: path, required: true, schema: {type: string}, description: "q for a queue, or e for an exchange."}
    destination: {name: destination, in: path, required: true, schema: {type: string}, description: The name of that queue or exchange.}
    key: {name: key, in: path, required: true, schema: {type: string}, description: The binding's properties_key.}
    component: {name: component, in: path, required: true, schema: {type: string}, description: operator_policy or vhost-limits.}
    connection: {name: connection, in: path, required: true, schema: {type: string}, description: The name of a connection.}
    columns: {name: columns, in: query, schema: {type: string}, description: "The fields to give, such as name,message_stats.ack."}
    sort: {name: sort, in: query, schema: {type: string}, description: The field to sort by.}
    reverse: {name: sort_reverse, in: query, schema: {type: boolean}, description: Reverses the order.}
    filter: {name: name, in: query, schema: {type: string}, description: "Part of a name, in any case."}
    regex: {name: use_regex, in: query, schema: {type: boolean}, description: Takes name as a pattern.}
    page: {name: page, in: query, schema: {type: integer}, description: From 1. It turns the array into a Page.}
    size: {name: page_size, in: query, schema: {type: integer}, description: "100 by default, and 500 at most."}
    nostats: {name: disable_stats, in: query, schema: {type: boolean}, description: Leaves out message_stats.}
    ratesAge: {name: msg_rates_age, in: query, schema: {type: integer}, description: "Seconds of samples of counters, 300 at most. In a list it needs page."}
    ratesStep: {name: msg_rates_incr, in: query, schema: {type: integer}, description: Seconds between them.}
    lengthsAge: {name: lengths_age, in: query, schema: {type: integer}, description: Seconds of samples of depths.}
    lengthsStep: {name: lengths_incr, in: query, schema: {type: integer}, description: Seconds between them.}
    ifEmpty: {name: if-empty, in: query, schema: {type: boolean}, description: Refuses if there are messages.}
    ifUnused: {name: if-unused, in: query, schema: {type: boolean}, description: Refuses if there are consumers or bindings.}
    download: {name: download, in: query, schema: {type: string}, description: A file name to save it under.}
    cursor: {name: cursor, in: query, schema: {type: string}, description: "The next of a page, or the id of a message."}
    offset: {name: offset, in: query, schema: {type: integer}, description: "Where to start in a stream, if there is no cursor."}
    time: {name: time, in: query, schema: {type: integer}, description: Or the time to start at.}
    limit: {name: limit, in: query, schema: {type: integer}, description: "50 by default, and 500 at most."}
    search: {name: search, in: query, schema: {type: string}, description: "Part of the body, routing key or properties, in any case."}
    truncate: {name: truncate, in: query, schema: {type: integer}, description: "Bytes of each payload. 50000 by default, and 0 for all."}
    reason: {name: X-Reason, in: header, schema: {type: string}, description: What the client is told.}
  schemas:
    Page:
      type: object
      properties:
        items: {type: array}
        page: {type: integer}
        page_size: {type: integer}
        page_count: {type: integer}
        item_count: {type: integer}
        filtered_count: {type: integer}
        total_count: {type: integer}
    Alarm:
      type: object
      properties:
        node: {type: string}
        resource: {type: string}
    AlarmsHealth:
      type: object
      allOf: [{$ref: "#/components/schemas/Health"}]
      properties:
        alarms: {type: array, items: {$ref: "#/components/schemas/Alarm"}}
    Attention:
      type: object
      properties:
        kind: {type: string}
        vhost: {type: string}
        name: {type: string}
        detail: {type: string}
    Binding:
      type: object
      properties:
        source: {type: string}
        vhost: {type: string}
        destination: {type: string}
        destination_type: {type: string}
        routing_key: {type: string}
        arguments: {type: object}
        properties_key: {type: string, description: names it in a path}
    Channel:
      type: object
      properties:
        name: {type: string}
        number: {type: integer}
        node: {type: string}
        vhost: {type: string}
        user: {type: string}
        state: {type: string}
        connection_details: {$ref: "#/components/schemas/Peer"}
        confirm: {type: boolean}
        transactional: {type: boolean}
        prefetch_count: {type: integer}
        global_prefetch_count: {type: integer}
        consumer_count: {type: integer}
        messages_unacknowledged: {type: integer}
        messages_unconfirmed: {type: integer}
        messages_uncommitted: {type: integer}
        message_stats: {$ref: "#/components/schemas/MessageStats"}
        consumer_details: {type: array, items: {$ref: "#/components/schemas/Consumer"}, description: not in lists}
    Cluster:
      type: object
      properties:
        name: {type: string}
        clustered: {type: boolean}
        leader: {type: string}
        term: {type: integer}
        majority: {type: integer, description: "how many voters a confirm takes"}
        spare: {type: integer, description: "how many more voters can be lost"}
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
    ClusterName:
      type: object
      properties:
        name: {type: string}
    Connection:
      type: object
      allOf: [{$ref: "#/components/schemas/Peer"}]
      properties:
        host: {type: string}
        port: {type: integer}
        node: {type: string}
        vhost: {type: string}
        user: {type: string}
        type: {type: string}
        state: {type: string, description: running or blocked}
        protocol: {type: string}
        auth_mechanism: {type: string}
        ssl: {type: boolean}
        connected_at: {type: integer}
        timeout: {type: integer, description: "the heartbeat, in seconds"}
        frame_max: {type: integer}
        channel_max: {type: integer}
        channels: {type: integer}
        user_provided_name: {type: string}
        client_properties: {type: object}
        recv_oct: {type: integer}
        recv_oct_details: {$ref: "#/components/schemas/Details"}
        send_oct: {type: integer}
        send_oct_details: {$ref: "#/components/schemas/Details"}
        message_stats: {$ref: "#/components/schemas/MessageStats"}
    Consumer:
      type: object
      properties:
        consumer_tag: {type: string}
        queue: {$ref: "#/components/schemas/QueueName"}
        channel_details: {$ref: "#/components/schemas/ConsumerChannel"}
        ack_required: {type: boolean}
        exclusive: {type: boolean}
        active: {type: boolean}
        activity_status: {type: string, description: "up, single_active or waiting"}
        prefetch_count: {type: integer}
        consumer_timeout: {type: integer, description: in milliseconds}
        arguments: {type: object}
    ConsumerChannel:
      type: object
      allOf: [{$ref: "#/components/schemas/Peer"}]
      properties:
        number: {type: integer}
        connection_name: {type: string}
        node: {type: string}
        user: {type: string}
    Credentials:
      type: object
      properties:
        username: {type: string}
        password: {type: string}
    Damage:
      type: object
      properties:
        file: {type: string}
        offset: {type: integer}
        detail: {type: string}
    Deaths:
      type: object
      properties:
        rejected: {type: integer}
        expired: {type: integer}
        maxlen: {type: integer}
        delivery_limit: {type: integer}
        damaged: {type: integer}
    Definitions:
      type: object
      properties:
        rabbit_version: {type: string}
        rabbitmq_version: {type: string}
        product_name: {type: string}
        product_version: {type: string}
        users: {type: array, items: {$ref: "#/components/schemas/User"}}
        vhosts: {type: array, items: {$ref: "#/components/schemas/VHostDefinition"}}
        permissions: {type: array, items: {$ref: "#/components/schemas/Permission"}}
        topic_permissions: {type: array, items: {$ref: "#/components/schemas/TopicPermission"}}
        global_parameters: {type: array, items: {$ref: "#/components/schemas/Parameter"}}
        parameters: {type: array, items: {$ref: "#/components/schemas/Parameter"}}
        policies: {type: array, items: {$ref: "#/components/schemas/Policy"}}
        queues: {type: array, items: {$ref: "#/components/schemas/QueueDefinition"}}
        exchanges: {type: array, items: {$ref: "#/components/schemas/ExchangeDefinition"}}
        bindings: {type: array, items: {$ref: "#/components/schemas/Binding"}}
    Depth:
      type: object
      properties:
        messages: {type: integer}
        messages_details: {$ref: "#/components/schemas/Details"}
        messages_ready: {type: integer}
        messages_ready_details: {$ref: "#/components/schemas/Details"}
        messages_unacknowledged: {type: integer}
        messages_unacknowledged_details: {$ref: "#/components/schemas/Details"}
    Details:
      type: object
      properties:
        rate: {type: number, description: per second}
        samples: {type: array, items: {$ref: "#/components/schemas/Sample"}, description: "newest first, if they were asked for"}
    Error:
      type: object
      properties:
        error: {type: string}
        reason: {type: string}
    Exchange:
      type: object
      allOf: [{$ref: "#/components/schemas/ExchangeDefinition"}]
      properties:
        policy: {type: string}
        alternate_exchange: {type: string}
        messages_delayed: {type: integer}
        unroutable: {type: integer}
        unroutable_keys: {type: array, items: {$ref: "#/components/schemas/UnroutableKey"}, description: newest first}
        message_stats: {$ref: "#/components/schemas/ExchangeStats"}
    ExchangeDefinition:
      type: object
      properties:
        name: {type: string}
        vhost: {type: string}
        type: {type: string}
        durable: {type: boolean}
        auto_delete: {type: boolean}
        internal: {type: boolean}
        arguments: {type: object}
    ExchangeStats:
      type: object
      properties:
        publish_in: {type: integer}
        publish_in_details: {$ref: "#/components/schemas/Details"}
        publish_out: {type: integer}
        publish_out_details: {$ref: "#/components/schemas/Details"}
    ExchangeType:
      type: object
      properties:
        name: {type: string}
        description: {type: string}
        enabled: {type: boolean}
    Explain:
      type: object
      properties:
        routing_key: {type: string}
        headers: {type: object}
    Explanation:
      type: object
      properties:
        queues: {type: array, items: {type: string}}
        hops: {type: array, items: {$ref: "#/components/schemas/Hop"}}
        dead_ends: {type: array, items: {type: string}, description: exchanges that pass it nowhere}
    FeatureFlag:
      type: object
      properties:
        name: {type: string}
        desc: {type: string}
        state: {type: string}
        stability: {type: string}
        provided_by: {type: string}
    Get:
      type: object
      properties:
        count: {type: integer}
        ackmode: {type: string, description: "{ack,reject}_requeue_{true,false}"}
        encoding: {type: string, description: auto or base64}
        truncate: {type: integer, description: in bytes}
    Got:
      type: object
      allOf: [{$ref: "#/components/schemas/Message"}]
      properties:
        message_count: {type: integer, description: left after it}
    Group:
      type: object
      properties:
        name: {type: string}
        vhost: {type: string}
        state: {type: string, description: "Empty, PreparingRebalance, CompletingRebalance or Stable"}
        assignor: {type: string}
        streams: {type: array, items: {type: string}}
        lag: {type: integer}
        members: {type: integer}
        member_details: {type: array, items: {$ref: "#/components/schemas/Member"}, description: "not in lists"}
    GroupOffset:
      type: object
      properties:
        stream: {type: string}
        partition: {type: integer}
        queue: {type: string}
        offset: {type: integer, description: "of the next message to read; -1 if none is committed"}
        next_offset: {type: integer}
        lag: {type: integer}
        committed_at: {type: integer}
        member: {type: string}
    Health:
      type: object
      properties:
        status: {type: string, description: ok or failed}
        reason: {type: string}
    Hop:
      type: object
      properties:
        source: {type: string}
        destination: {type: string}
        destination_type: {type: string}
        via: {type: string, description: "binding, default or alternate"}
        routing_key: {type: string}
        arguments: {type: object}
    LimitSet:
      type: object
      properties:
        vhost: {type: string}
        user: {type: string}
        value: {type: object, additionalProperties: {type: integer}}
    LimitValue:
      type: object
      properties:
        value: {type: integer}
    Listener:
      type: object
      properties:
        node: {type: string}
        protocol: {type: string}
        ip_address: {type: string}
        port: {type: integer}
    Member:
      type: object
      properties:
        id: {type: string}
        instance_id: {type: string}
        client_id: {type: string}
        host: {type: string}
        partitions: {type: integer}
        lag: {type: integer}
    Membership:
      type: object
      properties:
        role: {type: string, description: "single, leader, follower, learner or invited"}
        address: {type: string}
        votes: {type: boolean}
        in_sync: {type: boolean}
        lag: {type: integer, description: "committed Raft entries that it lacks"}
        lag_bytes: {type: integer}
        needs_refill: {type: boolean}
        condition: {type: string, description: "the worst of: not started, down, filling, behind, disk alarm, memory alarm, ok"}
    Message:
      type: object
      properties:
        exchange: {type: string}
        routing_key: {type: string}
        redelivered: {type: boolean}
        properties: {$ref: "#/components/schemas/Properties"}
        payload: {type: string}
        payload_encoding: {type: string}
        payload_bytes: {type: integer, description: before any truncation}
    MessageStats:
      type: object
      allOf: [{$ref: "#/components/schemas/QueueStats"}]
      properties:
        confirm: {type: integer}
        confirm_details: {$ref: "#/components/schemas/Details"}
        return_unroutable: {type: integer}
        return_unroutable_details: {$ref: "#/components/schemas/Details"}
        drop_unroutable: {type: integer}
        drop_unroutable_details: {$ref: "#/components/schemas/Details"}
    Import:
      type: object
      properties:
        source: {type: string, description: "Names the stream that the messages come from, if they do"}
        messages: {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/RawMessage"}}
        digest: {type: string, description: Any text that tells the last message from others. It is kept with the offset}
    Imported:
      type: object
      properties:
        imported: {type: integer, description: "How many, from the first, are on disk"}
        full: {type: boolean}
        room: {type: integer, description: "How many more messages fit, if the queue has a length limit"}
        next_offset: {type: integer, description: Where the copy of the source goes on}
        digest: {type: string, description: That of the message before next_offset}
    NewNode:
      type: object
      properties:
        address: {type: string, description: "HOST:PORT"}
    NewStream:
      type: object
      properties:
        partitions: {type: integer, description: "1 by default"}
        configs: {type: object, description: "strings, by Kafka's names"}
    Partition:
      type: object
      properties:
        stream: {type: string}
        partition: {type: integer}
        queue: {type: string}
        first_offset: {type: integer}
        next_offset: {type: integer}
        messages: {type: integer}
        bytes: {type: integer}
        segments: {type: integer}
    Reset:
      type: object
      properties:
        to: {type: string, description: "earliest or latest; give one of to, offset and time"}
        offset: {type: integer}
        time: {type: integer}
        stream: {type: string, description: "by default, all in which it has an offset"}
        partitions: {type: array, items: {type: integer}, description: "of the stream; by default all"}
    Retention:
      type: object
      properties:
        max_age_ms: {type: integer, description: "-1 for no limit"}
        max_bytes: {type: integer, description: "of each partition; -1 for no limit"}
        compact: {type: boolean}
    Shovel:
      type: object
      properties:
        name: {type: string}
        vhost: {type: string}
        type: {type: string, enum: [dynamic]}
        node: {type: string}
        state: {type: string, enum: [starting, running, paused, terminated]}
        timestamp: {type: string, description: "When it entered that state, in UTC"}
        reason: {type: string}
        blocked_status: {type: string, enum: [running, blocked]}
        forwarded: {type: integer}
        unroutable: {type: integer}
        owner: {type: string}
        src_protocol: {type: string}
        src_uri: {type: string}
        src_queue: {type: string}
        src_exchange: {type: string}
        src_exchange_key: {type: string}
        dest_protocol: {type: string}
        dest_uri: {type: string}
        dest_queue: {type: string}
        dest_exchange: {type: string}
        dest_exchange_key: {type: string}
    ShovelDefinition:
      type: object
      required: [src-uri, dest-uri]
      properties:
        src-protocol: &protocol {type: string, enum: [amqp091, local]}
        src-uri: &uris {description: "A URI or a list of them; amqp:// is this broker", oneOf: [{type: string}, {type: array, items: {type: string}}]}
        src-queue: {type: string}
        src-queue-args: {type: object}
        src-exchange: {type: string}
        src-exchange-key: {type: string}
        src-consumer-args: {type: object}
        src-predeclared: {type: boolean}
        src-prefetch-count: {type: integer, default: 1000}
        src-delete-after: &delete-after {oneOf: [{type: string, enum: [never, queue-length]}, {type: integer}]}
        dest-protocol: *protocol
        dest-uri: *uris
        dest-queue: {type: string}
        dest-queue-args: {type: object}
        dest-exchange: {type: string}
        dest-exchange-key: {type: string}
        dest-predeclared: {type: boolean}
        dest-publish-properties: {$ref: "#/components/schemas/Properties"}
        dest-add-forward-headers: {type: boolean}
        dest-add-timestamp-header: {type: boolean}
        ack-mode: {type: string, enum: [on-confirm, on-publish, no-ack], description: All three act as on-confirm}
        reconnect-delay: {type: integer, default: 5, description: "Seconds, or 0 never to reconnect"}
        prefetch-count: {type: integer, deprecated: true}
        delete-after: *delete-after
        publish-properties: {$ref: "#/components/schemas/Properties"}
        add-forward-headers: {type: boolean, deprecated: true}
        paused: {type: boolean}
        owner: {type: string, description: The user whose rights bound the shovel}
    RawMessage:
      type: object
      properties:
        exchange: {type: string, format: byte}
        routing_key: {type: string, format: byte}
        properties: {type: string, format: byte, description: The flags and the property list of an AMQP content header}
        payload: {type: string, format: byte}
        offset: {type: integer, description: Its place in the source}
    Move:
      type: object
      properties:
        ids: {type: array, items: {type: string}}
        all: {type: boolean}
        to: {type: string}
        to_origin: {type: boolean}
        delete: {type: boolean}
    Moved:
      type: object
      properties:
        moved: {type: integer}
        no_origin: {type: integer}
    Node:
      type: object
      allOf: [{$ref: "#/components/schemas/Membership"}]
      properties:
        name: {type: string}
        type: {type: string}
        running: {type: boolean}
        being_drained: {type: boolean}
        os_pid: {type: string}
        uptime: {type: integer, description: in milliseconds}
        processors: {type: integer}
        mem_used: {type: integer}
        mem_limit: {type: integer}
        mem_alarm: {type: boolean}
        disk_free: {type: integer}
        disk_free_limit: {type: integer}
        disk_free_alarm: {type: boolean}
        sockets_used: {type: integer}
        partitions: {type: array, items: {type: string}}
        damage: {type: array, items: {$ref: "#/components/schemas/Damage"}}
        warren_version: {type: string}
    ObjectTotals:
      type: object
      properties:
        connections: {type: integer}
        channels: {type: integer}
        consumers: {type: integer}
        exchanges: {type: integer}
        queues: {type: integer}
    Overview:
      type: object
      properties:
        product_name: {type: string}
        product_version: {type: string}
        warren_version: {type: string}
        rabbitmq_version: {type: string}
        management_version: {type: string}
        cluster_name: {type: string}
        node: {type: string}
        rates_mode: {type: string}
        disable_stats: {type: boolean}
        default_queue_type: {type: string}
        exchange_types: {type: array, items: {$ref: "#/components/schemas/ExchangeType"}}
        alarms: {type: array, items: {type: string}, description: "disk, memory"}
        message_stats: {$ref: "#/components/schemas/MessageStats"}
        queue_totals: {$ref: "#/components/schemas/Depth"}
        object_totals: {$ref: "#/components/schemas/ObjectTotals"}
        listeners: {type: array, items: {$ref: "#/components/schemas/Listener"}}
    Parameter:
      type: object
      properties:
        component: {type: string}
        vhost: {type: string}
        name: {type: string}
        value: {}
    PeekPage:
      type: object
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Peeked"}}
        next: {type: string, description: "\"\" at the end"}
        scanned: {type: integer}
    Peeked:
      type: object
      allOf: [{$ref: "#/components/schemas/Message"}]
      properties:
        id: {type: string, description: also a cursor that starts at it}
        state: {type: string, description: "ready, delayed or unacked"}
        delivery_count: {type: integer}
        arrived_at: {type: integer}
        offset: {type: integer, description: "in a stream"}
    Peer:
      type: object
      properties:
        name: {type: string}
        peer_host: {type: string}
        peer_port: {type: integer}
    Permission:
      type: object
      properties:
        user: {type: string}
        vhost: {type: string}
        configure: {type: string}
        write: {type: string}
        read: {type: string}
    Policy:
      type: object
      properties:
        vhost: {type: string}
        name: {type: string}
        pattern: {type: string}
        apply-to: {type: string}
        priority: {type: integer}
        definition: {type: object}
    PolicyPreview:
      type: object
      properties:
        queues: {type: array, items: {type: string}, description: the first 50}
        exchanges: {type: array, items: {type: string}, description: the first 50}
        queue_count: {type: integer}
        exchange_count: {type: integer}
    PortHealth:
      type: object
      allOf: [{$ref: "#/components/schemas/Health"}]
      properties:
        port: {type: integer}
        missing: {type: integer}
        ports: {type: array, items: {type: integer}}
    Properties:
      type: object
      properties:
        content_type: {type: string}
        content_encoding: {type: string}
        headers: {type: object}
        delivery_mode: {type: integer}
        priority: {type: integer}
        correlation_id: {type: string}
        reply_to: {type: string}
        expiration: {type: string}
        message_id: {type: string}
        timestamp: {type: integer, description: in seconds}
        type: {type: string}
        user_id: {type: string}
        app_id: {type: string}
        cluster_id: {type: string}
    ProtocolHealth:
      type: object
      allOf: [{$ref: "#/components/schemas/Health"}]
      properties:
        missing: {type: array, items: {type: string}}
        protocols: {type: array, items: {type: string}}
    Publish:
      type: object
      properties:
        routing_key: {type: string}
        properties: {$ref: "#/components/schemas/Properties"}
        payload: {type: string}
        payload_encoding: {type: string}
    Published:
      type: object
      properties:
        routed: {type: boolean}
    Queue:
      type: object
      allOf: [{$ref: "#/components/schemas/QueueDefinition"}, {$ref: "#/components/schemas/Depth"}]
      properties:
        type: {type: string}
        node: {type: string}
        state: {type: string}
        exclusive: {type: boolean}
        owner_pid_details: {$ref: "#/components/schemas/Peer"}
        policy: {type: string}
        operator_policy: {type: string}
        effective_policy_definition: {type: object}
        dead_letter_exchange: {type: string}
        dead_letter_routing_key: {type: string}
        messages_delayed: {type: integer}
        messages_dead_lettering: {type: integer}
        message_bytes: {type: integer}
        message_bytes_ready: {type: integer}
        memory: {type: integer}
        oldest_message_age_ms: {type: integer}
        consumers: {type: integer}
        consumer_details: {type: array, items: {$ref: "#/components/schemas/Consumer"}, description: not in lists}
        discarded: {$ref: "#/components/schemas/Deaths"}
        dead_lettered: {$ref: "#/components/schemas/Deaths"}
        refused: {type: integer}
        message_stats: {$ref: "#/components/schemas/QueueStats"}
        leader: {type: string}
        members: {type: array, items: {type: string}}
        online: {type: array, items: {type: string}}
        partition: {$ref: "#/components/schemas/Partition"}
        retention: {$ref: "#/components/schemas/Retention"}
    QueueDefinition:
      type: object
      properties:
        name: {type: string}
        vhost: {type: string}
        durable: {type: boolean}
        auto_delete: {type: boolean}
        arguments: {type: object}
        kafka: {$ref: "#/components/schemas/KafkaSettings"}
    KafkaSettings:
      type: object
      description: What Kafka clients have set on a stream. Only in a file of definitions.
      properties:
        default_retention: {type: boolean, description: It keeps records for 7 days unless something else sets an age.}
        configs: {type: object, additionalProperties: {type: string}}
    QueueName:
      type: object
      properties:
        name: {type: string}
        vhost: {type: string}
    QueueStats:
      type: object
      properties:
        publish: {type: integer}
        publish_details: {$ref: "#/components/schemas/Details"}
        deliver_get: {type: integer}
        deliver_get_details: {$ref: "#/components/schemas/Details"}
        deliver: {type: integer}
        deliver_details: {$ref: "#/components/schemas/Details"}
        deliver_no_ack: {type: integer}
        deliver_no_ack_details: {$ref: "#/components/schemas/Details"}
        get: {type: integer}
        get_details: {$ref: "#/components/schemas/Details"}
        get_no_ack: {type: integer}
        get_no_ack_details: {$ref: "#/components/schemas/Details"}
        get_empty: {type: integer}
        get_empty_details: {$ref: "#/components/schemas/Details"}
        redeliver: {type: integer}
        redeliver_details: {$ref: "#/components/schemas/Details"}
        ack: {type: integer}
        ack_details: {$ref: "#/components/schemas/Details"}
    Sample:
      type: object
      properties:
        timestamp: {type: integer}
        sample: {type: integer}
    Stream:
      type: object
      properties:
        name: {type: string}
        vhost: {type: string}
        kafka: {type: boolean, description: "Kafka clients can reach it by its name"}
        partitions: {type: integer}
        messages: {type: integer}
        bytes: {type: integer}
        retention: {$ref: "#/components/schemas/Retention"}
        configs: {type: object, description: "in effect, by Kafka's names; not in lists"}
    TopicPermission:
      type: object
      properties:
        user: {type: string}
        vhost: {type: string}
        exchange: {type: string}
        write: {type: string}
        read: {type: string}
    UnroutableKey:
      type: object
      properties:
        routing_key: {type: string}
        at: {type: integer}
    User:
      type: object
      properties:
        name: {type: string}
        password: {type: string, description: only as input}
        password_hash: {type: string, description: in base64}
        hashing_algorithm: {type: string}
        tags: {type: array, items: {type: string}}
        limits: {type: object, additionalProperties: {type: integer}}
    UserNames:
      type: object
      properties:
        users: {type: array, items: {type: string}}
    VHost:
      type: object
      allOf: [{$ref: "#/components/schemas/VHostDefinition"}, {$ref: "#/components/schemas/Depth"}]
      properties:
        tracing: {type: boolean}
        cluster_state: {type: object, additionalProperties: {type: string}, description: by node}
        message_stats: {$ref: "#/components/schemas/MessageStats"}
    VHostDefinition:
      type: object
      allOf: [{$ref: "#/components/schemas/VHostMetadata"}]
      properties:
        name: {type: string}
        metadata: {$ref: "#/components/schemas/VHostMetadata"}
    VHostMetadata:
      type: object
      properties:
        description: {type: string}
        tags: {type: array, items: {type: string}}
        default_queue_type: {type: string}
        protected_from_deletion: {type: boolean}
    WhoAmI:
      type: object
      properties:
        name: {type: string}
        tags: {type: array, items: {type: string}}
