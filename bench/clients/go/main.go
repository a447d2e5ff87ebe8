// Rate measures how many write timestamps a second the Go client gives to concurrent callers.
//
//	rate ADDRESSES TIMELINE CALLERS SECONDS [DEPTH]
//
// Each caller is a goroutine. With DEPTH, each keeps so many calls under way.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"tideline"
)

func main() {
	log.SetFlags(0)
	const usage = "usage: rate ADDRESSES TIMELINE CALLERS SECONDS [DEPTH]"
	if len(os.Args) != 5 && len(os.Args) != 6 {
		log.Fatal(usage)
	}
	callers, callersErr := strconv.Atoi(os.Args[3])
	seconds, secondsErr := strconv.ParseFloat(os.Args[4], 64)
	depth, depthErr := strconv.Atoi(append(os.Args, "1")[5])
	if errors.Join(callersErr, secondsErr, depthErr) != nil ||
		callers < 1 || depth < 1 || !(seconds > 0) {
		log.Fatal(usage)
	}
	client, err := tideline.Open(context.Background(), tideline.Config{Addresses: os.Args[1]})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	timeline := client.Untyped().Timeline(os.Args[2])

	running, stop := context.WithCancel(context.Background())
	began := time.Now()
	time.AfterFunc(time.Duration(seconds*float64(time.Second)), stop)
	var calls atomic.Int64
	var group sync.WaitGroup
	for range callers {
		group.Add(1)
		go func() {
			defer group.Done()
			calls.Add(loop(running, timeline, depth))
		}()
	}
	group.Wait()
	fmt.Printf("{\"calls\": %d, \"seconds\": %f}\n", calls.Load(), time.Since(began).Seconds())
}

// loop has a context of its own, as each request in a server would.
func loop(ctx context.Context, timeline *tideline.Timeline[tideline.Any], depth int) (calls int64) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	next := func() (tideline.Timestamp[tideline.Any], error) { return timeline.Next(ctx, 1) }
	if depth > 1 {
		pending, oldest := make([]tideline.Pending[tideline.Any], depth), 0
		for i := range pending {
			pending[i] = timeline.StartNext(ctx, 1)
		}
		next = func() (tideline.Timestamp[tideline.Any], error) {
			ts, err := pending[oldest].Wait()
			pending[oldest] = timeline.StartNext(ctx, 1)
			oldest = (oldest + 1) % depth
			return ts, err
		}
	}
	for last := (tideline.Timestamp[tideline.Any]{}); ; calls++ {
		ts, err := next()
		if errors.Is(err, context.Canceled) {
			return calls
		} else if err != nil {
			log.Fatal(err)
		}
		if calls > 0 {
			if order, err := ts.Compare(last); err != nil || order <= 0 {
				log.Fatalf("%v came after %v", ts, last)
			}
		}
		last = ts
	}
}
