package check

import "tideline/jepsen/history"

// step says whether the operation can happen in the state, and what state follows.
//
// Nobody knows a leader's clock, so in a clock domain G may rise at any moment. The model raises it
// no further than the reply requires, which leaves every later history possible that truly is.
func step(before state, op *history.Op) (state, bool) {
	rises := []int64{before.g}
	if before.clock && op.Kind == history.SetSince && !isRefused(op) {
		rises[0] = max(before.g, op.Arg)
	} else if before.clock && op.Error == "" {
		rises = append(rises, op.Value-1, op.Value, op.Value+Staleness)
	}
	for _, g := range rises {
		after := before
		after.g = g
		if g >= before.g && after.perform(op) {
			return after, true
		}
	}
	return before, false
}

func isRefused(op *history.Op) bool {
	return op.Error != "" && !history.IsUnknown(op.Error)
}

func (s *state) perform(op *history.Op) bool {
	refusals := s.refusals(op)
	switch {
	case isRefused(op):
		return refusals[op.Error] || s.mayRefuse(op)
	case len(refusals) > 0:
		return op.Error != ""
	}
	expected := s.apply(op)
	return op.Error != "" || expected == answer{op.Value, op.Upper, op.Ready}
}

// refusals gives the errors that apply. If any does, the call must fail with one of them.
func (s *state) refusals(op *history.Op) map[string]bool {
	codes := map[string]bool{}
	refuse := func(code string, applies bool) {
		if applies {
			codes[code] = true
		}
	}
	exists, creates := s.subject(op)
	refuse("duplicate_object", creates && exists)
	refuse("unknown_object", !creates && !exists)
	since, _ := s.bounds(op.Collections)
	held := s.holdExists && len(op.Collections) > 0 && op.Collections[0] == Spare
	switch op.Kind {
	case history.Next:
		for _, name := range op.Timelines {
			refuse("too_far_ahead", !s.clock && s.timeline(name, op.Process).last > s.g)
		}
	case history.Read:
		refuse("compacted", op.Level == history.AsOf && op.Arg < since)
	case history.SetSince:
		refuse("invalid_argument", op.Arg < since)
		refuse("too_far_ahead", op.Arg > s.g)
		refuse("in_use", held && op.Arg > s.holdAt)
	case history.CreateHold:
		refuse("unknown_object", !s.collection(Spare).exists)
		refuse("compacted", op.Arg < since)
	case history.DropCollection:
		refuse("in_use", held)
	}
	return codes
}

// subject says whether what the operation names exists, and whether it is to be created.
func (s *state) subject(op *history.Op) (exists, creates bool) {
	switch op.Kind {
	case history.CreateDomain, history.DropDomain:
		return s.spareDomain, op.Kind == history.CreateDomain
	case history.CreateHold, history.DropHold:
		return s.holdExists, op.Kind == history.CreateHold
	}
	exists = true
	for _, name := range op.Timelines {
		exists = exists && s.timeline(name, op.Process).exists
	}
	for _, name := range op.Collections {
		exists = exists && s.collection(name).exists
	}
	return exists, op.Kind == history.CreateTimeline || op.Kind == history.CreateCollection
}

// mayRefuse allows the errors that depend on what the model cannot know: the leader's clock, and
// whether it still waits for sessions of the leader before it.
func (s *state) mayRefuse(op *history.Op) bool {
	since, _ := s.bounds(op.Collections)
	return op.Kind == history.Finalize && op.Error == "too_far_ahead" && s.clock && op.Arg > s.g ||
		op.Kind == history.SetSince && op.Error == "in_use" && op.Arg > since
}

type answer struct {
	value, upper int64
	ready        bool
}

func (s *state) apply(op *history.Op) answer {
	switch op.Kind {
	case history.Ts:
		if len(op.Timelines) == 0 {
			return answer{value: s.g}
		}
		return answer{value: s.selectInSession(op, 0, history.Closed)}
	case history.Next:
		return answer{value: s.next(op)}
	case history.Finalize:
		s.finalize(op)
	case history.Read:
		return s.read(op)
	case history.Advance:
		c := s.collection(op.Collections[0])
		if op.Arg < c.upper {
			return answer{value: c.since, upper: c.upper}
		}
		c.upper = op.Arg
	case history.Frontiers:
		since, upper := s.bounds(op.Collections)
		return answer{value: since, upper: upper}
	default:
		s.define(op)
	}
	return answer{}
}

func (s *state) define(op *history.Op) {
	switch op.Kind {
	case history.SetSince:
		s.collection(op.Collections[0]).since = op.Arg
	case history.CreateDomain, history.DropDomain:
		s.spareDomain = op.Kind == history.CreateDomain
	case history.CreateTimeline:
		*s.timeline(Spare, 0) = timeline{exists: true, fresh: true}
	case history.DropTimeline:
		*s.timeline(Spare, 0) = timeline{}
	case history.CreateCollection:
		*s.collection(Spare) = collection{exists: true, upper: op.Arg}
	case history.DropCollection:
		*s.collection(Spare) = collection{}
	case history.CreateHold:
		s.holdExists, s.holdAt = true, op.Arg
	case history.DropHold:
		s.holdExists, s.holdAt = false, 0
	default:
		panic("the model lacks " + op.Kind)
	}
}

func (s *state) next(op *history.Op) int64 {
	for _, name := range op.Timelines {
		s.g = max(s.g, s.timeline(name, op.Process).last) // a clock waits for it
	}
	first := s.g + 1
	s.g += op.Arg
	s.settle(op, s.g)
	return first
}

func (s *state) finalize(op *history.Op) {
	if len(op.Timelines) == 0 {
		s.g = max(s.g, op.Arg)
	}
	for _, name := range op.Timelines {
		t := s.timeline(name, op.Process)
		t.last = max(t.last, op.Arg)
	}
}

func (s *state) read(op *history.Op) answer {
	since, upper := s.bounds(op.Collections)
	ts := s.g
	switch op.Level {
	case history.AsOf, history.AtLeast:
		ts = max(since, op.Arg)
	case history.Serializable:
		if upper != history.Closed {
			ts = max(since, upper-1)
		}
	case history.StrongSession:
		ts = s.selectInSession(op, since, upper)
	}
	return answer{value: ts, ready: ts < upper && (op.Level != history.StrongSession || ts <= s.g)}
}

func (s *state) selectInSession(op *history.Op, since, upper int64) int64 {
	ts := since
	for _, name := range op.Timelines {
		t := s.timeline(name, op.Process)
		ts = max(ts, s.wish(t, upper))
		if t.vague && op.Value <= s.g {
			ts = max(ts, op.Value)
		}
	}
	s.settle(op, ts)
	return ts
}

// settle finalizes the operation's timelines at the timestamp that it chose.
func (s *state) settle(op *history.Op, ts int64) {
	unknown := op.Error != ""
	vague := s.clock
	for _, name := range op.Timelines {
		vague = vague || s.timeline(name, op.Process).vague
	}
	for _, name := range op.Timelines {
		t := s.timeline(name, op.Process)
		if unknown && name == Private {
			t.vague = true // Resuming may undo this move and keep that of G.
		} else {
			t.last, t.vague = ts, unknown && vague
		}
	}
}
