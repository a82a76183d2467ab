package fenceline

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"

	pb "fenceline.dev/client/go/fencelinev1"
)

// kind is also a call's priority. Those from ordinary on share one queue.
type kind int

const (
	renewal kind = iota
	releasing
	ordinary
	acquiring
	watching
)

// call sends one operation, again and again, until a gateway serves it.
type call struct {
	kind kind
	name string
	// Ends the call with its cause, beside the caller's own context: the client's life, or a lease's.
	scope context.Context
	// The call is tried for the wait, and for the retry time in case of a fault at the wait's very end.
	wait, retryTime time.Duration
	// Only for a renewal.
	leaseEnd time.Time
	// Makes the operation when it is sent. It runs under the transport's mutex.
	operation func(sentAt time.Time) *pb.Operation
	// Optional. Turns an OK answer into a failed attempt, if it returns an error.
	check func(answer *pb.Answer, sentAt time.Time) error
	// Optional. Hears the answer to an attempt that was given up.
	late func(answer *pb.Answer, sentAt time.Time)
	// Whether to log a lasting fault, since the call has no end at which it could be reported.
	warns bool

	transport *transport
	startedAt time.Duration // In running time.
	latest    *attempt
	// Whether an attempt may have taken effect, other than the one whose answer the call returned.
	isInDoubt bool
}

func (c *call) giveUpAt() time.Duration { return c.startedAt + c.wait + c.retryTime }

func (t *transport) do(ctx context.Context, c *call) (*pb.Answer, error) {
	if err := c.stopped(ctx); err != nil {
		return nil, err
	}
	t.enter()
	defer t.leave()
	t.start(c)
	return c.finish(ctx)
}

// start makes the call's next attempt. The caller has entered the transport.
func (t *transport) start(c *call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	running := t.runningTime(now())
	if c.latest == nil {
		c.transport, c.startedAt = t, running
	}
	c.latest = &attempt{call: c, done: make(chan struct{})}
	if queue := &t.queues[min(c.kind, ordinary)]; len(*queue) > 0 || !t.send(c.latest) {
		c.latest.awaitGateway(running)
		*queue = append(*queue, c.latest)
	}
}

// finish returns the OK answer of a call that has started.
func (c *call) finish(ctx context.Context) (*pb.Answer, error) {
	t, failures := c.transport, 0
	var failingSince time.Time
	for {
		a := c.await(ctx)
		failure := a.failure
		switch {
		case a.finalErr != nil:
			c.isInDoubt = c.isInDoubt || a.session != nil
			return nil, a.finalErr
		case failure != nil:
		case a.answer.Code == uint32(codes.Aborted) && c.wait > maxWait && since(a.sentAt) > maxWait/2:
			failure = unavailable("the wait is longer than one request may be")
		case a.answer.Code != uint32(codes.OK):
			return nil, statusError(codes.Code(a.answer.Code), a.answer.Message)
		case a.answer.Response == nil:
			return nil, fmt.Errorf("%w: it is empty", ErrInternal)
		case c.check != nil:
			failure = c.check(a.answer, a.sentAt)
		}
		if failure == nil {
			return a.answer, nil
		}

		c.isInDoubt = true
		// One failure is routine, since gateways stop and connections age.
		if failures++; since(a.sentAt) > minStay {
			failures = 1
		}
		if failingSince.IsZero() || since(a.sentAt) > lastingAttempt {
			failingSince = now()
		}
		if c.warns && since(failingSince) >= c.retryTime {
			t.warn(c.name, failure)
		}
		if c.isOutOfTime(failures) {
			return nil, failure
		}
		pause := backoff(failures)
		if c.kind == renewal {
			pause = min(pause, c.leaseEnd.Sub(now()).Abs()/4+5*time.Millisecond)
		}
		sleep(ctx, c.scope, pause)
		if err := c.stopped(ctx); err != nil {
			return nil, err
		}
		t.start(c)
	}
}

func (c *call) await(ctx context.Context) *attempt {
	select {
	case <-c.latest.done:
		return c.latest
	case <-ctx.Done():
	case <-c.scope.Done():
	}
	err := c.stopped(ctx)
	c.transport.mu.Lock()
	defer c.transport.mu.Unlock()
	c.latest.abandon(err)
	return c.latest
}

func (c *call) stopped(ctx context.Context) error {
	if c.scope.Err() != nil {
		return context.Cause(c.scope)
	}
	if ctx.Err() == nil {
		return nil
	}
	// A short deadline would otherwise hide an outage.
	if c.latest != nil && !c.transport.hasWorkingGateway() {
		return fmt.Errorf("%w: %w", interruption(ctx), c.transport.outage())
	}
	return interruption(ctx)
}

func (c *call) isOutOfTime(failures int) bool {
	limit := c.giveUpAt()
	if failures > 3 { // A lasting fault gets no extra time.
		limit = c.startedAt + max(c.wait, c.retryTime)
	}
	c.transport.mu.Lock()
	defer c.transport.mu.Unlock()
	return c.transport.runningTime(now()) >= limit
}
