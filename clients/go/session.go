package tideline

import (
	"bytes"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// A session is what the client takes from one connection to the next.
type session struct {
	cluster string
	seen    [2]uint64 // the furthest place in the cluster's log that an answer has rested on

	id           uint64 // 0 until a hello is answered
	attempt      uint64
	state        state
	staged       []change
	abandonHolds bool
	lastToken    uint64

	holds     map[uint64]*hold
	renewedAt time.Duration // by uptime: when the latest request that a leader answered was sent
	trusted   bool
}

// The state is the client's copy of what the leader keeps for the session.
type state map[uint64][]byte

// A change with nil bytes deletes its key.
type change struct {
	key   uint64
	bytes []byte
}

func (s state) MarshalMsg(out []byte) ([]byte, error) {
	out = msgp.AppendMapHeader(out, uint32(len(s)))
	for key, item := range s {
		out = msgp.AppendBytes(msgp.AppendUint64(out, key), item)
	}
	return out, nil
}

// stage notes changes, which count only with the reply behind them. If that is lost, the call is
// repeated on the state from before, and so takes effect once.
func (s *session) stage(params value) {
	for key, item := range params.tuple(1)[0].entries() {
		next := change{key.uint(), bytes.Clone(optional(item, value.bytes))}
		s.staged = append(s.staged, next)
		// No reply follows when the server ends a hold.
		if h := s.holds[next.key]; h != nil && next.bytes != nil && len(next.bytes) == 0 {
			h.lose()
		}
	}
}

func (s *session) commit() {
	for _, next := range s.staged {
		if next.bytes != nil {
			s.state[next.key] = next.bytes
		} else {
			s.forget(next.key)
		}
	}
	s.staged = nil
}

func (s *session) forget(key uint64) {
	if h := s.holds[key]; h != nil && !h.releasing {
		h.lose()
	}
	delete(s.holds, key)
	delete(s.state, key)
}

// adopt makes this the cluster to keep to: the first, or one that was restored from the last.
func (s *session) adopt(cluster string) {
	if cluster != s.cluster {
		s.cluster, s.seen, s.trusted = cluster, [2]uint64{}, false
		s.loseHolds()
	}
}

func (s *session) loseHolds() {
	for _, h := range s.holds {
		h.lose()
	}
}

// distrust puts the holds in doubt until a leader answers again.
func (s *session) distrust(why string) {
	s.trusted = false
	for _, h := range s.holds {
		h.cancel(fail(ErrHoldLost, "the hold is in doubt: %s", why))
	}
}

// giveUpHolds makes the next attempt to resume ask for less, if it can.
func (s *session) giveUpHolds() bool {
	// A release whose answer was lost may have let `since` pass, and must cost no other hold.
	before := len(s.holds)
	for key, h := range s.holds {
		if h.releasing {
			s.forget(key)
		}
	}
	if len(s.holds) < before {
		return true
	}
	s.loseHolds()
	could := !s.abandonHolds
	s.abandonHolds = true
	return could
}

func decodeSeen(v value) [2]uint64 {
	pair := v.tuple(2)
	return [2]uint64{pair[0].uint(), pair[1].uint()}
}

func (c *Client) hello() []byte {
	s := &c.session
	o := options{"version": 1, "lease_ms": c.config.Lease.Milliseconds(), "seen": s.seen}.
		with("application", c.config.Application).with("cluster", s.cluster)
	if c.config.User != "" {
		o["user"], o["password"] = c.config.User, string(c.config.Password)
	}
	if s.id != 0 {
		s.attempt++
		o["resume"] = options{"session": s.id, "attempt": s.attempt, "state": s.state}.
			with("abandon_holds", s.abandonHolds)
	}
	s.staged = nil
	c.lastID++
	return appendRequest(nil, c.lastID, "hello", nil, o)
}

// greet opens or resumes the session on a link.
func (c *Client) greet(l *link) (refusal, err error) {
	s := &c.session
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		request, sentAt, named := c.hello(), uptime(), s.cluster
		var ahead []message
		c.mu.Unlock()
		m, err := l.exchange(request, func(m message) { ahead = append(ahead, m) })
		c.mu.Lock()
		switch {
		case err != nil:
			return nil, err
		case codeOf(m.err) == ErrHoldLost && s.giveUpHolds():
			continue
		case m.err != nil:
			return m.err, nil
		case s.cluster != named:
			return nil, errRestored
		}
		id, cluster := m.body.field("session").uint(), m.body.field("cluster").text()
		seen, members := decodeSeen(m.body.field("seen")), texts(m.body.field("members"))
		if m.body.require(id != 0 && isClusterID(cluster)); m.body.err() != nil {
			return m.body.err(), nil
		}
		s.adopt(cluster)
		c.link, l.cluster = l, cluster
		for _, notification := range ahead {
			if err := c.onNotification(notification); err != nil {
				return err, nil
			}
		}
		s.commit()
		s.id, s.seen, s.abandonHolds, s.renewedAt, s.trusted = id, seen, false, sentAt, true
		c.nodes.learn(members)
		return nil, nil
	}
}
