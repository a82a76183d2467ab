package fenceline

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	pb "fenceline.dev/client/go/fencelinev1"
)

// Forever is a [Wait] that only the context ends.
const Forever = 100 * 365 * 24 * time.Hour

const (
	defaultTTL  = 30 * time.Second
	defaultWait = 30 * time.Second

	// The contract's limits.
	minTTL         = 100 * time.Millisecond
	maxTTL         = 14 * 24 * time.Hour
	maxWait        = time.Hour
	maxNameBytes   = 512
	maxRemarkBytes = 256
)

var defaultOwner = func() string {
	name, _ := os.Hostname()
	return fmt.Sprintf("%.64s:%d", strings.ToValidUTF8(name, "?"), os.Getpid())
}()

// An Option changes how a lock is taken. Without any, the lock is exclusive.
type Option func(*settings) error

type settings struct {
	ttl, wait              time.Duration
	owner                  string
	mode                   pb.Mode
	maxHolders, maxWaiters uint32
	isFixed, isLongLived   bool
	// For a call that takes only a free lock. Its wait says only how long it keeps trying through a fault.
	neverQueues bool
	isCandidate bool
}

// TTL is how long the lease lasts without a renewal: 100 ms to 14 days. Default: 30 s.
func TTL(ttl time.Duration) Option {
	return func(s *settings) error {
		s.ttl = ttl
		return checkRange("TTL", ttl, minTTL, maxTTL)
	}
}

// Wait is how long to wait in the queue before [ErrBusy]: up to 1 h, or [Forever].
// By default a call waits until its context's deadline, or for 30 s if there is none.
func Wait(wait time.Duration) Option {
	return func(s *settings) error {
		if s.wait = wait; wait == Forever {
			return nil
		}
		return checkRange("Wait", wait, 0, maxWait)
	}
}

// Shared takes a read lock, beside any number of other shared holders.
func Shared() Option {
	return func(s *settings) error { return s.setMode(pb.Mode_MODE_SHARED) }
}

// Semaphore takes one of maxHolders permits: 1 to 1,000,000.
func Semaphore(maxHolders int) Option {
	return func(s *settings) error {
		s.maxHolders = uint32(maxHolders)
		return cmp.Or(checkRange("Semaphore", maxHolders, 1, 1_000_000), s.setMode(pb.Mode_MODE_SEMAPHORE))
	}
}

// MaxWaiters gives up at once, with [ErrBusy], if this many already wait.
func MaxWaiters(count int) Option {
	return func(s *settings) error {
		s.maxWaiters = uint32(count)
		return checkRange("MaxWaiters", count, 1, math.MaxInt32)
	}
}

// Owner is shown to whoever asks who holds the lock: up to 256 bytes. Default: "host:pid".
func Owner(owner string) Option {
	return func(s *settings) error {
		s.owner = owner
		return checkText("Owner", owner, maxRemarkBytes)
	}
}

// NoRenewal makes a fixed lease, which ends after its [TTL] unless you call [Lease.Renew].
func NoRenewal() Option {
	return func(s *settings) error {
		s.isFixed = true
		return nil
	}
}

// LongLived turns alerts off for a lease that is meant to be held for long, or to run out.
func LongLived() Option {
	return func(s *settings) error {
		s.isLongLived = true
		return nil
	}
}

func (s *settings) setMode(mode pb.Mode) error {
	if s.mode != pb.Mode_MODE_EXCLUSIVE && s.mode != mode {
		return invalid("give Shared or Semaphore, not both")
	}
	s.mode = mode
	return nil
}

func settingsOf(wait time.Duration, options []Option, names ...string) (settings, error) {
	s := settings{ttl: defaultTTL, wait: wait, owner: defaultOwner, mode: pb.Mode_MODE_EXCLUSIVE}
	var err error
	for _, name := range names {
		err = cmp.Or(err, checkName(name))
	}
	for _, option := range options {
		if option != nil {
			err = cmp.Or(err, option(&s))
		}
	}
	return s, err
}

func usualWait(ctx context.Context) time.Duration {
	if _, hasDeadline := ctx.Deadline(); hasDeadline {
		return Forever
	}
	return defaultWait
}

func checkRange[T int | time.Duration](what string, value, lowest, highest T) error {
	if value < lowest || value > highest {
		return invalid("%s must be %v to %v, not %v", what, lowest, highest, value)
	}
	return nil
}

// checkText guards the other callers too: a message with invalid UTF-8 would end the stream that they share.
func checkText(what, text string, maxBytes int) error {
	if len(text) > maxBytes || strings.ContainsRune(text, utf8.RuneError) {
		return invalid("%s must be at most %d bytes of valid UTF-8, without U+FFFD", what, maxBytes)
	}
	return nil
}

func checkName(name string) error {
	if name == "" {
		return invalid("a name must not be empty")
	}
	return checkText("a name", name, maxNameBytes)
}
