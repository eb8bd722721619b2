import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from competition.core.safe_yaml import load_yaml
from scoring.errors import UserError


def build_alias_chain(first, step, length=40):
    return "\n".join(
        [f"a0: &a0 {first}", *(f"a{n + 1}: &a{n + 1} {step.replace('@', f'*a{n}')}" for n in range(length))]
    )


INVALID_DOCUMENTS = {
    "aliases": (build_alias_chain("[x]", "[@, @]"), "aliases written out"),
    "merges": (build_alias_chain("{x: 1}", "{<<: [@, @]}"), "aliases written out"),
    "long text repeated": (build_alias_chain("x" * 100_000, "[@, @]", 5), "aliases written out"),
    "depth by aliases": (build_alias_chain("[x]", "[@]"), "levels deep"),
    "depth": ("[" * 40 + "]" * 40, "levels deep"),
    "great depth": ("[" * 100_000, "deep|depth"),
    "cycle": ("&a [*a]", "names nothing"),
    "size": ("#" * 2_000_000, "larger than 1 MB"),
    "date": ("a: 1\nb: 2027-02-30", "line 2: 2027-02-30 is not a possible date"),
    "offset": ("2027-01-01 00:00:00+99:00", "not a possible date"),
    "number": ("1" + ":1" * 1000, "not a possible number"),
    "tagged": ("!!bool perhaps", "not a possible bool"),
    "object": ("!!python/name:len", "could not determine a constructor"),
    "null": ('"\\0"', "null character"),
}


@pytest.mark.parametrize(("text", "cause"), INVALID_DOCUMENTS.values(), ids=INVALID_DOCUMENTS)
def test_oversized_or_invalid_yaml_is_rejected_with_cause(text, cause):
    with pytest.raises(UserError, match=f"a.yaml .*({cause})"):
        load_yaml(text.encode(), "a.yaml")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(
        st.sampled_from(["a", ": ", "\n", "- ", "[", "]", "{", "}", ", ", "&a ", "*a ", "<<", "1", "!!int ", "? "])
    )
)
def test_load_yaml_matches_pyyaml_or_raises_user_error(tokens):
    try:
        loaded = load_yaml("".join(tokens).encode(), "a.yaml")
    except UserError:
        return
    assert loaded == yaml.load("".join(tokens), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
