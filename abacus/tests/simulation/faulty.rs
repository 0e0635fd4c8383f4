//! The stores as a process sees them: each call lets the world move on, and may fail before, during or after its work.

use std::rc::Rc;
use std::task::Poll;

use abacus::stores::{Cache, Change, Image, List, Published, Row, Store, Update};
use abacus::{Hour, Scope};
use common::Fault;

use crate::now;
use crate::world::World;

pub struct Faulty(pub Rc<World>);

pub async fn pause() {
    let mut has_paused = false;
    std::future::poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await
}

fn fault<T>() -> Result<T, Fault> {
    Err(Fault::Blocked("injected".into()))
}

impl Faulty {
    /// The way to a server, or back from it.
    pub async fn travel(&self) -> Result<(), Fault> {
        pause().await;
        if self.0.fails() { fault() } else { Ok(()) }
    }

    async fn call<T>(&self, work: impl FnOnce(&World) -> T) -> Result<T, Fault> {
        self.travel().await?;
        let result = work(&self.0);
        self.travel().await.map(|()| result)
    }
}

impl Cache for Faulty {
    async fn get(&mut self, posts: &[&str]) -> Result<Vec<Image>, Fault> {
        let mut images = Vec::new();
        for posts in posts.chunks(2) {
            images.extend(self.call(|world| now(world.cache.borrow_mut().get(posts))).await?);
        }
        Ok(images)
    }

    async fn update(&mut self, updates: &[(&str, Update)]) -> Result<Vec<bool>, Fault> {
        let mut found = Vec::new();
        for update in updates.chunks(2) {
            found.extend(self.call(|world| now(world.cache.borrow_mut().update(update))).await?);
        }
        Ok(found)
    }
}

impl Store for Faulty {
    async fn rows(&self, wanted: &[(&str, Vec<Hour>)]) -> Result<Vec<Vec<Row>>, Fault> {
        self.0.posts_read.update(|posts| posts + wanted.len());
        let mut rows = Vec::new();
        for wanted in wanted.chunks(2) {
            rows.extend(self.call(|world| now(world.store.rows(wanted))).await?);
        }
        Ok(rows)
    }

    async fn published(&self, post: &str) -> Result<Published, Fault> {
        self.call(|world| now(world.store.published(post))).await
    }

    async fn days(&self, post: &str) -> Result<Vec<Scope>, Fault> {
        self.call(|world| now(world.store.days(post))).await
    }

    async fn write(&self, writes: &[(&str, Vec<Change>)]) -> Result<(), Fault> {
        for (post, changes) in writes {
            if self.0.fails() {
                self.0.late_writes.borrow_mut().push((post.to_string(), changes.clone()));
                return fault();
            }
            if self.0.fails() {
                // One replica took the write. Reading the sketches repairs them, and nothing repairs the counts.
                let is_count =
                    |change: &&Change| matches!(change, Change::Totals { .. } | Change::Hour { .. });
                let rest = changes.iter().filter(|change| !is_count(change)).cloned().collect();
                now(self.0.store.write(&[(post, rest)]));
                return fault();
            }
            self.call(|world| now(world.store.write(&[(post, changes.clone())]))).await?;
        }
        Ok(())
    }

    async fn list(&self, day: &Scope) -> Result<(List, Option<i64>), Fault> {
        self.call(|world| now(world.store.list(day))).await
    }

    async fn swap_list(&self, day: &Scope, version: Option<i64>, list: &List) -> Result<bool, Fault> {
        self.call(|world| now(world.store.swap_list(day, version, list))).await
    }
}
