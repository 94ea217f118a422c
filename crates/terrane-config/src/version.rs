//! Versions of engines, providers and modules, and the constraints that choose among them.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VersionError {
    pub text: String,
    pub reason: &'static str,
}

impl fmt::Display for VersionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", terrane_base::quote(&self.text), self.reason)
    }
}

impl std::error::Error for VersionError {}

/// A semantic version. Missing minor and patch numbers read as zero, and a leading `v` is dropped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Version {
    pub numbers: [u64; 3],
    pub prerelease: String,
    pub build: String,
}

impl Version {
    pub fn is_prerelease(&self) -> bool {
        !self.prerelease.is_empty()
    }

    /// The order that constraints use, in which the build takes no part.
    fn precedence(&self, other: &Self) -> Ordering {
        // Numeric identifiers sort before others.
        fn identifiers(version: &Version) -> impl Iterator<Item = Result<u64, &str>> {
            version.prerelease.split('.').map(|part| part.parse().map_err(|_| part))
        }
        (self.numbers, !self.is_prerelease())
            .cmp(&(other.numbers, !other.is_prerelease()))
            .then_with(|| identifiers(self).cmp(identifiers(other)))
    }

    /// Also gives how many numbers were written.
    fn parse_counting(text: &str) -> Option<(Self, usize)> {
        fn suffix(text: &str, mark: char) -> Option<(&str, &str)> {
            let Some((rest, suffix)) = text.split_once(mark) else { return Some((text, "")) };
            let is_word = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
            if suffix.split('.').all(is_word) { Some((rest, suffix)) } else { None }
        }
        let (rest, build) = suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (rest, prerelease) = suffix(rest, '-')?;
        let mut numbers = [0; 3];
        let mut written = 0;
        for part in rest.split('.') {
            *numbers.get_mut(written)? = part.parse().ok()?;
            written += 1;
        }
        Some((Self { numbers, prerelease: prerelease.to_owned(), build: build.to_owned() }, written))
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, numbers: usize) -> fmt::Result {
        write!(f, "{}", self.numbers[0])?;
        self.numbers[1..numbers].iter().try_for_each(|number| write!(f, ".{number}"))?;
        if self.is_prerelease() {
            write!(f, "-{}", self.prerelease)?;
        }
        if !self.build.is_empty() {
            write!(f, "+{}", self.build)?;
        }
        Ok(())
    }
}

impl FromStr for Version {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        let error = || VersionError { text: text.to_owned(), reason: "is not a version such as 1.2.3" };
        Self::parse_counting(text).map(|(version, _)| version).ok_or_else(error)
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.precedence(other).then_with(|| (&self.prerelease, &self.build).cmp(&(&other.prerelease, &other.build)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 3)
    }
}

/// In the order that a lock file lists terms with the same version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Operator {
    Above,
    AtLeast,
    Exactly,
    /// `~> 1.2.3`
    SameMinor,
    /// `~> 1.2`
    SameMajor,
    AtMost,
    Below,
    Not,
}

const OPERATORS: [(&str, Operator); 7] = [
    (">=", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("!=", Operator::Not),
    ("~>", Operator::SameMajor),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Exactly),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Term {
    version: Version,
    operator: Operator,
    dialect: Dialect,
}

/// The peers read constraints on providers by other rules than those on modules and on the engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Dialect {
    /// `=` and `!=` tell builds apart, so `1.0.0+patched` is not `1.0.0`.
    Provider,
    /// A build means nothing, and `~> 1` has no upper bound.
    Module,
}

impl Term {
    fn parse(text: &str, dialect: Dialect) -> Option<Self> {
        let text = text.trim();
        let written = OPERATORS.iter().find_map(|(sign, operator)| Some((text.strip_prefix(sign)?, *operator)));
        let (rest, operator) = written.unwrap_or((text, Operator::Exactly));
        let (version, numbers) = Version::parse_counting(rest.trim_start())?;
        let operator = match (operator, numbers) {
            (Operator::SameMajor, 1) if dialect == Dialect::Module => Operator::AtLeast,
            (Operator::SameMajor, 3) => Operator::SameMinor,
            _ => operator,
        };
        Some(Self { version, operator, dialect })
    }

    fn allows(&self, version: &Version) -> bool {
        let order = version.precedence(&self.version);
        let is_same = order.is_eq() && (self.dialect == Dialect::Module || version.build == self.version.build);
        match self.operator {
            Operator::Above => order.is_gt(),
            Operator::AtLeast => order.is_ge(),
            Operator::Exactly => is_same,
            Operator::SameMinor => order.is_ge() && version.numbers[..2] == self.version.numbers[..2],
            Operator::SameMajor => order.is_ge() && version.numbers[0] == self.version.numbers[0],
            Operator::AtMost => order.is_le(),
            Operator::Below => order.is_lt(),
            Operator::Not => !is_same,
        }
    }
}

/// Terms that must all hold. It displays in the normal form that lock files use: sorted, without repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Constraints(Vec<Term>);

impl Constraints {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A pre-release is allowed only where a term asks for exactly that version.
    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().all(|term| term.allows(version))
            && (!version.is_prerelease() || self.0.iter().any(|term| term.operator == Operator::Exactly))
    }

    /// Reads a constraint on a module or on the engine.
    pub fn parse_for_module(text: &str) -> Result<Self, VersionError> {
        Self::parse(text, Dialect::Module)
    }

    fn parse(text: &str, dialect: Dialect) -> Result<Self, VersionError> {
        let reason = "is not a version constraint such as \">= 1.2, < 2.0\" or \"~> 1.2\"";
        let terms = text.split(',').map(|term| Term::parse(term, dialect)).collect::<Option<_>>();
        terms.map(Self::normal).ok_or_else(|| VersionError { text: text.to_owned(), reason })
    }

    fn normal(mut terms: Vec<Term>) -> Self {
        terms.sort();
        terms.dedup();
        Self(terms)
    }
}

impl<'a> FromIterator<&'a Constraints> for Constraints {
    fn from_iter<I: IntoIterator<Item = &'a Constraints>>(all: I) -> Self {
        Self::normal(all.into_iter().flat_map(|constraints| constraints.0.iter().cloned()).collect())
    }
}

impl FromStr for Constraints {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        Self::parse(text, Dialect::Provider)
    }
}

impl fmt::Display for Constraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, Term { version, operator, .. }) in self.0.iter().enumerate() {
            f.write_str(if at == 0 { "" } else { ", " })?;
            let signed = if *operator == Operator::SameMinor { Operator::SameMajor } else { *operator };
            if let Some((sign, _)) = OPERATORS.iter().find(|(sign, known)| *known == signed && *sign != "=") {
                write!(f, "{sign} ")?;
            }
            version.write(f, if *operator == Operator::SameMajor { 2 } else { 3 })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(constraints: &str, version: &str) -> bool {
        constraints.parse::<Constraints>().unwrap().allows(&version.parse().unwrap())
    }

    #[test]
    fn the_pessimistic_operator_frees_the_last_number_written() {
        assert!(allows("~> 1.2", "1.9.0") && !allows("~> 1.2", "2.0.0") && !allows("~> 1.2", "1.1.9"));
        assert!(allows("~>1.2.0", "1.2.7") && !allows("~> 1.2.0", "1.3.0"));
    }

    #[test]
    fn a_prerelease_must_be_asked_for() {
        assert!(!allows(">= 1.0", "2.0.0-beta.1") && allows("2.0.0-beta.1, > 1", "2.0.0-beta.1"));
        let sorted = ["1.0.0-2", "1.0.0-10", "1.0.0-a", "1.0.0-a.1", "1.0.0"].map(|v| v.parse::<Version>().unwrap());
        assert!(sorted.is_sorted());
    }

    #[test]
    fn a_build_counts_only_in_an_exact_constraint_on_a_provider() {
        assert!(allows("1.0.0+a", "1.0.0+a") && !allows("1.0.0+a", "1.0.0") && !allows("1.0.0", "1.0.0+a"));
        assert!(allows("!= 1.0.0", "1.0.0+a") && allows("<= 1.0.0", "1.0.0+a") && !allows("> 1.0.0", "1.0.0+a"));
        assert!(Constraints::parse_for_module("1.0.0+a").unwrap().allows(&"1.0.0".parse().unwrap()));
    }

    #[test]
    fn constraints_display_as_in_a_lock_file() {
        let constraints: Constraints = "<4, ~> 3, >= 3.0,= 3.3.0, >=3, ~> 3.3.0, != 3.1".parse().unwrap();
        assert_eq!(constraints.to_string(), ">= 3.0.0, ~> 3.0, != 3.1.0, 3.3.0, ~> 3.3.0, < 4.0.0");
    }

    #[test]
    fn mistakes_are_refused() {
        for text in ["", "latest", ">= 1,", "1.2.3.4", "=> 1", "1.0 2.0", "^1.0", "1.-2", "1.0.0-a/b"] {
            assert!(text.parse::<Constraints>().is_err(), "{text}");
        }
    }
}
