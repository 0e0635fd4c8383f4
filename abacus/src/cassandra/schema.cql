-- Write timestamps are chosen so that the highest count wins. Change counts with viewctl, never by hand.
-- Writes fall all over these tables, so compaction by level would rewrite most of one for each memtable.
CREATE TABLE IF NOT EXISTS {}.posts (
    post_id text PRIMARY KEY,
    views bigint,
    viewers bigint,
    updated_at timestamp
) WITH compaction = {'class': 'SizeTieredCompactionStrategy', 'min_sstable_size': 1000000};

CREATE TABLE IF NOT EXISTS {}.history (
    post_id text,
    hour timestamp,
    views bigint,
    PRIMARY KEY (post_id, hour)
) WITH CLUSTERING ORDER BY (hour DESC)
    AND compaction = {'class': 'SizeTieredCompactionStrategy', 'min_sstable_size': 1000000};

-- `posts` is for readers: ids and views, busiest first. The other columns are Abacus's own.
CREATE TABLE IF NOT EXISTS {}.top (
    community text,
    day date,
    posts frozen<list<tuple<text, bigint>>>,
    candidates frozen<list<tuple<text, bigint, int>>>,
    version bigint,
    PRIMARY KEY ((community, day))
) WITH compaction = {'class': 'LeveledCompactionStrategy'};

-- `period` is an hour since 1970, or -1 for the post's life. With a community, it stands for the day that it starts.
-- A deleted row that comes back does no harm, so tombstones need not stay long.
CREATE TABLE IF NOT EXISTS {}.sketches (
    post_id text,
    period int,
    community text,
    writer bigint,
    bytes blob,
    PRIMARY KEY (post_id, period, community, writer)
) WITH compaction = {'class': 'SizeTieredCompactionStrategy', 'min_sstable_size': 1000000}
    AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS {}.damaged (
    post_id text,
    period int,
    community text,
    writer bigint,
    bytes blob,
    PRIMARY KEY (post_id, period, community, writer)
);

-- Whoever reads the key can inflate counts, and without it every viewer would count again.
CREATE TABLE IF NOT EXISTS {}.hash_key (
    id int PRIMARY KEY,
    key blob
);

-- `needs` is the oldest version whose programs can use these tables.
CREATE TABLE IF NOT EXISTS {}.schema_version (
    id int PRIMARY KEY,
    version int,
    needs int
);
