import pytest

from rocm_accept.validators.documents import load_document, load_mapping, validate
from rocm_accept.validators.expectations import Expectation
from rocm_accept.validators.model import InputError
from tests.rigs.needs import CHECKOUT
from tests.validators.judging import marks

CLEAN = "checks:\n  - id: a\n    metric: m\n    take: last\n    near_miss: 0.001\n    above: 0.701\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n\n# é\n{CLEAN}\n\n---\n",
        CLEAN.replace("0.701", "70.1%"),
        CLEAN.replace("0.701", "70.1 %"),
        CLEAN.replace("0.701", '"0.7010"'),
        CLEAN.replace("0.701", ".701"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("above", "Above").replace("last", "LAST").replace("near_miss", "near-miss"),
        CLEAN.replace("take: last", "<<: {take: last, above: 0}"),
    ],
)
def test_as_people_type_it(content):
    assert marks(content) == marks(CLEAN)


def test_nothing_is_reinterpreted(tmp_path):
    path = tmp_path / "a.yaml"
    path.write_text("a: [6.10, 6.1, 010, 1:30, no, 2027-01-01, 0x10, .nan, 64, True, ~, '1']\n6.10: x\n")
    assert load_mapping(path) == {
        "a": ["6.10", 6.1, "010", "1:30", "no", "2027-01-01", "0x10", ".nan", 64, True, None, "1"],
        "6.10": "x",
    }


def check(fields):
    return f"checks: [{{id: a, metric: m, {fields}}}]"


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 40))

MISTAKES = {
    "marks.yaml:6: checks[0].abvoe: unknown field; did you mean above?": CLEAN.replace("above", "abvoe"),
    "marks.yaml:1: check: unknown field; did you mean checks?": CLEAN.replace("checks", "check"),
    "checks[0].when.n.at_lest: unknown field; did you mean at_least?": check("above: 1, when: {n: {at_lest: 1}}"),
    "checks[0].top[0].clas: unknown field; did you mean class?": check("top: [{clas: a}]"),
    "marks.yaml:7: above is given twice, first on line 6": CLEAN + "    above: 0\n",
    "checks[0]: above is given twice": CLEAN + "    ABOVE: 0\n",
    "marks.yaml:7: checks[0].below: give a number": CLEAN + "    below:\n",
    "'0,701' is not a number such as 0.99, 99% or 1e-3; use a decimal point": CLEAN.replace("0.701", "0,701"),
    "'nan' is not a number": check("above: nan"),
    "True is not a number": check("above: true"),
    "recipe: write numbers with a decimal point and no commas": CLEAN + "recipe:\n  iterations: 10,000\n",
    "where: write numbers with a decimal point and no commas": check("above: 1, where: {iteration: 10,000}"),
    "checks[0].take: should be 'every', 'last' or 'median', not 'mean'": check("above: 1, take: mean"),
    "checks: this field is required": "",
    "title: give a value, or remove the field": f"title:\n{CLEAN}",
    "a check needs above": check("take: last"),
    "no value is both over 2 and under 1": check("above: 2, below: 1"),
    "5% could be points or a share": check("equals: 1, tolerance: 5%"),
    "a tolerance goes with equals or top": check("above: 1, tolerance: 1"),
    "only keys of group_by, not layer": check("above: 1, overrides: [{where: {layer: a}, above: 2}]"),
    "not a regular expression": check("above: 1, when: {gfx: {matches: '('}}"),
    "two checks have the id a": "checks: [&c {id: a, metric: m, above: 1}, *c]",
    "belongs to a built-in finding": CLEAN.replace("id: a", "id: Recipe"),
    "indent with spaces, not tabs": "checks:\n\t- id: a\n",
    "put a pattern in single quotes": 'title: "\\d+"',
    "line 1 holds a no-break space or a code fence": f"```yaml\n{CLEAN}```\n",
    "a second document": f"{CLEAN}---\n{CLEAN}",
    "at the top level": "- a",
    "save it as UTF-8": "title: café\n".encode("latin-1"),
    "are not read": "title: !!python/object/apply:os.getcwd []",
    "names no earlier anchor": "title: &a [*a]",
    "quote a value that starts with {{": "title: {{ a }}",
    "limit of 1 MiB": "#" * (2 << 20),
    "marks.yaml:1: nested deeper than the limit of 32": "a: " + "[" * 40,
    "marks.yaml:32: nested deeper than the limit of 32": TOWER,
    "nest": "a: " + "[" * 100_000,
    "limit of 100,000 values": BOMB,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(InputError) as raised:
        marks(MISTAKES[message])
    assert message in str(raised.value)
    assert str(raised.value).startswith("marks.yaml")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.yaml: No such file"):
        load_document(tmp_path / "gone.yaml", Expectation)


def test_a_merged_mapping_gets_the_same_messages():
    with pytest.raises(InputError, match=r"flags: titel: unknown field; did you mean title\?"):
        validate({"checks": [], "titel": "x"}, Expectation, "flags")


@pytest.mark.parametrize("path", sorted((CHECKOUT / "expected").glob("*.yaml")), ids=lambda path: path.stem)
def test_built_in_files_load_and_survive_being_stored(path):
    expectation = load_document(path, Expectation)
    assert expectation.checks
    assert marks(expectation.model_dump_json()) == expectation
