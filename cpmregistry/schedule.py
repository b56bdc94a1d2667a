"""Intervals between reviews."""

import calendar
import re
from datetime import date, timedelta
from typing import Annotated

from pydantic import AfterValidator


def _interval(text: str) -> str:
    if not (match := re.fullmatch(r"([1-9][0-9]{0,2})? *(day|week|month|quarter|year)s?", text.strip().lower())):
        raise ValueError("write a number of days, weeks, months, quarters or years, such as 2 years")
    number = int(match[1] or 1)
    return f"{number} {match[2]}{'s' if number > 1 else ''}"


Interval = Annotated[str, AfterValidator(_interval)]


def due_after(every: str | None, last: date) -> date | None:
    """The day of the next review. A month after 31 January is the last day of February."""
    if every is None:
        return None
    count, unit = int(every.split()[0]), every.split()[1].removesuffix("s")
    if unit in ("day", "week"):
        return last + timedelta(days=count * (7 if unit == "week" else 1))
    year, month = divmod(12 * last.year + last.month - 1 + count * {"month": 1, "quarter": 3, "year": 12}[unit], 12)
    return date(year, month + 1, min(last.day, calendar.monthrange(year, month + 1)[1]))
