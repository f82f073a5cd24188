package server

import "github.com/warren/warren/server/shovel"

// startShovels runs the shovels, and adds their stopping to v.undo.
func (v *services) startShovels() {
	v.shovels = shovel.Start(v.broker, shovel.Config{Logger: v.config.Logger, ClusterName: v.config.ClusterName, Connect: v.amqp.Connect})
	v.undo = append(v.undo, v.shovels.Close)
}
