package shop;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.fenceline.FencelineException;
import dev.fenceline.Lease;
import dev.fenceline.LockClient;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.exceptions.JedisDataException;

/** The Java buyer. buyers.ts says what it reads and prints. */
public final class Buyer {
  private final BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, UTF_8));
  private final LockClient locks;
  private final Jedis stock;
  private final String script;

  private Buyer(LockClient locks, Jedis stock, String script) {
    this.locks = locks;
    this.stock = stock;
    this.script = script;
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    try (LockClient locks = LockClient.builder().address(args[0]).build();
        Jedis stock = new Jedis("127.0.0.1", Integer.parseInt(args[1]), 30_000)) {
      new Buyer(locks, stock, Files.readString(Path.of(args[2]))).serve();
    }
  }

  private void serve() throws IOException, InterruptedException {
    for (String order = orders.readLine(); order != null; order = orders.readLine()) {
      try (Lease lease = locks.acquire("小米11库存")) {
        System.out.println(buyOne(Long.toString(lease.fencingToken()), order.equals("hold")));
      } catch (FencelineException failure) {
        if (failure.code() != FencelineException.Code.LEASE_LOST) {
          throw failure;
        }
        System.out.println("lost");
      }
      System.out.println("done");
    }
  }

  private String buyOne(String fencingToken, boolean hold) throws IOException {
    try {
      long left = (Long) stock.eval(script, 1, "stock:mi11", "read", fencingToken);
      if (left == 0) {
        return "sold out";
      }
      if (hold) {
        System.out.println("holding " + fencingToken);
        if (!"go on".equals(orders.readLine())) { // The watchdog renews meanwhile.
          throw new IOException("the sale ended during a purchase");
        }
      }
      stock.eval(script, 1, "stock:mi11", "sell", fencingToken, Long.toString(left - 1));
      return "sold";
    } catch (JedisDataException refusal) {
      if (!refusal.getMessage().startsWith("FENCED")) {
        throw refusal;
      }
      return "fenced";
    }
  }
}
