//! Building and merging TOML values that keep their place in the text which they were read from.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::case::parse::Value;

pub fn string<'a>(place: Range<usize>, text: impl Into<String>) -> Value<'a> {
    Value::new(place, DeValue::String(text.into().into()))
}

pub fn array<'a>(place: Range<usize>, items: impl IntoIterator<Item = Value<'a>>) -> Value<'a> {
    Value::new(place, DeValue::Array(items.into_iter().collect()))
}

pub fn table<'a>(place: Range<usize>, entries: impl IntoIterator<Item = (&'a str, Value<'a>)>) -> Value<'a> {
    let mut table = DeTable::new();
    entries.into_iter().for_each(|(key, value)| set_default(&mut table, key, value));
    Value::new(place, DeValue::Table(table))
}

/// The items of an array. Any other value is its own only item.
pub fn items(value: Value) -> Vec<Value> {
    match value.get_ref() {
        DeValue::Array(items) => items.to_vec(),
        _ => vec![value],
    }
}

/// Sets `key`, unless `table` has it.
pub fn set_default<'a>(table: &mut DeTable<'a>, key: &'a str, value: Value<'a>) {
    table.entry(Spanned::new(value.span(), key.into())).or_insert(value);
}

/// Gives `table` the entries of `other`. Tables that both have are merged in the same way.
pub fn merge<'a>(table: &mut DeTable<'a>, other: &DeTable<'a>) {
    for (key, value) in other {
        match (table.get_mut(key).map(Spanned::get_mut), value.get_ref()) {
            (Some(DeValue::Table(inner)), DeValue::Table(others)) => merge(inner, others),
            _ => _ = table.insert(key.clone(), value.clone()),
        }
    }
}
