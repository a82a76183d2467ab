// The driver of the Go client.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	fenceline "fenceline.dev/client/go"
	"fenceline.dev/client/go/fencelinetest"
)

type hold interface {
	Remaining() time.Duration
	Renew(context.Context) error
	ReleaseWithCooldown(context.Context, time.Duration) error
}

// task is what later requests can refer to, by the id of the request that made it.
type task struct {
	id     int
	ctx    context.Context
	cancel context.CancelFunc
	finish chan bool
	ended  chan struct{} // Of a candidacy.

	mu     sync.Mutex
	client *fenceline.Client
	hold   hold
	term   *fenceline.Term
}

// endlessTest lets a fake live as long as the process.
type endlessTest struct{ testing.TB }

func (endlessTest) Cleanup(func()) {}

var (
	output sync.Mutex
	fakes  sync.Map
)

func main() {
	tasks := map[int]*task{0: {}}
	for input := json.NewDecoder(os.Stdin); ; {
		var r request
		if input.Decode(&r) != nil {
			return
		}
		t := &task{id: r.ID, finish: make(chan bool, 1), ended: make(chan struct{})}
		t.ctx, t.cancel = context.WithCancel(context.Background())
		if r.Hold == 0 {
			tasks[r.ID] = t
		}
		subject := tasks[r.Client+r.Hold]
		go func() {
			if result, err := t.run(r, subject); err != nil {
				t.report("error", failureOf(err))
			} else {
				t.report("result", result)
			}
		}()
	}
}

func (t *task) report(kind string, value any) {
	output.Lock()
	defer output.Unlock()
	_ = json.NewEncoder(os.Stdout).Encode(object{"id": t.id, kind: value})
}

func (t *task) set(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

func (t *task) run(r request, subject *task) (any, error) {
	subject.mu.Lock()
	ctx, client, held := t.ctx, subject.client, subject.hold
	subject.mu.Unlock()
	switch r.Op {
	case "open":
		client, err := open(r)
		t.set(func() { t.client = client })
		return nil, err
	case "close":
		return nil, client.Close()
	case "acquire":
		return t.granted(client.Acquire(ctx, r.Name, r.options()...))
	case "tryAcquire":
		lease, err := client.TryAcquire(ctx, r.Name, r.options()...)
		if errors.Is(err, fenceline.ErrBusy) {
			return nil, nil
		}
		return t.granted(lease, err)
	case "acquireAll":
		group, err := client.AcquireAll(ctx, r.Names, r.options()...)
		if err != nil {
			return nil, err
		}
		t.watch(group, group.Context())
		var grants []object
		for _, lease := range group.Leases() {
			grants = append(grants, grantOf(group.Lease(lease.Name())))
		}
		return grants, nil
	case "withLock":
		return "done", client.WithLock(ctx, r.Name, t.work, r.options()...)
	case "finish":
		select {
		case subject.finish <- r.Fail:
		default:
		}
	case "stand":
		go t.stand(client, r)
	case "resign":
		subject.cancel()
		<-subject.ended
	case "cancel":
		subject.cancel()
	case "renew":
		return nil, held.Renew(ctx)
	case "release":
		if err := held.ReleaseWithCooldown(ctx, millis(r.CooldownMs)); !errors.Is(err, fenceline.ErrLost) {
			return true, err
		}
		return false, nil
	case "remaining":
		return held.Remaining().Milliseconds(), nil
	case "inspect":
		lock, err := client.Inspect(ctx, r.Name)
		return lockOf(lock), err
	case "list":
		names := []string{}
		for lock, err := range client.List(ctx, r.Prefix) {
			if err != nil {
				return nil, err
			}
			names = append(names, lock.Name)
		}
		return names, nil
	case "forceRelease":
		return client.ForceRelease(ctx, r.Name, fenceline.Revocation{FencingToken: r.FencingToken, Immediate: r.Immediate})
	}
	return nil, nil
}

func open(r request) (*fenceline.Client, error) {
	if r.FakeGroup != "" {
		first, _ := fakes.LoadOrStore(r.FakeGroup, fencelinetest.NewFakeLockClient(endlessTest{}))
		return first.(*fencelinetest.FakeLockClient).Rival().Client, nil
	}
	return fenceline.NewClient(fenceline.Config{
		Addresses: r.Address, Token: r.Token, RetryTime: millis(r.RetryMs),
		CAFile: r.CAFile, CertFile: r.CertFile, KeyFile: r.KeyFile,
	})
}

func (t *task) granted(lease *fenceline.Lease, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	t.watch(lease, lease.Context())
	return grantOf(lease), nil
}

func (t *task) watch(held hold, ctx context.Context) {
	t.set(func() { t.hold = held })
	context.AfterFunc(ctx, func() {
		if cause := context.Cause(ctx); !errors.Is(cause, fenceline.ErrReleased) {
			t.report("lost", failureOf(cause))
		}
	})
}

func (t *task) work(ctx context.Context, lease *fenceline.Lease) error {
	t.watch(lease, ctx)
	t.report("working", grantOf(lease))
	if <-t.finish {
		return errWorkFailed
	}
	return nil
}

func (t *task) stand(client *fenceline.Client, r request) {
	defer close(t.ended)
	call := func(inner string) {
		switch inner {
		case "":
			return
		case "resign":
			t.cancel()
		case "release":
			t.set(func() { t.term.StepDown() })
		case "close":
			_ = client.Close()
		}
		t.report("event", inner)
	}
	_ = client.RunElection(t.ctx, r.Name, fenceline.LeaderCallbacks{
		OnStartedLeading: func(_ context.Context, term *fenceline.Term) {
			t.set(func() { t.term = term })
			t.report("event", "elected")
			<-t.finish
			call(r.OnElected)
		},
		OnStoppedLeading: func(cause error) {
			t.report("event", failureOf(cause)["code"])
			call(r.OnLost)
		},
	}, r.options()...)
}
