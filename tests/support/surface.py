"""The public surface as a listing, and what a later listing may not do to an earlier one.

A name is a path with spaces, such as `afterdelete.auditor scan out`. Its facts are promises, and so may only
grow. The exception is `required`, which is a demand on the user, and so may only go.
"""

import dataclasses
import enum
import inspect
import tomllib
from collections.abc import Mapping
from datetime import timedelta
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer
import yaml
from pydantic import BaseModel

from afterdelete.auditor.cli import app
from afterdelete.auditor.config.keys import FileKeys, StoreKeys
from afterdelete.auditor.rules.kinds import KINDS
from afterdelete.connectors import Context

REQUIRED = "required"
PACKAGES = ("afterdelete.auditor", "afterdelete.connectors", "afterdelete.memory")
# The memory hands these out, and nobody else constructs them.
HANDED_OUT = ("History", "Receipt", "User")


def breaks(released, today):
    found = []
    for name, facts in released.items():
        if name not in today:
            found.append(f"{name}: gone")
        else:
            found += [f"{name}: no longer {fact}" for fact in facts if fact not in [*today[name], REQUIRED]]
    for name, facts in today.items():
        is_in_use = name.rpartition(" ")[0] in released
        if is_in_use and REQUIRED in facts and REQUIRED not in released.get(name, ()):
            found.append(f"{name}: now required")
    return found


def listing(root):
    entries = [*_package(root), *_action(root), *_config(), *of_command("command", app)]
    for package in map(import_module, PACKAGES):
        for name in package.__all__:
            entries += of_object(f"{package.__name__} {name}", getattr(package, name), name not in HANDED_OUT)
    entries += of_object("afterdelete.connectors Context scope", type(Context(Path()).scope), False)
    plugin = entry_points(group="pytest11")["afterdelete"].load()
    entries += of_object("fixture assert_erases", inspect.unwrap(plugin.assert_erases)(None))
    return merged(entries)


def merged(entries):
    facts_of = {}
    for name, facts in entries:
        facts_of[name] = sorted({*facts_of.get(name, ()), *facts})
    return facts_of


def of_object(name, thing, is_constructed=True):
    if inspect.isfunction(thing):
        yield name, ["callable"]
        yield from _parameters(name, inspect.signature(thing).parameters.values())
    elif not inspect.isclass(thing):
        yield name, []
    elif issubclass(thing, enum.Enum):
        yield name, _bases(thing)
        yield from ((f"{name} {member.name}", [f"value {member.value!r}"]) for member in thing)
    else:
        yield name, _bases(thing)
        yield from _members(name, thing)
        if issubclass(thing, BaseModel):
            yield from of_model(name, thing)
        elif is_constructed and (inspect.isfunction(thing.__init__) or issubclass(thing, tuple)):
            yield from _parameters(name, inspect.signature(thing).parameters.values())


def of_model(name, model):
    """By path and not by class, since nobody imports the inner ones."""
    yield name, []
    for key, field in model.model_fields.items():
        path = f"{name} {field.alias or key}"
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        facts = [REQUIRED if field.is_required() else f"default {_shown(default)}"]
        for part in _parts(field.annotation):
            if get_origin(part) is Literal:
                facts += [f"takes {value!r}" for value in get_args(part)]
            elif isinstance(part, enum.EnumType):
                facts += [f"takes {member.value!r}" for member in part]
            elif isinstance(part, type(BaseModel)):
                yield from of_model(path, part)
        yield path, facts


def of_command(name, command):
    command = typer.main.get_command(command) if isinstance(command, typer.Typer) else command
    yield name, []
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        facts = [REQUIRED if each.required else f"default {_shown(each.default)}"]
        facts += ["repeatable"] * each.multiple + [f"variable {each.envvar}"] * bool(each.envvar)
        if each in arguments:
            yield f"{name} argument-{arguments.index(each) + 1}", facts
        else:
            facts.append("switch" if each.is_flag else "with a value")
            yield from ((f"{name} {flag}", facts) for flag in [*each.opts, *each.secondary_opts])
    for word, inner in getattr(command, "commands", {}).items():
        yield from of_command(f"{name} {word}", inner)


def _config():
    yield from of_model("config", FileKeys)
    for point in entry_points(group="afterdelete.connectors"):
        connector = point.load()
        yield f"config stores {point.name}", [f"layer {connector.layer}"]
        yield from of_model(f"config stores {point.name}", StoreKeys)
        yield from of_model(f"config stores {point.name}", connector.options_type)
    for kind, rule in KINDS.items():
        yield from of_model(f"config rules {kind}", rule)


def _package(root):
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    groups = {"script": project["scripts"], "extra": project["optional-dependencies"]}
    for group, names in (groups | project["entry-points"]).items():
        yield from ((f"package {group} {name}", []) for name in names)


def _action(root):
    action = yaml.safe_load((root / "action.yml").read_text())
    yield "action input", []
    for name, keys in action["inputs"].items():
        yield f"action input {name}", [REQUIRED if keys.get(REQUIRED) else f"default {keys.get('default')!r}"]
    yield from ((f"action output {name}", []) for name in action["outputs"])


def _is_ours(cls):
    return not cls.__module__.startswith(("builtins", "abc", "enum", "typing", "pydantic", "langchain"))


def _bases(cls):
    public = {name for package in PACKAGES for name in import_module(package).__all__}
    bases = [base for base in cls.__mro__[1:-1] if not _is_ours(base) or base.__name__ in public]
    # Python's own scaffolding differs between its versions.
    return [f"is a {base.__name__}" for base in bases if base.__module__ not in ("abc", "enum", "typing")]


def _members(name, cls):
    ours = [base for base in cls.__mro__ if _is_ours(base)]
    keys = {key for base in ours for key in [*vars(base), *inspect.get_annotations(base)]}
    keys -= {*getattr(cls, "model_fields", ()), "model_config", "model_post_init"}
    for key in sorted(key for key in keys if not key.startswith("_") or key in ("__call__", "__enter__")):
        member, path = getattr(cls, key, None), f"{name} {key}"
        is_field = dataclasses.is_dataclass(cls) and key in cls.__dataclass_fields__
        if (inspect.isfunction(member) or inspect.ismethod(member)) and not is_field:
            yield path, ["callable"] + [REQUIRED] * (key in getattr(cls, "__abstractmethods__", ()))
            parameters = inspect.signature(member).parameters.values()
            yield from _parameters(path, [each for each in parameters if each.name != "self"])
        else:
            yield path, ["attribute"]


def _parameters(name, parameters):
    for position, each in enumerate(parameters, 1):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name} {'*' if each.kind is each.VAR_POSITIONAL else '**'}", []
        elif not each.name.startswith("_"):
            facts = [REQUIRED if each.default is each.empty else f"default {_shown(each.default)}"]
            facts += [f"position {position}"] * (each.kind is not each.KEYWORD_ONLY)
            yield f"{name} {each.name}", facts + ["keyword"] * (each.kind is not each.POSITIONAL_ONLY)


def _parts(annotation):
    yield annotation
    for inner in () if get_origin(annotation) is Literal else get_args(annotation):
        yield from _parts(inner)


def _shown(value):
    """Without addresses and the names of inner classes."""
    if isinstance(value, enum.Enum):
        return _shown(value.value)
    if isinstance(value, Path):
        return repr(str(value))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value))}]"
    is_plain = value is None or isinstance(value, str | bytes | int | float | timedelta | Mapping)
    return repr(value) if is_plain else "an object"
