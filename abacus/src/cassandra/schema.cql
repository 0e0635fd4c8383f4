-- Write timestamps are chosen so that the highest count wins. Change counts with viewctl, never by hand.
CREATE TABLE IF NOT EXISTS {}.posts (
    post_id text PRIMARY KEY,
    views bigint,
    viewers bigint,
    updated_at timestamp
) WITH compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {}.history (
    post_id text,
    hour timestamp,
    views bigint,
    PRIMARY KEY (post_id, hour)
) WITH CLUSTERING ORDER BY (hour DESC) AND compaction = {'class': 'LeveledCompactionStrategy'};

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
-- Every new post is looked for here, so the filter is finer than levelled tables have by default.
CREATE TABLE IF NOT EXISTS {}.sketches (
    post_id text,
    period int,
    community text,
    writer bigint,
    views blob,
    viewers blob,
    notes blob,
    PRIMARY KEY (post_id, period, community, writer)
) WITH compaction = {'class': 'LeveledCompactionStrategy'} AND gc_grace_seconds = 86400
    AND bloom_filter_fp_chance = 0.01;

CREATE TABLE IF NOT EXISTS {}.damaged (
    post_id text,
    period int,
    community text,
    writer bigint,
    views blob,
    viewers blob,
    notes blob,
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
