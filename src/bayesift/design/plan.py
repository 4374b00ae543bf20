"""What the formula and the options ask for, before any value is looked at."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral

from bayesift.design.expressions import Expression
from bayesift.design.formula import Product, Terms, Vocabulary, expand, split_formula, term_name
from bayesift.errors import InputError, listing


@dataclass(frozen=True)
class Plan:
    """The response, the terms, the options' columns, and the columns that `.` brought in."""

    response: Expression
    offset: Expression | None
    counts: dict[str, str]  # a column for each of weights, frequencies and trials that was given
    always: Terms
    candidates: Terms
    swept: frozenset[str]

    def expressions(self) -> list[Expression]:
        """Every distinct expression in the terms."""
        products = (*self.always.values(), *self.candidates.values())
        return list(dict.fromkeys(expression for product in products for expression in product))

    def variable_inputs(self) -> list[str]:
        """The columns that the response, the terms and the offset read."""
        return [name for each in self.variables() for name in each.inputs]

    def variables(self) -> list[Expression]:
        """The response, the expressions in the terms, and the offset."""
        return [self.response, *self.expressions(), *filter(None, [self.offset])]

    def inputs(self) -> tuple[list[str], set[str], set[str]]:
        """The columns to read, those that C() declares factors, and those that only C() uses."""
        expressions, names = self.variables(), self.variable_inputs()
        declared = {name for each in expressions if (name := each.declared_factor)}
        direct = {name for each in expressions if not each.declared_factor for name in each.inputs}
        as_levels = declared - direct - set(self.counts.values())
        return list(dict.fromkeys([*names, *self.counts.values()])), declared, as_levels

    def parents(self) -> Mapping[str, tuple[str, ...]]:
        """For each interaction, the largest terms inside it that the design has."""
        terms = self.candidates | self.always
        parents = {}
        for key, product in terms.items():
            if len(key) > 1:
                inside = [margin for margin in _margins(product) if margin in terms]
                largest: list[frozenset[Expression]] = []
                for margin in inside:
                    if not any(margin < other for other in largest):
                        largest.append(margin)
                parents[term_name(product)] = tuple(term_name(terms[each]) for each in largest)
        return parents

    def notes(self) -> list[str]:
        """A word for users who expect `.` to hold every column."""
        if not self.swept:
            return []
        terms = (self.candidates | self.always).values()
        alone = {term[0].declared_factor or term[0].name for term in terms if len(term) == 1}
        used = [name for term in self.always.values() for each in term for name in each.inputs]
        used += [name for each in self.expressions() for name in each.replaced_columns]
        if not (absent := [name for name in dict.fromkeys(used) if name not in alone]):
            return []
        return [
            "'.' leaves out the columns inside always and C(), so there is no plain term for "
            f"{listing(absent)}."
        ]


def _margins(product: Product) -> Iterator[frozenset[Expression]]:
    """The proper parts of a term, largest first."""
    for size in range(len(product) - 1, 0, -1):
        yield from map(frozenset, combinations(product, size))


def make_plan(
    formula: str,
    columns: Iterable[str],
    *,
    always: str | Iterable[str] | None,
    offset: str | None,
    counts: dict[str, str | None],
    hereditary: bool,
    requires: Mapping[str, Collection[str]],
) -> Plan:
    """Read the formula and the options against the data's column names."""
    vocabulary = Vocabulary(columns)
    left, right = split_formula(formula)
    response = vocabulary.expression(left)
    given = {
        option: vocabulary.column(_text(option, name)).name
        for option, name in counts.items()
        if name is not None
    }
    shift = None if offset is None else vocabulary.expression(_text("offset", offset))
    taken = {*response.inputs, *given.values(), *(shift.inputs if shift else ())}
    names = _always_names(always)
    for product in _read_always(names, vocabulary).values():
        # Under heredity the columns of an interaction stay in '.', to join the base as parents.
        left_in = hereditary and len(product) > 1
        for each in product:
            taken.update(each.inputs if each.tree or not left_in else ())
    written, swept = expand(right, vocabulary, taken)
    while True:
        fixed = _base_terms(_read_always(names, vocabulary), written, hereditary)
        held = [*names, *map(term_name, fixed.values())]
        if not (more := [of for name in held for of in requires.get(name, ()) if of not in held]):
            break
        names += more
    fixed = dict(sorted(fixed.items(), key=lambda item: len(item[0])))
    candidates = {key: product for key, product in written.items() if key not in fixed}
    _check_terms(response, fixed, candidates)
    return Plan(response, shift, given, fixed, candidates, frozenset(swept))


def _base_terms(always: Terms, written: Terms, hereditary: bool) -> Terms:
    """The terms as the formula spells them, and under heredity their parents in the formula."""
    fixed = {key: written.get(key, product) for key, product in always.items()}
    margins = [margin for product in fixed.values() for margin in _margins(product)] * hereditary
    return fixed | {margin: written[margin] for margin in margins if margin in written}


def _text(option: str, value: object) -> str:
    if not isinstance(value, str | Integral):
        raise InputError(
            f"{option} takes a name from the data, not {type(value).__name__}. "
            "Add the values to the data as a column, and pass its name."
        )
    return str(value)


def _always_names(always: str | Iterable[str] | None) -> list[str]:
    if always is None:
        return []
    several = always if isinstance(always, Iterable) and not isinstance(always, str) else [always]
    return [_text("always", entry) for entry in several]


def _read_always(always: list[str], vocabulary: Vocabulary) -> Terms:
    terms: Terms = {}
    for name in always:
        # A term's reported name has no backticks, and must be accepted as it is.
        parts = [name] if name in vocabulary.columns else name.split(":")
        if all(part in vocabulary.columns for part in parts):
            product = tuple(dict.fromkeys(map(vocabulary.column, parts)))
            terms.setdefault(frozenset(product), product)
            continue
        try:
            found, swept = expand(name, vocabulary, ())
        except InputError as error:
            raise InputError(f"Cannot use {name!r} in always. {error}") from error
        if swept:
            raise InputError("always cannot hold '.'. Name its terms.")
        terms |= found
    return terms


def _check_terms(response: Expression, always: Terms, candidates: Terms) -> None:
    if any(response in key for key in (*always, *candidates)):
        raise InputError(f"The response {response.name!r} is also among the terms. Take it out.")
    if not candidates:
        cause = "every term is in always" if always else "the formula has no term"
        raise InputError(f"There is no candidate to select from: {cause}. Add one.")
    check_distinct(map(term_name, (*always.values(), *candidates.values())), "terms")


def check_distinct(names: Iterable[str], what: str) -> None:
    """Refuse two things with one name, since results are looked up by name."""
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"Two {what} would be named {name!r}. Rename that column in the data.")
        seen.add(name)
