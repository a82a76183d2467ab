// Does a job under a lock, with only the generated client: go run . NAME WAIT_SECONDS
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	pb "example/fenceline/v1"
)

const (
	ttl      = 3 * time.Second // Shorter than the job, to show renewal; 30 s is usual.
	patience = 5 * time.Second // A gateway holds calls back while Redis recovers.
)

var errNoAnswer = errors.New("no gateway answered in time")

type lease struct {
	fencingToken int64
	granted      chan struct{}
	safeUntil    atomic.Pointer[time.Time]
	ctx          context.Context // Cancelled before anybody else can get the lock.
	lose         context.CancelCauseFunc
}

// check returns an error if the work must stop. Unlike ctx, it is right at once after a pause.
func (l *lease) check() error {
	if until := l.safeUntil.Load(); until == nil || time.Until(*until) <= 0 {
		l.lose(errNoAnswer)
	}
	return context.Cause(l.ctx)
}

// hold keeps a Hold open until ctx is cancelled.
func (l *lease) hold(stub pb.LockServiceClient, acquire *pb.AcquireRequest, waitUntil time.Time) {
	expiry := time.AfterFunc(time.Until(waitUntil)+patience, func() { l.lose(errNoAnswer) })
	defer expiry.Stop()
	for ; l.ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		sent := time.Now()
		acquire.WaitMs = uint32(max(0, waitUntil.Sub(sent)).Milliseconds())
		// With a fencing token, a Hold takes over the lease that we have.
		stream, err := stub.Hold(l.ctx, &pb.HoldRequest{Acquire: acquire, FencingToken: l.fencingToken})
		for err == nil {
			var reply *pb.HoldResponse
			if reply, err = stream.Recv(); err != nil {
				break
			}
			// The margin is for a timer that fires late, and for a clock that is 0.1% slower than Redis's.
			held := time.Duration(reply.WaitedMs+reply.TtlMs) * time.Millisecond
			safeUntil := sent.Add(held - held/1000 - min(ttl/10, time.Second))
			l.safeUntil.Store(&safeUntil)
			expiry.Reset(time.Until(safeUntil))
			if l.fencingToken == 0 {
				l.fencingToken = reply.FencingToken
				close(l.granted)
			}
		}
		if status.Code(err) != codes.Unavailable {
			l.lose(err)
		}
	}
}

// withLock holds the lock for the work. It fails if the lock wasn't granted, or the lease didn't last.
func withLock(stub pb.LockServiceClient, name string, wait time.Duration, work func(*lease) error) error {
	host, _ := os.Hostname()
	owner := fmt.Sprintf("%.64s:%d", host, os.Getpid()) // Shown to whoever asks who holds the lock.
	token := rand.Text()                                // Ours, so that a retry gets the same lease.
	l := &lease{granted: make(chan struct{})}
	l.ctx, l.lose = context.WithCancelCause(context.Background())
	defer func() { // After a failure too: the lock may have been granted. If this fails, the lease runs out.
		l.lose(nil)
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		stub.Release(ctx, &pb.ReleaseRequest{Name: name, LeaseToken: token}, grpc.WaitForReady(true))
	}()

	acquire := &pb.AcquireRequest{Name: name, LeaseToken: token, Owner: owner, TtlMs: uint32(ttl.Milliseconds())}
	go l.hold(stub, acquire, time.Now().Add(wait))
	select {
	case <-l.granted:
	case <-l.ctx.Done():
	}
	if err := l.check(); err != nil {
		return err
	}
	err := work(l)
	return cmp.Or(l.check(), err)
}

func job(l *lease) error {
	for step := 1; step <= 8; step++ {
		if err := l.check(); err != nil {
			return err
		}
		fmt.Printf("step %d with fencing token %d\n", step, l.fencingToken)
		select { // Stands for work that takes l.ctx, and stops when it is cancelled.
		case <-l.ctx.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
	return nil
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: go run . NAME WAIT_SECONDS")
	}
	wait, err := time.ParseDuration(os.Args[2] + "s")
	if err != nil {
		log.Fatal(err)
	}
	reconnect := grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: patience}
	reconnect.Backoff.MaxDelay = time.Second
	conn, err := grpc.NewClient(cmp.Or(os.Getenv("FENCELINE_ADDRESS"), "127.0.0.1:50051"),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithConnectParams(reconnect))
	if err != nil {
		log.Fatal(err)
	}
	if err := withLock(pb.NewLockServiceClient(conn), os.Args[1], wait, job); err != nil {
		log.Fatalf("stopped: status %d: %s", status.Code(err), status.Convert(err).Message())
	}
}
