package fenceline

import (
	"fmt"
	"time"

	pb "fenceline.dev/client/go/fencelinev1"
)

// attempt is one sending of a call's operation. The transport's mutex guards it until it is over.
// That of a ping or a probe has no call, and is over from the start.
type attempt struct {
	*call
	session    *session // Nil while it is queued.
	id         uint32
	endsAtByte int
	sentAt     time.Time
	dueAt      time.Duration // In running time.

	isOver bool
	done   chan struct{}
	// One of these says how it ended. After a failure, another attempt may do better.
	answer            *pb.Answer
	failure, finalErr error
}

func (a *attempt) sendOn(s *session) {
	a.session, a.sentAt = s, now()
	running, operation := a.transport.runningTime(a.sentAt), a.operation(a.sentAt)
	wait := fromMillis(operation.GetAcquire().GetWaitMs() + operation.GetWatch().GetWaitMs())
	timeout := max(min(wait+attemptTime, a.giveUpAt()-running), time.Millisecond)
	operation.TimeoutMs, a.dueAt = toMillis(timeout), running+timeout+answerSlack
	if a.kind == renewal {
		a.dueAt = running + renewalPatience(a.leaseEnd.Sub(a.sentAt))
	}
	s.post(operation, a)
	if s.isDoubted() {
		a.stall()
	}
}

// awaitGateway limits the time without a session, however long the call's wait is.
func (a *attempt) awaitGateway(running time.Duration) {
	a.dueAt = min(a.giveUpAt(), running+a.retryTime)
}

func (a *attempt) tick() {
	t := a.transport
	if t.running < a.dueAt {
		return
	}
	if a.session == nil || t.stalled[a] {
		a.abandon(unavailable(t.problems()))
	} else {
		a.session.doubt("no answer in time")
		a.stall()
	}
}

func (a *attempt) stall() {
	if !a.isOver && !a.transport.stalled[a] {
		a.transport.stalled[a] = true
		a.awaitGateway(a.transport.running)
	}
}

func (a *attempt) answered(answer *pb.Answer) {
	switch s := a.session; {
	case a.isOver:
		if a.call != nil && a.late != nil {
			go a.late(answer, a.sentAt)
		}
	case isUnserved(answer):
		// The gateway may be stopping or cut off from Redis, but the next may be no better.
		isUrgent := a.kind == renewal && a.leaseEnd.Sub(now()) < 2*minStay
		if isUrgent || !s.hasServed || since(s.openedAt) > minStay {
			s.doubt(answer.Message)
		}
		a.fail(answer.Message)
	default:
		a.answer = answer
		a.end()
	}
}

// fail ends an attempt that was sent, so that its call can make another.
// An Acquire isn't cancelled, since the next attempt takes over its place.
func (a *attempt) fail(problem string) {
	if a.isOver {
		return
	}
	if a.kind == watching {
		a.session.cancelOperation(a.id)
	}
	a.failure = unavailable(fmt.Sprintf("%s: %s", a.session.gateway, problem))
	a.end()
}

// abandon ends the call too.
func (a *attempt) abandon(err error) {
	if a.isOver {
		return
	}
	if a.session != nil && (a.kind == acquiring || a.kind == watching) {
		a.session.cancelOperation(a.id)
	}
	a.finalErr = err
	a.end()
}

func (a *attempt) end() {
	a.isOver = true
	delete(a.transport.stalled, a)
	close(a.done)
}
