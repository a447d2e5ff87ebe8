package nemesis

import (
	"fmt"
	"time"

	"tideline/jepsen/client"
	"tideline/jepsen/cluster"
)

func (n *nemesis) kill() (outcome, error) {
	return n.killAndRestart(n.victims())
}

func (n *nemesis) killProxy() (outcome, error) {
	return n.killAndRestart(group{n.cluster.Proxy})
}

func (n *nemesis) killAndRestart(victims group) (outcome, error) {
	killed := true
	for _, node := range victims {
		killed = node.Kill() && killed
	}
	n.linger()
	return outcome{victims.String(), killed}, victims.each((*cluster.Node).Start)
}

func (n *nemesis) pause() (outcome, error) {
	victims := n.victims()
	if err := victims.each((*cluster.Node).Pause); err != nil {
		return outcome{}, err
	}
	n.linger()
	paused := victims[0].IsPaused()
	return outcome{victims.String(), paused}, victims.each((*cluster.Node).Resume)
}

// eventually says whether some node passes the test within a few seconds.
func (n *nemesis) eventually(test func(*cluster.Node) bool) bool {
	for deadline := time.Now().Add(3 * time.Second); time.Now().Before(deadline) && n.ctx.Err() == nil; {
		for _, node := range n.cluster.Nodes {
			if test(node) {
				return true
			}
		}
		n.sleep(50 * time.Millisecond)
	}
	return false
}

func (g group) setDisks(fault string) error {
	return g.each(func(node *cluster.Node) error { return node.SetDisk(fault) })
}

func (n *nemesis) slowDisks() (outcome, error) {
	all := group(n.cluster.Nodes)
	delay := n.between(40*time.Millisecond, 200*time.Millisecond)
	fault := fmt.Sprint("slow ", delay.Milliseconds())
	if err := all.setDisks(fault); err != nil {
		return outcome{}, err
	}
	slowed := n.eventually(func(node *cluster.Node) bool {
		if !node.Leads() {
			return false
		}
		// The log records a leased session before it is answered.
		start := time.Now()
		return node.Call(nil, "hello", client.Options{"lease_ms": 1000}) == nil && time.Since(start) >= delay
	})
	n.linger()
	return outcome{fmt.Sprint(all, " ", fault, " ms"), slowed}, all.setDisks("")
}

func (n *nemesis) hangDisk() (outcome, error) {
	leader := n.group(n.leaderFirst()[:1])
	if err := leader.setDisks("hung"); err != nil {
		return outcome{}, err
	}
	replaced := n.anotherLeads(leader[0])
	return outcome{leader.String(), replaced}, leader.setDisks("")
}

func (n *nemesis) fillDisk() (outcome, error) {
	node := n.victims()[0]
	if err := node.SetDisk(fmt.Sprint("full ", n.random.Intn(8))); err != nil {
		return outcome{}, err
	}
	stopped := node.EndsWithin(3 * time.Second)
	node.Kill() // If it still runs, a refused write may be about to stop it.
	n.linger()
	if err := node.SetDisk(""); err != nil {
		return outcome{}, err
	}
	return outcome{group{node}.String(), stopped}, node.Start()
}
