"""`{{ name }}` in workloads and stacks. Each word is filled alone and never meets a shell, so values stay text."""

from collections.abc import Mapping

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from rocm_accept.errors import InputError
from rocm_accept.validators.model import Scalar

# Shell scripts are full of `${#list}` and `{%`, which Jinja would take for its own.
_JINJA = SandboxedEnvironment(
    undefined=StrictUndefined,
    keep_trailing_newline=True,
    block_start_string="{{%",
    block_end_string="%}}",
    comment_start_string="{{#",
    comment_end_string="#}}",
)


def fill(template: str, values: Mapping[str, Scalar], source: str) -> str:
    if "{{" not in template:
        return template
    try:
        return _JINJA.from_string(template).render(values)
    except (TemplateError, TypeError, ArithmeticError) as error:
        raise InputError(f"{source}: {template!r}: {error}; the names are {', '.join(sorted(values))}") from None
