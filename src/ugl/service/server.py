"""Runs the service until it is told to stop, and then finishes the requests in hand."""

import atexit
import gc
import logging
import os
import signal
import socket
import threading

import uvicorn

from ugl.schema.errors import InputError
from ugl.service.app import create_app
from ugl.service.replica import Replica

log = logging.getLogger(__name__)
SHUTDOWN_SECONDS = 20


def serve(host: str, port: int) -> None:
    # MLflow's client would retry for minutes, and hold up the next look at the store.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "10")
    replica = Replica()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port} ({error}). Choose another --port or --host.") from None
    replica.update()
    gc.freeze()  # or each full collection would walk the libraries, in some caller's time
    atexit.register(gc.unfreeze)  # or DuckDB would abort
    stop = threading.Event()
    threading.Thread(target=replica.follow, args=(stop,), daemon=True).start()
    log.info("Listening on http://%s:%d, with the routes at /docs (Ctrl-C stops it)", host, port)
    options = {
        "access_log": False,
        "log_level": "warning",
        "server_header": False,
        "timeout_graceful_shutdown": SHUTDOWN_SECONDS,
    }
    # Once it has stopped, uvicorn raises the signal again.
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    uvicorn.run(create_app(replica), host=host, port=port, **options)  # type: ignore[arg-type]
    stop.set()
