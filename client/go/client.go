// Package fenceline is the Go client of Fenceline: fair, fenced distributed locks on Redis.
//
// Make one [Client] for the process, and run work under a lock with [Client.WithLock]. The client
// renews the lease meanwhile. If it can't, it cancels the work's context before anybody else can
// get the lock. Package fencelinetest has a fake client for your tests.
package fenceline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"fenceline.dev/client/go/internal/standin"
)

// Client takes locks through the gateways. It is safe for concurrent use, and connects at its first call.
// Locks aren't re-entrant: a caller that asks for a lock that it holds waits for itself.
type Client struct {
	transport *transport
	// The first ends when Close is called, and the second when it returns.
	life, afterlife       context.Context
	endLife, endAfterlife context.CancelCauseFunc
	// Held while a failed release is sent again, so an outage costs the same however many there are.
	resending sync.Mutex

	mu     sync.Mutex
	leases map[*Lease]bool
}

// NewClient checks the settings and reads their files. Its errors match [ErrInvalidArgument].
func NewClient(config Config) (*Client, error) {
	retryTime := cmp.Or(config.RetryTime, defaultRetryTime)
	hosts, err := config.hosts()
	if err = cmp.Or(err, checkRange("RetryTime", retryTime, 100*time.Millisecond, time.Hour)); err != nil {
		return nil, err
	}
	network, err := newNetwork(config, hosts)
	if err != nil {
		return nil, err
	}
	t := newTransport(hosts, retryTime)
	t.open, t.tokenHasChanged = network.open, network.tokenHasChanged
	return newClient(t, config.Logger), nil
}

func newClient(t *transport, logger *slog.Logger) *Client {
	c := &Client{transport: t, leases: map[*Lease]bool{}}
	c.life, c.endLife = context.WithCancelCause(context.Background())
	c.afterlife, c.endAfterlife = context.WithCancelCause(context.Background())
	t.logger = cmp.Or(logger, slog.Default())
	t.resumed = func() {
		for _, lease := range c.heldLeases() {
			go lease.wake()
		}
	}
	return c
}

func init() {
	standin.NewClient = func(open func(context.Context) standin.Stream) (any, func(string)) {
		hosts, _ := Config{Addresses: []string{"127.0.0.1"}}.hosts() // It is never dialed.
		t := newTransport(hosts, defaultRetryTime)
		t.open = func(ctx context.Context, _ *session) (standin.Stream, error) { return open(ctx), nil }
		t.tokenHasChanged = func() bool { return false }
		c := newClient(t, nil)
		return c, func(name string) {
			for _, lease := range c.heldLeases() {
				if lease.Name() == name {
					_ = lease.Renew(c.life)
				}
			}
		}
	}
}

// WithLock waits for the lock as [Client.Acquire] does, runs work, and releases the lock, also if work panics.
//
// The work's context ends with ctx, or with the lease. The lease is renewed until work returns.
// If it ended before that, the error matches [ErrLost], or [ErrClosed], as well as the work's own error.
// A release that fails is no error here, since it is sent again in the background.
func (c *Client) WithLock(ctx context.Context, name string, work func(context.Context, *Lease) error, options ...Option) (err error) {
	if work == nil {
		return invalid("WithLock needs a function")
	}
	lease, err := c.Acquire(ctx, name, options...)
	if err != nil {
		return err
	}
	defer func() {
		_ = lease.Release(context.Background())
		switch loss := lease.cutShort(); {
		case loss == nil || errors.Is(err, loss):
		case err == nil:
			err = loss
		default:
			err = fmt.Errorf("%w, and the work failed: %w", loss, err)
		}
	}()
	workCtx, _ := lease.bind(ctx)
	if lease.Remaining() == 0 {
		return nil // The deferred function has the reason.
	}
	return work(workCtx, lease)
}

// Close ends every call with [ErrClosed], stops renewing, and cancels the context of every lease.
// It frees no lock, because work may still be running under it. A lease can still be released afterwards.
// Close waits up to 5 s for releases that are on their way, but not for work. It always returns nil.
func (c *Client) Close() error {
	c.endLife(ErrClosed)
	for _, lease := range c.heldLeases() {
		lease.mu.Lock()
		lease.stop(ErrClosed)
		lease.mu.Unlock()
	}
	c.transport.close()
	select {
	case <-c.transport.drained:
	case <-time.After(closeGrace):
	}
	c.endAfterlife(ErrClosed)
	return nil
}

// String keeps fmt from reading fields that other goroutines write.
func (c *Client) String() string { return "fenceline.Client" }

func (c *Client) heldLeases() []*Lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.leases))
}
