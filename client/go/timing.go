package fenceline

import (
	"math/rand/v2"
	"time"
)

const (
	// Outlasts a gateway's restart, and leaves time to try another gateway.
	defaultRetryTime = 10 * time.Second
	// Outlasts the two seconds for which a gateway usually holds calls back after Redis loses data.
	attemptTime = 5 * time.Second
	// After an attempt's time-out, how long the gateway's own answer to that may take.
	answerSlack = 500 * time.Millisecond
	// A gateway without Redis ends a wait sooner than this. So a wait that lasted longer was being served.
	lastingAttempt = 7 * time.Second
	// How long Close waits for releases.
	closeGrace = 5 * time.Second
	// A watcher, a candidate or a release that has failed asks again after this.
	refusedPause = time.Second
	warnEvery    = 30 * time.Second

	// If a session isn't open after this, the client also dials another.
	dialStagger = 250 * time.Millisecond
	dialTimeout = 5 * time.Second
	// How often a home that has failed is tried, while another gateway works.
	trialPause = time.Second
	// The client stays this long with a gateway that fails only some calls, since the next may be no better.
	minStay     = time.Second
	lookUpEvery = 5 * time.Second

	// A pause of this process counts as two ticks at most.
	tickEvery  = 50 * time.Millisecond
	pingEvery  = time.Second
	maxSilence = 2 * time.Second
	// Closing a session undoes its unreported grants, so it stays until retries have taken them over.
	retirement = 3 * time.Second

	// Once AcquireAll has its first name, it waits at least this long for the others: a few round trips.
	rivalGrace = 50 * time.Millisecond
)

// backoff is short, since places are kept for only three seconds. Jitter keeps clients out of step.
func backoff(failures int) time.Duration {
	if failures <= 1 {
		return 0
	}
	half := min(5*time.Millisecond<<min(failures-1, 5), 125*time.Millisecond)
	return half + rand.N(half)
}

// renewalInterval leaves time for several tries. With the cap, a holder soon learns of a revocation.
func renewalInterval(ttl time.Duration) time.Duration {
	return min(ttl/3, 10*time.Second)
}

// renewalPatience is how long to wait for a renewal's answer. It leaves time to try other gateways.
func renewalPatience(remaining time.Duration) time.Duration {
	return min(max(remaining/3, 50*time.Millisecond), 3*time.Second)
}

// lastSafeMoment is when the work must stop, given that the lease lasts for held from sentAt.
// The margin is for a timer that fires late, and for a clock that runs 0.1% slower than Redis's.
func lastSafeMoment(sentAt time.Time, held, ttl time.Duration) time.Time {
	return sentAt.Add(held - held/1000 - min(ttl/10, time.Second))
}

// toMillis rounds up.
func toMillis(d time.Duration) uint32 {
	return uint32((max(d, 0) + time.Millisecond - 1) / time.Millisecond)
}

// fromMillis stops at Forever, since a Duration can't hold the contract's longest lease.
func fromMillis[T uint32 | uint64](ms T) time.Duration {
	return time.Duration(min(uint64(ms), uint64(Forever/time.Millisecond))) * time.Millisecond
}
