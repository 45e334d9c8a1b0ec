"""Times in any common spelling -> seconds. One grammar reads a flag, a time in a request, or a whole column."""

import datetime as dt
import math
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache

HOUR, DAY = 3600, 86_400
# Unless the user names the unit, a number is a Unix time only from 1973 to 2100; the units then can't be confused.
UNIX_SECONDS = (1e8, 4.1e9)

UNITS = {"seconds": 1.0, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
DATE_ORDERS = {"year_first": "ymd", "day_first": "dmy", "month_first": "mdy"}
YEARS = range(1901, 2200)  # strptime gives 1900 to a time without a year.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_ZONE = r"Z|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|UTC|GMT"
MOMENT = (
    r"(?i)^(?P<date>.+?)(?:T|,? +(?:at +)?|_)(?P<clock>\d\d?[:.]\d\d)(?:[:.]?(?P<second>\d\d(?:[.,]\d+)?))?"
    rf" *(?:(?P<half>[AP])\.?M\.?)? *(?P<zone>{_ZONE})?(?: UTC|\[.+\]| \(.+\))?(?P<year> \d{{4}})?$"
)
# ISO 8601's short forms, 20120403T1800 and 2012-04-03T18, get the colon that marks a clock.
SHORT_FORMS = {r"^(\d{8})T?(\d\d)(\d\d)": r"\1T\2:\3", r"(\dT\d\d)($|[Z+-])": r"\1:00\2"}
_PLAIN_ISO = re.compile(r"20\d\d-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d{3})?)?(Z|[+-](0\d|1[0-3]):[0-5]\d)?", re.ASCII)
_PLAIN_UNIX = re.compile(r"1\d{9}(\.\d+|\d{3})?", re.ASCII)  # seconds or milliseconds, from 2001 to 2033
COMPACT = r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)?$"
DATE_AND_HOUR = r"^20[0-3]\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d$"
NUMBER = r"^\+?\d+(?:[.,]\d*)?(?:[eE]\+?\d+)?$"
GROUPED = r"^\d{1,3}(?:[,.'’ ]\d{3}){3,}$"
COUNT = f"{NUMBER}|{GROUPED}"
ROUNDED = r"^\d(?:[.,]\d{1,5})?[eE]\+?\d+$"


def parse_time(text: str, order: str | None = None) -> tuple[float, float]:
    """The clock and offset of a column of one, but far quicker. The clock is NaN unless just one reading fits."""
    if order is None and _PLAIN_ISO.fullmatch(text):  # what programs send, by the thousand
        with suppress(ValueError):
            ahead = (moment := dt.datetime.fromisoformat(text)).utcoffset()
            return moment.replace(tzinfo=dt.UTC).timestamp(), math.nan if ahead is None else ahead.total_seconds() / 60
    if _PLAIN_UNIX.fullmatch(text):
        return float(text) / (1e3 if len(text) == 13 and "." not in text else 1), 0.0
    text = unicodedata.normalize("NFKC", text).strip()
    if re.match(COUNT, text, re.ASCII) and not re.match(f"{COMPACT}|{DATE_AND_HOUR}|{ROUNDED}", text):
        number = float(re.sub(r"\D", "", text) if re.match(GROUPED, text) else text.replace(",", "."))
        readings = (number / scale for scale in UNITS.values())
        return next((seconds for seconds in readings if UNIX_SECONDS[0] <= seconds < UNIX_SECONDS[1]), math.nan), 0.0
    for short, full in SHORT_FORMS.items():
        text = re.sub(short, full, text)
    found = re.match(MOMENT, text, re.ASCII)
    date, clock, second, half, zone, year = found.groups("") if found else (text, "", "", "", "", "")
    days = {
        day for each in ([order] if order else DATE_ORDERS) if not math.isnan(day := midnight_of(date + year, each))
    }
    offset = parse_offset(zone)
    if len(days) != 1 or (zone and math.isnan(offset)):
        return math.nan, math.nan
    return days.pop() + hour_and_minute_of(clock + half) + second_of(second), offset


@lru_cache(4096)
def parse_offset(text: str) -> float:
    """Minutes ahead of UTC for `Z`, `+08:00`, `-0400` or `UTC+8`; NaN for anything else."""
    if not re.fullmatch(_ZONE, text, re.IGNORECASE):
        return math.nan
    parts = re.search(r"([+-])(\d\d?):?(\d\d)?$", text)
    if parts is None:
        return 0.0
    minutes = int(parts[2]) * 60 + int(parts[3] or 0)
    return math.nan if minutes > 14 * 60 else float(-minutes if parts[1] == "-" else minutes)


@lru_cache(4096)
def hour_and_minute_of(clock: str) -> float:
    """Seconds into the day, for `18:30` or `6:30P`; 0 for nothing."""
    hour, minute = map(int, re.findall(r"\d+", clock) or (0, 0))
    half = {"a": 0, "p": 12}.get(clock[-1:].lower())
    if minute >= 60 or (hour > 12 if half is not None else (hour, minute) > (24, 0)):
        return math.nan
    return (hour if half is None else hour % 12 + half) * HOUR + minute * 60


def second_of(text: str) -> float:
    second = float(text.replace(",", ".") or 0)
    return second if second < 61 else math.nan


@lru_cache(4096)
def midnight_of(date: str, order: str) -> float:
    """For `2012-04-03`, `20120403`, `3/4/12` or `Tue, 3rd April 2012`. A month's name settles the order."""
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-?(W\d\d-?\d|\d\d-?\d\d)", date):  # fromisoformat would overlook further digits
            return _seconds_at(dt.date.fromisoformat(date)) if order == "year_first" else math.nan
    date = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", "", date.lower())
    parts = re.findall(r"[^\s,./年月日-]+", date)
    fields = DATE_ORDERS[order]
    for at, part in enumerate(parts[:2]):
        if len(part) >= 3 and (named := [n for n, month in enumerate(_MONTHS, 1) if month.startswith(part)]):
            fields = "mdy" if at == 0 else "ymd" if len(parts[0]) == 4 else "dmy"
            parts[at] = str(named[0])
    with suppress(ValueError):
        written = dict(zip(fields, parts, strict=True))
        if re.fullmatch(r"(\d\d){1,2} \d\d? \d\d?", " ".join(written[field] for field in "ymd")):
            year, month, number = (int(written[field]) for field in "ymd")
            century = 0 if len(written["y"]) == 4 else 1900 if year >= 69 else 2000
            return _seconds_at(dt.date(century + year, month, number))
    return math.nan


def _seconds_at(day: dt.date) -> float:
    return (day - dt.date(1970, 1, 1)).total_seconds() if day.year in YEARS else math.nan
