package bench;

import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.cql.Row;
import java.util.List;

/** The counts as an app reads them. */
record Stored(CqlSession cassandra, String keyspace) {
  long views(int post) {
    Row row = row(post);
    return row == null ? 0 : number(row, 0);
  }

  /** Those of the posts that have a view. */
  List<String> viewed(List<String> posts) {
    var query = cassandra.prepare("SELECT views, post_id FROM " + keyspace + ".posts WHERE post_id IN ?");
    return cassandra.execute(query.bind(posts)).all().stream().filter(row -> number(row, 0) > 0).map(row -> row.getString(1)).toList();
  }

  /** Among the 100 busiest posts and a spread of the rest, those further from the truth than a sketch can explain. */
  int wrongPosts(Workload workload) {
    int wrong = 0;
    for (int post = 0; post < workload.views.length; post += post < 100 ? 1 : 1 + workload.views.length / 1_000) {
      Row row = row(post);
      boolean right = row == null
          ? workload.views[post] == 0
          : near(number(row, 0), workload.views[post]) && near(number(row, 1), workload.viewers[post]);
      if (!right) wrong++;
    }
    return wrong;
  }

  private Row row(int post) {
    var query = cassandra.prepare("SELECT views, viewers FROM " + keyspace + ".posts WHERE post_id = ?");
    return cassandra.execute(query.bind(Workload.postId(post))).one();
  }

  private static long number(Row row, int column) {
    return ((Number) row.getObject(column)).longValue();
  }

  private static boolean near(long stored, long exact) {
    return Math.abs(stored - exact) <= Math.max(Math.min(5, 1 + exact / 10), exact * 0.035);
  }
}
