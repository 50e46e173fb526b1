//! Table copies through a proxy that throttles, resets and sends empty pages.

use std::sync::{Arc, Mutex};

use gristmill_tests::azurite::{self, entities, table_endpoint, table_of, unique_name};
use gristmill_tests::proxy::{Fault, Proxy};
use gristmill_tests::relay::Relay;
use gristmill_tests::{Factory, Runner, copy, merge};
use serde_json::{Value, json};

use super::table::{entity, keeping_keys};

const FAULTS: [Fault; 4] = [Fault::Busy, Fault::Reset, Fault::ResetAfterCommit, Fault::EmptyPage];

fn numbered(count: usize) -> Vec<Value> {
    (0..count)
        .map(|n| {
            entity(&format!("p{}", n / 1000), &format!("{n:05}"), json!({"N": ["Int32", n.to_string()]}))
        })
        .collect()
}

fn numbers(table: &str) -> Vec<usize> {
    let mut numbers: Vec<usize> =
        entities(table).iter().map(|e| e["N"][1].as_str().unwrap().parse().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}

/// Two of three queries and one of three writes meet a fault.
fn stormy() -> Proxy {
    let (mut queries, mut writes) = (0, 0);
    Proxy::new(&table_endpoint(), move |request| {
        *(if request.is_query() { &mut queries } else { &mut writes }) += 1;
        match request.is_query() {
            true => {
                [Fault::EmptyPage, FAULTS[queries / 3 % 4].clone(), Fault::None][(queries - 1) % 3].clone()
            }
            false if writes % 3 == 1 => FAULTS[writes / 3 % 3].clone(),
            false => Fault::None,
        }
    })
}

#[test]
fn every_entity_arrives_exactly_once() {
    let source = table_of(&numbered(3500));
    for runner in Runner::both() {
        let (factory, proxy, sink) = (Factory::default(), stormy(), unique_name());
        factory.table_at("In", &source, &proxy.connection_string()).table_at(
            "Out",
            &sink,
            &proxy.connection_string(),
        );
        assert_eq!(runner.run(factory.copy(keeping_keys())).succeeded().output("Copy")["rowsCopied"], 3500);
        assert_eq!(entities(&sink), numbered(3500));
        FAULTS.iter().for_each(|fault| assert!(proxy.count(fault) > 0, "{fault:?}"));
    }
}

/// A copy that lets generated keys replace the source's.
fn giving_up_keys(sink: serde_json::Value) -> serde_json::Value {
    json!({"sink": sink, "translator": {"typeConversionSettings": {"allowDataTruncation": true}}})
}

#[test]
fn two_copies_with_generated_keys_share_a_partition() {
    let (factory, proxy, sink) = (Factory::default(), stormy(), unique_name());
    factory.table_at("In", &table_of(&numbered(1200)), &proxy.connection_string()).table_at(
        "Out",
        &sink,
        &proxy.connection_string(),
    );
    let into_one = giving_up_keys(json!({"azureTableDefaultPartitionKeyValue": "all"}));
    factory
        .pipeline(["First", "Second"].map(|name| copy(name, "In", "Out", into_one.clone())))
        .run()
        .succeeded();
    assert_eq!(numbers(&sink), (0..2400).map(|n| n / 2).collect::<Vec<_>>());
    assert!(proxy.count(&Fault::ResetAfterCommit) > 0);
}

#[test]
fn a_retried_activity_overwrites_its_own_generated_keys() {
    let mut transactions = 0;
    let proxy = Proxy::new(&table_endpoint(), move |request| {
        transactions += usize::from(request.operations() > 0);
        if transactions == 5 { Fault::Answer(403, String::new()) } else { Fault::None }
    });
    let (factory, sink) = (Factory::default(), unique_name());
    factory.table("In", &table_of(&numbered(800))).table_at("Out", &sink, &proxy.connection_string());
    let activity = copy("Copy", "In", "Out", giving_up_keys(json!({"maxConcurrentConnections": 1})));
    let run = factory
        .pipeline([merge(activity, json!({"policy": {"retry": 1, "retryIntervalInSeconds": 0}}))])
        .run()
        .succeeded();
    let attempts = run.attempts("Copy");
    assert!(attempts.len() == 2 && attempts[0]["output"]["rowsCopied"].as_u64() >= Some(400), "{attempts:?}");
    assert_eq!(numbers(&sink), (0..800).collect::<Vec<_>>());
    assert_eq!((proxy.peak(), &run.output("Copy")["sinkPeakConnections"]), (1, &json!(1)));
}

#[test]
fn an_entity_that_the_service_refuses_is_the_only_one_skipped() {
    let refusal = "--b\r\n\r\nHTTP/1.1 400 Bad Request\r\n\r\n\
        {\"odata.error\":{\"code\":\"InvalidInput\",\"message\":{\"lang\":\"en-US\",\"value\":\"7:Not valid.\\nRequestId:1\"}}}\r\n--b--";
    let proxy = Proxy::new(&table_endpoint(), move |request| {
        match String::from_utf8_lossy(&request.body).contains("\"00007\"") {
            true => Fault::Answer(202, refusal.to_owned()),
            false => Fault::None,
        }
    });
    let (factory, sink) = (Factory::default(), unique_name());
    factory.table("In", &table_of(&numbered(20))).table_at("Out", &sink, &proxy.connection_string());
    factory.copy(keeping_keys()).run().failed_with(&["InvalidInput", "row 8"]);
    let run =
        factory.copy(merge(keeping_keys(), json!({"enableSkipIncompatibleRow": true}))).run().succeeded();
    assert_eq!(run.output("Copy")["rowsSkipped"], 1);
    assert_eq!(numbers(&sink), (0..20).filter(|&n| n != 7).collect::<Vec<_>>());
}

#[test]
fn a_source_that_breaks_halfway_leaves_no_file() {
    let source = table_of(&numbered(2500));
    let proxy = Proxy::new(&table_endpoint(), |request| match request.is_later_page() {
        true => Fault::Answer(403, String::new()),
        false => Fault::None,
    });
    for runner in Runner::both() {
        let factory = Factory::default();
        factory.table_at("In", &source, &proxy.connection_string()).files(
            "Out",
            "Json",
            "out/rows.json",
            json!({}),
        );
        let run = runner.run(factory.copy(json!({}))).failed_with(&["'Source' side", "403"]);
        assert_eq!(
            (&run.output("Copy")["rowsRead"], &run.output("Copy")["rowsCopied"]),
            (&json!(1000), &json!(0))
        );
        assert!(factory.tree("").is_empty());
    }
}

#[test]
fn rows_do_not_wait_for_a_stalled_source_past_the_batch_timeout() {
    let sizes = Arc::new(Mutex::new(Vec::new()));
    let seen = sizes.clone();
    let proxy = Proxy::new(&table_endpoint(), move |request| {
        seen.lock().unwrap().extend(Some(request.operations()).filter(|&size| size > 0));
        // The second page is throttled until the first one's last 50 rows have been sent.
        let held = request.is_later_page() && !seen.lock().unwrap().contains(&50);
        if held { Fault::Busy } else { Fault::None }
    });
    let rows: Vec<Value> =
        (0..1100).map(|n| entity(if n < 50 { "a" } else { "b" }, &format!("{n:04}"), json!({}))).collect();
    let factory = Factory::default();
    factory.table_at("In", &table_of(&rows), &proxy.connection_string()).table_at(
        "Out",
        &unique_name(),
        &proxy.connection_string(),
    );
    factory.copy(merge(keeping_keys(), json!({"sink": {"writeBatchTimeout": "00:00:01"}}))).run().succeeded();
    assert_eq!(sizes.lock().unwrap().iter().sum::<usize>(), 1100);
}

#[test]
fn a_limit_of_one_connection_keeps_one_open() {
    for runner in Runner::both() {
        let (factory, relay, table) = (Factory::default(), Relay::to(&table_endpoint()), unique_name());
        factory.put("in.csv", (0..200).fold("n\n".to_owned(), |text, n| format!("{text}{n}\n")));
        factory.files("In", "DelimitedText", "in.csv", json!({}));
        factory.table_at("Out", &table, &relay.instead_in(&azurite::connection_string()));
        let sink = json!({"azureTablePartitionKeyName": "n", "maxConcurrentConnections": 1});
        runner.run(factory.copy(json!({"sink": sink}))).succeeded();
        assert_eq!((relay.peak(), entities(&table).len()), (1, 200));
    }
}

#[test]
fn a_structure_has_the_columns_of_every_page() {
    let entity = |n: u32| json!({"PartitionKey": "p", "RowKey": format!("{n:04}")});
    let mut entities: Vec<_> = (0..1001).map(entity).collect();
    entities[1000]["Late"] = json!(["String", "x"]);
    let factory = Factory::default();
    let look =
        json!({"dataset": gristmill_tests::reference("In"), "fieldList": ["structure", "columnCount"]});
    factory.table("In", &table_of(&entities)).pipeline([gristmill_tests::activity(
        "Look",
        "GetMetadata",
        look,
    )]);
    let run = factory.run().succeeded();
    assert_eq!(run.output("Look")["structure"][3], json!({"name": "Late", "type": "String"}));
    assert_eq!(run.output("Look")["columnCount"], 4);
}
