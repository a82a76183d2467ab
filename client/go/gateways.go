package fenceline

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"
	"strings"
	"time"

	pb "fenceline.dev/client/go/fencelinev1"
)

const (
	// Each home costs a connection. A client that knows more gateways than this uses one at a time.
	maxHomes = 32
	// One address may stand for several gateways behind a proxy, so this many dials are made at full pace.
	quickDials = 4
)

// gateway is one IP address and port. The transport's mutex guards what can change.
type gateway struct {
	host    *host
	address netip.AddrPort
	seed    uint32

	session            *session // It takes the new operations, until it ends or another has opened.
	dials              []*session
	dialedAt, probedAt time.Time
	failures           int // Since it last served an operation.
	problem            string
}

func (g *gateway) String() string {
	if g.host.isLiteral {
		return g.host.String()
	}
	return fmt.Sprintf("%s at %s", g.host, g.address.Addr())
}

func (g *gateway) isOpen() bool { return g.session != nil && !g.session.isDoubted() }

func (g *gateway) works() bool { return g.session != nil && g.failures == 0 }

// replaceSession retires the current session, which closes once its operations are done.
func (g *gateway) replaceSession(next *session) {
	dials := g.dials
	g.session, g.dials = next, nil
	for _, dial := range dials {
		if dial != next {
			dial.close()
		}
	}
}

func seedOf(address netip.AddrPort) uint32 {
	return crc32.ChecksumIEEE(binary.BigEndian.AppendUint16(address.Addr().AsSlice(), address.Port()))
}

// score is the same in every language's client. The gateway with the highest is the name's home.
func score(nameHash, seed uint32) uint32 {
	x := nameHash ^ seed
	x = (x>>16 ^ x) * 0x45d9f3b
	x = (x>>16 ^ x) * 0x45d9f3b
	return x>>16 ^ x
}

func (t *transport) ranked(name string) []*gateway {
	if len(t.gateways) < 2 {
		return t.gateways
	}
	hash := t.ownHash
	if len(t.gateways) <= maxHomes {
		hash = crc32.ChecksumIEEE([]byte(name))
	}
	ranked := slices.Clone(t.gateways)
	slices.SortFunc(ranked, func(a, b *gateway) int { return cmp.Compare(score(hash, b.seed), score(hash, a.seed)) })
	return ranked
}

// route returns the best session for a call, or nil if it has to wait. It starts the dials that the call needs.
func (t *transport) route(c *call) *session {
	ranked := t.ranked(c.name)
	if i := slices.IndexFunc(ranked, (*gateway).works); i >= 0 && c.kind == renewal {
		return ranked[i].session
	}
	for i, g := range ranked {
		if g.works() {
			for _, better := range ranked[:i] {
				if len(better.dials) == 0 {
					t.tryAgain(better, c.name, trialPause)
				}
			}
			return g.session
		}
		if g.failures == 0 && len(g.dials) == 0 {
			t.dial(g, nil)
		}
		if g.failures == 0 && since(g.dialedAt) < min(dialStagger, t.retryTime/2) {
			return nil
		}
	}
	// None is known to work. One that has failed but accepts a session is better than none.
	t.lookUp(dialStagger)
	var open *session
	for _, g := range ranked {
		pause := backoff(g.failures)
		if len(g.dials) > 0 {
			// If many dials hang, the gateway may have too many connections already.
			pause = dialStagger << (len(g.dials) / quickDials * 2)
		}
		t.tryAgain(g, c.name, pause)
		if open == nil && g.isOpen() {
			open = g.session
		}
	}
	return open
}

// tryAgain takes the next step towards trusting a gateway that has failed.
func (t *transport) tryAgain(g *gateway, name string, dialPause time.Duration) {
	if !g.isOpen() {
		if since(g.dialedAt) >= dialPause {
			t.dial(g, nil)
		}
	} else if since(g.probedAt) >= trialPause && name != "" {
		// A gateway that has lost Redis still accepts sessions, and answers pings.
		g.probedAt = now()
		inspect := &pb.Operation_Inspect{Inspect: &pb.InspectRequest{Name: name}}
		g.session.post(&pb.Operation{TimeoutMs: toMillis(trialPause), Request: inspect}, &attempt{isOver: true})
	}
}

// problems says what last went wrong at each address.
func (t *transport) problems() string {
	var problems []string
	for _, g := range t.gateways {
		problems = append(problems, fmt.Sprintf("%s: %s", g, cmp.Or(g.problem, "no answer")))
	}
	for _, h := range t.hosts {
		if h.err != nil {
			problems = append(problems, fmt.Sprintf("%s: DNS fails: %v", h, h.err))
		} else if h.ips == nil {
			problems = append(problems, fmt.Sprintf("%s: DNS has not answered", h))
		}
	}
	return strings.Join(problems, "; ")
}
