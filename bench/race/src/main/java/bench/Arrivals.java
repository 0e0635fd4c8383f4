package bench;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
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
  private final List<Double> millis = new ArrayList<>();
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

  /** Waits for the last probes, stops polling, and gives the delays of all but the first, which waited for start-up. */
  Line finish() throws Exception {
    await();
    thread.shutdown();
    double[] sorted = millis.stream().skip(1).mapToDouble(delay -> delay).sorted().toArray();
    return new Line().whole("probes", sorted.length).whole("p50", percentile(sorted, 0.5))
        .whole("p99", percentile(sorted, 0.99)).whole("max", percentile(sorted, 1));
  }

  private void poll(UnaryOperator<List<String>> viewed) {
    if (sentAt.isEmpty()) return;
    for (String post : viewed.apply(List.copyOf(sentAt.keySet()))) {
      millis.add((System.nanoTime() - sentAt.get(post)) / 1e6);
      sentAt.remove(post);
    }
  }

  private static double percentile(double[] sorted, double share) {
    return sorted[(int) Math.ceil(share * sorted.length) - 1];
  }
}
