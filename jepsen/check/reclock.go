package check

import (
	"sort"

	"tideline/jepsen/history"
)

// Reclocking checks the bindings of one pair of domains, and the reclocks between them. The target
// has one collection, which began with the upper 1. Every advance, and every binding that is meant
// to succeed, must be there from when it was sent, and no two of those may share a target.
func Reclocking(ops []history.Op) error {
	sent := map[int64]history.Op{} // by target
	var made, answers []history.Op
	advances := []point{{value: 1}}
	for _, op := range ops {
		switch {
		case op.Kind == history.Advance:
			advances = append(advances, point{at: op.Start, value: op.Arg})
		case op.Kind == history.Reclock && op.Error == "":
			answers = append(answers, op)
		case op.Kind == history.Bind && op.Error == "":
			made = append(made, op)
		}
		if _, known := sent[op.Value]; op.Kind == history.Bind && !known {
			sent[op.Value] = op
		}
	}
	for _, answer := range answers {
		binding, known := sent[answer.Value]
		if !known || binding.Start > answer.End || binding.Arg <= answer.Arg {
			return Violated("no binding that was sent gives this answer: %v", answer)
		}
		made = append(made, binding) // An answer acknowledges it too.
	}
	sort.Slice(made, func(i, j int) bool { return made[i].Arg < made[j].Arg })
	for i := 1; i < len(made); i++ {
		lower, higher := made[i-1], made[i]
		if higher.Value < lower.Value || (higher.Value == lower.Value) != (higher.Arg == lower.Arg) {
			return Violated("two bindings do not rise on both sides: %v, and %v", lower, higher)
		}
	}
	return firstOrFolded(answers, made, peaksOf(advances))
}

// firstOrFolded requires each answer to be the first binding above it, or else one that a since may
// have reached. After that, every binding below is folded for good. So answers are monotonic in
// their argument, and stable apart from folding.
func firstOrFolded(answers, bindings []history.Op, uppers peaks) error {
	var folded []point
	for i, answer := range answers {
		first := bindings[sort.Search(len(bindings), func(i int) bool { return bindings[i].Arg > answer.Arg })]
		if answer.Value == first.Value {
			continue
		}
		if answer.Value >= uppers.before(answer.End).value {
			return Violated("a binding was lost, or folded above the since: %v, despite %v", answer, first)
		}
		folded = append(folded, point{answer.End, answer.Value, i})
	}
	folds := peaksOf(folded)
	for _, answer := range answers {
		if fold := folds.before(answer.Start); answer.Value < fold.value {
			return Violated("a reclock went back: %v, after %v", answer, answers[fold.index])
		}
	}
	return nil
}
