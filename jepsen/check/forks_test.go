package check

import (
	"testing"

	"tideline/jepsen/history"
)

func TestForks(t *testing.T) {
	const former, present = 7, 9
	past := []history.Op{
		{Kind: history.Restart, Value: former},
		{Kind: history.Report, Arg: 20, Start: 1, End: 2},
		{Kind: history.Restart, Process: 1, Arg: 10, Value: present, Start: 4, End: 6},
	}
	read := func(branch int, lsn, id int64, ready bool, start int64) history.Op {
		return history.Op{
			Kind: history.ForkedRead, Process: branch, Arg: lsn, Value: id, Ready: ready, Start: start, End: 8,
		}
	}
	refused := func(lsn int64) history.Op {
		return history.Op{Kind: history.Report, Arg: lsn, Refusal: "domain_mismatch", Start: 7, End: 8}
	}
	for name, c := range map[string]struct {
		op    history.Op
		sound bool
	}{
		"ready at the fork":         {read(0, 10, present, true, 7), true},
		"not ready beyond it":       {read(1, 11, present, false, 7), true},
		"ready during the restart":  {read(0, 11, former, true, 5), true},
		"refused beyond it":         {refused(11), true},
		"not ready at the fork":     {read(1, 10, present, false, 7), false},
		"ready beyond it":           {read(1, 11, present, true, 7), false},
		"a former id beyond it":     {read(0, 11, present, false, 7), false},
		"answered with a former id": {read(0, 10, former, true, 7), false},
		"refused at the fork":       {refused(10), false},
		"restarted twice":           {history.Op{Kind: history.Restart, Process: 1, Value: 11}, false},
	} {
		if err := Forks(append(past[:len(past):len(past)], c.op)); (err == nil) != c.sound {
			t.Errorf("%s: %v", name, err)
		}
	}
}
