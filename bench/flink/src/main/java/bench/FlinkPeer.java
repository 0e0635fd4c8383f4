package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The job on Flink. Arguments: namespace, "heap" or "rocksdb", a folder for checkpoints. */
public final class FlinkPeer {
  private static final String BROKERS = "127.0.0.1:9092";

  public static void main(String[] args) throws Exception {
    String namespace = args[0];
    Configuration settings = new Configuration();
    settings.setString("state.backend.type", args[1].equals("heap") ? "hashmap" : "rocksdb");
    settings.setString("state.backend.rocksdb.use-bloom-filter", "true");
    settings.setString("taskmanager.memory.managed.size", "2g");
    settings.setString("execution.checkpointing.interval", System.getProperty("checkpoint", "60s"));
    settings.setString("execution.checkpointing.incremental", "true");
    settings.setString("execution.checkpointing.dir", "file://" + args[2]);
    settings.setString("pipeline.object-reuse", "true");
    settings.setString("restart-strategy.type", "none");
    var env = StreamExecutionEnvironment.createLocalEnvironment(Integer.getInteger("threads", 2), settings);

    KafkaSource<View> raw = KafkaSource.<View>builder()
        .setBootstrapServers(BROKERS)
        .setTopics(namespace + ".raw")
        .setGroupId(namespace + ".flink")
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setProperty("max.poll.records", "2000")
        .setValueOnlyDeserializer(new Parse())
        .build();
    String flaggedTopic = namespace + ".flagged";
    KafkaRecordSerializationSchema<Tuple2<String, byte[]>> keyed =
        (event, context, time) -> new ProducerRecord<>(flaggedTopic, event.f0.getBytes(UTF_8), event.f1);
    var flagged = KafkaSink.<Tuple2<String, byte[]>>builder()
        .setBootstrapServers(BROKERS)
        .setDeliveryGuarantee(DeliveryGuarantee.AT_LEAST_ONCE)
        .setProperty("compression.type", "lz4")
        .setProperty("batch.size", "262144")
        .setProperty("linger.ms", "100")
        .setRecordSerializer(keyed)
        .build();

    env.fromSource(raw, WatermarkStrategy.noWatermarks(), "raw")
        .keyBy(view -> view.post, Types.STRING)
        .process(new Count(namespace))
        .sinkTo(flagged);
    try {
      env.execute();
    } catch (Exception e) {
      e.printStackTrace();
      System.exit(1); // The Cassandra driver's threads would keep the process alive.
    }
  }

  private static final class Parse extends AbstractDeserializationSchema<View> {
    private static final long serialVersionUID = 1;

    @Override
    public View deserialize(byte[] raw) {
      return View.parse(raw);
    }
  }

  private static final class Count extends KeyedProcessFunction<String, View, Tuple2<String, byte[]>>
      implements CheckpointedFunction {
    private static final long serialVersionUID = 1;

    private final String keyspace;
    private transient Counts counts;
    private transient MapState<Long, Long> seen;
    private transient ValueState<Tally> tally;

    Count(String keyspace) {
      this.keyspace = keyspace;
    }

    @Override
    public void open(OpenContext context) {
      counts = new Counts(keyspace);
      // Expiry is left out, in the peer's favour.
      seen = getRuntimeContext().getMapState(new MapStateDescriptor<>("seen", Types.LONG, Types.LONG));
      tally = getRuntimeContext().getState(new ValueStateDescriptor<>("tally", new TallySerializer()));
    }

    @Override
    public void processElement(View view, Context context, Collector<Tuple2<String, byte[]>> out) throws Exception {
      boolean countable = !view.bot && view.countsAfter(seen.get(view.pair));
      if (countable) {
        seen.put(view.pair, view.time);
        Tally post = tally.value();
        if (post == null) post = new Tally();
        post.add(view);
        if (!post.dirty) {
          post.dirty = true;
          long now = context.timerService().currentProcessingTime();
          context.timerService().registerProcessingTimeTimer((now / 10_000 + 1) * 10_000);
        }
        tally.update(post);
      }
      out.collect(Tuple2.of(view.post, view.flagged(countable)));
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Tuple2<String, byte[]>> out) throws Exception {
      Tally post = tally.value();
      post.dirty = false;
      tally.update(post);
      counts.write(context.getCurrentKey(), post.views(), post.viewers());
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) {
      counts.await();
    }

    @Override
    public void initializeState(FunctionInitializationContext context) {}
  }
}
