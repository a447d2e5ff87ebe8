package workload

import (
	"math/rand"

	"tideline/jepsen/check"
	"tideline/jepsen/history"
)

// mix is what a modelled workload draws its operations from. To repeat a choice is to weight it.
type mix struct {
	kinds       []history.Kind
	timelines   []string // "" is the global one
	collections []string
	levels      []history.Level
}

var oracleMix = mix{
	kinds:     []history.Kind{history.Ts, history.Ts, history.Next, history.Finalize},
	timelines: []string{""},
}

var timelinesMix = mix{
	kinds: []history.Kind{
		history.Ts, history.Ts, history.Ts, history.Next, history.Finalize, history.Advance,
	},
	timelines:   []string{"", "", check.Fresh, check.Fast, check.Stale, check.Private, check.Private},
	collections: []string{check.A, check.B},
}

var readsMix = mix{
	kinds: []history.Kind{
		history.Read, history.Read, history.Read, history.Read, history.Read, history.Advance,
		history.Advance, history.Next, history.Finalize, history.SetSince,
	},
	timelines:   []string{"", "", "", check.Fresh, check.Fast, check.Stale, check.Private},
	collections: []string{check.A, check.B},
	levels: []history.Level{
		history.AsOf, history.AtLeast, history.Serializable, history.Strict,
		history.StrongSession, history.StrongSession, history.StrongSession,
	},
}

var catalogMix = mix{
	kinds: []history.Kind{
		history.CreateDomain, history.DropDomain, history.CreateTimeline, history.DropTimeline,
		history.CreateCollection, history.CreateCollection, history.DropCollection,
		history.CreateHold, history.DropHold, history.SetSince, history.Frontiers, history.Advance,
		history.Ts, history.Next,
	},
	timelines:   []string{"", check.Spare},
	collections: []string{check.Spare, check.Spare, check.Spare, check.A, check.B},
}

// draw chooses an operation whose timestamp, if it has one, is within `spread` of `near`.
func (m mix) draw(random *rand.Rand, near, spread int64) history.Op {
	op := history.Op{Kind: pick(random, m.kinds...)}
	ticks := near - spread + random.Int63n(2*spread)
	if ticks < 1 {
		ticks = 1
	}
	switch op.Kind {
	case history.Ts:
		op.Timelines = m.drawTimeline(random)
	case history.Next:
		op.Timelines, op.Arg = m.drawTimeline(random), 1+random.Int63n(4)
	case history.Finalize:
		op.Timelines, op.Arg = m.drawTimeline(random), ticks
	case history.Read:
		m.drawRead(random, &op, ticks)
	case history.Frontiers:
		op.Collections = []string{pick(random, m.collections...)}
	case history.Advance, history.SetSince:
		op.Collections, op.Arg = []string{pick(random, m.collections...)}, ticks
		if op.Kind == history.Advance && random.Intn(50) == 0 {
			op.Arg = history.Closed
		}
	case history.CreateTimeline, history.DropTimeline:
		op.Timelines = []string{check.Spare}
	case history.CreateCollection, history.CreateHold:
		op.Collections, op.Arg = []string{check.Spare}, ticks
	case history.DropCollection:
		op.Collections = []string{check.Spare}
	}
	return op
}

func (m mix) drawTimeline(random *rand.Rand) []string {
	if name := pick(random, m.timelines...); name != "" {
		return []string{name}
	}
	return nil
}

func (m mix) drawRead(random *rand.Rand, op *history.Op, ticks int64) {
	op.Collections = drawCollections(random)
	op.Level = pick(random, m.levels...)
	switch op.Level {
	case history.AsOf, history.AtLeast:
		op.Arg = ticks
	case history.StrongSession:
		op.Timelines = pick(random, []string{check.Fresh}, []string{check.Fast}, []string{check.Stale},
			[]string{check.Private}, []string{check.Fresh, check.Fast}, []string{check.Fast, check.Stale})
	}
}
