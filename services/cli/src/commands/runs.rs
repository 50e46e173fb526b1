//! `runs list`, `runs show`, `runs cancel` and `runs rerun`.

use gristmill_proto::v1::{CancelRunRequest, GetRunRequest, ListRunsRequest, PipelineRun, RerunRequest};

use crate::arguments::{Runs, RunsCommand};
use crate::client::Client;
use crate::exit::{Exit, Outcome};
use crate::{record, screen, summary};

pub async fn run(arguments: Runs, json: bool) -> Outcome {
    let server = Client::remote(&arguments.server)?;
    let mut client = server.runs();
    // Only JSON shows inputs and outputs.
    let details_of = (!json).then(String::new);
    let run = match arguments.command {
        RunsCommand::Show { id } => {
            client
                .get_run(GetRunRequest { run_id: id, details_of, ..Default::default() })
                .await?
                .into_inner()
                .run
        }
        RunsCommand::Cancel { id } => {
            client.cancel_run(CancelRunRequest { run_id: id, details_of }).await?.into_inner().run
        }
        RunsCommand::Rerun { id, from_start, from, wait } => {
            let response = client
                .rerun(RerunRequest {
                    run_id: id,
                    from_start,
                    from_activity: from.unwrap_or_default(),
                    ..Default::default()
                })
                .await?
                .into_inner();
            let run = response.run.ok_or(Exit::Refused("It was not rerun.".to_owned(), response.problems))?;
            return super::run::report(&server, run, wait, None, json).await;
        }
        RunsCommand::List { pipeline, status, limit } => {
            let (pipeline, status) = (pipeline.unwrap_or_default(), status.unwrap_or_default().into());
            let mut request = ListRunsRequest {
                factory: arguments.factory,
                pipeline,
                status,
                page_size: limit,
                ..Default::default()
            };
            let mut runs = Vec::new();
            while request.page_size > 0 {
                let page = client.list_runs(request.clone()).await?.into_inner();
                runs.extend(page.runs);
                request.page_size =
                    if page.next_page_token.is_empty() { 0 } else { limit.saturating_sub(runs.len() as u32) };
                request.page_token = page.next_page_token;
            }
            print_list(&runs, json);
            None
        }
    };
    match run {
        Some(run) if json => screen::print_json(&record::whole_json(&run)),
        Some(run) => {
            let mut outline = summary::Outline::default();
            outline.note(&run);
            run.activity_runs.iter().filter_map(|activity| outline.summary(activity)).for_each(screen::print);
            screen::print(summary::conclusion(&run));
        }
        None => {}
    }
    Ok(())
}

fn print_list(runs: &[PipelineRun], json: bool) {
    if json {
        return screen::print_json(&runs.iter().map(record::run_json).collect());
    }
    let row = |run: &PipelineRun| {
        let (started, took) =
            (record::time_text(run.run_start), record::duration(record::elapsed(run.run_start, run.run_end)));
        [run.run_id.clone(), run.pipeline_name.clone(), run.status().name().to_owned(), started, took]
    };
    screen::print_rows(["Run", "Pipeline", "Status", "Started (UTC)", "Duration"], runs.iter().map(row));
}
