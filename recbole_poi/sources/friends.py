"""A table of friendships: which columns hold the two users, and which rows count."""

import re
from collections import Counter
from dataclasses import replace

import pandas as pd

from recbole_poi.core.errors import UserError
from recbole_poi.sources.assigned import AssignedTable
from recbole_poi.sources.contents import Contents
from recbole_poi.sources.layouts import TABLE
from recbole_poi.sources.literals import unpack_lists
from recbole_poi.sources.marks import FINE, FRIEND_RULES, VOID, Mark, Rule, find_marks
from recbole_poi.sources.roles import FRIEND_NAMES, chosen_column, header_score, named_like, plain_name
from recbole_poi.sources.tables import InputTable, open_table

_FLAG = "--friend_columns"
_ENDS = ["source", "target"]
_LISTS = "friends|friendids|following"  # all of a user's in one cell, as Yelp has them
_NO_USER = r"|id|pk|key|index|n|no|nr|(row|rel|edge|friendship|relationship|request)(id|num|number)?|unnamed\d+|column0"
_BETWEEN_USERS = Rule("status", "type", words={FINE: "usr", VOID: ".*"})  # LibCity's .rel also links places


def read_friends(contents: Contents, users: pd.Index) -> pd.DataFrame | None:
    """Distinct friendships between `users`, in the direction given."""
    if "friends" not in contents.companions:
        return None
    assigned = _assign(contents, users)
    contents.read_tables.append(assigned)
    header = assigned.table.header
    pairs = assigned.read(TABLE, contents.remarks)
    if "void" in pairs:
        pairs = _without_void(pairs, contents.remarks)
    pairs = pairs[_ENDS]
    if header and re.fullmatch(_LISTS, plain_name(header[assigned.roles["target"]])):
        listed = unpack_lists(pairs["target"]).str.split(r"\s*[,;|]\s*", regex=True)
        pairs = pairs.assign(target=listed).explode("target", ignore_index=True)
    known = pd.DataFrame({end: users.get_indexer(pairs[end]) >= 0 for end in _ENDS}, pairs.index)
    if not header and len(pairs) and not known.iloc[0].any() and not re.search(r"\d", pairs["source"].iloc[0]):
        pairs, known = pairs.iloc[1:], known.iloc[1:]  # A header whose names we don't know.
    friends = pairs[known.all(axis=1) & (pairs["source"] != pairs["target"])].drop_duplicates()
    if left_out := len(pairs) - len(friends):
        contents.remarks.append(f"Friendships left out as repeated, or not between two of these users: {left_out:,}.")
    return friends.sort_values(_ENDS, ignore_index=True) if len(friends) else None


def _assign(contents: Contents, users: pd.Index) -> AssignedTable:
    chosen, missing = contents.choices.friend_columns, contents.choices.missing
    reading = replace(contents.side_reading, usual_keys="friends|friendships|follows|edges")
    score = header_score(FRIEND_NAMES, ["id", "status", *chosen.values()])
    table = open_table(contents.companions["friends"], reading, score)
    if table.width < 2:
        raise UserError(f"{table.label} needs two columns: source and target.")
    header = table.header or []
    ends = {end: chosen_column(table, end, chosen[end], _FLAG) for end in _ENDS if chosen.get(end)}
    for end in (end for end in _ENDS if end not in ends):
        if len(found := named_like(header, FRIEND_NAMES[end], ends.values())) == 1:
            ends[end] = found[0]
    marks = find_marks(table, FRIEND_RULES, chosen, list(ends.values()), _FLAG)
    if {"rel_id", "type"} <= set(header):
        marks = [Mark(header.index("type"), "type", _BETWEEN_USERS, _FLAG)]
    if len(ends) < 2:
        free = [at for at in range(table.width) if at not in (*ends.values(), *(mark.position for mark in marks))]
        columns = _columns_of_users(table, free, 2 - len(ends), users)
        ends |= dict(zip([end for end in _ENDS if end not in ends], columns, strict=True))
    return AssignedTable(table, {end: ends[end] for end in _ENDS}, marks, missing=missing)


def _columns_of_users(table: InputTable, free: list[int], wanted: int, users: pd.Index) -> list[int]:
    """Of the `free` columns. Where users have numbers, so has a column that only numbers the rows."""
    cells = table.read({str(at): at for at in range(table.width)})
    ids = {at: cells[str(at)].str.removesuffix(".0") for at in free}
    header = list(map(plain_name, table.header or []))
    if header and not any(re.fullmatch(_LISTS, name) for name in header):
        free = [at for at in free if not (re.fullmatch(_NO_USER, header[at]) and ids[at].is_unique)]
    if len(free) == wanted:
        return free
    # A column of weights that are all 1 names no second user.
    fitting = [at for at in free if ids[at].isin(users).any() and (len(cells) == 1 or ids[at].nunique() > 1)]
    if len(fitting) == wanted:
        return fitting
    # A list of edges has its weights and times after the users, who recur. A row's id doesn't.
    if not table.header and wanted == 2 and (not ids[0].is_unique or not set(fitting) - {0, 1}):
        return [0, 1]
    raise UserError(_which_columns(table, fitting))


def _which_columns(table: InputTable, fitting: list[int]) -> str:
    names = [(table.header and table.header[at]) or str(at + 1) for at in range(table.width)]
    source, target = [names[at] for at in fitting[-2:]] if len(fitting) > 1 else ["COLUMN"] * 2
    start = ", ".join(cell[:40] for cell in (table.header or table.sample[0])[:40])
    return (
        f"{table.label}: which two columns hold the users? It starts: {start}. Name them, by name or by number from "
        f"1, as in {_FLAG}=source:{source},target:{target}"
    )


def _without_void(pairs: pd.DataFrame, remarks: list[str]) -> pd.DataFrame:
    """A block ends a friendship in both directions."""
    is_void = pairs["void"] != ""
    blocks = pairs[pairs["void"].str.contains("block", case=False)]
    is_blocked = pd.MultiIndex.from_frame(pairs[_ENDS]).isin(pd.MultiIndex.from_frame(blocks[_ENDS[::-1]]))
    reasons = Counter(pairs["void"][is_void]) + Counter({"blocked by the other user": (is_blocked & ~is_void).sum()})
    remarks.append(f"Friendships left out: {', '.join(f'{count:,} {why}' for why, count in reasons.most_common())}.")
    return pairs[~is_void & ~is_blocked]
