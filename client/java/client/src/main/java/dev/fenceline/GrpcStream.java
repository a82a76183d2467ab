package dev.fenceline;

import com.google.protobuf.InvalidProtocolBufferException;
import dev.fenceline.v1.SessionRequest;
import dev.fenceline.v1.SessionResponse;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoop;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.LengthFieldBasedFrameDecoder;
import io.netty.handler.codec.http.QueryStringDecoder;
import io.netty.handler.codec.http2.DefaultHttp2DataFrame;
import io.netty.handler.codec.http2.DefaultHttp2HeadersFrame;
import io.netty.handler.codec.http2.Http2DataFrame;
import io.netty.handler.codec.http2.Http2Frame;
import io.netty.handler.codec.http2.Http2Headers;
import io.netty.handler.codec.http2.Http2HeadersFrame;
import io.netty.util.concurrent.Future;

/**
 * The Session RPC on one HTTP/2 stream. It doesn't use grpc-java, whose jars work only with their
 * own version and with service files that fat jars overwrite.
 */
final class GrpcStream implements SessionStream {
  /** A flag for compression, which isn't offered, and the message's length. */
  static final int PREFIX_BYTES = 5;

  /** Far above a full page of ListLocks. */
  private static final int MAX_MESSAGE_BYTES = 64 << 20;

  private final Connection connection;
  private final EventLoop loop;
  private final Listener listener;
  private Channel channel;
  private boolean ended;
  private boolean closed;

  GrpcStream(Connection connection, EventLoop loop, Listener listener) {
    this.connection = connection;
    this.loop = loop;
    this.listener = listener;
  }

  @Override
  public void open() {
    connection
        .openStream(new Pipeline())
        .addListener(
            opened -> {
              if (!opened.isSuccess()) {
                fail(opened.cause());
              } else if (closed) {
                channel.close();
              } else {
                channel
                    .writeAndFlush(new DefaultHttp2HeadersFrame(connection.sessionHeaders()))
                    .addListener(this::check);
              }
            });
  }

  @Override
  public void write(SessionRequest message) {
    try {
      byte[] bytes = message.toByteArray();
      ByteBuf frame = channel.alloc().buffer(PREFIX_BYTES + bytes.length);
      frame.writeByte(0).writeInt(bytes.length).writeBytes(bytes);
      channel.write(new DefaultHttp2DataFrame(frame)).addListener(this::check);
    } catch (Throwable e) {
      fail(e);
    }
  }

  @Override
  public void flush() {
    channel.flush();
  }

  @Override
  public void finish() {
    channel.writeAndFlush(new DefaultHttp2DataFrame(true));
  }

  @Override
  public void close() {
    if (!closed) {
      closed = true;
      ended = true;
      if (channel != null) {
        channel.close();
      }
      connection.streamClosed();
    }
  }

  private void check(Future<?> write) {
    if (!write.isSuccess()) {
      fail(write.cause());
    }
  }

  private void readHeaders(Http2Headers reply) {
    // Trailers have no HTTP status.
    String http = reply.get(":status", "200").toString();
    Integer status = reply.getInt("grpc-status");
    if (Status.isRefusal(Status.ofHttp(http))) {
      refused(Status.ofHttp(http), "a proxy answered HTTP " + http);
    } else if (status != null) {
      String encoded = reply.get("grpc-message", "the gateway ended the stream").toString();
      String message = QueryStringDecoder.decodeComponent(encoded.replace("+", "%2B"));
      if (Status.isRefusal(status)) {
        refused(status, message);
      } else {
        end(status, message, null);
      }
    } else if (http.equals("200")
        && reply.get("content-type", "").toString().startsWith("application/grpc")) {
      connection.bearer().accepted();
      listener.accepted();
    } else {
      end(Status.UNAVAILABLE, "answered HTTP " + http + ", not gRPC", null);
    }
  }

  /** While a token file may have a better token, calls go on as after any broken connection. */
  private void refused(int status, String message) {
    boolean anotherMayWork = connection.bearer().refused();
    end(anotherMayWork ? Status.UNAVAILABLE : status, message, null);
  }

  private void fail(Throwable cause) {
    end(Status.UNAVAILABLE, "the connection closed", cause);
  }

  private void end(int status, String message, Throwable cause) {
    if (ended) {
      return;
    }
    ended = true;
    // A separate task, so that the connection has recorded why it broke.
    loop.execute(
        () -> {
          if (!closed) {
            Throwable why = connection.failure() == null ? cause : connection.failure();
            listener.ended(Status.ofStream(status, connection.address + ": " + message, why));
          }
        });
  }

  private final class Pipeline extends ChannelInitializer<Channel> {
    @Override
    protected void initChannel(Channel stream) {
      channel = stream;
      stream
          .pipeline()
          .addLast(
              new Frames(),
              new LengthFieldBasedFrameDecoder(MAX_MESSAGE_BYTES, 1, 4, 0, PREFIX_BYTES),
              new Messages());
      stream.closeFuture().addListener(done -> fail(null));
    }
  }

  private final class Frames extends SimpleChannelInboundHandler<Http2Frame> {
    @Override
    protected void channelRead0(ChannelHandlerContext context, Http2Frame frame) {
      if (!ended && frame instanceof Http2HeadersFrame headers) {
        readHeaders(headers.headers());
      } else if (!ended && frame instanceof Http2DataFrame data) {
        context.fireChannelRead(data.content().retain());
      }
    }
  }

  private final class Messages extends SimpleChannelInboundHandler<ByteBuf> {
    @Override
    protected void channelRead0(ChannelHandlerContext context, ByteBuf message)
        throws InvalidProtocolBufferException {
      listener.received(SessionResponse.parseFrom(ByteBufUtil.getBytes(message)));
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
      fail(cause);
    }
  }
}
