package fenceline

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

// host is one of the client's addresses. The transport's mutex guards what can change.
type host struct {
	name      string
	port      uint16
	isLiteral bool

	ips        []netip.Addr // The last good answer.
	err        error        // Of the last look-up.
	askedAt    time.Time
	stopLookUp context.CancelFunc // Set while one is in flight.
}

func (h *host) String() string { return net.JoinHostPort(h.name, strconv.Itoa(int(h.port))) }

func (h *host) isLoopback() bool {
	return h.name == "localhost" || (h.isLiteral && h.ips[0].IsLoopback())
}

// lookUp asks again for each name whose last look-up is older than maxAge. No dial waits for that.
func (t *transport) lookUp(maxAge time.Duration) {
	for _, h := range t.hosts {
		if h.isLiteral || h.stopLookUp != nil || since(h.askedAt) < maxAge {
			continue
		}
		ctx, stop := context.WithCancel(context.Background())
		h.askedAt, h.stopLookUp = now(), stop
		go func() {
			defer stop()
			ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", h.name)
			t.mu.Lock()
			defer t.mu.Unlock()
			if h.stopLookUp, h.err = nil, err; err != nil {
				return
			}
			for i, ip := range ips {
				ips[i] = ip.Unmap()
			}
			h.ips = ips
			t.listGateways()
			t.dispatch()
		}()
	}
}

// listGateways makes one gateway of each IP address and port. Calls in flight at one that has left the list go on.
func (t *transport) listGateways() {
	known := map[netip.AddrPort]*gateway{}
	for _, g := range t.gateways {
		known[g.address] = g
	}
	t.gateways = nil
	for _, h := range t.hosts {
		for _, ip := range h.ips {
			address := netip.AddrPortFrom(ip, h.port)
			if g, isKnown := known[address]; isKnown {
				delete(known, address)
				t.gateways = append(t.gateways, g)
			} else if !slices.ContainsFunc(t.gateways, func(g *gateway) bool { return g.address == address }) {
				t.gateways = append(t.gateways, &gateway{host: h, address: address, seed: seedOf(address)})
			}
		}
	}
	for _, g := range known {
		g.replaceSession(nil)
	}
}
