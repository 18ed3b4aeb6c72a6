"""The validation report, as one self-contained page and as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jinja2 import Environment, PackageLoader

from ugl.data.dataset import SET_ASIDE
from ugl.data.output import write_table
from ugl.data.reading.bad_rows import BadRowsError
from ugl.schema.errors import InputError
from ugl.schema.validation import RefusedError, Validation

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
def refusal_reported(out: Path, files: dict[str, list[str]]) -> Iterator[None]:
    """Files that cannot even be read leave a report too."""
    try:
        yield
    except InputError as error:
        validation = Validation.unreadable(error).model_copy(update={"files": files})
        if isinstance(error, BadRowsError):
            write_table(error.rows, out / SET_ASIDE)
            validation.notes.append(f"All {len(error.rows):,} bad rows are in {SET_ASIDE}, beside {PAGE}.")
        write_report(validation, out)
        raise RefusedError("\n".join([str(error), *validation.notes, f"Report: {out / PAGE}"]), validation) from None
