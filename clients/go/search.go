package tideline

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	pollPause = 50 * time.Millisecond
	// An address that was given may be the only way in, so a member's ranks as one that has failed
	// this often, and is dialled only after a head start.
	memberRank = 2
	membersMax = 64
	headStart  = 250 * time.Millisecond
	// How long an address of the same rank may take to show that it is nearer.
	nearPatience = 20 * time.Millisecond
	// How long a new client waits for an address that may be of a restored cluster.
	outsiderPatience = time.Second
	// How long only other clusters must have answered, if the client's own may be restarting.
	strangerPatience = 2 * time.Second
)

var errRestored = errors.New("its cluster has been restored elsewhere")

// nodes is what the client has learnt of the addresses.
type nodes struct {
	members    []string
	failures   map[string]int // since a leader last answered
	trouble    string         // the latest, for messages
	reachedAt  time.Time      // when a node that may be of the client's cluster last answered
	stranger   string         // the latest node of another cluster
	strangerAt time.Time
}

func (n *nodes) learn(members []string) {
	members = slices.DeleteFunc(slices.Clone(members), func(m string) bool { return !isAddress(m) })
	if len(members) > 0 {
		n.members = members[:min(len(members), membersMax)]
	}
}

// A finding is what a node has said of itself, or why it has not.
type finding struct {
	address   string
	conn      *conn // open, unless there is an error
	err       error // an *Error if the node, or TLS, refused
	roundTrip time.Duration

	serves, leads, knowsLeader bool
	cluster                    string
	ancestors, members         []string
}

func (f finding) isStranger(cluster string) bool {
	return cluster != "" && f.cluster != "" && f.cluster != cluster
}

// distance favours the leader, which saves a hop.
func (f finding) distance() time.Duration {
	if f.leads {
		return f.roundTrip*4/5 - time.Millisecond
	}
	return f.roundTrip
}

func (c *Client) probe(ctx context.Context, address string, patience time.Duration) finding {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	began := time.Now()
	conn, err := dial(ctx, address, c.config.TLS)
	if err != nil {
		return finding{address: address, err: err}
	}
	keep := context.AfterFunc(ctx, conn.close)
	m, err := conn.askStatus()
	f := finding{address: address, conn: conn, roundTrip: time.Since(began)}
	switch {
	case !keep():
		err = context.DeadlineExceeded
	case err != nil:
	case m.err != nil:
		err = m.err
	default:
		f.serves = m.body.field("serves").bool()
		f.leads = m.body.field("role").text() == "leader"
		f.knowsLeader = f.serves || !m.body.field("leader").isNil()
		f.cluster = optional(m.body.field("cluster"), value.text)
		f.ancestors = optional(m.body.field("ancestors"), texts)
		f.members = optional(m.body.field("members"), texts)
		err = m.body.err()
	}
	if err != nil {
		conn.close()
		return finding{address: address, err: err}
	}
	return f
}

// note takes in a finding, and follows the client's cluster to where it was restored.
func (c *Client) note(f finding) {
	if slices.Contains(f.ancestors, c.session.cluster) && isClusterID(f.cluster) {
		c.session.adopt(f.cluster)
		if c.link != nil {
			c.link.leave(errRestored)
		}
	}
	switch {
	case f.err != nil:
		c.nodes.trouble = f.address + ": " + f.err.Error()
	case f.isStranger(c.session.cluster):
		c.nodes.stranger, c.nodes.strangerAt = f.address+" is of cluster "+f.cluster, time.Now()
	default:
		c.nodes.reachedAt = time.Now()
		if !f.serves {
			c.nodes.trouble = f.address + " has no leader"
		}
		if len(c.nodes.members) == 0 && (f.cluster == c.session.cluster || len(c.given) == 1) {
			c.nodes.learn(f.members)
		}
	}
}

// addresses lists those that were given, and then the other members.
func (c *Client) addresses() []string {
	all := slices.Clone(c.given)
	for _, member := range c.nodes.members {
		if !slices.Contains(all, member) {
			all = append(all, member)
		}
	}
	return all
}

// rest pauses between two tries, and for longer while no call waits.
func (c *Client) rest(ctx context.Context) bool {
	for rested := pollPause; sleep(ctx, pollPause); rested += pollPause {
		c.mu.Lock()
		last := c.queue.Back()
		wanted := last != nil && !last.Value.(*call).ended
		c.mu.Unlock()
		if wanted || rested >= min(c.config.Lease/4, 10*pollPause) {
			return true
		}
	}
	return false
}

func (c *Client) poll(ctx context.Context, address string, findings chan<- finding) {
	for patience := time.Second; ; {
		f := c.probe(ctx, address, patience)
		if errors.Is(f.err, context.DeadlineExceeded) {
			patience = min(2*patience, 8*time.Second)
		}
		select {
		case findings <- f:
		case <-ctx.Done():
			f.conn.close()
		}
		if !c.rest(ctx) {
			return
		}
	}
}

// search asks the addresses side by side until one serves, or until waiting is of no use.
func (c *Client) search(life context.Context) (finding, error) {
	ctx, cancel := context.WithCancel(life)
	var polls sync.WaitGroup
	polled, latest, findings := map[string]bool{}, map[string]finding{}, make(chan finding)
	defer func() {
		cancel()
		polls.Wait()
		for _, f := range latest {
			f.conn.close()
		}
	}()
	for began := time.Now(); ctx.Err() == nil; {
		c.mu.Lock()
		elapsed, addresses := time.Since(began), c.addresses()
		best, err := c.choose(addresses, latest, elapsed)
		c.mu.Unlock()
		if best.conn != nil || err != nil {
			delete(latest, best.address)
			return best, err
		}
		for i, address := range addresses {
			if !polled[address] && (i < len(c.given) || elapsed >= headStart) {
				polled[address] = true
				spawn(&polls, func() { c.poll(ctx, address, findings) })
			}
		}
		select {
		case f := <-findings:
			latest[f.address].conn.close()
			latest[f.address] = f
			c.mu.Lock()
			c.note(f)
			c.mu.Unlock()
		case <-time.After(max(nearPatience, min(elapsed/10, headStart))):
		case <-ctx.Done():
		}
	}
	return finding{}, ctx.Err()
}

// meetCluster settles which cluster a new client keeps to. It is false while that must wait.
func (c *Client) meetCluster(latest map[string]finding, elapsed time.Duration) bool {
	for _, address := range c.given {
		patience := outsiderPatience
		for _, f := range latest {
			if slices.Contains(f.members, address) {
				patience = headStart
			}
		}
		if _, answered := latest[address]; !answered && elapsed < patience {
			return false
		}
	}
	for _, address := range c.addresses() {
		f := latest[address]
		if c.session.cluster == "" && f.knowsLeader && isClusterID(f.cluster) {
			c.session.adopt(f.cluster)
			for _, f := range latest {
				c.note(f)
			}
		}
	}
	return true
}

// choose gives the nearest node of the best rank, an error for the waiting calls, or neither yet.
func (c *Client) choose(
	addresses []string, latest map[string]finding, elapsed time.Duration,
) (best finding, err error) {
	if c.session.id == 0 && !c.meetCluster(latest, elapsed) {
		return finding{}, nil
	}
	rank := func(address string) int {
		if slices.Contains(c.given, address) {
			return c.nodes.failures[address]
		}
		return c.nodes.failures[address] + memberRank
	}
	for _, address := range addresses {
		f := latest[address]
		if f.serves && !f.isStranger(c.session.cluster) && (best.conn == nil ||
			rank(address) < rank(best.address) ||
			rank(address) == rank(best.address) && f.distance() < best.distance()) {
			best = f
		}
	}
	if best.conn == nil {
		return finding{}, c.judge(addresses, latest, elapsed)
	}
	for _, address := range addresses {
		if _, answered := latest[address]; !answered &&
			(rank(address) < rank(best.address) && elapsed < headStart+pollPause ||
				rank(address) == rank(best.address) && elapsed < nearPatience && !best.leads) {
			return finding{}, nil
		}
	}
	return best, nil
}

// judge gives an error if no node serves, and waiting is of no use.
func (c *Client) judge(addresses []string, latest map[string]finding, elapsed time.Duration) error {
	var refusal error
	strangers := 0
	for _, address := range addresses {
		f, answered := latest[address]
		switch {
		case !answered && elapsed < strangerPatience:
			return nil
		case f.isStranger(c.session.cluster):
			strangers++
		case answered && f.err == nil:
			return nil
		case codeOf(f.err) != "":
			refusal = f.err
		}
	}
	if strangers == len(addresses) || strangers > 0 && elapsed >= strangerPatience {
		return c.errStrangers()
	}
	// A client that has never had a session is most likely set up wrongly. Later, a refusal is a
	// node's mishap, and is waited out.
	if c.session.id == 0 {
		return refusal
	}
	return nil
}

func (c *Client) errStrangers() *Error {
	return fail(ErrWrongCluster, "this client keeps to cluster %s, and no node of it answers, "+
		"but %s: check the addresses, and whether the cluster's data was lost or replaced",
		c.session.cluster, c.nodes.stranger)
}
