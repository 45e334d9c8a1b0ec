"""Columns that mark a place as closed or private, or a row as void, in the words of catalogues and apps."""

import datetime as dt
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from recbole_poi.core.errors import UserError
from recbole_poi.core.privacy import PRIVATE, PUBLIC
from recbole_poi.sources.cells import TEXT, as_truth, is_missing, matches
from recbole_poi.sources.roles import PLACE, Columns, chosen_column, find_column, tag_name
from recbole_poi.sources.tables import InputTable

# What a cell can say of its row, besides PRIVATE and PUBLIC. An empty verdict says nothing.
FINE, CLOSED, VOID, PRIVATE_VISIT = "fine", "closed", "void", "private visit"

Words = Mapping[str, str]
"""For each verdict, a pattern for the cells that give it, in lower case and without punctuation."""

_GONE = "(soft)?deleted|removed|trash(ed)?|blocked|banned|spam|rejected|declined|denied|cancell?ed|duplicated?|invalid"
_CANCELLED = "cancell?edby[a-z]+|[a-z]+cancell?ed|noshow"
_WAITING = "pending([a-z]+)?|draft|unapproved|(under|in)review"
_SOUND = "ok|active|approved|verified|valid|confirmed|accepted|published"
_SHUT = "(permanently|temporarily|temp|verylikely|likely)?closed(permanently|temporarily|down|forgood)?"
_HIDDEN = "private|hidden|unlisted|secret|personal|internal|restricted|invite(only)?|only(me|friends)"
_HIDDEN += "|(friends|followers|members|owner)(only)?"
PLACE_WORDS: Words = {
    CLOSED: f"{_SHUT}|{_GONE}|{_WAITING}|inactive|disabled|suspended|archived|unpublished|merged|moved|defunct"
    "|outofbusiness|futureopening|comingsoon|disused|abandoned|demolished",
    PRIVATE: _HIDDEN,
    FINE: f"{_SOUND}|(verylikely|likely)?open|operational|operating|live|enabled|visible|listed|public|(un)?claimed"
    "|unverified|unsure|unknown|businessstatusunspecified",
}
_VISIT_WORDS: Words = {
    VOID: f"{_GONE}|{_WAITING}|{_CANCELLED}|failed|void(ed)?|fraud(ulent)?|refunded"
    "|aborted|abandoned|missed|undone|requested|planned|scheduled|upcoming",
    FINE: f"{_SOUND}|completed?|done|finished|success(ful)?|succeeded|visited|checked(in|out)|arrived|attended|seated"
    "|paid|fulfilled|redeemed|public",
    PRIVATE_VISIT: _HIDDEN,
}
_FRIEND_WORDS: Words = {
    VOID: f"{_GONE}|{_WAITING}|requested|invited|sent|ignored|refused|unfriended|unfollowed|ended|expired|inactive",
    FINE: f"{_SOUND}|friends?|mutual|following|connected",
}

# Any spelling will do, as only its presence matters. Five digits are a spreadsheet's day, and eight or more a time.
_DATE = (
    r"(?i)^(?:\d{4}[-/.年]\d|\d{1,2}(?:/\w+/|-\w+-|\. ?\d+\. ?|\S{0,2} \S+ )\d\d|[a-z]{3}.*\d{4}"
    r"|(?:19|20)\d\d$|[2-6]\d{4}\b|\d{8})"
)
_NEVER = r"(?i)^(?:000[01]-|1970-01-01|1900-01-01|1899-12-3|-?infinity$)"  # what a column without nulls holds instead
_MOST_STATUSES = 20  # a column with more is text that people wrote


@dataclass(frozen=True)
class Rule:
    role: str
    """By which the user chooses its column, or ignores it."""
    names: str
    if_true: str | None = None
    """A date that has passed is true too. With None, true and false mean nothing here."""
    if_false: str | None = None
    if_empty: str = ""
    words: Words | None = None
    lenient: bool = False
    """Other values say nothing, as the name has other uses: `state` may be Oregon, and `open` 09:00."""
    if_holding: Words | None = None
    """It is for a column only if the first rows hold these words and no others."""

    def fits(self, name: str, sample: Sequence[str]) -> bool:
        if not re.fullmatch(self.names, name):
            return False
        known = "|".join((self.if_holding or {}).values())
        return not known or (any(sample) and all(re.fullmatch(known, _plain(cell)) for cell in sample if cell))


def _flag(words: str) -> str:
    return f"(is|was)?({words})(flag|yn|at|on|date|time)?|date({words})"


# Tools that copy a database add columns such as `_fivetran_deleted`.
_DELETED = "(row|record|fivetran|sdc|abcdc)?" + f"({_flag('(soft)?deleted?|removed|discarded|trashed')})"
_DELETED += f"|{_flag('blocked|banned|spam|rejected|declined')}|istest|isdel|delflag"
_CLOSED_FLAG = "(is)?(permanently|temporarily)?closed(permanently|temporarily)?|dateclosed"
_CLOSED_FLAG += "|(is)?(outofbusiness|defunct)"
_CLOSED_STATUS = "(business|operating|operational)status|closedbucket"
_PRIVATE_FLAG = _flag("private|hidden|unlisted") + "|is(home|residence|residential|personal|secret)"
_PUBLIC_FLAG = "(is)?(public|visible|listed|searchable|discoverable)"
_FLAGGED: Words = {CLOSED: ".*(closed|delete|doesntexist).*", PRIVATE: ".*privatevenue.*"}
_AN_ADDRESS: Words = {FINE: ".*(establishment|pointofinterest).*", PRIVATE: ".*(streetaddress|premise).*"}

_OF_A_PLACE = (
    Rule("closed", _CLOSED_FLAG, CLOSED, FINE, words=PLACE_WORDS),
    Rule("closed", "closed(at|on|date|since)|clos(ure|ing)date", CLOSED, FINE, lenient=True),
    Rule("closed", _CLOSED_STATUS, words=PLACE_WORDS),
    Rule("open", "is(open|active|enabled|operational|published|approved)", FINE, CLOSED, words=PLACE_WORDS),
    Rule("open", "open|active|enabled|published|approved", FINE, CLOSED, words=PLACE_WORDS, lenient=True),
    Rule("deleted", f"{_DELETED}|{_flag('archived|disabled|inactive|suspended|draft')}", CLOSED, FINE),
    Rule("visibility", "visibility", words={PUBLIC: PUBLIC, PRIVATE: _HIDDEN, FINE: "visible|everyone|listed"}),
    Rule("private", _PRIVATE_FLAG, PRIVATE, FINE, words=PLACE_WORDS),
    Rule("private", "privacy(level|setting)?", words=PLACE_WORDS),
    Rule("private", "access(level|type)?|audience", if_false=PRIVATE, words={PRIVATE: _HIDDEN}, lenient=True),
    Rule("private", "types", words=_AN_ADDRESS, lenient=True),  # Google's
    Rule("private", "gardentype", words={PRIVATE: "residential|private"}, lenient=True),  # OpenStreetMap's
    Rule("public", _PUBLIC_FLAG, FINE, PRIVATE, words=PLACE_WORDS),
    Rule("status", "(moderation|listing)?status", words=PLACE_WORDS),
    Rule("status", "state", words=PLACE_WORDS, lenient=True),
    Rule("status", "unresolvedflags", words=_FLAGGED, lenient=True),  # Foursquare's
)
PLACE_RULES = (
    *(replace(rule, names=f"{PLACE}?({rule.names})") for rule in _OF_A_PLACE),
    Rule("status", ".+(status|state)", words={CLOSED: f"{_SHUT}|deleted|removed", PRIVATE: PRIVATE}, lenient=True),
)
_ROW_RULES = (
    Rule("deleted", f"{_DELETED}|{_flag('cancell?ed|voided|noshow|refunded')}", VOID, FINE),
    Rule("deleted", f"(user|account|checkin|visit|booking)({_flag('deleted|banned|blocked|cancell?ed')})", VOID, FINE),
    Rule("status", "(is)?(valid|approved|accepted|confirmed|completed|attended)", FINE, VOID, lenient=True),
)
VISIT_RULES = (
    *_ROW_RULES,
    Rule("status", "(check(ed)?in|visit|booking|reservation|order|moderation)?status", words=_VISIT_WORDS),
    Rule("status", "(check(ed)?in|visit|booking|reservation|order|aasm)?state", words=_VISIT_WORDS, lenient=True),
    Rule("status", "(is)?active", FINE),  # false may mean deleted, or only that the visit is over
    # Of the place, where the name says so.
    *(replace(rule, names=f"{PLACE}({rule.names})") for rule in _OF_A_PLACE),
    Rule("closed", _CLOSED_FLAG, CLOSED, FINE, words=PLACE_WORDS),
    Rule("closed", _CLOSED_STATUS, words=PLACE_WORDS),
    Rule("open", "isopen", FINE, CLOSED, words=PLACE_WORDS),
    Rule("visibility", "visibility", words={PUBLIC: PUBLIC, PRIVATE: PRIVATE, PRIVATE_VISIT: _HIDDEN}),
    Rule("private", _PRIVATE_FLAG, PRIVATE_VISIT, FINE),
    Rule("private", "privacy(level|setting)?|access", words={PRIVATE_VISIT: _HIDDEN}, lenient=True),
    Rule("public", _PUBLIC_FLAG, FINE, PRIVATE_VISIT),
    Rule("status", ".+(status|state)|outcome|result", words={VOID: f"{_GONE}|{_CANCELLED}"}, lenient=True),
    Rule("status", ".*", words={VOID: f"{_GONE}|{_CANCELLED}"}, lenient=True, if_holding=_VISIT_WORDS),
)
FRIEND_RULES = (
    Rule("status", "(is)?(accepted|confirmed|approved)(at|on|date)?", FINE, VOID, if_empty=VOID),
    Rule("deleted", f"{_DELETED}|{_flag('cancell?ed|pending|ended|unfriended|unfollowed')}", VOID, FINE),
    Rule("status", "(friend(ship)?|request|relation(ship)?)?status", words=_FRIEND_WORDS),
    Rule("status", "(aasm)?state|type|kind|relation(ship)?(type)?", words=_FRIEND_WORDS, lenient=True),
    Rule("status", "(is)?active", FINE, VOID),
    Rule("status", ".*", words=_FRIEND_WORDS, lenient=True, if_holding=_FRIEND_WORDS),
)
MARK_ROLES = tuple(dict.fromkeys(rule.role for rule in PLACE_RULES))


@dataclass(frozen=True)
class Mark:
    """A column, and the rule by which it is read."""

    position: int
    column: str
    rule: Rule
    flag: str

    @property
    def key(self) -> str:
        return f"mark {self.position}"

    @property
    def says_if_open(self) -> bool:
        """Whether a place that it finds in order is known not to be closed."""
        rule = self.rule
        return CLOSED in (rule.if_true, rule.if_false) or (
            CLOSED in (rule.words or ()) and rule.role in ("closed", "open", "status") and not rule.lenient
        )

    def verdicts(self, cells: pd.DataFrame, table: InputTable) -> pd.Series:
        """By row of `cells`. A value that can't be read stops the conversion, since it may mean either."""
        codes, distinct = pd.factorize(cells[self.key].mask(cells["ragged"], ""))
        said = _verdicts(values := pd.Series(distinct, dtype=TEXT), self.rule)
        unread = said.isna().to_numpy()
        is_status = self.rule.role == "status"
        # One status for all tells no row from another.
        telling = not is_status or ((said.fillna("?") != "").sum() > 1 and unread.sum() <= _MOST_STATUSES)
        if unread.any() and telling and not self.rule.lenient:
            row = cells.iloc[int(unread[codes].argmax())]
            where = f"{table.label_of(row)}, line {row['line']}: {self.column} {row[self.key][:40]!r}"
            raise UserError(f"{where} {self._advice(values, said)}")
        if self.rule.lenient and self.rule.if_true == FINE and 2 * unread.sum() >= len(unread):
            said[:] = ""  # among opening times, `open` 0 is midnight
        if self.rule.if_empty and (said == FINE).any():
            said = said.replace("", self.rule.if_empty)
        return pd.Series(said.fillna("").array.take(codes), cells.index)

    def _advice(self, values: pd.Series, said: pd.Series) -> str:
        role = self.rule.role
        sound = "/".join(values[said.isin([FINE, PUBLIC])][:3]) or "VALUE/VALUE"
        listed = ", ".join(value[:30] for value in values[values != ""][:_MOST_STATUSES])
        kept = {"status": "count", "visibility": "may be shown", "private": "may be shown"}.get(role, "are in order")
        known = "true, false or empty, nor a date" if self.rule.if_false else "a value that is known here"
        danger = "none of its rows is private" if role in ("visibility", "private", "public") else "every row counts"
        choice = f"{self.flag}={role}:{self.column}={sound}"
        return (
            f"is not {known}. The column holds: {listed}. Name the values of the rows that {kept}, as in "
            f"{choice if re.fullmatch(r'[-=:/.a-zA-Z0-9_]+', choice) else repr(choice)}. "
            f"If {danger}, ignore it with {self.flag}={role}:"
        )


def find_marks(
    table: InputTable, rules: Sequence[Rule], columns: Columns, taken: Sequence[int], flag: str
) -> list[Mark]:
    """Those that the user's `columns` choose, and for other roles those that have a usual name and aren't `taken`."""
    header = table.header or [str(at + 1) for at in range(table.width)]
    marks = {}
    for role in (role for role in MARK_ROLES if columns.get(role)):
        column, sound = columns[role], None
        if "=" in column and find_column(table, column) is None:
            column, sound = column.split("=", 1)
        at = chosen_column(table, role, column, flag)
        marks[at] = Mark(at, header[at], _chosen_rule(rules, role, header[at], sound), flag)
    for at, name in enumerate(map(tag_name, header)):
        sample = table.column(at)
        rule = next((rule for rule in rules if rule.fits(name, sample)), None)
        # Google's `types` may be the category as well.
        if rule and rule.role not in columns and at not in marks and (at not in taken or rule.words is _AN_ADDRESS):
            marks[at] = Mark(at, header[at], rule, flag)
    return sorted(marks.values(), key=lambda mark: mark.position)


def _chosen_rule(rules: Sequence[Rule], role: str, column: str, sound: str | None) -> Rule:
    """`sound` lists the values of the rows that are in order, if the user has named them."""
    own = [rule for rule in rules if rule.role == role]
    if sound is not None:
        effects = [effect for rule in own for effect in (rule.if_true, rule.if_false, *(rule.words or ()))]
        other = next(effect for effect in effects if effect in (CLOSED, PRIVATE, VOID))
        return Rule(role, "", words={FINE: "|".join(map(_plain, sound.split("/"))), other: ".*"})
    # A flag with a usual name keeps its sense, so that `closed:is_open` isn't read the wrong way round.
    by_name = [rule for rule in rules if rule.if_false and rule.fits(tag_name(column), ())]
    if by_name:
        return replace(by_name[0], role=role, lenient=False)
    return replace(own[0], words=next((rule.words for rule in own if rule.words), None), if_empty="", lenient=False)


def _plain(word: str) -> str:
    """`CLOSED_PERMANENTLY` is `closedpermanently`. A number keeps its sign, and loses a float's `.0`."""
    word = unicodedata.normalize("NFKC", word).strip().lower()
    return word.removesuffix(".0") if re.fullmatch(r"-?\d+(\.0)?", word) else re.sub(r"[\W_]", "", word)


def _verdicts(values: pd.Series, rule: Rule) -> pd.Series:
    """Missing where the rule has none."""
    said = pd.Series(None, values.index, TEXT)
    is_never = matches(values, _NEVER)
    is_date = matches(values, _DATE) & ~is_never
    is_ahead = matches(values, r"^\d{4}-\d\d") & (values.str[:10] > dt.date.today().isoformat()).to_numpy(bool)
    # MySQL's bits come as bytes, and Access writes -1 for true.
    truth = as_truth(values.replace({"01": "1", "-1": "1", "00": "0", "\x01": "1", "\x00": "0", "\\0": "0"}))
    said[((truth == "true").fillna(False).to_numpy(bool) | is_date) & ~is_ahead] = rule.if_true
    said[(truth == "false").fillna(False).to_numpy(bool) | is_never | is_ahead] = rule.if_false
    worded = values if rule.if_true is None else values[~is_date]
    plain = worded.map(_plain).astype(TEXT)
    for verdict, pattern in list((rule.words or {}).items())[::-1]:
        said[plain.index[matches(plain, f"^(?:{pattern})$")]] = verdict
    return said.mask(is_missing(values) | np.asarray(values.isin(["[]", "{}"])), "")
