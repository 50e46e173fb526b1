//! The scheduler against a model of Data Factory's rules, which is plain recursion.

use std::collections::BTreeMap;

use fastrand::Rng;
use gristmill_definitions::description::{Steps, WorkRules};
use gristmill_definitions::{Factory, Pipeline, SourceFile, Sources};
use gristmill_proto::v1::task_result::Outcome;
use gristmill_proto::v1::{Again, Failure, Progress, Status};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Scheduler;
use crate::record::{Attempt, Report, Run, RunRecord, Step, Task, TaskIndex};

const CONDITIONS: [&str; 4] = ["Succeeded", "Failed", "Skipped", "Completed"];

struct Node {
    name: String,
    /// Positions in the same list, each with the conditions of which one must hold.
    after: Vec<(usize, Vec<&'static str>)>,
    kind: Kind,
}

enum Kind {
    /// A worker's activity whose first attempts fail.
    Work {
        failures: usize,
        retries: usize,
    },
    Wait(u32),
    Fail,
    Inactive(&'static str),
    If(bool, [Vec<Node>; 2]),
    Loop {
        items: usize,
        width: usize,
        body: Vec<Node>,
    },
}

fn random_list(random: &mut Rng, prefix: &str, depth: usize) -> Vec<Node> {
    let node = |own: usize| {
        let name = format!("{prefix}{own}");
        let mut body = |part: &str| random_list(random, &format!("{name}{part}"), depth + 1);
        let bodies = (depth < 2).then(|| [body("t"), body("f")]);
        let kind = match (random.u8(..10), bodies) {
            (0, Some(bodies)) => Kind::If(random.bool(), bodies),
            (1, Some([body, _])) => Kind::Loop { items: random.usize(..4), width: random.usize(1..3), body },
            (2, _) => Kind::Wait(random.u32(..90)),
            (3, _) => Kind::Fail,
            (4, _) => Kind::Inactive(CONDITIONS[random.usize(..3)]),
            _ => Kind::Work { failures: random.usize(..5).saturating_sub(2), retries: random.usize(..2) },
        };
        let dependency = |earlier| {
            let conditions = (0..random.usize(1..3)).map(|_| CONDITIONS[random.usize(..6) % 4]).collect();
            (random.usize(..own) == 0).then_some((earlier, conditions))
        };
        Node { name, after: (0..own).filter_map(dependency).collect(), kind }
    };
    let length = [7, 4, 3][depth];
    let mut nodes: Vec<_> = (0..length).map(node).collect();
    nodes.truncate(random.usize(..=length));
    nodes
}

/// Its activities are listed in any order.
fn definition(list: &[Node], random: &mut Rng) -> Value {
    let activity = |node: &Node| {
        let mut activity = match &node.kind {
            Kind::Work { failures, retries } => {
                let settings = json!({"method": "GET", "url": format!("http://127.0.0.1/{failures}")});
                json!({"type": "WebActivity", "typeProperties": settings, "policy": {"retry": retries}})
            }
            Kind::Wait(seconds) => json!({"type": "Wait", "typeProperties": {"waitTimeInSeconds": seconds}}),
            Kind::Fail => json!({"type": "Fail", "typeProperties": {"message": "m", "errorCode": "c"}}),
            Kind::Inactive(mark) => json!({"type": "Fail", "state": "Inactive", "onInactiveMarkAs": mark}),
            Kind::If(holds, [yes, no]) => {
                let (yes, no) = (definition(yes, random), definition(no, random));
                json!({"type": "IfCondition", "typeProperties": {"expression": holds, "ifTrueActivities": yes, "ifFalseActivities": no}})
            }
            Kind::Loop { items, width, body } => {
                json!({"type": "ForEach", "typeProperties": {"items": vec![0; *items], "batchCount": width, "activities": definition(body, random)}})
            }
        };
        let dependency = |(earlier, conditions): &(usize, _)| json!({"activity": list[*earlier].name, "dependencyConditions": conditions});
        (activity["name"], activity["dependsOn"]) =
            (json!(node.name), node.after.iter().map(dependency).collect());
        activity
    };
    let mut activities: Vec<_> = list.iter().map(activity).collect();
    random.shuffle(&mut activities);
    activities.into()
}

/// The statuses of each activity's attempts, by its name and its iterations.
type Story = BTreeMap<String, Vec<&'static str>>;

/// Whether the list succeeds.
fn model(list: &[Node], place: &str, story: &mut Story) -> bool {
    let mut outcomes: Vec<&str> = Vec::new();
    for node in list {
        let is_met = |(earlier, conditions): &(usize, Vec<&str>)| {
            let outcome = outcomes[*earlier];
            conditions.contains(&outcome) || (conditions.contains(&"Completed") && outcome != "Skipped")
        };
        if !node.after.iter().all(is_met) {
            outcomes.push("Skipped");
            continue;
        }
        let status = |succeeds| if succeeds { "Succeeded" } else { "Failed" };
        let attempts = match &node.kind {
            Kind::Work { failures, retries } => {
                (0..=*failures.min(retries)).map(|attempt| status(attempt == *failures)).collect()
            }
            Kind::Wait(_) => vec!["Succeeded"],
            Kind::Fail => vec!["Failed"],
            Kind::Inactive(_) => vec!["Inactive"],
            Kind::If(holds, bodies) => {
                vec![status(model(&bodies[usize::from(!holds)], &format!("/0{place}"), story))]
            }
            Kind::Loop { items, body, .. } => {
                vec![status(
                    (0..*items).filter(|item| !model(body, &format!("/{item}{place}"), story)).count() == 0,
                )]
            }
        };
        outcomes.push(if let Kind::Inactive(mark) = node.kind { mark } else { attempts[attempts.len() - 1] });
        story.insert(format!("{}{place}", node.name), attempts);
    }
    fn passes(list: &[Node], outcomes: &[&str], own: usize) -> bool {
        match outcomes[own] {
            "Skipped" => list[own].after.iter().all(|(parent, _)| passes(list, outcomes, *parent)),
            outcome => outcome == "Succeeded",
        }
    }
    let is_leaf = |own: &usize| list.iter().flat_map(|node| &node.after).all(|(parent, _)| parent != own);
    (0..list.len()).filter(is_leaf).all(|leaf| passes(list, &outcomes, leaf))
}

fn factory(activities: Value) -> Factory {
    let files = vec![SourceFile::new("pipeline/p.json", json!({"activities": activities}).to_string())];
    Factory::new(&Sources { folder: "/".into(), files, overrides: None }, gristmill_activities::registry())
}

/// What the store would hold. It gets only what the scheduler says has changed.
#[derive(Default)]
struct Disk {
    record: RunRecord,
    attempts: BTreeMap<usize, (String, BTreeMap<usize, Task>)>,
}

impl Disk {
    fn save(&mut self, scheduler: &mut Scheduler) {
        let (changes, run) = (std::mem::take(&mut scheduler.effects.changes), &scheduler.run);
        if !changes.is_empty() {
            self.record = run.record.clone();
        }
        for position in changes.attempts {
            let attempt = &run.attempts[position];
            let stored = self.attempts.entry(position).or_default();
            stored.0 = json!([attempt.record, attempt.private]).to_string();
            stored.1.retain(|_, _| !attempt.record.status.has_ended());
        }
        for TaskIndex { attempt: position, task: index } in changes.tasks {
            let task = run.attempts[position].tasks.get(index).cloned();
            self.attempts.get_mut(&position).unwrap().1.extend(task.map(|task| (index, task)));
        }
    }

    fn load(&self) -> Run {
        let attempt = |(json, tasks): &(String, BTreeMap<_, _>)| {
            let (record, private) = serde_json::from_str(json).unwrap();
            Attempt { record, private, tasks: tasks.values().cloned().collect(), ..Attempt::default() }
        };
        Run {
            record: self.record.clone(),
            parameters: Default::default(),
            attempts: self.attempts.values().map(attempt).collect(),
        }
    }
}

/// Workers answer in any order, and the control plane crashes now and then.
fn play(factory: &Factory, random: &mut Rng, cancel_at: Option<usize>) -> Run {
    let record = RunRecord { status: Status::InProgress, ..RunRecord::default() };
    let (mut disk, mut now, mut pending) =
        (Disk { record, ..Disk::default() }, Timestamp::UNIX_EPOCH, Vec::new());
    let mut scheduler = Scheduler::new(factory, &factory.pipelines[0], disk.load());
    for turn in 0.. {
        if cancel_at == Some(turn) {
            scheduler.set_status(Status::Canceling, String::new());
        }
        let wake = scheduler.advance(now);
        disk.save(&mut scheduler);
        pending.append(&mut scheduler.effects.dispatch);
        if scheduler.run.record.status.has_ended() {
            break;
        } else if random.u8(..8) == 0 {
            (scheduler, pending) = (Scheduler::new(factory, &factory.pipelines[0], disk.load()), Vec::new());
        } else if pending.is_empty() {
            now = wake.expect("it waits for nothing");
        } else {
            let index = pending.swap_remove(random.usize(..pending.len()));
            let record = &scheduler.run.attempts[index.attempt].record;
            let failures: u32 =
                record.input["url"].as_str().unwrap().rsplit('/').next().unwrap().parse().unwrap();
            let outcome = match record.retry_attempt < failures {
                true => Outcome::Failure(Failure::system("Planned", "")),
                false => Outcome::Output("{}".to_owned()),
            };
            now += jiff::SignedDuration::from_secs(1);
            scheduler.take_report(index, Report::Ended(Progress::default(), outcome), now);
        }
    }
    disk.load()
}

fn story(run: &Run) -> Story {
    let mut story = Story::new();
    for Attempt { record, .. } in &run.attempts {
        let place: String = run.frames(record.frame).map(|frame| format!("/{}", frame.iteration)).collect();
        story.entry(format!("{}{place}", record.name)).or_default().push(record.status.name());
    }
    story
}

fn check_order(pipeline: &Pipeline, run: &Run) {
    for Attempt { record, .. } in &run.attempts {
        let index = pipeline.activities.iter().position(|activity| activity.name == record.name).unwrap();
        let awaited: Vec<_> =
            pipeline.ancestors(index).into_iter().map(|other| &pipeline.activities[other].name).collect();
        for other in run.attempts.iter().map(|other| &other.record) {
            let is_earlier = awaited.contains(&&other.name)
                || (other.name == record.name && other.retry_attempt < record.retry_attempt);
            if other.frame == record.frame && is_earlier {
                assert!(
                    other.retry_at.or(other.ended).unwrap() <= record.started,
                    "{} ran before {}",
                    record.name,
                    other.name
                );
            }
        }
    }
}

#[test]
fn random_graphs_end_as_the_model_says_whatever_the_order_and_the_crashes() {
    let mut failures = 0;
    for seed in 0..400 {
        let (mut random, mut expected) = (Rng::with_seed(seed), Story::new());
        let list = random_list(&mut random, "a", 0);
        let (factory, succeeds) = (factory(definition(&list, &mut random)), model(&list, "", &mut expected));
        let run = play(&factory, &mut random, None);
        assert_eq!(
            (story(&run), run.record.status == Status::Succeeded),
            (expected, succeeds),
            "seed {seed}"
        );
        check_order(&factory.pipelines[0], &run);
        failures += usize::from(!succeeds);
    }
    assert!((100..300).contains(&failures), "both ends must be common: {failures}");
}

#[test]
fn a_cancelled_run_leaves_nothing_open() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let factory = factory(definition(&random_list(&mut random, "a", 0), &mut random));
        let cancel_at = random.usize(..4);
        let run = play(&factory, &mut random, Some(cancel_at));
        assert!(run.attempts.iter().all(|attempt| attempt.record.status.has_ended()), "seed {seed}");
    }
}

#[test]
fn an_error_that_is_handled_fails_the_run_only_if_a_leaf_was_skipped_for_it() {
    let cases: [(&[&str], _); 6] = [
        (&["A", "H A:Failed"], "Succeeded"),
        (&["A", "H A:Failed", "B A:Succeeded"], "Failed"),
        (&["A", "H A:Failed", "B A:Succeeded", "D B:Skipped"], "Succeeded"),
        (&["H C:Failed,Skipped", "C B:Succeeded", "B A:Succeeded", "A"], "Succeeded"),
        (&["A", "B A:Succeeded", "C B:Completed"], "Failed"),
        (&["A", "B", "C B:Succeeded"], "Failed"),
    ];
    for (activities, expected) in cases {
        let activity = |text: &&str| {
            let dependency = |word: &str| json!({"activity": &word[..1], "dependencyConditions": word[2..].split(',').collect::<Value>()});
            let settings = json!({"method": "GET", "url": format!("http://127.0.0.1/{}", u8::from(text.starts_with('A')))});
            json!({"name": &text[..1], "type": "WebActivity", "typeProperties": settings, "dependsOn": text.split(' ').skip(1).map(dependency).collect::<Value>()})
        };
        let run = play(&factory(activities.iter().map(activity).collect()), &mut Rng::with_seed(1), None);
        assert_eq!(run.record.status.name(), expected, "{activities:?}");
    }
}

#[test]
fn a_job_is_cancelled_however_long_the_control_plane_was_away() {
    let settings = json!({"method": "GET", "url": "http://127.0.0.1/0"});
    let factory = factory(json!([{"name": "A", "type": "WebActivity", "typeProperties": settings}]));
    let as_job = |scheduler: &mut Scheduler| {
        let rules = &mut scheduler.run.attempts[0].rules;
        *rules = Some(Box::leak(Box::new(WorkRules { steps: Steps::Job, ..*rules.unwrap() })));
    };
    let (mut disk, now) = (Disk::default(), Timestamp::UNIX_EPOCH);
    let mut scheduler = Scheduler::new(&factory, &factory.pipelines[0], disk.load());
    scheduler.advance(now);
    as_job(&mut scheduler);
    let again = Outcome::Again(Again { after_milliseconds: 60_000, state: "7".into() });
    let poll = scheduler.effects.dispatch.remove(0);
    scheduler.take_report(poll, Report::Ended(Progress::default(), again), now);
    scheduler.set_status(Status::Canceling, String::new());
    scheduler.advance(now);
    disk.save(&mut scheduler);

    let later = now + jiff::SignedDuration::from_hours(1);
    let mut scheduler = Scheduler::new(&factory, &factory.pipelines[0], disk.load());
    as_job(&mut scheduler);
    scheduler.advance(later);
    let [cancel] = scheduler.effects.dispatch[..] else { panic!("{:?}", scheduler.effects.dispatch) };
    assert_eq!(scheduler.run.attempts[0].tasks[cancel.task].step, Step::Cancel);
    let refusal = Outcome::Failure(Failure::system("Refused", "Forbidden."));
    scheduler.take_report(cancel, Report::Ended(Progress::default(), refusal), later);
    scheduler.advance(later);
    let record = &scheduler.run.attempts[0].record;
    assert_eq!((record.status, scheduler.run.record.status), (Status::Cancelled, Status::Cancelled));
    assert!(record.output["warnings"][0].as_str().unwrap().ends_with("Forbidden."), "{}", record.output);
}
