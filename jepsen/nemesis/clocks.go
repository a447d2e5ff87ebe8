package nemesis

import (
	"fmt"
	"sort"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/cluster"
)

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
	n.clocks.Lock()
	defer n.clocks.Unlock()
	result := outcome{detail: fmt.Sprint(offsets)}
	for i, node := range n.cluster.Nodes {
		if err := node.SetClock(offsets[i]); err != nil {
			return result, err
		}
	}
	sort.Slice(offsets, func(i, j int) bool { return offsets[i] < offsets[j] })
	n.linger()
	result.confirmed = n.eventually(func(node *cluster.Node) bool {
		// A long step forward, or back to the true time, is believed only on an admin's word.
		majority := offsets[len(offsets)/2]
		return node.Leads() && (seesMajorityAt(node, majority) ||
			node.Call(nil, "sql", "ALTER CLUSTER ACCEPT CLOCK") == nil && seesMajorityAt(node, majority))
	})
	n.linger()
	return result, group(n.cluster.Nodes).setClocks(0)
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

const year = 365 * 24 * time.Hour

// Every clock is a year ahead for a moment. A node believes the first reading after its start, so
// this runs beside no other fault.
func (n *nemesis) glitchClocks() (outcome, error) {
	n.clocks.Lock()
	defer n.clocks.Unlock()
	all := group(n.cluster.Nodes)
	logged := map[*cluster.Node]int64{}
	err := all.each(func(node *cluster.Node) error {
		logged[node] = node.LogSize()
		return n.await("starting "+node.Name, func() bool { return node.Call(nil, "status") == nil })
	})
	if err != nil {
		return outcome{}, err
	}
	if err := all.setClocks(year); err != nil {
		return outcome{}, err
	}
	nextYear := time.Now().Add(year).UTC().Format("2006-01-02T")
	result := outcome{detail: all.String()}
	result.confirmed = n.eventually(func(node *cluster.Node) bool { return node.LoggedAfter(logged[node], nextYear) })
	n.linger()
	if err := all.setClocks(0); err != nil {
		return result, err
	}
	var now client.Stamped
	err = n.await("reading the clock", func() bool { return n.ask(&now, "SELECT now()") })
	if err == nil && time.Until(time.UnixMilli(now.Rows[0].Ticks)) > year/2 {
		err = check.Violated("a glitch of the wall clocks took the cluster's to %s", now.Rows[0].Time)
	}
	return result, err
}

func (g group) setClocks(offset time.Duration) error {
	return g.each(func(node *cluster.Node) error { return node.SetClock(offset) })
}
