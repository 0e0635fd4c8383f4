package bench;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;

/** Polls one store for the probes' posts, and notes how long each took to show. */
final class Arrivals {
  private static final long PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(120);

  private final ScheduledExecutorService thread = Executors.newSingleThreadScheduledExecutor();
  private final Map<String, Long> sentAt = new ConcurrentHashMap<>();
  /** By when each was sent. */
  private final Map<Long, Double> millis = new TreeMap<>();
  private final Future<?> polling;

  /** {@code viewed} picks the posts that the store has a view of. */
  Arrivals(UnaryOperator<List<String>> viewed, int pollMillis) {
    polling = thread.scheduleWithFixedDelay(() -> poll(viewed), 0, pollMillis, TimeUnit.MILLISECONDS);
  }

  void expect(String post) {
    sentAt.put(post, System.nanoTime());
  }

  /** Returns once every probe so far has arrived. */
  void await() throws Exception {
    long start = System.nanoTime();
    while (!sentAt.isEmpty()) {
      if (polling.isDone()) polling.get();
      if (System.nanoTime() - start > PATIENCE_NANOS) throw new IllegalStateException(sentAt.size() + " probes never arrived");
      Thread.sleep(50);
    }
  }

  /**
   * Waits for the last probes, stops polling, and gives their delays. The first waited for start-up. The rest of the
   * first half met servers that were still compiling and had no post, so they are reported apart.
   */
  Line finish() throws Exception {
    await();
    thread.shutdown();
    List<Double> delays = List.copyOf(millis.values());
    int half = delays.size() / 2;
    return summary(delays.subList(half, delays.size())).object("first_half", summary(delays.subList(1, half)));
  }

  private static Line summary(List<Double> delays) {
    double[] sorted = delays.stream().mapToDouble(delay -> delay).sorted().toArray();
    return new Line().whole("probes", sorted.length).whole("p50", percentile(sorted, 0.5))
        .whole("p99", percentile(sorted, 0.99)).whole("max", percentile(sorted, 1));
  }

  private void poll(UnaryOperator<List<String>> viewed) {
    if (sentAt.isEmpty()) return;
    for (String post : viewed.apply(List.copyOf(sentAt.keySet()))) {
      millis.put(sentAt.get(post), (System.nanoTime() - sentAt.get(post)) / 1e6);
      sentAt.remove(post);
    }
  }

  private static double percentile(double[] sorted, double share) {
    return sorted[(int) Math.ceil(share * sorted.length) - 1];
  }
}
