// Jepsen runs a real Tideline cluster under faults, and checks what its clients were told.
// scripts/jepsen builds and runs it, and docs/jepsen.md describes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"tideline/jepsen/cluster"
)

// Set for the copy of this program that runs among the namespaces, to their prefix.
const namespacesVariable = "TIDELINE_JEPSEN_NAMESPACES"

func main() {
	o, err := parseOptions()
	if err != nil {
		fmt.Fprintln(os.Stderr, "jepsen:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = runOnNetwork(ctx, o)
	stop()
	if err != nil {
		if !errors.As(err, new(*exec.ExitError)) {
			fmt.Fprintln(os.Stderr, "jepsen:", err)
		}
		os.Exit(1)
	}
}

func runOnNetwork(ctx context.Context, o options) error {
	if o.network == "proxy" {
		proxies, err := cluster.NewProxies(o.nodes)
		if err != nil {
			return err
		}
		defer proxies.Close()
		return run(ctx, o, proxies)
	}
	if prefix := os.Getenv(namespacesVariable); prefix != "" {
		return run(ctx, o, &cluster.Namespaces{Prefix: prefix, Size: o.nodes})
	}
	namespaces, err := cluster.NewNamespaces(o.nodes)
	if err != nil {
		return err
	}
	defer namespaces.Close()
	return rerunInHub(ctx, namespaces)
}

func rerunInHub(ctx context.Context, namespaces *cluster.Namespaces) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	inner := exec.Command("ip", append([]string{"netns", "exec", namespaces.Hub(), self}, os.Args[1:]...)...)
	inner.Env = append(os.Environ(), namespacesVariable+"="+namespaces.Prefix)
	inner.Stdout, inner.Stderr = os.Stdout, os.Stderr
	if err := inner.Start(); err != nil {
		return err
	}
	go func() {
		<-ctx.Done()
		inner.Process.Signal(syscall.SIGTERM)
	}()
	return inner.Wait()
}
