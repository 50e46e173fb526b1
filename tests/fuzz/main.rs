//! `gristmill-fuzz [CASES [TARGET [SEED]]]`: gives our parsers damaged input, under caps on time and memory.
//!
//! The cases run in a child process. One fails if it panics, aborts, or passes a cap, and is then kept as a file.

// A failure of its own should stop it.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod mutation;
mod targets;

use std::io::{BufRead, BufReader};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use fastrand::Rng;
use targets::{TARGETS, Target};

const TIME: Duration = Duration::from_secs(20);
const MEMORY_KIB: usize = 1 << 20;
/// As a service's threads have.
const STACK: usize = 64 << 20;
const MOST_FAILURES: usize = 10;

fn input(target: &Target, seeds: &[Vec<u8>], (seed, case): (u64, u64)) -> Vec<u8> {
    (target.make)(&mut Rng::with_seed(seed << 32 | case), seeds)
}

/// Prints a line after each case: whether the parser took it.
fn child(target: &'static Target, seed: u64, cases: std::ops::Range<u64>) {
    let work = move || {
        let seeds = (target.seeds)();
        cases.for_each(|case| println!("{}", (target.run)(&input(target, &seeds, (seed, case)))));
    };
    std::thread::Builder::new().stack_size(STACK).spawn(work).unwrap().join().unwrap();
}

/// Whether all cases have passed, and the parser has both taken some and refused some.
fn fuzz(target: &Target, seed: u64, cases: u64) -> bool {
    let (mut next, mut taken, mut failures) = (0, 0, 0);
    while next < cases && failures < MOST_FAILURES {
        let mut command = Command::new("sh");
        command.args(["-c", &format!(r#"ulimit -c 0 && ulimit -d {MEMORY_KIB} && exec "$@""#), "sh"]);
        command.arg(std::env::current_exe().unwrap()).args([cases.to_string(), target.name.to_owned()]);
        let mut child =
            command.args([seed, next].map(|own| own.to_string())).stdout(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, answers)) =
            (BufReader::new(child.stdout.take().unwrap()).lines(), mpsc::channel());
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let end = loop {
            match answers.recv_timeout(TIME) {
                Ok(answer) => (next, taken) = (next + 1, taken + u64::from(answer == "true")),
                Err(end) => break end,
            }
        };
        child.kill().and_then(|()| child.wait()).unwrap();
        if next < cases {
            let file = std::env::temp_dir().join(format!("fuzz-{}-{seed}-{next}", target.name));
            std::fs::write(&file, input(target, &(target.seeds)(), (seed, next))).unwrap();
            let how = if end == RecvTimeoutError::Timeout { "took too long" } else { "crashed" };
            println!("FAILED: {} {how} on {}", target.name, file.display());
            (next, failures) = (next + 1, failures + 1);
        }
    }
    println!("{}: {next} cases, {taken} taken, {failures} failed", target.name);
    failures == 0 && (1..cases).contains(&taken)
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let number = |at: usize| arguments.get(at).map(|text| text.parse::<u64>().expect("a number"));
    let (cases, seed) = (number(0).unwrap_or(20_000), number(2).unwrap_or(1));
    let chosen: Vec<_> = TARGETS
        .iter()
        .filter(|own| arguments.get(1).is_none_or(|name| name == own.name || name == "all"))
        .collect();
    assert!(!chosen.is_empty(), "There is no such target.");
    if let Some(first) = number(3) {
        child(chosen[0], seed, first..cases);
    } else if chosen.into_iter().filter(|target| !fuzz(target, seed, cases)).count() > 0 {
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
