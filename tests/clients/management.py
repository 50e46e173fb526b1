"""management.py URL TOKEN VIEWER: uses a server through Microsoft's unmodified management SDK.

It copies in.csv to out.json in the container that its input names.
"""

import json
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from azure.core.credentials import AccessToken
from azure.core.exceptions import HttpResponseError
from azure.mgmt.datafactory import DataFactoryManagementClient, models

URL, TOKEN, VIEWER = sys.argv[1:]
GIVEN = json.load(sys.stdin)
F = ("any-group", "Mill-1")
M: Any = models


class Static:
    def __init__(self, token: str) -> None:
        self.token = token

    def get_token(self, *scopes: str, **options: Any) -> AccessToken:
        return AccessToken(self.token, 2**32)


def connect(token: str) -> Any:
    return DataFactoryManagementClient(Static(token), "any-subscription", base_url=URL)


adf = connect(TOKEN)


def refused(status: int, part: str, act: Callable[[], object]) -> None:
    try:
        act()
    except HttpResponseError as error:
        assert error.error is not None and error.error.code, error
        assert error.status_code == status and part in str(error.error.message), error
    else:
        raise AssertionError(f"not refused with {status}: {part}")


def until(wanted: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + 120
    while not (found := wanted()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def ended(run_id: str) -> Any:
    until(lambda: adf.pipeline_runs.get(*F, run_id).run_end)
    return adf.pipeline_runs.get(*F, run_id)


def query(*filters: tuple[str, str, list[str]], **more: Any) -> Any:
    now, day = datetime.now(UTC), timedelta(days=1)
    return M.RunFilterParameters(
        **({"last_updated_after": now - day, "last_updated_before": now + day} | more),
        filters=[M.RunQueryFilter(operand=a, operator=b, values=c) for a, b, c in filters],
    )


def activities(run_id: str, *filters: tuple[str, str, list[str]], **more: Any) -> Any:
    return adf.activity_runs.query_by_pipeline_run(*F, run_id, query(*filters, **more)).value


def put_pipeline(name: str, steps: list[Any], **more: Any) -> Any:
    pipeline = M.PipelineResource(activities=steps, **more)
    return adf.pipelines.create_or_update(*F, name, pipeline)


def copies() -> None:
    made = adf.factories.create_or_update(*F, M.Factory(location="home", tags={"team": "mill"}))
    assert (made.name, made.provisioning_state) == ("Mill-1", "Succeeded")
    secret = M.SecureString(value=GIVEN["connectionString"])
    blobs = M.LinkedServiceResource(
        properties=M.AzureBlobStorageLinkedService(connection_string=secret)
    )
    adf.linked_services.create_or_update(*F, "Blobs", blobs)
    store = M.LinkedServiceReference(type="LinkedServiceReference", reference_name="Blobs")
    for name, kind, file in [
        ("In", M.DelimitedTextDataset, "in.csv"),
        ("Out", M.JsonDataset, "out.json"),
    ]:
        place = M.AzureBlobStorageLocation(container="@pipeline().parameters.box", file_name=file)
        dataset = M.DatasetResource(properties=kind(linked_service_name=store, location=place))
        adf.datasets.create_or_update(*F, name, dataset)
    source, sink = (
        [M.DatasetReference(type="DatasetReference", reference_name=n)] for n in ["In", "Out"]
    )
    copy = M.CopyActivity(
        name="Copy", inputs=source, outputs=sink, source=M.DelimitedTextSource(), sink=M.JsonSink()
    )
    put_pipeline("Copy rows", [copy], parameters={"box": M.ParameterSpecification(type="String")})

    # What is read has no secret, and loses none when it is written back.
    shown = adf.linked_services.get(*F, "blobs")
    assert "AccountKey" not in json.dumps(
        [each.as_dict() for each in [shown, *adf.linked_services.list_by_factory(*F)]]
    )
    shown.properties.description = "changed"
    assert adf.linked_services.create_or_update(*F, "Blobs", shown).etag != shown.etag

    refused(400, "Send the secret", lambda: adf.linked_services.create_or_update(*F, "Twin", shown))

    run = ended(
        adf.pipelines.create_run(*F, "Copy rows", parameters={"box": GIVEN["container"]}).run_id
    )
    assert (run.status, run.parameters, run.invoked_by.name) == (
        "Succeeded",
        {"box": GIVEN["container"]},
        "Manual",
    ), run
    assert [(each.activity_name, each.output["rowsCopied"]) for each in activities(run.run_id)] == [
        ("Copy", 3)
    ]
    refused(400, "'box' has no default", lambda: adf.pipelines.create_run(*F, "Copy rows"))
    refused(400, "no dataset 'In'", lambda: adf.datasets.delete(*F, "In"))


def keeps_resources() -> None:
    first = put_pipeline("Pause", [M.WaitActivity(name="Wait", wait_time_in_seconds=1)])
    same = {"if_match": first.etag}
    first.activities[0].wait_time_in_seconds = 600
    second = adf.pipelines.create_or_update(*F, "Pause", first, **same)
    refused(412, "condition", lambda: adf.pipelines.create_or_update(*F, "Pause", first, **same))
    assert adf.pipelines.get(*F, "Pause", if_none_match=second.etag) is None

    values = {"stage": M.GlobalParameterSpecification(type="String", value="test")}
    adf.global_parameters.create_or_update(
        *F, "default", M.GlobalParameterResource(properties=values)
    )
    assert adf.factories.update(*F, M.FactoryUpdateParameters(tags={"a": "b"})).location == "home"
    runtime = M.IntegrationRuntimeResource(properties=M.SelfHostedIntegrationRuntime())
    adf.integration_runtimes.create_or_update(*F, "Office", runtime)
    identity = M.CredentialResource(
        properties=M.ManagedIdentityCredential(resource_id="/an/identity")
    )
    adf.credential_operations.create_or_update(*F, "Me", identity)
    for group, name in [(adf.integration_runtimes, "Office"), (adf.credential_operations, "Me")]:
        assert (
            [each.name for each in group.list_by_factory(*F)]
            == [group.get(*F, name).name]
            == [name]
        )
        group.delete(*F, name)
        group.delete(*F, name)
        assert not list(group.list_by_factory(*F))
    assert [
        each.properties["stage"].value for each in adf.global_parameters.list_by_factory(*F)
    ] == ["test"]

    adf.factories.create_or_update("g", "many", M.Factory(location="home"))
    for number in range(103):
        adf.integration_runtimes.create_or_update("g", "many", f"no {number}", runtime)
    assert len({each.name for each in adf.integration_runtimes.list_by_factory("g", "many")}) == 103
    adf.factories.delete("g", "MANY")
    assert [each.name for each in adf.factories.list()] == ["Mill-1"]

    refused(404, "'many'", lambda: adf.pipeline_runs.query_by_factory("g", "many", query()))
    refused(400, "Fabric", lambda: put_pipeline("pipeline-content", []))
    table = M.AzureSqlTableDataset(
        linked_service_name=adf.datasets.get(*F, "In").properties.linked_service_name, schema=[]
    )
    adf.datasets.create_or_update(*F, "Bare", M.DatasetResource(properties=table))
    adf.datasets.create_or_update(*F, "Bare", adf.datasets.get(*F, "Bare"))
    assert adf.datasets.get(*F, "Bare").properties.schema_type_properties_schema is None
    refused(404, "no 'Gone'", lambda: adf.pipelines.get(*F, "Gone"))
    refused(400, "does not serve", lambda: adf.managed_virtual_networks.get(*F, "default"))
    lines = ["source() ~> rows", "rows sink() ~> out"]
    flow = {"type": "MappingDataFlow", "typeProperties": {"scriptLines": lines}}
    adf.data_flows.create_or_update(*F, "Flow", {"properties": flow})
    assert adf.data_flows.get(*F, "Flow").properties.script_lines == lines
    adf.data_flows.delete(*F, "Flow")
    refused(400, "A name starts", lambda: put_pipeline("a\tb", []))
    refused(401, "token", lambda: connect("wrong").factories.get(*F))
    viewer = connect(VIEWER)
    assert viewer.pipeline_runs.query_by_factory(*F, query()).value and viewer.pipelines.get(
        *F, "Pause"
    )
    refused(403, "operator", lambda: viewer.pipelines.create_run(*F, "Pause"))
    refused(403, "administrator", lambda: viewer.pipelines.delete(*F, "queryPipelineRuns"))


def cancels_and_reruns() -> None:
    paused = adf.pipelines.create_run(*F, "Pause").run_id
    adf.pipeline_runs.cancel(*F, paused, is_recursive=True)
    assert ended(paused).status == "Cancelled"

    def after(name: str) -> list[Any]:
        return [M.ActivityDependency(activity=name, dependency_conditions=["Succeeded"])]

    words = "@{pipeline().DataFactory} @{pipeline().globalParameters.stage}"
    steps = [
        M.WaitActivity(name="A", wait_time_in_seconds=0),
        M.WaitActivity(name="B", wait_time_in_seconds=0, depends_on=after("A")),
        M.FailActivity(name="C", message=words, error_code="7", depends_on=after("B")),
    ]
    put_pipeline("Steps", steps)
    first = last = ended(adf.pipelines.create_run(*F, "Steps").run_id)
    assert first.message.endswith("Mill-1 test"), first
    recover = {"is_recovery": True}
    reruns: list[tuple[dict[str, Any], str]] = [
        (recover | {"start_from_failure": True}, "AB"),
        (recover | {"start_activity_name": "B"}, "A"),
        (recover, ""),
        ({}, ""),
    ]
    for options, reused in reruns:
        last = ended(
            adf.pipelines.create_run(
                *F, "Steps", reference_pipeline_run_id=last.run_id, **options
            ).run_id
        )
        assert (
            "".join(
                each.activity_name
                for each in activities(last.run_id)
                if each.additional_properties["reused"]
            )
            == reused
        )
        assert (last.run_group_id == first.run_id) == bool(options)

    def count(*filters: tuple[str, str, list[str]], **more: Any) -> int:
        return len(adf.pipeline_runs.query_by_factory(*F, query(*filters, **more)).value)

    assert count(("RunGroupId", "Equals", [first.run_id])) == 4
    assert count(("PipelineName", "Equals", ["steps"]), ("LatestOnly", "Equals", ["true"])) == 2
    assert count(("Status", "Equals", ["cancelled"]), last_updated_before=datetime.max) == 1
    assert count(("Status", "NotIn", ["Failed", "Succeeded"])) == 1
    assert count(last_updated_before=datetime.now(UTC) - timedelta(hours=1)) == 0
    refused(400, "not an operand", lambda: count(("ActivityName", "Equals", ["A"])))
    backwards = [M.RunQueryOrderBy(order_by="ActivityName", order="DESC")]
    waits = activities(last.run_id, ("ActivityType", "Equals", ["Wait"]), order_by=backwards)
    assert [each.activity_name for each in waits] == ["B", "A"]


def triggers() -> None:
    put_pipeline("Empty", [])
    empty = M.PipelineReference(type="PipelineReference", reference_name="Empty")
    start = datetime(2020, 1, 1, tzinfo=UTC)
    period = {"start_time": start, "end_time": start + timedelta(hours=110)}
    windows = M.TumblingWindowTrigger(
        pipeline=M.TriggerPipelineReference(pipeline_reference=empty),
        frequency="Hour",
        interval=1,
        max_concurrency=50,
        **period,
    )
    assert (
        adf.triggers.create_or_update(
            *F, "Hours", M.TriggerResource(properties=windows)
        ).properties.runtime_state
        == "Stopped"
    )
    adf.triggers.begin_start(*F, "Hours").result()
    assert adf.triggers.get(*F, "Hours").properties.runtime_state == "Started"

    def every(ask: Any, *filters: tuple[str, str, list[str]], **more: Any) -> list[Any]:
        pages = [ask(*F, query(*filters, **more))]
        while token := pages[-1].continuation_token:
            pages.append(ask(*F, query(*filters, continuation_token=token, **more)))
        return [each for page in pages for each in page.value]

    def fired() -> list[Any]:
        found = every(adf.trigger_runs.query_by_factory, ("TriggerName", "Equals", ["Hours"]))
        return [each for each in found if each.status == "Succeeded"]

    until(lambda: len(fired()) == 110)
    adf.triggers.begin_stop(*F, "Hours").result()
    assert [each.properties.runtime_state for each in adf.triggers.list_by_factory(*F)] == [
        "Stopped"
    ]
    assert len({each.trigger_run_id for each in fired()}) == 110
    order = [
        M.RunQueryOrderBy(order_by="PipelineName", order="DESC"),
        M.RunQueryOrderBy(order_by="RunStart", order="ASC"),
    ]
    runs = every(adf.pipeline_runs.query_by_factory, order_by=order)
    assert len({each.run_id for each in runs}) == len(runs) == 117
    assert runs == sorted(
        sorted(runs, key=lambda run: run.run_start), key=lambda run: run.pipeline_name, reverse=True
    )
    one = fired()[0]
    adf.trigger_runs.rerun(*F, "Hours", one.trigger_run_id)
    assert not adf.pipeline_runs.get(*F, one.triggered_pipelines["Empty"]).is_latest


if __name__ == "__main__":
    copies()
    keeps_resources()
    cancels_and_reruns()
    triggers()
