package fenceline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// LeaseGroup works like one lease on several locks. If any of its leases is lost, the group is lost.
type LeaseGroup struct {
	leases []*Lease
	ctx    context.Context
}

// AcquireAll takes all the locks or none, within one [Wait]. Free names take one round trip.
// It waits for a name only while it holds no later one, so two callers can't deadlock.
func (c *Client) AcquireAll(ctx context.Context, names []string, options ...Option) (*LeaseGroup, error) {
	if len(names) == 0 {
		return nil, invalid("AcquireAll needs at least one name")
	}
	s, err := settingsOf(usualWait(ctx), options, names...)
	if err != nil {
		return nil, err
	}
	c.transport.enter() // So that Close waits until a part of the group is given back.
	defer c.transport.leave()
	g := &LeaseGroup{}
	if err := g.take(ctx, c, slices.Compact(slices.Sorted(slices.Values(names))), s); err != nil {
		_ = g.Release(ctx)
		return nil, err
	}
	groupCtx, cancel := g.leases[0].bind(context.WithoutCancel(ctx))
	g.ctx = checkedContext{groupCtx, g}
	for _, lease := range g.leases {
		lease.onStop(cancel)
		if s.isFixed {
			lease.stopRenewing()
		}
	}
	return g, nil
}

func (g *LeaseGroup) take(ctx context.Context, c *Client, names []string, s settings) error {
	s.isFixed = false // Even a fixed lease is renewed meanwhile, since its time is meant for the work.
	waitUntil := now().Add(s.wait)
	if len(names) > 1 {
		if err := g.takeFreeStart(ctx, c, names, s); err != nil {
			return err
		}
	}
	// A rival that tried at the same moment may be about to give the next name back. Otherwise both could fail.
	if soonest := now().Add(rivalGrace); len(g.leases) > 0 && waitUntil.Before(soonest) {
		waitUntil = soonest
	}
	for _, name := range names[len(g.leases):] {
		s.wait = max(waitUntil.Sub(now()), 0)
		lease, err := c.request(ctx, name, s).await(ctx)
		if err != nil {
			return err
		}
		g.leases = append(g.leases, lease)
	}
	var longest time.Duration
	for _, lease := range g.leases {
		longest = max(longest, lease.Remaining())
	}
	return inParallel(g.leases, func(_ int, lease *Lease) error {
		if remaining := lease.Remaining(); remaining > 0 && remaining >= longest-s.ttl/100 {
			return nil
		}
		return lease.Renew(ctx)
	})
}

// takeFreeStart tries all the names at once, and keeps those before the first that it didn't get.
func (g *LeaseGroup) takeFreeStart(ctx context.Context, c *Client, names []string, s settings) error {
	s.neverQueues = true
	requests, leases := make([]*request, len(names)), make([]*Lease, len(names))
	for i, name := range names {
		requests[i] = c.request(ctx, name, s)
	}
	err := inParallel(requests, func(i int, r *request) (err error) {
		if leases[i], err = r.await(ctx); errors.Is(err, ErrBusy) && ctx.Err() == nil {
			return nil
		}
		return err
	})
	if g.leases = leases; slices.Contains(leases, nil) {
		firstMissing := slices.Index(leases, nil)
		g.leases = slices.Clip(leases[:firstMissing])
		later := slices.DeleteFunc(leases[firstMissing:], func(lease *Lease) bool { return lease == nil })
		_ = (&LeaseGroup{leases: later}).Release(ctx)
	}
	return err
}

// Leases has one for each distinct name, in the order of their bytes.
func (g *LeaseGroup) Leases() []*Lease { return slices.Clone(g.leases) }

// Lease returns the lease on one of the names, or nil for any other name.
func (g *LeaseGroup) Lease(name string) *Lease {
	compare := func(lease *Lease, name string) int { return strings.Compare(lease.Name(), name) }
	if i, isFound := slices.BinarySearchFunc(g.leases, name, compare); isFound {
		return g.leases[i]
	}
	return nil
}

// String lists the leases.
func (g *LeaseGroup) String() string { return fmt.Sprint(g.leases) }

// Context ends with the first [Lease.Context] that ends, and has its cause.
func (g *LeaseGroup) Context() context.Context { return g.ctx }

// Remaining is the least [Lease.Remaining].
func (g *LeaseGroup) Remaining() time.Duration {
	least := Forever
	for _, lease := range g.leases {
		least = min(least, lease.Remaining())
	}
	return least
}

// Renew calls [Lease.Renew] for every lease.
func (g *LeaseGroup) Renew(ctx context.Context) error {
	return inParallel(g.leases, func(_ int, lease *Lease) error { return lease.Renew(ctx) })
}

// Release calls [Lease.Release] for every lease.
func (g *LeaseGroup) Release(ctx context.Context) error { return g.ReleaseWithCooldown(ctx, 0) }

// ReleaseWithCooldown calls [Lease.ReleaseWithCooldown] for every lease.
func (g *LeaseGroup) ReleaseWithCooldown(ctx context.Context, cooldown time.Duration) error {
	return inParallel(g.leases, func(_ int, lease *Lease) error { return lease.ReleaseWithCooldown(ctx, cooldown) })
}

// inParallel returns a loss if there is one, or else the first error.
func inParallel[T any](items []T, step func(int, T) error) error {
	errs := make([]error, len(items))
	var steps sync.WaitGroup
	for i, item := range items {
		steps.Go(func() { errs[i] = step(i, item) })
	}
	steps.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, ErrLost) }); i >= 0 {
		return errs[i]
	}
	return cmp.Or(errs...)
}
