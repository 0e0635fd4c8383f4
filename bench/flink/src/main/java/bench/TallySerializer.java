package bench;

import java.io.IOException;
import org.apache.flink.api.common.typeutils.SimpleTypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.base.TypeSerializerSingleton;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/** Spares the sketch Flink's slow fallback, Kryo. */
public final class TallySerializer extends TypeSerializerSingleton<Tally> {
  private static final long serialVersionUID = 1;

  @Override public boolean isImmutableType() { return false; }
  @Override public Tally createInstance() { return new Tally(); }
  @Override public Tally copy(Tally from) { return from.copy(); }
  @Override public Tally copy(Tally from, Tally reuse) { return from.copy(); }
  @Override public int getLength() { return -1; }
  @Override public Tally deserialize(Tally reuse, DataInputView in) throws IOException { return deserialize(in); }
  @Override public void copy(DataInputView in, DataOutputView out) throws IOException { serialize(deserialize(in), out); }
  @Override public TypeSerializerSnapshot<Tally> snapshotConfiguration() { return new Snapshot(); }

  @Override
  public void serialize(Tally tally, DataOutputView out) throws IOException {
    byte[] bytes = tally.toBytes();
    out.writeInt(bytes.length);
    out.write(bytes);
  }

  @Override
  public Tally deserialize(DataInputView in) throws IOException {
    byte[] bytes = new byte[in.readInt()];
    in.readFully(bytes);
    return Tally.fromBytes(bytes);
  }

  public static final class Snapshot extends SimpleTypeSerializerSnapshot<Tally> {
    public Snapshot() {
      super(TallySerializer::new);
    }
  }
}
