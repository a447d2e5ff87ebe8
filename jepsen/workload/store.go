package workload

import (
	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

// store owns collections that retain no history, so only a hold keeps a since back. It writes to
// them, and looks at each since.
type store struct {
	lane        *lane
	domain      domain
	collections []string
	session     *client.Session
	ops         journal[history.Op]

	// The next write that every since is to pass, and the collections whose since has.
	goal   history.Op
	passed map[string]bool
}

// withStore runs a store for as long as `work`, which adds holds to it, and then checks them.
func (l *lane) withStore(collections []string, work func(*store)) {
	s := &store{lane: l, collections: collections, session: client.NewSession(l.Cluster, 0)}
	defer s.session.Close()
	s.domain, _ = l.createDomain(s.session, l.name, 6)
	for _, name := range collections {
		if !l.insist(s.session, s.domain.createCollection(name, "0")) {
			return
		}
	}
	defer s.ops.judge(l, s.domain, "holds against since", check.Holds)()
	var writing group
	writing.start(func() {
		for turn := 0; sleep(l.ctx, l.interval(3)); turn++ {
			s.write()
			s.look(collections[turn%len(collections)])
		}
	})
	work(s)
	writing.Wait()
}

func (s *store) perform(op *history.Op) bool {
	return s.lane.attempt(s.domain, s.session, op)
}

func (s *store) write() {
	next := history.Op{Kind: history.Next, Arg: 1}
	if !s.perform(&next) {
		return
	}
	if s.passed == nil {
		s.goal, s.passed = next, map[string]bool{}
	}
	advance := history.Op{
		Kind: history.Advance, Collections: s.collections, Arg: next.Value + 1, Start: history.Now(),
	}
	s.ops.add(advance) // A reader may see its effect before the store does.
	s.perform(&advance)
}

func (s *store) look(collection string) {
	op := history.Op{Kind: history.Frontiers, Collections: []string{collection}}
	if !s.perform(&op) {
		return
	}
	s.ops.add(op)
	if s.passed != nil && op.Value > s.goal.Value {
		s.passed[collection] = true
	}
	if len(s.passed) == len(s.collections) {
		s.lane.record(history.Op{
			Domain: s.domain.name, Kind: history.Compaction, Value: s.goal.Value,
			Start: s.goal.Start, End: op.End,
		})
		s.passed = nil
	}
}

// addHold takes the span in which a hold on a collection was promised.
func (s *store) addHold(hold history.Op, collection string) {
	hold.Domain, hold.Collections = s.domain.name, []string{collection}
	s.lane.record(hold)
	s.ops.add(hold)
}
