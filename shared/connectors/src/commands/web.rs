//! Web, WebHook and AzureFunctionActivity.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use gristmill_connector::{Answer, Command, Context, Error, LinkedService, Result, Turn};
use gristmill_credentials::Secret;
use gristmill_definitions::{Inspection, Properties, ResolvedLinkedService, WebWork, same_name};
use http::{Method, StatusCode};
use secrecy::ExposeSecret;
use serde_json::{Map, Value, json};

use super::{LARGEST_OUTPUT, Made};
use crate::http_call::{self, Call, Endpoint, combine, location, retry_after};
use crate::web::header_text;

/// Between two polls, where the server names no time.
const POLL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Web,
    Hook,
    Function,
}

struct Web {
    kind: Kind,
    endpoint: Endpoint,
    call: Call,
    /// Whether a 202's `Location` is followed until the work is done.
    polls: bool,
    datasets: Vec<Value>,
    stores: Vec<Enclosed>,
}

/// A linked service that goes into the body, and the secrets to fill in.
struct Enclosed {
    definition: Value,
    secrets: Vec<(String, Secret)>,
}

fn enclose(store: &ResolvedLinkedService, inspection: &Inspection) -> Enclosed {
    let opened = LinkedService::open(inspection, store);
    let own = &opened.type_properties;
    own.accept_all();
    let is_secret = |key: &&str| {
        let kind = own.value(key).and_then(|value| value.get("type")?.as_str());
        kind.is_some_and(|kind| {
            ["SecureString", "AzureKeyVaultSecret", "Environment", "File"]
                .iter()
                .any(|form| same_name(form, kind))
        })
    };
    let secrets = own
        .keys()
        .into_iter()
        .filter(is_secret)
        .filter_map(|key| Some((key.to_owned(), opened.secret(key)?)));
    let mut settings = store.type_properties.value.clone();
    // The credential that a reference names is none of the endpoint's business.
    for setting in
        settings.as_object_mut().into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut)
    {
        setting.remove(gristmill_definitions::DEFINITION);
    }
    Enclosed {
        definition: json!({"name": store.name, "properties": {"type": store.kind, "typeProperties": settings}}),
        secrets: secrets.collect(),
    }
}

/// The endpoint, and the URL that is called there.
fn target(
    work: &WebWork,
    kind: Kind,
    settings: &Properties,
    inspection: &Inspection,
) -> Option<(Endpoint, String)> {
    if !work.has_store {
        let endpoint = Endpoint::of_activity(settings, &work.base_folder);
        return Some((endpoint.clone(), endpoint.url));
    }
    let (path, kinds): (_, &[&str]) = match kind {
        Kind::Function => (
            format!(
                "api/{}",
                settings.required_text("functionName").unwrap_or_default().trim_start_matches('/')
            ),
            &["AzureFunction"],
        ),
        _ => (settings.text("relativeUrl").unwrap_or_default(), &["RestService", "HttpServer"]),
    };
    let store = LinkedService::open(inspection, work.linked_service.as_ref()?);
    if !kinds.iter().any(|kind| same_name(kind, store.kind)) {
        store.type_properties.accept_all();
        settings.invalid(
            "",
            format!(
                "This activity needs a linked service of the type {}, and '{}' is none.",
                kinds[0], store.name
            ),
        );
        return None;
    }
    let endpoint =
        if kind == Kind::Function { Endpoint::of_function_app(&store) } else { Endpoint::of_store(&store) };
    let url = combine(&endpoint.url, &path);
    Some((endpoint, url))
}

pub(super) fn inspect(work: &WebWork, kind: Kind, inspection: &Inspection) -> Made {
    let settings = inspection.open(&work.type_properties);
    settings.accept(&["connectVia", "datasets", "linkedServices"]);
    let methods = [
        Method::POST,
        Method::GET,
        Method::PUT,
        Method::PATCH,
        Method::DELETE,
        Method::HEAD,
        Method::OPTIONS,
    ];
    settings.required_text("method");
    let method =
        http_call::method(&settings, "method", if kind == Kind::Hook { &methods[..1] } else { &methods })
            .unwrap_or(Method::POST);
    // Azure's load balancer ends a function's request after 230 seconds.
    let timeout = settings.timespan("httpRequestTimeout").filter(|timeout| !timeout.is_zero());
    let timeout = timeout.unwrap_or(Duration::from_secs(if kind == Kind::Function { 230 } else { 60 }));
    let (headers, body) =
        (http_call::headers(&settings, "headers"), http_call::body(&settings, "body", &method));
    let polls = kind == Kind::Web && settings.flag("turnOffAsync") != Some(true);
    if kind == Kind::Hook {
        settings.flag("reportStatusOnCallBack");
    }
    let encloses = method != Method::GET;
    let stores =
        work.linked_services.iter().filter(|_| encloses).map(|store| enclose(store, inspection)).collect();
    let datasets = work.datasets.iter().filter(|_| encloses).map(|dataset| {
        let store = json!({"referenceName": dataset.linked_service.name, "type": "LinkedServiceReference"});
        let settings = &dataset.properties.value["typeProperties"];
        json!({"name": dataset.name, "properties": {"type": dataset.kind, "linkedServiceName": store, "typeProperties": settings}})
    });
    let datasets = datasets.collect();
    let (endpoint, url) = target(work, kind, &settings, inspection)?;
    Some(Arc::new(Web {
        kind,
        endpoint,
        call: Call { method, url, headers, body, timeout },
        polls,
        datasets,
        stores,
    }))
}

impl Web {
    /// The call, with what Data Factory adds to its body.
    async fn first_call(&self, context: &Context, turn: &Turn) -> Result<Call> {
        let mut added = Map::new();
        if self.kind == Kind::Hook {
            added.insert("callBackUri".to_owned(), turn.callback_url.as_str().into());
        }
        let mut stores = Vec::new();
        for Enclosed { definition, secrets } in &self.stores {
            let mut definition = definition.clone();
            for (key, secret) in secrets {
                definition["properties"]["typeProperties"][key] =
                    secret.resolve(&context.access).await?.expose_secret().into();
            }
            stores.push(definition);
        }
        let lists = [("datasets", self.datasets.clone()), ("linkedServices", stores)];
        added.extend(
            lists
                .into_iter()
                .filter(|(_, list)| !list.is_empty())
                .map(|(key, list)| (key.to_owned(), list.into())),
        );
        let Some(first) = added.keys().next() else { return Ok(self.call.clone()) };
        let mut body: Map<String, Value> = serde_json::from_slice(self.call.body.as_deref().unwrap_or(b"{}"))
            .map_err(|_| {
                Error::user(
                    "InvalidRequest",
                    format!("The body must be a JSON object, since '{first}' is added to it."),
                )
            })?;
        body.extend(added);
        Ok(Call { body: Some(Value::from(body).to_string().into()), ..self.call.clone() })
    }
}

#[async_trait]
impl Command for Web {
    async fn run(&self, context: &Context, turn: &Turn) -> Result<Answer> {
        let session = self.endpoint.open(context).await?;
        let mut response = match &turn.state {
            None => session.accepted(session.send(&self.first_call(context, turn).await?).await?).await?,
            // The work goes on whether or not one poll fails.
            Some(url) => {
                let call = Call { method: Method::GET, url: url.clone(), body: None, ..self.call.clone() };
                session.retrying(&call, |response| std::future::ready(Ok(response))).await?
            }
        };
        let next = location(&response).map(String::from).or(turn.state.clone());
        if let Some(state) = next.filter(|_| self.polls && response.status() == StatusCode::ACCEPTED) {
            return Ok(Answer::Again {
                after: retry_after(&response).unwrap_or(POLL).max(Duration::from_millis(100)),
                state,
            });
        }
        let body = session.read(&mut response, LARGEST_OUTPUT, self.call.timeout).await?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&body);
        if body.len() > LARGEST_OUTPUT || is_malformed {
            let message = "The request succeeded, but its answer is not UTF-8 text of at most 4 MiB. Fetch such data with a Copy.";
            return Err(Error::user("InvalidResponse", message));
        }
        let mut output =
            serde_json::from_str::<Map<_, _>>(&text).map_or(json!({"Response": text}), Value::from);
        let header = |name| {
            response
                .headers()
                .get_all(name)
                .iter()
                .map(|value| header_text(value.as_bytes()))
                .collect::<Vec<_>>()
                .join(";")
        };
        output["ADFWebActivityResponseHeaders"] =
            response.headers().keys().map(|name| (name.as_str(), header(name))).collect();
        output["ADFHttpStatusCodeInResponse"] = response.status().as_str().into();
        Ok(Answer::Done(output))
    }
}
