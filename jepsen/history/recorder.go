package history

import (
	"compress/gzip"
	"fmt"
	"os"
	"sync"
	"time"
)

// BucketWidth is the resolution of latency over time.
const BucketWidth = 100 * time.Millisecond

// Bucket sums up the operations that ended in one span of time. A batch is one operation.
type Bucket struct {
	Answered, Interrupted int
	Total, Slowest        time.Duration // of those answered
}

// Merge adds another bucket to this one.
func (b *Bucket) Merge(other Bucket) {
	b.Answered += other.Answered
	b.Interrupted += other.Interrupted
	b.Total += other.Total
	if other.Slowest > b.Slowest {
		b.Slowest = other.Slowest
	}
}

// Tally sums up one workload.
type Tally struct {
	Succeeded, Refused, Unknown int
	Buckets                     []Bucket
}

// Event is a fault, from when it was caused until it was healed.
type Event struct {
	Fault     string
	Detail    string
	Start     int64
	End       int64
	Confirmed bool // its effect was seen
}

type activity struct {
	lane string
	kind Kind
}

// Recorder streams a history to a file of gzipped JSON lines, and keeps only totals.
type Recorder struct {
	Origin int64 // when the run began

	// Read these only after Close.
	Tallies map[string]*Tally // by workload
	Events  []Event

	mutex  sync.Mutex
	latest map[activity]int64
	file   *os.File
	packer *gzip.Writer
}

// NewRecorder creates the file.
func NewRecorder(path string) (*Recorder, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	r := &Recorder{
		Origin: Now(), Tallies: map[string]*Tally{}, latest: map[activity]int64{},
		file: file, packer: gzip.NewWriter(file),
	}
	fmt.Fprintf(r.packer, "{\"version\":1,\"origin\":%d}\n", r.Origin)
	return r, nil
}

// Record adds an operation of one lane of a workload.
func (r *Recorder) Record(workload, lane string, op Op) {
	line := op.String()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	fmt.Fprintln(r.packer, line)
	if op.Succeeded() > 0 {
		r.latest[activity{lane, op.Kind}] = op.Start
	}
	if r.Tallies[workload] == nil {
		r.Tallies[workload] = &Tally{}
	}
	if op.Kind.IsCall() {
		r.Tallies[workload].add(op, int((op.End-r.Origin)/int64(BucketWidth)))
	}
}

func (t *Tally) add(op Op, bucket int) {
	for len(t.Buckets) <= bucket {
		t.Buckets = append(t.Buckets, Bucket{})
	}
	t.Succeeded += op.Succeeded()
	if IsUnknown(op.Error) {
		t.Unknown++
		t.Buckets[bucket].Interrupted++
	} else if op.Error != "" {
		t.Refused++
	}
	if !IsTransient(op.Error) {
		latency := time.Duration(op.End - op.Start)
		t.Buckets[bucket].Merge(Bucket{Answered: 1, Total: latency, Slowest: latency})
	}
}

// SucceededSince says whether the lane has completed such an operation that began after `start`.
func (r *Recorder) SucceededSince(lane string, kind Kind, start int64) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.latest[activity{lane, kind}] > start
}

// RecordFault adds a fault.
func (r *Recorder) RecordFault(event Event) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.Events = append(r.Events, event)
	fmt.Fprintf(r.packer, "{\"fault\":%q,\"detail\":%q,\"start\":%d,\"end\":%d,\"confirmed\":%t}\n",
		event.Fault, event.Detail, event.Start, event.End, event.Confirmed)
}

// Close reports any write that failed, since gzip remembers the first.
func (r *Recorder) Close() error {
	err := r.packer.Close()
	if closeErr := r.file.Close(); err == nil {
		err = closeErr
	}
	return err
}
