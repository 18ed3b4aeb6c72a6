"""Carries a refusal of the data to the gate.

On a cluster, KFP keeps nothing but the log of a step that fails. So Ingest and Validate end well and leave their
report, and the gate, which is not retried, fails in their place.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ugl.integrations.validation.page import PAGE, write_report
from ugl.runtime.redaction import redact
from ugl.schema.errors import InputError
from ugl.schema.validation import Validation

_REFUSAL = "refusal.txt"


@contextmanager
def deferred(out: Path, gated: bool) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not gated:
            raise
        out.mkdir(parents=True, exist_ok=True)
        if not (out / PAGE).exists():
            write_report(Validation.unreadable(InputError(redact(str(error)))), out)
        cause = str(error).removesuffix(f"\nReport: {out / PAGE}")
        (out / _REFUSAL).write_text(redact(cause), encoding="utf-8")


def pass_on(dataset: Path, out: Path) -> bool:
    """Whether Ingest refused the data, in which case its cause and its report become the validation's."""
    if not (dataset / _REFUSAL).exists():
        return False
    out.mkdir(parents=True, exist_ok=True)
    for name in (_REFUSAL, PAGE):
        shutil.copyfile(dataset / name, out / name)
    return True


def raise_deferred(validation: Path) -> None:
    if (refusal := validation / _REFUSAL).exists():
        raise InputError(f"{refusal.read_text(encoding='utf-8')}\nThe report is an output of the step Validate.")
