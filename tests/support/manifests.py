"""The Kubernetes base, for tests that start its servers on loopback."""

import re
from pathlib import Path

import yaml
from services import HOST

BASE = Path(__file__).parents[2] / "infra/kubernetes/base"


def container_of(name):
    _, workload = yaml.safe_load_all((BASE / f"{name}.yaml").read_text())
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    return container


def on_loopback(text, **ports):
    for service, port in ports.items():
        text = re.sub(rf"ugl-{service}:\d+", f"{HOST}:{port}", text)
    return text
