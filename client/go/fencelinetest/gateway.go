package fencelinetest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	pb "fenceline.dev/client/go/fencelinev1"
	"fenceline.dev/client/go/internal/standin"
)

// gateway answers the client's operations, as one that never fails would. Its mutex guards all locks and streams.
type gateway struct {
	mu    sync.Mutex
	locks map[string]*lock
}

// with runs a step on a lock that is up to date, and then acts on what has changed.
func (g *gateway) with(name string, step func(*lock)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.locks[name]
	if l == nil {
		l = &lock{name: name, timer: time.AfterFunc(time.Hour, func() { g.with(name, func(*lock) {}) })}
		g.locks[name] = l
	}
	l.settle()
	step(l)
	l.settle()
}

func (g *gateway) names() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Sorted(maps.Keys(g.locks))
}

func (g *gateway) close() {
	for _, name := range g.names() {
		g.with(name, func(l *lock) { l.leases, l.queue, l.watchers = nil, nil, nil })
	}
}

func (g *gateway) open(ctx context.Context) standin.Stream {
	return &stream{gateway: g, ctx: ctx, hasMail: make(chan struct{}, 1), waits: map[uint32]string{}}
}

type stream struct {
	gateway *gateway
	ctx     context.Context
	hasMail chan struct{}
	answers []*pb.Answer
	waits   map[uint32]string // The name of each operation that waits.
}

func (s *stream) Recv() (*pb.SessionResponse, error) {
	select {
	case <-s.hasMail:
	case <-s.ctx.Done():
		return nil, s.ctx.Err()
	}
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	response := &pb.SessionResponse{Answers: s.answers}
	s.answers = nil
	return response, nil
}

func (s *stream) Send(request *pb.SessionRequest) error {
	for _, operation := range request.Operations {
		s.serve(operation)
	}
	return nil
}

func (s *stream) serve(operation *pb.Operation) {
	g, w := s.gateway, &wait{stream: s, Operation: operation, since: time.Now()}
	switch request := operation.Request.(type) {
	case *pb.Operation_Acquire:
		g.with(request.Acquire.Name, func(l *lock) { l.acquire(w) })
	case *pb.Operation_Watch:
		g.with(request.Watch.Name, func(l *lock) { l.watchers = append(l.watchers, w.park(l)) })
	case *pb.Operation_Renew:
		g.with(request.Renew.Name, func(l *lock) { w.reply(l.renew(request.Renew)) })
	case *pb.Operation_Release:
		g.with(request.Release.Name, func(l *lock) { w.reply(l.release(request.Release)) })
	case *pb.Operation_ForceRelease:
		g.with(request.ForceRelease.Name, func(l *lock) { w.reply(l.revoke(request.ForceRelease)) })
	case *pb.Operation_Inspect:
		g.with(request.Inspect.Name, func(l *lock) {
			w.reply(&pb.Answer{Response: &pb.Answer_Inspect{Inspect: &pb.InspectResponse{Lock: l.describe()}}})
		})
	case *pb.Operation_Cancel:
		g.mu.Lock()
		name := s.waits[operation.Id]
		g.mu.Unlock()
		g.with(name, func(l *lock) { l.cancel(s, operation.Id) })
	default:
		answer := &pb.Answer{} // That of a ping.
		if list := operation.GetListLocks(); list != nil {
			answer.Response = &pb.Answer_ListLocks{ListLocks: g.list(list.Prefix)}
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		w.reply(answer)
	}
}

func (g *gateway) list(prefix string) *pb.ListLocksResponse {
	page := &pb.ListLocksResponse{}
	for _, name := range g.names() {
		g.with(name, func(l *lock) {
			if info := l.describe(); strings.HasPrefix(name, prefix) && info.HolderCount > 0 {
				info.Holders, info.Queue = info.Holders[:min(len(info.Holders), 10)], nil
				page.Locks = append(page.Locks, info)
			}
		})
	}
	return page
}

// wait is an operation that has no answer yet.
type wait struct {
	*pb.Operation
	stream *stream
	since  time.Time
}

func (w *wait) deadline() time.Time {
	return w.since.Add(millis(w.GetAcquire().GetWaitMs() + w.GetWatch().GetWaitMs()))
}

func (w *wait) park(l *lock) *wait {
	w.stream.waits[w.Id] = l.name
	return w
}

func (w *wait) reply(answer *pb.Answer) {
	answer.Id = w.Id
	delete(w.stream.waits, w.Id)
	w.stream.answers = append(w.stream.answers, answer)
	select {
	case w.stream.hasMail <- struct{}{}:
	default:
	}
}

func failure(code codes.Code, message string) *pb.Answer {
	return &pb.Answer{Code: uint32(code), Message: message}
}

func millis(ms uint32) time.Duration { return time.Duration(ms) * time.Millisecond }
