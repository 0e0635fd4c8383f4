package bench;

import com.datastax.oss.driver.api.core.CqlSession;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;

/**
 * Has one contestant work off a backlog, or keep up with a steady stream, on fresh servers, and prints a JSON line.
 * A backlog's clock runs from the first flagged event to the last change of a stored count.
 * Arguments: workload, events, seed, contestant.
 */
public final class Race {
  static final String BROKERS = "127.0.0.1:9092";
  private static final int PARTITIONS = 8;
  private static final int REHEARSAL_EVENTS = 8_000_000;
  private static final double SETTLED_SECONDS = 15;
  private static final double LIMIT_SECONDS = 900;
  private static final int IDLE_MS = 30_000;
  private static final int REDIS_POLL_MS = 5;
  private static final int CASSANDRA_POLL_MS = 100;

  private final Admin kafka = Admin.create(Map.of("bootstrap.servers", BROKERS));
  private final CqlSession cassandra = Counts.connect();
  private final Line line = new Line();
  private final String namespace;
  private final String rawTopic;
  private final String flaggedTopic;
  private final Stored stored;
  private final Live live;
  private final Workload workload;
  private final long seed;
  private final String name;

  private Race(String namespace, Workload workload, long seed, String name) {
    this.namespace = namespace;
    this.workload = workload;
    this.seed = seed;
    this.name = name;
    rawTopic = namespace + ".raw";
    flaggedTopic = namespace + ".flagged";
    stored = new Stored(cassandra, namespace);
    live = new Live(namespace);
    line.text("workload", workload.name).text("contestant", name).whole("events", workload.events).whole("posts", workload.views.length);
  }

  public static void main(String[] args) {
    Locale.setDefault(Locale.ROOT);
    int status = 0;
    try {
      Workload workload = new Workload(args[0], Integer.parseInt(args[1]), Optional.ofNullable(Integer.getInteger("posts")));
      long seed = Long.parseLong(args[2]);
      Race race = new Race("race", workload, seed, args[3]);
      race.fill();
      WarmUp.run(race.cassandra);
      if (Boolean.getBoolean("rehearse")) {
        new Race("rehearsal", new Workload("feed", REHEARSAL_EVENTS, Optional.empty()), ~seed, args[3]).rehearse();
      }
      System.out.println(race.run());
    } catch (Exception e) {
      e.printStackTrace();
      status = 1;
    }
    System.exit(status);
  }

  private void fill() throws Exception {
    createTopic(rawTopic);
    if (!workload.steady) workload.send(rawTopic, seed);
  }

  /** Has the servers compile what this contestant asks of them. Only its topics are left behind. */
  private void rehearse() throws Exception {
    fill();
    System.err.println(run());
    cassandra.execute("DROP KEYSPACE " + namespace);
    live.clear();
  }

  private Line run() throws Exception {
    createTopic(flaggedTopic);
    if (Contestant.isPeer(name)) Counts.createTable(cassandra, namespace);
    try (Contestant contestant = new Contestant(name, namespace)) {
      if (workload.steady) keepUp(contestant);
      else reportCost(time(contestant, workload.events));
      reportMemory(contestant);
      return line.whole("wrong_posts", stored.wrongPosts(workload));
    }
  }

  /** Waits until so many events are flagged and the stored counts have settled. */
  private Usage time(Contestant contestant, long events) throws Exception {
    Usage launch = Usage.now(contestant);
    Usage start = launch;
    Usage end = null;
    long lastSum = -1;
    while (true) {
      Thread.sleep(200);
      contestant.requireAlive();
      Usage now = Usage.now(contestant);
      long flagged = flagged();
      if (flagged == 0) start = now;
      if (flagged >= events) {
        long sum = workload.latest.stream().mapToLong(stored::views).sum();
        if (sum != lastSum) end = now;
        lastSum = sum;
        if (sum > 0 && now.since(end).seconds() > SETTLED_SECONDS) return end.since(start);
      }
      if (now.since(launch).seconds() > LIMIT_SECONDS) throw new IllegalStateException("no result in time");
    }
  }

  /** Times probes amid the stream, then watches the contestant with nothing to do. */
  private void keepUp(Contestant contestant) throws Exception {
    try (Probes probes = new Probes(rawTopic)) {
      if (!Contestant.isPeer(name)) probes.watch("redis", new Arrivals(live::viewed, REDIS_POLL_MS));
      probes.watch("cassandra", new Arrivals(stored::viewed, CASSANDRA_POLL_MS));
      probes.awaitStart();
      Usage start = Usage.now(contestant);
      Future<Usage> stream = Executors.newSingleThreadExecutor().submit(() -> {
        workload.send(rawTopic, seed);
        return Usage.now(contestant);
      });
      probes.sendUntilDone(stream, seed);
      reportCost(stream.get().since(start));
      probes.report(line);
      time(contestant, workload.events + probes.sent);
    }
    Usage rest = Usage.now(contestant);
    Thread.sleep(IDLE_MS);
    Usage idle = Usage.now(contestant).since(rest);
    line.object("idle_cpu_percent", idle.cpuTimes(100 / idle.seconds()));
  }

  private void reportCost(Usage used) {
    double perEvent = 1e6 / workload.events;
    line.whole("events_per_s", workload.events / used.seconds())
        .decimal("cpu_us_per_event", used.totalCpu() * perEvent)
        .object("cpu_us", used.cpuTimes(perEvent));
  }

  private void reportMemory(Contestant contestant) throws IOException {
    Map<String, Long> peaks = Usage.peakMegabytes(contestant);
    Line each = new Line();
    peaks.forEach(each::whole);
    line.whole("peak_mb", peaks.values().stream().mapToLong(peak -> peak).sum()).object("peak_mb_each", each);
    if (!Contestant.isPeer(name)) line.decimal("redis_bytes_per_view", (double) live.usedMemory() / workload.countable());
  }

  private long flagged() throws Exception {
    Map<TopicPartition, OffsetSpec> ends = new HashMap<>();
    for (int p = 0; p < PARTITIONS; p++) ends.put(new TopicPartition(flaggedTopic, p), OffsetSpec.latest());
    return kafka.listOffsets(ends).all().get().values().stream().mapToLong(end -> end.offset()).sum();
  }

  private void createTopic(String topic) throws Exception {
    kafka.createTopics(List.of(new NewTopic(topic, PARTITIONS, (short) 1))).all().get();
  }
}
