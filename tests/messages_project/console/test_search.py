"""The console finds words in any order, case and form, with or without accents."""

import pytest

TYPED = ["ольга", "izmir ОЛЬГА", "cafe\u0301 ольга", "CAFE"]
NAME = "Ольга Café İzmir"


@pytest.mark.parametrize(
    ("listing", "field"),
    [("publications/publication", "title"), ("audiences/person", "name"), ("audiences/group", "name")],
)
def test_a_list_is_searched_by_words(olive, billing, backend, listing, field):
    def found(typed):
        return [getattr(row, field) for row in olive.rows(f"/admin/{listing}/", q=typed)]

    for number, name in enumerate((NAME, "Plain Old Text", "Jürgen")):
        backend.put_person(f"p{number}", name=name, groups=[name])
        billing.send(name)

    assert [found(typed) for typed in TYPED] == [[NAME]] * len(TYPED)
    assert found("text pläin") == ["Plain Old Text"]
    assert found("ольга text") == []
