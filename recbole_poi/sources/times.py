"""A column of times in any common spelling -> seconds. One reading holds for the whole column."""

import datetime as dt
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.sources.cells import TEXT, extract, half_width, matches, to_numbers

Locate = Callable[[int], str]
"""Names the file and line of a row, for messages."""

DAY = 86_400
_UNITS_PER_SECOND = {"seconds": 1.0, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_NAMED_MONTH = ("%b %d %Y", "%d %b %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%B %d %Y", "%d %B %Y")
_DATE_ORDERS = {
    "year_first": ("%Y %m %d", "%y %m %d", *_NAMED_MONTH),
    "day_first": ("%d %m %Y", "%d %m %y", *_NAMED_MONTH),
    "month_first": ("%m %d %Y", "%m %d %y", *_NAMED_MONTH),
}
TIME_FORMATS = (*_DATE_ORDERS, *_UNITS_PER_SECOND, "excel")

# Unless the user names the unit, a number is a Unix time only from 1973 to 2100; the units then can't be confused.
_PLAUSIBLE_UNIX = (1e8, 4.1e9)
_YEARS = range(1901, 2200)  # strptime gives 1900 to a time without a year.
_EXCEL_EPOCH_DAYS = 25_569
_SLICE_ROWS = 500_000

_ZONE = r"Z|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|UTC|GMT"
_MOMENT = (
    r"(?i)^(?P<date>.+?)(?:T|,? +(?:at +)?|_)(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?"
    rf" *(?:(?P<half>[AP])\.?M\.?)? *(?P<zone>{_ZONE})?(?: UTC|\[.+\]| \(.+\))?(?P<year> \d{{4}})?$"
)
_COMPACT = r"^(\d{8})T?(\d\d)(\d\d)"
_WEEKDAY = re.compile(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")


@dataclass(frozen=True)
class Times:
    clock: np.ndarray
    """Seconds since 1970 on the clock as written; NaN where a cell can't be read."""
    offset: np.ndarray
    """That clock's minutes ahead of UTC; NaN where the cell doesn't say."""


def check_time_format(time_format: str | None) -> str | None:
    if time_format is None or "%" in time_format:
        return time_format
    name = re.sub(r"[-_ ]?first$", "_first", time_format.lower())
    name = {"s": "seconds", "unix": "seconds", "ms": "milliseconds", "iso": "year_first"}.get(name, name)
    if name not in TIME_FORMATS:
        raise UserError(
            f"--time_format={time_format} is unknown. Use {', '.join(TIME_FORMATS)}, or a pattern like '%d/%m/%Y'."
        )
    return name


def parse_times(text: pd.Series, time_format: str | None, locate: Locate) -> Times:
    """Read `text` by `time_format`, or else in the one way that fits it."""
    time_format = check_time_format(time_format)
    if time_format and "%" in time_format:
        return _by_pattern(text, time_format)
    text = half_width(text)
    if time_format in _DATE_ORDERS:
        return _written_times(text, time_format, locate)
    if time_format is None:
        probe = text.iloc[:: max(1, len(text) // 1000)]
        probe = probe[matches(probe, r"\d")]
        if matches(probe, r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(T?[0-2]\d[0-5]\d([0-5]\d)?Z?)?$").sum() > len(probe) / 2:
            spelt_out = text.str.replace(_COMPACT + r"(\d\d)", r"\1 \2:\3:\4", regex=True)
            return _written_times(spelt_out.str.replace(_COMPACT, r"\1 \2:\3", regex=True), "year_first", locate)
        if np.isnan(_counts(probe)).sum() >= len(probe) / 2:
            return _written_times(text, None, locate)
    return _counted_times(text, time_format, locate)


def parse_one_time(text: str, flag: str, advice: str) -> Times:
    """A flag's value. One that is unreadable or ambiguous gets the `advice`."""
    unreadable = UserError(f"{flag}={text}: {advice}.")
    try:
        times = parse_times(pd.Series([text], dtype=TEXT), None, lambda _: flag)
    except UserError as error:
        raise unreadable from error
    if np.isnan(times.clock[0]):
        raise unreadable
    return times


def parse_offset(text: str) -> float:
    """Minutes ahead of UTC for `Z`, `+08:00`, `-0400` or `UTC+8`; NaN for anything else."""
    if not re.fullmatch(_ZONE, text, re.IGNORECASE):
        return np.nan
    parts = re.search(r"([+-])(\d\d?):?(\d\d)?$", text)
    if parts is None:
        return 0.0
    minutes = int(parts[2]) * 60 + int(parts[3] or 0)
    return np.nan if minutes > 14 * 60 else float(-minutes if parts[1] == "-" else minutes)


def _counts(text: pd.Series) -> np.ndarray:
    numbers = to_numbers(text)
    grouped = np.isnan(numbers) & matches(text, r"^\d{1,3}(?:[,.'’ ]\d{3}){3,}$")
    numbers[grouped] = to_numbers(text[grouped].str.replace(r"\D", "", regex=True))
    return numbers


def _counted_times(text: pd.Series, unit: str | None, locate: Locate) -> Times:
    numbers = _counts(text)
    if unit == "excel":
        clock = ((numbers - _EXCEL_EPOCH_DAYS) * DAY).round(3)
        return Times(np.where((clock >= 0) & (clock < _PLAUSIBLE_UNIX[1]), clock, np.nan), np.full(len(text), np.nan))
    rounded = matches(text, r"^\d(?:[.,]\d{1,5})?[eE]\+?\d+$")
    if rounded.sum() > len(text) / 2:
        row = int(rounded.argmax())
        raise UserError(f"{locate(row)}: a spreadsheet has rounded the time to {text.iloc[row]}. Export it in full.")
    earliest, latest = (0, _PLAUSIBLE_UNIX[1]) if unit else _PLAUSIBLE_UNIX
    fitting = {
        name: (numbers >= earliest * scale) & (numbers < latest * scale)
        for name, scale in _UNITS_PER_SECOND.items()
        if unit in (None, name)
    }
    best = max(fitting, key=lambda name: fitting[name].sum())
    row = int(np.isfinite(numbers).argmax())
    if unit is None and not fitting[best].any():
        raise UserError(
            f"{locate(row)}: the time {text.iloc[row]} is no Unix time from 1973 to 2100. Use --time_format=seconds "
            "to take it as it is, --time_format=excel for a spreadsheet's day numbers, or a pattern like '%Y%m%d'."
        )
    if unit is None and matches(text, r"^20[0-3]\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d$").all():
        raise UserError(
            f"{locate(row)}: the time {text.iloc[row]} may be Unix seconds or a date and hour. "
            "Choose --time_format=seconds or --time_format=%Y%m%d%H."
        )
    return Times(np.where(fitting[best], numbers / _UNITS_PER_SECOND[best], np.nan), np.zeros(len(text)))


def _by_pattern(text: pd.Series, pattern: str) -> Times:
    codes, distinct = pd.factorize(text)
    clock, offset = np.full((2, len(distinct)), np.nan)
    for at, cell in enumerate(distinct):
        try:
            moment = dt.datetime.strptime(cell, pattern)
        except (ValueError, re.error) as error:
            if isinstance(error, re.error) or "directive" in str(error) or "stray %" in str(error):
                raise UserError(f"--time_format={pattern} is not a valid pattern: {error}.") from error
            continue
        clock[at] = moment.replace(tzinfo=dt.UTC).timestamp() if moment.year in _YEARS else np.nan
        if (ahead := moment.utcoffset()) is not None:
            offset[at] = ahead.total_seconds() / 60
        elif re.search(r"(Z|UTC|GMT|\+00:?00)$", pattern):
            offset[at] = 0
    return Times(clock[codes], offset[codes])


def _written_times(text: pd.Series, order: str | None, locate: Locate) -> Times:
    """Split off the clock at native speed; the dates that remain are few enough to read one by one."""
    starts = range(0, max(1, len(text)), _SLICE_ROWS)
    parts = pd.concat([_split_moments(text.iloc[start : start + _SLICE_ROWS]) for start in starts])
    codes, dates = pd.factorize(parts["date"])
    tidy = [_tidy_date(date) for date in dates]
    readings = {
        name: np.array([_midnight(date, patterns) for date in tidy])[codes]
        for name, patterns in _DATE_ORDERS.items()
        if order in (None, name)
    }
    midnight = readings[order] if order else _only_reading(readings, text, locate)
    if order and np.isnan(midnight).all():  # A choice between day and month has no bearing on a column of ISO dates.
        midnight = np.array([_midnight(date, ("%Y %m %d",)) for date in tidy])[codes]
    return Times(midnight + parts["seconds"].to_numpy(), parts["offset"].to_numpy())


def _split_moments(text: pd.Series) -> pd.DataFrame:
    parts = extract(text, _MOMENT)
    date_alone = parts["date"].isna().to_numpy()
    hour, minute, second = (_each(parts[field], _clock_number) for field in ("hour", "minute", "second"))
    half = _each(parts["half"], lambda cell: {"a": 0, "p": 12}.get(cell.lower(), np.nan))
    valid = np.where(np.isnan(half), hour < 24, hour <= 12) & (minute < 60) & (second < 61)
    valid |= (hour == 24) & (minute + second == 0) & np.isnan(half)
    offset = _each(parts["zone"], parse_offset)
    valid &= np.isfinite(offset) | (parts["zone"].fillna("") == "").to_numpy(bool)
    seconds = np.where(np.isnan(half), hour, hour % 12 + half) * 3600 + minute * 60 + second
    seconds = np.where(date_alone, 0, np.where(valid, seconds, np.nan))
    return pd.DataFrame({"date": (parts["date"] + parts["year"]).fillna(text), "seconds": seconds, "offset": offset})


def _each(text: pd.Series, read: Callable[[str], float]) -> np.ndarray:
    codes, distinct = pd.factorize(text.fillna(""))
    return np.array([read(cell) for cell in distinct], dtype=float)[codes]


def _clock_number(cell: str) -> float:
    return float(cell.replace(",", ".") or 0)


def _tidy_date(date: str) -> str:
    """`Tue, 3rd April 2012` -> `3 April 2012`; `2012-04-03` and `20120403` -> `2012 04 03`."""
    date = re.sub(r"(?i)(?<=\d)(st|nd|rd|th)\b|(?<=\bsep)t\b", "", _WEEKDAY.sub("", date))
    date = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", date)
    return " ".join(re.split(r"[\s,./年月日-]+", date)).strip()


def _midnight(date: str, patterns: tuple[str, ...]) -> float:
    if date.count(" ") != 2:
        return np.nan
    for pattern in patterns:
        try:
            day = dt.datetime.strptime(date, pattern)
        except ValueError:
            continue
        return day.replace(tzinfo=dt.UTC).timestamp() if day.year in _YEARS else np.nan
    return np.nan


def _only_reading(readings: dict[str, np.ndarray], text: pd.Series, locate: Locate) -> np.ndarray:
    fits = {name: np.isfinite(days) for name, days in readings.items()}
    best = max(fits, key=lambda name: fits[name].sum())
    for rival in fits:
        differs = fits[best] & fits[rival] & (readings[best] != readings[rival])
        only_rival = fits[rival] & ~fits[best]
        if differs.any() and fits[rival].sum() == fits[best].sum() and not only_rival.any():
            row = int(differs.argmax())
            days = [dt.datetime.fromtimestamp(readings[name][row], dt.UTC) for name in (best, rival)]
            raise UserError(
                f"{locate(row)}: {text.iloc[row]} may be {days[0]:%d %B %Y} or {days[1]:%d %B %Y}, and no other row "
                f"settles it. Choose --time_format={best} or --time_format={rival}."
            )
        if only_rival.any() and {best, rival} == {"day_first", "month_first"}:
            ours, theirs = int((fits[best] & ~fits[rival]).argmax()), int(only_rival.argmax())
            raise UserError(
                f"The dates disagree: {text.iloc[ours]} ({locate(ours)}) is {best}, but {text.iloc[theirs]} "
                f"({locate(theirs)}) is {rival}. Correct the file, or choose --time_format={best} or "
                f"--time_format={rival} to reject the rows that don't fit."
            )
    return readings[best]
