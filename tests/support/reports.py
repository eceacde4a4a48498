"""Short ways to read a report as an officer would."""

from afterdelete.reports import sections, to_do


def messages(report):
    """Those of "What has to happen", as they are copied."""
    return list(map(_copied, to_do.messages(report, sections.whole(report), report.requests)))


def _copied(message):
    tasks = [part for task in message.tasks for part in (" ", task.verb, *task.rest)]
    parts = [*message.opening, *tasks, " ", message.closing]
    return "".join(getattr(part, "whole", part) for part in parts).strip()


def alone(report, request_id):
    """As if the audit had had no other request."""
    (request,) = (request for request in report.requests if request.id == request_id)
    findings = [finding for finding in report.findings if finding.request == request_id]
    return report.model_copy(update={"requests": [request], "findings": findings, "verdict": request.verdict})


def opened(browser, file, unfolded=False, **options):
    page = browser.new_page(**options)
    page.goto(file.as_uri())
    return unfold(page) if unfolded else page


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    return page


def text_of(browser, file, unfolded=False):
    """Without JavaScript."""
    return " ".join(opened(browser, file, unfolded, java_script_enabled=False).inner_text("body").split())
