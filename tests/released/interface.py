"""Priora's public interface as JSON: routes, flags, settings and Python signatures.

Flags and signatures are written as JSON Schema objects, so that one comparison serves all four.
"""

import inspect
import re
from types import UnionType
from typing import Union, get_args, get_origin

import typer
from pydantic import TypeAdapter

import priora_trainer
from priora import errors
from priora.config.settings import Settings
from priora_cli.main import app
from priora_trainer.algorithms import NAMES, find

_WITHOUT_PROSE = {"description", "summary", "examples"}


def describe(openapi):
    settings = {"priora.toml": Settings, **{name: find(name).config for name in NAMES}}
    return {
        "openapi": _without_prose(openapi),
        "commands": dict(_commands("priora", typer.main.get_command(app))),
        "settings": {name: _without_prose(model.model_json_schema()) for name, model in settings.items()},
        "variables": {key: Settings.model_config[key] for key in ("env_prefix", "env_nested_delimiter")},
        "python": dict(_python()),
    }


def _without_prose(value, is_properties=False):
    if isinstance(value, list):
        return [_without_prose(each) for each in value]
    if not isinstance(value, dict):
        return value
    kept = value.keys() if is_properties else value.keys() - _WITHOUT_PROSE
    return {key: _without_prose(value[key], key == "properties") for key in kept}


def _commands(name, command):
    properties, required = {}, []
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        spellings = [f"argument {arguments.index(each)}"] if each in arguments else each.opts
        properties |= dict.fromkeys([*spellings, *each.secondary_opts], _flag(each))
        required += spellings[:1] if each.required else []
    yield name, {"properties": properties, "required": required}
    for subname, subcommand in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {subname}", subcommand)


def _flag(parameter):
    schema = TypeAdapter(parameter.type_descriptor.annotation).json_schema()
    bounds = {"minimum": getattr(parameter, "min", None), "maximum": getattr(parameter, "max", None)}
    return {**schema, "default": str(parameter.default), **{k: v for k, v in bounds.items() if v is not None}}


def _python():
    public = {f"priora_trainer.{name}": getattr(priora_trainer, name) for name in priora_trainer.__all__}
    for name, value in public.items():
        yield name, _signature(value)
        for member, attribute in vars(value).items() if inspect.isclass(value) else ():
            if not member.startswith("_"):
                yield f"{name}.{member}", _signature(attribute) if inspect.isfunction(attribute) else {}
    for name, error in inspect.getmembers(errors, inspect.isclass):
        if issubclass(error, errors.PrioraError):
            yield f"priora.errors.{name}", {"enum": [base.__name__ for base in error.__mro__]}


def _signature(function):
    signature, properties, required = inspect.signature(function), {}, []
    for position, (name, parameter) in enumerate(signature.parameters.items()):
        schema = {"enum": _alternatives(parameter.annotation)}
        if parameter.default is not parameter.empty:
            schema["default"] = repr(parameter.default)
        elif parameter.kind is not parameter.VAR_KEYWORD:
            required.append(name)
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            schema["position"] = position
        properties["**" if parameter.kind is parameter.VAR_KEYWORD else name] = schema
    returns = " | ".join(_alternatives(signature.return_annotation))
    return {"properties": properties, "required": required, "returns": returns}


def _alternatives(annotation):
    """The members of a union, without the names of their modules, which are internal."""
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    return [re.sub(r"\w+\.", "", inspect.formatannotation(member)) for member in members]
