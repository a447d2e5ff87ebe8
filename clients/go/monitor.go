package tideline

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	monitorTick = 100 * time.Millisecond
	// After this much silence the nodes are asked for their status, and have as long to answer.
	suspicion = 600 * time.Millisecond
	// A node is left after this much silence that nothing explains.
	silenceMax = 4 * time.Second
	// How often the addresses of no member are asked whether they have a restored cluster. The
	// members' are asked at every sixth time.
	lookoutPause = 10 * time.Second
)

// monitor leaves a node that has frozen with its sockets open, or has lost its leader.
//
// Silence alone proves nothing: a ping queues behind a `next` that waits for the clock, and every
// call waits during an election. It is counted in ticks, so a pause of this process blames no node.
func (c *Client) monitor(ctx context.Context, l *link) {
	var lookouts sync.WaitGroup
	defer lookouts.Wait()
	spawn(&lookouts, func() { c.lookOut(ctx, l) })

	var silence time.Duration
	var failedBefore, stuckBefore bool
	for sleep(ctx, monitorTick) {
		c.mu.Lock()
		expecting, addresses := c.link != l || len(c.pending) > 0, c.addresses()
		c.mu.Unlock()
		if l.heard.Swap(false) || !expecting {
			silence, failedBefore, stuckBefore = 0, false, false
			continue
		}
		if silence += monitorTick; silence < suspicion {
			continue
		}
		patience := suspicion + 2*l.roundTrip
		own, anotherServes := c.survey(ctx, l, addresses, patience)
		if l.heard.Load() {
			continue
		}
		stuck := errors.Is(own.err, context.DeadlineExceeded)
		c.mu.Lock()
		l.doubted = !own.serves
		if stuck {
			silence += patience
		} else if own.err == nil && (!own.serves || c.isHeldUp(l)) {
			silence = suspicion
		}
		c.mu.Unlock()
		// A new leader serves a moment before its followers do, so they get a second chance. Behind
		// a balancer, the other node that serves has the same address.
		if !own.serves && anotherServes && (stuck || failedBefore) || own.serves && stuckBefore {
			l.leave(errors.New("it does not serve, and another node does"))
		} else if silence >= silenceMax+4*l.roundTrip {
			l.leave(errors.New("it is silent"))
		}
		failedBefore, stuckBefore = !own.serves && anotherServes, stuckBefore || stuck
	}
}

// isHeldUp reports whether the link may be waiting behind a slow request.
func (c *Client) isHeldUp(l *link) bool {
	if c.link != l { // The leader restores a large state in slices.
		return len(c.session.state) > 1000 && uptime()-c.session.renewedAt < 2*time.Minute
	}
	var first *call
	for _, k := range c.pending {
		if (k.method == "next" || k.method == "sql") && (first == nil || k.id < first.id) {
			first = k
		}
	}
	return first != nil && !first.ended && time.Now().Before(first.deadline)
}

// survey asks each address once. It gives what the link's own said, and whether another serves.
func (c *Client) survey(
	ctx context.Context, l *link, addresses []string, patience time.Duration,
) (own finding, anotherServes bool) {
	var probes sync.WaitGroup
	for _, address := range addresses {
		spawn(&probes, func() {
			f := c.probe(ctx, address, patience)
			f.conn.close()
			c.mu.Lock()
			defer c.mu.Unlock()
			if ctx.Err() != nil {
				return
			}
			c.note(f)
			f.serves = f.serves && !f.isStranger(c.session.cluster)
			if address == l.address {
				own = f
			} else if f.serves {
				anotherServes = true
			}
		})
	}
	probes.Wait()
	return own, anotherServes
}

// lookOut keeps the list of members fresh, and finds a cluster that was restored from the client's
// own while that one still runs.
func (c *Client) lookOut(ctx context.Context, l *link) {
	for round := 1; sleep(ctx, lookoutPause); round++ {
		c.mu.Lock()
		addresses := slices.DeleteFunc(slices.Clone(c.given), func(address string) bool {
			return address == l.address || round%6 != 0 && slices.Contains(c.nodes.members, address)
		})
		c.submit(&call{method: "status", unrepeatable: true, onReply: c.learnMembers})
		c.mu.Unlock()
		c.survey(ctx, l, addresses, lookoutPause/2)
	}
}

func (c *Client) learnMembers(status value, err error) error {
	if err == nil {
		c.nodes.learn(texts(status.field("members")))
	}
	return err
}
