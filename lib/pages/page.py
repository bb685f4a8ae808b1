"""One HTML file that needs no network and no other file. Whatever a template prints is text, never markup."""

import math
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..io.files import atomic
from .clips import SKELETON, Clips

TEMPLATES = Path(__file__).with_name("templates")


def number(value: float | None, spec: str = ".2f") -> str:
    """The template filter for a number that may be unknown: `{{ share | number(".0%") }}`."""
    return "NA" if value is None or math.isnan(value) else format(value, spec)


def clock(seconds: float) -> str:
    """The template filter for a moment of a recording, as minutes:seconds. `clock` in player.js gives the same."""
    minutes, tenths = divmod(math.floor(seconds * 10 + 0.5), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def render_page(template: str, clips: Clips, **values: Any) -> str:
    """Fill a template that extends `page.html`. It may play any of `clips`, by the macros of `parts.html`."""
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, clock=clock)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(pose={"skeleton": SKELETON, "clips": clips.packed}, **values)


def write_page(path: Path, template: str, clips: Clips, **values: Any) -> None:
    html = render_page(template, clips, **values)
    with atomic(path) as temporary:
        temporary.write_text(html, encoding="utf-8")
