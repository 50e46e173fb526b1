//! Times whole processes, in turn.

use std::cell::Cell;

use gristmill_tests::server::tool;
use gristmill_tests::{Factory, Process, command, python};
use serde_json::Value;

pub const MOST_MIB: f64 = 256.0;

#[derive(Clone, Copy)]
pub struct Measured {
    pub seconds: f64,
    pub cpu: f64,
    pub mib: f64,
}

impl std::fmt::Display for Measured {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2} s, {:.2} CPU-s, {:.0} MiB", self.seconds, self.cpu, self.mib)
    }
}

/// What a service has taken so far, as Linux counts it.
pub struct Usage {
    pub cpu: f64,
    /// Its peak.
    pub mib: f64,
}

impl Usage {
    pub fn of(process: &Process) -> Self {
        let read = |name| std::fs::read_to_string(format!("/proc/{}/{name}", process.child.id())).unwrap();
        let ticks: f64 =
            read("stat").split(' ').skip(13).take(2).map(|own| own.parse::<f64>().unwrap()).sum();
        let status = read("status");
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        Self { cpu: ticks / 100.0, mib: peak.unwrap().parse::<f64>().unwrap() / 1024.0 }
    }
}

/// The command that runs a factory's `Main`.
pub fn ours(factory: &Factory) -> Vec<String> {
    let paths = [command::binary(), factory.folder().to_owned(), factory.folder().join("state.db")];
    let [binary, folder, state] = paths.each_ref().map(|path| path.to_str().unwrap());
    [binary, "run", folder, "Main", "--state", state].map(str::to_owned).into()
}

/// The command for one of the jobs in `peers.py`.
pub fn peer(arguments: &[&str]) -> Vec<String> {
    let (python, script) =
        (tool("python/bin/python"), concat!(env!("CARGO_MANIFEST_DIR"), "/bench/peers.py"));
    [python.to_str().unwrap(), script].iter().chain(arguments).map(|text| (*text).to_owned()).collect()
}

thread_local! {
    static VARIABLES: Cell<&'static [(&'static str, &'static str)]> = const { Cell::new(&[]) };
}

/// Each command that `job` measures gets these variables.
pub fn with_variables<T>(variables: &'static [(&'static str, &'static str)], job: impl FnOnce() -> T) -> T {
    let before = VARIABLES.replace(variables);
    (job(), VARIABLES.set(before)).0
}

fn observe(script: &str, command: &[String]) -> Value {
    let command: Vec<_> = command.iter().map(String::as_str).collect();
    python::client_with(VARIABLES.get(), script, &command, &Value::Null)
}

/// The shares of a run's CPU time that its busiest thread outside the pool takes, and all those together.
pub fn serial_shares(factory: &Factory) -> [f64; 2] {
    let shares = observe("serial_share", &ours(factory));
    ["busiest", "all"].map(|key| shares[key].as_f64().unwrap())
}

pub fn once(command: &[String]) -> Measured {
    let result = observe("measure", command);
    let [seconds, cpu, mib] = ["seconds", "cpu", "mib"].map(|key| result[key].as_f64().unwrap());
    Measured { seconds, cpu, mib }
}

pub fn measure(factory: &Factory) -> Measured {
    once(&ours(factory))
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Each command's medians over `rounds`. After each run, `check` gets its position, and clears up.
pub fn race<const N: usize>(
    rounds: usize,
    commands: [Vec<String>; N],
    mut check: impl FnMut(usize),
) -> [Measured; N] {
    let mut round = || std::array::from_fn::<_, N, _>(|index| (once(&commands[index]), check(index)).0);
    let all: Vec<_> = (0..rounds).map(|_| round()).collect();
    std::array::from_fn(|index| {
        let of = |part: fn(&Measured) -> f64| median(all.iter().map(|round| part(&round[index])));
        Measured { seconds: of(|one| one.seconds), cpu: of(|one| one.cpu), mib: of(|one| one.mib) }
    })
}

pub fn report(met: bool, line: String) -> bool {
    println!("{} {line}", if met { "met   " } else { "MISSED" });
    met
}
