"""Templates, set up so that whatever is put into one stays text."""

import base64
import hashlib
import re
from collections.abc import Callable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from rocm_accept.comparison.wording import count, some
from rocm_accept.reports.states import SIGNS, STATUS_SIGNS, state_of
from rocm_accept.reports.text import duration, moment, number, one_line, visible

# An underscore inside a word is no markup, and names are full of them.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )")


def render(template: str, **values: object) -> str:
    return _environment(template.endswith(".html")).get_template(template).render(values)


@cache
def _environment(html: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader("rocm_accept.reports"),
        autoescape=html,
        finalize=_unless_markup(visible if html else _markdown),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        number=number, duration=duration, moment=moment, counted=count, some=some, state=state_of, code=_code_span
    )
    # The page's policy lets this one script run, and no other.
    script = base64.b64encode(hashlib.sha256(environment.get_template("page.js").render().encode()).digest()).decode()
    environment.globals.update(SIGNS=SIGNS, STATUS_SIGNS=STATUS_SIGNS, script_hash=f"sha256-{script}")
    return environment


def _unless_markup(escape: Callable[[str], str]) -> Callable[[object], object]:
    return lambda value: escape(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", visible(" ".join(text.split("\n")).strip()))


def _code_span(text: str) -> Markup:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    gap = " " if len(fence) > 1 else ""
    return Markup(f"{fence}{gap}{one_line(text)}{gap}{fence}")
