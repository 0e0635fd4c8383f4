package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import it.unimi.dsi.fastutil.longs.Long2LongOpenHashMap;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SplittableRandom;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Seeded views: 5% bots, 15% quick repeats, 3% returns. A backlog has 5,000 a second of event time and ends now;
 * the steady workload starts now and sends 50,000 a second as the clock runs.
 */
final class Workload {
  private static final int BACKLOG_PER_MS = 5;
  private static final int STEADY_PER_MS = 50;
  private static final int USERS = 50_000_000;
  private static final String[] BOTS = {
    "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
    "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)",
    "curl/8.5.0",
  };
  private static final String[] BROWSERS = {
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.%d.0 Safari/537.36",
    "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.%d.0 Mobile Safari/537.36",
    "Mozilla/5.0 (X11; Linux x86_64; rv:%1$d.%2$d) Gecko/20100101 Firefox/%1$d.%2$d",
  };

  final String name;
  final int events;
  final boolean steady;
  /** The exact answer, by post. */
  final int[] views;
  final int[] viewers;
  /** Posts counted at the very end, whose rows change last. */
  final Set<Integer> latest = new LinkedHashSet<>();

  private final double[] popularity;

  /** Post k is viewed in proportion to 1 / k^skew. */
  Workload(String name, int events, Optional<Integer> posts) {
    this.name = name;
    this.events = events;
    steady = name.equals("steady");
    popularity = switch (name) {
      case "feed", "steady" -> zipf(posts.orElse(events / 200), 1.0);
      case "viral" -> zipf(posts.orElse(1_000), 1.8);
      case "tail" -> zipf(posts.orElse(events / 5), 0.7);
      default -> throw new IllegalArgumentException("workloads are feed, viral, tail and steady, not " + name);
    };
    views = new int[popularity.length];
    viewers = new int[popularity.length];
  }

  static String postId(int post) {
    return "t3_" + Integer.toString(1_000_000_000 + post * 31, 36);
  }

  static KafkaProducer<byte[], byte[]> producer() {
    Map<String, Object> settings = Map.of("bootstrap.servers", Race.BROKERS, "compression.type", "lz4", "batch.size", 65_536, "linger.ms", 20);
    return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
  }

  long countable() {
    return Arrays.stream(views).asLongStream().sum();
  }

  void send(String topic, long seed) throws InterruptedException {
    SplittableRandom random = new SplittableRandom(seed);
    String[] agents = new String[3_000];
    Arrays.setAll(agents, i -> BROWSERS[i % 3].formatted(100 + i / 3 % 50, i / 150));
    int perMs = steady ? STEADY_PER_MS : BACKLOG_PER_MS;
    long[] pairs = new long[events];
    Long2LongOpenHashMap counted = new Long2LongOpenHashMap(events);

    try (var producer = producer()) {
      long start = System.currentTimeMillis() - (steady ? 0 : events / perMs);
      for (int i = 0; i < events; i++) {
        int kind = random.nextInt(100);
        if (i > 0 && kind < 15) pairs[i] = pairs[i - 1 - random.nextInt(Math.min(i, 100_000))];
        else if (i > 0 && kind < 18) pairs[i] = pairs[random.nextInt(i)];
        else pairs[i] = (long) pick(random) << 32 | random.nextInt(USERS);
        int post = (int) (pairs[i] >> 32);
        int user = (int) pairs[i];
        long time = start + i / perMs;
        while (steady && time > System.currentTimeMillis()) Thread.sleep(1);
        boolean bot = user % 20 == 0;
        if (!bot && time - counted.get(pairs[i]) >= View.WINDOW_MS) {
          if (counted.put(pairs[i], time) == 0) viewers[post]++;
          views[post]++;
          if (i > events - 1_000 && latest.size() < 64) latest.add(post);
        }
        String agent = bot ? BOTS[user % BOTS.length] : agents[user % agents.length];
        producer.send(new ProducerRecord<>(topic, null, time, null, event(post, user, time, agent)));
      }
    }
  }

  private static byte[] event(int post, int user, long time, String agent) {
    String viewer = user % 3 == 0
        ? "\"anonymous_id\":\"" + Long.toHexString(user * 0x9E3779B97F4A7C15L)
        : "\"user_id\":\"t2_" + Integer.toString(user, 36);
    return ("{\"post_id\":\"" + postId(post) + "\"," + viewer + "\",\"timestamp\":" + time
        + ",\"user_agent\":\"" + agent + "\",\"ip\":\"198." + (18 + (user >> 16 & 1)) + "." + (user >> 8 & 255) + "." + (user & 255)
        + "\",\"community\":\"c" + post % 499 + "\"}").getBytes(UTF_8);
  }

  private int pick(SplittableRandom random) {
    int found = Arrays.binarySearch(popularity, random.nextDouble(popularity[popularity.length - 1]));
    return found < 0 ? -found - 1 : found;
  }

  private static double[] zipf(int posts, double skew) {
    double[] cumulative = new double[posts];
    Arrays.setAll(cumulative, k -> Math.pow(k + 1, -skew));
    Arrays.parallelPrefix(cumulative, Double::sum);
    return cumulative;
  }
}
