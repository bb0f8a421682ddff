from dataclasses import KW_ONLY, field, replace

from reviewagent.frozen import frozen


@frozen
class Place:
    path: str
    _: KW_ONLY
    line: int = 1
    note: str = field(default="", compare=False, repr=False)


@frozen
class Span(Place):
    end: int = 2


@frozen
class Nothing:
    pass


def test_it_compares_hashes_and_prints_as_a_frozen_dataclass_does():
    place = Place("a.py", note="x")
    assert place == Place("a.py") != replace(place, line=2)
    assert len({place, Place("a.py"), Span("a.py"), Span("a.py", 3), Nothing(), Nothing()}) == 4
    assert place != ("a.py", 1)
    assert repr(Span("a.py")) == "Span(path='a.py', line=1, end=2)"
