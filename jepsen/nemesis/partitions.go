package nemesis

import (
	"fmt"
	"time"

	"tideline/jepsen/cluster"
)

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

// The leader is lost to its peers, while the other nodes' links to it stay. It stalls at first, which
// puts off the check of its quorum, so it still believes that it leads when another does.
func (n *nemesis) partitionPeers() (outcome, error) {
	order := n.leaderFirst()
	leader := n.cluster.Nodes[order[0]]
	if err := inTurn(func() error { return n.cut(order[:1], order[1:], cluster.PeerTraffic) }, leader.Pause); err != nil {
		return outcome{}, err
	}
	n.sleep(n.between(250*time.Millisecond, 350*time.Millisecond))
	err := leader.Resume()
	replaced := n.anotherLeads(leader)
	n.sleep(n.between(300*time.Millisecond, time.Second))
	stopped, healErr := n.cluster.Network.Heal()
	return outcome{leader.Name, replaced && stopped == cluster.Stopped{Peers: true}}, firstOf(err, healErr)
}

// The leader hears the others, and answers their gateways, but nothing that it sends arrives. When at
// last it does, the next leader is stalled, so the same sessions have other calls under way.
func (n *nemesis) partitionReplies() (outcome, error) {
	order := n.leaderFirst()
	former := n.cluster.Nodes[order[0]]
	if err := n.cluster.Network.Cut(n.links(order[:1], order[1:]), cluster.AllTraffic); err != nil {
		return outcome{}, err
	}
	replaced := n.anotherLeads(former)
	n.sleep(n.between(200*time.Millisecond, 500*time.Millisecond))
	next := n.group(n.leaderFirst())[0]
	err := next.Pause()
	n.sleep(100 * time.Millisecond)
	stopped, healErr := n.cluster.Network.Heal()
	n.sleep(50 * time.Millisecond)
	return outcome{former.Name, replaced && stopped.Links}, firstOf(err, healErr, next.Resume())
}

// links are those from one side to the other.
func (n *nemesis) links(from, to []int) cluster.Links {
	links := make(cluster.Links, len(n.cluster.Nodes))
	for i := range links {
		links[i] = make([]bool, len(links))
	}
	for _, i := range from {
		for _, j := range to {
			links[i][j] = true
		}
	}
	return links
}

// cut parts two sides both ways.
func (n *nemesis) cut(left, right []int, traffic cluster.Traffic) error {
	links := n.links(left, right)
	for _, i := range left {
		for _, j := range right {
			links[j][i] = true
		}
	}
	return n.cluster.Network.Cut(links, traffic)
}

func (n *nemesis) partition(left, right []int) (outcome, error) {
	if err := n.cut(left, right, cluster.AllTraffic); err != nil {
		return outcome{}, err
	}
	n.linger()
	stopped, err := n.cluster.Network.Heal()
	return outcome{fmt.Sprint(n.group(left), " from ", n.group(right)), stopped.Peers && stopped.Links}, err
}
