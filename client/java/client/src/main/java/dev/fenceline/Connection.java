package dev.fenceline;

import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoop;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.handler.codec.http2.DefaultHttp2Headers;
import io.netty.handler.codec.http2.Http2FrameCodecBuilder;
import io.netty.handler.codec.http2.Http2Headers;
import io.netty.handler.codec.http2.Http2MultiplexHandler;
import io.netty.handler.codec.http2.Http2Settings;
import io.netty.handler.codec.http2.Http2StreamChannel;
import io.netty.handler.codec.http2.Http2StreamChannelBootstrap;
import io.netty.handler.ssl.SslContext;
import io.netty.util.ReferenceCountUtil;
import io.netty.util.concurrent.Future;
import io.netty.util.concurrent.Promise;
import java.net.InetAddress;
import java.util.Iterator;
import java.util.concurrent.Callable;

/** One HTTP/2 connection. It closes with the last of its streams. */
final class Connection implements Dial.Link {
  private static final int WINDOW_BYTES = 1 << 20;

  final Address address;

  private final EventLoop loop;
  private final Promise<Channel> connected;
  private Connector.Route route;
  private Channel socket;
  private Throwable failure;
  private int streams;

  Connection(Callable<Connector.Route> finder, Address address, EventLoop loop) {
    this.address = address;
    this.loop = loop;
    connected = loop.newPromise();
    Threads.URGENT.execute(() -> findRoute(finder));
  }

  @Override
  public String describe() {
    return address.toString();
  }

  @Override
  public SessionStream newStream(SessionStream.Listener listener) {
    return new GrpcStream(this, loop, listener);
  }

  /** Call {@link #streamClosed} once for each stream, even if it fails to open. */
  Future<Http2StreamChannel> openStream(ChannelHandler handler) {
    streams++;
    Promise<Http2StreamChannel> stream = loop.newPromise();
    connected.addListener(
        done -> {
          if (done.isSuccess()) {
            new Http2StreamChannelBootstrap(socket).handler(handler).open(stream);
          } else {
            stream.tryFailure(done.cause());
          }
        });
    return stream;
  }

  void streamClosed() {
    if (--streams == 0) {
      connected.cancel(false);
      if (socket != null) {
        socket.close();
      }
    }
  }

  /** What broke the connection, or null. */
  Throwable failure() {
    return failure;
  }

  /** Only for a stream that is open, like {@link #sessionHeaders}. */
  BearerToken.Offer bearer() {
    return route.bearer();
  }

  Http2Headers sessionHeaders() {
    Http2Headers headers =
        new DefaultHttp2Headers()
            .method("POST")
            .scheme(route.tls() == null ? "http" : "https")
            .authority(address.toString())
            .path("/fenceline.v1.LockService/Session")
            .set("content-type", "application/grpc")
            .set("te", "trailers");
    String token = bearer().token;
    return token.isEmpty() ? headers : headers.set("authorization", "Bearer " + token);
  }

  private void findRoute(Callable<Connector.Route> finder) {
    try {
      Connector.Route found = finder.call();
      loop.execute(
          () -> {
            route = found;
            connect(found.hosts().iterator());
          });
    } catch (Throwable e) {
      if (!connected.isDone()) {
        connected.tryFailure(e);
      }
    }
  }

  private void connect(Iterator<InetAddress> hosts) {
    if (connected.isDone()) {
      return;
    }
    ChannelFuture connecting =
        new Bootstrap()
            .group(loop)
            .channelFactory(NioSocketChannel::new)
            .handler(new Pipeline())
            .connect(hosts.next(), address.port());
    socket = connecting.channel();
    connecting.addListener(
        done -> {
          if (done.isSuccess()) {
            // A separate task, so that the channel sends HTTP/2's preface first.
            loop.execute(() -> connected.trySuccess(socket));
          } else if (hosts.hasNext()) {
            connect(hosts);
          } else {
            connected.tryFailure(done.cause());
          }
        });
  }

  private final class Pipeline extends ChannelInitializer<Channel> {
    @Override
    protected void initChannel(Channel channel) {
      SslContext tls = route.tls();
      if (tls != null) {
        channel.pipeline().addLast(tls.newHandler(channel.alloc(), address.host(), address.port()));
      }
      Http2Settings settings =
          Http2Settings.defaultSettings().pushEnabled(false).initialWindowSize(WINDOW_BYTES);
      channel
          .pipeline()
          .addLast(
              Http2FrameCodecBuilder.forClient()
                  .initialSettings(settings)
                  .gracefulShutdownTimeoutMillis(0)
                  .build(),
              new Http2MultiplexHandler(new ChannelInboundHandlerAdapter()),
              new Tail());
    }
  }

  private final class Tail extends ChannelInboundHandlerAdapter {
    @Override
    public void channelRead(ChannelHandlerContext context, Object controlFrame) {
      ReferenceCountUtil.release(controlFrame);
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
      if (failure == null) {
        failure = cause;
      }
      context.close();
    }
  }
}
