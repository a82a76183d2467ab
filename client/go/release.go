package fenceline

import (
	"context"
	"errors"
	"time"

	pb "fenceline.dev/client/go/fencelinev1"
)

// Release frees the lock. It returns nil if the lease had lasted, and [ErrLost] if not. It is safe to repeat.
//
// A ctx that is cancelled or past its deadline doesn't stop it, so defer lease.Release(ctx) is safe.
// A deadline that is still ahead limits the call. A release that fails is sent again in the background.
func (l *Lease) Release(ctx context.Context) error { return l.ReleaseWithCooldown(ctx, 0) }

// ReleaseWithCooldown is [Lease.Release], but keeps the lock taken for this long from now, up to 14 days.
// So a short scheduled job is not run again by a host whose clock is behind.
func (l *Lease) ReleaseWithCooldown(ctx context.Context, cooldown time.Duration) error {
	if err := checkRange("a cooldown", cooldown, 0, maxTTL); err != nil {
		return err
	}
	limited := context.Background()
	if deadline, has := ctx.Deadline(); has && time.Until(deadline) > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithDeadline(limited, deadline)
		defer cancel()
	}
	l.releasing.Lock()
	defer l.releasing.Unlock()
	if !l.isReleaseServed {
		if err := l.sendRelease(limited, cooldown); err != nil {
			return err
		}
		l.isReleaseServed = true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.loss
}

// sendRelease releases a lost lease too: Redis may still have it, and then it blocks others.
func (l *Lease) sendRelease(ctx context.Context, cooldown time.Duration) error {
	r, t := l.request, l.request.client.transport
	t.enter() // So that Close waits, from before the lease leaves.
	defer t.leave()
	calledAt := now()
	// A plain release, such as WithLock's, must not undo the cooldown of one that has failed.
	if cooldown > 0 {
		l.cooldownEndsAt = calledAt.Add(cooldown)
	}
	cooldown = max(l.cooldownEndsAt.Sub(calledAt), 0)
	details := release{cooldown: cooldown, calledAt: calledAt}
	l.mu.Lock()
	isFirst, remaining := !l.isReleased.Swap(true), l.safeUntil.Sub(details.calledAt)
	if isFirst && remaining <= 0 {
		l.expire()
	}
	l.stop(ErrReleased)
	isLost := l.loss != nil
	l.mu.Unlock()

	c := r.releaseCall(context.Background(), details)
	// There is no point in trying for long to end a lease that is about to end by itself.
	endsFirst := cooldown == 0 && (isLost || remaining < t.retryTime)
	if isLost && endsFirst {
		c.retryTime = minStay
	} else if endsFirst {
		c.retryTime = max(remaining, minStay)
	}
	answer, err := t.do(ctx, c)
	if err != nil {
		if mayPass(err) || ctx.Err() != nil {
			r.releaseInBackground(details)
		}
		if endsFirst && (isLost || errors.Is(err, ErrUnavailable)) {
			return nil
		}
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// "Not held" means a loss only if no earlier attempt released the lease, and its time wasn't up.
	if !answer.GetRelease().GetReleased() && isFirst && !c.isInDoubt && now().Before(l.safeUntil) {
		l.lose("had ended before its release", nil)
	}
	return nil
}

type release struct {
	fencingToken int64
	cooldown     time.Duration
	calledAt     time.Time
}

func (r *request) releaseCall(scope context.Context, details release) *call {
	operation := func(sentAt time.Time) *pb.Operation {
		return &pb.Operation{Request: &pb.Operation_Release{Release: &pb.ReleaseRequest{
			Name: r.name, LeaseToken: r.leaseToken, FencingToken: details.fencingToken,
			// A gateway counts a cooldown from the request's arrival.
			CooldownMs: toMillis(details.cooldown - sentAt.Sub(details.calledAt)),
		}}}
	}
	return &call{kind: releasing, name: r.name, scope: scope, retryTime: r.client.transport.retryTime, operation: operation}
}

// releaseInBackground keeps trying until the lease must have ended anyway, or Close has returned.
func (r *request) releaseInBackground(details release) {
	c := r.client
	isDone := func() bool {
		_, err := c.transport.do(c.afterlife, r.releaseCall(c.afterlife, details))
		return !mayPass(err)
	}
	c.transport.enter()
	go func() {
		defer c.transport.leave()
		for done := isDone(); !done; {
			sleep(c.afterlife, c.afterlife, refusedPause)
			c.resending.Lock()
			done = since(details.calledAt) > r.ttl || isDone()
			c.resending.Unlock()
		}
	}()
}
