package model

// Cluster is the nodes as their leader sees them. A single node lists itself.
type Cluster struct {
	Name      string `json:"name"`
	Clustered bool   `json:"clustered"`
	Leader    string `json:"leader"`
	Term      uint64 `json:"term"`     // rises with each election
	Majority  int    `json:"majority"` // how many voters a confirm takes
	// Spare is how many more voters can be lost with no pause in confirms.
	Spare int    `json:"spare"`
	Nodes []Node `json:"nodes"`
}

// Membership is a node's part in its cluster.
type Membership struct {
	Role        string `json:"role"`    // single, leader, follower, learner or invited
	Address     string `json:"address"` // at which the other nodes reach it
	Votes       bool   `json:"votes"`
	InSync      bool   `json:"in_sync"`
	Lag         uint64 `json:"lag"` // committed Raft entries that it lacks
	LagBytes    int64  `json:"lag_bytes"`
	NeedsRefill bool   `json:"needs_refill"`
	// Condition is the worst of: not started, down, filling, behind, disk alarm, memory alarm, ok.
	Condition string `json:"condition"`
}

// NewNode is the body that adds a node.
type NewNode struct {
	Address string `json:"address"` // HOST:PORT
}
