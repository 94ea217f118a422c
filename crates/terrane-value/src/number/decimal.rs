//! Writing a number in decimal, digit for digit as Go's `math/big` does.

use dashu_int::UBig;

use super::{Float, Number};

/// The `%f`, `%e` and `%g` of `printf`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    Fixed,
    Scientific,
    General,
}

impl Number {
    /// `digits` is `printf`'s precision. Without it, the text is the shortest that reads back as this number.
    pub fn format(&self, notation: Notation, digits: Option<usize>) -> String {
        let sign = if self.has_minus_sign() { "-" } else { "" };
        let Some(value) = self.finite() else { return if sign.is_empty() { "+Inf" } else { "-Inf" }.to_owned() };
        let mut decimal = Decimal::new(value.magnitude(), value.exponent);
        let digits = digits.map(|digits| digits as i64);
        match (digits, notation) {
            (None, _) => decimal.shorten(&value, self.precision()),
            (Some(digits), Notation::Fixed) => decimal.round(decimal.point + digits),
            (Some(digits), Notation::Scientific) => decimal.round(digits + 1),
            (Some(digits), Notation::General) => decimal.round(digits.max(1)),
        }
        let length = decimal.digits.len() as i64;
        let point = decimal.point;
        let text = match notation {
            Notation::Fixed => decimal.fixed(digits.unwrap_or(length - point)),
            Notation::Scientific => decimal.scientific(digits.unwrap_or(length - 1)),
            Notation::General
                if (-4..digits.map_or(SHORTEST_FIXED_DIGITS, |digits| digits.max(1))).contains(&(point - 1)) =>
            {
                decimal.fixed(length - point)
            }
            Notation::General => decimal.scientific(length - 1),
        };
        format!("{sign}{text}")
    }
}

/// With no precision, `%g` turns to an exponent for whole parts longer than this.
const SHORTEST_FIXED_DIGITS: i64 = 6;

/// `0.digits * 10^point`, with no zero at the end of the digits.
struct Decimal {
    digits: Vec<u8>,
    point: i64,
}

impl Decimal {
    /// The exact digits of `mantissa * 2^exponent`.
    fn new(mantissa: UBig, exponent: i64) -> Self {
        if mantissa.is_zero() {
            return Self { digits: Vec::new(), point: 0 };
        }
        let shift = exponent.unsigned_abs() as usize;
        let whole = if exponent < 0 { mantissa * UBig::from(5u8).pow(shift) } else { mantissa << shift };
        let digits = whole.to_string().into_bytes();
        let mut decimal = Self { point: digits.len() as i64 + exponent.min(0), digits };
        decimal.round_down(usize::MAX);
        decimal
    }

    fn digit(&self, index: i64) -> u8 {
        usize::try_from(index).ok().and_then(|index| self.digits.get(index)).copied().unwrap_or(b'0')
    }

    /// Keeps `length` digits, ties to even.
    fn round(&mut self, length: i64) {
        let Some(kept) = usize::try_from(length).ok().filter(|kept| *kept < self.digits.len()) else { return };
        let tie = self.digits[kept..] == *b"5";
        let up = if tie { self.digit(length - 1) % 2 == 1 } else { self.digits[kept] >= b'5' };
        if up { self.round_up(kept) } else { self.round_down(kept) }
    }

    fn round_down(&mut self, length: usize) {
        self.digits.truncate(length);
        while self.digits.pop_if(|digit| *digit == b'0').is_some() {}
    }

    fn round_up(&mut self, length: usize) {
        if length >= self.digits.len() {
            return;
        }
        self.digits.truncate(length);
        while self.digits.pop_if(|digit| *digit == b'9').is_some() {}
        match self.digits.last_mut() {
            Some(last) => *last += 1,
            None => *self = Self { digits: vec![b'1'], point: self.point + 1 },
        }
    }

    /// Stops at the first digit that tells the value from the points halfway to its neighbours.
    fn shorten(&mut self, value: &Float, precision: u32) {
        if self.digits.is_empty() {
            return;
        }
        let shift = precision as usize + 1 - value.bits();
        let halves = value.magnitude() << shift;
        let exponent = value.exponent - shift as i64;
        let lower = Self::new(&halves - 1u8, exponent);
        let upper = Self::new(&halves + 1u8, exponent);
        // A halfway point reads back as the value only if the value's last bit is even.
        let inclusive = shift > 1;
        for length in 1..=self.digits.len() {
            let [low, own, high] = [&lower, &*self, &upper].map(|decimal| decimal.digit(length as i64 - 1));
            let may_go_down = low != own || (inclusive && length == lower.digits.len());
            let may_go_up = own != high && (inclusive || own + 1 < high || length < upper.digits.len());
            match (may_go_down, may_go_up) {
                (true, true) => return self.round(length as i64),
                (true, false) => return self.round_down(length),
                (false, true) => return self.round_up(length),
                (false, false) => {}
            }
        }
    }

    /// The digits before `point`, then `places` more after a decimal point.
    fn around(&self, point: i64, places: i64) -> String {
        let run = |range: std::ops::Range<i64>| range.map(|index| char::from(self.digit(index)));
        let whole = if point > 0 { 0..point } else { -1..0 };
        let separator = if places > 0 { "." } else { "" };
        run(whole).chain(separator.chars()).chain(run(point..point + places)).collect()
    }

    fn fixed(&self, places: i64) -> String {
        self.around(self.point, places)
    }

    fn scientific(&self, places: i64) -> String {
        format!("{}e{:+03}", self.around(1, places), if self.digits.is_empty() { 0 } else { self.point - 1 })
    }
}
