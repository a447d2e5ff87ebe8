// Command etcd drives an etcd cluster over gRPC, for the benchmarks in the folder above.
//
//	etcd leader ADDRESS...                   prints the leader, if all members agree and are level
//	etcd put ADDRESS...                      puts until one succeeds, and prints its revision
//	etcd load ADDRESS CONNECTIONS SECONDS    prints the puts a second, and its own share of a CPU
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	patience   = 30 * time.Second
	retryEvery = 5 * time.Millisecond
	// Fixed windows spare both sides gRPC's pings that estimate the bandwidth.
	windowBytes = 1 << 20
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func dial(address string) *grpc.ClientConn {
	return must(grpc.Dial(address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(), grpc.WithInitialWindowSize(windowBytes),
		grpc.WithInitialConnWindowSize(windowBytes)))
}

func request(key int) *pb.PutRequest {
	return &pb.PutRequest{Key: []byte(strconv.Itoa(key)), Value: []byte("12345678")}
}

func leader(addresses []string) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var first *pb.StatusResponse
	found := ""
	for _, address := range addresses {
		status := must(pb.NewMaintenanceClient(dial(address)).Status(ctx, &pb.StatusRequest{}))
		if first == nil {
			first = status
		}
		if status.Leader != first.Leader || status.RaftAppliedIndex != first.RaftAppliedIndex {
			log.Fatal("the members do not agree yet")
		}
		if status.Leader == status.Header.MemberId {
			found = address
		}
	}
	if found == "" {
		log.Fatal("no member leads")
	}
	fmt.Println(found)
}

// A put that was forwarded to a dead leader hangs for seconds, so no attempt waits for another.
func put(addresses []string) {
	var members []pb.KVClient
	for _, address := range addresses {
		members = append(members, pb.NewKVClient(dial(address)))
	}
	revisions := make(chan int64)
	deadline := time.After(patience)
	for attempt := 0; ; attempt++ {
		go func(member pb.KVClient) {
			if reply, err := member.Put(context.Background(), request(0)); err == nil {
				revisions <- reply.Header.Revision
			}
		}(members[attempt%len(members)])
		select {
		case revision := <-revisions:
			fmt.Println(revision)
			return
		case <-deadline:
			log.Fatalf("no put succeeded within %v", patience)
		case <-time.After(retryEvery):
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// Each connection has a key of its own, and one put under way.
func load(address string, connections int, length time.Duration) {
	clients := make([]pb.KVClient, connections)
	for key := range clients {
		clients[key] = pb.NewKVClient(dial(address))
		must(clients[key].Put(context.Background(), request(key)))
	}
	var puts atomic.Int64
	var group sync.WaitGroup
	started, cpuBefore := time.Now(), cpuTime()
	for key, client := range clients {
		group.Add(1)
		go func(client pb.KVClient, put *pb.PutRequest) {
			defer group.Done()
			for previous := int64(0); time.Since(started) < length; puts.Add(1) {
				revision := must(client.Put(context.Background(), put)).Header.Revision
				if revision <= previous {
					log.Fatalf("order violated: revision %d followed %d", revision, previous)
				}
				previous = revision
			}
		}(client, request(key))
	}
	group.Wait()
	elapsed := time.Since(started).Seconds()
	fmt.Println(float64(puts.Load())/elapsed, (cpuTime()-cpuBefore).Seconds()/elapsed)
}

func main() {
	log.SetFlags(0)
	// The client shares its CPUs with etcd, so it spends memory to save them.
	debug.SetGCPercent(1000)
	switch args := os.Args[1:]; {
	case len(args) > 1 && args[0] == "leader":
		leader(args[1:])
	case len(args) > 1 && args[0] == "put":
		put(args[1:])
	case len(args) == 4 && args[0] == "load":
		load(args[1], must(strconv.Atoi(args[2])), must(time.ParseDuration(args[3]+"s")))
	default:
		log.Fatal("usage: leader ADDRESS... | put ADDRESS... | load ADDRESS CONNECTIONS SECONDS")
	}
}
