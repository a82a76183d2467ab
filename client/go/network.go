package fenceline

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "fenceline.dev/client/go/fencelinev1"
	"fenceline.dev/client/go/internal/standin"
)

// A fixed window spares the pings with which grpc-go would measure the link.
const windowBytes = 1 << 20

// network opens Session streams with grpc-go.
type network struct {
	token *followed[string]
	tls   func() (*tls.Config, error)
	// The token that a gateway last accepted, and the one that tokenHasChanged last saw.
	accepted, seen atomic.Value
}

// connection closes with its last session. Each is a grpc.ClientConn of its own, since one that
// is shared would stay with a peer that has frozen.
type connection struct {
	*grpc.ClientConn
	sessions atomic.Int32
}

func newNetwork(config Config, hosts []*host) (*network, error) {
	token, tokenErr := tokenOf(config)
	tlsConfig, tlsErr := tlsOf(config)
	isAllowed, switchErr := switchVariable("FENCELINE_ALLOW_INSECURE_TOKEN")
	if err := cmp.Or(tokenErr, tlsErr, switchErr); err != nil {
		return nil, err
	}
	for _, h := range hosts {
		if token.lastGood != "" && tlsConfig == nil && !h.isLoopback() && !isAllowed && !config.AllowInsecureToken {
			return nil, invalid("refusing to send the token in clear text to %s: set TLS, or AllowInsecureToken on a network that you trust", h)
		}
	}
	n := &network{token: token, tls: tlsConfig}
	n.seen.Store(token.lastGood)
	return n, nil
}

func (n *network) tokenHasChanged() bool {
	token, _ := n.token.get()
	return n.seen.Swap(token) != token
}

// open returns once the gateway has accepted the stream. Its error is a gRPC status.
func (n *network) open(ctx context.Context, s *session) (stream standin.Stream, err error) {
	var tlsProblem error
	if s.connection == nil {
		var tlsConfig *tls.Config
		if n.tls != nil {
			tlsConfig, tlsProblem = n.tls()
		}
		if s.connection, err = connect(s.gateway, tlsConfig); err != nil {
			return nil, err
		}
	}
	token, tokenProblem := n.token.get()
	stream, err = n.openWith(ctx, s.connection, token)
	// Only a gateway can tell a good token from one that is half written, or that it hasn't been given yet.
	if accepted, _ := n.accepted.Load().(string); isRefusal(err) && accepted != "" && accepted != token {
		stream, err = n.openWith(ctx, s.connection, accepted)
	}
	if err == nil {
		return stream, nil
	}
	message := status.Convert(err).Message()
	if n.tls == nil && strings.Contains(message, "server preface") {
		message += " (does it expect TLS?)"
	}
	if problem := cmp.Or(tlsProblem, tokenProblem); problem != nil {
		message += ", and " + problem.Error()
	}
	return nil, status.Error(status.Code(err), message)
}

func (n *network) openWith(ctx context.Context, c *connection, token string) (standin.Stream, error) {
	if token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	stream, err := pb.NewLockServiceClient(c).Session(ctx)
	if err != nil {
		return nil, err
	}
	if header, _ := stream.Header(); header == nil {
		_, err = stream.Recv() // It has the reason.
		return nil, err
	}
	n.accepted.Store(token)
	return stream, nil
}

func connect(g *gateway, tlsConfig *tls.Config) (*connection, error) {
	security, authority := insecure.NewCredentials(), g.host.String()
	if tlsConfig != nil {
		security, authority = credentials.NewTLS(tlsConfig), cmp.Or(tlsConfig.ServerName, authority)
	}
	client, err := grpc.NewClient("passthrough:///"+g.host.String(),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", g.address.String())
		}),
		grpc.WithTransportCredentials(security),
		grpc.WithAuthority(authority),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(windowBytes),
	)
	if err != nil {
		return nil, err
	}
	c := &connection{ClientConn: client}
	c.sessions.Store(1)
	return c, nil
}

func isRefusal(err error) bool {
	return status.Code(err) == codes.Unauthenticated || status.Code(err) == codes.PermissionDenied
}
