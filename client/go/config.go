package fenceline

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Config says how to reach the gateways. A field that is left out comes from its variable.
// The files may be replaced while the client runs.
type Config struct {
	// Addresses are host:port. A DNS name may stand for several gateways.
	// Default: FENCELINE_ADDRESS, with commas between several, or 127.0.0.1:50051.
	Addresses []string
	// Token is a bearer token, and TokenFile holds one. Default: FENCELINE_TOKEN_FILE, or FENCELINE_TOKEN.
	Token, TokenFile string
	// AllowInsecureToken allows a token beyond loopback without TLS. Default: FENCELINE_ALLOW_INSECURE_TOKEN.
	AllowInsecureToken bool
	// TLS turns TLS on, even if it is empty. So do FENCELINE_TLS, and each of the three files.
	TLS *tls.Config
	// CAFile holds the authorities to trust, in place of the system's. Default: FENCELINE_CA.
	CAFile string
	// CertFile and KeyFile are for mutual TLS. Default: FENCELINE_CERT and FENCELINE_KEY.
	CertFile, KeyFile string
	// RetryTime is how long a call keeps trying while no gateway can serve it. Default: 10 s.
	RetryTime time.Duration
	// Logger is warned while a watcher or a candidate is cut off. Default: [slog.Default].
	Logger *slog.Logger
}

// String leaves out the credentials.
func (c Config) String() string { return fmt.Sprintf("fenceline.Config{Addresses: %q}", c.Addresses) }

// GoString leaves out the credentials.
func (c Config) GoString() string { return c.String() }

// LogValue leaves out the credentials.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.String()) }

var addressPattern = regexp.MustCompile(`^(?:\[([\da-f:.]+)\]|([\w.-]*[a-z.][\w.-]*))(?::(\d+))?$`)

func (c Config) hosts() ([]*host, error) {
	list := cmp.Or(strings.Join(c.Addresses, ","), variable("FENCELINE_ADDRESS"), "127.0.0.1")
	var hosts []*host
	for address := range strings.SplitSeq(strings.ToLower(list), ",") {
		if address = strings.TrimSpace(address); address == "" {
			continue
		}
		parts := addressPattern.FindStringSubmatch(address)
		if parts == nil {
			// A URL pasted here by mistake may hold a password.
			return nil, invalid("an address must be host:port, not %q", list[strings.LastIndex(list, "@")+1:])
		}
		port, err := strconv.ParseUint(cmp.Or(parts[3], "50051"), 10, 16)
		if err != nil || port == 0 {
			return nil, invalid("the port of an address must be 1 to 65535, not %s", parts[3])
		}
		h := &host{name: parts[1] + parts[2], port: uint16(port)}
		if ip, err := netip.ParseAddr(h.name); err == nil {
			h.ips, h.isLiteral = []netip.Addr{ip}, true
		}
		hosts = append(hosts, h)
	}
	if len(hosts) == 0 {
		return nil, invalid("the addresses must name at least one gateway")
	}
	return hosts, nil
}

// bare removes what editors and env files leave around a value.
func bare(value string) string {
	value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff"))
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		return value[1:last]
	}
	return value
}

var quoted, comment = regexp.MustCompile(`^\s*(".*?"|'.*?')\s*(#.*\s*)?$`), regexp.MustCompile(`(^|\s)#.*`)

// variable leaves out a comment. A shell would remove it, but Docker's env files keep it.
func variable(name string) string {
	value := os.Getenv(name)
	if parts := quoted.FindStringSubmatch(value); parts != nil {
		return bare(parts[1])
	}
	return bare(comment.ReplaceAllString(value, ""))
}

func switchVariable(name string) (bool, error) {
	switch strings.ToLower(variable(name)) {
	case "true", "1", "yes", "on":
		return true, nil
	case "false", "0", "no", "off", "":
		return false, nil
	}
	return false, invalid("%s must be true or false", name)
}
