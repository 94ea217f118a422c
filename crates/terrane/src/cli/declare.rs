//! Flags as structs. One declaration gives the struct, the parser's table and the help, so a command can read only
//! flags that it takes, and a mistyped name does not compile.
//!
//! A field is either one flag, `name: Type = Flag::...`, or another such struct, which shares a group of flags. Help
//! lists the flags in the order of the fields. The type says how a flag is read: see the impls of [`FlagValue`].
//! A field whose name starts with an underscore is a flag that the command accepts and does not read itself.

use std::time::Duration;

use terrane_base::Diagnostic;

use super::{Args, Flag};

pub trait FlagSet {
    fn declare(flags: &mut Vec<Flag>);

    fn read(args: &Args) -> Self;
}

/// For a command with no flags of its own.
impl FlagSet for () {
    fn declare(_: &mut Vec<Flag>) {}

    fn read(_: &Args) -> Self {}
}

macro_rules! declare_flags {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field:ident: $type:ty $(= $flag:expr)?,)*
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone)]
        $visibility struct $name {
            $($(#[$field_attribute])* pub $field: $type,)*
        }

        impl $crate::cli::FlagSet for $name {
            fn declare(flags: &mut Vec<$crate::cli::Flag>) {
                $(declare_flags!(@declare flags, $type $(, $flag)?);)*
            }

            fn read(args: &$crate::cli::Args) -> Self {
                Self { $($field: declare_flags!(@read args $(, $flag)?),)* }
            }
        }

        /// As when none of the flags is given.
        impl Default for $name {
            fn default() -> Self {
                $crate::cli::FlagSet::read(&$crate::cli::Args::default())
            }
        }
    };
    (@declare $flags:ident, $type:ty) => { <$type as $crate::cli::FlagSet>::declare($flags) };
    (@declare $flags:ident, $type:ty, $flag:expr) => { $flags.push($flag) };
    (@read $args:ident) => { $crate::cli::FlagSet::read($args) };
    (@read $args:ident, $flag:expr) => { $crate::cli::FlagValue::read(&$flag, $args) };
}
pub(crate) use declare_flags;

/// What one flag can be read as. Where one value is wanted, the last that was given counts.
pub trait FlagValue {
    fn read(flag: &Flag, args: &Args) -> Self;
}

impl FlagValue for bool {
    fn read(flag: &Flag, args: &Args) -> Self {
        args.flag_or(flag.name, flag.is_on_by_default)
    }
}

/// A switch whose default comes from elsewhere.
impl FlagValue for Option<bool> {
    fn read(flag: &Flag, args: &Args) -> Self {
        args.value(flag.name)?;
        Some(args.flag(flag.name))
    }
}

impl FlagValue for Option<String> {
    fn read(flag: &Flag, args: &Args) -> Self {
        args.value(flag.name).map(str::to_owned)
    }
}

impl FlagValue for Vec<String> {
    fn read(flag: &Flag, args: &Args) -> Self {
        args.values(flag.name).map(str::to_owned).collect()
    }
}

/// A value that may be malformed. The command reports that where it uses the value, and so in its own form of output.
pub type Parsed<T> = Result<Option<T>, Diagnostic>;

impl FlagValue for Parsed<usize> {
    fn read(flag: &Flag, args: &Args) -> Self {
        args.number(flag.name)
    }
}

impl FlagValue for Parsed<Duration> {
    fn read(flag: &Flag, args: &Args) -> Self {
        args.duration(flag.name)
    }
}

/// A value of a flag whose order among other flags matters.
#[derive(Clone)]
pub struct Positioned {
    pub position: usize,
    pub text: String,
}

impl FlagValue for Vec<Positioned> {
    fn read(flag: &Flag, args: &Args) -> Self {
        let own = args.all().enumerate().filter(|(_, (name, _))| *name == flag.name);
        own.map(|(position, (_, text))| Positioned { position, text: text.to_owned() }).collect()
    }
}
