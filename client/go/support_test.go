package fenceline

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"fenceline.dev/client/go/internal/testbed"
)

// The tests share these, and disturb only their own links to them. Each test's lock has the test's name.
var (
	redis         = sync.OnceValue(func() testbed.Object { return testbed.Root.Call("redis") })
	firstGateway  = sync.OnceValue(func() testbed.Object { return testbed.Gateway(redis()) })
	secondGateway = sync.OnceValue(func() testbed.Object { return testbed.Gateway(redis()) })
)

func TestMain(m *testing.M) {
	for _, each := range os.Environ() {
		if name, _, _ := strings.Cut(each, "="); strings.HasPrefix(name, "FENCELINE_") && !strings.HasPrefix(name, "FENCELINE_TEST_") {
			os.Unsetenv(name)
		}
	}
	m.Run()
}

func open(t *testing.T, config Config) *Client {
	t.Helper()
	client, err := NewClient(config)
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// directClient has the first gateway's address.
func directClient(t *testing.T) *Client {
	return open(t, Config{Addresses: []string{firstGateway().Address()}})
}

// linkedClient reaches the first gateway through a link that can fail.
func linkedClient(t *testing.T, config Config) (*Client, testbed.Object) {
	link := testbed.Root.Call("proxy", firstGateway().Address())
	config.Addresses = []string{link.Address()}
	return open(t, config), link
}

func take(t *testing.T, client *Client, name string, options ...Option) *Lease {
	t.Helper()
	lease, err := client.Acquire(t.Context(), name, options...)
	must(t, err)
	t.Cleanup(func() { lease.Release(t.Context()) })
	return lease
}

func inspect(t *testing.T, client *Client, name string) LockInfo {
	t.Helper()
	lock, err := client.Inspect(t.Context(), name)
	must(t, err)
	return lock
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got the error %v, want one that matches %v", err, target)
		}
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

const patience = 20 * time.Second

func until(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for start := time.Now(); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}
