package fenceline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"fenceline.dev/client/go/internal/testbed"
)

func TestAPanicInTheWorkReleasesTheLock(t *testing.T) {
	t.Parallel()
	client := directClient(t)
	defer func() {
		wantEqual(t, "the panic", recover(), any("out of paper"))
		wantEqual(t, "holders", inspect(t, client, t.Name()).HolderCount, 0)
	}()
	client.WithLock(t.Context(), t.Name(), func(context.Context, *Lease) error { panic("out of paper") })
}

func TestWorkKeepsItsLockAfterItsCallerHasCancelled(t *testing.T) {
	t.Parallel()
	client := directClient(t)
	type key struct{}
	ctx, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, "trace"))
	err := client.WithLock(ctx, t.Name(), func(ctx context.Context, lease *Lease) error {
		cancel()
		until(t, "the lease to outlast its TTL", func() bool { return inspect(t, client, t.Name()).Holders[0].Held > 2*time.Second })
		must(t, lease.Context().Err())
		wantEqual(t, "a value", lease.Context().Value(key{}), any("trace"))
		return ctx.Err()
	}, TTL(2*time.Second))
	wantEqual(t, "the error", err, context.Canceled)
	wantEqual(t, "holders", inspect(t, client, t.Name()).HolderCount, 0)
}

func TestALossCancelsTheWorkAndKeepsItsError(t *testing.T) {
	t.Parallel()
	client, ownError := directClient(t), errors.New("the sale failed")
	err := client.WithLock(t.Context(), t.Name(), func(ctx context.Context, lease *Lease) error {
		child, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		_, err := client.ForceRelease(ctx, t.Name(), Revocation{FencingToken: lease.FencingToken()})
		must(t, err)
		wantError(t, lease.Renew(ctx), ErrLost)
		wantError(t, context.Cause(child), ErrLost)
		return ownError
	})
	wantError(t, err, ErrLost, ownError)
}

func TestAContextEndsWithItsLeaseThoughNoTimerHasFired(t *testing.T) {
	t.Parallel()
	client := directClient(t)
	lease := take(t, client, t.Name(), TTL(time.Second), NoRenewal())
	lease.timer.Stop() // As just after a pause of the process.
	take(t, client, t.Name())
	wantError(t, context.Cause(lease.Context()), ErrLost)
}

func TestAReleaseWorksWithAContextThatHasEnded(t *testing.T) {
	t.Parallel()
	client := directClient(t)
	expired, cancel := context.WithTimeout(t.Context(), -time.Second)
	defer cancel()
	must(t, take(t, client, t.Name()).Release(expired))
	lease := take(t, client, t.Name(), Wait(0))
	must(t, lease.Release(lease.Context()))
	wantError(t, context.Cause(lease.Context()), ErrReleased)
	wantEqual(t, "holders", inspect(t, client, t.Name()).HolderCount, 0)
}

func TestAReleaseThatFailedIsSentAgain(t *testing.T) {
	t.Parallel()
	client, link := linkedClient(t, Config{RetryTime: 500 * time.Millisecond})
	lease, observer := take(t, client, t.Name(), TTL(time.Hour)), directClient(t)
	link.Call("refuse")
	wantError(t, lease.Release(t.Context()), ErrUnavailable)
	// The first try in the background fails too.
	_, err := client.Inspect(t.Context(), t.Name())
	wantError(t, err, ErrUnavailable)
	link.Call("heal")
	until(t, "the release", func() bool { return inspect(t, observer, t.Name()).HolderCount == 0 })
}

func TestADeadlineEndsTheWaitAndNamesAnOutage(t *testing.T) {
	t.Parallel()
	client, link := linkedClient(t, Config{})
	take(t, directClient(t), t.Name())
	inspect(t, client, t.Name())
	acquire := func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		_, err := client.Acquire(ctx, t.Name())
		return err
	}
	wantEqual(t, "the error", acquire().Error(), "fenceline: context deadline exceeded")
	until(t, "an empty queue", func() bool { return inspect(t, client, t.Name()).WaiterCount == 0 })

	link.Call("refuse")
	defer link.Call("heal")
	wantError(t, acquire(), context.DeadlineExceeded, ErrUnavailable)
}

func TestAcquireAllHoldsNoLaterNameWhileItWaits(t *testing.T) {
	t.Parallel()
	client, a, b, c := directClient(t), t.Name()+"a", t.Name()+"b", t.Name()+"c"
	blocker := take(t, client, b)
	var group *LeaseGroup
	taken := inBackground(func() (err error) {
		group, err = client.AcquireAll(t.Context(), []string{c, b, a})
		return err
	})
	until(t, "a waiter", func() bool { return inspect(t, client, b).WaiterCount == 1 })
	wantEqual(t, "holders of the earlier name", inspect(t, client, a).HolderCount, 1)
	wantEqual(t, "holders of the later name", inspect(t, client, c).HolderCount, 0)

	must(t, blocker.Release(t.Context()))
	must(t, receive(t, taken))
	wantEqual(t, "another name's lease", group.Lease("other"), nil)
	_, err := client.ForceRelease(t.Context(), c, Revocation{FencingToken: group.Lease(c).FencingToken()})
	must(t, err)
	wantError(t, group.Renew(t.Context()), ErrLost)
	wantError(t, context.Cause(group.Context()), ErrLost)
	wantError(t, group.Release(t.Context()), ErrLost)
}

func TestCallersNeverOverlapWhileTheirConnectionsBreak(t *testing.T) {
	t.Parallel()
	links := []testbed.Object{
		testbed.Root.Call("proxy", firstGateway().Address()), testbed.Root.Call("proxy", secondGateway().Address()),
	}
	config := Config{Addresses: []string{links[0].Address(), links[1].Address()}}
	clients := []*Client{open(t, config), open(t, config)}
	var inside, sales, lastToken atomic.Int64
	sell := func(_ context.Context, lease *Lease) error {
		defer inside.Add(-1)
		if inside.Add(1) > 1 || lastToken.Swap(lease.FencingToken()) >= lease.FencingToken() {
			return errors.New("two holders at once, or an old fencing token")
		}
		if sale := sales.Add(1); sale%100 == 0 {
			links[sale/100%2].Call("cut")
		}
		runtime.Gosched()
		return nil
	}
	var callers sync.WaitGroup
	for i := range 16 {
		callers.Go(func() {
			for range 50 {
				if err := clients[i%2].WithLock(t.Context(), t.Name(), sell); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	callers.Wait()
	wantEqual(t, "sales", sales.Load(), 800)
}

func TestInvalidUTF8IsRefusedBeforeItCanEndTheStream(t *testing.T) {
	t.Parallel()
	client, ctx := directClient(t), t.Context()
	_, nameErr := client.Acquire(ctx, "\xff")
	_, ownerErr := client.Acquire(ctx, t.Name(), Owner("\xff"))
	_, inspectErr := client.Inspect(ctx, "\xff")
	_, reasonErr := client.ForceRelease(ctx, t.Name(), Revocation{FencingToken: 1, Reason: "\xff"})
	errs := []error{nameErr, ownerErr, inspectErr, reasonErr}
	for _, err := range client.List(ctx, "\xff") {
		errs = append(errs, err)
	}
	for _, err := range client.Watch(ctx, "\xff") {
		errs = append(errs, err)
	}
	wantEqual(t, "errors", len(errs), 6)
	for _, err := range errs {
		wantError(t, err, ErrInvalidArgument)
	}
}

func TestNoSecretIsPrinted(t *testing.T) {
	t.Parallel()
	config := Config{Addresses: []string{firstGateway().Address()}, Token: "shop-0123456789abcdef"}
	client := open(t, config)
	group, err := client.AcquireAll(t.Context(), []string{t.Name()})
	must(t, err)
	defer group.Release(t.Context())
	lease := group.Leases()[0]
	var printed bytes.Buffer
	for _, value := range []any{config, &config, client, group, lease, lease.Context(), &Term{lease: lease}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s"} {
			fmt.Fprintf(&printed, verb, value)
		}
		slog.New(slog.NewJSONHandler(&printed, nil)).Info("", "value", value)
	}
	for _, secret := range []string{config.Token, lease.request.leaseToken} {
		wantEqual(t, "a secret is shown", strings.Contains(printed.String(), secret), false)
	}
}

// It isn't parallel, so the goroutines of other tests are at rest.
func TestCloseLeavesNoGoroutine(t *testing.T) {
	link, silent := testbed.Root.Call("proxy", firstGateway().Address()), testbed.Root.Call("proxy", firstGateway().Address())
	silent.Call("blackHole")
	before := runtime.NumGoroutine()
	client := open(t, Config{Addresses: []string{link.Address(), silent.Address()}})
	ctx, name := t.Context(), nameAt(client, silent.Address(), t.Name())
	lease := take(t, client, name)
	callbacks := LeaderCallbacks{OnNewLeader: func(string) {}}
	calls := []<-chan error{
		inBackground(func() error { return client.WithLock(ctx, name, func(context.Context, *Lease) error { return nil }) }),
		inBackground(func() error { return client.RunElection(ctx, name, callbacks) }),
		inBackground(func() error { return client.RunElection(ctx, name+"led", callbacks) }),
	}
	until(t, "two waiters and a leader", func() bool {
		return inspect(t, client, name).WaiterCount == 2 && inspect(t, client, name+"led").HolderCount == 1
	})

	client.Close()
	for _, call := range calls {
		wantError(t, receive(t, call), ErrClosed)
	}
	must(t, lease.Release(ctx))
	until(t, "the goroutines to end", func() bool { return runtime.NumGoroutine() <= before })
	until(t, "the connections to close", func() bool { return testbed.As[int](link.Get("connections")) == 0 })
}
