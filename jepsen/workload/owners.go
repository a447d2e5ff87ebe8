package workload

import (
	"fmt"
	"math/rand"
	"sync"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

const (
	rivals          = 3
	tenuresPerRound = 4
)

// contest is one collection, and all that its rival owners have done to it.
type contest struct {
	lane   *lane
	domain domain
	name   string

	mutex sync.Mutex
	ops   []history.Op
}

// Each round has a new collection, so that it can be checked by itself.
func runOwners(l *lane) {
	d, created := l.createOwnDomain(6)
	admin := client.NewSession(l.Cluster, 0)
	defer admin.Close()
	for round := 0; created; round++ {
		c := &contest{lane: l, domain: d, name: fmt.Sprint("owned_", round)}
		if !l.insist(admin, d.createCollection(c.name, "FOREVER")) {
			return
		}
		var owners group
		for i := 0; i < rivals; i++ {
			ownLease := []time.Duration{lease, 0}[i%2]
			l.spawn(&owners, ownLease, func(s *client.Session, random *rand.Rand) {
				for n := 0; n < tenuresPerRound && sleep(l.ctx, l.interval(random.Intn(5*rivals))); n++ {
					c.own(s, ownLease > 0, random)
				}
			})
		}
		owners.Wait()
		l.Verdicts.Add("owners: a replaced owner changes nothing", len(c.ops), check.Owners(c.ops))
	}
}

func (c *contest) perform(op history.Op, call func(*history.Op) *client.Error) (history.Op, *client.Error) {
	op.Domain, op.Collections = c.domain.name, []string{c.name}
	err := c.lane.perform(&op, func() *client.Error { return call(&op) })
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.ops = append(c.ops, op)
	return op, err
}

// own is one tenure: a claim, and reports until one fails. Without a lease the session may be a new
// one, which has no claim, so it states the epoch.
func (c *contest) own(session *client.Session, leased bool, random *rand.Rand) {
	l, d := c.lane, c.domain
	names := []string{d.object(c.name)}
	claim, err := c.perform(history.Op{Kind: history.Claim}, func(op *history.Op) *client.Error {
		return session.Call(&op.Value, "claim", names)
	})
	var seen history.Op
	if !l.succeeded("claim", err) || !l.succeeded("frontiers", callForFrontier(session, &seen, "frontiers", names)) {
		return
	}
	for upper := seen.Upper; upper < seen.Upper+10 && c.pause(session, random); upper++ {
		op := history.Op{Kind: history.OwnedAdvance, Token: uint64(claim.Value), Arg: upper + 1}
		report, options := []any{names[0], d.at(op.Arg)}, client.Options{}
		if random.Intn(2) == 0 {
			op.Upper, report = upper, append(report, d.at(upper))
		}
		if !leased || random.Intn(3) == 0 {
			options["epoch"] = claim.Value
		}
		if _, err := c.perform(op, func(*history.Op) *client.Error {
			return session.Call(nil, "advance", [][]any{report}, options)
		}); err != nil {
			return
		}
	}
}

// A frozen process sends nothing, may lose its connection, and may outlast its lease.
func (c *contest) pause(session *client.Session, random *rand.Rand) bool {
	duration := c.lane.interval(1)
	switch draw := random.Intn(100); {
	case draw == 0:
		duration = lease + time.Second/2
	case draw < 5:
		session.Disconnect()
		fallthrough
	case draw < 10:
		duration *= 10 * rivals
	}
	return sleep(c.lane.ctx, duration)
}
