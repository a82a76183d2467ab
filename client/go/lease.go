package fenceline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	pb "fenceline.dev/client/go/fencelinev1"
)

// Lease is one hold on a lock. It is safe for concurrent use. A lease that is lost stays lost.
type Lease struct {
	request      *request
	fencingToken int64
	ctx          context.Context

	releasing       sync.Mutex // Held during a release. It guards isReleaseServed and cooldownEndsAt.
	isReleased      atomic.Bool
	isReleaseServed bool
	cooldownEndsAt  time.Time

	mu                 sync.Mutex
	safeUntil, renewAt time.Time
	timer              *time.Timer
	isFixed            bool
	renewals           int // In flight.
	lastFailure        error
	cancels            []context.CancelCauseFunc
	stopped            error // Why the work had to stop: a loss, the release or Close.
	loss               error // Set if it ran out or was revoked, which can come after it has stopped.
}

func newLease(ctx context.Context, r *request, fencingToken int64, grantedAt, safeUntil time.Time) *Lease {
	l := &Lease{
		request: r, fencingToken: fencingToken, isFixed: r.isFixed,
		safeUntil: safeUntil, renewAt: grantedAt.Add(renewalInterval(r.ttl)),
	}
	l.ctx, _ = l.bind(context.WithoutCancel(ctx))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = time.AfterFunc(l.untilNextStep(), l.wake)
	r.client.transport.enter()
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	r.client.leases[l] = true
	return l
}

// Name is the lock's name.
func (l *Lease) Name() string { return l.request.name }

// FencingToken is greater than that of every earlier grant of this name. Present it to the guarded
// resource with the first read and with every write.
func (l *Lease) FencingToken() int64 { return l.fencingToken }

// String leaves out the lease token.
func (l *Lease) String() string {
	return fmt.Sprintf("lease on %q with fencing token %d", l.Name(), l.fencingToken)
}

// Context is cancelled before anybody else can get the lock, even if the network is down.
// [context.Cause] then matches [ErrLost], [ErrReleased] or [ErrClosed].
// It has the values of the context that took the lock, but doesn't end with it.
func (l *Lease) Context() context.Context { return l.ctx }

// Remaining is how long it is still safe to work with no further renewal. It is zero once the context has ended.
func (l *Lease) Remaining() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.remaining()
}

// Renew extends the lease to its full [TTL] from now. Only a lease with [NoRenewal] needs it.
func (l *Lease) Renew(ctx context.Context) error {
	r, t := l.request, l.request.client.transport
	l.mu.Lock()
	l.renewals++
	leaseEnd := l.safeUntil
	l.mu.Unlock()
	_, err := t.do(ctx, &call{
		kind: renewal, name: r.name, scope: l.ctx, retryTime: t.retryTime, leaseEnd: leaseEnd,
		operation: func(time.Time) *pb.Operation {
			renew := &pb.RenewRequest{Name: r.name, LeaseToken: r.leaseToken, TtlMs: toMillis(r.ttl)}
			return &pb.Operation{Request: &pb.Operation_Renew{Renew: renew}}
		},
		check: l.extend,
		// The gateway may only be slow, so a late answer still extends the lease.
		late: func(answer *pb.Answer, sentAt time.Time) { _ = l.extend(answer, sentAt) },
	})
	hasFailed := err != nil && ctx.Err() == nil

	l.mu.Lock()
	defer l.mu.Unlock()
	isHeld := l.remaining() > 0
	l.renewals--
	if isHeld && hasFailed && errors.Is(err, ErrLost) {
		l.lose("has ended or was revoked", nil)
	} else if isHeld && hasFailed {
		l.lastFailure, l.renewAt = err, now().Add(min(dialStagger, l.remaining()/4))
		l.schedule()
	}
	if l.stopped != nil {
		return l.stopped
	}
	return err
}

func (l *Lease) extend(answer *pb.Answer, sentAt time.Time) error {
	renewed, ttl := answer.GetRenew(), l.request.ttl
	if renewed.GetFencingToken() != l.fencingToken {
		return unavailable("another lease was renewed")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.remaining() == 0 {
		return nil
	}
	if safeUntil := lastSafeMoment(sentAt, fromMillis(renewed.TtlMs), ttl); safeUntil.After(l.safeUntil) {
		l.safeUntil = safeUntil
	}
	l.renewAt, l.lastFailure = sentAt.Add(renewalInterval(ttl)), nil
	l.schedule()
	return nil
}

// wake runs when a renewal is due, or when the lease ends.
func (l *Lease) wake() {
	l.mu.Lock()
	isDue := l.remaining() > 0 && !l.isFixed && !now().Before(l.renewAt)
	if isDue {
		l.renewAt = l.safeUntil // The renewal's outcome sets the next.
	}
	l.schedule()
	l.mu.Unlock()
	if isDue {
		_ = l.Renew(context.Background())
	}
}

func (l *Lease) stopRenewing() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isFixed = true
}

// bind returns a child of parent that also ends with the lease.
func (l *Lease) bind(parent context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	l.onStop(cancel)
	return checkedContext{ctx, l}, cancel
}

func (l *Lease) onStop(cancel context.CancelCauseFunc) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cancels = append(l.cancels, cancel); l.stopped != nil {
		cancel(l.stopped)
	}
}

// cutShort says why the lease did not last until its release.
func (l *Lease) cutShort() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped == ErrReleased {
		return l.loss
	}
	return l.stopped
}

// The methods from here on need the mutex held.

func (l *Lease) remaining() time.Duration {
	if l.stopped != nil {
		return 0
	}
	remaining := l.safeUntil.Sub(now())
	if remaining <= 0 {
		l.expire()
	}
	return max(remaining, 0)
}

func (l *Lease) untilNextStep() time.Duration {
	if l.isFixed || l.renewAt.After(l.safeUntil) {
		return l.safeUntil.Sub(now())
	}
	return l.renewAt.Sub(now())
}

func (l *Lease) schedule() {
	if l.stopped == nil {
		l.timer.Reset(l.untilNextStep())
	}
}

func (l *Lease) expire() {
	cause := l.lastFailure
	if cause == nil && l.renewals > 0 {
		cause = l.request.client.transport.outage()
	}
	switch {
	case l.isFixed || l.stopped != nil:
		l.lose("ran out", cause)
	case cause == nil:
		l.lose("could not be renewed in time: this process was paused or busy", nil)
	default:
		l.lose("could not be renewed in time", cause)
	}
}

func (l *Lease) lose(what string, cause error) {
	if l.loss != nil {
		return
	}
	if l.loss = fmt.Errorf("%w: the lease on %q %s", ErrLost, l.Name(), what); cause != nil {
		l.loss = fmt.Errorf("%w: %w", l.loss, cause)
	}
	l.stop(l.loss)
}

// stop tells the holder, and ends the renewals.
func (l *Lease) stop(reason error) {
	if l.stopped != nil {
		return
	}
	l.stopped = reason
	l.timer.Stop()
	for _, cancel := range l.cancels {
		cancel(reason)
	}
	c := l.request.client
	c.mu.Lock()
	delete(c.leases, l)
	c.mu.Unlock()
	c.transport.leave()
}

// checkedContext reads the clock whenever it is asked. After a pause of the process, the work
// may otherwise run before the timer that would have cancelled it.
type checkedContext struct {
	context.Context
	hold interface{ Remaining() time.Duration }
}

func (c checkedContext) String() string { return fmt.Sprint("the context of ", c.hold) }

func (c checkedContext) Done() <-chan struct{} {
	_ = c.Err()
	return c.Context.Done()
}

func (c checkedContext) Err() error {
	if c.Context.Err() == nil {
		c.hold.Remaining()
	}
	return c.Context.Err()
}
