package workload

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// journal is a history that grows while it is checked.
type journal[T any] struct {
	mutex   sync.Mutex
	entries []T
}

func (j *journal[T]) add(entries ...T) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.entries = append(j.entries, entries...)
}

func (j *journal[T]) snapshot() []T {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.entries
}

// judge checks the journal whenever it has grown by a quarter, so that a violation ends the run
// early. The function that it returns stops that, and gives the verdict on the whole.
func (j *journal[T]) judge(l *lane, d domain, name string, check func([]T) error) (finish func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var judging group
	judging.start(func() {
		var err error
		checked := 0
		for more := true; more && err == nil; {
			more = sleep(ctx, 300*time.Millisecond)
			if entries := j.snapshot(); !more || len(entries) > checked+checked/4 {
				checked, err = len(entries), check(entries)
			}
		}
		if err != nil {
			err = fmt.Errorf("domain %s: %w", d.name, err)
		}
		l.Verdicts.Add(l.workload.Name+": "+name, checked, err)
	})
	return func() {
		cancel()
		judging.Wait()
	}
}
