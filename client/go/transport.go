package fenceline

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"fenceline.dev/client/go/internal/standin"
)

// transport is what the calls of one client share: the gateways, the queues and a clock.
// One mutex guards all of it. A method that doesn't take the mutex needs it held.
type transport struct {
	retryTime       time.Duration
	logger          *slog.Logger
	open            func(context.Context, *session) (standin.Stream, error)
	tokenHasChanged func() bool
	// Runs after the machine was suspended, since timers don't count that time.
	resumed func()
	// Ranks the gateways if there are too many for homes.
	ownHash uint32
	// Closed when the client is closed and has no user left.
	drained chan struct{}

	mu       sync.Mutex
	hosts    []*host
	gateways []*gateway
	sessions map[*session]bool
	// The attempts that wait to be sent, oldest first. An earlier queue goes ahead of a later one.
	queues [ordinary + 1][]*attempt
	// The attempts whose answer is overdue. They go on waiting for it until there is a better session.
	stalled map[*attempt]bool
	// Calls and leases. The clock ticks while there are any.
	users               int
	isClosed, isDrained bool

	// Running time leaves out this process's pauses. Time-outs use it, so that no gateway is blamed for one.
	running            time.Duration
	ticker             *time.Timer
	tickedAt, warnedAt time.Time
	tokenCheckedAt     time.Duration
	knownSuspension    int64
}

func newTransport(hosts []*host, retryTime time.Duration) *transport {
	t := &transport{
		hosts: hosts, retryTime: retryTime, ownHash: rand.Uint32(), drained: make(chan struct{}),
		sessions: map[*session]bool{}, stalled: map[*attempt]bool{},
	}
	t.listGateways()
	return t
}

// enter keeps the clock ticking, and Close waiting, until the matching leave.
func (t *transport) enter() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.users++; t.ticker == nil {
		t.tickedAt, t.ticker = now(), time.AfterFunc(tickEvery, t.tick)
	}
}

func (t *transport) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.users--; t.users > 0 || !t.isClosed {
		return
	}
	// A later release connects again.
	for s := range t.sessions {
		s.close()
	}
	for _, h := range t.hosts {
		if h.stopLookUp != nil {
			h.stopLookUp()
		}
	}
	if !t.isDrained {
		t.isDrained = true
		close(t.drained)
	}
}

// close disconnects once the last user has left.
func (t *transport) close() {
	t.mu.Lock()
	t.isClosed = true
	t.users++
	t.mu.Unlock()
	t.leave()
}

func (t *transport) runningTime(moment time.Time) time.Duration {
	return t.running + min(moment.Sub(t.tickedAt), 2*tickEvery)
}

func (t *transport) tick() {
	t.mu.Lock()
	defer t.mu.Unlock()
	moment := now()
	t.running, t.tickedAt = t.runningTime(moment), moment
	hasSpare := false
	for s := range t.sessions {
		s.tick()
		hasSpare = hasSpare || s != s.gateway.session
	}
	for a := range t.queued {
		a.tick()
	}
	t.dispatch()
	if t.users > 0 || hasSpare {
		t.ticker.Reset(tickEvery)
	} else {
		t.ticker = nil
	}
	if t.isClosed {
		return
	}
	t.lookUp(lookUpEvery)
	if t.running-t.tokenCheckedAt >= pingEvery {
		t.tokenCheckedAt = t.running
		go t.checkToken()
	}
	if total := suspended.Load(); total != t.knownSuspension {
		t.knownSuspension = total
		go t.resumed()
	}
}

// checkToken moves the waiters to a new stream. They would lose their places when the old token is removed.
func (t *transport) checkToken() {
	if !t.tokenHasChanged() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for s := range t.sessions {
		s.stall("has the token from before its file changed")
	}
}

func (t *transport) queued(yield func(*attempt) bool) {
	for _, queue := range t.queues {
		for _, a := range queue {
			if !a.isOver && !yield(a) {
				return
			}
		}
	}
}

// dispatch moves every attempt that has a better place to go.
func (t *transport) dispatch() {
	for a := range t.stalled {
		if t.route(a.call) != nil {
			a.fail("no answer in time")
		}
	}
	t.sendQueued()
}

func (t *transport) sendQueued() {
	for priority := range t.queues {
		queue := &t.queues[priority]
		for len(*queue) > 0 && ((*queue)[0].isOver || t.send((*queue)[0])) {
			(*queue)[0], *queue = nil, (*queue)[1:]
		}
	}
}

// send returns false if no session can take the attempt now. A renewal goes even to one that is full or in doubt.
func (t *transport) send(a *attempt) bool {
	s := t.route(a.call)
	if a.kind == renewal {
		for i := 0; s == nil && i < len(t.gateways); i++ {
			s = t.gateways[i].session
		}
	}
	if s == nil || (a.kind != renewal && !s.hasRoom()) {
		return false
	}
	a.sendOn(s)
	return true
}

func (t *transport) hasWorkingGateway() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.gateways, (*gateway).works)
}

// outage is the error of a call that no gateway has answered.
func (t *transport) outage() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return unavailable(t.problems())
}

// warn speaks for a watcher or a candidate, which keeps trying. One warning says it for all of a client's.
func (t *transport) warn(name string, err error) {
	t.mu.Lock()
	isDue := since(t.warnedAt) >= warnEvery
	if isDue {
		t.warnedAt = now()
	}
	t.mu.Unlock()
	if isDue {
		t.logger.Warn("fenceline: a watcher or a candidate is cut off, and keeps trying", "lock", name, "error", err)
	}
}
