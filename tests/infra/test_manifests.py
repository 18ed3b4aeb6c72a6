"""The GitOps manifests, on a real kube-apiserver. It schedules nothing, so no pod runs."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from services import HOST, PASSWORD, answers, free_port, program, running

import ugl
from ugl.config.loading import load_config
from ugl.pipelines.deployment import load_deployment

ROOT = Path(__file__).parents[2]
KUBERNETES = ROOT / "infra/kubernetes"
OVERLAYS = sorted(folder.name for folder in (KUBERNETES / "overlays").iterdir())
DRY_RUN = ("apply", "--server-side", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-")


def build(folder):
    return subprocess.run([program("kustomize"), "build", folder], check=True, capture_output=True, text=True).stdout


def named(manifests, kind, prefix):
    (found,) = [
        one for one in yaml.safe_load_all(manifests) if one["kind"] == kind and prefix in one["metadata"]["name"]
    ]
    return found


def as_native(resource):
    """Without KubeRay's CRD, a cluster's two pod templates can still be checked."""
    if resource["kind"] != "RayCluster":
        return resource
    groups = resource["spec"]["headGroupSpec"], *resource["spec"]["workerGroupSpecs"]
    names = ({"name": f"ray-{number}", "namespace": "kubeflow"} for number in range(len(groups)))
    pods = [
        {"apiVersion": "v1", "kind": "PodTemplate", "metadata": next(names), "template": g["template"]} for g in groups
    ]
    return {"apiVersion": "v1", "kind": "List", "items": pods}


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, port, etcd_port = tmp_path_factory.mktemp("kubernetes"), free_port(), free_port()
    store, peers = f"http://{HOST}:{etcd_port}", f"http://{HOST}:{free_port()}"
    key, tokens = folder / "key.pem", folder / "tokens.csv"
    pem = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    key.write_bytes(ec.generate_private_key(ec.SECP256R1()).private_bytes(*pem))
    tokens.write_text(f"{PASSWORD},admin,admin,system:masters\n")

    def run(*arguments, manifests=None):
        command = [program("kubectl"), f"--server=https://{HOST}:{port}", f"--token={PASSWORD}"]
        command += [
            f"--certificate-authority={folder}/apiserver.crt",
            f"--cache-dir={folder}",
            "--kubeconfig=/dev/null",
        ]
        return subprocess.run([*command, *arguments], input=manifests, capture_output=True, text=True)

    etcd = [program("etcd"), f"--data-dir={folder}/etcd", f"--listen-client-urls={store}"]
    etcd += [
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
    ]
    etcd += [f"--initial-cluster=default={peers}"]
    server = [program("kube-apiserver"), f"--etcd-servers={store}", f"--secure-port={port}", f"--cert-dir={folder}"]
    server += [f"--bind-address={HOST}", f"--advertise-address={HOST}", "--endpoint-reconciler-type=none"]
    server += [f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"]
    server += ["--service-account-issuer=test", f"--token-auth-file={tokens}", "--authorization-mode=RBAC"]
    with (
        running(etcd, etcd_port, folder, answers(etcd_port, "/health")),
        running(server, port, folder, lambda: run("get", "--raw=/readyz").check_returncode()),
    ):
        for namespace in ("kubeflow", "ugl", "argocd", "flux-system"):
            run("create", "namespace", namespace).check_returncode()
            run("label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted").check_returncode()
        yield run


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_api_server_accepts_every_overlay_as_restricted_pods(kubectl, overlay):
    manifests = yaml.dump_all(map(as_native, yaml.safe_load_all(build(KUBERNETES / "overlays" / overlay))))
    accepted = kubectl(*DRY_RUN, manifests=manifests)
    assert accepted.returncode == 0, accepted.stderr
    assert "readinesProbe" in kubectl(*DRY_RUN, manifests=manifests.replace("readiness", "readines")).stderr


def test_the_accounts_may_do_their_work_and_no_more(kubectl):
    kubectl("apply", "--filename=-", manifests=build(KUBERNETES / "overlays/multi-user")).check_returncode()

    def may(account, verb, resource, group="", namespace="ugl", name=""):
        attributes = {"verb": verb, "resource": resource, "group": group, "namespace": namespace, "name": name}
        spec = {"user": f"system:serviceaccount:ugl:{account}", "resourceAttributes": attributes}
        review = yaml.dump({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec})
        return yaml.safe_load(kubectl("create", "--filename=-", "--output=yaml", manifests=review).stdout)["status"][
            "allowed"
        ]

    kfp = "pipelines.kubeflow.org"
    assert may("ugl-submit", "create", "runs", kfp) and may("ugl-submit", "disable", "jobs", kfp)
    assert not may("ugl-submit", "delete", "runs", kfp) and not may("ugl-submit", "create", "runs", kfp, "kubeflow")
    assert may("ugl-submit", "get", "pipelines", kfp) and may("ugl-submit", "use", "serviceaccounts", name="ugl-runner")
    assert not may("ugl-submit", "use", "serviceaccounts", name="default")
    assert may("ugl-runner", "get", "secrets", name="mlpipeline-minio-artifact")
    assert not may("ugl-runner", "get", "secrets", name="ugl-secrets") and not may("ugl-runner", "create", "pods")


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_an_overlay_gives_the_steps_valid_settings_and_its_own_image(overlay):
    folder = KUBERNETES / "overlays" / overlay
    manifests, deployment = build(folder), load_deployment(folder / "deployment.yaml")
    assert load_config(folder / "config.yaml").input.events
    assert deployment.service_account is None  # KFP 2.18 refuses any that its operator has not listed.
    (settings,) = [one for one in yaml.safe_load_all(manifests) if one["metadata"]["name"] == deployment.config_map]
    assert settings["data"].keys() - {"feature_store.yaml", "reader_store.yaml"} <= set(deployment.variables)
    (job,) = named(manifests, "Job", "ugl-submit")["spec"]["template"]["spec"]["containers"]
    assert job["image"] != "ugl" and {"name": "IMAGE", "value": job["image"]} in job["env"]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_a_change_of_the_settings_restarts_every_server(overlay, tmp_path):
    def pods(folder):
        built = yaml.safe_load_all(build(folder / "overlays" / overlay))
        return [one["spec"]["template"] for one in built if one["kind"] == "Deployment"]

    changed = shutil.copytree(KUBERNETES, tmp_path / "changed")
    file = changed / "overlays" / overlay / "kustomization.yaml"
    file.write_text(file.read_text().replace("my-bucket", "another-bucket"))
    assert [old != new for old, new in zip(pods(KUBERNETES), pods(changed), strict=True)] == [True] * 4


@pytest.mark.parametrize("server", ["ugl-feast", "ugl-serve"])
def test_the_servers_of_other_teams_hold_no_password_that_can_write(server):
    pod = named(build(KUBERNETES / "overlays/standalone"), "Deployment", server)["spec"]["template"]["spec"]
    given = yaml.dump(pod["containers"])
    assert "reader_store.yaml" in given and "READER_PASSWORD" in given
    assert not any(name in given for name in ("secretRef", "POSTGRES_PASSWORD", "REDIS_PASSWORD", "AWS_"))


def test_rays_nodes_run_the_steps_image_and_the_locked_release():
    manifests = build(KUBERNETES / "overlays/ray")
    cluster, (job,) = (
        named(manifests, "RayCluster", ""),
        named(manifests, "Job", "")["spec"]["template"]["spec"]["containers"],
    )
    images = {pod["template"]["spec"]["containers"][0]["image"] for pod in as_native(cluster)["items"]}
    assert images == {job["image"]}
    assert f"ray=={cluster['spec']['rayVersion']}" in (ROOT / "requirements.lock").read_text().split()


def test_the_workflow_is_valid():
    workflows = (ROOT / ".github/workflows").iterdir()
    checked = subprocess.run([program("actionlint"), *workflows], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


@pytest.mark.crds
def test_other_projects_resources_match_their_published_schemas(kubectl, tmp_path):
    kubectl("apply", "--server-side", f"--filename={os.environ['UGL_TEST_CRDS']}").check_returncode()
    # `wait` itself fails on a definition that has no status yet.
    assert any(kubectl("wait", "--for=condition=Established", "--all", "crd").returncode == 0 for _ in range(20))
    for pipeline in ("training", "refresh"):
        ugl.compile(tmp_path / f"{pipeline}.yaml", pipeline=pipeline, kubernetes=True)
    (tmp_path / "ray.yaml").write_text(yaml.dump(named(build(KUBERNETES / "overlays/ray"), "RayCluster", "")))
    for file in (*KUBERNETES.glob("*.yaml"), *tmp_path.iterdir()):
        accepted = kubectl(*DRY_RUN, manifests=file.read_text())
        assert accepted.returncode == 0, accepted.stderr
        assert kubectl(*DRY_RUN, manifests=file.read_text().replace("\nspec:\n", "\nspec:\n  misspelt: 1\n")).returncode
