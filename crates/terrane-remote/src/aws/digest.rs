//! The state's MD5 in the DynamoDB table, against which the peers check what they read.
//!
//! Every engine accepts a missing digest and none a wrong one, so it is absent whenever it might be wrong.

use std::time::Duration;

use terrane_base::{Code, Diagnostic};

use super::dynamodb::Item;
use crate::Result;
use crate::bucket::StateObject;
use crate::bucket_store::Access;
use crate::client::md5;

pub struct WithDigest(pub Item);

impl Access for WithDigest {
    fn read(&self, state: &StateObject) -> Result<Option<Vec<u8>>> {
        // A peer writes the object and then the digest, so a reader without the lock may come between the two.
        for pause in [0, 500, 2000] {
            std::thread::sleep(Duration::from_millis(pause));
            let bytes = state.read()?;
            let expected = self.0.read()?.filter(|expected| !expected.is_empty());
            if expected.is_none() || expected == bytes.as_deref().map(|bytes| hex::encode(md5(bytes))) {
                return Ok(bytes);
            }
        }
        Err(Diagnostic::error(Code::StateDigest, "State data in S3 does not have the expected content")
            .detail(format!(
                "{} does not match the digest in the table {:?}. The object was changed or deleted by hand, or a run died between the two writes.",
                state.place(),
                self.0.table
            ))
            .help(format!("Check that the object is the state that you want, then delete the table's item whose LockID is {:?}.", self.0.id)).into())
    }

    fn write(&self, state: &StateObject, bytes: &[u8], operation: &str) -> Result<()> {
        self.0.remove()?;
        state.write(bytes, operation)?;
        // A digest that is there already means that one of two runs slept at this step, and neither knows which.
        let stored = self.0.create(&hex::encode(md5(bytes)));
        if let Err(error) = stored.and_then(|created| if created { Ok(()) } else { self.0.remove() }) {
            tracing::warn!("the state is stored without its digest: {}", Diagnostic::from(error));
        }
        Ok(())
    }

    fn delete(&self, state: &StateObject) -> Result<()> {
        self.0.remove().and_then(|()| state.delete())
    }
}
