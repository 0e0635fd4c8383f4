//! Stored rows that something else has overwritten, and work too large for one write.

use abacus::Stamp;
use abacus::engine::Action;
use abacus::stores::{Change, Published, Row, Store};
use event::flagged::Command;

use crate::now;
use crate::oracle::FIRST_HOUR;
use crate::site::{ISSUED, Site, view, views};

fn overwrite(site: &Site, period: i32, harm: impl Fn(&mut Row)) {
    for mut row in now(site.world.store.rows(&[("a", vec![period])])).remove(0) {
        harm(&mut row);
        row.stamp = Stamp(row.stamp.0 + 1_000_000).max(Stamp(ISSUED));
        now(site.world.store.write(&[("a", vec![Change::Put(row)])]));
    }
}

fn order(command: Command) -> Action<'static> {
    Action::Command { post: "a".into(), command: command.into() }
}

#[test]
fn counting_goes_on_from_the_last_number_whichever_part_is_damaged() {
    // In the views, the viewers, the notes, the lengths, and all over.
    let harms: [fn(&mut Row); 5] = [
        |row| row.bytes[4] ^= 1,
        |row| {
            let views = row.parts().0[0].len();
            row.bytes[4 + views] ^= 1;
        },
        |row| _ = row.bytes.pop(),
        |row| row.bytes[1] ^= 1,
        |row| row.bytes = b"junk".into(),
    ];
    let adjust = || order(Command::Adjust { issued: ISSUED + 5_000_000, views: 100, viewers: -4 });
    for harm in harms {
        for (orders, [views_offset, viewers_offset]) in [
            (vec![], [0, 0]),
            (vec![adjust()], [100, -4]),
            (vec![order(Command::Remove { issued: ISSUED })], [0, 0]),
            (vec![order(Command::Remove { issued: ISSUED }), adjust()], [100, -4]),
        ] {
            let mut site = Site::new(0);
            site.store(orders.into_iter().chain(views(0..10)));
            overwrite(&site, -1, harm);
            overwrite(&site, FIRST_HOUR, harm);
            for total in [15, 20] {
                let Published { counts, hours, .. } = site.store(views(total - 5..total));
                let expected =
                    [views_offset, viewers_offset, 0].map(|offset| total.saturating_add_signed(offset));
                assert_eq!([counts.views, counts.viewers, hours[&FIRST_HOUR]], expected);
            }
        }
    }
}

#[test]
fn a_backlog_of_many_hours_is_written_whole() {
    let mut site = Site::new(0);
    for viewer in [1, 2] {
        let published = site.store((0..500).map(|hour| view("a", viewer, FIRST_HOUR - hour, true)));
        assert_eq!(published.hours.into_values().collect::<Vec<_>>(), [viewer; 500]);
        assert_eq!(published.counts.viewers, viewer);
    }
}
