"""Tells an order to forget from any other message, in English, German, Spanish and Chinese."""

from afterdelete.memory.instructions.classifier import classify
from afterdelete.memory.instructions.intent import Intent

__all__ = ["Intent", "classify"]
