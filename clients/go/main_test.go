package tideline_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tideline"
)

const patience = time.Minute

// TestMain gives the tests and the examples a node of their own, in TIDELINE_CONNECT.
func TestMain(m *testing.M) {
	binary := os.Getenv("TIDELINE_BINARY")
	if binary == "" {
		log.Fatal("set TIDELINE_BINARY to the path of the tideline program")
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TIDELINE_") {
			check(os.Unsetenv(name))
		}
	}
	folder := must(os.MkdirTemp("", "tideline"))
	defer os.RemoveAll(folder)
	address, release := reservePort()
	defer release()
	node := exec.Command(binary, "serve", "--data", folder+"/data", "--listen", address)
	node.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // if a test panics
	check(node.Start())
	defer node.Wait()
	defer node.Process.Kill()
	check(os.Setenv("TIDELINE_CONNECT", address))
	m.Run()
}

func listen(t *testing.T, serve func(net.Conn)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func open(t *testing.T) *tideline.Client { return openWithin(t.Context(), t, tideline.Config{}) }

// openWithin also checks, when the test ends, that Close leaves no goroutine.
func openWithin(ctx context.Context, t *testing.T, config tideline.Config) *tideline.Client {
	t.Cleanup(func() {
		eventually(t, "the client's goroutines to end", func() bool { return clientStacks() == "" })
	})
	client := must(tideline.Open(ctx, config))
	t.Cleanup(func() { client.Close() })
	return client
}

// clientStacks shows the goroutines that the package has started.
func clientStacks() (found string) {
	all := make([]byte, 16<<20)
	for stack := range strings.SplitSeq(string(all[:runtime.Stack(all, true)]), "\n\n") {
		if strings.Contains(stack, "created by tideline.") {
			found += stack + "\n\n"
		}
	}
	return found
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting for %s\n%s", what, clientStacks())
		}
	}
}

func wantError(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got %v, want %v", err, target)
		}
	}
}

func want[T comparable](t *testing.T, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("got %v, want %v", got, wanted)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// A fixture is a new domain and its one collection, which have the same name.
type fixture[D tideline.Kind] struct {
	*tideline.Domain[D]
	client     *tideline.Client
	name       string
	collection *tideline.Collections[D]
}

var fixtures atomic.Int64

func newFixture[D tideline.Kind](client *tideline.Client, typ, options string) fixture[D] {
	f := fixture[D]{client: client, name: fmt.Sprint("fixture_", fixtures.Add(1))}
	f.sql("CREATE TIME DOMAIN $ (TYPE " + typ + ")")
	f.sql("CREATE COLLECTION $ (TIME DOMAIN $, " + options + ")")
	f.Domain = must(tideline.OpenDomain[D](context.Background(), client, f.name))
	f.collection = f.Collections(f.name)
	return f
}

// elsewhere runs a statement in another session.
func (f fixture[D]) elsewhere(statement string) {
	f.client = must(tideline.Open(context.Background(), tideline.Config{}))
	defer f.client.Close()
	f.sql(statement)
}

// sql puts the fixture's name for each $.
func (f fixture[D]) sql(statement string) [][]any {
	return must(f.client.SQL(context.Background(), strings.ReplaceAll(statement, "$", f.name))).Rows
}
