"""What was read of a store and what was not, as evidence."""

from collections.abc import Iterable, Iterator, Sequence

from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.auditor.engine.tally import Tally
from afterdelete.auditor.matching.masker import Masker
from afterdelete.connectors import Depth
from afterdelete.connectors.scope import NOT_INCLUDED
from afterdelete.reports import model

_SHOWN_PLACES = 200


def store_result(
    run: StoreRun,
    name: str,
    verdict: model.Verdict,
    runs: Sequence[StoreRun],
    more_limits: Iterable[str],
    masker: Masker,
) -> model.StoreResult:
    total, keys = run.tally.total(), run.store.keys
    places = sorted(run.tally.read.items(), key=lambda item: (-item[1].size, item[0]))
    was_read = bool(run.units_read or total.size)
    return model.StoreResult(
        name=name,
        kind=keys.kind,
        layer=masker.label(run.store.layer),
        source=masker.name(run.store.source),
        owner=keys.owner and masker.contact(keys.owner),
        verdict=verdict,
        depths=[depth.value for depth in Depth if depth in run.depths and was_read],
        read=model.Read(
            places=len(places),
            rows=total.rows,
            files=total.files,
            bytes=total.size,
            units=run.units_read,
            units_planned=run.units_planned,
            recovered_bytes=run.tally.recovered_bytes,
            pictures=run.tally.pictures,
        ),
        coverage=_coverage(run),
        places=[
            model.PlaceRead(location=place, rows=amount.rows, files=amount.files, bytes=amount.size)
            for place, amount in places[:_SHOWN_PLACES]
        ],
        include=list(map(masker.name, run.store.options.include)),
        excluded=list(_exclusions(run, masker)),
        limits=[*(run.limits if was_read else ()), *sorted(run.tally.limits), *more_limits],
        deleted_vectors=run.tally.deleted_vectors,
        carried=_carried(run.tally),
        beyond_use=keys.beyond_use,
        unaudited_replicas=[
            masker.name(replica)
            for replica in run.replicas
            if not any(other.address and replica.startswith(other.address) for other in runs)
        ],
    )


def _carried(tally: Tally) -> model.Carried | None:
    amount, since = tally.cached, tally.cached_since
    return model.Carried(files=amount.files, bytes=amount.size, since=since) if since else None


def _coverage(run: StoreRun) -> model.Coverage:
    tally = run.tally
    tables = {place for place, amount in tally.read.items() if not amount.files}
    unread = len(tally.tables_with_gaps) + tally.files_with_gaps
    return model.Coverage(
        read=len(tables - tally.tables_with_gaps) + max(tally.total().files - tally.files_read_in_part, 0),
        unread=unread,
        more_unread=tally.has_gap_of_unknown_size or (bool(tally.gaps) and not unread),
    )


def _exclusions(run: StoreRun, masker: Masker) -> Iterator[model.Exclusion]:
    options = run.store.options
    for pattern in (*options.exclude, *([NOT_INCLUDED] if options.include else [])):
        yield model.Exclusion(
            pattern=masker.name(pattern) or None,
            count=run.scope.left_out[pattern] if run.scope else 0,
            examples=list(map(masker.name, run.scope.examples[pattern])) if run.scope else [],
        )
