package fenceline

import (
	"crypto/tls"
	"fmt"
	"hash/crc32"
	"net/netip"
	"strings"
	"testing"

	"fenceline.dev/client/go/internal/testbed"
)

// nameAt returns a name with this prefix whose home has this address.
func nameAt(client *Client, address, prefix string) string {
	for i := 0; ; i++ {
		if name := fmt.Sprint(prefix, i); client.transport.ranked(name)[0].address.String() == address {
			return name
		}
	}
}

func TestTheHomesAreThoseOfTheOtherLanguages(t *testing.T) {
	t.Parallel()
	client := open(t, Config{Addresses: []string{"127.0.0.1:50051", "127.0.0.1:50052", "127.0.0.1:50053"}})
	for i, port := range []uint16{50052, 50051, 50051, 50052, 50053, 50051} {
		wantEqual(t, "the home", client.transport.ranked(fmt.Sprint("stock:", i+1))[0].address.Port(), port)
	}
	for address, want := range map[string]uint32{"10.0.0.7:50051": 117884829, "[FD00:10::a:7]:50051": 2166693659} {
		wantEqual(t, address, score(crc32.ChecksumIEEE([]byte("库存:1")), seedOf(netip.MustParseAddrPort(address))), want)
	}
}

func TestANameLeavesAHomeThatFailsAndComesBack(t *testing.T) {
	t.Parallel()
	toRedis := testbed.Root.Call("proxy", testbed.As[int](redis().Get("port")))
	home := testbed.Gateway(toRedis)
	link := testbed.Root.Call("proxy", home.Address())
	client := open(t, Config{Addresses: []string{link.Address(), firstGateway().Address()}})
	name := nameAt(client, link.Address(), t.Name())
	cycle := func() { must(t, take(t, client, name).Release(t.Context())) }
	acquiresAtHome := func() int { return testbed.As[int](home.Call("metric", "fenceline_acquires_total")) }

	for range 5 {
		cycle()
	}
	wantEqual(t, "acquires at home", acquiresAtHome(), 5)
	for _, failing := range []testbed.Object{link, toRedis} {
		failing.Call("refuse")
		cycle()
		before := acquiresAtHome()
		for range 5 {
			cycle()
		}
		wantEqual(t, "acquires at a home that has failed", acquiresAtHome(), before)
		failing.Call("heal")
		until(t, "the name to come home", func() bool { cycle(); return acquiresAtHome() > before })
	}
}

func TestEachAddressOfADNSNameIsAHomeUntilItLeavesTheAnswer(t *testing.T) {
	t.Parallel()
	first := netip.MustParseAddrPort(firstGateway().Address())
	second := netip.AddrPortFrom(first.Addr().Next(), first.Port())
	home := testbed.Gateway(redis(), "--listen", second.String())
	client := open(t, Config{Addresses: []string{fmt.Sprint("localhost:", first.Port())}})
	answer := func(ips ...netip.Addr) {
		client.transport.mu.Lock()
		defer client.transport.mu.Unlock()
		h := client.transport.hosts[0]
		h.ips, h.askedAt = ips, now().Add(Forever) // So the real resolver is never asked.
		client.transport.listGateways()
	}
	answer(first.Addr(), second.Addr())
	name := nameAt(client, second.String(), t.Name())
	lease := take(t, client, name)

	answer(first.Addr())
	must(t, lease.Release(t.Context()))
	take(t, client, name)
	wantEqual(t, "acquires at home", testbed.As[int](home.Call("metric", "fenceline_acquires_total")), 1)
	until(t, "its session to close", func() bool { return testbed.As[int](home.Call("metric", "fenceline_sessions")) == 0 })
}

func TestALongStreamIsReplacedOnItsConnection(t *testing.T) {
	t.Parallel()
	client, link := linkedClient(t, Config{})
	name := t.Name() + strings.Repeat(".", 450)
	current := func() *session {
		client.transport.mu.Lock()
		defer client.transport.mu.Unlock()
		return client.transport.gateways[0].session
	}
	inspect(t, client, name)
	first := current()
	link.Call("refuseNew")
	for range rollOverBytes / len(name) {
		inspect(t, client, name)
	}
	until(t, "the next stream", func() bool { return current() != first })
	inspect(t, client, name)
}

func TestTheCertificateMustBearTheHostsNameOrTheServerName(t *testing.T) {
	t.Parallel()
	ca := testbed.As[struct {
		CAFile string
		Server struct{ CertFile, KeyFile string }
	}](testbed.Root.Call("certificates"))
	gateway := testbed.Gateway(redis(), "--tls-cert", ca.Server.CertFile, "--tls-key", ca.Server.KeyFile)
	config := Config{Addresses: []string{strings.Replace(gateway.Address(), "127.0.0.1", "localhost", 1)}, CAFile: ca.CAFile}
	inspect(t, open(t, config), t.Name())

	config.RetryTime = minStay
	plain := Config{Addresses: config.Addresses, RetryTime: minStay}
	config.TLS = &tls.Config{ServerName: "other.test"}
	for want, config := range map[string]Config{"not other.test": config, "does it expect TLS?": plain} {
		_, err := open(t, config).Inspect(t.Context(), t.Name())
		if wantError(t, err, ErrUnavailable); !strings.Contains(err.Error(), want) {
			t.Errorf("%q doesn't say %q", err, want)
		}
	}
}
