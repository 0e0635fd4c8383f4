package bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The clock, and the CPU seconds that the contestant's processes and the servers have used. */
record Usage(double seconds, Map<String, Double> cpu) {
  static Usage now(Contestant contestant) {
    Map<String, Double> cpu = new LinkedHashMap<>();
    contestant.processes.forEach((name, process) -> cpu.put(name, cpuOf(process.pid())));
    for (String server : List.of("kafka", "redis", "cassandra")) cpu.put(server, cpuOf(pidOf(server)));
    return new Usage(System.nanoTime() / 1e9, cpu);
  }

  Usage since(Usage start) {
    Map<String, Double> used = new LinkedHashMap<>(cpu);
    used.replaceAll((name, total) -> total - start.cpu.get(name));
    return new Usage(seconds - start.seconds, used);
  }

  /** Each process's CPU seconds, multiplied. */
  Line cpuTimes(double factor) {
    Line line = new Line();
    cpu.forEach((name, used) -> line.decimal(name, used * factor));
    return line;
  }

  double totalCpu() {
    return cpu.values().stream().mapToDouble(used -> used).sum();
  }

  /** The most that each of the contestant's processes, and Redis, has had resident. */
  static Map<String, Long> peakMegabytes(Contestant contestant) throws IOException {
    Map<String, Long> peaks = new LinkedHashMap<>();
    for (var each : contestant.processes.entrySet()) peaks.put(each.getKey(), peakOf(each.getValue().pid()));
    peaks.put("redis", peakOf(pidOf("redis")));
    return peaks;
  }

  private static long pidOf(String server) {
    return Long.getLong("pid." + server);
  }

  private static long peakOf(long pid) throws IOException {
    String status = Files.readString(Path.of("/proc/" + pid + "/status"));
    return Long.parseLong(status.split("VmHWM:")[1].trim().split(" ")[0]) / 1024;
  }

  private static double cpuOf(long pid) {
    return ProcessHandle.of(pid).flatMap(p -> p.info().totalCpuDuration()).orElseThrow().toMillis() / 1e3;
  }
}
