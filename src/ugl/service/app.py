"""The routes. None of them writes, and nothing of a request is logged."""

import logging
import time
import traceback
from collections import Counter
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, ValidationError
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ugl import __version__
from ugl.integrations.editions import StoreDownError
from ugl.runtime.spelling import listing
from ugl.schema.errors import InputError
from ugl.schema.models import ENCODER, Model
from ugl.service import protocol
from ugl.service.metrics import Metrics
from ugl.service.protocol import Failure, PredictRequest, PredictResponse, TopItemsRequest, TopItemsResponse
from ugl.service.replica import NOT_PUBLISHED, Replica

log = logging.getLogger(__name__)
# More would only queue for the interpreter.
THREADS = 2
MAX_WAITING = 200
FAILURES: dict[int | str, dict[str, Any]] = {code: {"model": Failure} for code in ("4XX", 503)}


class Answering:
    def __init__(self, replica: Replica, metrics: Metrics) -> None:
        self.replica = replica
        self.metrics = metrics
        self.threads = CapacityLimiter(THREADS)

    def served(self, model: Model) -> Any:
        replica = self.replica
        if trouble := replica.troubles.get("store"):
            raise HTTPException(503, trouble)
        if served := replica.served.get(model):
            return served
        if model in replica.champions or not replica.champions:
            raise HTTPException(503, replica.troubles.get(model.name) or replica.troubles.get("MLflow", NOT_PUBLISHED))
        raise HTTPException(404, f"There is no such model. The tasks are {listing(self.tasks)}.")

    @property
    def tasks(self) -> list[str]:
        return [model.task for model in self.replica.champions if model.task]

    async def __call__(self, model: Model, kind: type[BaseModel], request: Request) -> Response:
        started = time.perf_counter()
        name = model.name if model in self.replica.champions else ""
        code = 200
        try:
            served = self.served(model)
            asked = kind.model_validate_json(await _body(request))
            if self.threads.statistics().tasks_waiting > MAX_WAITING:
                raise HTTPException(503, "The server is overloaded. Try again, or add replicas.")
            answer = await to_thread.run_sync(served, asked, limiter=self.threads)
            response = JSONResponse(answer)
            for status, count in Counter(each["status"] for each in answer.get("predictions", [answer])).items():
                self.metrics.answers.labels(name, status).inc(count)
        except Exception as error:
            code, cause = _failure(error)
            response = JSONResponse({"error": cause}, code)
        self.metrics.seconds.labels(name, code).observe(time.perf_counter() - started)
        return response


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The request is over the limit of {protocol.MAX_BYTES:,} bytes. Split it.")
    if int(request.headers.get("content-length", 0)) > protocol.MAX_BYTES:
        raise too_large
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > protocol.MAX_BYTES:
            raise too_large
    return bytes(body)


def _failure(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, ValidationError):
        first = error.errors(include_url=False, include_input=False)[0]
        where = ".".join(str(part)[:60] for part in first["loc"][:3] if part not in ("str", "int")) or "The request"
        return 413 if first["type"] == "too_long" else 400, f"{where}: {first['msg']}"
    if isinstance(error, InputError | ClientDisconnect):
        return 400, str(error)
    if isinstance(error, StoreDownError):
        return 503, str(error)
    # An error's own text may quote an ID.
    log.error("%s in a request\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return 500, "The server has failed on this request."


def _takes(kind: type[BaseModel]) -> dict[str, Any]:
    """For OpenAPI. The routes read their own bodies, so as to stop at the limit."""
    schema = {"$ref": f"#/components/schemas/{kind.__name__}"}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def create_app(replica: Replica) -> FastAPI:
    app = FastAPI(title="ugl", version=__version__, redoc_url=None, responses=FAILURES)
    metrics = Metrics(replica)
    answer = Answering(replica, metrics)

    @app.exception_handler(HTTPException)
    async def refusal(_: Request, error: HTTPException) -> Response:
        return JSONResponse({"error": error.detail}, error.status_code)

    @app.post("/v1/models/{task}:predict", response_model=PredictResponse, openapi_extra=_takes(PredictRequest))
    async def predict(task: str, request: Request) -> Response:
        """A score for each instance, in order."""
        return await answer(Model(task), PredictRequest, request)

    @app.post("/v1/recommend", response_model=TopItemsResponse, openapi_extra=_takes(TopItemsRequest))
    async def recommend(request: Request) -> Response:
        """One user's top items."""
        return await answer(ENCODER, TopItemsRequest, request)

    @app.get("/v1/models")
    async def models() -> dict[str, list[str]]:
        return {"models": answer.tasks}

    @app.get("/v1/models/{task}")
    async def model_ready(task: str) -> dict[str, Any]:
        if task.endswith(":predict"):
            raise HTTPException(405, "Send the instances with POST.")
        return {"name": task, "ready": True, **answer.served(Model(task)).stamp}

    @app.get("/")
    async def live() -> dict[str, str]:
        return {"status": "alive"}

    @app.get("/ready")
    async def ready() -> dict[str, bool]:
        """Whether the store answers, and some champion does."""
        if not replica.is_ready:
            raise HTTPException(503, " ".join(dict.fromkeys(replica.troubles.values())))
        return {"ready": True}

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    requests = [(kind, "validation") for kind in (PredictRequest, TopItemsRequest)]
    _, schemas = models_json_schema(requests, ref_template="#/components/schemas/{model}")  # type: ignore[arg-type]
    app.openapi()["components"]["schemas"] |= schemas["$defs"]
    return app
