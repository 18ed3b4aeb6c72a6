"""The KFP API, with every page of a list read, a deadline on every request, and refusals explained."""

import functools
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from kfp import Client
from kfp.client import KF_PIPELINES_SA_TOKEN_ENV, KF_PIPELINES_SA_TOKEN_PATH, ServiceAccountTokenVolumeCredentials
from kfp_server_api import ApiException
from urllib3.exceptions import HTTPError

from ugl.runtime.redaction import redact
from ugl.schema.errors import InputError, UglError

REQUEST_SECONDS = 60
_ADVICE = {
    400: "Check `namespace` in the deployment settings, and that the account may create pipelines there.",
    401: f"Set {KF_PIPELINES_SA_TOKEN_ENV} to a file with a token for the audience pipelines.kubeflow.org.",
    403: "Bind the account to the role ugl-submit in the namespace that the deployment settings name.",
    404: "Check that the host is the API of Kubeflow Pipelines 2.",
}
_ACCOUNT_ADVICE = "Add the deployment's `service_account` to the API server's ALLOWEDSERVICEACCOUNTS, or remove it."
_RETRY = "Submitting again is safe."


@contextmanager
def open_client(host: str | None, namespace: str | None) -> Iterator[Client]:
    host = host or os.environ.get("KF_PIPELINES_ENDPOINT", "")
    if not host.startswith(("http://", "https://")):
        raise InputError("Give the http(s) URL of the Kubeflow Pipelines API in --host or KF_PIPELINES_ENDPOINT.")
    token = os.environ.get(KF_PIPELINES_SA_TOKEN_ENV)
    if token and not Path(token).is_file():
        raise InputError(f"{KF_PIPELINES_SA_TOKEN_ENV} names {token}, which is not a file.")
    # These credentials read the file for each request, so a rotated token is picked up.
    credentials = ServiceAccountTokenVolumeCredentials() if token or Path(KF_PIPELINES_SA_TOKEN_PATH).exists() else None
    try:
        with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore", category=FutureWarning):
            client = _client(host, namespace, credentials)
            if client.get_kfp_healthz(sleep_duration=0).multi_user and not namespace:
                raise InputError("This is a multi-user Kubeflow: set `namespace` in the deployment settings.")
            yield client
    except ApiException as error:
        refusal = f"Kubeflow Pipelines at {host} answered {error.status} {error.reason}: {str(error.body)[:500]}"
        is_account = "service account" in str(error.body).lower()
        advice = _ACCOUNT_ADVICE if is_account else _ADVICE.get(error.status, _RETRY)
        raise UglError(redact(f"{refusal}\n{advice}")) from None
    except (HTTPError, TimeoutError) as error:
        raise UglError(redact(f"Kubeflow Pipelines at {host} did not answer: {error}\n{_RETRY}")) from None


def listed(request: Callable[..., Any], field: str, name: str | None = None, **arguments: Any) -> list[Any]:
    """Everything that a list request finds, oldest first; with `name`, only what has that display name."""
    if name is not None:
        predicate = {"key": "display_name", "operation": "EQUALS", "stringValue": name}
        arguments["filter"] = json.dumps({"predicates": [predicate]})
    found: list[Any] = []
    token = ""
    while True:
        page = request(page_token=token, page_size=100, sort_by="created_at asc", **arguments)
        found += getattr(page, field) or []
        if not (token := page.next_page_token):
            return found


def _client(host: str, namespace: str | None, credentials: ServiceAccountTokenVolumeCredentials | None) -> Client:
    """The one use of the client's private members. It has no public deadline, and keeps its namespace in a file."""
    # Given any namespace but "kubeflow", the client makes no request of its own before the deadline is set.
    client = Client(host, namespace="unset", credentials=credentials)
    client._context_setting["namespace"] = namespace or ""
    api = client._run_api.api_client
    api.request = _with_deadline(api.request)
    return client


def _with_deadline(request: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(request)
    def timed(*arguments: Any, **options: Any) -> Any:
        return request(*arguments, **options | {"_request_timeout": (REQUEST_SECONDS, REQUEST_SECONDS)})

    return timed
