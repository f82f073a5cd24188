package browsertest

import (
	"testing"

	"github.com/warren/warren/server/servertest"
)

func TestTheClusterPageFollowsNodesUntilTheMajorityIsLost(t *testing.T) {
	c := servertest.NewCluster(t, 3)
	followers := c.Followers()
	p := open(t, c.Leader().HTTPURL)
	p.visit("cluster", "Cluster")
	p.see("3 of 3")

	p.ask("Add node")
	p.fill("Name", "n4")
	p.fill("Address", "nowhere")
	p.expectFailure("api/warren/cluster/nodes")
	p.click("Add node")
	p.seeIn(".field .error", "is not HOST:PORT")
	p.fill("Address", servertest.FreeAddr(t))
	p.submit("Add node")
	p.seeIn(".badge", "not started")
	p.until(`(e => e && (e.click(), true))(document.querySelector("tbody tr:nth-child(4) button"))`)
	p.seeIn("dialog", "Remove n4?")
	p.submit("Remove")
	p.see("3 of 3")

	check(t, followers[0].Close())
	p.seeIn(".badge", "down")
	p.seeIn(".stat", "no node")
	p.visit("", "Overview")
	p.seeIn(".attention", "does not answer the leader")

	p.expectFailure("api/")
	check(t, followers[1].Close())
	p.seeIn(".banner", "has no majority: it reaches 1 of 3 nodes")
}
