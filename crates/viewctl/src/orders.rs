//! Commands to the Abacus that owns a post. They travel in the flagged topic, in order with its views.

use std::time::Duration;

use anyhow::{Context, Result};
use event::flagged::Command;
use jiff::Timestamp;

use crate::input::progress;
use crate::setup::Setup;

const BATCH: usize = 1000;

/// Sends a command for each order, made from the order and its time of issue in microseconds.
pub async fn send<T>(
    setup: &Setup,
    orders: &[(String, T)],
    command: impl Fn(&T, i64) -> Command,
) -> Result<()> {
    let mut publisher = setup.publisher(&setup.settings.kafka.flagged_topic).await?;
    let bar = progress(orders.len() as u64);
    // Abacus knows a replayed command by its time, so each must be later than the one before.
    let mut issued = 0;
    let sent = orders.chunks(BATCH).try_for_each(|batch| {
        for (post, order) in batch {
            issued = Timestamp::now().as_microsecond().max(issued + 1);
            publisher.push(post.as_bytes(), |value| value.extend(command(order, issued).to_record(post)));
        }
        bar.inc(batch.len() as u64);
        publisher.make_room()
    });
    sent.and_then(|()| publisher.finish())
        .context("some commands may not have been sent, so run this again")?;

    // That holds from one run to the next, too.
    let ahead = u64::try_from(issued - Timestamp::now().as_microsecond()).unwrap_or(0);
    tokio::time::sleep(Duration::from_micros(ahead)).await;
    Ok(())
}
