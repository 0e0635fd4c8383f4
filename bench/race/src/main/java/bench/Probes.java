package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Single views, each of a post of its own, timed from their sending until each store shows them. */
final class Probes implements AutoCloseable {
  /** The gaps are random, so that the probes do not keep step with a timer of the contestant's. */
  private static final int LONGEST_GAP_MS = 200;

  private final KafkaProducer<byte[], byte[]> producer = Workload.producer();
  private final Map<String, Arrivals> stores = new LinkedHashMap<>();
  private final String topic;
  int sent;

  Probes(String topic) {
    this.topic = topic;
  }

  void watch(String store, Arrivals arrivals) {
    stores.put(store, arrivals);
  }

  /** Sends a first probe through, which shows that the contestant has started. */
  void awaitStart() throws Exception {
    send();
    for (Arrivals store : stores.values()) store.await();
  }

  void sendUntilDone(Future<?> stream, long seed) throws Exception {
    SplittableRandom random = new SplittableRandom(seed);
    do {
      Thread.sleep(random.nextInt(LONGEST_GAP_MS));
      send();
    } while (!stream.isDone());
  }

  void report(Line line) throws Exception {
    for (var store : stores.entrySet()) line.object(store.getKey() + "_ms", store.getValue().finish());
  }

  private void send() {
    String post = "probe_" + sent++;
    Line event = new Line().text("post_id", post).text("user_id", "t2_probe").whole("timestamp", System.currentTimeMillis())
        .text("user_agent", "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0").text("community", "probes");
    stores.values().forEach(store -> store.expect(post));
    producer.send(new ProducerRecord<>(topic, event.toString().getBytes(UTF_8)));
  }

  @Override
  public void close() {
    producer.close();
  }
}
