//! Hashes and UUIDs.

use std::io::{BufRead, BufReader};

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use uuid::Uuid;

use super::encoding::base64;
use super::files;
use super::prelude::*;

pub(super) fn functions() -> Vec<Function> {
    let of_text = |name, body| function(name, [string("str")], Type::String, body);
    let of_file = |name, body| function(name, [string("path")], Type::String, body);
    vec![
        of_text("base64sha256", |call| Ok(base64(Sha256::digest(call.str(0)))))
            .about("The SHA-256 hash of a string, in Base64."),
        of_text("base64sha512", |call| Ok(base64(Sha512::digest(call.str(0)))))
            .about("The SHA-512 hash of a string, in Base64."),
        of_text("md5", text_hash::<Md5>).about("The MD5 hash of a string, in hexadecimal."),
        of_text("sha1", text_hash::<Sha1>).about("The SHA-1 hash of a string, in hexadecimal."),
        of_text("sha256", text_hash::<Sha256>).about("The SHA-256 hash of a string, in hexadecimal."),
        of_text("sha512", text_hash::<Sha512>).about("The SHA-512 hash of a string, in hexadecimal."),
        of_file("filebase64sha256", |call| file_digest::<Sha256>(call).map(base64))
            .about("The SHA-256 hash of a file, in Base64."),
        of_file("filebase64sha512", |call| file_digest::<Sha512>(call).map(base64))
            .about("The SHA-512 hash of a file, in Base64."),
        of_file("filemd5", file_hash::<Md5>).about("The MD5 hash of a file, in hexadecimal."),
        of_file("filesha1", file_hash::<Sha1>).about("The SHA-1 hash of a file, in hexadecimal."),
        of_file("filesha256", file_hash::<Sha256>).about("The SHA-256 hash of a file, in hexadecimal."),
        of_file("filesha512", file_hash::<Sha512>).about("The SHA-512 hash of a file, in hexadecimal."),
        function("uuid", [], Type::String, |_| Ok(Uuid::new_v4().to_string().into()))
            .impure()
            .about("A new random UUID."),
        function("uuidv5", [string("namespace"), string("name")], Type::String, uuidv5)
            .about("The UUID that a name has in a namespace."),
    ]
}

fn text_hash<D: Digest>(call: &Call) -> Outcome {
    Ok(hex::encode(D::digest(call.str(0))).into())
}

fn file_hash<D: Digest>(call: &Call) -> Outcome {
    Ok(hex::encode(file_digest::<D>(call)?).into())
}

fn file_digest<D: Digest>(call: &Call) -> Outcome<Vec<u8>> {
    let mut hasher = D::new();
    files::read(call, |file| {
        let mut reader = BufReader::new(file);
        while let chunk @ [_, ..] = reader.fill_buf()? {
            hasher.update(chunk);
            let length = chunk.len();
            reader.consume(length);
        }
        Ok(())
    })?;
    Ok(hasher.finalize().to_vec())
}

fn uuidv5(call: &Call) -> Outcome {
    let namespace = match call.str(0) {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => other.parse().map_err(|_| bad(0, "it must be `dns`, `url`, `oid`, `x500` or a UUID"))?,
    };
    Ok(Uuid::new_v5(&namespace, call.str(1).as_bytes()).to_string().into())
}
