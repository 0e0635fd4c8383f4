package bench;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.util.StringJoiner;

/** A JSON object on one line, with its fields in the order given. */
final class Line {
  private final StringJoiner fields = new StringJoiner(",", "{", "}");

  Line text(String name, String value) {
    return put(name, '"' + new String(JsonStringEncoder.getInstance().quoteAsString(value)) + '"');
  }

  Line whole(String name, double value) {
    return put(name, "%.0f".formatted(value));
  }

  Line decimal(String name, double value) {
    return put(name, "%.2f".formatted(value));
  }

  Line object(String name, Line value) {
    return put(name, value.toString());
  }

  private Line put(String name, String json) {
    fields.add('"' + name + "\":" + json);
    return this;
  }

  @Override
  public String toString() {
    return fields.toString();
  }
}
