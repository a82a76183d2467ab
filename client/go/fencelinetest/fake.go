// Package fencelinetest lets you test code that takes locks, with no gateway and no Redis.
package fencelinetest

import (
	"sync"
	"testing"

	fenceline "fenceline.dev/client/go"
	"fenceline.dev/client/go/internal/standin"
)

// FakeLockClient is the real client, with its locks in memory. It keeps no other process out.
// Give its Client to the code under test. Leases run out and are renewed, also on the clock of [testing/synctest].
type FakeLockClient struct {
	*fenceline.Client
	world *world
}

// world is what a client and its rivals share.
type world struct {
	t       testing.TB
	gateway *gateway

	mu       sync.Mutex
	renewers []func(name string)
}

// NewFakeLockClient returns a client whose locks are all free. It is closed when the test ends.
func NewFakeLockClient(t testing.TB) *FakeLockClient {
	w := &world{t: t, gateway: &gateway{locks: map[string]*lock{}}}
	t.Cleanup(w.gateway.close)
	return w.newClient()
}

// Rival returns another client of the same locks, like another instance of the application.
func (f *FakeLockClient) Rival() *FakeLockClient { return f.world.newClient() }

// TakeAway ends every lease on a name. When it returns, their contexts are cancelled with
// [fenceline.ErrLost], and the lock is free or the next waiter's.
// It fails the test if nobody holds the name, since the test would then prove nothing.
func (f *FakeLockClient) TakeAway(name string) {
	w := f.world
	w.t.Helper()
	var revoked []*lease
	w.gateway.with(name, func(l *lock) {
		revoked = append(revoked, l.leases...)
		for _, each := range revoked {
			each.isEnding = true
		}
	})
	if revoked == nil {
		w.t.Errorf("fencelinetest: nobody holds %q", name)
	}
	// Holders are told before anybody else gets the lock, as they are with a real gateway.
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, renew := range w.renewers {
		renew(name)
	}
	w.gateway.with(name, func(l *lock) {
		for _, each := range revoked {
			each.deadline = l.now
		}
	})
}

func (w *world) newClient() *FakeLockClient {
	client, renew := standin.NewClient(w.gateway.open)
	fake := &FakeLockClient{client.(*fenceline.Client), w}
	w.t.Cleanup(func() { _ = fake.Close() })
	w.mu.Lock()
	defer w.mu.Unlock()
	w.renewers = append(w.renewers, renew)
	return fake
}
