//! Numbers: binary floating point in which each value has its own precision, as in the peers.
//!
//! A number read from text has 512 bits, one made from a machine integer 64, and one from an `f64` 53. A result has
//! the greater precision of its operands. Whole numbers that fit an `i64` never touch big arithmetic.

mod decimal;
mod float;
mod parse;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use dashu_int::IBig;

pub use decimal::Notation;
use float::Float;

const FULL_PRECISION: u32 = 512;
const INTEGER_PRECISION: u32 = 64;
const F64_PRECISION: u32 = 53;
/// Numbers are written out in full, so their size is limited: to a little over 10^±19,000.
const LARGEST_SCALE: i64 = 1 << 16;

/// `==` is the language's: fractions are equal when they are written the same, whatever their precision.
#[derive(Clone)]
pub struct Number(Repr);

#[derive(Clone)]
enum Repr {
    Integer {
        value: i64,
        precision: u32,
    },
    NegativeZero {
        precision: u32,
    },
    /// Never a whole number that fits an `i64`.
    Float {
        value: Arc<Float>,
        precision: u32,
    },
    Infinite {
        negative: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    #[error("a number is required")]
    Syntax,
    #[error("the number is too large or too small: its decimal exponent must be within about 19,000 of zero")]
    Range,
    /// Such as zero divided by zero.
    #[error("the result is not a number")]
    Undefined,
}

impl Number {
    pub fn infinity(negative: bool) -> Self {
        Self(Repr::Infinite { negative })
    }

    /// Stricter than `==`: no calculation can tell the two apart.
    pub fn is_identical(&self, other: &Self) -> bool {
        let is_negative_zero = |number: &Self| matches!(number.0, Repr::NegativeZero { .. });
        self.precision() == other.precision() && is_negative_zero(self) == is_negative_zero(other) && self == other
    }

    fn zero(negative: bool, precision: u32) -> Self {
        Self(if negative { Repr::NegativeZero { precision } } else { Repr::Integer { value: 0, precision } })
    }

    fn rounded(value: Float, precision: u32) -> Self {
        let value = value.round(precision);
        if value.exponent >= 0
            && value.scale() <= 64
            && let Ok(value) = i64::try_from(value.truncate())
        {
            return Self(Repr::Integer { value, precision });
        }
        Self(Repr::Float { value: Arc::new(value), precision })
    }

    fn checked(value: Float, precision: u32) -> Result<Self, NumberError> {
        if value.scale().abs() > LARGEST_SCALE { Err(NumberError::Range) } else { Ok(Self::rounded(value, precision)) }
    }

    /// A whole number that was written as text, and so has full precision.
    pub fn literal(value: i64) -> Self {
        Self(Repr::Integer { value, precision: FULL_PRECISION })
    }

    /// `None` for NaN.
    pub fn from_f64(value: f64) -> Option<Self> {
        let negative = value.is_sign_negative();
        if value.is_nan() {
            return None;
        }
        if value.is_infinite() {
            return Some(Self::infinity(negative));
        }
        let exponent = (value.to_bits() >> 52 & 0x7ff) as i64;
        let fraction = (value.to_bits() & ((1 << 52) - 1)) as i64;
        let mantissa = if exponent == 0 { fraction << 1 } else { fraction | 1 << 52 };
        Some(match mantissa {
            0 => Self::zero(negative, F64_PRECISION),
            _ => Self::rounded(Float::new(if negative { -mantissa } else { mantissa }, exponent - 1075), F64_PRECISION),
        })
    }

    /// A whole number, with as much precision as it needs.
    pub fn from_integer(value: IBig) -> Result<Self, NumberError> {
        let value = Float::new(value, 0);
        let precision = u32::try_from(value.scale()).map_err(|_| NumberError::Range)?;
        Self::checked(value, precision.max(INTEGER_PRECISION))
    }

    fn precision(&self) -> u32 {
        match self.0 {
            Repr::Integer { precision, .. } | Repr::NegativeZero { precision } | Repr::Float { precision, .. } => {
                precision
            }
            Repr::Infinite { .. } => F64_PRECISION,
        }
    }

    /// `None` for an infinity.
    fn finite(&self) -> Option<Cow<'_, Float>> {
        match &self.0 {
            Repr::Float { value, .. } => Some(Cow::Borrowed(value)),
            _ => self.to_i64().map(|value| Cow::Owned(Float::new(value, 0))),
        }
    }

    /// The value, if it is whole and fits.
    pub fn to_i64(&self) -> Option<i64> {
        match self.0 {
            Repr::Integer { value, .. } => Some(value),
            Repr::NegativeZero { .. } => Some(0),
            _ => None,
        }
    }

    /// The value, if it is whole and fits.
    pub fn to_usize(&self) -> Option<usize> {
        self.to_i64()?.try_into().ok()
    }

    /// The value, if it is whole.
    pub fn to_integer(&self) -> Option<IBig> {
        self.finite().filter(|value| value.exponent >= 0).map(|value| value.truncate())
    }

    /// The nearest `f64`.
    pub fn to_f64(&self) -> f64 {
        let magnitude = match &self.0 {
            Repr::Integer { value, .. } => return *value as f64,
            Repr::NegativeZero { .. } => 0.0,
            Repr::Infinite { .. } => f64::INFINITY,
            Repr::Float { value, .. } => {
                // Subnormal numbers have fewer bits.
                let value = Float::clone(value).round((value.scale() + 1074).clamp(1, 53) as u32);
                let exponent = value.exponent.clamp(-1200, 1200) as i32;
                let mantissa = u64::try_from(value.magnitude()).unwrap_or_default() as f64;
                mantissa * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2)
            }
        };
        if self.has_minus_sign() { -magnitude } else { magnitude }
    }

    pub fn is_integer(&self) -> bool {
        match &self.0 {
            Repr::Float { value, .. } => value.exponent >= 0,
            _ => !self.is_infinite(),
        }
    }

    pub fn is_infinite(&self) -> bool {
        matches!(self.0, Repr::Infinite { .. })
    }

    pub fn is_zero(&self) -> bool {
        self.to_i64() == Some(0)
    }

    /// Whether the number is below zero.
    pub fn is_negative(&self) -> bool {
        self.has_minus_sign() && !self.is_zero()
    }

    fn has_minus_sign(&self) -> bool {
        match &self.0 {
            Repr::Integer { value, .. } => *value < 0,
            Repr::NegativeZero { .. } => true,
            Repr::Float { value, .. } => value.is_negative(),
            Repr::Infinite { negative } => *negative,
        }
    }

    /// Orders by exact value. Two fractions of different precision can be `==` and still differ here.
    pub fn compare(&self, other: &Self) -> Ordering {
        if let (Some(a), Some(b)) = (self.to_i64(), other.to_i64()) {
            return a.cmp(&b);
        }
        let side = |number: &Self| i8::from(number.is_infinite()) * if number.has_minus_sign() { -1 } else { 1 };
        match (self.finite(), other.finite()) {
            (Some(a), Some(b)) => a.compare(&b),
            _ => side(self).cmp(&side(other)),
        }
    }

    #[must_use]
    pub fn negate(&self) -> Self {
        let precision = self.precision();
        match (self.to_i64().and_then(i64::checked_neg), self.finite()) {
            (Some(0), _) => Self::zero(!self.has_minus_sign(), precision),
            (Some(value), _) => Self(Repr::Integer { value, precision }),
            (_, Some(value)) => Self::rounded(value.negate(), precision),
            (_, None) => Self::infinity(!self.has_minus_sign()),
        }
    }

    #[must_use]
    pub fn abs(&self) -> Self {
        if self.has_minus_sign() { self.negate() } else { self.clone() }
    }

    #[must_use]
    pub fn floor(&self) -> Self {
        self.to_whole(if self.is_negative() { -1 } else { 0 })
    }

    #[must_use]
    pub fn ceil(&self) -> Self {
        self.to_whole(if self.is_negative() { 0 } else { 1 })
    }

    /// Truncates a fraction and adds `step`.
    fn to_whole(&self, step: i8) -> Self {
        match &self.0 {
            Repr::Float { value, precision } if value.exponent < 0 => {
                Self::rounded(Float::new(value.truncate() + step, 0), *precision)
            }
            Repr::NegativeZero { precision } => Self::zero(false, *precision),
            _ => self.clone(),
        }
    }

    /// The result of an operation on two `i64`s, unless it overflows, may need rounding or is a zero with a sign.
    fn quick(&self, other: &Self, operation: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let precision = self.precision().max(other.precision());
        let value = operation(self.to_i64()?, other.to_i64()?)?;
        let plain_sign = value != 0 || !(self.has_minus_sign() || other.has_minus_sign());
        if !plain_sign || precision < INTEGER_PRECISION {
            return None;
        }
        Some(Self(Repr::Integer { value, precision }))
    }

    pub fn add(&self, other: &Self) -> Result<Self, NumberError> {
        if let Some(sum) = self.quick(other, i64::checked_add) {
            return Ok(sum);
        }
        let precision = self.precision().max(other.precision());
        match (self.finite(), other.finite()) {
            _ if self.is_zero() && other.is_zero() => {
                Ok(Self::zero(self.has_minus_sign() && other.has_minus_sign(), precision))
            }
            (Some(a), Some(b)) => Self::checked(a.add(&b), precision),
            (None, None) if self != other => Err(NumberError::Undefined),
            (None, _) => Ok(self.clone()),
            (_, None) => Ok(other.clone()),
        }
    }

    pub fn subtract(&self, other: &Self) -> Result<Self, NumberError> {
        self.quick(other, i64::checked_sub).map_or_else(|| self.add(&other.negate()), Ok)
    }

    /// A product gains the precision that it needs, up to 512 bits.
    pub fn multiply(&self, other: &Self) -> Result<Self, NumberError> {
        if let Some(product) = self.quick(other, i64::checked_mul) {
            return Ok(product);
        }
        let precision = self.precision().max(other.precision());
        let negative = self.has_minus_sign() != other.has_minus_sign();
        match (self.finite(), other.finite(), self.is_zero() || other.is_zero()) {
            (Some(_), Some(_), true) => Ok(Self::zero(negative, precision)),
            (Some(a), Some(b), false) => {
                let product = a.multiply(&b).round(FULL_PRECISION);
                let precision = precision.max(product.bits() as u32);
                Self::checked(product, precision)
            }
            (_, _, true) => Err(NumberError::Undefined),
            (_, _, false) => Ok(Self::infinity(negative)),
        }
    }

    /// Dividing by zero gives an infinity.
    pub fn divide(&self, other: &Self) -> Result<Self, NumberError> {
        if let Some(quotient) = self.quick(other, |a, b| if a.checked_rem(b)? == 0 { Some(a / b) } else { None }) {
            return Ok(quotient);
        }
        let precision = self.precision().max(other.precision());
        let negative = self.has_minus_sign() != other.has_minus_sign();
        match (self.finite(), other.finite()) {
            (None, None) => Err(NumberError::Undefined),
            _ if self.is_zero() && other.is_zero() => Err(NumberError::Undefined),
            (Some(a), Some(b)) if !self.is_zero() && !other.is_zero() => {
                Self::checked(a.divide(&b, precision), precision)
            }
            _ if self.is_zero() || other.is_infinite() => Ok(Self::zero(negative, precision)),
            _ => Ok(Self::infinity(negative)),
        }
    }

    /// The remainder, with this number's sign and precision. A zero divisor leaves the number as it is.
    pub fn modulo(&self, other: &Self) -> Result<Self, NumberError> {
        let precision = self.precision();
        if let (Repr::Integer { value, .. }, Some(divisor), INTEGER_PRECISION..) = (&self.0, other.to_i64(), precision)
            && let Some(value) = value.checked_rem(divisor)
        {
            return Ok(Self(Repr::Integer { value, precision }));
        }
        let (Some(a), Some(b)) = (self.finite(), other.finite()) else { return self.multiply(other) };
        if other.is_zero() {
            return Ok(self.clone());
        }
        if self.is_zero() {
            return Ok(Self::zero(self.has_minus_sign() && !other.is_negative(), precision));
        }
        let times = Float::new(a.divide(&b, precision.max(other.precision())).truncate(), 0).round(precision);
        Self::checked(a.add(&b.multiply(&times).round(precision).negate()), precision)
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        let both_fractions = [self, other].iter().all(|number| !number.is_integer() && !number.is_infinite());
        if both_fractions && self.precision() != other.precision() {
            self.to_string() == other.to_string()
        } else {
            self.compare(other).is_eq()
        }
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Repr::Float { value, .. } if value.exponent >= 0 => value.hash(state),
            Repr::Float { .. } => self.to_string().hash(state),
            _ => self.to_i64().hash(state),
        }
    }
}

impl From<i64> for Number {
    fn from(value: i64) -> Self {
        Self(Repr::Integer { value, precision: INTEGER_PRECISION })
    }
}

impl From<i32> for Number {
    fn from(value: i32) -> Self {
        i64::from(value).into()
    }
}

impl From<u64> for Number {
    fn from(value: u64) -> Self {
        i64::try_from(value).map_or_else(|_| Self::rounded(Float::new(value, 0), INTEGER_PRECISION), Self::from)
    }
}

impl From<usize> for Number {
    fn from(value: usize) -> Self {
        (value as u64).into()
    }
}

/// The shortest decimal that reads back as this number, with no exponent.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Repr::Integer { value, precision: INTEGER_PRECISION.. } => write!(f, "{value}"),
            _ => f.write_str(&self.format(Notation::Fixed, None)),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
