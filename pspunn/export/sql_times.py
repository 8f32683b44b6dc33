"""Dates and durations in SQL. SQLite and DuckDB share no function for them, so text is split."""

from pspunn.export.code import Code, filled
from pspunn.export.dates import FIELD_WIDTH, ISO, MONTHS, date_layout
from pspunn.model.times import SPELT, TimeScale

# The days from 1970-01-01, given the day, the months since March, and the year of that March.
_DAYS = (
    "({0} + FLOOR((153 * {1} + 2) / 5) + 365 * {2}"
    " + FLOOR({2} / 4) - FLOOR({2} / 100) + FLOOR({2} / 400) - 719469)"
)


def seconds_since_origin(text: Code, time: TimeScale) -> Code:
    """Return the seconds that a cell's text in capitals stands for. A date may be NULL."""
    origin = f"({time.origin})"
    if time.kind == "date":
        return _date(text, time, origin)
    if time.format != SPELT:
        return filled("({0} - {1})", _duration(text), origin)
    clock, spelt = (
        filled(f"CASE WHEN INSTR({{0}}, ':') {test} 0 THEN {{0}} END", text) for test in ">="
    )
    return filled("(COALESCE({0}, {1}) - {2})", _duration(clock), _spelt_duration(spelt), origin)


def _date(text: Code, time: TimeScale, origin: str) -> Code:
    # A column of dates is cast to ISO 8601, however the file wrote it.
    own = date_layout(time.format)
    pattern = "[-/.][0-9]*" if own is ISO or time.format[:2] != "%Y" else "-??-?? ??:??*"
    is_iso = filled(f"({{0}} GLOB '[0-9][0-9][0-9][0-9]{pattern}')", text)
    body, offset = _without_zone(text) if time.utc else (text, "0")
    cut = body
    for count in range(len(own.widths), 0, -1):
        place = sum(own.widths[:count])
        cut = filled(f"SUBSTR({{0}}, 1, {place}) || ' ' || SUBSTR({{0}}, {place + 1})", cut)
    other = "NULL" if own is ISO else cut
    body = filled("CASE WHEN {0} THEN REPLACE({1}, 'T', ' ') ELSE {2} END", is_iso, body, other)
    has_halves = "%p" in time.format
    spread = _spread(body, [*{*ISO.separators, *own.separators}], has_halves)

    def field(letter: str) -> Code:
        places = ISO.fields.find(letter), (own.fields + "?" * 9 + letter).find(letter)
        place = filled("CASE WHEN {0} THEN {1} ELSE {2} END", is_iso, *map(str, places))
        return _field(spread, str(places[0]) if own is ISO else place)

    year, month, day, hour, minute, second = (_number(field(letter)) for letter in "YmdHMS")
    if "%y" in time.format:
        century = "CASE WHEN {0} < 69 THEN 2000 WHEN {0} < 100 THEN 1900 ELSE 0 END"
        year = filled(f"({{0}} + {century})", year)
    if "%b" in time.format.lower():
        named = f"(INSTR('{MONTHS}', SUBSTR({{0}}, 1, 3)) + 2) / 3e0"
        by_name = filled(named, field("m"))
        digits = _number(filled("CASE WHEN {0} THEN {1} ELSE '' END", is_iso, field("m")))
        month = filled("CASE WHEN {0} THEN {1} ELSE {2} END", is_iso, digits, by_name)
    month = filled("CASE WHEN {0} BETWEEN 1 AND 12 THEN {0} END", month)
    day = filled("COALESCE(NULLIF({0}, 0), 1)", day)
    is_early = filled("CASE WHEN {0} < 3 THEN 1 ELSE 0 END", month)
    from_march = filled("({0} + 12 * {1} - 3)", month, is_early)
    days = filled(_DAYS, day, from_march, filled("({0} - {1})", year, is_early))
    hour = filled("CASE WHEN {0} <= 24 THEN {0} END", hour)  # not 1005 for 10:05
    hour = _in_half(hour, text) if has_halves else hour
    clock = _clock(hour, minute, second, field("f"))
    return filled("(86400 * {0} - {1} - {2} + {3})", days, origin, offset, clock)


def _without_zone(text: Code) -> tuple[Code, Code]:
    """Return a date's text up to its time zone, and that zone's offset in seconds."""
    clock = filled("SUBSTR({0}, INSTR({0} || ':', ':'))", text)
    zone = filled("LTRIM({0}, '0123456789:., APM')", clock)
    digits = filled("REPLACE(LTRIM({0}, '+-UTCZGM'), ':', '')", zone)
    hours, minutes = (_number(filled(f"SUBSTR({{0}}, {i}, 2)", digits)) for i in (1, 3))
    sign = filled("CASE WHEN INSTR({0}, '-') > 0 THEN -60 ELSE 60 END", zone)
    body = filled("SUBSTR({0}, 1, LENGTH({0}) - LENGTH({1}))", text, zone)
    return body, filled("{0} * (60 * {1} + {2})", sign, hours, minutes)


def _spelt_duration(text: Code) -> Code:
    """Add up the numbers before D, H, M and S, as in ``1 h 15 min`` and ``PT1H15M``."""
    for plural in ("YS", "RS", "NS", " "):
        text = filled(f"REPLACE({{0}}, '{plural}', '')", text)
    parts = []
    for letter in "DHMS":
        before = filled(f"SUBSTR({{0}}, 1, INSTR({{0}} || '{letter}', '{letter}') - 1)", text)
        digits = filled("SUBSTR({0}, LENGTH(RTRIM({0}, '0123456789.')) + 1)", before)
        parts.append(_number(digits))
    total = "86400 * {1} + 3600 * {2} + 60 * {3} + {4}"
    return filled(f"CASE WHEN {{0}} GLOB '*[0-9][DHMS]*' THEN {total} END", text, *parts)


def _duration(text: Code) -> Code:
    spread = _spread(text, ["DAYS", "DAY", *"-.:,"], has_halves=True)
    has_days = filled("CASE WHEN {0} GLOB '*[.Y]*:*' THEN 1 ELSE 0 END", text)
    # In 12:30.5 the first field is minutes, and in 2 DAYS it is days.
    lacks_hours = "{0} GLOB '*:*[.,]*' AND NOT {0} GLOB '*:*:*'"
    first = filled(
        f"CASE WHEN {{0}} GLOB '*DAY*' THEN 1 WHEN {lacks_hours} THEN -1 ELSE {{1}} END",
        text,
        has_days,
    )
    days, hour, minute, second, fraction = (
        filled(
            "CASE WHEN {0} < 0 THEN '' ELSE {1} END",
            place := filled(f"({{0}} + {i - 1})", first),
            _field(spread, place),
        )
        for i in range(5)
    )
    clock = _clock(_in_half(_number(hour), text), _number(minute), _number(second), fraction)
    # Python writes minus an hour as -1 day, 23:00:00.
    template = (
        "CASE WHEN {0} GLOB '-*DAY*' THEN {2} - {1} WHEN {0} GLOB '-*' THEN -({1} + {2}) "
        "WHEN {0} GLOB '[0-9]*[:Y]*' THEN {1} + {2} END"
    )
    return filled(template, text, filled("86400 * {0}", _number(days)), clock)


def _spread(text: Code, separators: list[str], has_halves: bool) -> Code:
    for separator in [*sorted(separators, key=lambda s: (-len(s), s)), *["AM", "PM"] * has_halves]:
        text = filled("REPLACE({0}, {1}, ' ')", text, "'" + separator.replace("'", "''") + "'")
    single = "REPLACE(REPLACE(TRIM({0}), '  ', ' '), '  ', ' ')"
    return filled(f"REPLACE({single}, ' ', PRINTF('%{FIELD_WIDTH}s', ''))", text)


def _field(spread: Code, place: Code) -> Code:
    return filled(f"TRIM(SUBSTR({{0}}, {FIELD_WIDTH} * {{1}} + 1, {FIELD_WIDTH}))", spread, place)


def _number(digits: Code) -> Code:
    return filled("CAST('0' || {0} AS FLOAT8)", digits)


def _in_half(hour: Code, text: Code) -> Code:
    in_morning = "{0} - 12 * FLOOR({0} / 12)"
    halves = (
        f"WHEN {{1}} GLOB '*AM*' THEN {in_morning} WHEN {{1}} GLOB '*PM*' THEN {in_morning} + 12"
    )
    return filled(f"CASE {halves} ELSE {{0}} END", hour, text)


def _clock(hour: Code, minute: Code, second: Code, fraction: Code) -> Code:
    template = "(3600 * {0} + 60 * {1} + {2} + CAST('0.' || {3} AS FLOAT8))"
    return filled(template, hour, minute, second, fraction)
