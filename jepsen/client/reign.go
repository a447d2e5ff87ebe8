package client

import (
	"context"
	"sync"
	"time"

	"tideline/jepsen/history"
)

// Reign is the latest term in which a node has said that it leads.
type Reign struct {
	Leader int // its index among the gateways
	Term   uint64
	Number int // 1 for the first that was seen, and 0 before that

	// When it was first and last seen, and when the one before it was last seen.
	first, last, lastOfFormer int64
}

const statusInterval = 10 * time.Millisecond

// Reign is known only while Follow runs.
func (c *Cluster) Reign() Reign {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.reign
}

// Follow asks every member for its status until the context ends.
func (c *Cluster) Follow(ctx context.Context) {
	var askers sync.WaitGroup
	for i, gateway := range c.Gateways {
		if gateway.Member {
			askers.Add(1)
			go func(node int) {
				defer askers.Done()
				for ; ctx.Err() == nil; time.Sleep(statusInterval) {
					c.followNode(ctx, node)
				}
			}(i)
		}
	}
	askers.Wait()
}

func (c *Cluster) followNode(ctx context.Context, node int) {
	conn, err := Dial(c.Gateways[node].Address, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	for ; ctx.Err() == nil; time.Sleep(statusInterval) {
		var status Status
		asked := history.Now()
		if conn.Call(&status, "status") != nil {
			return
		}
		if status.Leads() && status.Cluster == c.ID {
			c.noteLeader(node, status.Term, asked)
		}
	}
}

func (c *Cluster) noteLeader(node int, term uint64, asked int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if term > c.reign.Term {
		c.reign = Reign{node, term, c.reign.Number + 1, history.Now(), asked, c.reign.last}
	} else if term == c.reign.Term {
		c.reign.last = asked
	}
}
