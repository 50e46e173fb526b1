//! The state in PostgreSQL. `TEST_STATE=postgres make test` puts every cluster's there.

use std::process::Stdio;

use gristmill_tests::postgres::Database;
use gristmill_tests::proxy::eventually;
use gristmill_tests::{Cluster, Factory, Finished};
use serde_json::json;

use super::control_flow::wait;

macro_rules! as_on_sqlite {
    ($($module:ident::$test:ident,)*) => {$(
        #[test]
        fn $test() {
            gristmill_tests::cluster::on_postgres(super::$module::$test);
        }
    )*};
}

as_on_sqlite! {
    children::a_kill_starts_no_second_child_and_a_cancellation_reaches_them_all,
    control_flow::a_run_carries_on_after_a_kill_in_a_loop_and_in_a_wait,
    control_flow::a_rerun_repeats_only_the_items_that_failed,
    management::microsoft_s_sdk_builds_runs_and_queries_a_factory,
    many_files::a_move_goes_on_from_its_stored_list_after_a_kill_and_a_failure,
    reruns::cancelled_children_that_nobody_waited_for_go_on_at_any_depth,
    reruns::what_a_child_s_own_rerun_did_is_not_done_again_by_its_parents,
    reruns::a_parent_waits_for_its_child_s_own_rerun_across_a_cancel_and_a_kill,
    reruns::reruns_at_once_of_a_parent_and_its_children_do_each_step_once,
    reruns::only_a_window_s_last_attempt_is_rerun_and_that_decides_it,
    reruns::a_rerun_takes_the_place_of_a_window_s_retry,
    secrets::secure_values_flow_on_and_are_never_shown,
    security::tokens_have_roles_and_what_they_do_is_recorded,
    server::a_run_survives_the_death_of_any_service,
    server::runs_queue_under_concurrency_and_can_be_cancelled,
    server::publishing_says_what_changed_and_refuses_a_broken_factory_whole,
    server::a_rerun_keeps_what_succeeded_and_uses_the_mended_definitions,
    server::one_idempotency_key_starts_one_run,
    server::a_client_without_the_protos_starts_and_watches_a_run,
    server::retention_forgets_only_runs_that_ended_long_ago,
    triggers::a_backfill_stops_at_a_failed_window_and_goes_on_after_its_rerun,
    triggers::a_schedule_shows_its_next_firing_and_is_checked_with_its_pipeline,
    web::a_web_hook_waits_for_its_callback_across_a_restart,
}

#[test]
fn a_run_of_one_process_is_listed_and_fails_only_once_that_has_died() {
    let (factory, mut cluster) = (Factory::default(), Cluster::of(&[]).on(&Database::with("select").url()));
    factory.pipeline([wait(600)]).define("pipeline", "Empty", json!({}));
    let folder = factory.folder().to_str().unwrap();
    let mut waiting = cluster.command(&["run", folder, "Main"]).stderr(Stdio::null()).spawn().unwrap();
    cluster.start("");
    let status = |index: usize| cluster.call(&["runs", "list"]).json[index]["status"].clone();
    eventually(|| (status(0) == "InProgress").then_some(()));
    cluster.call(&["run", folder, "Empty"]).succeeded();
    assert_eq!([status(0), status(1)], ["Succeeded", "InProgress"]);
    waiting.kill().and_then(|()| waiting.wait()).unwrap();
    cluster.call(&["run", folder, "Empty"]).succeeded();
    assert_eq!(status(2), "Failed");
}

#[test]
fn definitions_are_encrypted_and_a_wrong_key_or_password_is_refused() {
    let (factory, state) = (Factory::default(), Database::with("select"));
    let cluster = Cluster::of(&[]).on(&state.url()).with_roles(&[""]);
    cluster.publish(factory.store("Db", "PostgreSqlV2", state.settings()));
    let stored = state.sql("select encode(decode(sealed, 'base64'), 'escape') from definitions");
    assert!(stored[0][0].as_str().is_some_and(|sealed| !sealed.contains("flour")));
    let serve = |name, value: &str| {
        Finished::of(cluster.command(&["serve", "--listen", "127.0.0.1:0"]).env(name, value))
    };
    serve("GRISTMILL_STATE_KEY", &"x".repeat(32)).refused_with(&["the same GRISTMILL_STATE_KEY"]);
    serve("GRISTMILL_STATE_KEY", "short").refused_with(&["32 characters"]);
    let mistaken = serve("GRISTMILL_STATE", "host=db Password=planted").refused_with(&["postgres://"]);
    let refused =
        serve("GRISTMILL_STATE", &state.url().replace("power", "planted")).refused_with(&["password"]);
    assert!(!(refused.stderr + &mistaken.stderr).contains("planted"));
}
