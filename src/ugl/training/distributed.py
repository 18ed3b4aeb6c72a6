"""The training loop on Ray Train's workers, with DDP, when there is a cluster."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torch.distributed
from torch import Tensor, nn

from ugl.runtime.ray_cluster import SharedFolder, on_ray, run_on_head, shared_folder, trainers
from ugl.runtime.storage import atomic_write
from ugl.training.loop import DivergedError, Job, Plan, Progress, Worker, train

RESTARTS = 3
_CHECKPOINT = "checkpoint.safetensors"
_FAILURE = "failure.txt"


@dataclass(frozen=True)
class _RayWorker(Worker):
    shared: SharedFolder | None = None

    def wrap(self, module: nn.Module) -> nn.Module:
        # ADFM's selector and its extractors take turns, so each step leaves some parameters unused.
        # Buffers never change in training, and the summary's hold all its examples.
        return nn.parallel.DistributedDataParallel(module, broadcast_buffers=False, find_unused_parameters=True)

    def mean(self, losses: Tensor) -> Tensor:
        torch.distributed.all_reduce(losses)
        return losses / self.workers

    def keep(self, checkpoint: Path) -> None:
        if self.shared and not self.rank:
            self.shared.put(checkpoint, _CHECKPOINT)


def train_anywhere(job: Job, plan: Plan) -> Progress:
    """Here or on the cluster. Either way, `job.model` is left trained in this process."""
    if not (on_ray() and trainers()):
        return train(job, plan)
    from ray import cloudpickle

    with shared_folder() as shared, TemporaryDirectory() as scratch:
        plan = replace(plan, checkpoints=plan.checkpoints or Path(scratch))
        assert plan.checkpoint
        if plan.checkpoint.exists():
            shared.put(plan.checkpoint, _CHECKPOINT)
        job.model.cpu()
        # As bytes, because Ray would hand the log's arrays over read-only, and every kernel would compile again.
        run_on_head(_supervise, cloudpickle.dumps(job), plan, shared, trainers())
        if shared.get(_FAILURE, failure := Path(scratch, _FAILURE)):
            raise DivergedError(failure.read_text(encoding="utf-8"))
        with atomic_write(plan.checkpoint) as draft:
            shared.get(_CHECKPOINT, Path(draft))
        return train(job, plan)  # it resumes after the last step


def _supervise(job: bytes, plan: Plan, shared: SharedFolder, workers: int) -> None:
    import ray
    from ray.train import FailureConfig, RunConfig, ScalingConfig
    from ray.train.torch import TorchTrainer

    files, path = shared.locate()
    TorchTrainer(
        _work,
        train_loop_config={"job": [ray.put(job)], "plan": plan, "shared": shared},
        scaling_config=ScalingConfig(num_workers=workers, use_gpu=ray.cluster_resources().get("GPU", 0) >= workers),
        run_config=RunConfig("train", path, files, failure_config=FailureConfig(max_failures=RESTARTS)),
    ).fit()


def _work(given: dict) -> None:
    """After a failure Ray starts all workers again, and they resume from the shared checkpoint."""
    import ray.train

    context = ray.train.get_context()
    shared = given["shared"]
    worker = _RayWorker(context.get_world_rank(), context.get_world_size(), shared)
    with TemporaryDirectory() as scratch:
        plan = replace(given["plan"], checkpoints=Path(scratch))
        shared.get(_CHECKPOINT, plan.checkpoint)
        torch.distributed.barrier()  # no newer checkpoint until all have the same one
        try:
            train(ray.cloudpickle.loads(ray.get(given["job"][0])), plan, worker)
        except DivergedError as error:  # starting again would not help
            Path(scratch, _FAILURE).write_text(str(error), encoding="utf-8")
            shared.put(Path(scratch, _FAILURE), _FAILURE)
