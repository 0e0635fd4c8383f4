package bench;

import java.util.List;
import java.util.stream.IntStream;
import redis.clients.jedis.Jedis;

/** What the product holds in Redis. For one thread at a time. */
final class Live {
  private static final int SHARDS = 64;

  private final Jedis redis = new Jedis("127.0.0.1", 6379);
  private final String prefix;

  Live(String prefix) {
    this.prefix = prefix;
  }

  /** Those of the posts that have a view. */
  List<String> viewed(List<String> posts) {
    return posts.stream().filter(post -> redis.pfcount(keys(post)) > 0).toList();
  }

  void clear() {
    redis.flushAll();
  }

  long usedMemory() {
    return Long.parseLong(redis.info("memory").split("used_memory:")[1].lines().findFirst().orElseThrow());
  }

  /** Asking every shard spares the race a copy of the product's hash. */
  private String[] keys(String post) {
    return IntStream.range(0, SHARDS).mapToObj(shard -> prefix + ":{" + shard + "}:views:" + post).toArray(String[]::new);
  }
}
