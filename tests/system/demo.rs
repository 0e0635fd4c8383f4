//! `cargo xtask demo`.

use std::fs;
use std::process::Command;

use anyhow::ensure;
use harness::{Turn, eventually};
use testkit::{Process, built_program, is_listening, loopback, scratch_dir};

#[test]
fn the_viral_post_climbs_to_the_top_and_ctrl_c_leaves_nothing_behind() {
    let _turn = Turn::shared();
    let (logs, temporary) = (scratch_dir("demo-log").unwrap(), scratch_dir("demo").unwrap());
    let mut command = Command::new(built_program("xtask").unwrap());
    // The programs are built already, and other tests are running them.
    command.args(["demo", "--seconds", "20"]).env("CARGO", "true").env("TMPDIR", temporary.path());
    let mut demo = Process::spawn(command, &logs.path().join("demo.log")).unwrap();
    let mut wait_for_line = |what, wanted: fn(&[&str]) -> bool| {
        eventually(what, || {
            let log = demo.log();
            let line = log.lines().find(|line| wanted(&line.split_whitespace().collect::<Vec<_>>()));
            line.map(str::to_owned).ok_or_else(|| {
                demo.ensure_running().unwrap();
                anyhow::anyhow!("{}", demo.log_tail())
            })
        })
    };

    let hint = wait_for_line("the servers", |words| words.contains(&"--config"));
    let config = fs::read_to_string(hint.split_whitespace().nth(4).unwrap()).unwrap();
    let ports: Vec<u16> = config
        .split("127.0.0.1:")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap().parse().unwrap())
        .collect();
    wait_for_line(
        "the viral post to be low on the list",
        |words| matches!(words, [rank, "t3_viral", ..] if *rank != "1"),
    );
    wait_for_line("the viral post to lead the list", |words| matches!(words, ["1", "t3_viral", ..]));
    assert_eq!(
        ports.iter().filter(|&&port| is_listening(loopback(port))).count(),
        5,
        "three servers and two services"
    );

    demo.interrupt().unwrap();
    eventually("the demo's processes and files to go", || {
        ensure!(!ports.iter().any(|&port| is_listening(loopback(port))), "a port is open");
        ensure!(fs::read_dir(&temporary)?.next().is_none(), "a folder is left");
        Ok(())
    });
}
