package fenceline

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
)

// Test for these with [errors.Is]. A call that its context ends returns an error that matches the
// context's. No error shows a lease token or a credential.
var (
	// ErrBusy means that the lock was still taken when the wait ended, or that [MaxWaiters] were waiting.
	ErrBusy = errors.New("fenceline: busy")
	// ErrLost means that the lease ran out or was revoked. Somebody else may hold the lock.
	// If a renewal had failed, the error matches that failure too, so test for ErrLost first.
	ErrLost = errors.New("fenceline: lease lost")
	// ErrReleased means that the holder itself has ended the lease.
	ErrReleased = errors.New("fenceline: the lease was released")
	// ErrClosed means that the client was closed.
	ErrClosed = errors.New("fenceline: the client was closed")
	// ErrUnavailable means that no gateway could serve the call in time.
	ErrUnavailable = errors.New("fenceline: no gateway is available")
	// ErrInvalidArgument means that a value is out of range.
	ErrInvalidArgument = errors.New("fenceline: invalid argument")
	// ErrUnauthenticated means that the token is missing or unknown.
	ErrUnauthenticated = errors.New("fenceline: unauthenticated")
	// ErrPermissionDenied means that the token doesn't cover this name or call.
	ErrPermissionDenied = errors.New("fenceline: permission denied")
	// ErrResourceExhausted means that a limit of the gateway or of Redis was reached. Nothing changed.
	ErrResourceExhausted = errors.New("fenceline: resource exhausted")
	// ErrInternal means that the gateway's answer was unexpected.
	ErrInternal = errors.New("fenceline: unexpected answer")
)

var errorOfCode = map[codes.Code]error{
	codes.Aborted:  ErrBusy,
	codes.NotFound: ErrLost,
	// A repeated Acquire found that its lease had been revoked meanwhile.
	codes.FailedPrecondition: ErrLost,
	codes.Unavailable:        ErrUnavailable,
	codes.DeadlineExceeded:   ErrUnavailable,
	codes.InvalidArgument:    ErrInvalidArgument,
	codes.Unauthenticated:    ErrUnauthenticated,
	codes.PermissionDenied:   ErrPermissionDenied,
	codes.ResourceExhausted:  ErrResourceExhausted,
}

func statusError(code codes.Code, message string) error {
	if kind, isKnown := errorOfCode[code]; isKnown {
		return fmt.Errorf("%w: %s", kind, message)
	}
	return fmt.Errorf("%w: %s: %s", ErrInternal, code, message)
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalidArgument, fmt.Sprintf(format, args...))
}

func unavailable(problem string) error {
	return fmt.Errorf("%w (%s)", ErrUnavailable, problem)
}

// interruption matches both the error and the cause of a context that has ended.
func interruption(ctx context.Context) error {
	if cause := context.Cause(ctx); cause != ctx.Err() {
		return fmt.Errorf("fenceline: %w: %w", ctx.Err(), cause)
	}
	return fmt.Errorf("fenceline: %w", ctx.Err())
}

// mayPass says whether the same call may succeed later. A refused token may be replaced soon.
func mayPass(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrResourceExhausted) || errors.Is(err, ErrUnauthenticated)
}
