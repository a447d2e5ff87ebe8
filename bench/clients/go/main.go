// Rate measures how many write timestamps a second the Go client gives to concurrent callers.
//
//	rate ADDRESSES TIMELINE CALLERS SECONDS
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
	const usage = "usage: rate ADDRESSES TIMELINE CALLERS SECONDS"
	if len(os.Args) != 5 {
		log.Fatal(usage)
	}
	callers, callersErr := strconv.Atoi(os.Args[3])
	seconds, secondsErr := strconv.ParseFloat(os.Args[4], 64)
	if callersErr != nil || secondsErr != nil || callers < 1 || !(seconds > 0) {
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
			calls.Add(loop(running, timeline))
		}()
	}
	group.Wait()
	fmt.Printf("{\"calls\": %d, \"seconds\": %f}\n", calls.Load(), time.Since(began).Seconds())
}

// loop has a context of its own, as each request in a server would.
func loop(running context.Context, timeline *tideline.Timeline[tideline.Any]) (calls int64) {
	ctx, cancel := context.WithCancel(running)
	defer cancel()
	for last := (tideline.Timestamp[tideline.Any]{}); ; calls++ {
		ts, err := timeline.Next(ctx, 1)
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
