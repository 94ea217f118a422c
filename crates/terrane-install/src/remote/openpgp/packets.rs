//! The outer layers of OpenPGP data: armour (RFC 9580, section 6), packets (4.2) and numbers (3).

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

/// Binary data as it is, or what the first armoured block in a text holds. The standard says to ignore its checksum.
pub(super) fn without_armour(bytes: &[u8]) -> Option<Vec<u8>> {
    if bytes.first()? & 0x80 != 0 {
        return Some(bytes.to_vec());
    }
    let text = String::from_utf8_lossy(bytes);
    let (_, block) = text.split_once("-----BEGIN PGP ")?;
    let (block, _) = block.split_once("-----END PGP ")?;
    let is_header = |line: &str| line.contains(':');
    let body: String = block.lines().skip(1).filter(|line| !is_header(line)).flat_map(str::split_whitespace).collect();
    // Both the padding and the checksum start with this sign.
    STANDARD_NO_PAD.decode(body.split('=').next()?).ok()
}

pub(super) enum Packet<'a> {
    Signature(&'a [u8]),
    PrimaryKey(&'a [u8]),
    Subkey(&'a [u8]),
    Other,
}

/// What is left of some bytes. Each method gives nothing if they end too soon.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// Bytes that follow their count, which itself takes `width` bytes, at most four.
    pub fn counted(&mut self, width: usize) -> Option<&'a [u8]> {
        let length = self.number(width)?;
        self.take(length)
    }

    /// A big number, with its highest byte first and no zeros before it. It follows its length in bits.
    pub fn big_number(&mut self) -> Option<&'a [u8]> {
        let bits = self.number(2)?;
        let mut bytes = self.take(bits.div_ceil(8))?;
        while let [0, rest @ ..] = bytes {
            bytes = rest;
        }
        Some(bytes)
    }

    pub fn packet(&mut self) -> Option<Packet<'a>> {
        let header = self.byte()?;
        let (tag, body) = match header >> 6 {
            0b11 => (header & 0x3f, self.packet_body()?),
            0b10 => ((header >> 2) & 0x0f, self.legacy_packet_body(header & 0b11)?),
            _ => return None,
        };
        Some(match tag {
            2 => Packet::Signature(body),
            6 => Packet::PrimaryKey(body),
            14 => Packet::Subkey(body),
            _ => Packet::Other,
        })
    }

    /// A subpacket of a signature, starting with its type.
    pub fn subpacket(&mut self) -> Option<&'a [u8]> {
        let length = match usize::from(self.byte()?) {
            short @ ..192 => short,
            255 => self.number(4)?,
            high => ((high - 192) << 8) + self.number(1)? + 192,
        };
        self.take(length)
    }

    fn packet_body(&mut self) -> Option<&'a [u8]> {
        // These start a body that comes in parts, which no key or signature may have. Other lengths are as a
        // subpacket's.
        if matches!(self.0.first()?, 224..=254) {
            return None;
        }
        self.subpacket()
    }

    fn legacy_packet_body(&mut self, length_type: u8) -> Option<&'a [u8]> {
        match length_type {
            0 => self.counted(1),
            1 => self.counted(2),
            2 => self.counted(4),
            _ => self.take(self.0.len()),
        }
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }
}
