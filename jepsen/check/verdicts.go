// Package check judges histories.
package check

import (
	"errors"
	"fmt"
	"sort"
	"sync"
)

// Violation is a broken promise. Any other error says only that a run has proved nothing.
type Violation struct{ text string }

func (v Violation) Error() string {
	return v.text
}

// Violated makes a Violation.
func Violated(format string, values ...any) error {
	return Violation{fmt.Sprintf(format, values...)}
}

// IsViolation says whether the error is, or wraps, a Violation.
func IsViolation(err error) bool {
	return errors.As(err, &Violation{})
}

// Verdict is what one check found, over all that it was given.
type Verdict struct {
	Name      string
	Histories int
	Size      int   // their operations
	Failure   error // the first
}

// Word sums the verdict up.
func (v Verdict) Word() string {
	switch {
	case v.Failure == nil:
		return "ok"
	case IsViolation(v.Failure):
		return "VIOLATED"
	case errors.Is(v.Failure, ErrInconclusive):
		return "INCONCLUSIVE"
	}
	return "FAILED"
}

// Extent says how much was checked, if the check is of histories.
func (v Verdict) Extent() string {
	if v.Size == 0 {
		return ""
	}
	return fmt.Sprintf("operations: %d, histories: %d", v.Size, v.Histories)
}

// Verdicts collects them from any goroutine.
type Verdicts struct {
	OnFailure func()

	mutex sync.Mutex
	list  []Verdict
}

// Add notes the result of one check of `size` operations.
func (v *Verdicts) Add(name string, size int, failure error) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	i := 0
	for i < len(v.list) && v.list[i].Name != name {
		i++
	}
	if i == len(v.list) {
		v.list = append(v.list, Verdict{Name: name})
	}
	v.list[i].Histories++
	v.list[i].Size += size
	if failure != nil && v.list[i].Failure == nil {
		v.list[i].Failure = failure
		v.OnFailure()
	}
}

// List returns them by name.
func (v *Verdicts) List() []Verdict {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	list := append([]Verdict{}, v.list...)
	sort.Slice(list, func(i, j int) bool { return list[i].Name < list[j].Name })
	return list
}
