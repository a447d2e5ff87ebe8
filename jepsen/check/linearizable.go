package check

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/anishathalye/porcupine"

	"tideline/jepsen/history"
)

// ErrInconclusive says that a check ran out of time.
var ErrInconclusive = errors.New("the search for a linearization ran out of time")

// Linearizable checks the history of one fresh domain against the model. If it is not linearizable
// and `drawing` is not empty, Porcupine's view of it goes to that HTML file.
func Linearizable(ops []history.Op, clock bool, patience time.Duration, drawing string) error {
	model := porcupine.Model{
		Init: func() any { return initialState(clock) },
		Step: func(before, op, _ any) (bool, any) {
			after, possible := step(before.(state), op.(*history.Op))
			return possible, after
		},
		DescribeOperation: func(op, _ any) string { return op.(*history.Op).String() },
		DescribeState:     func(s any) string { return fmt.Sprintf("%+v", s) },
	}
	operations := operationsOf(ops)
	result, info := porcupine.CheckOperationsVerbose(model, operations, patience)
	switch result {
	case porcupine.Ok:
		return nil
	case porcupine.Unknown:
		return fmt.Errorf("domain %s: %w", ops[0].Domain, ErrInconclusive)
	}
	violation := Violated("no order of the calls explains %v", firstUnexplained(operations, info))
	if drawing == "" {
		return violation
	}
	if err := porcupine.VisualizePath(model, info, drawing); err != nil {
		return fmt.Errorf("%w (%v)", violation, err)
	}
	return fmt.Errorf("%w; see %s", violation, drawing)
}

// IsOpen says whether the call may yet change the state. Each such call doubles the search.
func IsOpen(op history.Op) bool {
	onlyLooks := op.Kind == history.Frontiers ||
		(op.Kind == history.Ts || op.Kind == history.Read) && len(op.Timelines) == 0
	return history.IsUnknown(op.Error) && !onlyLooks
}

// HasOpenTry says whether an earlier try of the call may have changed the state as well.
func HasOpenTry(op history.Op) bool {
	return op.Repeated && IsOpen(earlierTry(op))
}

func earlierTry(op history.Op) history.Op {
	op.Error, op.Value, op.Upper, op.Ready = history.Disconnected, 0, 0, false
	return op
}

// An open call never returns, so it can come last, which is the same as never having happened.
func operationsOf(ops []history.Op) []porcupine.Operation {
	var operations []porcupine.Operation
	for i := range ops {
		op := &ops[i]
		if HasOpenTry(*op) {
			try := earlierTry(*op)
			operations = append(operations,
				porcupine.Operation{ClientId: op.Process, Input: &try, Call: op.Start, Return: math.MaxInt64})
		}
		operation := porcupine.Operation{ClientId: op.Process, Input: op, Call: op.Start, Return: op.End}
		if IsOpen(*op) {
			operation.Return = math.MaxInt64
		} else if history.IsTransient(op.Error) {
			continue
		}
		operations = append(operations, operation)
	}
	return operations
}

// firstUnexplained is the earliest call to return that the longest linearization leaves out.
func firstUnexplained(operations []porcupine.Operation, info porcupine.LinearizationInfo) any {
	var longest []int
	for _, linearization := range info.PartialLinearizations()[0] {
		if len(linearization) > len(longest) {
			longest = linearization
		}
	}
	explained := map[int]bool{}
	for _, i := range longest {
		explained[i] = true
	}
	first := porcupine.Operation{Return: math.MaxInt64}
	for i, operation := range operations {
		if !explained[i] && operation.Return <= first.Return {
			first = operation
		}
	}
	return first.Input
}
