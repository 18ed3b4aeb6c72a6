"""The validation report, as one self-contained page and as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jinja2 import Environment, PackageLoader

from ugl.schema.errors import InputError
from ugl.schema.validation import Check, Validation

PAGE = "validation.html"


def write_report(validation: Validation, out: Path) -> None:
    validation.write(out)
    templates = Environment(loader=PackageLoader("ugl.integrations.validation", ""), autoescape=True)
    (out / PAGE).write_text(templates.get_template(PAGE).render(validation=validation), encoding="utf-8")


def describe_failures(validation: Validation) -> str:
    lines = []
    for check in validation.failures:
        lines.append(f"{check.name}: {check.detail}")
        lines += ["  " + ", ".join(f"{name}={value:.80}" for name, value in row.items()) for row in check.examples]
    return "\n".join(lines)


@contextmanager
def refusal_reported(out: Path) -> Iterator[None]:
    """Files that cannot even be read leave a report too."""
    try:
        yield
    except InputError as error:
        write_report(Validation(checks=[Check(name="Reading the files", passed=False, detail=str(error))]), out)
        raise InputError(f"{error}\nReport: {out / PAGE}") from None
