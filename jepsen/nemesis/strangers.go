package nemesis

import (
	"strings"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/cluster"
	"tideline/jepsen/history"
)

// impersonate has an empty node, started as a cluster of one, stand in for a member during `watch`.
func (n *nemesis) impersonate(member int, watch func(*cluster.Node) (bool, error)) (outcome, error) {
	node := n.cluster.Nodes[member]
	impostor, err := n.cluster.Impostor(member)
	if err != nil {
		return outcome{}, err
	}
	node.Kill()
	if err := impostor.Start(); err != nil {
		return outcome{}, err
	}
	seen, err := watch(impostor)
	return outcome{node.Name, seen}, firstOf(err, impostor.Discard(), node.Start())
}

// The other members still call at the address, so the node must found no cluster there.
func (n *nemesis) claimedStranger() (outcome, error) {
	if err := n.awaitLeader(); err != nil {
		return outcome{}, err
	}
	return n.impersonate(n.random.Intn(len(n.cluster.Nodes)), func(impostor *cluster.Node) (bool, error) {
		var status client.Status
		served, yielded := false, false
		err := n.await("hearing the claim", func() bool {
			served = impostor.Leads()
			yielded = impostor.Call(&status, "status") == nil && status.Waiting != nil &&
				strings.Contains(*status.Waiting, "lost its data")
			return served || yielded
		})
		if yielded {
			n.linger()
		}
		if served || impostor.Leads() {
			return false, check.Violated("an empty node founded a second cluster at %s", impostor.Advertised)
		}
		return yielded, err
	})
}

// Out of the members' reach the node does found a second cluster, which clients can reach.
func (n *nemesis) cutOffStranger() (outcome, error) {
	order := n.leaderFirst()
	if err := n.cut(order[:1], order[1:], cluster.AllTraffic); err != nil {
		return outcome{}, err
	}
	result, err := n.impersonate(order[0], func(impostor *cluster.Node) (bool, error) {
		if err := n.await("founding a second cluster", func() bool { return impostor.Leads() }); err != nil {
			return false, err
		}
		n.linger()
		answer := impostor.Call(nil, "hello", client.Options{"cluster": n.cluster.ID})
		if answer == nil {
			return false, check.Violated("a second cluster welcomed a client of the first")
		}
		return answer.Code == history.WrongCluster, nil
	})
	_, healErr := n.cluster.Network.Heal()
	return result, firstOf(err, healErr)
}
