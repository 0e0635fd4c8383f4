//! Raw events as producers really write them, and the flagged format.

mod flagging;
mod properties;
mod reading;

use event::{Event, Invalid, Mapping, Record, View, flagged};

fn record(value: &(impl AsRef<[u8]> + ?Sized)) -> Record<'_> {
    Record { value: value.as_ref(), ..Record::default() }
}

fn view_with<'a>(mapping: &Mapping, record: Record<'a>) -> Result<View<'a>, Invalid> {
    Event::read(mapping, &record)?.view()
}

fn view(value: &(impl AsRef<[u8]> + ?Sized)) -> Result<View<'_>, Invalid> {
    view_with(&Mapping::default(), record(value))
}

/// Flags an event as countable, and gives what was written for it.
fn admit<'a>(mapping: &Mapping, record: Record<'a>) -> Result<(Vec<u8>, flagged::Countable<'a>), Invalid> {
    let event = Event::read(mapping, &record)?;
    let View { post, viewer, time, received, community } = event.view()?;
    let view = flagged::Countable {
        post,
        viewer: viewer.unwrap_or(7),
        time,
        window: Some(60_000),
        received,
        community,
    };
    let mut out = Vec::new();
    flagged::write_countable(event.object(), &view, std::iter::empty(), &mut out);
    Ok((out, view))
}
