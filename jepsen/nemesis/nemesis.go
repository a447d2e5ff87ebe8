// Package nemesis harms a cluster, and looks for proof that each fault took hold.
package nemesis

import (
	"context"
	"fmt"
	"math/rand"
	"sync"
	"time"

	"tideline/jepsen/cluster"
	"tideline/jepsen/history"
)

// Needs is what a fault needs preloaded into the nodes.
type Needs int

// The libraries of tests/shim/ and tests/preload/.
const (
	Nothing Needs = iota
	ClockShim
	DiskShim
)

// Fault is one kind of harm.
type Fault struct {
	Name  string
	Needs Needs

	// onTop says whether it runs beside the faults that come one after another.
	onTop bool

	// inflict causes the fault, lets it last, and heals it.
	inflict func(*nemesis) (outcome, error)
}

type outcome struct {
	detail    string
	confirmed bool
}

// Faults lists them all.
var Faults = []Fault{
	{"kill", Nothing, false, (*nemesis).kill},
	{"proxy-kill", Nothing, false, (*nemesis).killProxy},
	{"pause", Nothing, false, (*nemesis).pause},
	{"partition-majority", Nothing, false, (*nemesis).partitionMajority},
	{"partition-bridge", Nothing, false, (*nemesis).partitionBridge},
	{"partition-leader", Nothing, false, (*nemesis).partitionLeader},
	{"partition-peers", Nothing, false, (*nemesis).partitionPeers},
	{"partition-replies", Nothing, false, (*nemesis).partitionReplies},
	{"clock-skew", ClockShim, true, (*nemesis).skewClocks},
	{"clock-step", ClockShim, true, (*nemesis).stepClocks},
	{"clock-glitch", ClockShim, false, (*nemesis).glitchClocks},
	{"disk-slow", DiskShim, false, (*nemesis).slowDisks},
	{"disk-hung", DiskShim, false, (*nemesis).hangDisk},
	{"disk-full", DiskShim, false, (*nemesis).fillDisk},
	{"member-replace", Nothing, false, (*nemesis).replaceMember},
	{"member-wipe", Nothing, false, (*nemesis).wipeMember},
	{"handover-transfer", Nothing, false, (*nemesis).transfer},
	{"handover-sigterm", Nothing, false, (*nemesis).terminate},
	{"stranger-claimed", Nothing, false, (*nemesis).claimedStranger},
	{"stranger-cut-off", Nothing, false, (*nemesis).cutOffStranger},
	{"copy-put-back", Nothing, false, (*nemesis).putCopyBack},
	{"copy-adopted", Nothing, false, (*nemesis).adoptOldCopy},
}

// How often a fault is tried, past the end of the run if need be, before it counts as impossible.
const triesMax = 10

type nemesis struct {
	ctx      context.Context
	cluster  *cluster.Cluster
	random   *rand.Rand
	recorder *history.Recorder
	clocks   *sync.Mutex // held by the fault that has set them
}

// Run inflicts the faults in shuffled turns until the deadline, and until each has been confirmed.
// It leaves the cluster healed.
func Run(ctx context.Context, target *cluster.Cluster, faults []Fault, deadline time.Time,
	seed int64, recorder *history.Recorder) error {
	tracks := map[bool][]Fault{}
	for _, fault := range faults {
		tracks[fault.onTop] = append(tracks[fault.onTop], fault)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error)
	clocks := &sync.Mutex{}
	seeds := rand.New(rand.NewSource(seed))
	for _, onTop := range []bool{false, true} {
		n := &nemesis{ctx, target, rand.New(rand.NewSource(seeds.Int63())), recorder, clocks}
		go func(track []Fault) { results <- n.run(track, deadline) }(tracks[onTop])
	}
	if first := <-results; first != nil {
		cancel()
		<-results
		return first
	}
	return <-results
}

func (n *nemesis) run(faults []Fault, deadline time.Time) error {
	if len(faults) == 0 {
		n.sleep(time.Until(deadline))
	}
	confirmed := map[string]bool{}
	for turn := 1; len(confirmed) < len(faults) || time.Now().Before(deadline); turn++ {
		for _, i := range n.random.Perm(len(faults)) {
			fault := faults[i]
			if n.ctx.Err() != nil || confirmed[fault.Name] && time.Now().After(deadline) {
				continue
			}
			if seen, err := n.inflict(fault); err != nil {
				return fmt.Errorf("%s: %w", fault.Name, err)
			} else if seen {
				confirmed[fault.Name] = true
			} else if turn >= triesMax && !confirmed[fault.Name] {
				return fmt.Errorf("%s had no effect in %d tries", fault.Name, turn)
			}
		}
		if n.ctx.Err() != nil {
			break
		}
	}
	return nil
}

func (n *nemesis) inflict(fault Fault) (confirmed bool, err error) {
	n.sleep(n.between(300*time.Millisecond, 2*time.Second))
	start := history.Now()
	result, err := fault.inflict(n)
	n.recorder.RecordFault(history.Event{
		Fault: fault.Name, Detail: result.detail, Start: start, End: history.Now(),
		Confirmed: result.confirmed,
	})
	return result.confirmed, err
}

func (n *nemesis) between(low, high time.Duration) time.Duration {
	return low + time.Duration(n.random.Int63n(int64(high-low)))
}

func (n *nemesis) sleep(duration time.Duration) {
	select {
	case <-n.ctx.Done():
	case <-time.After(duration):
	}
}

// linger lets a fault last: mostly long enough for an election, and at times longer than a lease.
func (n *nemesis) linger() {
	if n.random.Intn(10) == 0 {
		n.sleep(n.between(3*time.Second, 5*time.Second))
	} else {
		n.sleep(n.between(200*time.Millisecond, 2*time.Second))
	}
}

// leaderFirst shuffles the nodes' indexes, and puts the leader's first if there is one.
func (n *nemesis) leaderFirst() []int {
	order := n.random.Perm(len(n.cluster.Nodes))
	leader, _ := n.cluster.Leader(2 * time.Second)
	for i := range order {
		if order[i] == leader {
			order[0], order[i] = order[i], order[0]
		}
	}
	return order
}

// victims is the leader half of the time, and otherwise any number of any nodes.
func (n *nemesis) victims() group {
	if n.random.Intn(2) == 0 {
		return n.group(n.leaderFirst()[:1])
	}
	size := len(n.cluster.Nodes)
	return n.group(n.random.Perm(size)[:1+n.random.Intn(size)])
}

type group []*cluster.Node

func (n *nemesis) group(indexes []int) group {
	var nodes group
	for _, i := range indexes {
		nodes = append(nodes, n.cluster.Nodes[i])
	}
	return nodes
}

// each acts on every node, even after an error, and returns the first.
func (g group) each(act func(*cluster.Node) error) error {
	var first error
	for _, node := range g {
		if err := act(node); first == nil {
			first = err
		}
	}
	return first
}

func (g group) String() string {
	var names []string
	for _, node := range g {
		names = append(names, node.Name)
	}
	return fmt.Sprint(names)
}

func (g group) kill() {
	for _, node := range g {
		node.Kill()
	}
}

func (g group) start() error {
	return g.each((*cluster.Node).Start)
}

// inTurn stops at the first error.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func firstOf(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
