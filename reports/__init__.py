"""The evidence model and its renderers. Everything that arrives here is masked already."""
