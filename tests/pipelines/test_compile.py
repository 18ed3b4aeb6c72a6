import json
import os
import subprocess
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
import yaml
from commands import UGL
from kfp.components import load_component_from_file
from kfp.dsl.executor import create_artifact_instance

import ugl
from ugl.cli import main
from ugl.components.parameters import check_shape, resolve_config
from ugl.pipelines.compiling import COMPONENTS
from ugl.pipelines.deployment import Deployment

COMPILED = Path(__file__).parents[2] / "infra/compiled"


@pytest.fixture
def compiled(tmp_path):
    def documents(**options):
        ugl.compile(tmp_path / "pipeline.yaml", **options)
        return list(yaml.load_all((tmp_path / "pipeline.yaml").read_text(), yaml.CSafeLoader))

    return documents


def tasks_by_title(spec, dag=None, before=frozenset()):
    """The steps, those within a section too, each with the titles of all the steps that it waits for."""
    tasks, steps, done = (dag or spec["root"]["dag"])["tasks"], {}, {}
    for name in TopologicalSorter(
        {name: task.get("dependentTasks", []) for name, task in tasks.items()}
    ).static_order():
        task = tasks[name]
        upstream = before.union(*(done[other] for other in task.get("dependentTasks", [])))
        inner = spec["components"][task["componentRef"]["name"]].get("dag")
        own = (
            tasks_by_title(spec, inner, upstream)
            if inner
            else {task["taskInfo"]["name"]: task | {"upstream": upstream}}
        )
        steps |= own
        done[name] = upstream.union(own)
    return steps


@pytest.mark.parametrize(("pipeline", "hash_seed"), [("training", "1"), ("training", "2"), ("refresh", "3")])
def test_the_committed_pipelines_are_what_compile_gives(pipeline, hash_seed, tmp_path):
    command = [*UGL, "compile", "--pipeline", pipeline, "--out", "out.yaml"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": hash_seed}, check=True)
    assert (tmp_path / "out.yaml").read_bytes() == (COMPILED / f"{pipeline}.yaml").read_bytes(), "run `make compile`"


def test_each_candidate_is_a_branch_behind_validation(compiled):
    names = ["ugl", "msdp", "ugl+msdp", "scratch", "bert4rec", "ptum"]
    spec, _ = compiled(config={"candidates": names})
    tasks = tasks_by_title(spec)
    for name in set(names) - {"scratch"}:
        assert tasks[f"Pretrain {name}"]["upstream"] == {"Ingest", "Validate", "Gate"}
        assert {f"Pretrain {name}", f"Probe {name}"} < tasks["Refit the winner"]["upstream"]
    assert tasks["Publish"]["upstream"] == tasks.keys() - {"Publish"}
    assert all("Gate" in tasks[title]["upstream"] for title in tasks.keys() - {"Ingest", "Validate", "Gate"})


def test_each_task_has_one_feature_matrix_and_shares_the_encoder(compiled):
    spec, _ = compiled(config={"tasks": {"churn": None, "buys": {"kind": "conversion"}}})
    tasks = tasks_by_title(spec)
    for name in ("churn", "buys"):
        assert tasks[f"Trees: {name}"]["upstream"] == tasks[f"Examples: {name}"]["upstream"] | {f"Examples: {name}"}
        before = tasks[f"Evaluate: {name}"]["upstream"]
        assert {title for title in before if title.startswith("Examples")} == {f"Examples: {name}"}
        assert "Refit the winner" in before
    assert tasks["Publish"]["upstream"] == tasks.keys() - {"Publish"}
    shown = {task["taskInfo"]["name"].partition(":")[0] for task in spec["root"]["dag"]["tasks"].values()}
    assert shown == {"Ingest", "Validate", "Gate", "Encoder", "Task", "Register", "Publish"}


def test_a_pipeline_for_a_registered_encoder_has_no_pretraining(tmp_path):
    assert main(["compile", "--encoder=champion", "--task=spend", f"--out={tmp_path}/out.yaml"]) == 0
    spec, _ = yaml.load_all((tmp_path / "out.yaml").read_text(), yaml.CSafeLoader)
    form = {name: field["defaultValue"] for name, field in spec["root"]["inputDefinitions"]["parameters"].items()}
    assert (form["encoder"], form["task"]) == ("champion", "spend")
    assert not [title for title in tasks_by_title(spec) if title.startswith(("Pretrain", "Probe", "Refit", "Judge"))]
    assert main(["compile", "--encoder=best", f"--out={tmp_path}/out.yaml"]) == 2


@pytest.mark.parametrize(
    ("pipeline", "form"),
    [
        ("training", {"events", "labels", "items", "users", "config", "task", "encoder"}),
        ("refresh", {"events", "as_of", "config"}),
    ],
)
def test_the_form_has_defaults_and_nothing_is_cached_installed_or_previewed(compiled, pipeline, form):
    spec, _ = compiled(pipeline=pipeline)
    parameters = spec["root"]["inputDefinitions"]["parameters"]
    assert parameters.keys() == form and all("defaultValue" in parameter for parameter in parameters.values())
    assert resolve_config(parameters["config"]["defaultValue"]) == ugl.Config()
    tasks = tasks_by_title(spec).values()
    assert not any(task["cachingOptions"] for task in tasks)
    # Even if a client forces caching on, the first task's key is new for each run.
    (first,) = [task for task in tasks if not task["upstream"]]
    assert first["inputs"]["parameters"]["run"]["runtimeValue"]["constant"] == "{{$.pipeline_job_uuid}}"
    for executor in spec["deploymentSpec"]["executors"].values():
        assert "pip" not in " ".join(executor["container"]["command"]).split()
        assert any("preview" in argument for argument in executor["container"]["args"])


def test_deployment_settings_reach_the_tasks_and_leave_the_config_alone(compiled):
    deployment = Deployment(image="ugl@sha256:a", retries=3, secret="keys", training_resources={"gpus": 1})
    spec, platform = compiled(deployment=deployment)
    containers = {name: executor["container"] for name, executor in spec["deploymentSpec"]["executors"].items()}
    assert {container["image"] for container in containers.values()} == {"ugl@sha256:a"}
    assert containers["exec-pretrain"]["resources"]["accelerator"]["resourceType"] == "nvidia.com/gpu"
    assert "accelerator" not in containers["exec-ingest"]["resources"]
    tasks = tasks_by_title(spec)
    assert "retryPolicy" not in tasks.pop("Gate")
    for task in tasks.values():
        # KFP 2.17 refuses any field that it does not know.
        assert task["retryPolicy"].keys() == {"maxRetryCount", "backoffDuration", "backoffFactor", "backoffMaxDuration"}
        assert (task["retryPolicy"]["maxRetryCount"], task["retryPolicy"]["backoffMaxDuration"]) == (3, "604800s")
    pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    assert {pods[name]["secretAsEnv"][0]["secretName"] for name in containers} == {"keys"}
    assert spec["root"]["inputDefinitions"] == compiled()[0]["root"]["inputDefinitions"]


def test_a_pod_can_be_placed_given_a_disk_and_retried_after_any_failure(compiled):
    gpus = {"scratch": "50Gi", "node_selector": {"pool": "gpu"}, "tolerations": [{"key": "gpu", "operator": "Exists"}]}
    deployment = Deployment(pull_secrets=["registry"], retry_policy="Always", training_resources=gpus)
    spec, platform = compiled(deployment=deployment)
    assert "ALWAYS" in tasks_by_title(spec)["Networks"]["retryPolicy"]["policy"].upper()
    pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    assert {"nodeSelector", "tolerations", "genericEphemeralVolume"} <= pods["exec-pretrain"].keys() - pods[
        "exec-ingest"
    ]
    for pod in pods.values():
        assert pod["securityContext"]["runAsNonRoot"] and pod["imagePullSecret"][0]["secretName"] == "registry"


def test_a_version_resource_is_named_for_its_content(compiled):
    pipeline, version = compiled(kubernetes=True)
    assert (pipeline["kind"], version["kind"]) == ("Pipeline", "PipelineVersion")
    assert compiled(kubernetes=True)[1]["metadata"] == version["metadata"]
    for change in ({"image": "ugl:2"}, {"config": {"seed": 1}}, {"deployment": Deployment(secret="keys")}):
        assert compiled(kubernetes=True, **change)[1]["metadata"] != version["metadata"]


@pytest.mark.parametrize("name", COMPONENTS)
def test_each_component_compiles_alone(name, tmp_path):
    assert main(["compile", "--component", name, "--image", "ugl:2", "--out", str(tmp_path / "step.yaml")]) == 0
    loaded = load_component_from_file(str(tmp_path / "step.yaml"))
    assert (loaded.name, loaded.component_spec.implementation.container.image) == (name.replace("_", "-"), "ugl:2")


@pytest.mark.parametrize("component", COMPONENTS.values(), ids=COMPONENTS)
def test_an_input_is_built_from_its_annotation_alone_as_on_a_cluster(component):
    """KFP's driver does not pass on an artifact's type, as kfp.local does."""
    for name, declared in component.component_spec.inputs.items():
        if declared.type.startswith("system."):
            artifact = create_artifact_instance({"uri": "s3://a/b"}, component.python_func.__annotations__[name])
            assert artifact.path == "/s3/a/b"


def test_credentials_are_never_compiled_in(tmp_path, capsys):
    (tmp_path / "config.json").write_text(json.dumps({"input": {"events": "s3://key:hunter2@logs/events"}}))
    assert main(["compile", "--config", str(tmp_path / "config.json"), "--out", str(tmp_path / "out.yaml")]) == 2
    assert "hunter2" not in capsys.readouterr().err and not (tmp_path / "out.yaml").exists()


def test_a_run_form_cannot_ask_for_branches_that_were_not_compiled():
    assert resolve_config('{"seed": 3}', ["msdp"]) == ugl.Config(seed=3, candidates=("msdp",))
    with pytest.raises(ugl.InputError, match="ugl compile --config"):
        resolve_config('{"candidates": ["ugl"]}', ["msdp"])
    with pytest.raises(ugl.InputError, match="number of tasks in this pipeline is 1"):
        check_shape(["a", "b"], tasks=1, encoder="", pretrains=True)
    with pytest.raises(ugl.InputError, match="cannot pretrain"):
        check_shape(["a"], tasks=1, encoder="", pretrains=False)
