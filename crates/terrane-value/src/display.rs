//! A value as an HCL literal on one line. Marked parts are hidden, so the text is safe for any message.

use std::fmt;

use terrane_base::{object_key, quote};

use crate::{Kind, Value};

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            _ if self.marks().is_sensitive() => f.write_str("(sensitive value)"),
            _ if self.marks().is_ephemeral() => f.write_str("(ephemeral value)"),
            Kind::Null => f.write_str("null"),
            Kind::Unknown(_) => f.write_str("(known after apply)"),
            Kind::Bool(value) => write!(f, "{value}"),
            Kind::Number(number) => write!(f, "{number}"),
            Kind::String(text) => f.write_str(&quote(text)),
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => {
                f.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", if index == 0 { "" } else { ", " })?;
                }
                f.write_str("]")
            }
            Kind::Map(entries) | Kind::Object(entries) if entries.is_empty() => f.write_str("{}"),
            Kind::Map(entries) | Kind::Object(entries) => {
                for (index, (key, item)) in entries.iter().enumerate() {
                    let key = object_key(key);
                    write!(f, "{}{key} = {item}", if index == 0 { "{ " } else { ", " })?;
                }
                f.write_str(" }")
            }
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} as {}", self.ty())
    }
}
