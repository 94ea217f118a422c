//! Reading a value from msgpack. Lengths in the input are never trusted with an allocation.

use std::borrow::Cow;

use rmp::{Marker, decode as read};

use super::{IS_NULL, LONGEST_REFINEMENTS, LOWER, MAX_LENGTH, MIN_LENGTH, PREFIX, REFINED, UPPER};
use crate::{Bound, Number, Origins, PathError, PathStep, Refinements, Type, Value, deeper, json};

pub fn decode(bytes: &[u8], ty: &Type) -> Result<Value, PathError> {
    Reader(bytes).value(&ty.without_optional(), 0)
}

const LONGEST_CLAIMED_LIST: usize = 16;

struct Reader<'a>(&'a [u8]);

/// Maps any failure to read something to an error that names what was expected.
fn required<E>(what: &'static str) -> impl Fn(E) -> PathError {
    move |_| PathError::new(format!("{what} is required"))
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Result<Marker, PathError> {
        Reader(self.0).take(1).map(|byte| Marker::from_u8(byte[0]))
    }

    fn take(&mut self, length: u32) -> Result<&'a [u8], PathError> {
        self.0.split_off(..length as usize).ok_or_else(|| PathError::new("the data ends too soon"))
    }

    fn value(&mut self, ty: &Type, depth: usize) -> Result<Value, PathError> {
        use Marker::{Ext8, Ext16, Ext32, FixExt1, FixExt2, FixExt4, FixExt8, FixExt16};
        let value = match (self.peek()?, ty) {
            (Marker::Null, _) => self.take(1).map(|_| Value::null(ty.clone()))?,
            (FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32, _) => self.unknown(ty)?,
            (_, Type::Bool) => self.bool()?.into(),
            (_, Type::Number) => self.number()?.into(),
            (_, Type::String) => Value::string(self.text()?),
            (_, Type::Dynamic) => {
                self.pair()?;
                let ty = json::decode_type(&self.text()?)?.without_optional();
                return self.value(&ty, if ty.is_dynamic() { deeper(depth)? } else { depth });
            }
            (_, Type::List(_) | Type::Set(_) | Type::Tuple(_)) => self.sequence(ty, deeper(depth)?)?,
            (_, Type::Map(_) | Type::Object(_)) => self.mapping(ty, deeper(depth)?)?,
        };
        value.of_kind(ty)
    }

    fn sequence(&mut self, ty: &Type, depth: usize) -> Result<Value, PathError> {
        let length = read::read_array_len(&mut self.0).map_err(required("an array"))? as usize;
        if let Some(types) = ty.as_tuple().filter(|types| types.len() != length) {
            return Err(PathError::new(format!("a tuple of length {} is required", types.len())));
        }
        let item = |index| self.value(ty.part(index), depth).map_err(|error| error.within(PathStep::Index(index)));
        let items = (0..length).map(item).collect::<Result<_, _>>()?;
        Ok(if ty.is_collection() { Value::collection(ty, items) } else { Value::structure(ty, items) })
    }

    fn mapping(&mut self, ty: &Type, depth: usize) -> Result<Value, PathError> {
        let length = read::read_map_len(&mut self.0).map_err(required("a map"))?;
        let Some(attributes) = ty.as_object().map(|object| object.attributes()) else {
            let entry = |_| {
                let key = self.text()?;
                let value =
                    self.value(ty.part(0), depth).map_err(|error| error.within(PathStep::Key((*key).into())))?;
                Ok((key, value))
            };
            return Ok(Value::map(ty.part(0).clone(), (0..length).map(entry).collect::<Result<Vec<_>, PathError>>()?));
        };
        let mut values = vec![None; attributes.len()];
        for _ in 0..length {
            let name = self.text()?;
            let index =
                attributes.position(&name).ok_or_else(|| PathError::new(format!("unsupported attribute {name:?}")))?;
            values[index] = Some(
                self.value(ty.part(index), depth).map_err(|error| error.within(PathStep::Attribute(name.into())))?,
            );
        }
        let present = |(value, name): (Option<Value>, _)| {
            value.ok_or_else(|| PathError::new(format!("attribute {name:?} is required")))
        };
        Ok(Value::structure(ty, values.into_iter().zip(attributes.keys()).map(present).collect::<Result<_, _>>()?))
    }

    fn bool(&mut self) -> Result<bool, PathError> {
        read::read_bool(&mut self.0).map_err(required("a bool"))
    }

    fn pair(&mut self) -> Result<(), PathError> {
        match read::read_array_len(&mut self.0) {
            Ok(2) => Ok(()),
            _ => Err(PathError::new("a pair is required")),
        }
    }

    /// Go's strings may hold any bytes; those that are not UTF-8 become U+FFFD, as they do in the peers' states.
    fn text(&mut self) -> Result<Cow<'a, str>, PathError> {
        let header = match self.peek()? {
            Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => read::read_bin_len,
            _ => read::read_str_len,
        };
        let length = header(&mut self.0).map_err(required("a string"))?;
        self.take(length).map(String::from_utf8_lossy)
    }

    fn number(&mut self) -> Result<Number, PathError> {
        let number = match self.peek()? {
            Marker::F32 => read::read_f32(&mut self.0).ok().and_then(|float| Number::from_f64(float.into())),
            Marker::F64 => read::read_f64(&mut self.0).ok().and_then(Number::from_f64),
            Marker::U64 => read::read_u64(&mut self.0).ok().map(Number::from),
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => self.text()?.parse().ok(),
            _ => read::read_int::<i64, _>(&mut self.0).ok().map(Number::from),
        };
        number.ok_or(()).map_err(required("a number"))
    }

    fn unknown(&mut self, ty: &Type) -> Result<Value, PathError> {
        let extension = read::read_ext_meta(&mut self.0).map_err(required("an extension"))?;
        let mut body = Reader(self.take(extension.size)?);
        if extension.size <= 1 {
            return Ok(Value::unknown(ty.clone()));
        }
        if extension.typeid != REFINED || body.0.len() > LONGEST_REFINEMENTS {
            return Err(PathError::new("an unknown value has an unsupported extension"));
        }
        let mut refinements = Refinements::default();
        for _ in 0..read::read_map_len(&mut body.0).map_err(required("a map"))? {
            match body.number()?.to_i64().and_then(|key| u8::try_from(key).ok()) {
                Some(IS_NULL) if body.bool()? => return Ok(Value::null(ty.clone())),
                Some(IS_NULL) => refinements.not_null = true,
                Some(PREFIX) => refinements.prefix = body.text()?.into(),
                Some(LOWER) => refinements.lower = Some(body.bound()?),
                Some(UPPER) => refinements.upper = Some(body.bound()?),
                Some(MIN_LENGTH) => refinements.min_length = body.number()?.to_usize().unwrap_or_default(),
                Some(MAX_LENGTH) => refinements.max_length = body.number()?.to_usize(),
                // Refinements are only hints, so from a key of a later version on, all can be dropped.
                _ => break,
            }
        }
        // An exact length becomes that many elements. A sender does that itself, so only a faulty one leaves it to us.
        let is_long = |length: &usize| *length == refinements.min_length && *length > LONGEST_CLAIMED_LIST;
        if refinements.not_null && matches!(ty, Type::List(_)) {
            refinements.max_length = refinements.max_length.filter(|length| !is_long(length));
        }
        Ok(Value::refined(ty.clone(), refinements, Origins::none()))
    }

    fn bound(&mut self) -> Result<Bound, PathError> {
        self.pair()?;
        Ok(Bound { value: self.number()?, inclusive: self.bool()? })
    }
}
