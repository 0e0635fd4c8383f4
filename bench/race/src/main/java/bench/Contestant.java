package bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A running system: "flink-heap", "product-defaults" and the like, or a folder of the product's programs. */
final class Contestant implements AutoCloseable {
  final Map<String, Process> processes = new LinkedHashMap<>();
  private final Map<String, String> environment = new HashMap<>();
  private final String namespace;
  private final Path scratch;

  static boolean isPeer(String name) {
    return name.matches("(flink|streams)-(heap|rocksdb)(-\\d+)?");
  }

  Contestant(String name, String namespace) throws IOException, InterruptedException {
    this.namespace = namespace;
    scratch = Files.createTempDirectory("race");
    environment.put("VIEWS_NAMESPACE", namespace);
    // Any free port, so that instances do not collide.
    environment.put("VIEWS_NAZAR__LISTEN", "127.0.0.1:0");
    environment.put("VIEWS_ABACUS__LISTEN", "127.0.0.1:0");
    if (isPeer(name)) {
      startPeer(name.split("-"));
    } else if (name.matches("product(-defaults)?(-2)?")) {
      if (!name.contains("-defaults")) {
        environment.put("VIEWS_ABACUS__HISTORY", "false");
        environment.put("VIEWS_ABACUS__TOP", "false");
      }
      startProduct(Path.of(System.getProperty("product")), name.endsWith("-2") ? List.of("", "-2") : List.of(""));
    } else {
      startProduct(Path.of(name), List.of(""));
    }
  }

  /** Engine, kind of state and, if given, threads. */
  private void startPeer(String[] parts) throws IOException {
    Path target = Path.of(System.getProperty("bench"), parts[0], "target");
    List<String> command = new ArrayList<>(List.of(System.getenv().getOrDefault("PEER_JAVA", "java").split(" ")));
    command.addAll(List.of("-Xms8g", "-Xmx8g", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages",
        "--add-opens=java.base/java.util=ALL-UNNAMED", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-Dthreads=" + (parts.length > 2 ? parts[2] : "2"), "-cp", target + "/classes:" + target + "/dependency/*",
        parts[0].equals("flink") ? "bench.FlinkPeer" : "bench.StreamsPeer", namespace, parts[1], scratch.toString()));
    processes.put(parts[0], start(parts[0], command));
  }

  private void startProduct(Path programs, List<String> instances) throws IOException, InterruptedException {
    if (start("init", List.of(programs.resolve("viewctl").toString(), "init")).waitFor() != 0) {
      throw new IllegalStateException("viewctl init failed; see " + scratch);
    }
    for (String service : List.of("nazar", "abacus")) {
      for (String instance : instances) {
        processes.put(service + instance, start(service + instance, List.of(programs.resolve(service).toString())));
      }
    }
  }

  private Process start(String name, List<String> command) throws IOException {
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(scratch.resolve(name + ".log").toFile());
    builder.environment().putAll(environment);
    Process process = builder.start();
    Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
    return process;
  }

  void requireAlive() {
    processes.forEach((name, process) -> {
      if (!process.isAlive()) throw new IllegalStateException(name + " exited; see " + scratch);
    });
  }

  @Override
  public void close() throws IOException {
    boolean healthy = processes.values().stream().allMatch(Process::isAlive);
    for (Process process : processes.values()) process.destroyForcibly().onExit().join();
    if (healthy) new ProcessBuilder("rm", "-rf", scratch.toString()).start().onExit().join();
  }
}
