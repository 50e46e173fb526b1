//! A cluster whose parts die at random. psycopg and DuckDB check what it has done.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use gristmill_tests::postgres::{self, Database};
use gristmill_tests::proxy::eventually;
use gristmill_tests::server::Beside;
use gristmill_tests::{Cluster, Factory, chain, copy, lookup, python};
use serde_json::{Value, json};

const LEASE: Duration = Duration::from_secs(3);
const PLANES: [&str; 2] = ["control-plane --node a", "control-plane --node b"];
const WORKERS: [&str; 5] = [
    "source-reader --node r1",
    "source-reader --node r2",
    "sink-writer --node w1",
    "sink-writer --node w2",
    "lookup",
];

/// Each read has its own number, which is in its rows, and in `reads` if it came to its end.
/// It notes that over another connection, since a source that writes is never repeated.
const SOURCE: &str = "create extension dblink;
    create sequence numbers; create table reads (run text, step text, number bigint);
    create function read(run text, step text, count int) returns table (id int, number bigint) stable language plpgsql as $$
    declare
        notes text := format('host=127.0.0.1 port=%s user=mill password=flour;power dbname=%s sslmode=disable',
            inet_server_port(), current_database());
        own bigint := (select n from dblink(notes, 'select nextval(''numbers'')') as next(n bigint));
    begin
        perform pg_sleep(0.5);
        perform dblink_exec(notes, format('insert into reads values (%L, %L, %s)', run, step, own));
        return query select generate_series(1, count), own; end $$";

/// Notes each change to an activity run that had ended.
const WATCH: &str = "create table rewritten (record text);
    create function note() returns trigger language plpgsql as $$ begin insert into rewritten values (new.record); return new; end $$;
    create trigger watch before update on activity_runs for each row
        when (old.record::jsonb ->> 'ended' is not null and old.record <> new.record) execute function note()";

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill(&'static str),
    Pause(&'static str),
    RestartPostgres,
}

/// A hundred past windows, and a run that reads twice and writes one file.
fn factory(source: &Database) -> Factory {
    let factory = source.factory(&[("In", "reads")]);
    let query = |step: &str, count: u32| json!({"source": {"query": format!("select * from read('@{{pipeline().RunId}}', '{step}', {count})")}});
    factory.files("Out", "Parquet", "out/@{pipeline().RunId}.parquet", json!({}));
    let activities =
        chain([lookup("Lookup", "In", query("Lookup", 1)), copy("Copy", "In", "Out", query("Copy", 500))]);
    factory.define("pipeline", "Main", json!({"activities": activities}));
    let windows = json!({"frequency": "Hour", "interval": 1, "startTime": "2020-01-01T00:00:00Z", "endTime": "2020-01-05T04:00:00Z", "maxConcurrency": 3});
    let pipeline = json!({"pipelineReference": {"referenceName": "Main"}});
    factory.define(
        "trigger",
        "Hours",
        json!({"type": "TumblingWindowTrigger", "pipeline": pipeline, "typeProperties": windows}),
    );
    factory
}

pub fn two_hundred_runs_lose_nothing_while_parts_die() {
    let seed = std::env::var("TEST_SEED").map_or(6, |seed| seed.parse().unwrap());
    let (mut random, source) = (fastrand::Rng::with_seed(seed), Database::with(SOURCE));
    let store = Beside::start("with-postgres", &["TEST_POSTGRES_PORT", "TEST_POSTGRES_RESTART"]);
    let (port, restart) = (&store.values[0], &store.values[1]);
    let state = |sql: &str| {
        python::client_with(&[("TEST_POSTGRES_PORT", port)], "postgres", &["postgres"], &sql.into())
    };
    let cluster = Cluster::of(&[])
        .on(&postgres::url(port, "postgres"))
        .with("GRISTMILL_LEASE", LEASE.as_secs().to_string());
    let (mut cluster, factory) = (cluster.with_roles(&PLANES).with_roles(&WORKERS), factory(&source));
    state(WATCH);
    cluster.publish(&factory);
    cluster.call(&["triggers", "start", "Hours"]).succeeded();

    let mut faults =
        vec![Fault::RestartPostgres, Fault::RestartPostgres, Fault::Kill("leader"), Fault::Pause("leader")];
    for pool in [&WORKERS[..2], &WORKERS[2..4], &WORKERS[4..], &PLANES] {
        faults.extend([Fault::Kill, Fault::Pause].map(|fault| fault(random.choice(pool).unwrap())));
    }
    random.shuffle(&mut faults);
    let starts: Vec<_> = (0..100)
        .map(|key| cluster.command(&["start", "Main", "--idempotency-key", &key.to_string()]))
        .collect();
    let is_calm = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for mut start in starts {
                eventually(|| start.output().unwrap().status.success().then_some(()));
                sleep(Duration::from_millis(if is_calm.load(SeqCst) { 0 } else { 350 }));
            }
        });
        for fault in faults {
            sleep(Duration::from_millis(random.u64(300..900)));
            let role = |cluster: &Cluster, role: &'static str| {
                let leader = state("select address from leader")[0][0].take();
                let leads =
                    |plane: &&str| leader.as_str().unwrap().ends_with(&cluster.process(plane).address);
                if role == "leader" { PLANES.into_iter().find(leads).unwrap() } else { role }
            };
            assert_ne!(
                state("select count(*) from pipeline_runs where ended_at is null"),
                json!([["0"]]),
                "nothing ran at {fault:?}"
            );
            eprintln!("fault: {fault:?}");
            match fault {
                Fault::Kill(which) => {
                    let role = role(&cluster, which);
                    cluster.kill(role);
                    cluster.start(role);
                }
                Fault::Pause(which) => {
                    let process = cluster.process(role(&cluster, which));
                    process.signal("STOP");
                    sleep(LEASE * 3 / 2);
                    process.signal("CONT");
                }
                Fault::RestartPostgres => {
                    assert!(Command::new("bash").arg(restart).status().unwrap().success())
                }
            }
        }
        is_calm.store(true, SeqCst);
    });
    // No run is stuck.
    eventually(|| {
        sleep(Duration::from_millis(500));
        (state("select count(*) >= 200 and count(*) = count(ended_at) from pipeline_runs") == json!([["t"]]))
            .then_some(())
    });
    check(&factory, &source, state);
}

fn check(factory: &Factory, source: &Database, state: impl Fn(&str) -> Value) {
    let occurrences = "select record::jsonb #>> '{invoked_by,name}', count(*), count(distinct record::jsonb #>> '{invoked_by,id}')
        from pipeline_runs group by 1 order by 1";
    assert_eq!(state(occurrences), json!([["Hours", "100", "100"], ["Manual", "100", "100"]]));
    assert_eq!(state("select * from rewritten"), json!([]));

    // What a run has kept is from the last read that came to its end, and so not from a stale attempt.
    let last_reads = |step: &str| {
        source.sql(&format!("select run, max(number) from reads where step = '{step}' group by 1"))
    };
    let (lookups, copies) = (last_reads("Lookup"), last_reads("Copy"));
    let files = python::sql(&format!(
        "select parse_filename(filename, true), min(number) from read_parquet('{}*.parquet', filename = true) group by 1
        having count(*) = 500 and count(distinct id) = 500 and min(number) = max(number)",
        factory.local("out/").display()
    ));
    let succeeded = state(
        "select run_id, activity_runs.record::jsonb #>> '{output,firstRow,number}'
        from activity_runs join pipeline_runs on id = run_id where status = 'Succeeded' and position = 0",
    );
    let of = |rows: &Value, run: &Value| {
        rows.as_array().unwrap().iter().find(|row| row[0] == *run).map(|row| row[1].clone())
    };
    for row in succeeded.as_array().unwrap() {
        assert_eq!(of(&lookups, &row[0]).as_ref(), Some(&row[1]), "the Lookup of {}", row[0]);
        assert_eq!(
            of(&files["rows"], &row[0]),
            Some(of(&copies, &row[0]).unwrap()),
            "the file of {}",
            row[0]
        );
    }
    // A task that loses six workers is given up.
    assert!(
        succeeded.as_array().unwrap().len() >= 195,
        "{}",
        state("select record from pipeline_runs where status <> 'Succeeded'")
    );

    let number = |rows: Value| rows[0][0].as_str().unwrap().parse::<u32>().unwrap();
    let (reads, terms) =
        (number(source.sql("select last_value from numbers")), number(state("select term from leader")));
    eprintln!("{reads} reads for 400 activities, in {terms} terms");
    assert!(reads >= 410 && terms >= 3, "the faults hit too little");
}
