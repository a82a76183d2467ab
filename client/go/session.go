package fenceline

import (
	"context"
	"runtime"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "fenceline.dev/client/go/fencelinev1"
	"fenceline.dev/client/go/internal/standin"
)

const (
	// Small messages let the client, the gateway and Redis work at the same time.
	maxOperationsInMessage = 32
	// The most that may be sent and not yet read by the gateway. So few operations are ahead of a renewal.
	maxUnreadBytes = 32 << 10
	// By default nginx cuts a stream at 1 MB. Past this size, the next stream is opened.
	rollOverBytes = 512 << 10
)

// session is one stream to one gateway. It batches operations, routes their answers and notices silence.
// It is dialing, then its gateway's current session, and then retired. The transport's mutex guards it.
type session struct {
	transport  *transport
	gateway    *gateway
	connection *connection
	cancel     context.CancelFunc
	hasMail    chan struct{}

	outbox                                []*pb.Operation
	unanswered                            map[uint32]*attempt
	lastID                                uint32
	writtenBytes, readBytes, pingedAtByte int
	openedAt, doubtedAt                   time.Time
	heardAt, pingedAt, neededAt           time.Duration // In running time.
	hasServed, isLong, isLeaving          bool
}

// dial opens a session in the background: on a new connection, unless it is given one.
func (t *transport) dial(g *gateway, shared *connection) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &session{
		transport: t, gateway: g, connection: shared, cancel: cancel,
		hasMail: make(chan struct{}, 1), unanswered: map[uint32]*attempt{}, heardAt: t.running,
	}
	if shared != nil {
		shared.sessions.Add(1)
	}
	t.sessions[s] = true
	g.dials, g.dialedAt = append(g.dials, s), now()
	go s.run(ctx)
}

func (s *session) run(ctx context.Context) {
	t := s.transport
	locked := func(step func()) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.sessions[s] {
			step()
		}
	}
	stream, err := t.open(ctx, s)
	if err == nil {
		locked(s.opened)
		go s.write(ctx, stream)
	}
	for err == nil {
		var response *pb.SessionResponse
		if response, err = stream.Recv(); err == nil {
			locked(func() { s.heard(response.Answers) })
		}
	}
	locked(func() { s.ended(err) })
	if s.connection != nil && s.connection.sessions.Add(-1) == 0 {
		_ = s.connection.Close()
	}
}

func (s *session) write(ctx context.Context, stream standin.Stream) {
	for {
		select {
		case <-s.hasMail:
		case <-ctx.Done():
			return
		}
		runtime.Gosched() // The other callers that the same answers woke can join this message.
		s.transport.mu.Lock()
		operations := s.outbox
		s.outbox = nil
		s.transport.mu.Unlock()
		for batch := range slices.Chunk(operations, maxOperationsInMessage) {
			if stream.Send(&pb.SessionRequest{Operations: batch}) != nil {
				return // Recv has the reason.
			}
		}
	}
}

func (s *session) isDoubted() bool { return !s.doubtedAt.IsZero() }

func (s *session) hasRoom() bool { return s.writtenBytes-s.readBytes < maxUnreadBytes }

// post sends an operation. If it has an attempt, it gets an id and an answer.
func (s *session) post(operation *pb.Operation, a *attempt) {
	if a != nil {
		s.lastID++
		operation.Id, a.id = s.lastID, s.lastID
		s.unanswered[a.id] = a
		s.writtenBytes += proto.Size(operation)
		a.endsAtByte = s.writtenBytes
	}
	s.outbox = append(s.outbox, operation)
	select {
	case s.hasMail <- struct{}{}:
	default:
	}
	// Acquires that wait have no answer, so only a ping shows that they were read.
	if s.writtenBytes-max(s.readBytes, s.pingedAtByte) >= maxUnreadBytes/2 {
		s.ping()
	}
	if s.writtenBytes >= rollOverBytes && !s.isLong && s == s.gateway.session {
		s.isLong = true
		s.transport.dial(s.gateway, s.connection)
	}
}

func (s *session) ping() {
	s.pingedAtByte, s.pingedAt = s.writtenBytes, s.transport.running
	s.post(&pb.Operation{Request: &pb.Operation_Ping{Ping: &pb.Ping{}}}, &attempt{isOver: true})
}

func (s *session) cancelOperation(id uint32) {
	s.post(&pb.Operation{Id: id, Request: &pb.Operation_Cancel{Cancel: &pb.Cancel{}}}, nil)
}

func (s *session) opened() {
	t := s.transport
	s.openedAt, s.heardAt, s.pingedAt, s.neededAt = now(), t.running, t.running, t.running
	s.gateway.probedAt = time.Time{}
	s.gateway.replaceSession(s)
	t.dispatch()
}

func (s *session) heard(answers []*pb.Answer) {
	t, g := s.transport, s.gateway
	s.heardAt = t.running
	// A session in doubt is used again only after a replacement has had time to open.
	if s.isDoubted() && since(s.doubtedAt) > dialStagger {
		s.doubtedAt = time.Time{}
	}
	for _, answer := range answers {
		a := s.unanswered[answer.Id]
		if a == nil {
			continue
		}
		delete(s.unanswered, answer.Id)
		s.readBytes = max(s.readBytes, a.endsAtByte) // A gateway reads in order.
		isPing := answer.Code == uint32(codes.OK) && answer.Response == nil
		if !isPing && !isUnserved(answer) && answer.Code != uint32(codes.Canceled) {
			s.hasServed = true
			if s == g.session && !s.isDoubted() {
				g.failures, g.problem = 0, ""
			}
		}
		a.answered(answer)
	}
	t.sendQueued()
}

// doubt makes new operations go elsewhere. Those in flight stay, so that no waiter loses its place.
func (s *session) doubt(problem string) {
	if g := s.gateway; s == g.session && !s.isDoubted() {
		s.doubtedAt = now()
		g.failures, g.problem = g.failures+1, problem
	}
}

// stall moves the operations in flight too, once there is a better session.
func (s *session) stall(problem string) {
	s.doubt(problem)
	for _, a := range s.unanswered {
		a.stall()
	}
}

func (s *session) close() {
	g := s.gateway
	s.cancel()
	delete(s.transport.sessions, s)
	g.dials = slices.DeleteFunc(g.dials, func(dial *session) bool { return dial == s })
	if s == g.session {
		g.session = nil
	}
}

func (s *session) ended(err error) {
	t, g, problem := s.transport, s.gateway, status.Convert(err).Message()
	wasDial := s.openedAt.IsZero()
	if s == g.session || (wasDial && !g.isOpen()) {
		g.problem = problem
		// A gateway ends every session after some minutes, so the end of one that has lasted is no bad sign.
		if wasDial || since(s.openedAt) < minStay {
			g.failures++
		}
	}
	s.close()
	for _, a := range s.unanswered {
		a.fail(problem)
	}
	mayServe := func(g *gateway) bool { return g.failures == 0 || g.isOpen() }
	if wasDial && isRefusal(err) && !slices.ContainsFunc(t.gateways, mayServe) {
		for a := range t.queued {
			a.abandon(statusError(status.Code(err), problem))
		}
	}
	t.dispatch()
}

func (s *session) tick() {
	running := s.transport.running
	if s.openedAt.IsZero() {
		if running-s.heardAt >= dialTimeout {
			s.ended(status.Error(codes.Unavailable, "no answer"))
		}
		return
	}
	isRetired := s != s.gateway.session
	for _, a := range s.unanswered {
		if !a.isOver {
			s.neededAt = running
			a.tick()
		}
	}
	switch unneeded := running - s.neededAt; {
	case isRetired && (len(s.unanswered) == 0 || s.isLeaving):
		s.close()
	case isRetired && unneeded >= retirement:
		// A gateway that thaws may grant an old Acquire before it sees the close, and then nobody would release.
		for id := range s.unanswered {
			s.cancelOperation(id)
		}
		s.isLeaving = true
	case running-s.heardAt >= maxSilence:
		s.stall("stopped answering")
	case running-s.pingedAt >= pingEvery:
		// Even while answers arrive, since a proxy may have an idle time-out for each direction.
		s.ping()
	}
	if !isRetired {
		s.neededAt = running
	}
}

// isUnserved says whether the gateway could not serve an operation, which another gateway may.
func isUnserved(answer *pb.Answer) bool {
	return answer.Code == uint32(codes.Unavailable) || answer.Code == uint32(codes.DeadlineExceeded)
}
