package fenceline

import (
	"context"
	"errors"
	"sync"
	"time"

	pb "fenceline.dev/client/go/fencelinev1"
)

// LeaderCallbacks are told how an election goes. Each is optional, and may resign, step down or close the client.
type LeaderCallbacks struct {
	// OnStartedLeading does the leader's work. Its context ends with the term, which goes on if it returns sooner.
	OnStartedLeading func(ctx context.Context, term *Term)
	// OnStoppedLeading runs as soon as the term ends, even if the work hasn't returned yet.
	// The cause matches [ErrLost], [ErrReleased] or [ErrClosed].
	OnStoppedLeading func(cause error)
	// OnNewLeader is told the [Owner] of each new leader, this candidate included. It may miss a brief term.
	OnNewLeader func(owner string)
}

// Term is one leader's time.
type Term struct {
	lease *Lease
	end   context.CancelCauseFunc
}

// FencingToken is greater than that of every earlier leader.
func (t *Term) FencingToken() int64 { return t.lease.fencingToken }

// StepDown ends the term, and doesn't wait. The candidate then goes to the back of the queue.
func (t *Term) StepDown() { t.end(ErrReleased) }

// RunElection stands as a candidate. The leader is whoever holds the lock of this name.
// Of the options, [TTL] and [Owner] apply.
//
// When a term ends, the lock is released once OnStartedLeading and OnStoppedLeading have both returned.
// Meanwhile it is renewed for one more TTL at most. Then the candidate stands again, also through any outage.
//
// To resign, cancel ctx. RunElection then returns nil, after its callbacks and its release.
// It returns an error if the client is closed, or if it can't stand.
func (c *Client) RunElection(ctx context.Context, name string, callbacks LeaderCallbacks, options ...Option) error {
	s, err := settingsOf(Forever, options, name)
	if err != nil {
		return err
	}
	if s.wait != Forever || s.mode != pb.Mode_MODE_EXCLUSIVE || s.maxWaiters != 0 || s.isFixed {
		return invalid("an election takes only the options TTL and Owner")
	}
	s.isLongLived, s.isCandidate = true, true

	var following sync.WaitGroup
	defer following.Wait()
	ctx, resign := context.WithCancel(ctx)
	defer resign()
	if callbacks.OnNewLeader != nil {
		following.Go(func() { c.follow(ctx, name, callbacks.OnNewLeader) })
	}
	for stoodAt, hasLed := now(), false; ctx.Err() == nil; {
		lease, err := c.request(ctx, name, s).await(ctx)
		switch {
		case err == nil:
			hasLed = true
			lead(ctx, lease, callbacks)
		case ctx.Err() != nil || errors.Is(err, ErrBusy) || errors.Is(err, ErrLost):
		// A token that is refused at the start is a mistake. Later, it is being replaced.
		case errors.Is(err, ErrUnauthenticated) && !hasLed && since(stoodAt) < lastingAttempt:
			return err
		case !c.outlasts(ctx, name, err) && ctx.Err() == nil:
			return err
		}
	}
	return nil
}

func lead(ctx context.Context, lease *Lease, callbacks LeaderCallbacks) {
	defer func() { _ = lease.Release(context.Background()) }()
	if ctx.Err() != nil || lease.Remaining() == 0 {
		return
	}
	termCtx, end := lease.bind(context.WithoutCancel(ctx))
	term := &Term{lease, end}
	defer context.AfterFunc(ctx, term.StepDown)()

	lastRenewal := make(chan *time.Timer)
	context.AfterFunc(termCtx, func() {
		// Renewals cover the work while it stops, but not for ever, since it may hang.
		timer := time.AfterFunc(lease.request.ttl, lease.stopRenewing)
		defer func() { lastRenewal <- timer }()
		if callbacks.OnStoppedLeading != nil {
			callbacks.OnStoppedLeading(context.Cause(termCtx))
		}
	})
	defer func() {
		term.StepDown() // In case the work panics.
		(<-lastRenewal).Stop()
	}()
	if callbacks.OnStartedLeading != nil {
		callbacks.OnStartedLeading(termCtx, term)
	}
	<-termCtx.Done()
}

func (c *Client) follow(ctx context.Context, name string, onNewLeader func(string)) {
	var last int64
	for {
		for lock, err := range c.Watch(ctx, name) {
			if err != nil && !c.outlasts(ctx, name, err) {
				return // The candidate gets the same error.
			}
			if leader, exists := lock.Leader(); exists && leader.FencingToken != last {
				last = leader.FencingToken
				onNewLeader(leader.Owner)
			}
		}
	}
}
