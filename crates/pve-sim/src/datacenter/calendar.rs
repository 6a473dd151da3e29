//! The schedules of jobs: `[weekdays] [date] [time] [UTC]`, or one word such as `daily`.

use crate::schema::formats::ensure;
use crate::schema::{Kind, Param, matches, opt};

pub const SCHEDULE: Param = opt("schedule", Kind::Format(check)).max_length(128);

const WORDS: &str = "minutely|hourly|daily|weekly|monthly|quarterly|semi-?annually|yearly|annually";
const WEEKDAY: &str = "(?i)(mon|fri|sun)(day)?|tue(sday)?|wed(nesday)?|thu(rsday)?|sat(urday)?";

fn check(text: &str) -> Result<(), String> {
    let event = text.strip_suffix(" UTC").unwrap_or(text);
    let mut parts = event.split_whitespace().peekable();
    let found = [is_weekdays, is_date, is_time].map(|is_part| parts.next_if(|part| is_part(part)).is_some());
    let valid = matches(WORDS, event) || (found.contains(&true) && parts.next().is_none());
    ensure(valid, format!("invalid calendar event '{text}' - unable to parse calendar event"))
}

fn is_weekdays(part: &str) -> bool {
    part.split(',').flat_map(|range| range.splitn(2, "..")).all(|day| matches(WEEKDAY, day))
}

fn is_date(part: &str) -> bool {
    match part.split('-').collect::<Vec<_>>()[..] {
        [year, month, day] => is_list(year, 2200) && is_list(month, 13) && is_list(day, 32),
        [month, day] => is_list(month, 13) && is_list(day, 32),
        _ => false,
    }
}

fn is_time(part: &str) -> bool {
    match part.split(':').collect::<Vec<_>>()[..] {
        [hour, minute, second] => is_list(hour, 24) && is_list(minute, 60) && is_list(second, 60),
        [hour, minute] => is_list(hour, 24) && is_list(minute, 60),
        _ => is_list(part, 60),
    }
}

/// Numbers below `limit`, ranges and repetitions, or `*`.
fn is_list(text: &str, limit: u32) -> bool {
    let fits = |number: &str| number.is_empty() || number.parse::<u32>().is_ok_and(|number| number < limit);
    text.split(',').all(|item| matches(r"(\*|\d+(\.\.\d+)?)(/\d+)?", item) && item.split(['*', '.', '/']).all(fits))
}
