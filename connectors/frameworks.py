"""Recognises the tables of agent frameworks, so that a finding can name the call that removes it."""

from afterdelete.connectors.batches import Advice, Table


def advice_for(table: Table) -> Advice:
    return table.location.advice
