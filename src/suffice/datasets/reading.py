"""What the user has said about how to read a data set."""

from dataclasses import dataclass

from suffice.datasets.template import fields_in
from suffice.errors import InputError


@dataclass(frozen=True, slots=True)
class Reading:
    """`read_rows` describes all but the last of these."""

    question_column: str | None = None
    gold_column: str | None = None
    template: str | None = None
    options: bool = True
    encoding: str | None = None
    sheet: str | None = None
    replayed: bool = False
    """Only recordings will answer, and they know a question that has no text by its id."""

    def __post_init__(self) -> None:
        if self.template is not None and self.question_column is not None:
            raise InputError("Give a template or a question column, not both.")
        if self.template is not None and not self.fields:
            raise InputError("The template names no column. Put one in braces, as in {question}.")

    @property
    def fields(self) -> tuple[str, ...]:
        """The columns that the template names."""
        return fields_in(self.template or "")

    @property
    def first_column(self) -> str | None:
        """A column that the question is known to come from."""
        return self.fields[0] if self.fields else self.question_column
