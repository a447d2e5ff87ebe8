package nemesis

import (
	"fmt"
	"sort"
	"time"

	"tideline/jepsen/client"
	"tideline/jepsen/cluster"
)

func (n *nemesis) kill() (outcome, error) {
	victims := n.victims()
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

func (n *nemesis) partitionMajority() (outcome, error) {
	order := n.random.Perm(len(n.cluster.Nodes))
	return n.partition(order[:len(order)/2], order[len(order)/2:])
}

// The node in the middle reaches both sides.
func (n *nemesis) partitionBridge() (outcome, error) {
	order := n.leaderFirst()
	return n.partition(order[:len(order)/2], order[len(order)/2+1:])
}

func (n *nemesis) partitionLeader() (outcome, error) {
	order := n.leaderFirst()
	return n.partition(order[:1], order[1:])
}

func (n *nemesis) partition(left, right []int) (outcome, error) {
	links := make(cluster.Links, len(n.cluster.Nodes))
	for i := range links {
		links[i] = make([]bool, len(links))
	}
	for _, i := range left {
		for _, j := range right {
			links[i][j], links[j][i] = true, true
		}
	}
	if err := n.cluster.Network.Cut(links); err != nil {
		return outcome{}, err
	}
	n.linger()
	stopped, err := n.cluster.Network.Heal()
	return outcome{fmt.Sprint(n.group(left), " from ", n.group(right)), stopped}, err
}

// Each clock is wrong in its own way.
func (n *nemesis) skewClocks() (outcome, error) {
	offsets := make([]time.Duration, len(n.cluster.Nodes))
	for i := range offsets {
		offsets[i] = n.clockOffset(10 * time.Second)
	}
	return n.setClocks(offsets)
}

// A majority's clocks, or all, jump together and later jump back.
func (n *nemesis) stepClocks() (outcome, error) {
	size := len(n.cluster.Nodes)
	offsets := make([]time.Duration, size)
	step := n.clockOffset(5 * time.Minute)
	for _, i := range n.random.Perm(size)[n.random.Intn(size/2+1):] {
		offsets[i] = step
	}
	return n.setClocks(offsets)
}

// How closely the cluster's idea of the time must match the offsets.
const clockTolerance = 500 * time.Millisecond

func (n *nemesis) clockOffset(most time.Duration) time.Duration {
	offset := n.between(3*clockTolerance, most).Round(time.Millisecond)
	if n.random.Intn(2) == 0 {
		return -offset
	}
	return offset
}

func (n *nemesis) setClocks(offsets []time.Duration) (outcome, error) {
	result := outcome{detail: fmt.Sprint(offsets)}
	for i, node := range n.cluster.Nodes {
		if err := node.SetClock(offsets[i]); err != nil {
			return result, err
		}
	}
	sort.Slice(offsets, func(i, j int) bool { return offsets[i] < offsets[j] })
	n.linger()
	result.confirmed = n.eventually(func(node *cluster.Node) bool {
		return seesMajorityAt(node, offsets[len(offsets)/2])
	})
	n.linger()
	return result, group(n.cluster.Nodes).each(func(node *cluster.Node) error { return node.SetClock(0) })
}

// A leader's clock, less its lead, is the time that the majority's wall clocks show.
func seesMajorityAt(node *cluster.Node, offset time.Duration) bool {
	var status client.Status
	var now client.Stamped
	if node.Call(&status, "status") != nil || status.ClockLeadMs == nil ||
		node.Call(&now, "sql", "SELECT now()") != nil {
		return false
	}
	majority := time.UnixMilli(now.Rows[0].Ticks - *status.ClockLeadMs)
	return (time.Until(majority) - offset).Abs() < clockTolerance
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
