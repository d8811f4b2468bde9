"""The time stamps and numbers of a glog line."""

import calendar
import math
import re

# Groups: the date and minute, the seconds, the thread.
HEAD = r"(\d{4}(?:\d{4})? \d\d:\d\d):(\d\d\.\d+) +(\d+) [^ \]]{1,200}\] +"
LINE = re.compile(rf"([IWEF]){HEAD}(.*)")
_WINDOWS_NAN = re.compile(r"#QNAN|#SNAN|#IND|nan\(", re.IGNORECASE)


def number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return math.inf if "#INF" in text else math.nan if _WINDOWS_NAN.search(text) else None


class Clock:
    """Seconds since 1970, taking the log's local time as UTC. A log that gives no year begins in 1970."""

    def __init__(self) -> None:
        self._minute = ""
        self._seconds = 0
        self._year = 1970
        self._month = 0
        self._leap_days: set[int] = set()

    def time(self, minute: str, seconds: str) -> float:
        if minute != self._minute:
            self._minute, self._seconds = minute, self._start_of(minute)
        return self._seconds + float(seconds)

    def _start_of(self, minute: str) -> int:
        year, month, day = minute[:-10], min(max(int(minute[-10:-8]), 1), 12), int(minute[-8:-6])
        leap_days = 0
        if not year:
            self._year += month < self._month - 6
            self._month = month
            # Only the log can tell that its year had a 29 February.
            if (month, day) == (2, 29) and not calendar.isleap(self._year):
                self._leap_days.add(self._year)
            leap_days = sum((leap, 2) < (self._year, month) for leap in self._leap_days)
        whole_year = min(max(int(year or self._year), 1), 9999)
        return calendar.timegm((whole_year, month, day + leap_days, int(minute[-5:-3]), int(minute[-2:]), 0))
