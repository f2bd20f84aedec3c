//! The library's rule for each key. They differ: one bad value is ignored, and the next aborts the service.

use std::str::FromStr;

use rankle_protocol::names::UnknownName;
use serde_json::{Map, Value};

use super::read::Reading;
use super::values::*;
use super::{Config, Problem};

/// Takes keys out of an object and collects what is wrong, so that one message can name it all.
pub(crate) struct Keys {
    object: Map<String, Value>,
    known: Vec<&'static str>,
    /// The key that is being read.
    key: &'static str,
    reading: Reading,
}

/// Gives the setting that a value stands for, or `None` where that is the default.
type Rule<T> = fn(&mut Keys, &Value) -> Option<T>;

impl Keys {
    pub fn read(object: Map<String, Value>) -> Reading {
        let mut keys = Self { object, known: Vec::new(), key: "", reading: Reading::default() };
        if !keys.object.contains_key("enable") {
            keys.reading
                .errors
                .push(Problem::new("enable", "is missing, so profiling stays off; write 0 or 1"));
        }
        let config = Config {
            enable: keys.take("enable", Self::enable).unwrap_or(false),
            prof_dir: keys.take("prof_dir", Self::folder),
            profiler_level: keys.take("profiler_level", Self::level),
            host_system_usage_freq: keys.take("host_system_usage_freq", Self::frequency),
            npu_memory_usage_freq: keys.take("npu_memory_usage_freq", Self::frequency),
            acl_task_time: keys.take("acl_task_time", Self::task_time),
            acl_prof_task_time_level: keys.take("acl_prof_task_time_level", Self::task_time_level),
            acl_data_type_config: keys.take("aclDataTypeConfig", Self::data_types),
            aclprof_aicore_metrics: keys.take("aclprofAicoreMetrics", Self::metric),
            api_filter: keys.take("api_filter", Self::filter),
            kernel_filter: keys.take("kernel_filter", Self::filter),
            timelimit: keys.take("timelimit", Self::time_limit),
            domain: keys.take("domain", Self::names),
            torch_prof_stack: keys.take("torch_prof_stack", Self::boolean),
            torch_prof_modules: keys.take("torch_prof_modules", Self::boolean),
            torch_prof_step_num: keys.take("torch_prof_step_num", Self::torch_steps),
            undocumented: Map::from_iter(
                [
                    keys.keep("metric_enable", Self::metric_enable),
                    keys.keep("profiler_step_num", Self::steps),
                ]
                .into_iter()
                .flatten(),
            ),
        };
        for key in keys.object.keys() {
            let unknown = UnknownName::new("key", key, keys.known.iter().copied());
            keys.reading.unknown_keys.push(Problem::new(key, format!("the profiler ignores the {unknown}")));
        }
        Reading { config, ..keys.reading }
    }

    fn take<T>(&mut self, key: &'static str, rule: Rule<T>) -> Option<T> {
        self.known.push(key);
        self.key = key;
        let value = self.object.remove(key)?;
        rule(self, &value)
    }

    /// Checks a value, and gives it back as it is.
    fn keep<T>(&mut self, key: &'static str, rule: Rule<T>) -> Option<(String, Value)> {
        let value = self.object.get(key).cloned();
        self.take(key, rule);
        Some((key.to_owned(), value?))
    }

    fn error<T>(&mut self, reason: impl ToString) -> Option<T> {
        self.reading.errors.push(Problem::new(self.key, reason));
        None
    }

    fn note_misread<T>(&mut self, reason: impl ToString) -> Option<T> {
        self.reading.misread.push(Problem::new(self.key, reason));
        None
    }

    fn whole_number(&mut self, value: &Value, otherwise: &str) -> Option<i128> {
        whole(value).or_else(|| self.error(format!("{} is not a whole number, so {otherwise}", shown(value))))
    }

    /// The library converts some values to strings unchecked, and nothing catches the exception.
    fn string_or_abort<'a>(&mut self, value: &'a Value) -> Option<&'a str> {
        let reason = || format!("{} is not a string, so the profiler aborts the service", shown(value));
        value.as_str().or_else(|| self.error(reason()))
    }

    fn parse<T: FromStr<Err = UnknownName>>(&mut self, text: &str) -> Option<T> {
        text.parse().map_or_else(|unknown| self.error(unknown), Some)
    }

    fn enable(&mut self, value: &Value) -> Option<bool> {
        match whole(value) {
            Some(number @ (0 | 1)) => Some(number == 1),
            _ => self.error(format!("{} leaves profiling off; write the number 0 or 1", shown(value))),
        }
    }

    fn metric_enable(&mut self, value: &Value) -> Option<bool> {
        let number = value.as_bool().map(i128::from).or_else(|| self.whole_number(value, "metrics stay off"));
        match number? {
            number @ (0 | 1) => Some(number == 1),
            number => self.note_misread(format!("{number} leaves metrics off; write 0 or 1")),
        }
    }

    fn folder(&mut self, value: &Value) -> Option<String> {
        match self.string_or_abort(value)? {
            "" => self
                .note_misread("an empty name stands for the root folder; leave the key out for the default"),
            folder => Some(folder.to_owned()),
        }
    }

    fn level(&mut self, value: &Value) -> Option<Level> {
        // The library keeps numbers in a C `int`.
        match (value.as_str(), whole(value).map(|number| number as i32)) {
            (Some(name), _) => self.parse(&name.to_ascii_uppercase()),
            (_, Some(number @ 0..)) => Level::of_number(number).or_else(|| {
                self.error(format!("{value} records no marks, since the lowest level is 10; INFO is 20"))
            }),
            _ => self.note_misread(format!("{} is not a level, so the profiler uses INFO", shown(value))),
        }
    }

    fn frequency(&mut self, value: &Value) -> Option<Frequency> {
        // The library casts any number or boolean to a 32-bit integer.
        let number = whole(value).or(value.as_f64().map(|it| it as i128)).or(value.as_bool().map(i128::from));
        let cast = number.map(|number| number as i32);
        let frequency = cast.and_then(|hertz| Frequency::try_from(i64::from(hertz)).ok());
        let Some(taken) = cast.filter(|hertz| frequency.is_some() || *hertz == -1) else {
            let value = shown(value);
            return self
                .error(format!("{value} is not from 1 to 50, so nothing is sampled; -1 switches it off"));
        };
        if whole(value) != Some(taken.into()) {
            self.note_misread::<()>(format!("the profiler takes {value} for {taken}"));
        }
        frequency
    }

    fn task_time(&mut self, value: &Value) -> Option<TaskTime> {
        let number = self.whole_number(value, "operators are not timed")?;
        let choice = within::<0, 3>(number).map(TaskTime::from);
        choice
            .or_else(|| self.note_misread(format!("{number} is not from 0 to 3, so operators are not timed")))
    }

    fn task_time_level(&mut self, value: &Value) -> Option<TaskTimeLevel> {
        let text = self.string_or_abort(value).filter(|text| !text.is_empty())?;
        let (level, duration) = text.split_once(';').unwrap_or((text, ""));
        let detail = match (level.parse::<Detail>(), text.parse::<TaskTimeLevel>()) {
            (Ok(detail), _) => Some(detail),
            _ if level.is_empty() => None,
            (_, Ok(meant)) => {
                let lost = if text.contains(';') || meant.seconds.is_none() {
                    ""
                } else {
                    " and loses the duration"
                };
                let reason = format!("the profiler rejects {level:?} as a level{lost}; write \"{meant}\"");
                self.reading.corrected.push(Problem::new(self.key, reason));
                return Some(meant);
            }
            _ => return self.error(format!("{} is rejected; write L0 or L1, or as in L1;10", shown(value))),
        };
        let seconds = leading_number(duration).and_then(within);
        if seconds.is_none() && !duration.is_empty() {
            return self.error(format!("the duration in {} is not from 1 to 999 seconds", shown(value)));
        }
        if let Some(seconds) = seconds.map(u32::from).filter(|_| duration.trim().parse::<u32>().is_err()) {
            self.note_misread::<()>(format!(
                "the profiler takes the duration in {} for {seconds} seconds",
                shown(value)
            ));
        }
        Some(TaskTimeLevel { detail, seconds })
    }

    fn data_types(&mut self, value: &Value) -> Option<DataTypes> {
        let text = self.string_or_abort(value).filter(|text| !text.is_empty())?;
        self.parse(text)
    }

    fn metric(&mut self, value: &Value) -> Option<Metric> {
        match self.string_or_abort(value)? {
            // The manual promises the default.
            "" => Some(Metric::None),
            name => self.parse(&name.to_ascii_uppercase()),
        }
    }

    fn names(&mut self, value: &Value) -> Option<Names> {
        let reason = || format!("{} is not a string, so nothing is filtered; write \"A;B\"", shown(value));
        value.as_str().or_else(|| self.error(reason())).filter(|text| !text.is_empty())?.parse().ok()
    }

    fn filter(&mut self, value: &Value) -> Option<Names> {
        if value.as_str().is_some_and(|text| text.split(';').any(|name| name != name.trim_ascii())) {
            self.note_misread::<()>(
                "the profiler takes the blanks around a name for part of it; remove them",
            );
        }
        self.names(value)
    }

    fn time_limit(&mut self, value: &Value) -> Option<TimeLimit> {
        match self.whole_number(value, "there is no limit")? {
            0 => None,
            number @ ..0 => self.note_misread(format!("{number} means no limit, as 0 does")),
            number => within(number).or_else(|| {
                self.error(format!(
                    "{number} is rejected, and profiling stops after 7200 seconds; 0 is no limit"
                ))
            }),
        }
    }

    fn boolean(&mut self, value: &Value) -> Option<bool> {
        value.as_bool().or_else(|| self.error(format!("{} leaves it off; write true or false", shown(value))))
    }

    fn torch_steps(&mut self, value: &Value) -> Option<Steps> {
        let number = self.whole_number(value, "all steps are profiled")?;
        let steps = within((number as i32).into());
        let taken = steps.map_or(0, u32::from);
        if number != taken.into() {
            self.note_misread::<()>(format!(
                "the profiler takes {number} for {taken}, where 0 means all steps"
            ));
        }
        steps
    }

    fn steps(&mut self, value: &Value) -> Option<Steps> {
        whole(value).and_then(|number| within((number as i32).into())).or_else(|| {
            let value = shown(value);
            self.error(format!("{value} stops profiling at once; write 1 or more, or leave the key out"))
        })
    }
}

fn whole(value: &Value) -> Option<i128> {
    value.as_number()?.as_i128()
}

fn within<const MIN: u32, const MAX: u32>(number: i128) -> Option<Within<MIN, MAX>> {
    i64::try_from(number).ok()?.try_into().ok()
}

/// As C++'s `stoi`, which ignores whatever follows the digits.
fn leading_number(text: &str) -> Option<i128> {
    let text = text.trim_ascii_start();
    let digits = text.strip_prefix('+').unwrap_or(text);
    digits[..digits.bytes().take_while(u8::is_ascii_digit).count()].parse().ok()
}

fn shown(value: &Value) -> String {
    rankle_text::input::excerpt(value.to_string().as_bytes(), 60)
}
