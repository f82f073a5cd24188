package api

import (
	"net/http"
	"slices"

	"github.com/warren/warren/auth"
)

type route struct {
	method, path string
	access       access
	handle       func(*call) error
}

// access says who may use a route.
type access struct {
	tag string // "" if nobody has to sign in
	// reach says whether the user may use it on the {vhost} of the path, which
	// has to exist. If it is nil, the handler takes that as a mere name.
	reach func(c *call, vhost string) bool
}

var (
	anyone      = access{}
	member      = access{auth.Management, (*call).sees}
	observer    = access{auth.Management, (*call).watches}
	policymaker = access{auth.Policymaker, (*call).sees}
	monitor     = access{auth.Monitoring, (*call).watches}
	admin       = access{auth.Administrator, (*call).sees}
	// creator is admin, for a route whose vhost need not exist.
	creator = access{tag: auth.Administrator}
)

const get, head, put, post, del = http.MethodGet, http.MethodHead, http.MethodPut, http.MethodPost, http.MethodDelete

var probes = []route{
	{get, "/healthz", anyone, probe},
	{get, "/readyz", anyone, probe},
}

// monitoringRoutes are those of the metrics listener.
var monitoringRoutes = slices.Concat(probes, []route{{get, "/metrics", monitor, scrapeShare}})

var routes = slices.Concat(probes, []route{
	{get, "/metrics", monitor, scrape},
	{get, "/api/openapi.yaml", anyone, getOpenAPI},
	{get, "/api/overview", member, getOverview},
	{get, "/api/whoami", member, whoAmI},
	{get, "/api/cluster-name", member, getClusterName},
	{put, "/api/cluster-name", admin, putClusterName},
	{get, "/api/nodes", monitor, listNodes},
	{get, "/api/nodes/{name}", monitor, getNode},
	{get, "/api/feature-flags", member, listFeatureFlags},

	{get, "/api/aliveness-test/{vhost}", member, checkStore},
	{get, "/api/healthchecks/node", member, checkStore},
	{get, "/api/health/checks/alarms", member, checkAlarms},
	{get, "/api/health/checks/local-alarms", member, checkLocalAlarms},
	{get, "/api/health/checks/virtual-hosts", member, checkStore},
	{get, "/api/health/checks/node-is-quorum-critical", member, checkQuorumCritical},
	{get, "/api/health/checks/is-in-service", anyone, checkStore},
	{get, "/api/health/checks/ready-to-serve-clients", anyone, checkStore},
	{get, "/api/health/checks/port-listener/{port}", member, checkPort},
	{get, "/api/health/checks/protocol-listener/{protocols}", member, checkProtocols},
	{get, "/api/health/checks/certificate-expiration/{within}/{unit}", member, checkCertificates},

	{get, "/api/vhosts", member, listVHosts},
	{get, "/api/vhosts/{vhost}", admin, getVHost},
	{put, "/api/vhosts/{vhost}", creator, putVHost},
	{del, "/api/vhosts/{vhost}", admin, deleteVHost},
	{post, "/api/vhosts/{vhost}/deletion/protection", admin, protectVHost},
	{del, "/api/vhosts/{vhost}/deletion/protection", admin, protectVHost},
	{get, "/api/vhosts/{vhost}/permissions", admin, listPermissions},
	{get, "/api/vhosts/{vhost}/topic-permissions", admin, listTopicPermissions},
	{get, "/api/vhosts/{vhost}/connections", observer, listConnections},
	{get, "/api/vhosts/{vhost}/channels", observer, listChannels},

	{get, "/api/users", admin, listUsers},
	{get, "/api/users/without-permissions", admin, listUsersWithoutPermissions},
	{post, "/api/users/bulk-delete", admin, deleteUsers},
	{get, "/api/users/{user}", admin, getUser},
	{put, "/api/users/{user}", admin, putUser},
	{del, "/api/users/{user}", admin, deleteUser},
	{get, "/api/users/{user}/permissions", admin, listPermissions},
	{get, "/api/users/{user}/topic-permissions", admin, listTopicPermissions},

	{get, "/api/permissions", admin, listPermissions},
	{get, "/api/permissions/{vhost}/{user}", admin, getPermission},
	{put, "/api/permissions/{vhost}/{user}", creator, putPermission},
	{del, "/api/permissions/{vhost}/{user}", admin, deletePermission},
	{get, "/api/topic-permissions", admin, listTopicPermissions},
	{get, "/api/topic-permissions/{vhost}/{user}", admin, getTopicPermissions},
	{put, "/api/topic-permissions/{vhost}/{user}", creator, putTopicPermission},
	{del, "/api/topic-permissions/{vhost}/{user}", admin, deleteTopicPermissions},
	{del, "/api/topic-permissions/{vhost}/{user}/{exchange}", admin, deleteTopicPermissions},

	{get, "/api/vhost-limits", member, listVHostLimits},
	{get, "/api/vhost-limits/{vhost}", member, listVHostLimits},
	{put, "/api/vhost-limits/{vhost}/{name}", admin, putLimit},
	{del, "/api/vhost-limits/{vhost}/{name}", admin, deleteLimit},
	{get, "/api/user-limits", member, listUserLimits},
	{get, "/api/user-limits/{user}", member, listUserLimits},
	{put, "/api/user-limits/{user}/{name}", admin, putLimit},
	{del, "/api/user-limits/{user}/{name}", admin, deleteLimit},

	{get, "/api/exchanges", member, listExchanges},
	{get, "/api/exchanges/{vhost}", member, listExchanges},
	{get, "/api/exchanges/{vhost}/{name}", member, getExchange},
	{put, "/api/exchanges/{vhost}/{name}", member, putExchange},
	{del, "/api/exchanges/{vhost}/{name}", member, deleteExchange},
	{get, "/api/exchanges/{vhost}/{name}/bindings/source", member, listBindingsFrom},
	{get, "/api/exchanges/{vhost}/{name}/bindings/destination", member, listBindingsTo},
	{post, "/api/exchanges/{vhost}/{name}/publish", member, publish},

	{get, "/api/queues", member, listQueues},
	{get, "/api/queues/{vhost}", member, listQueues},
	{get, "/api/queues/{vhost}/{name}", member, getQueue},
	{put, "/api/queues/{vhost}/{name}", member, putQueue},
	{del, "/api/queues/{vhost}/{name}", member, deleteQueue},
	{get, "/api/queues/{vhost}/{name}/bindings", member, listQueueBindings},
	{del, "/api/queues/{vhost}/{name}/contents", member, purgeQueue},
	{post, "/api/queues/{vhost}/{name}/get", member, getMessages},

	{get, "/api/bindings", member, listBindings},
	{get, "/api/bindings/{vhost}", member, listBindings},
	{get, "/api/bindings/{vhost}/e/{source}/{kind}/{destination}", member, listBindingsBetween},
	{post, "/api/bindings/{vhost}/e/{source}/{kind}/{destination}", member, postBinding},
	{get, "/api/bindings/{vhost}/e/{source}/{kind}/{destination}/{key}", member, getBinding},
	{del, "/api/bindings/{vhost}/e/{source}/{kind}/{destination}/{key}", member, deleteBinding},

	{get, "/api/policies", member, ordinaryPolicies.list},
	{get, "/api/policies/{vhost}", member, ordinaryPolicies.list},
	{get, "/api/policies/{vhost}/{name}", member, ordinaryPolicies.get},
	{put, "/api/policies/{vhost}/{name}", policymaker, ordinaryPolicies.put},
	{del, "/api/policies/{vhost}/{name}", policymaker, ordinaryPolicies.delete},
	{get, "/api/operator-policies", member, operatorPolicies.list},
	{get, "/api/operator-policies/{vhost}", member, operatorPolicies.list},
	{get, "/api/operator-policies/{vhost}/{name}", member, operatorPolicies.get},
	{put, "/api/operator-policies/{vhost}/{name}", admin, operatorPolicies.put},
	{del, "/api/operator-policies/{vhost}/{name}", admin, operatorPolicies.delete},

	{get, "/api/parameters", policymaker, listParameters},
	{get, "/api/parameters/{component}", policymaker, listParameters},
	{get, "/api/parameters/{component}/{vhost}", policymaker, listParameters},
	{get, "/api/parameters/{component}/{vhost}/{name}", policymaker, getParameter},
	{put, "/api/parameters/{component}/{vhost}/{name}", policymaker, putParameter},
	{del, "/api/parameters/{component}/{vhost}/{name}", policymaker, deleteParameter},
	{get, "/api/global-parameters", policymaker, listGlobalParameters},
	{get, "/api/global-parameters/{name}", policymaker, getGlobalParameter},
	{put, "/api/global-parameters/{name}", policymaker, putGlobalParameter},
	{del, "/api/global-parameters/{name}", policymaker, deleteGlobalParameter},

	{get, "/api/shovels", member, listShovels},
	{get, "/api/shovels/{vhost}", observer, listShovels},
	{get, "/api/shovels/vhost/{vhost}/{name}", observer, getShovel},
	{del, "/api/shovels/vhost/{vhost}/{name}", policymaker, deleteShovel},
	{del, "/api/shovels/vhost/{vhost}/{name}/restart", policymaker, restartShovel},

	{get, "/api/connections", member, listConnections},
	{get, "/api/connections/{connection}", member, getConnection},
	{del, "/api/connections/{connection}", member, closeConnections},
	{get, "/api/connections/{connection}/channels", member, listChannels},
	{get, "/api/connections/username/{user}", member, listConnections},
	{del, "/api/connections/username/{user}", member, closeConnections},
	{get, "/api/channels", member, listChannels},
	{get, "/api/channels/{name}", member, getChannel},
	{get, "/api/consumers", member, listConsumers},
	{get, "/api/consumers/{vhost}", observer, listConsumers},

	{get, "/api/definitions", admin, exportDefinitions},
	{post, "/api/definitions", admin, importDefinitions},
	{get, "/api/definitions/{vhost}", admin, exportDefinitions},
	{post, "/api/definitions/{vhost}", admin, importDefinitions},

	{post, "/api/warren/session", anyone, signIn},
	{del, "/api/warren/session", anyone, signOut},
	{get, "/api/warren/attention", member, listAttention},
	{get, "/api/warren/attention/{vhost}", member, listAttention},
	{get, "/api/warren/queues/{vhost}/{name}/messages", member, peek},
	{post, "/api/warren/queues/{vhost}/{name}/move", member, move},
	{post, "/api/warren/queues/{vhost}/{name}/import", admin, importMessages},
	{post, "/api/warren/exchanges/{vhost}/{name}/explain", member, explain},
	{post, "/api/warren/policies/{vhost}/preview", member, previewPolicy},
	{put, "/api/warren/shovels/{vhost}/{name}/paused", policymaker, pauseShovel},
	{del, "/api/warren/shovels/{vhost}/{name}/paused", policymaker, pauseShovel},

	{get, "/api/warren/streams", member, listStreams},
	{get, "/api/warren/streams/{vhost}", member, listStreams},
	{get, "/api/warren/streams/{vhost}/{name}", member, getStream},
	{put, "/api/warren/streams/{vhost}/{name}", member, putStream},
	{del, "/api/warren/streams/{vhost}/{name}", member, deleteStream},
	{get, "/api/warren/streams/{vhost}/{name}/partitions", member, listPartitions},
	{get, "/api/warren/streams/{vhost}/{name}/groups", member, listReaders},
	{get, "/api/warren/groups", member, listGroups},
	{get, "/api/warren/groups/{vhost}", member, listGroups},
	{get, "/api/warren/groups/{vhost}/{name}", member, getGroup},
	{del, "/api/warren/groups/{vhost}/{name}", member, deleteGroup},
	{get, "/api/warren/groups/{vhost}/{name}/offsets", member, listGroupOffsets},
	{post, "/api/warren/groups/{vhost}/{name}/reset", member, resetGroup},

	{get, "/api/warren/cluster", monitor, getCluster},
	{put, "/api/warren/cluster/nodes/{name}", admin, addNode},
	{del, "/api/warren/cluster/nodes/{name}", admin, removeNode},
	{get, "/api/warren/backup", admin, backup},
})
