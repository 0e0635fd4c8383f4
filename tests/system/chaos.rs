//! `cargo xtask chaos`: trials on servers of their own, each with faults drawn at random.

use std::time::{Duration, Instant};

use harness::faults::{cassandra, kafka, redis, services};
use harness::{Program, Site, Trial};
use testkit::servers::{Options, Servers};

const FAULTS_IN_TRIAL: usize = 8;

type Fault = fn(&mut Trial, &mut Servers, Program);

const FAULTS: &[(&str, Fault)] = &[
    ("kill PROGRAM", |trial, _, program| services::kill(trial, program)),
    ("scale up and down", |trial, _, _| services::scale_up_and_down(trial)),
    ("restart in turn", |trial, _, _| services::restart_in_turn(trial)),
    ("replay everything", |trial, _, _| services::replay_everything(trial)),
    ("freeze abacus", |trial, _, _| services::freeze_abacus_in_mid_flush(trial)),
    ("wipe PROGRAM's Redis", |trial, _, program| redis::wipe(trial, program)),
    ("evict from PROGRAM's Redis", |trial, _, program| redis::evict(trial, program)),
    ("fill PROGRAM's Redis", |trial, _, program| redis::fill_up(trial, program)),
    ("restart PROGRAM's Redis", |trial, _, program| redis::restart_from_old_snapshot(trial, program)),
    ("flush PROGRAM's scripts", |trial, _, program| redis::flush_scripts(trial, program)),
    ("put junk in PROGRAM's Redis", |trial, _, program| redis::overwrite_with_junk(trial, program)),
    ("silence PROGRAM's Redis", |trial, _, program| redis::strand_connections(trial, program)),
    ("cut Cassandra off", |trial, _, _| cassandra::cut_off(trial, 5.0)),
    ("restart Cassandra", |trial, servers, _| cassandra::restart(trial, &mut servers.cassandra)),
    ("fail Cassandra's reads", |trial, _, _| cassandra::fail_reads(trial)),
    ("delay a write to Cassandra", |trial, _, _| cassandra::delay_a_write(trial)),
    ("restart Kafka", |trial, servers, _| kafka::restart(trial, &mut servers.kafka)),
    ("add partitions", |trial, _, _| kafka::add_partitions(trial)),
];

fn a_second_fault(trial: &mut Trial) {
    match trial.rng.u8(..4) {
        0 | 1 => {
            println!("        and kill an instance");
            services::kill_any(trial);
        }
        2 => {
            println!("        and wipe abacus's Redis");
            redis::wipe_now(trial, Program::Abacus);
        }
        _ => {}
    }
}

#[test]
#[ignore = "`cargo xtask chaos` runs it"]
fn faults_mixed_at_random_change_no_count() {
    let number = |name| std::env::var(name).expect("`cargo xtask chaos` sets it").parse::<u64>().unwrap();
    let (first_seed, length) = (number("CHAOS_SEED"), Duration::from_secs(number("CHAOS_SECONDS")));
    let mut options = Options::default();
    options.cassandra.durable = true;
    let mut servers = Servers::start(&options).unwrap();

    let (began, mut faults) = (Instant::now(), 0);
    for seed in (first_seed..).take_while(|_| began.elapsed() < length) {
        // Short intervals fit more faults in, but the promises are about the defaults.
        let (settings, site) = match seed % 3 {
            0 => ("default settings", Site::with_defaults(servers.addresses())),
            _ => ("short intervals", Site::on(servers.addresses())),
        };
        println!("Seed {seed}, with {settings}");
        let mut trial = Trial::start(site, seed);
        trial.meanwhile = a_second_fault;
        let mut choices = trial.rng.fork();
        for _ in (0..FAULTS_IN_TRIAL).take_while(|_| began.elapsed() < length) {
            let (name, fault) = choices.choice(FAULTS).unwrap();
            let program = choices.choice(Program::BOTH).unwrap();
            println!("{:>6}s {}", began.elapsed().as_secs(), name.replace("PROGRAM", program.name()));
            fault(&mut trial, &mut servers, program);
            faults += 1;
        }
        trial.check();
        println!("{:>6}s equal to the undisturbed run, and no count fell", began.elapsed().as_secs());
    }
    assert!(faults > 0, "there was no time for a fault");
    println!("{faults} faults changed nothing");
}
