"""A few true words on why a POI was recommended, from its features."""

from collections.abc import Mapping


def reason(facts: Mapping[str, float]) -> str:
    clauses = _of_a_habit(facts) if facts["visits"] else _of_a_discovery(facts)
    return ", ".join([clause for clause in clauses if clause][:2]) or "not visited yet"


def _of_a_habit(facts: Mapping[str, float]) -> list[str]:
    return [f"visited {_times(facts['visits'])}"]


def _of_a_discovery(facts: Mapping[str, float]) -> list[str]:
    return [f"visited by {facts['visitors']:,.0f} others" * (facts["visitors"] > 1)]


def _times(count: float) -> str:
    return {1: "once", 2: "twice"}.get(round(count), f"{count:,.0f} times")
