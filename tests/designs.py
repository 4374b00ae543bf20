"""Build a design from the keywords of `fit`."""

from dataclasses import fields

from bayesift.design import BinaryResponse, DataOptions, Design, Response, build_design


def build(formula, data, *, binary=False, **keywords):
    names = keywords.keys() & {field.name for field in fields(DataOptions)}
    options = DataOptions(**{name: keywords.pop(name) for name in names})
    return build_design(formula, data, options, BinaryResponse if binary else Response, **keywords)


def reloaded(design):
    return Design.from_stored(*design.to_stored(), type(design.response))
