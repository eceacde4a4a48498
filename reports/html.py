"""Renders a report as pages that need no network and no JavaScript: an overview, and one for each request."""

import base64
import hashlib
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from afterdelete.reports import deadlines, figures, places, reply, sections, to_do, vocabulary, wording
from afterdelete.reports.alike_requests import AlikeRequests
from afterdelete.reports.compiled_templates import COMPILED
from afterdelete.reports.file_names import MARK, PAGES_FOLDER, as_bytes
from afterdelete.reports.model import Report, RequestResult, is_stand_in
from afterdelete.reports.problems import RESTORE
from afterdelete.reports.sections import Section

#: Per table of findings or gaps. report.json has them all.
MOST_ROWS = 200

_PLAIN_NAME = re.compile(
    r"(?!(?:con|prn|aux|nul|com\d|lpt\d)\Z)[a-z0-9][a-z0-9_-]{0,79}", re.IGNORECASE | re.ASCII
)


def page_names(requests: Sequence[RequestResult]) -> dict[str, str]:
    """By request id. The names are safe and distinct on any file system, also one that ignores case."""
    uses = Counter(request.id.lower() for request in requests)

    def name(text: str) -> str:
        if _PLAIN_NAME.fullmatch(text) and uses[text.lower()] == 1:
            return text
        digest = hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:12]
        return f"id.{re.sub('[^A-Za-z0-9]+', '-', text)[:40].strip('-')}.{digest}".replace("..", ".")

    return {request.id: f"{PAGES_FOLDER}/{name(request.id)}.html" for request in requests}


class Pages:
    def __init__(self, report: Report) -> None:
        self._report, history = report, report.history
        self.alike = AlikeRequests(report)
        #: Stands for a request's id in what is rendered for several.
        self._blank = str(secrets.randbits(128))
        self.names = page_names(report.requests)
        self._came_back = set(history.came_back if history else ())
        self._fixed = defaultdict(list)
        for trace in history.fixed if history else ():
            self._fixed[trace.request].append(trace)
        self._environment = _environment(
            report=report,
            today=report.started_at.date(),
            came_back=self._came_back,
            new=set(history.new if history else ()),
        )
        # The same on each of perhaps 10,000 pages.
        self._environment.globals["common"] = Markup(self._render("common.html.j2", detailed=False))

    def front(self) -> str:
        """With one request, its own page and what became of the file's other rows."""
        if self._report.drill:
            return self._render("drill.html.j2", section=sections.whole(self._report), restore=RESTORE)
        if self._report.rules:
            rules = sections.by_rule(self._report)
            return self._render("check.html.j2", section=sections.whole(self._report), rules=rules)
        if len(self.alike.rows) == 1:
            return self._request(*self.alike.rows[0], is_front=True)
        positions = [position for _, position in self.alike.each(self._position)]
        order, lines = sorted(range(len(positions)), key=positions.__getitem__), list(self._lines())
        return self._render(
            "overview.html.j2",
            section=sections.whole(self._report),
            rows=[self.alike.rows[n] for n in order],
            lines=Markup("".join([lines[n] for n in order])),
            verdict_counts=Counter(request.verdict for request in self._report.requests),
            pages=self.names,
            **_script("copying.js", "sorting.js"),
        )

    def each_request(self) -> Iterator[tuple[str, bytes]]:
        def pieces(request: RequestResult, section: Section) -> list[bytes]:
            request, blank = self._blanked(request)
            return as_bytes(self._request(request, section, is_front=False)).split(blank.encode())

        for request_id, page in () if self._report.drill else self.alike.each(pieces):
            yield self.names[request_id], as_bytes(escape(request_id)).join(page)

    def _lines(self) -> Iterator[str]:
        """Those of the overview's table of requests."""
        macros: Any = self._environment.get_template("request_line.html.j2").module
        page = f"/{self._blank}/"

        def pieces(request: RequestResult, section: Section) -> tuple[str, list[str]]:
            request, blank = self._blanked(request)
            before, after = str(macros.line(request, section, page)).split(page)
            return before, after.split(blank)

        for request_id, (before, after) in self.alike.each(pieces):
            yield before + self.names[request_id] + str(escape(request_id)).join(after)

    def _blanked(self, request: RequestResult) -> tuple[RequestResult, str]:
        blank = f"row-{self._blank}" if is_stand_in(request.id) else self._blank
        if request.id in self.alike.singled_out:
            return request, blank
        return request.model_copy(update={"id": blank}), blank

    def _request(self, request: RequestResult, section: Section, is_front: bool) -> str:
        fixed = self._fixed.get(request.id, [])
        return self._render(
            "request.html.j2", request=request, section=section, fixed=fixed, is_front=is_front
        )

    def _position(self, request: RequestResult, section: Section) -> tuple[int, bool, bool, bool, date]:
        return (
            sections.urgency(request.verdict),
            request.id not in self._came_back,
            not deadlines.is_overdue(self._report, request),
            not section.statuses["review"],
            request.deadline or date.max,
        )

    def _render(self, template: str, **values: Any) -> str:
        return self._environment.get_template(template).render(values)


def compile_templates() -> Iterator[None]:
    """One in each step, of those that a scan needs."""
    environment = _environment()
    for name in ("common", "parts", "findings", "base", "request", "overview", "charts", "request_line"):
        environment.get_template(f"{name}.html.j2")
        yield


def _environment(**values: Any) -> Environment:
    environment = Environment(
        loader=PackageLoader("afterdelete.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=COMPILED,
    )
    environment.filters.update(
        prose=_prose,
        capitalised=vocabulary.capitalised,
        blanks=_blanks,
        css=_css_string,
        where=vocabulary.where,
        day=vocabulary.day,
        number="{:,}".format,
        counted=vocabulary.counted,
        gap_name=vocabulary.GAPS.get,
    )
    environment.globals.update(
        values,
        **_script("copying.js"),
        deadlines=deadlines,
        places=places,
        to_do=to_do,
        terms=vocabulary,
        words=wording,
        sections=sections,
        reply=reply,
        figures=figures,
        most_rows=MOST_ROWS,
        mark=Markup(MARK),
    )
    return environment


def _script(*names: str) -> dict[str, str]:
    """With the digest by which the page's policy allows it, and no other."""
    script = "".join(
        files("afterdelete.reports.templates").joinpath(name).read_text("utf-8") for name in names
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"script": Markup(script), "script_digest": digest}


def _css_string(text: str) -> str:
    return "'" + re.sub("[^A-Za-z0-9 ]", lambda letter: f"\\{ord(letter[0]):06x} ", text) + "'"


def _blanks(text: str) -> Markup:
    """Escapes a paragraph of the reply, and marks what its sender has to fill in."""
    return Markup(re.sub(r"\[[^][]+\]", r"<mark>\g<0></mark>", str(escape(text))))


def _prose(text: str) -> Markup:
    """Escapes a sentence, and sets what stands between backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
