package dev.fenceline;

import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Where code that may block runs, so that the loop never does. Idle threads end. */
final class Threads {
  private static final int MAX_BACKLOG = 100_000;
  private static final long RETRY_PAUSE = 10 * Clock.MILLISECOND;

  /** Unbounded, so that a callback that blocks delays no other. */
  private static final ThreadPoolExecutor POOL = unbounded(daemons("fenceline-callback"));

  /** For the results of calls. */
  static final Executor CALLBACKS = into(POOL, "fenceline-dispatch");

  /** For the news of a loss, and for connecting, which must not queue behind those results. */
  static final Executor URGENT = into(POOL, "fenceline-urgent");

  /** For a batcher's work. These threads run no callback, and inherit no thread-local. */
  static final Executor BATCHES = into(unbounded(Threads::batchThread), "fenceline-batch-dispatch");

  private Threads() {}

  /** One thread. If its tasks block, it drops those that pile up. */
  static Executor inOrder(String name) {
    return pool(daemons(name), 1, new LinkedBlockingQueue<>(MAX_BACKLOG));
  }

  /** Starting a thread is slow on a busy machine, so a dispatcher does that for the caller. */
  private static Executor into(ThreadPoolExecutor pool, String name) {
    Executor dispatcher = pool(daemons(name), 1, new LinkedBlockingQueue<>());
    return task -> {
      boolean takenByIdleThread = pool.getQueue().offer(task);
      if (!takenByIdleThread) {
        dispatcher.execute(() -> dispatch(pool, task));
      }
    };
  }

  private static void dispatch(Executor pool, Runnable task) {
    while (true) {
      try {
        pool.execute(task);
        return;
      } catch (OutOfMemoryError noMoreThreads) {
        LockSupport.parkNanos(RETRY_PAUSE);
      }
    }
  }

  private static Thread batchThread(Runnable task) {
    Thread thread = new Thread(null, task, "fenceline-batch", 0, false);
    thread.setDaemon(true);
    return thread;
  }

  private static ThreadFactory daemons(String name) {
    return new DefaultThreadFactory(name, true);
  }

  private static ThreadPoolExecutor unbounded(ThreadFactory factory) {
    return pool(factory, Integer.MAX_VALUE, new SynchronousQueue<>());
  }

  private static ThreadPoolExecutor pool(
      ThreadFactory factory, int threads, BlockingQueue<Runnable> queue) {
    return new ThreadPoolExecutor(
        0, threads, 1, TimeUnit.MINUTES, queue, factory, new ThreadPoolExecutor.DiscardPolicy());
  }
}
